//! Column and target statistics, computed over all rows before training.

use super::scales::Magnitudes;
use crate::data::{Features, Totals};
use crate::{Control, Dataset, Result};

/// Rows sampled to choose the knots. A very wide table is limited by `SAMPLE_CELLS` instead.
pub(super) const SAMPLE_ROWS: usize = 50_000;
const SAMPLE_CELLS: usize = 4_000_000;

/// The statistics of one field. Sparse input has a single one, for all its slots.
#[derive(Clone, Debug, Default)]
pub(super) struct ColumnStatistics {
    /// The number of rows that contain each category or slot.
    pub(super) counts: Vec<u64>,
    /// Whether some row lacks a value.
    pub(super) has_missing: bool,
    /// A sample of a numeric field.
    pub(super) numbers: Vec<f64>,
}

#[derive(Clone, Debug)]
pub(super) struct Statistics {
    pub(super) totals: Totals,
    pub(super) columns: Vec<ColumnStatistics>,
    /// Empty for a table.
    pub(super) magnitudes: Magnitudes,
}

impl Statistics {
    pub(super) fn of(data: &Dataset<'_>, control: &Control<'_>) -> Result<Self> {
        let encoder = data.encoder();
        let mut columns = vec![ColumnStatistics::default(); encoder.fields().len().max(1)];
        let sample_rows = SAMPLE_ROWS.min(SAMPLE_CELLS / columns.len()).max(100);
        let mut samples = data.samples(sample_rows, control)?.into_iter();
        for (at, column) in columns.iter_mut().enumerate() {
            column.counts = data.counts(at).to_vec();
            column.has_missing = data.missing(at) > 0;
            column.numbers = samples.next().unwrap_or_default();
        }
        let mut magnitudes = Magnitudes::default();
        if encoder.is_sparse() || encoder.fields().iter().any(|field| field.kind.is_numeric()) {
            data.for_each_block(|_, block| {
                accumulate(&block.features, &mut columns, &mut magnitudes);
                control.check()
            })?;
        }
        Ok(Self { totals: data.totals().clone(), columns, magnitudes })
    }
}

fn accumulate(features: &Features, columns: &mut [ColumnStatistics], magnitudes: &mut Magnitudes) {
    match features {
        Features::Sparse(rows) => {
            for (&slot, value) in rows.slots.iter().zip(&rows.values) {
                magnitudes.add(slot, 1, value.abs());
            }
        }
        Features::Columns(all) => {
            for (column, cells) in columns.iter_mut().zip(all) {
                if let crate::data::Cells::Numbers(numbers) = cells {
                    column.has_missing |= numbers.iter().any(|x| x.is_nan());
                }
            }
        }
    }
}
