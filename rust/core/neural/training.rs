//! A network in training, with its optimizers' state.
//!
//! Steps stay large throughout, which regularises, and what scores is a running average of the
//! parameters, which takes the noise out again (Polyak and Juditsky, 1992). The parameters after `t`
//! rows count in proportion to `t^3`, so the average needs no horizon that suits the data.

use super::averaged::Served;
use super::config::{DeepPlan, Plan};
use super::embedding::{Pace, Table};
use super::fields::{Fields, move_features};
use super::ftrl::Ftrl;
use super::tower::Tower;
use crate::kernels::Matrix;
use crate::random::stream;

const AVERAGE_POWER: i32 = 4;
/// The average remembers about this many steps at most, so that it follows an endless stream.
const LONGEST_MEMORY: f64 = 10_000.0;

#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(super) struct Clock {
    pub(super) steps: u64,
    /// Rows learned so far, and when the average was last brought up to date.
    pub(super) rows: u64,
    pub(super) rows_averaged: u64,
    /// The size of the data, which sets the default penalty.
    pub(super) data_rows: u64,
    /// Whether every row is a new one, as in `partial_fit`, and adds to `data_rows`.
    pub(super) streaming: bool,
}

/// A part that is switched off is empty.
#[derive(Clone, Debug, Default)]
pub(super) struct Trainee {
    pub(super) clock: Clock,
    pub(super) linear: Ftrl,
    pub(super) table: Table,
    pub(super) tower: Tower,
    pub(super) mixer: Tower,
}

impl Clock {
    pub(super) fn pace(&self, deep: &DeepPlan, batch_size: usize) -> Pace {
        let (optimizer, rate) = (deep.optimizer, deep.rate);
        let batch = batch_size as f32;
        Pace { optimizer, rate, l2: deep.l2(self.data_rows, batch), step: self.steps as u32 }
    }
}

impl Trainee {
    /// An untrained network whose scores start near `priors`.
    pub(super) fn new(plan: &Plan, fields: &Fields, priors: &[f32], data_rows: u64) -> Self {
        let mut trainee =
            Self { clock: Clock { data_rows, ..Clock::default() }, ..Self::default() };
        if let Some(wide) = &plan.wide {
            let slots = wide.crosses.first_feature() + fields.features();
            trainee.linear = Ftrl::new(slots, priors, wide.rate, wide.l1);
        }
        if let Some(deep) = &plan.deep {
            let mut rng = stream(plan.seed, 2, 0);
            let widths = deep.widths(fields.len(), plan.outputs);
            trainee.table = Table::new(fields.features(), deep.rank, plan.seed);
            trainee.tower = Tower::new(&widths, deep.batch_norm, deep.dropout, &mut rng);
            if plan.wide.is_none() {
                trainee.tower.set_output_bias(priors);
            }
            if deep.pairs {
                trainee.mixer = Tower::new(&[deep.rank, plan.outputs], false, 0.0, &mut rng);
                let weights: &mut Matrix = &mut trainee.mixer.layers[0].weights.values;
                for row in 0..deep.rank {
                    let sign = |w: &mut f32| *w = if plan.outputs == 1 { 1.0 } else { w.signum() };
                    weights.row_mut(row).iter_mut().for_each(sign);
                }
            }
        }
        trainee
    }

    /// A copy with `features` features, in which feature `i` has become `moves[i]`.
    pub(super) fn grown(&self, plan: &Plan, moves: &[u32], features: usize) -> Self {
        let (tower, mixer) = (self.tower.clone(), self.mixer.clone());
        let mut grown = Self { clock: self.clock, tower, mixer, ..Self::default() };
        if let Some(wide) = &plan.wide {
            let first = wide.crosses.first_feature() * plan.outputs;
            let (fixed, moving) = self.linear.records.split_at(first);
            let mut records = fixed.to_vec();
            records.resize(first + features * plan.outputs, [0.0; 4]);
            move_features(moving, moves, plan.outputs, &mut records[first..]);
            grown.linear = Ftrl { records, ..self.linear };
        }
        if let Some(deep) = &plan.deep {
            grown.table = Table::new(features, deep.rank, plan.seed);
            move_features(&self.table.vectors, moves, deep.stride(), &mut grown.table.vectors);
            move_features(&self.table.records, moves, 1, &mut grown.table.records);
        }
        grown
    }

    /// Whether the average should be updated. That reads every parameter, so it must stay a small
    /// share of the work.
    pub(super) fn average_is_due(&self, served: &Served) -> bool {
        let waited = self.clock.rows - self.clock.rows_averaged;
        let floats = (served.vectors.len() + 2 * served.linear.len()) as u64;
        waited >= (self.clock.rows / 64).max(floats / 128)
    }

    /// Adds the present parameters to the running average in `served`.
    pub(super) fn average_into(&mut self, plan: &Plan, served: &mut Served) {
        let Clock { rows, rows_averaged, .. } = self.clock;
        if rows == rows_averaged {
            return;
        }
        let steps = (rows - rows_averaged) as f64 / plan.batch_size as f64;
        let kept = (rows_averaged as f64 / rows as f64).powi(AVERAGE_POWER);
        let share = (1.0 - kept.min((-steps / LONGEST_MEMORY).exp())) as f32;
        self.clock.rows_averaged = rows;
        self.linear.blend_into(&mut served.linear, share);
        if let Some(deep) = &plan.deep {
            self.table.blend_into(
                &mut served.vectors,
                self.clock.pace(deep, plan.batch_size),
                share,
            );
            self.tower.blend_into(&mut served.mlp, share);
            self.mixer.blend_into(&mut served.mixer, share);
        }
    }

    /// The mean of copies of one network that have each learned other rows. Each comes with its
    /// share of the rows of itself and those before it, so the first has 1.
    pub(super) fn merged(plan: &Plan, shards: &[(&Self, f32)]) -> Self {
        let mut merged = shards[0].0.clone();
        for &(shard, share) in &shards[1..] {
            merged.linear.mix(&shard.linear, share);
            merged.tower.mix(&shard.tower, share);
            merged.mixer.mix(&shard.mixer, share);
        }
        let clocks = shards.iter().map(|(shard, _)| shard.clock);
        merged.clock = clocks.max_by_key(|clock| clock.rows).unwrap_or(merged.clock);
        if let Some(deep) = &plan.deep {
            for &(shard, share) in shards {
                merged.table.mix(
                    &shard.table,
                    shard.clock.pace(deep, plan.batch_size),
                    share,
                    merged.clock.steps as u32,
                );
            }
        }
        merged
    }
}
