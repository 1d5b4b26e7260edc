//! The parameters of boosted trees.

use serde::{Deserialize, Serialize};

use super::job::BoostJob;
use super::model::Boost;
use super::objective::Objective;
use crate::error::require;
use crate::params::params;
use crate::{ClassWeight, Control, Dataset, Result, Task};

const MAX_ROUNDS: usize = 1_000_000;
const MAX_LEAVES: usize = 1 << 16;
const MAX_FOLDS: usize = 100;
/// Huber's loss is quadratic up to this quantile of the absolute residuals.
const HUBER_QUANTILE: f64 = 0.9;

/// The loss of a regression.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Loss {
    /// For the mean.
    #[serde(alias = "squared")]
    SquaredError,
    /// For the median.
    #[serde(alias = "absolute")]
    AbsoluteError,
    /// Squared for nine tenths of the rows, and absolute for those with the largest errors.
    Huber,
    /// The pinball loss, for [`BoostParams::quantile`].
    Quantile,
    /// For the mean of counts, with a log link.
    Poisson,
    /// For the mean of positive amounts, with a log link.
    Gamma,
    /// For the mean of amounts that are often zero, with a log link.
    Tweedie,
}

params! {
    /// The parameters of [`Boost`]. Whatever is `None` is chosen from the data.
    pub struct BoostParams {
        /// The most rounds, or without early stopping their exact number. `None` takes 5,000, or
        /// 200 without early stopping.
        n_estimators: Option<usize> = None,
        /// The factor of each tree's values.
        learning_rate: Option<f64> = None,
        /// The most leaves of a tree, which is grown best first.
        max_leaf_nodes: Option<usize> = None,
        /// The most splits between a root and a leaf.
        max_depth: Option<usize> = None,
        /// The fewest rows in a leaf.
        min_samples_leaf: Option<usize> = None,
        /// The L2 penalty on the leaves' values.
        l2: Option<f64> = None,
        /// The share of the features that each node draws. With 1 a node also tries every threshold.
        max_features: Option<f64> = None,
        /// The share of the rows that each round draws.
        subsample: Option<f64> = None,
        /// The most bins of a number.
        max_bins: usize = 255,
        /// The number of models whose scores are averaged, each stopped on its own fold. With 1,
        /// one model is stopped on a holdout.
        n_folds: Option<usize> = None,
        /// Whether to stop once the validation loss no longer falls. If not, there is one model,
        /// on all rows.
        early_stopping: bool = true,
        /// Columns in which the score must never fall (1) or never rise (-1).
        monotone: Vec<(String, i8)> = Vec::new(),
        /// The loss of a regression. A classifier has log loss.
        loss: Loss = Loss::SquaredError,
        /// The quantile that [`Loss::Quantile`] estimates.
        quantile: f64 = 0.5,
        /// The power of the mean in the variance of [`Loss::Tweedie`].
        variance_power: f64 = 1.5,
        /// Weights that multiply the rows of each class.
        class_weight: Option<ClassWeight> = None,
        /// The same seed gives the same model on any number of threads.
        random_state: u64 = 0,
    }
}

impl BoostParams {
    /// Fits a model, on rayon's current pool.
    pub fn fit(&self, data: &Dataset<'_>) -> Result<Boost> {
        self.fit_with(data, &Control::default())
    }

    /// [`fit`](Self::fit), with progress and cancellation.
    pub fn fit_with(&self, data: &Dataset<'_>, control: &Control<'_>) -> Result<Boost> {
        BoostJob::new(self, data, control)?.run(control)
    }

    /// Refuses parameters that are invalid whatever the data.
    #[doc(hidden)]
    pub fn check(&self, task: Task) -> Result<()> {
        let counts = [
            ("n_estimators", self.n_estimators, 1, MAX_ROUNDS),
            ("max_leaf_nodes", self.max_leaf_nodes, 2, MAX_LEAVES),
            ("max_depth", self.max_depth, 1, MAX_LEAVES),
            ("min_samples_leaf", self.min_samples_leaf, 1, u32::MAX as usize),
            ("max_bins", Some(self.max_bins), 2, 255),
            ("n_folds", self.n_folds, 1, MAX_FOLDS),
        ];
        for (name, count, low, high) in counts {
            let count = count.unwrap_or(low);
            require((low..=high).contains(&count), name, count, &format!("from {low} to {high}"))?;
        }
        let shares = [
            ("learning_rate", self.learning_rate),
            ("max_features", self.max_features),
            ("subsample", self.subsample),
        ];
        for (name, share) in shares {
            let share = share.unwrap_or(1.0);
            require(share > 0.0 && share <= 1.0, name, share, "above 0 and at most 1")?;
        }
        let (l2, quantile, power) = (self.l2.unwrap_or(0.0), self.quantile, self.variance_power);
        require((0.0..1e30).contains(&l2), "l2", l2, "zero or positive, and finite")?;
        require(quantile > 0.0 && quantile < 1.0, "quantile", quantile, "between 0 and 1")?;
        require(power > 1.0 && power < 2.0, "variance_power", power, "between 1 and 2")?;
        for (name, sign) in &self.monotone {
            let found = format!("{sign} for {name:?}");
            require((-1..=1).contains(sign), "monotone", found, "1, -1 or 0 for each column")?;
        }
        match task {
            Task::Classification => {
                let is_default = self.loss == Loss::SquaredError;
                require(is_default, "loss", serde_json::json!(self.loss), "unset for classes")
            }
            Task::Regression => {
                let is_unset = self.class_weight.is_none();
                require(is_unset, "class_weight", "weights", "None for regression")
            }
        }
    }

    pub(super) fn objective(&self, classes: Option<usize>) -> Objective {
        match (classes, self.loss) {
            (Some(classes), _) => Objective::LogLoss { classes },
            (_, Loss::SquaredError) => Objective::Squared,
            (_, Loss::AbsoluteError) => Objective::Absolute,
            (_, Loss::Huber) => Objective::Huber { quantile: HUBER_QUANTILE },
            (_, Loss::Quantile) => Objective::Quantile(self.quantile),
            (_, Loss::Poisson) => Objective::Tweedie { power: 1.0 },
            (_, Loss::Gamma) => Objective::Tweedie { power: 2.0 },
            (_, Loss::Tweedie) => Objective::Tweedie { power: self.variance_power },
        }
    }
}
