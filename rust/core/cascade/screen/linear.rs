//! The linear vector: the mean of some linear models, evaluated on bin codes.

use std::collections::BTreeMap;

use super::terms::{Table, Term};
use crate::Result;
use crate::file::{Reader, Writer, check};
use crate::lars::Linear;
use crate::limits::check_memory;
use crate::tree::BinnedMatrix;

#[derive(Clone, Debug)]
pub(crate) struct LinearVector {
    /// For each term, where its code lies in a row, each code's value, and its coefficients.
    pub(crate) features: Vec<u32>,
    tables: Vec<Table>,
    coefficients: Vec<f32>,
    intercepts: Vec<f32>,
}

impl LinearVector {
    /// The mean of `models`, and the variance that each of its terms contributes.
    pub(super) fn mean(models: &[Linear], terms: &[Term]) -> (Self, Vec<f64>) {
        let (outputs, count) = (models[0].intercepts.len(), models.len() as f64);
        let mut sums: BTreeMap<usize, Vec<f64>> = BTreeMap::new();
        for model in models {
            for (k, &term) in model.features.iter().enumerate() {
                let sums = sums.entry(term).or_insert_with(|| vec![0.0; outputs]);
                sums.iter_mut().zip(&model.coefficients).for_each(|(sum, b)| *sum += b[k] / count);
            }
        }
        let intercept =
            |t: usize| models.iter().map(|model| model.intercepts[t]).sum::<f64>() / count;
        let vector = Self {
            features: sums.keys().map(|&term| terms[term].feature).collect(),
            tables: sums.keys().map(|&term| *terms[term].table).collect(),
            coefficients: sums.values().flatten().map(|&b| b as f32).collect(),
            intercepts: (0..outputs).map(|t| intercept(t) as f32).collect(),
        };
        let variance = |(&term, b): (&usize, &Vec<f64>)| {
            b.iter().map(|b| (b * terms[term].std_dev).powi(2)).sum::<f64>()
        };
        (vector, sums.iter().map(variance).collect())
    }

    pub(crate) fn outputs(&self) -> usize {
        self.intercepts.len()
    }

    pub(crate) fn apply(&self, codes: &[u8], out: &mut [f32]) {
        out.copy_from_slice(&self.intercepts);
        let terms = self.features.iter().zip(&self.tables);
        for ((&feature, table), coefficients) in
            terms.zip(self.coefficients.chunks_exact(out.len()))
        {
            let value = table[usize::from(codes[feature as usize])];
            if value != 0.0 {
                out.iter_mut().zip(coefficients).for_each(|(sum, b)| *sum += b * value);
            }
        }
    }

    /// Writes the vectors of some training rows to a matrix of all rows.
    pub(crate) fn apply_to_rows(&self, binned: &BinnedMatrix, rows: &[u32], out: &mut [f32]) {
        let (outputs, mut codes) = (self.outputs(), vec![0; binned.width()]);
        for &row in rows {
            binned.copy_rows(&[row], &mut codes);
            self.apply(&codes, &mut out[row as usize * outputs..][..outputs]);
        }
    }

    /// Each table is truncated after the first entry of its final run of equal values.
    pub(crate) fn write(&self, writer: &mut Writer) {
        let last =
            |table: &Table| table.iter().rposition(|&x| x != table[255]).map_or(0, |at| at + 1);
        let stored = self.tables.iter().flat_map(|table| &table[..=last(table)]);
        writer.array("features", &self.features);
        writer.array(
            "last_codes",
            &Vec::from_iter(self.tables.iter().map(|table| last(table) as u8)),
        );
        writer.array("values", &Vec::from_iter(stored.copied()));
        writer.array("coefficients", &self.coefficients);
        writer.array("intercepts", &self.intercepts);
    }

    pub(crate) fn read(reader: &Reader, width: usize, max_outputs: usize) -> Result<Self> {
        let outputs = reader.array::<f32>("intercepts")?.len();
        check((1..=max_outputs).contains(&outputs), "the linear vector")?;
        let features: Vec<u32> = reader.array("features")?;
        check(features.iter().all(|&feature| (feature as usize) < width), "the linear vector")?;
        let lasts: Vec<u8> = reader.array_of("last_codes", features.len())?;
        check_memory("the linear vector", 1024.0 * lasts.len() as f64)?;
        let values: Vec<f32> =
            reader.floats("values", lasts.iter().map(|&last| usize::from(last) + 1).sum())?;
        let mut rest = &values[..];
        let table = |&last: &u8| {
            let stored;
            (stored, rest) = rest.split_at(usize::from(last) + 1);
            std::array::from_fn(|code| stored[code.min(last.into())])
        };
        Ok(Self {
            tables: lasts.iter().map(table).collect(),
            coefficients: reader.floats("coefficients", features.len() * outputs)?,
            intercepts: reader.floats("intercepts", outputs)?,
            features,
        })
    }
}
