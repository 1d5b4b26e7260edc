//! AWMF, and MRMF, which boosts several of them.
//!
//! On the standard scale, `y_ij ~ Normal(p_i + q_j + sum_k w_k U^k_i . V^k_j, 1 / (tau a_i b_j))`.
//! The weights `a` and `b` have Laplace priors centred on 1. Biases and factors have normal priors
//! whose means are regressed on covariates of the row. Inference is mean-field variational: each
//! factor has a mean, which Adam moves, and a variance, from which the priors are learned.

mod boost;
mod side;
mod stage_weights;
mod sweep;

use super::csr::Lists;
use super::params::Covariates;
use super::patterns::{MAX_WIDTH, Patterns};
use super::predictor::squared_errors;
use super::training::{Context, Trained};
use super::triplets::{ITEMS, Triplets, USERS};
use crate::limits::check_memory;
use crate::random::keyed;
use crate::{Progress, Result};
use boost::boost;

/// The most pattern dimensions that serve as covariates.
const MAX_DIMENSIONS: usize = 32;
/// Rounds of subspace iteration that find them.
const ITERATIONS: usize = 8;
/// Rows that the smaller side must have for each of them.
const ROWS_PER_DIMENSION: usize = 20;
/// Below this many ratings the patterns may overfit, and must prove themselves on held-out ones.
const FEWEST_TO_TRUST: usize = 200_000;
/// The trial deals the ratings into this many parts.
const PARTS: usize = 10;
/// It ends once it has held out this many ratings.
const ENOUGH_HELD_OUT: usize = 30_000;

/// The parameters of AWMF and MRMF in one form.
pub(super) struct Settings<'a> {
    pub(super) ranks: &'a [usize],
    pub(super) epochs: usize,
    pub(super) learning_rate: f64,
    pub(super) decays: [f64; 2],
    pub(super) scaled_steps: bool,
    pub(super) adaptive_weights: bool,
    pub(super) covariates: Covariates,
    /// Whether the model after each stage is kept.
    pub(super) boosted: bool,
    pub(super) em: bool,
    pub(super) seed: u64,
}

pub(super) fn train(
    settings: &Settings<'_>,
    triplets: Triplets,
    context: &Context<'_>,
) -> Result<Trained> {
    let (rows, ranks) = ((triplets.sizes[USERS] + triplets.sizes[ITEMS]) as f64, settings.ranks);
    let widest = ranks.iter().copied().max().unwrap_or(0) as f64;
    let per_row = ranks.iter().map(|&rank| rank as f64 + 1.0).sum::<f64>() + 4.0 * widest + 130.0;
    let per_rating = 6.0 + ranks.len() as f64;
    check_memory("the factors", 4.0 * (rows * per_row + triplets.len() as f64 * per_rating))?;

    let lists = Lists::both(&triplets, context.control)?;
    let most =
        MAX_DIMENSIONS.min(lists[USERS].seen().min(lists[ITEMS].seen()) / ROWS_PER_DIMENSION);
    let dimensions = match settings.covariates {
        Covariates::None => None,
        Covariates::Counts => Some(0),
        Covariates::Auto if most > 0 && triplets.len() < FEWEST_TO_TRUST => {
            Some(if patterns_help(settings, &triplets, most, context)? { most } else { 0 })
        }
        Covariates::Auto | Covariates::Patterns => Some(most),
    };
    drop(triplets);
    let patterns = Patterns::fit(&lists, MAX_WIDTH, ITERATIONS, settings.seed, context.control)?;
    let (predictor, history) = boost(settings, &lists, &patterns, dimensions, context)?;
    Ok(Trained { predictor, patterns, history })
}

/// Fits with and without the patterns, holding out one part after another until the difference in
/// squared error passes three standard errors, or enough ratings have been held out.
fn patterns_help(
    settings: &Settings<'_>,
    triplets: &Triplets,
    dimensions: usize,
    context: &Context<'_>,
) -> Result<bool> {
    let (mut gain, mut squares, mut tried) = (0.0, 0.0, 0);
    for part in 0..PARTS {
        context.control.report(Progress::new("trial", part, PARTS))?;
        let (kept, held) = triplets.split(keyed(settings.seed, 2), part as u64, PARTS as u64);
        if kept.ratings.is_empty() {
            continue;
        }
        let (without, with) = context.control.silently(|control| {
            let context = Context { validation: None, control, ..*context };
            let lists = Lists::both(&kept, control)?;
            let patterns = Patterns::fit(&lists, dimensions, ITERATIONS, settings.seed, control)?;
            let errors = |dimensions| -> Result<_> {
                let (model, _) = boost(settings, &lists, &patterns, Some(dimensions), &context)?;
                Ok(squared_errors(&held, context.range, |i, j| model.predict(i, j)))
            };
            let (without, with) = rayon::join(|| errors(0), || errors(dimensions));
            Ok::<_, crate::Error>((without?, with?))
        })?;
        for difference in without.iter().zip(with).map(|(a, b)| f64::from(a - b)) {
            gain += difference;
            squares += difference * difference;
        }
        tried += held.len();
        if gain * gain > 9.0 * squares || tried >= ENOUGH_HELD_OUT {
            break;
        }
    }
    Ok(gain > 0.0)
}
