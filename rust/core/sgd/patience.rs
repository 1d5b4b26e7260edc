//! When early stopping ends a fit.

/// A network's settings of [`Patience`].
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct StoppingRule {
    /// The relative fall in validation loss that counts as an improvement.
    pub(crate) tolerance: f64,
    /// With more rows than this, the patience is one epoch.
    pub(crate) many_rows: usize,
}

/// The early-stopping rule: stop after `epochs` epochs without an improvement of `tolerance`.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(super) struct Patience {
    pub(super) epochs: f64,
    tolerance: f64,
    pub(super) best: f64,
    /// The loss and the epoch of the last improvement.
    last_improvement: (f64, f64),
}

impl Patience {
    /// Small data gets more patience, because its epochs have few steps and its holdout is noisy.
    pub(super) fn new(rows: usize, StoppingRule { tolerance, many_rows }: StoppingRule) -> Self {
        let epochs = if rows > many_rows { 1.0 } else { (20_000.0 / rows as f64).clamp(2.0, 10.0) };
        Self { epochs, tolerance, best: f64::MAX, last_improvement: (f64::MAX, 0.0) }
    }

    /// Records a validation loss, and returns whether it is the lowest so far.
    pub(super) fn observe(&mut self, loss: f64, epoch: f64) -> bool {
        if loss < self.last_improvement.0 * (1.0 - self.tolerance) {
            self.last_improvement = (loss, epoch);
        }
        let lowest = loss < self.best;
        self.best = self.best.min(loss);
        lowest
    }

    /// Whether the patience has run out.
    pub(super) fn is_stalled(&self, epoch: f64) -> bool {
        epoch - self.last_improvement.1 >= self.epochs
    }
}
