//! Regularized SVD: stochastic gradient descent, one rating at a time.
//!
//! Users and items are each dealt into bands, which cuts the ratings into a grid of blocks. A round
//! takes one block from each user band, no two of which share an item band, so that threads never
//! touch the same row and the result doesn't depend on their number (Gemulla et al., 2011).

use fearless_simd::{Simd, f32x8, prelude::*};
use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::biases::Biases;
use super::factors::Factors;
use super::params::RsvdParams;
use super::predictor::{Interaction, Predictor};
use super::training::{Context, Learner, Schedule, Trained};
use super::triplets::{ITEMS, Rating, Triplets, USERS};
use crate::limits::check_memory;
use crate::linalg::simd_rows::{AHEAD, by_width, fetch, known, load, padded, product, store};
use crate::linalg::{Table, cut, dot};
use crate::random::{keyed, stream};
use crate::{Control, Result};

/// The length of a row's factors at the start.
pub(super) const START_LENGTH: f32 = 0.2;
/// An error counts for at most this many deviations in the factors' gradient, so that a few huge
/// ratings can't make the steps diverge.
pub(super) const LARGEST_ERROR: f32 = 5.0;
/// A heavy rating's step is capped at this, or at the learning rate if that is greater.
const LARGEST_WEIGHTED_STEP: f32 = 0.2;
/// The biases start at their ridge solution, and follow the factors at this share of the step.
const BIAS_STEP: f32 = 0.25;

/// The penalty for each rating. A prior weighs the same whatever a row's count, so by default the
/// penalty falls as the ratings grow denser.
pub(super) fn penalty(l2: Option<f64>, triplets: &Triplets) -> f32 {
    l2.unwrap_or((0.02 + 4.0 / triplets.per_row()).min(0.1)) as f32
}

pub(super) fn train(
    params: &RsvdParams,
    triplets: &Triplets,
    context: &Context<'_>,
) -> Result<Trained> {
    let rows = (triplets.sizes[USERS] + triplets.sizes[ITEMS]) as f64;
    check_memory("the factors", 12.0 * rows * params.rank as f64)?;
    let schedule = Schedule {
        name: "epoch",
        steps: params.max_epochs,
        early_stopping: params.early_stopping,
        patience: 6,
        seed: params.random_state,
    };
    schedule.train(triplets, context, |triplets| Rsvd::new(params, triplets, context.control))
}

/// One side, stored band after band.
struct Side {
    /// Where each row is stored.
    places: Vec<u32>,
    /// Rows in each band.
    bands: Vec<usize>,
    factors: Table,
    /// The bias, and its penalty for each rating: the side's shrinkage over the row's count.
    biases: Vec<[f32; 2]>,
}

#[derive(Default)]
struct Block {
    /// Their rows count from the start of the bands.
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
    /// By user band, then item band.
    blocks: Vec<Block>,
}

impl<'a> Rsvd<'a> {
    fn new(params: &'a RsvdParams, triplets: &Triplets, control: &Control<'_>) -> Result<Self> {
        let seed = params.random_state;
        // A power of two, with at least 4,096 ratings in a block on average.
        let bands = 1 << (triplets.len() / 4096).isqrt().clamp(1, 64).ilog2();
        let counts: [_; 2] =
            rayon::join(|| triplets.counts(USERS), || triplets.counts(ITEMS)).into();
        let start = Biases::fit(triplets, &counts, params.biases, control)?;
        let mut homes = [Vec::new(), Vec::new()];
        let sides = [0, 1].map(|side| {
            let counts = &counts[side];
            let mut order: Vec<_> = (0..counts.len()).collect();
            order.shuffle(&mut stream(seed, 3, side as u64));
            let total: f64 = counts.iter().copied().map(f64::from).sum();
            let (mut places, mut lengths, mut before) = (vec![0; order.len()], vec![0; bands], 0.0);
            homes[side] = vec![(0, 0); order.len()];
            for (place, &row) in order.iter().enumerate() {
                let band = ((before / total * bands as f64) as usize).min(bands - 1);
                (places[row], homes[side][row]) =
                    (place as u32, (band as u32, lengths[band] as u32));
                lengths[band] += 1;
                before += f64::from(counts[row]);
            }
            let stored: Vec<_> = order.iter().map(|&row| counts[row]).collect();
            let (rank, seed) = (params.rank, keyed(seed, 4 + side as u64));
            // Below a count of 1 the penalty stops growing, which keeps its step stable.
            let bias = |&row: &usize| {
                [start.values[side][row], (start.shrinkage[side] / counts[row]).min(20.0)]
            };
            Side {
                places,
                bands: lengths,
                factors: Table::random(
                    &stored,
                    rank,
                    padded(rank),
                    START_LENGTH / (rank as f32).sqrt(),
                    seed,
                ),
                biases: order.iter().map(bias).collect(),
            }
        });

        let mut blocks: Vec<_> = (0..bands * bands).map(|_| Block::default()).collect();
        for (index, rating) in triplets.ratings.iter().enumerate() {
            if index % (1 << 20) == 0 {
                control.check()?;
            }
            let [user, item] = [0, 1].map(|side| homes[side][rating.rows[side] as usize]);
            let block = &mut blocks[user.0 as usize * bands + item.0 as usize];
            block.ratings.push(Rating { rows: [user.1, item.1], value: rating.value });
            block.weights.extend(triplets.weights.as_ref().map(|weights| weights[index]));
        }
        blocks.par_iter_mut().enumerate().for_each(|(index, block)| {
            // Equal streams give equal permutations.
            block.ratings.shuffle(&mut stream(seed, 6, index as u64));
            block.weights.shuffle(&mut stream(seed, 6, index as u64));
            block.ratings.shrink_to_fit();
        });
        // A row takes a step for each of its ratings, so sparse data needs more epochs of large steps.
        let decay = params.decay.unwrap_or(0.9f64.powf((triplets.per_row() / 150.0).min(1.0)));
        Ok(Self { params, sides, counts, decay, l2: penalty(params.l2, triplets), blocks })
    }
}

type Band<'a> = (&'a mut [f32], &'a mut [[f32; 2]]);

impl Side {
    fn split(&mut self) -> Vec<Band<'_>> {
        let width = self.factors.width();
        let factors = cut(&mut self.factors.data, self.bands.iter().map(|rows| rows * width));
        factors.into_iter().zip(cut(&mut self.biases, self.bands.iter().copied())).collect()
    }
}

#[derive(Clone, Copy)]
struct Rates {
    step: f32,
    l2: f32,
    /// The biases' share of the step: zero if there are none.
    bias: f32,
    width: usize,
}

impl Learner for Rsvd<'_> {
    fn step(&mut self, epoch: usize, control: &Control<'_>) -> Result<f64> {
        let (params, bands) = (self.params, self.sides[USERS].bands.len());
        let rates = Rates {
            step: (params.learning_rate * self.decay.powf(epoch as f64)) as f32,
            l2: self.l2,
            bias: if params.biases { BIAS_STEP } else { 0.0 },
            width: padded(params.rank),
        };
        let mut shifts: Vec<_> = (0..bands).collect();
        shifts.shuffle(&mut stream(params.random_state, 7, epoch as u64));
        let mut squares = 0.0;
        for shift in shifts {
            control.check()?;
            let [mut users, mut items] = self.sides.each_mut().map(Side::split);
            items.rotate_left(shift);
            let pairs = users.par_iter_mut().zip(&mut items).enumerate();
            let run = |(band, (users, items)): (usize, (&mut Band<'_>, &mut Band<'_>))| {
                let block = &self.blocks[band * bands + (band + shift) % bands];
                by_width!(rates.width, descend(block, rates, users, items))
            };
            squares += pairs.map(run).collect::<Vec<_>>().iter().sum::<f64>();
        }
        Ok(squares / self.counts[USERS].iter().copied().map(f64::from).sum::<f64>())
    }

    fn predict(&self, user: usize, item: usize) -> f32 {
        let [users, items] = &self.sides;
        let (i, j) = (users.places[user] as usize, items.places[item] as usize);
        users.biases[i][0] + items.biases[j][0] + dot(users.factors.row(i), items.factors.row(j))
    }

    fn snapshot(&self, noise: f64) -> Predictor {
        let rank = self.params.rank;
        let biases = self
            .sides
            .each_ref()
            .map(|side| side.places.iter().map(|&place| side.biases[place as usize][0]).collect());
        let tables = self.sides.each_ref().map(|side| {
            Table::build(side.places.len(), rank, |row, out| {
                out.copy_from_slice(&side.factors.row(side.places[row] as usize)[..rank]);
            })
        });
        let factors = Factors::plain(tables, &biases, &self.counts, noise);
        Predictor { biases, interaction: Interaction::Factors(Box::new(factors)) }
    }
}

/// For each rating, `U += step (e V - l2 U)` and its mirror image. Returns the squared errors' sum.
#[inline(always)]
fn descend<S: Simd, const V: usize>(
    simd: S,
    block: &Block,
    rates: Rates,
    users: &mut Band<'_>,
    items: &mut Band<'_>,
) -> f64 {
    let (width, mut squares) = (known::<V>(rates.width), 0.0);
    let (user_factors, user_biases) = (&mut *users.0, &mut *users.1);
    let (item_factors, item_biases) = (&mut *items.0, &mut *items.1);
    let largest = LARGEST_WEIGHTED_STEP.max(rates.step);
    for (k, rating) in block.ratings.iter().enumerate() {
        if let Some(next) = block.ratings.get(k + AHEAD) {
            fetch(user_factors, next.rows[USERS] as usize * width, 8 * V);
            fetch(item_factors, next.rows[ITEMS] as usize * width, 8 * V);
        }
        let [i, j] = rating.rows.map(|row| row as usize);
        let (user, item) =
            (&mut user_factors[i * width..][..width], &mut item_factors[j * width..][..width]);
        let ([p, p_penalty], [q, q_penalty]) = (&mut user_biases[i], &mut item_biases[j]);
        let error = rating.value
            - *p
            - *q
            - product(simd, &load::<S, V>(simd, user, 0), user, item, 0).reduce_sum();
        let (weight, step) = match block.weights.get(k) {
            Some(&weight) => (weight, largest.min(weight * rates.step)),
            None => (1.0, rates.step),
        };
        squares += f64::from(weight * error * error);
        *p += rates.bias * step * (error - *p_penalty * *p);
        *q += rates.bias * step * (error - *q_penalty * *q);
        let pull = f32x8::splat(simd, step * error.clamp(-LARGEST_ERROR, LARGEST_ERROR));
        let keep = f32x8::splat(simd, 1.0 - step * rates.l2);
        let mut group = 0;
        while group < width {
            let (mut u, mut v) = (load::<S, V>(simd, user, group), load::<S, V>(simd, item, group));
            for f in 0..V {
                (u[f], v[f]) = (pull.mul_add(v[f], keep * u[f]), pull.mul_add(u[f], keep * v[f]));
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
    use crate::ratings::testing::slope;

    #[test]
    fn a_step_follows_the_gradient_of_one_rating() {
        for width in [8, 16, 32, 96] {
            let start = Table::random(&[1.0; 2], width, width, 0.2, 1);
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
            let rates = Rates { step: 0.05, l2: 0.1, bias: 1.0, width };
            by_width!(width, descend(&block, rates, &mut (user, &mut p), &mut (item, &mut q)));
            after.extend([p[0][0], q[0][0]]);
            for f in 0..after.len() {
                let moved = f64::from(after[f] - before[f]);
                assert!((moved + 0.05 * slope(loss, &before, f)).abs() < 1e-5, "{width}, {f}");
            }
        }
    }
}
