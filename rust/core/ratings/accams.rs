//! ACCAMS: stencils fitted one after another, each to the residual of those before it.
//!
//! A stencil is a co-clustering, fitted by k-means on the observed ratings. A block is a pair of a
//! user cluster and an item cluster. From random clusters, each user moves to the cluster whose
//! blocks fit its ratings best, and then each item does. After each sweep, a block's value becomes
//! the shrunk mean of its ratings.

use super::biases::Biases;
use super::csr::CsrRatings;
use super::params::AccamsParams;
use super::predictor::{Interaction, Predictor};
use super::stencils::{Stencil, Stencils};
use super::training::{FitContext, Learner, Trained, TrainingLoop};
use super::triplets::{ITEMS, Triplets, USERS};
use crate::limits::check_memory;
use crate::random::keyed;
use crate::{Control, Result, parallel};

pub(super) fn train(
    params: &AccamsParams,
    triplets: &Triplets,
    context: &FitContext<'_>,
) -> Result<Trained> {
    let bytes_per_stencil =
        triplets.sizes[USERS] + triplets.sizes[ITEMS] + 4 * (params.n_clusters + 1).pow(2);
    check_memory(
        "the stencils",
        2.0 * (bytes_per_stencil + 200) as f64 * params.n_stencils as f64,
    )?;
    let training = TrainingLoop {
        name: "stencil",
        steps: params.n_stencils,
        early_stopping: params.early_stopping,
        patience: 4,
        seed: params.random_state,
    };
    training.train(triplets, context, |triplets| Accams::new(params, triplets, context.control))
}

struct Accams<'a> {
    params: &'a AccamsParams,
    /// The ratings by user and by item. Their values are the current residuals.
    csr: [CsrRatings; 2],
    biases: [Vec<f32>; 2],
    stencils: Stencils,
}

/// The summed weight and weighted residual of a set of ratings.
type Totals = [f32; 2];

impl<'a> Accams<'a> {
    fn new(params: &'a AccamsParams, triplets: &Triplets, control: &Control<'_>) -> Result<Self> {
        let mut csr = CsrRatings::by_user_and_item(triplets, control)?;
        let counts = csr.each_ref().map(|csr| &csr.counts);
        let Biases { values: biases, shrinkage } =
            Biases::fit(triplets, &counts, params.biases, control)?;
        subtract(&mut csr, |user, item| biases[USERS][user] + biases[ITEMS][item]);
        let shrinkage = params.biases.then_some(shrinkage);
        let stencils =
            Stencils { clusters: params.n_clusters, layers: Vec::new(), shrinkage, noise: 1.0 };
        Ok(Self { params, csr, biases, stencils })
    }

    /// One k-means sweep: assigns the rows of `side` to their best clusters, if `reassign`, and
    /// sets the blocks to their shrunk means. Returns how many rows changed cluster.
    fn sweep(
        &self,
        stencil: &mut Stencil,
        side: usize,
        reassign: bool,
        control: &Control<'_>,
    ) -> Result<usize> {
        let (k, csr) = (self.params.n_clusters, &self.csr[side]);
        // By the other side's cluster, then this side's, so that the costs of a row vectorize.
        let centres: Vec<_> = (0..k * k).map(|at| stencil.block(k, side, at % k, at / k)).collect();
        let mut assignments = std::mem::take(&mut stencil.assignments[side]);
        let other_assignments = &stencil.assignments[1 - side];
        let run = |(chunk, assignments): (usize, &mut [u8])| {
            csr.check_cancelled(chunk, control)?;
            let (mut moved, mut blocks) = (0, vec![[0.0; 2]; k * k]);
            let (mut costs, mut touched) = (vec![0.0; k], Vec::new());
            let mut row_totals = [Totals::default(); 256];
            for (row, cluster_of_row) in csr.chunks[chunk].clone().zip(assignments) {
                for (j, value, weight) in csr.row(row) {
                    let totals = &mut row_totals[usize::from(other_assignments[j])];
                    *totals = [totals[0] + weight, totals[1] + weight * value];
                }
                touched.clear();
                touched.extend((0..k).filter(|&d| row_totals[d][0] > 0.0));
                if reassign && !touched.is_empty() {
                    costs.fill(0.0);
                    for &d in &touched {
                        let [weight, sum] = row_totals[d];
                        for (cost, t) in costs.iter_mut().zip(&centres[d * k..][..k]) {
                            *cost += t * (weight * t - 2.0 * sum);
                        }
                    }
                    let old = usize::from(*cluster_of_row);
                    let best =
                        (0..k).fold(old, |best, c| if costs[c] < costs[best] { c } else { best });
                    (moved, *cluster_of_row) = (moved + usize::from(best != old), best as u8);
                }
                for &d in &touched {
                    let (block, row): (&mut Totals, _) = (
                        &mut blocks[usize::from(*cluster_of_row) * k + d],
                        std::mem::take(&mut row_totals[d]),
                    );
                    *block = [block[0] + row[0], block[1] + row[1]];
                }
            }
            Ok((moved, blocks))
        };
        let pieces = csr.split_by_chunk(&mut assignments, 1).into_iter().enumerate();
        let parts: Vec<(usize, Vec<Totals>)> = parallel::try_map(pieces, run)?;
        stencil.assignments[side] = assignments;

        // Each total also counts towards cluster `k` of either side, which stands for unknown ids.
        let mut totals = vec![[0.0f64; 2]; (k + 1) * (k + 1)];
        for at in 0..k * k {
            let sum =
                [0, 1].map(|part| parts.iter().map(|p| f64::from(p.1[at][part])).sum::<f64>());
            let (c, d) = if side == USERS { (at / k, at % k) } else { (at % k, at / k) };
            for (c, d) in [(c, d), (c, k), (k, d), (k, k)] {
                let total = &mut totals[c * (k + 1) + d];
                *total = [total[0] + sum[0], total[1] + sum[1]];
            }
        }
        let mean = |[weight, sum]: [f64; 2]| (sum / (weight + self.params.l2).max(1e-30)) as f32;
        stencil.blocks = totals.into_iter().map(mean).collect();
        Ok(parts.iter().map(|part| part.0).sum())
    }
}

/// Subtracts `predict(user, item)` from every rating.
fn subtract(csr: &mut [CsrRatings; 2], predict: impl Fn(usize, usize) -> f32 + Sync) {
    for (side, csr) in csr.iter_mut().enumerate() {
        let mut values = std::mem::take(&mut csr.values);
        csr.update(&mut values, side, |value, _, user, item| *value -= predict(user, item));
        csr.values = values;
    }
}

impl Learner for Accams<'_> {
    fn step(&mut self, index: usize, control: &Control<'_>) -> Result<f64> {
        let (params, k) = (self.params, self.params.n_clusters);
        let assignments = [0, 1].map(|side| {
            let seed = keyed(keyed(params.random_state, 8 + side as u64), index as u64);
            let cluster = |(row, &count): (usize, &f32)| {
                if count > 0.0 { (keyed(seed, row as u64) % k as u64) as u8 } else { k as u8 }
            };
            self.csr[side].counts.iter().enumerate().map(cluster).collect()
        });
        let mut stencil = Stencil { blocks: vec![0.0; (k + 1) * (k + 1)], assignments };
        self.sweep(&mut stencil, ITEMS, false, control)?;
        for _ in 0..params.max_epochs {
            let users = self.sweep(&mut stencil, USERS, true, control)?;
            if users + self.sweep(&mut stencil, ITEMS, true, control)? == 0 {
                break;
            }
        }
        stencil.blocks.iter_mut().for_each(|block| *block *= params.learning_rate as f32);
        subtract(&mut self.csr, |user, item| stencil.value(k, user, item));
        self.stencils.layers.push(stencil);
        let csr = &self.csr[USERS];
        let square = |(index, value): (usize, &f32)| f64::from(csr.weight(index) * value * value);
        Ok(csr.values.iter().enumerate().map(square).sum::<f64>() / csr.total_weight())
    }

    fn predict(&self, user: usize, item: usize) -> f32 {
        self.biases[USERS][user] + self.biases[ITEMS][item] + self.stencils.sum(user, item)
    }

    fn snapshot(&self, noise: f64) -> Predictor {
        let stencils = Stencils { noise: noise as f32, ..self.stencils.clone() };
        Predictor { biases: self.biases.clone(), interaction: Interaction::Stencils(stencils) }
    }
}
