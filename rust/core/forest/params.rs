//! A forest's parameters, and the tree settings that they resolve to.

use serde::{Deserialize, Serialize};

use super::grow::{MAX_ROWS, TreeParams};
use super::{Forest, ForestJob};
use crate::error::require;
use crate::params::params;
use crate::{ClassWeight, Control, Dataset, Result, Task};

/// How a node chooses its split.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ForestKind {
    /// Random forest: the best split over the drawn features.
    Random,
    /// Extra-trees: one random threshold for each drawn feature, and the best of those.
    Extra,
    /// Completely random trees: one random threshold of one random feature.
    CompletelyRandom,
}

/// The impurity that a split decreases.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Criterion {
    /// Gini impurity, for classification.
    Gini,
    /// Entropy, for classification. It is slower than Gini.
    #[serde(alias = "log_loss")]
    Entropy,
    /// Squared error, for regression.
    SquaredError,
}

/// How many of the features a node draws; always at least one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", expecting = "\"sqrt\", \"log2\", a count or a fraction")]
#[non_exhaustive]
pub enum MaxFeatures {
    /// The square root of their number.
    Sqrt,
    /// The binary logarithm of their number.
    Log2,
    /// This many, or all if there are fewer.
    #[serde(untagged)]
    Count(usize),
    /// This share of them.
    #[serde(untagged)]
    Fraction(f64),
}

/// A number of rows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "a count or a fraction")]
#[non_exhaustive]
pub enum RowCount {
    /// This many.
    Count(usize),
    /// This share of the training rows.
    Fraction(f64),
}

impl RowCount {
    fn check(self, name: &str, least: usize) -> Result<()> {
        let expected =
            format!("a count from {least} to {MAX_ROWS}, or a fraction above 0 and up to 1.0");
        match self {
            Self::Count(count) => {
                require((least..=MAX_ROWS).contains(&count), name, count, &expected)
            }
            Self::Fraction(share) => require(share > 0.0 && share <= 1.0, name, share, &expected),
        }
    }

    fn of(self, rows: usize, round: fn(f64) -> f64) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Fraction(share) => (round(share * rows as f64) as usize).max(1),
        }
    }
}

params! {
    /// The parameters of a [`Forest`]. They have scikit-learn's names and meanings.
    pub struct ForestParams {
        /// The number of trees.
        n_estimators: usize = 100,
        /// How a node chooses its split.
        kind: ForestKind = ForestKind::Random,
        /// The impurity; if not given, Gini or squared error.
        criterion: Option<Criterion> = None,
        /// The most splits between a root and a leaf.
        max_depth: Option<usize> = None,
        /// The fewest distinct rows in a node that is split.
        min_samples_split: RowCount = RowCount::Count(2),
        /// The fewest distinct rows in a leaf.
        min_samples_leaf: RowCount = RowCount::Count(1),
        /// The least share of a tree's weight in a leaf.
        min_weight_fraction_leaf: f64 = 0.0,
        /// The features drawn at a node; if not given, the square root of their number for
        /// classification, and all for regression.
        max_features: Option<MaxFeatures> = None,
        /// The most leaves in a tree, which is then grown best first.
        max_leaf_nodes: Option<usize> = None,
        /// The least decrease of impurity, times the node's share of the weight, that a split needs.
        min_impurity_decrease: f64 = 0.0,
        /// Whether each tree draws its rows with replacement, in proportion to their weights. If
        /// not given, it does for [`ForestKind::Random`] and where another parameter needs it.
        bootstrap: Option<bool> = None,
        /// The size of each tree's sample, if not the number of rows.
        max_samples: Option<RowCount> = None,
        /// Whether to predict each training row by the trees that did not draw it.
        oob_score: bool = false,
        /// Whether to measure each column's permutation importance on those rows.
        oob_importance: bool = false,
        /// Weights that multiply the rows of each class.
        class_weight: Option<ClassWeight> = None,
        /// Whether to give the classes equal weight within each tree's own sample.
        balanced_subsample: bool = false,
        /// The seed.
        random_state: u64 = 0,
    }
}

/// Importances are summed over the trees in 64-bit integers.
const MAX_TREES: usize = 10_000_000;

impl ForestParams {
    /// Grows a forest, on rayon's current pool.
    pub fn fit(&self, data: &Dataset<'_>) -> Result<Forest> {
        self.fit_with(data, &Control::default())
    }

    /// [`fit`](Self::fit), with progress and cancellation.
    pub fn fit_with(&self, data: &Dataset<'_>, control: &Control<'_>) -> Result<Forest> {
        ForestJob::new(self, data, control)?.run(control)
    }

    /// Refuses parameters that are invalid whatever the data.
    #[doc(hidden)]
    pub fn check(&self, task: Task) -> Result<()> {
        let trees = self.n_estimators;
        require((1..=MAX_TREES).contains(&trees), "n_estimators", trees, "from 1 to 10,000,000")?;
        require(self.max_depth != Some(0), "max_depth", 0, "at least 1")?;
        let leaves = self.max_leaf_nodes.unwrap_or(2);
        require(leaves >= 2, "max_leaf_nodes", leaves, "at least 2")?;
        self.min_samples_split.check("min_samples_split", 2)?;
        self.min_samples_leaf.check("min_samples_leaf", 1)?;
        self.max_samples.map_or(Ok(()), |draws| draws.check("max_samples", 1))?;
        let (share, decrease) = (self.min_weight_fraction_leaf, self.min_impurity_decrease);
        require((0.0..=0.5).contains(&share), "min_weight_fraction_leaf", share, "from 0 to 0.5")?;
        let usable = (0.0..f64::INFINITY).contains(&decrease);
        require(usable, "min_impurity_decrease", decrease, "finite and not negative")?;
        match self.max_features {
            Some(MaxFeatures::Count(count)) => RowCount::Count(count).check("max_features", 1)?,
            Some(MaxFeatures::Fraction(share)) => {
                RowCount::Fraction(share).check("max_features", 1)?
            }
            _ => {}
        }
        if let Some(name) = self.needs_bootstrap().filter(|_| self.bootstrap == Some(false)) {
            return require(false, "bootstrap", "false", &format!("on for {name}"));
        }
        self.check_task(task == Task::Classification)
    }

    fn check_task(&self, classifies: bool) -> Result<()> {
        let fits = self.criterion.is_none_or(|c| classifies != (c == Criterion::SquaredError));
        let expected =
            if classifies { "\"gini\", \"entropy\" or \"log_loss\"" } else { "\"squared_error\"" };
        require(fits, "criterion", serde_json::json!(self.criterion), expected)?;
        let weighs_classes = self.class_weight.is_some() || self.balanced_subsample;
        require(classifies || !weighs_classes, "class_weight", "weights", "unset for regression")
    }

    /// The name of a parameter that is set and requires a bootstrap, if there is one.
    fn needs_bootstrap(&self) -> Option<&'static str> {
        let set = [self.oob_score, self.oob_importance, self.max_samples.is_some()];
        set.iter().position(|&set| set).map(|at| ["oob_score", "oob_importance", "max_samples"][at])
    }

    pub(crate) fn tree_params(&self, task: Task, rows: usize, width: usize) -> TreeParams {
        let max_features = match (self.max_features, task) {
            (Some(MaxFeatures::Sqrt), _) | (None, Task::Classification) => width.isqrt(),
            (Some(MaxFeatures::Log2), _) => width.max(1).ilog2() as usize,
            (Some(MaxFeatures::Count(count)), _) => count,
            (Some(MaxFeatures::Fraction(share)), _) => (share * width as f64) as usize,
            (None, Task::Regression) => width,
        };
        let default_bootstrap = self.kind == ForestKind::Random || self.needs_bootstrap().is_some();
        TreeParams {
            bootstrap: self.bootstrap.unwrap_or(default_bootstrap),
            draws: self.max_samples.map(|draws| draws.of(rows, f64::floor)),
            balanced: self.balanced_subsample,
            entropy: self.criterion == Some(Criterion::Entropy),
            max_depth: self.max_depth.unwrap_or(usize::MAX),
            max_leaf_nodes: self.max_leaf_nodes,
            min_samples_split: self.min_samples_split.of(rows, f64::ceil),
            min_samples_leaf: self.min_samples_leaf.of(rows, f64::ceil),
            min_weight_fraction_leaf: self.min_weight_fraction_leaf,
            min_impurity_decrease: self.min_impurity_decrease,
            ..TreeParams::new(self.kind, max_features, self.random_state)
        }
    }
}
