//! Reads and writes a network's part of the model file.
//!
//! Matrices are row-major with no padding, and the linear weights are a bit mask plus the non-zero
//! values. The averaged model is read first, so that its arrays bound every allocation.

use super::activation::VARIANCE;
use super::averaged::AveragedModel;
use super::config::Config;
use super::embedding::OptimizerState;
use super::fields::Fields;
use super::mlp::{Dense, Mlp};
use super::tower::{STATISTICS_ROWS, Tower};
use super::training::{Clock, TrainingState};
use crate::Result;
use crate::file::{Reader, Writer, check};
use crate::kernels::{AlignedVec, Matrix, View};

/// Writes the first `width` of every `stride` floats.
pub(super) fn write_padded(
    writer: &mut Writer,
    name: &str,
    values: &[f32],
    width: usize,
    stride: usize,
) {
    let rows = values.chunks_exact(stride);
    writer.array_from(name, rows.len() * width, rows.flat_map(|row| &row[..width]).copied());
}

fn read_padded(
    reader: &Reader<'_>,
    name: &str,
    rows: usize,
    width: usize,
    stride: usize,
) -> Result<AlignedVec> {
    let values: Vec<f32> = reader.floats(name, rows.saturating_mul(width))?;
    let mut padded = AlignedVec::zeros(rows * stride);
    for (row, values) in padded.chunks_exact_mut(stride).zip(values.chunks_exact(width)) {
        row[..width].copy_from_slice(values);
    }
    Ok(padded)
}

fn write_matrix(writer: &mut Writer, name: &str, matrix: &Matrix) {
    write_padded(writer, name, matrix.padded(), matrix.columns(), matrix.stride());
}

fn read_matrix(reader: &Reader<'_>, name: &str, rows: usize, columns: usize) -> Result<Matrix> {
    let values = reader.floats(name, rows.saturating_mul(columns))?;
    Ok(Matrix::from_view(View::new(&values, rows, columns, columns)))
}

/// Writes the items that aren't all zeros, and a mask with a bit for each item.
fn write_sparse<const N: usize>(
    writer: &mut Writer,
    name: &str,
    items: impl ExactSizeIterator<Item = [f32; N]> + Clone,
) {
    let is_present = |item: &[f32; N]| *item != [0.0; N];
    let mut flags = items.clone().map(|item| u8::from(is_present(&item)));
    let byte = |_| (0..8).zip(&mut flags).map(|(bit, flag)| flag << bit).sum::<u8>();
    let (bytes, present) = (items.len().div_ceil(8), items.filter(is_present));
    writer.scope(name, |writer| {
        writer.array_from("mask", bytes, (0..bytes).map(byte));
        writer.array_from("values", N * present.clone().count(), present.flatten());
    });
}

fn read_sparse<const N: usize>(
    reader: &Reader<'_>,
    name: &str,
    len: usize,
) -> Result<Vec<[f32; N]>> {
    let reader = reader.scope(name);
    let mask: Vec<u8> = reader.array_of("mask", len.div_ceil(8))?;
    let present = (0..len).filter(|index| mask[index / 8] >> (index % 8) & 1 == 1);
    let values: Vec<f32> = reader.floats("values", N * present.clone().count())?;
    let mut items = vec![[0.0; N]; len];
    present.zip(values.as_chunks().0).for_each(|(index, item)| items[index] = *item);
    Ok(items)
}

impl Mlp {
    fn write(&self, writer: &mut Writer, name: &str) {
        for (index, layer) in self.layers.iter().enumerate() {
            write_matrix(writer, &format!("{name}.{index}.weights"), &layer.weights);
            writer.array(&format!("{name}.{index}.bias"), &layer.bias);
        }
    }

    fn read(reader: &Reader<'_>, name: &str, widths: &[usize]) -> Result<Self> {
        let layer = |(index, w): (usize, &[usize])| {
            let weights = read_matrix(reader, &format!("{name}.{index}.weights"), w[0], w[1])?;
            Ok(Dense { weights, bias: reader.floats(&format!("{name}.{index}.bias"), w[1])? })
        };
        Ok(Self { layers: widths.windows(2).enumerate().map(layer).collect::<Result<_>>()? })
    }
}

impl AveragedModel {
    pub(super) fn write(&self, config: &Config, writer: &mut Writer) {
        if config.wide.is_some() {
            write_sparse(writer, "linear", self.linear.iter().map(|&weight| [weight]));
        }
        if let Some(deep) = &config.deep {
            write_padded(writer, "vectors", &self.vectors, deep.rank, deep.stride());
            self.mlp.write(writer, "mlp");
            self.pair_head.write(writer, "mixer");
        }
    }

    pub(super) fn read(config: &Config, fields: &Fields, reader: &Reader<'_>) -> Result<Self> {
        let mut averaged = Self::default();
        if let Some(wide) = &config.wide {
            let len = (wide.crosses.first_feature() + fields.features()) * config.outputs;
            averaged.linear = read_sparse::<1>(reader, "linear", len)?.into_flattened();
        }
        if let Some(deep) = &config.deep {
            averaged.vectors =
                read_padded(reader, "vectors", fields.features(), deep.rank, deep.stride())?;
            averaged.mlp = Mlp::read(reader, "mlp", &deep.widths(fields.len(), config.outputs))?;
            if deep.pairs {
                averaged.pair_head = Mlp::read(reader, "mixer", &[deep.rank, config.outputs])?;
            }
        }
        Ok(averaged)
    }
}

/// The names of [`Layer::matrices`](super::tower::Layer::matrices).
const MATRICES: [&str; 7] = [
    "weights",
    "weight_firsts",
    "weight_seconds",
    "units",
    "unit_firsts",
    "unit_seconds",
    "statistics",
];

impl Tower {
    fn write(&self, writer: &mut Writer) {
        writer.array("rows_seen", &[self.rows_seen]);
        for (index, layer) in self.layers.iter().enumerate() {
            for (name, matrix) in MATRICES.iter().zip(layer.matrices()) {
                write_matrix(writer, &format!("{index}.{name}"), matrix);
            }
        }
    }

    /// Replaces every value of a tower that already has the right shape.
    fn read(&mut self, reader: &Reader<'_>) -> Result<()> {
        self.rows_seen = reader.floats("rows_seen", 1)?[0];
        check((0.0..=STATISTICS_ROWS).contains(&self.rows_seen), "the batch norm's rows")?;
        for (index, layer) in self.layers.iter_mut().enumerate() {
            for (name, matrix) in MATRICES.iter().zip(layer.matrices_mut()) {
                *matrix = read_matrix(
                    reader,
                    &format!("{index}.{name}"),
                    matrix.rows(),
                    matrix.columns(),
                )?;
            }
            let seconds = [&layer.weights, &layer.units].map(|part| part.moments[1].padded());
            let squares = seconds.into_iter().flatten().chain(layer.statistics.row(VARIANCE));
            check(squares.into_iter().all(|&square| square >= 0.0), "a second moment")?;
        }
        Ok(())
    }
}

impl TrainingState {
    pub(super) fn write(&self, config: &Config, writer: &mut Writer) {
        writer.entry("clock", &self.clock);
        if config.wide.is_some() {
            let states = self.linear.records.iter().map(|&[w, z, sqrt_n, _]| [w, z, sqrt_n]);
            write_sparse(writer, "linear", states);
        }
        if let Some(deep) = &config.deep {
            let (len, records) = (self.table.records.len(), || self.table.records.iter());
            write_padded(writer, "vectors", &self.table.vectors, deep.rank, deep.stride());
            writer.array_from("seconds", len, records().map(|record| record.second_moment));
            writer.array_from("masses", len, records().map(|record| record.bias_correction));
            writer.array_from("steps", len, records().map(|record| record.step));
            writer.scope("tower", |writer| self.tower.write(writer));
            writer.scope("mixer", |writer| self.pair_head.write(writer));
        }
    }

    pub(super) fn read(config: &Config, fields: &Fields, reader: &Reader<'_>) -> Result<Self> {
        let mut state = Self::new(config, fields, &vec![0.0; config.outputs], 0);
        let clock: Clock = reader.entry("clock")?;
        let sane = clock.steps.max(clock.rows).max(clock.data_rows) < 1 << 62;
        check(sane && clock.rows_averaged <= clock.rows, "the optimizer's clock")?;
        state.clock = clock;
        if config.wide.is_some() {
            let states = read_sparse::<3>(reader, "linear", state.linear.records.len())?;
            check(states.iter().all(|&[_, _, sqrt_n]| sqrt_n >= 0.0), "a second moment")?;
            state.linear.records =
                states.iter().map(|&[w, z, sqrt_n]| [w, z, sqrt_n, 0.0]).collect();
        }
        if let Some(deep) = &config.deep {
            let features = fields.features();
            state.table.vectors =
                read_padded(reader, "vectors", features, deep.rank, deep.stride())?;
            let seconds: Vec<f32> = reader.floats("seconds", features)?;
            let bias_corrections: Vec<f32> = reader.floats("masses", features)?;
            let steps: Vec<u32> = reader.array_of("steps", features)?;
            check(seconds.iter().chain(&bias_corrections).all(|&x| x >= 0.0), "a second moment")?;
            for (id, record) in state.table.records.iter_mut().enumerate() {
                *record = OptimizerState {
                    second_moment: seconds[id],
                    bias_correction: bias_corrections[id],
                    step: steps[id],
                    slot: 0,
                };
            }
            state.tower.read(&reader.scope("tower"))?;
            state.pair_head.read(&reader.scope("mixer"))?;
        }
        Ok(state)
    }
}
