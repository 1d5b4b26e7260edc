//! Regularized SVD: stochastic gradient descent, one rating at a time.
//!
//! This is stratified SGD (Gemulla et al., 2011). Users and items are each split at random into
//! partitions, which cuts the ratings into a grid of blocks. A stratum has one block from each user
//! partition, no two of which share an item partition. Its blocks run in parallel: threads never
//! touch the same row, and the result doesn't depend on their number.

use fearless_simd::{Simd, f32x8, prelude::*};
use rand::seq::SliceRandom;

use super::biases::Biases;
use super::factors::Factors;
use super::params::RsvdParams;
use super::predictor::{Interaction, Predictor};
use super::training::{FitContext, Learner, Trained, TrainingLoop};
use super::triplets::{ITEMS, Rating, Triplets, USERS};
use crate::limits::check_memory;
use crate::linalg::simd_rows::{
    PREFETCH_DISTANCE, const_width, dispatch_width, load, padded_width, partial_dot, prefetch_row,
    store,
};
use crate::linalg::{RowMatrix, dot, split_by_lengths};
use crate::random::{keyed, stream};
use crate::{Control, Result, parallel};

/// The approximate norm of a row's initial factors.
pub(super) const INITIAL_NORM: f32 = 0.2;
/// Errors are clipped to this many standard deviations in the factors' gradient, so that a few huge
/// ratings can't make training diverge.
pub(super) const MAX_ERROR: f32 = 5.0;
/// The cap on learning rate times sample weight, unless the learning rate alone is greater.
const MAX_WEIGHTED_STEP: f32 = 0.2;
/// The biases' learning rate, as a share of the factors'. They start at their ridge solution.
const BIAS_RATE_SHARE: f32 = 0.25;

/// The L2 penalty for each rating. A prior's weight doesn't grow with a row's count, so the default
/// falls as the ratings grow denser.
pub(super) fn penalty(l2: Option<f64>, triplets: &Triplets) -> f32 {
    l2.unwrap_or((0.02 + 4.0 / triplets.mean_count()).min(0.1)) as f32
}

pub(super) fn train(
    params: &RsvdParams,
    triplets: &Triplets,
    context: &FitContext<'_>,
) -> Result<Trained> {
    let rows = (triplets.sizes[USERS] + triplets.sizes[ITEMS]) as f64;
    check_memory("the factors", 12.0 * rows * params.rank as f64)?;
    let training = TrainingLoop {
        name: "epoch",
        steps: params.max_epochs,
        early_stopping: params.early_stopping,
        patience: 6,
        seed: params.random_state,
    };
    training.train(triplets, context, |triplets| Rsvd::new(params, triplets, context.control))
}

/// The users or the items, stored partition after partition.
struct Side {
    /// The position at which each row is stored.
    positions: Vec<u32>,
    /// The number of rows in each partition.
    partition_sizes: Vec<usize>,
    factors: RowMatrix,
    /// The bias, and its penalty for each rating: the side's shrinkage over the row's count.
    biases: Vec<[f32; 2]>,
}

#[derive(Default)]
struct Block {
    /// Their rows are numbered from the start of the block's two partitions.
    ratings: Vec<Rating>,
    /// Empty if all are 1.
    weights: Vec<f32>,
}

struct Rsvd<'a> {
    params: &'a RsvdParams,
    sides: [Side; 2],
    counts: [Vec<f32>; 2],
    decay: f64,
    l2: f32,
    /// By user partition, then item partition.
    blocks: Vec<Block>,
}

impl<'a> Rsvd<'a> {
    fn new(params: &'a RsvdParams, triplets: &Triplets, control: &Control<'_>) -> Result<Self> {
        let seed = params.random_state;
        // A power of two, with at least 4,096 ratings in a block on average.
        let partitions = 1 << (triplets.len() / 4096).isqrt().clamp(1, 64).ilog2();
        let counts: [_; 2] =
            parallel::join(|| triplets.counts(USERS), || triplets.counts(ITEMS)).into();
        let start = Biases::fit(triplets, &counts, params.biases, control)?;
        let mut locations = [Vec::new(), Vec::new()];
        let sides = [0, 1].map(|side| {
            let counts = &counts[side];
            let mut order: Vec<_> = (0..counts.len()).collect();
            order.shuffle(&mut stream(seed, 3, side as u64));
            let total: f64 = counts.iter().copied().map(f64::from).sum();
            let (mut positions, mut lengths, mut before) =
                (vec![0; order.len()], vec![0; partitions], 0.0);
            locations[side] = vec![(0, 0); order.len()];
            for (position, &row) in order.iter().enumerate() {
                let partition = ((before / total * partitions as f64) as usize).min(partitions - 1);
                (positions[row], locations[side][row]) =
                    (position as u32, (partition as u32, lengths[partition] as u32));
                lengths[partition] += 1;
                before += f64::from(counts[row]);
            }
            let stored: Vec<_> = order.iter().map(|&row| counts[row]).collect();
            let (rank, seed) = (params.rank, keyed(seed, 4 + side as u64));
            // Below a count of 1 the penalty stops growing, which keeps its step stable.
            let bias = |&row: &usize| {
                [start.values[side][row], (start.shrinkage[side] / counts[row]).min(20.0)]
            };
            Side {
                positions,
                partition_sizes: lengths,
                factors: RowMatrix::random(
                    &stored,
                    rank,
                    padded_width(rank),
                    INITIAL_NORM / (rank as f32).sqrt(),
                    seed,
                ),
                biases: order.iter().map(bias).collect(),
            }
        });

        let mut blocks: Vec<_> = (0..partitions * partitions).map(|_| Block::default()).collect();
        for (index, rating) in triplets.ratings.iter().enumerate() {
            if index % (1 << 20) == 0 {
                control.check()?;
            }
            let [user, item] = [0, 1].map(|side| locations[side][rating.rows[side] as usize]);
            let block = &mut blocks[user.0 as usize * partitions + item.0 as usize];
            block.ratings.push(Rating { rows: [user.1, item.1], value: rating.value });
            block.weights.extend(triplets.weights.as_ref().map(|weights| weights[index]));
        }
        parallel::for_each(blocks.iter_mut().enumerate(), |(index, block)| {
            // Equal streams give equal permutations.
            block.ratings.shuffle(&mut stream(seed, 6, index as u64));
            block.weights.shuffle(&mut stream(seed, 6, index as u64));
            block.ratings.shrink_to_fit();
        });
        // A row takes a step for each of its ratings, so sparse data needs more epochs of large steps.
        let decay = params.decay.unwrap_or(0.9f64.powf((triplets.mean_count() / 150.0).min(1.0)));
        Ok(Self { params, sides, counts, decay, l2: penalty(params.l2, triplets), blocks })
    }
}

/// The factors and biases of one partition.
type Partition<'a> = (&'a mut [f32], &'a mut [[f32; 2]]);

impl Side {
    fn split(&mut self) -> Vec<Partition<'_>> {
        let width = self.factors.width();
        let factors = split_by_lengths(
            &mut self.factors.data,
            self.partition_sizes.iter().map(|rows| rows * width),
        );
        factors
            .into_iter()
            .zip(split_by_lengths(&mut self.biases, self.partition_sizes.iter().copied()))
            .collect()
    }
}

#[derive(Clone, Copy)]
struct StepSettings {
    learning_rate: f32,
    l2: f32,
    /// The biases' share of the learning rate: zero if there are none.
    bias: f32,
    width: usize,
}

impl Learner for Rsvd<'_> {
    fn step(&mut self, epoch: usize, control: &Control<'_>) -> Result<f64> {
        let (params, partitions) = (self.params, self.sides[USERS].partition_sizes.len());
        let settings = StepSettings {
            learning_rate: (params.learning_rate * self.decay.powf(epoch as f64)) as f32,
            l2: self.l2,
            bias: if params.biases { BIAS_RATE_SHARE } else { 0.0 },
            width: padded_width(params.rank),
        };
        let mut shifts: Vec<_> = (0..partitions).collect();
        shifts.shuffle(&mut stream(params.random_state, 7, epoch as u64));
        let mut squares = 0.0;
        for shift in shifts {
            control.check()?;
            let [mut users, mut items] = self.sides.each_mut().map(Side::split);
            items.rotate_left(shift);
            let pairs = users.iter_mut().zip(&mut items).enumerate();
            let run =
                |(partition, (users, items)): (usize, (&mut Partition<'_>, &mut Partition<'_>))| {
                    let block =
                        &self.blocks[partition * partitions + (partition + shift) % partitions];
                    dispatch_width!(settings.width, sgd_block(block, settings, users, items))
                };
            squares += parallel::map(pairs, run).iter().sum::<f64>();
        }
        Ok(squares / self.counts[USERS].iter().copied().map(f64::from).sum::<f64>())
    }

    fn predict(&self, user: usize, item: usize) -> f32 {
        let [users, items] = &self.sides;
        let (i, j) = (users.positions[user] as usize, items.positions[item] as usize);
        users.biases[i][0] + items.biases[j][0] + dot(users.factors.row(i), items.factors.row(j))
    }

    fn snapshot(&self, noise: f64) -> Predictor {
        let rank = self.params.rank;
        let biases = self.sides.each_ref().map(|side| {
            side.positions.iter().map(|&position| side.biases[position as usize][0]).collect()
        });
        let matrices = self.sides.each_ref().map(|side| {
            RowMatrix::build(side.positions.len(), rank, |row, out| {
                out.copy_from_slice(&side.factors.row(side.positions[row] as usize)[..rank]);
            })
        });
        let factors = Factors::with_empirical_prior(matrices, &biases, &self.counts, noise);
        Predictor { biases, interaction: Interaction::Factors(Box::new(factors)) }
    }
}

/// For each rating, `U += step (e V - l2 U)`, and likewise for `V`. Returns the sum of the squared
/// errors.
#[inline(always)]
fn sgd_block<S: Simd, const V: usize>(
    simd: S,
    block: &Block,
    settings: StepSettings,
    users: &mut Partition<'_>,
    items: &mut Partition<'_>,
) -> f64 {
    let (width, mut squares) = (const_width::<V>(settings.width), 0.0);
    let (user_factors, user_biases) = (&mut *users.0, &mut *users.1);
    let (item_factors, item_biases) = (&mut *items.0, &mut *items.1);
    let max_step = MAX_WEIGHTED_STEP.max(settings.learning_rate);
    for (k, rating) in block.ratings.iter().enumerate() {
        if let Some(next) = block.ratings.get(k + PREFETCH_DISTANCE) {
            prefetch_row(user_factors, next.rows[USERS] as usize * width, 8 * V);
            prefetch_row(item_factors, next.rows[ITEMS] as usize * width, 8 * V);
        }
        let [i, j] = rating.rows.map(|row| row as usize);
        let (user, item) =
            (&mut user_factors[i * width..][..width], &mut item_factors[j * width..][..width]);
        let ([p, p_penalty], [q, q_penalty]) = (&mut user_biases[i], &mut item_biases[j]);
        let error = rating.value
            - *p
            - *q
            - partial_dot(simd, &load::<S, V>(simd, user, 0), user, item, 0).reduce_sum();
        let (weight, step) = match block.weights.get(k) {
            Some(&weight) => (weight, max_step.min(weight * settings.learning_rate)),
            None => (1.0, settings.learning_rate),
        };
        squares += f64::from(weight * error * error);
        *p += settings.bias * step * (error - *p_penalty * *p);
        *q += settings.bias * step * (error - *q_penalty * *q);
        let scaled_error = f32x8::splat(simd, step * error.clamp(-MAX_ERROR, MAX_ERROR));
        let shrink = f32x8::splat(simd, 1.0 - step * settings.l2);
        let mut group = 0;
        while group < width {
            let (mut u, mut v) = (load::<S, V>(simd, user, group), load::<S, V>(simd, item, group));
            for f in 0..V {
                (u[f], v[f]) = (
                    scaled_error.mul_add(v[f], shrink * u[f]),
                    scaled_error.mul_add(u[f], shrink * v[f]),
                );
            }
            store(u, user, group);
            store(v, item, group);
            group += 8 * V;
        }
    }
    squares
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ratings::testing::derivative;

    #[test]
    fn a_step_follows_the_gradient_of_one_rating() {
        for width in [8, 16, 32, 96] {
            let start = RowMatrix::random(&[1.0; 2], width, width, 0.2, 1);
            let mut before = start.data.to_vec();
            before.extend([0.3, -0.1]);
            let loss = |x: &[f64]| {
                let (factors, p, q) = (&x[..2 * width], x[2 * width], x[2 * width + 1]);
                let error = 1.5 - p - q - (0..width).map(|f| x[f] * x[width + f]).sum::<f64>();
                let norms: f64 = factors.iter().map(|x| x * x).sum();
                2.0 * 0.5 * (error * error + 0.1 * norms + 0.4 * p * p + 0.7 * q * q)
            };
            let mut after = before[..2 * width].to_vec();
            let (user, item) = after.split_at_mut(width);
            let (mut p, mut q) = ([[0.3, 0.4]], [[-0.1, 0.7]]);
            let block =
                Block { ratings: vec![Rating { rows: [0, 0], value: 1.5 }], weights: vec![2.0] };
            let settings = StepSettings { learning_rate: 0.05, l2: 0.1, bias: 1.0, width };
            dispatch_width!(
                width,
                sgd_block(&block, settings, &mut (user, &mut p), &mut (item, &mut q))
            );
            after.extend([p[0][0], q[0][0]]);
            for f in 0..after.len() {
                let moved = f64::from(after[f] - before[f]);
                assert!((moved + 0.05 * derivative(loss, &before, f)).abs() < 1e-5, "{width}, {f}");
            }
        }
    }
}
