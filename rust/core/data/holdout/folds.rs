//! The rows that each model of a bag is validated on.

use crate::data::dataset::Dataset;
use crate::{Control, Result};

/// With fewer rows, a validation loss is too noisy to stop on.
const MIN_VALIDATED_ROWS: usize = 30;
/// The holdout of a single model: its share of the rows, and its most rows.
const HOLDOUT_SHARE: f64 = 0.1;
const MAX_HOLDOUT_ROWS: f64 = 50_000.0;

impl Dataset<'_> {
    /// Up to `count` stratified folds. A single one is a holdout, and has no row if all are too few.
    pub(crate) fn folds(
        &self,
        count: usize,
        seed: u64,
        control: &Control<'_>,
    ) -> Result<Vec<Vec<u32>>> {
        let rows = self.rows();
        if rows < MIN_VALIDATED_ROWS {
            return Ok(vec![Vec::new()]);
        }
        let (groups, mut labels) = (self.groups(control)?, Vec::new());
        if self.encoder.classes().is_some() {
            labels.extend(self.targets()?.0.iter().map(|&class| class as u16));
        }
        if count > 1 {
            return Ok(groups.folds(&Vec::from_iter(0..rows as u32), &labels, count, seed));
        }
        let [_, holdout] =
            groups.holdout(&labels, HOLDOUT_SHARE.min(MAX_HOLDOUT_ROWS / rows as f64), seed);
        Ok(vec![holdout])
    }

    /// Says how these folds were chosen. Rows after the dataset's own are its validation rows.
    pub(crate) fn describe_folds(
        &self,
        folds: &[Vec<u32>],
        control: &Control<'_>,
    ) -> Result<Option<String>> {
        let grouping = || self.groups(control).map(|groups| &groups.grouping);
        Ok(Some(match folds {
            [none] if none.is_empty() => return Ok(None),
            [given] if given[0] as usize >= self.rows() => "the validation rows".into(),
            [holdout] => grouping()?.describe_holdout(holdout.len() as f64 / self.rows() as f64),
            _ => grouping()?.describe(&format!("{} folds", folds.len())),
        }))
    }
}
