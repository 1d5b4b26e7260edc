//! A network's training weights and optimizer state, and their Polyak average.
//!
//! The learning rate never decays, which regularises. Predictions use a running average of the
//! parameters, which removes the noise (Polyak and Juditsky, 1992). The parameters after `t` rows
//! have a weight proportional to `t^3`, so there is no window to tune.

use super::averaged::AveragedModel;
use super::config::{Config, DeepConfig};
use super::embedding::{EmbeddingTable, StepSettings};
use super::fields::Fields;
use super::ftrl::Ftrl;
use super::optimizer::Optimizer;
use super::tower::Tower;
use crate::kernels::Matrix;
use crate::random::stream;
use crate::sgd::{Forgetting, remap_features};

const AVERAGE_POWER: i32 = 4;
/// The longest window of the average, in steps, so that it tracks an endless stream.
const MAX_AVERAGE_STEPS: f64 = 10_000.0;

/// Step and row counters. The field names are keys in the model file.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(super) struct Clock {
    pub(super) steps: u64,
    /// Rows trained on so far, and that count at the last update of the average.
    pub(super) rows: u64,
    pub(super) rows_averaged: u64,
    /// The size of the data, which sets the default penalty.
    pub(super) data_rows: u64,
    /// Whether every row is a new one, as in `partial_fit`, and adds to `data_rows`.
    pub(super) streaming: bool,
}

/// A part that is switched off is empty.
#[derive(Clone, Debug, Default)]
pub(super) struct TrainingState {
    pub(super) clock: Clock,
    pub(super) linear: Ftrl,
    pub(super) table: EmbeddingTable,
    pub(super) tower: Tower,
    pub(super) pair_head: Tower,
}

impl Clock {
    pub(super) fn settings(&self, deep: &DeepConfig, batch_size: usize) -> StepSettings {
        let (optimizer, rate) = (deep.optimizer, deep.rate);
        let batch = batch_size as f32;
        StepSettings {
            optimizer,
            rate,
            l2: deep.l2(self.data_rows, batch),
            step: self.steps as u32,
        }
    }
}

impl TrainingState {
    /// An untrained network whose scores start near `base_scores`.
    pub(super) fn new(
        config: &Config,
        fields: &Fields,
        base_scores: &[f32],
        data_rows: u64,
    ) -> Self {
        let mut state = Self { clock: Clock { data_rows, ..Clock::default() }, ..Self::default() };
        if let Some(wide) = &config.wide {
            let slots = wide.crosses.first_feature() + fields.features();
            state.linear = Ftrl::new(slots, base_scores, wide.rate, wide.l1);
        }
        if let Some(deep) = &config.deep {
            let mut rng = stream(config.seed, 2, 0);
            let widths = deep.widths(fields.len(), config.outputs);
            state.table = EmbeddingTable::new(fields.features(), deep.rank, config.seed);
            state.tower = Tower::new(&widths, deep.batch_norm, deep.dropout, &mut rng);
            if config.wide.is_none() {
                state.tower.set_output_bias(base_scores);
            }
            if deep.pairs {
                state.pair_head = Tower::new(&[deep.rank, config.outputs], false, 0.0, &mut rng);
                let weights: &mut Matrix = &mut state.pair_head.layers[0].weights.values;
                for row in 0..deep.rank {
                    let sign =
                        |w: &mut f32| *w = if config.outputs == 1 { 1.0 } else { w.signum() };
                    weights.row_mut(row).iter_mut().for_each(sign);
                }
            }
        }
        state
    }

    /// A copy extended to `features` features, in which feature `i` has the id `new_ids[i]`.
    pub(super) fn grown(&self, config: &Config, new_ids: &[u32], features: usize) -> Self {
        let (tower, pair_head) = (self.tower.clone(), self.pair_head.clone());
        let mut grown = Self { clock: self.clock, tower, pair_head, ..Self::default() };
        if let Some(wide) = &config.wide {
            let first = wide.crosses.first_feature() * config.outputs;
            let (fixed, moving) = self.linear.records.split_at(first);
            let mut records = fixed.to_vec();
            records.resize(first + features * config.outputs, [0.0; 4]);
            remap_features(moving, new_ids, config.outputs, &mut records[first..]);
            grown.linear = Ftrl { records, ..self.linear };
        }
        if let Some(deep) = &config.deep {
            grown.table = EmbeddingTable::new(features, deep.rank, config.seed);
            remap_features(&self.table.vectors, new_ids, deep.stride(), &mut grown.table.vectors);
            remap_features(&self.table.records, new_ids, 1, &mut grown.table.records);
        }
        grown
    }

    /// Discounts the sums of squared gradients, and the counts of rows, which shortens the window
    /// of the average and raises the default penalty. Adam's moments are already short-lived.
    pub(super) fn forget(&mut self, config: &Config, forgetting: Forgetting) {
        let (clock, kept) = (&mut self.clock, forgetting.kept);
        let forgotten = |rows: u64| ((rows as f64 * f64::from(1.0 - kept)) as u64).min(rows);
        clock.data_rows -= forgotten(clock.data_rows);
        clock.rows -= forgotten(clock.rows_averaged);
        clock.rows_averaged -= forgotten(clock.rows_averaged);
        self.linear.forget(forgetting);
        if config.deep.as_ref().is_some_and(|deep| deep.optimizer == Optimizer::AdaGrad) {
            self.table.records.iter_mut().for_each(|record| record.second_moment *= kept);
            for layer in self.tower.layers.iter_mut().chain(&mut self.pair_head.layers) {
                let sums =
                    [&mut layer.weights, &mut layer.units].map(|p| p.moments[1].padded_mut());
                sums.into_iter().flatten().for_each(|sum| *sum *= kept);
            }
        }
    }

    /// Whether the average should be updated. That reads every parameter, so it must stay a small
    /// share of the work.
    pub(super) fn average_is_due(&self, averaged: &AveragedModel) -> bool {
        let waited = self.clock.rows - self.clock.rows_averaged;
        let floats = (averaged.vectors.len() + 2 * averaged.linear.len()) as u64;
        waited >= (self.clock.rows / 64).max(floats / 128)
    }

    /// Adds the present parameters to the running average in `averaged`.
    pub(super) fn average_into(&mut self, config: &Config, averaged: &mut AveragedModel) {
        let Clock { rows, rows_averaged, .. } = self.clock;
        if rows == rows_averaged {
            return;
        }
        let steps = (rows - rows_averaged) as f64 / config.batch_size as f64;
        let kept = (rows_averaged as f64 / rows as f64).powi(AVERAGE_POWER);
        let share = (1.0 - kept.min((-steps / MAX_AVERAGE_STEPS).exp())) as f32;
        self.clock.rows_averaged = rows;
        self.linear.lerp_into(&mut averaged.linear, share);
        if let Some(deep) = &config.deep {
            self.table.lerp_into(
                &mut averaged.vectors,
                self.clock.settings(deep, config.batch_size),
                share,
            );
            self.tower.lerp_into(&mut averaged.mlp, share);
            self.pair_head.lerp_into(&mut averaged.pair_head, share);
        }
    }
}
