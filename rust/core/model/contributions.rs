//! Each column's contribution to each row's score, for any family that has an [`Explainer`].

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::family::AnyFamily;
use crate::data::{Encoder, Features, RowScratch, span};
use crate::error::require;
use crate::limits::check_memory;
use crate::{Control, Data, Progress, Result, parallel};

/// A thread explains a whole number of groups of this many rows at a time, and at most `MAX_BLOCK`.
pub(crate) const ROW_GROUP: usize = 32;
const MAX_BLOCK: usize = 256;

/// Splits one score of a model among its columns. It holds what all the rows of a batch share.
pub(crate) trait Explainer: Sync {
    /// The part of the score that is the same for every row.
    fn bias(&self) -> f64;

    /// How many columns a row's contributions may list, beyond those that the row itself holds.
    fn columns(&self) -> usize;

    /// Appends each row's contributions, on this thread alone. They must not depend on other rows.
    fn explain(&self, rows: &Features, control: &Control, out: &mut ContributionRows)
    -> Result<()>;
}

/// For a model with a link function: the index of the raw score behind an output, and its sign.
/// Two classes share one raw score, which is the log odds of the second.
pub(crate) fn raw_score(encoder: &Encoder, output: usize) -> (usize, f64) {
    if encoder.outputs() == 2 { (0, 2.0 * output as f64 - 1.0) } else { (output, 1.0) }
}

/// The contributions of some rows, as compressed sparse rows.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ContributionRows {
    ends: Vec<usize>,
    entries: Vec<(usize, f64)>,
}

impl ContributionRows {
    /// Appends a row of columns' positions and values, in any order. Repeats are added up.
    pub(crate) fn push(&mut self, row: &mut [(usize, f64)]) {
        if !row.is_sorted_by_key(|entry| entry.0) {
            row.sort_by_key(|entry| entry.0);
        }
        let sum = |same: &[(usize, f64)]| (same[0].0, same.iter().map(|entry| entry.1).sum());
        let sums = row.chunk_by(|a, b| a.0 == b.0).map(sum);
        self.entries.extend(sums.filter(|entry| entry.1 != 0.0));
        self.ends.push(self.entries.len());
    }

    pub(super) fn values(&self) -> usize {
        self.entries.len()
    }

    pub(crate) fn rows(&self) -> impl Iterator<Item = &[(usize, f64)]> {
        (0..self.ends.len()).map(|row| &self.entries[span(&self.ends, row)])
    }
}

/// Each column's contribution to one score of each row of a batch.
///
/// A row's contributions and the [`bias`](Self::bias) add up to its score: a forest's probability
/// or value, and for other models the raw score, such as the log odds.
#[derive(Clone, Debug)]
pub struct Contributions {
    pub(super) bias: f64,
    pub(super) blocks: Vec<ContributionRows>,
}

impl Contributions {
    /// The part of the score that is the same for every row.
    pub fn bias(&self) -> f64 {
        self.bias
    }

    /// For each row, the columns' positions in the training input, ascending, with their
    /// contributions. A column that is left out contributes zero.
    pub fn rows(&self) -> impl Iterator<Item = &[(usize, f64)]> {
        self.blocks.iter().flat_map(ContributionRows::rows)
    }
}

/// The contributions of the listed rows of `data`, or of all.
pub(super) fn batch(
    family: &dyn AnyFamily,
    (data, listed): (&Data<'_>, Option<&[usize]>),
    output: usize,
    control: &Control<'_>,
) -> Result<Contributions> {
    let (encoder, outputs) = (family.encoder(), family.outputs());
    require(output < outputs, "the output", output, &format!("below {outputs}"))?;
    for &row in listed.unwrap_or_default() {
        require(row < data.rows(), "a row to explain", row, "one of the data's")?;
    }
    let (explainer, binding) = (family.explainer(output)?, encoder.bind(data)?);
    let (rows, columns) = (listed.map_or(data.rows(), <[usize]>::len), explainer.columns());
    let what = format!("the contributions of {columns} columns to {rows} rows");
    check_memory(&what, size_of::<(usize, f64)>() as f64 * columns as f64 * rows as f64)?;

    let share = rows / (4 * rayon::current_num_threads());
    let block = share.next_multiple_of(ROW_GROUP).clamp(ROW_GROUP, MAX_BLOCK);
    let done = AtomicUsize::new(0);
    let explain = |(scratch, features): &mut (RowScratch, Features), first: usize| {
        let range = first..rows.min(first + block);
        let part =
            listed.map_or_else(|| range.clone().collect(), |all| all[range.clone()].to_vec());
        binding.encode(
            &part,
            scratch,
            features,
            &mut vec![(0, 0); encoder.fields().len().max(1)],
        )?;
        let mut out = ContributionRows::default();
        out.entries.reserve(columns * part.len());
        explainer.explain(features, control, &mut out)?;
        let done = done.fetch_add(part.len(), Relaxed) + part.len();
        control.report(Progress::new("rows explained", done, rows)).map(|()| out)
    };
    let blocks = match rows <= block {
        true => vec![explain(&mut Default::default(), 0)?],
        false => parallel::try_map_init((0..rows).step_by(block), Default::default, explain)?,
    };
    Ok(Contributions { bias: explainer.bias(), blocks })
}
