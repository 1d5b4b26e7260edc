//! Probabilistic matrix factorization: full-batch gradient descent with momentum.
//!
//! The loss is `sum_ij (e_ij^2 + l2 |U_i|^2 + l2 |V_j|^2) / 2` over the ratings. An epoch updates all
//! items and then all users. A row's gradient is divided by its count plus the side's mean count,
//! so that one learning rate suits any density, and also by a bound on its curvature, so that no
//! step overshoots: the step is `1 / ((n + mean n) / learning_rate + sum_j |V_j|^2 + n l2)`.

use fearless_simd::{Simd, f32x8, prelude::*};

use super::biases::Biases;
use super::csr::CsrRatings;
use super::factors::Factors;
use super::params::PmfParams;
use super::predictor::{Interaction, Predictor};
use super::rsvd::{INITIAL_NORM, MAX_ERROR, penalty};
use super::training::{FitContext, Learner, Trained, TrainingLoop};
use super::triplets::{ITEMS, Triplets, USERS};
use crate::limits::check_memory;
use crate::linalg::simd_rows::{
    PREFETCH_DISTANCE, const_width, dispatch_width, load, padded_width, partial_dot, prefetch_row,
    store,
};
use crate::linalg::{RowMatrix, dot};
use crate::random::keyed;
use crate::{Control, Result, parallel};

pub(super) fn train(
    params: &PmfParams,
    triplets: &Triplets,
    context: &FitContext<'_>,
) -> Result<Trained> {
    let rows = (triplets.sizes[USERS] + triplets.sizes[ITEMS]) as f64;
    check_memory("the factors", 16.0 * rows * params.rank as f64)?;
    let training = TrainingLoop {
        name: "epoch",
        steps: params.max_epochs,
        early_stopping: params.early_stopping,
        patience: 20,
        seed: params.random_state,
    };
    training.train(triplets, context, |triplets| Pmf::new(params, triplets, context.control))
}

struct Side {
    csr: CsrRatings,
    factors: RowMatrix,
    velocities: RowMatrix,
    biases: Vec<f32>,
    settings: StepSettings,
}

#[derive(Clone, Copy)]
struct StepSettings {
    learning_rate: f32,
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
        let (rank, width) = (params.rank, padded_width(params.rank));
        let [users, items] = CsrRatings::by_user_and_item(triplets, control)?;
        let start = Biases::fit(triplets, &[&users.counts, &items.counts], params.biases, control)?;
        let side = |side: usize, csr: CsrRatings| {
            let (sd, seed) =
                (INITIAL_NORM / (rank as f32).sqrt(), keyed(params.random_state, 4 + side as u64));
            Side {
                factors: RowMatrix::random(&csr.counts, rank, width, sd, seed),
                velocities: RowMatrix::zeros(csr.rows(), width),
                biases: start.values[side].clone(),
                settings: StepSettings {
                    learning_rate: params.learning_rate as f32,
                    momentum: params.momentum as f32,
                    l2: penalty(params.l2, triplets),
                    mean_count: (csr.total_weight() / csr.nonempty_rows() as f64) as f32,
                    shrinkage: if params.biases { start.shrinkage[side] } else { f32::INFINITY },
                },
                csr,
            }
        };
        Ok(Self { rank, sides: [side(USERS, users), side(ITEMS, items)] })
    }
}

/// The mutable state of one chunk of rows.
struct ChunkRows<'a> {
    first: usize,
    factors: &'a mut [f32],
    velocities: &'a mut [f32],
    biases: &'a mut [f32],
}

impl Side {
    /// Updates every row, and returns the mean squared error before the update.
    fn sweep(&mut self, other: &Self, control: &Control<'_>) -> Result<f64> {
        let (csr, width, settings) = (&self.csr, self.factors.width(), self.settings);
        let other_factors = &other.factors;
        let squared_norms = RowMatrix::build(other_factors.rows(), 1, |j, out| {
            out[0] = dot(other_factors.row(j), other_factors.row(j))
        });
        let pieces = csr
            .split_by_chunk(&mut self.factors.data, width)
            .into_iter()
            .zip(csr.split_by_chunk(&mut self.velocities.data, width))
            .zip(csr.split_by_chunk(&mut self.biases, 1));
        let run = |(chunk, ((factors, velocities), biases))| {
            csr.check_cancelled(chunk, control)?;
            let first = csr.chunks[chunk].start;
            let rows = ChunkRows { first, factors, velocities, biases };
            Ok(dispatch_width!(
                width,
                gradient_step(csr, rows, other, &squared_norms.data, settings)
            ))
        };
        let squares: Vec<f64> = parallel::try_map(pieces.enumerate(), run)?;
        Ok(squares.iter().sum::<f64>() / csr.total_weight())
    }
}

/// One gradient step on each row of a chunk. `squared_norms` are those of the other side's factors.
/// Returns the sum of the squared errors.
#[inline(always)]
fn gradient_step<S: Simd, const V: usize>(
    simd: S,
    csr: &CsrRatings,
    rows: ChunkRows<'_>,
    other: &Side,
    squared_norms: &[f32],
    settings: StepSettings,
) -> f64 {
    let (width, other_factors) = (const_width::<V>(other.factors.width()), &other.factors.data[..]);
    let (mut squares, mut clipped_errors) = (0.0, Vec::new());
    let vectors = rows.factors.chunks_exact_mut(width).zip(rows.velocities.chunks_exact_mut(width));
    for ((row, (own, velocity)), bias) in (rows.first..).zip(vectors).zip(rows.biases) {
        let (span, count, first) = (csr.span(row), csr.counts[row], load::<S, V>(simd, own, 0));
        let (mut sum, mut square, mut curvature) = (0.0, 0.0, count * settings.l2);
        clipped_errors.resize(span.len(), 0.0);
        for (k, clipped_error) in span.clone().zip(&mut clipped_errors) {
            if let Some(&next) = csr.indices.get(k + PREFETCH_DISTANCE) {
                prefetch_row(other_factors, next as usize * width, 8 * V);
            }
            let (j, weight) = (csr.indices[k] as usize, csr.weight(k));
            let error = csr.values[k]
                - *bias
                - other.biases[j]
                - partial_dot(simd, &first, own, other_factors, j * width).reduce_sum();
            curvature += weight * squared_norms[j];
            sum += weight * error;
            square += weight * error * error;
            *clipped_error = weight * error.clamp(-MAX_ERROR, MAX_ERROR);
        }
        squares += f64::from(square);
        *bias = (sum + count * *bias) / (count + settings.shrinkage);
        let step = ((count + settings.mean_count) / settings.learning_rate + curvature).recip();
        for group in (0..width).step_by(8 * V) {
            let mut sums = [f32x8::splat(simd, 0.0); V];
            for (&j, &clipped_error) in csr.indices[span.clone()].iter().zip(&clipped_errors) {
                let other_row = load::<S, V>(simd, other_factors, j as usize * width + group);
                for v in 0..V {
                    sums[v] = other_row[v].mul_add(clipped_error, sums[v]);
                }
            }
            let (mut u, mut m) =
                (load::<S, V>(simd, own, group), load::<S, V>(simd, velocity, group));
            for v in 0..V {
                m[v] = m[v] * settings.momentum + (sums[v] - u[v] * (count * settings.l2)) * step;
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
            (sides.map(|s| s.biases.clone()), sides.map(|s| s.csr.counts.clone()));
        let factors = Factors::with_empirical_prior(
            sides.map(|s| s.factors.with_width(self.rank)),
            &biases,
            &counts,
            noise,
        );
        Predictor { biases, interaction: Interaction::Factors(Box::new(factors)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ratings::testing::{derivative, sample};

    #[test]
    fn the_first_step_follows_the_gradient() {
        let (triplets, control) = (sample(6, 9, 40, true), Control::default());
        for rank in [3, 12, 40] {
            let params =
                PmfParams::default().rank(rank).l2(Some(0.3)).learning_rate(0.7).biases(false);
            let [mut users, items] = Pmf::new(&params, &triplets, &control).unwrap().sides;
            let (before, width) = (users.factors.data.to_vec(), padded_width(rank));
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
                let (count, v) = (users.csr.counts[f / width], |j| items.factors.row(j));
                let curvature: f32 =
                    users.csr.row(f / width).map(|(j, _, w)| w * (dot(v(j), v(j)) + 0.3)).sum();
                let step = f64::from((count + users.settings.mean_count) / 0.7 + curvature).recip();
                assert!(
                    (f64::from(after - old) + step * derivative(loss, &before, f)).abs() < 1e-5
                );
            }
        }
    }
}
