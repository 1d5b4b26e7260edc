//! Each column's share of missing values and of unseen categories: in the training rows, and in
//! rows that are scored. A difference between the two shows that the input has drifted or broken.

use super::block::{Cells, Features, UNSEEN};
use super::dense::Dense;
use super::encode::RowScratch;
use super::encoder::{ColumnKind, Encoder};
use super::input::Data;
use super::target::Totals;
use crate::file::{Reader, Writer, check};
use crate::{Control, Result};

/// What one column held in some rows.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CellCounts {
    /// The rows, or 0 for sparse features.
    pub rows: u64,
    /// Those without a value.
    pub missing: u64,
    /// The categories that were looked up: one for each row, item of a list, term or feature.
    pub categories: u64,
    /// Those that the model doesn't know.
    pub unseen: u64,
}

impl std::ops::AddAssign for CellCounts {
    fn add_assign(&mut self, other: Self) {
        self.rows += other.rows;
        self.missing += other.missing;
        self.categories += other.categories;
        self.unseen += other.unseen;
    }
}

/// A column that is read, or all the features of a sparse model, and its shares in training.
#[derive(Clone, Copy, Debug)]
pub struct WatchedColumn<'a> {
    /// Its name, or `features`.
    pub name: &'a str,
    /// The share of missing values, if the model has it.
    pub missing: Option<f32>,
    /// The share of unseen categories, if the column has categories and the model has the share.
    pub unseen: Option<f32>,
}

/// The shares over the first fit and all updates, by the column's position. NaN stands for none.
/// A model of format 1 has no rows here.
#[derive(Clone, Debug, Default)]
pub(super) struct TrainingShares {
    rows: u64,
    missing: Vec<f32>,
    unseen: Vec<f32>,
}

impl Encoder {
    /// What [`CellCounts`] are kept for, in their order.
    pub fn watched_columns(&self) -> Vec<WatchedColumn<'_>> {
        let TrainingShares { missing, unseen, .. } = &self.shares;
        let share = |all: &[f32], at: usize| all.get(at).copied().filter(|share| !share.is_nan());
        let column = |name, at| WatchedColumn {
            name,
            missing: share(missing, at),
            unseen: share(unseen, at),
        };
        let fields = self.primary_fields().iter();
        let table = fields.map(|field| column(self.names.key(field.position), field.position));
        table.chain(self.is_sparse().then(|| column("features", 0))).collect()
    }

    /// The counts of each [watched column](Self::watched_columns) in a batch.
    pub fn count_cells(&self, data: &Data<'_>, control: &Control<'_>) -> Result<Vec<CellCounts>> {
        let (binding, mut scratch) = (self.bind(data)?, RowScratch::default());
        let mut counts = vec![CellCounts::default(); self.primary_fields().len().max(1)];
        let (mut features, mut unseen) = (Features::default(), vec![(0, 0); self.fields.len() + 1]);
        for first in (0..data.rows()).step_by(512) {
            control.check()?;
            let rows = Vec::from_iter(first..data.rows().min(first + 512));
            binding.encode(&rows, &mut scratch, &mut features, &mut unseen)?;
            self.add_cell_counts(&features, rows.len(), &mut counts);
        }
        if self.is_sparse() {
            (counts[0].unseen, counts[0].categories) = unseen[0];
        }
        Ok(counts)
    }

    /// Adds the counts of `rows` rows of a table. A field with a single cell stands for all rows.
    pub(super) fn add_cell_counts(&self, features: &Features, rows: usize, out: &mut [CellCounts]) {
        let Features::Columns(all) = features else { return };
        for (at, cells) in all.iter().enumerate() {
            let (counts, times) = (&mut out[self.primary_of(at)], rows / cells.rows().max(1));
            if at < self.primary_width() {
                counts.rows += rows as u64;
                counts.missing += (times * cells.gaps()) as u64;
            }
            if self.counts_unseen(at) {
                counts.categories += (times * cells.codes().len()) as u64;
                counts.unseen += (times * cells.unseen()) as u64;
            }
        }
    }

    /// Whether a field's unseen categories count. A text may well be new as a whole, and only its
    /// terms should be known.
    pub(super) fn counts_unseen(&self, at: usize) -> bool {
        let field = &self.fields[at];
        self.kinds[field.position] != ColumnKind::Text || field.part.is_terms()
    }

    /// Pools the shares of new training rows with the earlier ones. `totals` and `unseen` go by the
    /// fields, and `dense` is the matrix that stands in for the rows' features, if there is one.
    pub(super) fn add_training_shares(
        &mut self,
        totals: &mut Totals,
        dense: Option<&Dense<'_>>,
        unseen: &[f64],
    ) {
        totals.add_gaps(&dense.map(Dense::gaps).unwrap_or_default());
        let TrainingShares { rows, missing, unseen: pooled_unseen } = &mut self.shares;
        *rows = rows.saturating_add(totals.rows as u64);
        let weight = totals.rows as f64 / *rows as f64;
        let pool = |all: &mut [f32], at: usize, share: f64| {
            let earlier = if all[at].is_nan() { share } else { all[at].into() };
            all[at] = (earlier + weight * (share - earlier)).clamp(0.0, 1.0) as f32;
        };
        missing.resize(self.kinds.len().max(1), f32::NAN);
        pooled_unseen.resize(missing.len(), f32::NAN);
        if self.slots.is_some() {
            return pool(pooled_unseen, 0, unseen[0]);
        }
        let primary = &self.fields[..self.fields.len() - self.extra_fields];
        for ((field, &gaps), &share) in primary.iter().zip(&totals.gaps).zip(unseen) {
            pool(missing, field.position, gaps as f64 / totals.rows as f64);
            if matches!(self.kinds[field.position], ColumnKind::Category | ColumnKind::List) {
                pool(pooled_unseen, field.position, share);
            }
        }
    }

    /// The primary field of each column that was mostly filled in training.
    pub(crate) fn filled_fields(&self) -> Vec<usize> {
        let missing = |at: usize| self.shares.missing.get(self.fields[at].position);
        let is_filled = |&at: &usize| missing(at).is_some_and(|&share| share < 0.5);
        (0..self.primary_fields().len()).filter(is_filled).collect()
    }

    pub(super) fn write_shares(&self, writer: &mut Writer) {
        if self.shares.rows > 0 {
            writer.entry("shares.rows", &self.shares.rows);
            writer.array("shares.missing", &self.shares.missing);
            writer.array("shares.unseen", &self.shares.unseen);
        }
    }

    pub(super) fn read_shares(&mut self, reader: &Reader<'_>) -> Result<()> {
        if reader.has("shares.rows") {
            let read = |name| {
                let all: Vec<f32> = reader.array_of(name, self.kinds.len().max(1))?;
                let fits = all.iter().all(|share| share.is_nan() || (0.0..=1.0).contains(share));
                check(fits, "the shares of missing and unseen values").map(|()| all)
            };
            let (missing, unseen) = (read("shares.missing")?, read("shares.unseen")?);
            self.shares = TrainingShares { rows: reader.entry("shares.rows")?, missing, unseen };
        }
        Ok(())
    }
}

impl Cells {
    /// The categories that are not in the vocabulary.
    pub(super) fn unseen(&self) -> usize {
        self.codes().iter().filter(|&&code| code == UNSEEN).count()
    }
}
