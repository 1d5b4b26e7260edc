//! The rows that sampled Shapley values start from.
//!
//! For a table, each column holds evenly spaced quantiles of its training values, in an order of its
//! own, so no row is a training row. Lists and texts have no items. Sparse input has one empty row.

use rand::seq::SliceRandom;

use crate::data::{Cells, ColumnKind, Dataset, Encoder, Features, MISSING, SparseRows};
use crate::file::{Reader, Writer, check};
use crate::random::stream;
use crate::sort::sort_descending;
use crate::{Control, Result};

/// The training rows from which the quantiles are taken.
const SAMPLE_ROWS: usize = 512;

#[derive(Clone, Debug)]
pub(super) struct Background(pub(super) Features);

/// The number of background rows of a table. Each costs a prediction for every column.
pub(super) fn rows_for(encoder: &Encoder) -> usize {
    if encoder.primary_width() <= 100 { 16 } else { 4 }
}

impl Background {
    pub(super) fn new(data: &Dataset<'_>, seed: u64, control: &Control<'_>) -> Result<Self> {
        let (encoder, mut sample) = (data.encoder(), Vec::<Cells>::new());
        let (rows, step) = (rows_for(encoder), data.rows().div_ceil(SAMPLE_ROWS) | 1);
        data.for_each_block(|first, block| {
            let Features::Columns(fields) = &block.features else { return Ok(()) };
            sample.extend(fields[sample.len()..].iter().map(Cells::emptied));
            let picked = (first.next_multiple_of(step) - first..block.rows()).step_by(step);
            sample
                .iter_mut()
                .zip(fields)
                .for_each(|(own, cells)| own.extend_from(cells, picked.clone()));
            control.check()
        })?;
        let picked = |column: usize| {
            let mut order = Vec::from_iter(0..data.rows().div_ceil(step));
            sort_descending(&mut order, |&row| match &sample[column] {
                Cells::Numbers(numbers) => numbers[row],
                Cells::Codes(codes) => codes[row].into(),
                Cells::Lists { .. } => 0.0,
            });
            let mut picked =
                Vec::from_iter((0..rows).map(|at| order[(2 * at + 1) * order.len() / (2 * rows)]));
            picked.shuffle(&mut stream(seed, 0, column as u64));
            picked
        };
        let (mut numbers, mut codes) = (Vec::new(), Vec::new());
        for (field, cells) in sample.iter().enumerate() {
            let picked = picked(encoder.primary_of(field)).into_iter();
            match cells {
                Cells::Numbers(all) => numbers.extend(picked.map(|row| all[row])),
                Cells::Codes(all) => codes.extend(picked.map(|row| all[row])),
                Cells::Lists { .. } => {}
            }
        }
        Self::of_values(encoder, &numbers, &codes)
    }

    /// From the values of the numeric fields, and of the categorical ones, field after field.
    fn of_values(encoder: &Encoder, mut numbers: &[f64], mut codes: &[u32]) -> Result<Self> {
        if encoder.is_sparse() {
            return Ok(Self(Features::Sparse(SparseRows {
                ends: vec![0],
                ..SparseRows::default()
            })));
        }
        let rows = rows_for(encoder);
        let cells = |field: &crate::data::Field| match field.kind {
            ColumnKind::List => Some(Cells::Lists { ends: vec![0; rows], codes: Vec::new() }),
            ColumnKind::Category => {
                let is_code =
                    |&code: &u32| (code as usize) < field.vocabulary.len() || code >= MISSING;
                codes
                    .split_off(..rows)
                    .filter(|own| own.iter().all(is_code))
                    .map(|own| Cells::Codes(own.into()))
            }
            _ => {
                let own =
                    numbers.split_off(..rows).filter(|own| !own.iter().any(|x| x.is_infinite()));
                own.map(|own| Cells::Numbers(own.into()))
            }
        };
        let fields: Vec<Cells> = encoder.fields().iter().map_while(cells).collect();
        check(fields.len() == encoder.fields().len(), "the background rows")?;
        Ok(Self(Features::Columns(fields)))
    }

    pub(super) fn write(&self, w: &mut Writer) {
        let (mut numbers, mut codes) = (Vec::new(), Vec::new());
        for cells in if let Features::Columns(fields) = &self.0 { &fields[..] } else { &[] } {
            match cells {
                Cells::Numbers(own) => numbers.extend_from_slice(own),
                _ => codes.extend_from_slice(cells.codes()),
            }
        }
        w.array("numbers", &numbers);
        w.array("codes", &codes);
    }

    pub(super) fn read(encoder: &Encoder, r: &Reader<'_>) -> Result<Self> {
        Self::of_values(encoder, &r.array("numbers")?, &r.array("codes")?)
    }
}
