//! AWMF, and MRMF, which boosts several of them.
//!
//! Standardized, `y_ij ~ Normal(p_i + q_j + sum_k w_k U^k_i . V^k_j, 1 / (tau a_i b_j))`.
//! The weights `a` and `b` have Laplace priors centred on 1. Biases and factors have normal priors
//! whose means are regressed on covariates of the row. Inference is mean-field variational: each
//! factor has a mean, which Adam moves, and a variance, from which the priors are learned.

mod boost;
mod side;
mod stage_weights;
mod sweep;

use super::csr::CsrRatings;
use super::params::Covariates;
use super::patterns::{MAX_PATTERN_RANK, PatternSvd};
use super::predictor::squared_errors;
use super::training::{FitContext, Trained};
use super::triplets::{ITEMS, Triplets, USERS};
use crate::limits::check_memory;
use crate::random::keyed;
use crate::{Progress, Result, parallel};
use boost::boost;

/// The maximum number of pattern components that serve as covariates.
const MAX_DIMENSIONS: usize = 32;
/// Iterations of the randomized SVD that finds them.
const SVD_ITERATIONS: usize = 8;
/// Rows that the smaller side must have for each of them.
const ROWS_PER_DIMENSION: usize = 20;
/// Below this many ratings the pattern covariates may overfit, so `Covariates::Auto`
/// cross-validates them.
const VALIDATE_PATTERNS_BELOW: usize = 200_000;
/// The number of folds of that cross-validation.
const FOLDS: usize = 10;
/// It stops once this many ratings have been held out.
const ENOUGH_HELD_OUT: usize = 30_000;

/// The parameters of AWMF and MRMF in one form. AWMF has one stage.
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
    context: &FitContext<'_>,
) -> Result<Trained> {
    let (rows, ranks) = ((triplets.sizes[USERS] + triplets.sizes[ITEMS]) as f64, settings.ranks);
    let max_rank = ranks.iter().copied().max().unwrap_or(0) as f64;
    let per_row = ranks.iter().map(|&rank| rank as f64 + 1.0).sum::<f64>() + 4.0 * max_rank + 130.0;
    let per_rating = 6.0 + ranks.len() as f64;
    check_memory("the factors", 4.0 * (rows * per_row + triplets.len() as f64 * per_rating))?;

    let csr = CsrRatings::by_user_and_item(&triplets, context.control)?;
    let max_dimensions = MAX_DIMENSIONS
        .min(csr[USERS].nonempty_rows().min(csr[ITEMS].nonempty_rows()) / ROWS_PER_DIMENSION);
    let dimensions = match settings.covariates {
        Covariates::None => None,
        Covariates::Counts => Some(0),
        Covariates::Auto if max_dimensions > 0 && triplets.len() < VALIDATE_PATTERNS_BELOW => {
            Some(if patterns_help(settings, &triplets, max_dimensions, context)? {
                max_dimensions
            } else {
                0
            })
        }
        Covariates::Auto | Covariates::Patterns => Some(max_dimensions),
    };
    drop(triplets);
    let patterns =
        PatternSvd::fit(&csr, MAX_PATTERN_RANK, SVD_ITERATIONS, settings.seed, context.control)?;
    let (predictor, history) = boost(settings, &csr, &patterns, dimensions, context)?;
    Ok(Trained { predictor, patterns, history })
}

/// Whether the pattern covariates lower the held-out error. It fits with and without them, fold
/// after fold, until the difference in squared error passes three standard errors or enough ratings
/// have been held out.
fn patterns_help(
    settings: &Settings<'_>,
    triplets: &Triplets,
    dimensions: usize,
    context: &FitContext<'_>,
) -> Result<bool> {
    let (mut improvement, mut squares, mut held_out_count) = (0.0, 0.0, 0);
    for fold in 0..FOLDS {
        context.control.report(Progress::new("trial", fold, FOLDS))?;
        let (kept, held_out) = triplets.split(keyed(settings.seed, 2), fold as u64, FOLDS as u64);
        if kept.ratings.is_empty() {
            continue;
        }
        let (without, with) = context.control.silently(|control| {
            let context = FitContext { validation: None, control, ..*context };
            let csr = CsrRatings::by_user_and_item(&kept, control)?;
            let patterns =
                PatternSvd::fit(&csr, dimensions, SVD_ITERATIONS, settings.seed, control)?;
            let errors = |dimensions| -> Result<_> {
                let (model, _) = boost(settings, &csr, &patterns, Some(dimensions), &context)?;
                Ok(squared_errors(&held_out, context.range, |i, j| model.predict(i, j)))
            };
            let (without, with) = parallel::join(|| errors(0), || errors(dimensions));
            Ok::<_, crate::Error>((without?, with?))
        })?;
        for difference in without.iter().zip(with).map(|(a, b)| f64::from(a - b)) {
            improvement += difference;
            squares += difference * difference;
        }
        held_out_count += held_out.len();
        if improvement * improvement > 9.0 * squares || held_out_count >= ENOUGH_HELD_OUT {
            break;
        }
    }
    Ok(improvement > 0.0)
}
