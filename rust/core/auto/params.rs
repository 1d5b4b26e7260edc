//! The parameters of automatic model choice.

use serde::{Deserialize, Serialize};

use super::job::AutoJob;
use super::model::Auto;
use crate::params::params;
use crate::{ClassWeight, Control, Dataset, Result};

/// How much work a fit may do. It never depends on the clock, so a seed fixes the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Effort {
    /// Three folds, and the members that help most often.
    Low,
    /// Five folds.
    Normal,
    /// Eight folds, more members, and smaller steps of boosting.
    High,
}

params! {
    /// The parameters of [`Auto`].
    pub struct AutoParams {
        /// How many members and folds are tried.
        effort: Effort = Effort::Normal,
        /// Weights that multiply the classes' probabilities, which are then scaled to add up to 1.
        class_weight: Option<ClassWeight> = None,
        /// The same seed gives the same model on any number of threads.
        random_state: u64 = 0,
    }
}

impl AutoParams {
    /// Fits the members and their blend, on rayon's current pool.
    pub fn fit(&self, data: &Dataset<'_>) -> Result<Auto> {
        self.fit_with(data, &Control::default())
    }

    /// [`fit`](Self::fit), with progress and cancellation.
    pub fn fit_with(&self, data: &Dataset<'_>, control: &Control<'_>) -> Result<Auto> {
        AutoJob::new(self, data, control)?.run(control)
    }

    /// The number of folds. One is a holdout: that of many rows, or of the latest ones, since folds
    /// of a time would judge a model on periods that lie between its training rows.
    pub(super) fn folds(&self, rows: usize, is_by_time: bool) -> usize {
        let (folds, most_rows) = match self.effort {
            Effort::Low => (3, 30_000),
            Effort::Normal => (5, 100_000),
            Effort::High => (8, 300_000),
        };
        if rows > most_rows || is_by_time { 1 } else { folds }
    }
}
