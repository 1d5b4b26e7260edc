//! The engine's settings for the parameters that are left open.

use super::engine::Settings;
use super::objective::Objective;
use super::params::{BoostParams, Loss};

/// Above this many rows, the bag of folds gives way to one model.
const MAX_BAGGED_ROWS: usize = 100_000;
const FOLDS: usize = 5;
/// Training stops after this many rounds without gain, divided by the learning rate.
const PATIENCE: f64 = 2.5;
/// The mean of several members overfits later than each one, so they keep this many times their
/// best round.
const BAG_OVERRUN: f64 = 1.25;

/// The size of a tree, with the randomness and the penalty that suit it.
#[derive(Clone, Copy)]
struct Shape {
    leaves: usize,
    depth: usize,
    max_features: f64,
    subsample: f64,
    thresholds: usize,
    l2: f64,
}

/// For a fit whose rounds and size of tree are both given: nothing is drawn.
const PLAIN: Shape = Shape { max_features: 1.0, thresholds: 255, ..DEEP };
/// For deep interactions and little noise.
const DEEP: Shape = Shape {
    leaves: 31,
    depth: usize::MAX,
    max_features: 0.4,
    subsample: 1.0,
    thresholds: 32,
    l2: 2.0,
};
/// For smooth or noisy targets.
const SHALLOW: Shape =
    Shape { leaves: 16, depth: 4, subsample: 0.8, thresholds: 16, l2: 4.0, ..DEEP };

impl Settings {
    /// Those of the quick model on whose residuals pairs of columns are chosen.
    pub(super) fn pilot(objective: Objective) -> Self {
        let params = BoostParams::default().n_estimators(Some(30)).learning_rate(Some(0.3));
        params.min_samples_leaf(Some(20)).max_depth(Some(4)).candidates(objective, 0, 0).remove(0)
    }
}

impl BoostParams {
    pub(super) fn folds(&self, rows: usize, is_by_time: bool) -> usize {
        self.n_folds.unwrap_or(if rows > MAX_BAGGED_ROWS || is_by_time { 1 } else { FOLDS })
    }

    /// The fewest rows in a leaf.
    pub(super) fn leaf_rows(&self, rows: usize) -> usize {
        // Two outliers would move the median of a few rows.
        let is_robust = matches!(self.loss, Loss::AbsoluteError | Loss::Huber | Loss::Quantile);
        let most = if is_robust || rows > MAX_BAGGED_ROWS { 20 } else { 4 };
        self.min_samples_leaf.unwrap_or((rows / 50).clamp(1, most))
    }

    /// The settings to choose among, for a fit that validates on this many folds.
    pub(super) fn candidates(
        &self,
        objective: Objective,
        rows: usize,
        folds: usize,
    ) -> Vec<Settings> {
        let (is_large, validates) = (rows > MAX_BAGGED_ROWS, folds > 0);
        let shapes = match (self.max_leaf_nodes, self.max_depth) {
            (None, None) if is_large => vec![Shape { leaves: 127, ..DEEP }],
            (None, None) if validates => vec![SHALLOW, DEEP],
            (None, None) => vec![Shape { depth: 6, ..DEEP }],
            (leaves, depth) => {
                let depth = depth.unwrap_or(usize::MAX);
                let (leaves, rest) =
                    (leaves.unwrap_or(1 << depth.min(12)), if validates { DEEP } else { PLAIN });
                vec![Shape { leaves, depth, ..rest }]
            }
        };
        // A round's work grows with the classes as it does with the rows.
        let is_costly = rows * objective.outputs() > MAX_BAGGED_ROWS;
        let learning_rate =
            self.learning_rate.unwrap_or(if is_costly || !validates { 0.1 } else { 0.05 });
        let settings = |shape: Shape| Settings {
            objective,
            rounds: self.n_estimators.unwrap_or(if validates { 5000 } else { 200 }),
            learning_rate,
            max_leaf_nodes: shape.leaves,
            max_depth: shape.depth,
            min_samples_leaf: self.leaf_rows(rows),
            l2: self.l2.unwrap_or(shape.l2),
            max_features: self.max_features.unwrap_or(shape.max_features),
            subsample: self.subsample.unwrap_or(shape.subsample),
            thresholds: if self.max_features == Some(1.0) {
                PLAIN.thresholds
            } else {
                shape.thresholds
            },
            stops_early: true,
            patience: (PATIENCE / learning_rate).clamp(20.0, 500.0) as usize,
            overrun: if folds > 1 { BAG_OVERRUN } else { 1.0 },
            keeps_scores: false,
            monotone: Vec::new(),
            seed: self.random_state,
        };
        shapes.into_iter().map(settings).collect()
    }

    /// The number of shapes of tree that the first fold tries.
    pub(crate) fn shapes(&self, rows: usize, validates: bool) -> usize {
        self.candidates(Objective::Squared, rows, validates.into()).len()
    }

    /// The settings of a learner in another model, which tries no second shape and takes long steps.
    /// `has_held_out` says whether there are rows to stop on.
    pub(super) fn of_learner(
        &self,
        objective: Objective,
        rows: usize,
        has_held_out: bool,
    ) -> Settings {
        let validates = self.early_stopping && has_held_out;
        let params = self.clone().learning_rate(self.learning_rate.or(Some(0.1)));
        let deepest = params.candidates(objective, rows, validates.into()).pop();
        Settings { stops_early: validates, ..deepest.expect("there is a candidate") }
    }

    /// These parameters with the values that a fit has used.
    pub(super) fn resolved(&self, settings: &Settings, folds: usize) -> Self {
        Self {
            n_estimators: Some(settings.rounds),
            learning_rate: Some(settings.learning_rate),
            max_leaf_nodes: Some(settings.max_leaf_nodes),
            max_depth: Some(settings.max_depth).filter(|&depth| depth < usize::MAX),
            min_samples_leaf: Some(settings.min_samples_leaf),
            l2: Some(settings.l2),
            max_features: Some(settings.max_features),
            subsample: Some(settings.subsample),
            n_folds: Some(folds),
            ..self.clone()
        }
    }
}
