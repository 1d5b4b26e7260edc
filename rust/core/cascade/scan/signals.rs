//! Rows as signals: single-precision values, standardised channel by channel.
//!
//! A missing value becomes its channel's mean.

use std::ops::Range;

use super::kernels::PADDING;
use crate::data::{Cells, Dataset, Encoder, Features};
use crate::file::{Reader, Writer, check};
use crate::limits::{MAX_COLUMNS, check_memory};
use crate::{Control, Error, Result};

/// Standardised values are clipped to this magnitude, so that their squares stay finite.
const MAX_DEVIATIONS: f64 = 1e9;

/// The number of values in a row's signal. Fails unless every column is numeric.
pub(super) fn signal_len(encoder: &Encoder) -> Result<usize> {
    if let Some(field) = encoder.primary_fields().iter().position(|field| !field.kind.is_numeric())
    {
        return Err(Error::data(format!(
            "a scanner reads numbers only, but column {:?} holds categories; leave it out",
            encoder.name(field)
        )));
    }
    match if encoder.is_sparse() { encoder.input_width() } else { encoder.primary_width() } {
        len @ 1..=MAX_COLUMNS => Ok(len),
        len => Err(Error::data(format!("a scanner takes 1 to {MAX_COLUMNS} columns, got {len}"))),
    }
}

/// Where a field or slot of the encoder lies in the signal.
pub(crate) fn position(encoder: &Encoder, index: usize) -> usize {
    if encoder.is_sparse() { encoder.position(index) } else { index }
}

/// Calls `visit` with the row (counted from the start of `rows`), position and value of each stored
/// cell. The cells of one position come in row order.
#[inline]
fn for_each_cell(
    encoder: &Encoder,
    features: &Features,
    rows: Range<usize>,
    mut visit: impl FnMut(usize, usize, f64),
) {
    match features {
        Features::Columns(columns) => {
            for (position, cells) in columns[..encoder.primary_width()].iter().enumerate() {
                let Cells::Numbers(values) = cells else { continue };
                values[rows.clone()]
                    .iter()
                    .enumerate()
                    .for_each(|(row, &x)| visit(row, position, x));
            }
        }
        Features::Sparse(sparse) => {
            for (row, (slots, values)) in rows.map(|row| sparse.row(row)).enumerate() {
                for (&slot, &x) in slots.iter().zip(values) {
                    visit(row, encoder.position(slot as usize), x);
                }
            }
        }
    }
}

/// Maps x to `x * factor - shift`, with one pair for each position.
#[derive(Clone, Debug)]
pub(crate) struct Scaler {
    channels: usize,
    factors: Vec<f64>,
    shifts: Vec<f64>,
}

impl Scaler {
    fn new(factors: &[f64], shifts: &[f64], len: usize) -> Self {
        let channels = factors.len();
        let (factors, shifts) = (factors.repeat(len / channels), shifts.repeat(len / channels));
        Self { channels, factors, shifts }
    }

    /// Sums are taken by position first, so that they don't depend on where blocks end.
    fn fit(data: &Dataset, len: usize, channels: usize, control: &Control) -> Result<Self> {
        fn pass(
            data: &Dataset,
            control: &Control,
            mut visit: impl FnMut(usize, f64),
        ) -> Result<()> {
            data.for_each_block(|_, block| {
                let rows = 0..block.rows();
                for_each_cell(data.encoder(), &block.features, rows, |_, position, x| {
                    visit(position, x)
                });
                control.check()
            })
        }
        let cells = (data.rows() * len / channels) as f64;
        let (mut largest, mut sums) = (vec![f64::MIN_POSITIVE; len], vec![0.0; len]);
        let (mut missing, mut non_zero) = (vec![0.0; len], vec![0.0; len]);
        pass(data, control, |position, x| {
            if x.is_nan() {
                missing[position] += 1.0;
            } else if x != 0.0 {
                largest[position] = largest[position].max(x.abs());
                sums[position] += x / cells;
                non_zero[position] += 1.0;
            }
        })?;
        let of = |values: &[f64], c: usize| values[c..].iter().step_by(channels).sum::<f64>();
        let known = |c: usize| (cells - of(&missing, c)).max(1.0);
        // Deviations are measured in units of the largest value, where they can't overflow.
        let unit =
            |c: usize| 1.0 / largest[c..].iter().step_by(channels).fold(1e-280, |a, b| b.max(a));
        let units: Vec<f64> = (0..channels).map(unit).collect();
        let means: Vec<f64> =
            (0..channels).map(|c| of(&sums, c) * units[c] * cells / known(c)).collect();
        let (unit_scaler, mut squares) = (Self::new(&units, &means, len), vec![0.0; len]);
        pass(data, control, |position, x| {
            if !x.is_nan() && x != 0.0 {
                squares[position] +=
                    (x * unit_scaler.factors[position] - unit_scaler.shifts[position]).powi(2);
            }
        })?;
        let scale = |c: usize| {
            let of_zeros = (known(c) - of(&non_zero, c)) * means[c] * means[c];
            let deviation = ((of(&squares, c) + of_zeros) / known(c)).sqrt();
            let deviation = if deviation > 1e-13 { deviation } else { 1.0 };
            (units[c] / deviation, means[c] / deviation)
        };
        let (factors, shifts): (Vec<f64>, Vec<f64>) = (0..channels).map(scale).unzip();
        Ok(Self::new(&factors, &shifts, len))
    }

    pub(crate) fn len(&self) -> usize {
        self.factors.len()
    }

    /// Writes the standardised signals of `rows` to `out`.
    pub(crate) fn load(
        &self,
        encoder: &Encoder,
        features: &Features,
        rows: Range<usize>,
        out: &mut Signals,
    ) {
        (out.len, out.channels) = (self.len(), self.channels);
        out.values.resize(rows.len() * self.len() + PADDING, 0.0);
        self.fill(encoder, features, rows, &mut out.values);
    }

    fn fill(&self, encoder: &Encoder, features: &Features, rows: Range<usize>, out: &mut [f32]) {
        let (len, factors, shifts) = (self.len(), &self.factors, &self.shifts);
        let scaled = |position: usize, x: f64| match x.is_nan() {
            true => 0.0,
            false => (x * factors[position] - shifts[position])
                .clamp(-MAX_DEVIATIONS, MAX_DEVIATIONS) as f32,
        };
        if encoder.is_sparse() {
            for row in out[..rows.len() * len].chunks_exact_mut(len) {
                row.iter_mut().enumerate().for_each(|(position, out)| *out = scaled(position, 0.0));
            }
        }
        for first in rows.clone().step_by(64) {
            let out = &mut out[(first - rows.start) * len..];
            for_each_cell(
                encoder,
                features,
                first..rows.end.min(first + 64),
                |row, position, x| {
                    out[row * len + position] = scaled(position, x);
                },
            );
        }
    }

    pub(crate) fn write(&self, writer: &mut Writer) {
        writer.array("factors", &self.factors[..self.channels]);
        writer.array("shifts", &self.shifts[..self.channels]);
    }

    pub(crate) fn read(reader: &Reader, encoder: &Encoder) -> Result<Self> {
        let (len, channels) = (signal_len(encoder), reader.array::<f64>("factors")?.len());
        let valid = channels > 0 && len.as_ref().is_ok_and(|len| len.is_multiple_of(channels));
        check(valid, "a scanner's channels")?;
        let (factors, shifts) =
            (reader.floats("factors", channels)?, reader.floats("shifts", channels)?);
        Ok(Self::new(&factors, &shifts, len?))
    }
}

/// Some rows' signals, end to end, and the padding that the kernels may read.
#[derive(Debug, Default)]
pub(crate) struct Signals {
    values: Vec<f32>,
    len: usize,
    channels: usize,
}

impl Signals {
    pub(super) fn fit(
        data: &Dataset,
        channels: usize,
        control: &Control,
    ) -> Result<(Scaler, Self)> {
        let len = signal_len(data.encoder())?;
        check_memory("the scanner's input", 4.0 * data.rows() as f64 * len as f64)?;
        let scaler = Scaler::fit(data, len, channels, control)?;
        let mut values = vec![0.0; data.rows() * len + PADDING];
        data.for_each_block(|first, block| {
            scaler.fill(
                data.encoder(),
                &block.features,
                0..block.rows(),
                &mut values[first * len..],
            );
            control.check()
        })?;
        Ok((scaler, Self { values, len, channels }))
    }

    pub(super) fn columns(&self) -> usize {
        self.len
    }

    pub(super) fn channels(&self) -> usize {
        self.channels
    }

    pub(super) fn rows(&self) -> usize {
        (self.values.len() - PADDING) / self.len
    }

    /// A row's signal, followed by [`PADDING`] arbitrary values.
    pub(crate) fn row(&self, row: usize) -> &[f32] {
        &self.values[row * self.len..][..self.len + PADDING]
    }
}
