//! Probabilistic matrix factorization: full-batch gradient descent with momentum.
//!
//! The loss is `sum_ij (e_ij^2 + l2 |U_i|^2 + l2 |V_j|^2) / 2` over the ratings. An epoch moves all
//! items and then all users. A row's gradient is divided by its count plus the side's mean count,
//! so that one learning rate suits any density, and also by a bound on its curvature, so that no
//! step overshoots: the step is `1 / ((n + mean n) / learning_rate + sum_j |V_j|^2 + n l2)`.

use fearless_simd::{Simd, f32x8, prelude::*};
use rayon::prelude::*;

use super::biases::Biases;
use super::csr::Lists;
use super::factors::Factors;
use super::params::PmfParams;
use super::predictor::{Interaction, Predictor};
use super::rsvd::{LARGEST_ERROR, START_LENGTH, penalty};
use super::training::{Context, Learner, Schedule, Trained};
use super::triplets::{ITEMS, Triplets, USERS};
use crate::limits::check_memory;
use crate::linalg::simd_rows::{AHEAD, by_width, fetch, known, load, padded, product, store};
use crate::linalg::{Table, check_at, dot};
use crate::random::keyed;
use crate::{Control, Result};

pub(super) fn train(
    params: &PmfParams,
    triplets: &Triplets,
    context: &Context<'_>,
) -> Result<Trained> {
    let rows = (triplets.sizes[USERS] + triplets.sizes[ITEMS]) as f64;
    check_memory("the factors", 16.0 * rows * params.rank as f64)?;
    let schedule = Schedule {
        name: "epoch",
        steps: params.max_epochs,
        early_stopping: params.early_stopping,
        patience: 20,
        seed: params.random_state,
    };
    schedule.train(triplets, context, |triplets| Pmf::new(params, triplets, context.control))
}

struct Side {
    lists: Lists,
    factors: Table,
    velocities: Table,
    biases: Vec<f32>,
    rates: Rates,
}

#[derive(Clone, Copy)]
struct Rates {
    step: f32,
    momentum: f32,
    l2: f32,
    mean_count: f32,
    /// The ridge penalty of a bias, which is infinite if there are none.
    shrinkage: f32,
}

struct Pmf {
    rank: usize,
    sides: [Side; 2],
}

impl Pmf {
    fn new(params: &PmfParams, triplets: &Triplets, control: &Control<'_>) -> Result<Self> {
        let (rank, width) = (params.rank, padded(params.rank));
        let [users, items] = Lists::both(triplets, control)?;
        let start = Biases::fit(triplets, &[&users.counts, &items.counts], params.biases, control)?;
        let side = |side: usize, lists: Lists| {
            let (sd, seed) =
                (START_LENGTH / (rank as f32).sqrt(), keyed(params.random_state, 4 + side as u64));
            Side {
                factors: Table::random(&lists.counts, rank, width, sd, seed),
                velocities: Table::zeros(lists.rows(), width),
                biases: start.values[side].clone(),
                rates: Rates {
                    step: params.learning_rate as f32,
                    momentum: params.momentum as f32,
                    l2: penalty(params.l2, triplets),
                    mean_count: (lists.total() / lists.seen() as f64) as f32,
                    shrinkage: if params.biases { start.shrinkage[side] } else { f32::INFINITY },
                },
                lists,
            }
        };
        Ok(Self { rank, sides: [side(USERS, users), side(ITEMS, items)] })
    }
}

/// The rows of one chunk.
struct Rows<'a> {
    first: usize,
    factors: &'a mut [f32],
    velocities: &'a mut [f32],
    biases: &'a mut [f32],
}

impl Side {
    /// Moves every row, and returns the mean squared error from before.
    fn sweep(&mut self, other: &Self, control: &Control<'_>) -> Result<f64> {
        let (lists, width, rates) = (&self.lists, self.factors.width(), self.rates);
        let partners = &other.factors;
        let lengths = Table::build(partners.rows(), 1, |j, out| {
            out[0] = dot(partners.row(j), partners.row(j))
        });
        let pieces = (
            lists.cut_rows(&mut self.factors.data, width),
            lists.cut_rows(&mut self.velocities.data, width),
            lists.cut_rows(&mut self.biases, 1),
        );
        let run = |(chunk, (factors, velocities, biases))| {
            check_at(chunk, control)?;
            let first = lists.chunks[chunk].start;
            let rows = Rows { first, factors, velocities, biases };
            Ok(by_width!(width, descend(lists, rows, other, &lengths.data, rates)))
        };
        let squares: Vec<f64> =
            pieces.into_par_iter().enumerate().map(run).collect::<Result<_>>()?;
        Ok(squares.iter().sum::<f64>() / lists.total())
    }
}

/// `lengths` are the partners' squared lengths. Returns the sum of the squared errors.
#[inline(always)]
fn descend<S: Simd, const V: usize>(
    simd: S,
    lists: &Lists,
    rows: Rows<'_>,
    other: &Side,
    lengths: &[f32],
    rates: Rates,
) -> f64 {
    let (width, partners) = (known::<V>(other.factors.width()), &other.factors.data[..]);
    let (mut squares, mut pulls) = (0.0, Vec::new());
    let vectors = rows.factors.chunks_exact_mut(width).zip(rows.velocities.chunks_exact_mut(width));
    for ((row, (own, velocity)), bias) in (rows.first..).zip(vectors).zip(rows.biases) {
        let (span, count, first) = (lists.span(row), lists.counts[row], load::<S, V>(simd, own, 0));
        let (mut sum, mut square, mut curvature) = (0.0, 0.0, count * rates.l2);
        pulls.resize(span.len(), 0.0);
        for (k, pull) in span.clone().zip(&mut pulls) {
            if let Some(&next) = lists.partners.get(k + AHEAD) {
                fetch(partners, next as usize * width, 8 * V);
            }
            let (j, weight) = (lists.partners[k] as usize, lists.weight(k));
            let error = lists.values[k]
                - *bias
                - other.biases[j]
                - product(simd, &first, own, partners, j * width).reduce_sum();
            curvature += weight * lengths[j];
            sum += weight * error;
            square += weight * error * error;
            *pull = weight * error.clamp(-LARGEST_ERROR, LARGEST_ERROR);
        }
        squares += f64::from(square);
        *bias = (sum + count * *bias) / (count + rates.shrinkage);
        let step = ((count + rates.mean_count) / rates.step + curvature).recip();
        for group in (0..width).step_by(8 * V) {
            let mut sums = [f32x8::splat(simd, 0.0); V];
            for (&j, &pull) in lists.partners[span.clone()].iter().zip(&pulls) {
                let partner = load::<S, V>(simd, partners, j as usize * width + group);
                for v in 0..V {
                    sums[v] = partner[v].mul_add(pull, sums[v]);
                }
            }
            let (mut u, mut m) =
                (load::<S, V>(simd, own, group), load::<S, V>(simd, velocity, group));
            for v in 0..V {
                m[v] = m[v] * rates.momentum + (sums[v] - u[v] * (count * rates.l2)) * step;
                u[v] += m[v];
            }
            store(u, own, group);
            store(m, velocity, group);
        }
    }
    squares
}

impl Learner for Pmf {
    fn step(&mut self, _: usize, control: &Control<'_>) -> Result<f64> {
        let [users, items] = &mut self.sides;
        items.sweep(users, control)?;
        users.sweep(items, control)
    }

    fn predict(&self, user: usize, item: usize) -> f32 {
        let [users, items] = &self.sides;
        users.biases[user]
            + items.biases[item]
            + dot(users.factors.row(user), items.factors.row(item))
    }

    fn snapshot(&self, noise: f64) -> Predictor {
        let sides = self.sides.each_ref();
        let (biases, counts) =
            (sides.map(|s| s.biases.clone()), sides.map(|s| s.lists.counts.clone()));
        let factors =
            Factors::plain(sides.map(|s| s.factors.with_width(self.rank)), &biases, &counts, noise);
        Predictor { biases, interaction: Interaction::Factors(Box::new(factors)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ratings::testing::{sample, slope};

    #[test]
    fn the_first_step_follows_the_gradient() {
        let (triplets, control) = (sample(6, 9, 40, true), Control::default());
        for rank in [3, 12, 40] {
            let params =
                PmfParams::default().rank(rank).l2(Some(0.3)).learning_rate(0.7).biases(false);
            let [mut users, items] = Pmf::new(&params, &triplets, &control).unwrap().sides;
            let (before, width) = (users.factors.data.to_vec(), padded(rank));
            let loss = |x: &[f64]| -> f64 {
                let term = |(rating, weight): (crate::ratings::triplets::Rating, f32)| {
                    let u = &x[rating.rows[USERS] as usize * width..][..width];
                    let v = items.factors.row(rating.rows[ITEMS] as usize);
                    let predicted: f64 = u.iter().zip(v).map(|(u, &v)| u * f64::from(v)).sum();
                    let norm: f64 = u.iter().map(|u| u * u).sum();
                    0.5 * f64::from(weight)
                        * ((f64::from(rating.value) - predicted).powi(2) + 0.3 * norm)
                };
                triplets.iter().map(term).sum()
            };
            users.sweep(&items, &control).unwrap();
            for (f, (after, old)) in users.factors.data.iter().zip(&before).enumerate() {
                let (count, v) = (users.lists.counts[f / width], |j| items.factors.row(j));
                let curvature: f32 =
                    users.lists.row(f / width).map(|(j, _, w)| w * (dot(v(j), v(j)) + 0.3)).sum();
                let step = f64::from((count + users.rates.mean_count) / 0.7 + curvature).recip();
                assert!((f64::from(after - old) + step * slope(loss, &before, f)).abs() < 1e-5);
            }
        }
    }
}
