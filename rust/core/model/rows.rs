//! Scoring rows of named values on the calling thread: one, or many that share a context.

use super::contributions::{ContributionRows, Contributions, ROW_GROUP};
use super::family::{AnyFamily, Buffers};
use crate::data::{Candidates, CellCounts, FeaturePool, NamedRow, RowScratch};
use crate::error::require;
use crate::{Control, Error, Result};

/// The most codes and numbers that a context is repeated to in one block of rows.
const MAX_REPEATED: usize = 1 << 20;

/// Buffers for scoring rows of named values. Keep one for each thread; it works with any number
/// of models, of any kinds.
#[derive(Default)]
pub struct Scratch {
    encoding: RowScratch,
    features: FeaturePool,
    candidates: Candidates,
    family: Buffers,
}

impl std::fmt::Debug for Scratch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Scratch").finish_non_exhaustive()
    }
}

fn check_length(out: &[f64], expected: usize) -> Result<()> {
    match out.len() == expected {
        true => Ok(()),
        false => Err(Error::parameter("the length of out", out.len(), expected)),
    }
}

pub(super) fn score_row(
    family: &dyn AnyFamily,
    row: NamedRow<'_>,
    scratch: &mut Scratch,
    out: &mut [f64],
) -> Result<()> {
    check_length(out, family.outputs())?;
    let features = scratch.features.emptied_for(family.encoder());
    family.encoder().encode_row(row, &mut scratch.encoding, features)?;
    family.score(features, &mut scratch.family, out);
    Ok(())
}

/// A context and its candidates, which a model has encoded into a [`Scratch`].
pub struct EncodedRows<'a> {
    family: &'a dyn AnyFamily,
    scratch: &'a mut Scratch,
}

impl<'a> EncodedRows<'a> {
    pub(crate) fn new<'r>(
        family: &'a dyn AnyFamily,
        context: NamedRow<'r>,
        candidates: &mut dyn Iterator<Item = NamedRow<'r>>,
        scratch: &'a mut Scratch,
    ) -> Result<Self> {
        scratch.candidates.encode(family.encoder(), context, candidates, &mut scratch.encoding)?;
        Ok(Self { family, scratch })
    }

    /// Adds to the counts of each of the encoder's watched columns.
    pub fn add_counts(&self, counts: &mut [CellCounts]) {
        self.scratch.candidates.add_counts(self.family.encoder(), counts);
    }

    /// Fills `out` with the scores of every row, row after row.
    pub fn score(&mut self, out: &mut [f64], control: &Control<'_>) -> Result<()> {
        let (Scratch { features, candidates, family: buffers, .. }, family) =
            (&mut *self.scratch, self.family);
        let (outputs, context) = (family.outputs(), candidates.context_size());
        check_length(out, candidates.rows * outputs)?;
        if out.is_empty() || (context > 0 && family.score_candidates(candidates, buffers, out)) {
            return Ok(());
        }
        let block = family.block_rows().min(MAX_REPEATED / context.max(1)).max(1);
        if context == 0 && candidates.rows <= block {
            family.score(candidates.features(), buffers, out);
            return Ok(());
        }
        for (first, out) in (0..).step_by(block).zip(out.chunks_mut(block * outputs)) {
            control.check()?;
            let features = features.emptied_for(family.encoder());
            candidates.expand(first..first + out.len() / outputs, features);
            family.score(features, buffers, out);
        }
        Ok(())
    }

    /// Each row's contributions to one output. More than `max_values` of them are an error.
    pub fn contributions(
        &mut self,
        output: usize,
        max_values: usize,
        control: &Control<'_>,
    ) -> Result<Contributions> {
        let (Scratch { features, candidates, .. }, outputs) =
            (&mut *self.scratch, self.family.outputs());
        require(output < outputs, "the output", output, &format!("below {outputs}"))?;
        let (explainer, mut found) = (self.family.explainer(output)?, ContributionRows::default());
        for first in (0..candidates.rows).step_by(ROW_GROUP) {
            let features = features.emptied_for(self.family.encoder());
            candidates.expand(first..candidates.rows.min(first + ROW_GROUP), features);
            explainer.explain(features, control, &mut found)?;
            if found.values() > max_values {
                return Err(Error::data(format!(
                    "these rows have more than {max_values} contributions; explain fewer at a time"
                )));
            }
        }
        Ok(Contributions { bias: explainer.bias(), blocks: vec![found] })
    }
}
