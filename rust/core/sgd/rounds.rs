//! Early stopping over the rounds of a fit in shards.
#![allow(missing_docs)]

use super::fit::epochs_within_drift;
use super::fitted::SgdModel;
use super::network::Network;
use super::patience::Patience;
use super::trainer::{Checkpoint, Loss};
use crate::data::HeldOutScore;

/// The number of rows that a shard trained or validated on, and their loss.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub struct Report {
    pub(super) rows: usize,
    pub(super) loss: Loss,
}

/// The early-stopping decision after a round.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RoundOutcome {
    /// This round's model is the best so far.
    pub is_best: bool,
    /// The validation loss has stopped improving.
    pub stalled: bool,
}

/// Early stopping over rounds, by the same rule as in a local fit.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct EarlyStopping {
    pub(super) patience: Patience,
    /// Each round's epoch, mean training loss and mean validation loss.
    pub points: Vec<(f64, f64, Option<f64>)>,
}

impl EarlyStopping {
    /// How much longer than its best round a refit by time trains, as in a local fit.
    pub fn epochs_within_drift(&self) -> f64 {
        let point = |&(epoch, train_loss, valid_loss)| Checkpoint { epoch, train_loss, valid_loss };
        epochs_within_drift(&Vec::from_iter(self.points.iter().map(point)))
    }

    pub fn observe(
        &mut self,
        epoch: f64,
        trained: &[Report],
        validated: &[Report],
    ) -> RoundOutcome {
        let mean = |reports: &[Report]| {
            reports.iter().fold(Loss::default(), |sum, one| sum + one.loss).mean()
        };
        let valid = validated.iter().any(|report| report.rows > 0).then(|| mean(validated));
        self.points.push((epoch, mean(trained), valid));
        let is_best = valid.is_none_or(|loss| self.patience.observe(loss, epoch));
        RoundOutcome { is_best, stalled: valid.is_some() && self.patience.is_stalled(epoch) }
    }
}

impl<N: Network> SgdModel<N> {
    pub(super) fn with_history(&self, points: &[(f64, f64, Option<f64>)], rows: String) -> Self {
        let point = |&(epoch, train, valid): &(f64, f64, Option<f64>)| Checkpoint {
            epoch,
            train_loss: self.objective.to_metric(train),
            valid_loss: valid.map(|loss| self.objective.to_metric(loss)),
        };
        let history: Vec<Checkpoint> = points.iter().map(point).collect();
        let lowest =
            history.iter().flat_map(|point| point.valid_loss).fold(f64::INFINITY, f64::min);
        let held_out = HeldOutScore::new(self.objective.metric_name(), lowest, rows);
        Self { history, held_out, ..self.clone() }
    }
}
