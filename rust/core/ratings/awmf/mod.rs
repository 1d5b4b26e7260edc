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
use super::predictor::{mean_squared_error, squared_errors};
use super::training::{FitContext, Trained};
use super::triplets::{ITEMS, Triplets, USERS};
use crate::data::HeldOutScore;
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
    let mut held_out = None;
    let dimensions = match settings.covariates {
        Covariates::None => None,
        Covariates::Counts => Some(0),
        Covariates::Auto if max_dimensions > 0 && triplets.len() < VALIDATE_PATTERNS_BELOW => {
            let (help, score) = patterns_help(settings, &triplets, max_dimensions, context)?;
            held_out = score;
            Some(if help { max_dimensions } else { 0 })
        }
        Covariates::Auto | Covariates::Patterns => Some(max_dimensions),
    };
    // Nothing is left to choose, but `validate_by` asks for a held-out score.
    if held_out.is_none()
        && context.groups.grouping.is_by_column()
        && let Some((kept, rest)) = context.holdout(&triplets, settings.seed)
    {
        context.control.report(Progress::new("trial", 0, 1))?;
        let errors = trial(settings, (&kept, &rest), &[dimensions], context)?;
        let share = rest.len() as f64 / triplets.len() as f64;
        held_out = context.held_out_score(sum(&errors[0]) / total_weight(&rest), share);
    }
    drop(triplets);
    let patterns =
        PatternSvd::fit(&csr, MAX_PATTERN_RANK, SVD_ITERATIONS, settings.seed, context.control)?;
    let (predictor, history) = boost(settings, &csr, &patterns, dimensions, context)?;
    if let Some(ratings) = context.validation {
        let error = mean_squared_error(ratings, context.range, |i, j| predictor.predict(i, j));
        held_out = context.held_out_score(error, 0.0);
    }
    Ok(Trained { predictor, patterns, history, held_out })
}

fn sum(errors: &[f32]) -> f64 {
    errors.iter().copied().map(f64::from).sum()
}

fn total_weight(ratings: &Triplets) -> f64 {
    ratings.weights.as_deref().map_or(ratings.len() as f64, sum)
}

/// Fits `kept` with each of these numbers of pattern components, and returns each fit's weighted
/// squared errors on `held_out`.
fn trial(
    settings: &Settings<'_>,
    (kept, held_out): (&Triplets, &Triplets),
    dimensions: &[Option<usize>],
    context: &FitContext<'_>,
) -> Result<Vec<Vec<f32>>> {
    context.control.silently(|control| {
        let context = FitContext { validation: None, control, ..*context };
        let csr = CsrRatings::by_user_and_item(kept, control)?;
        let most = dimensions.iter().flatten().fold(1, |most, &next| next.max(most));
        let patterns = PatternSvd::fit(&csr, most, SVD_ITERATIONS, settings.seed, control)?;
        parallel::try_map(dimensions, |&dimensions| {
            let (model, _) = boost(settings, &csr, &patterns, dimensions, &context)?;
            Ok(squared_errors(held_out, context.range, |i, j| model.predict(i, j)))
        })
    })
}

/// Whether the pattern covariates lower the held-out error, and the lower of the two errors. It
/// fits with and without them, fold after fold, until the difference in squared error passes three
/// standard errors or enough ratings have been held out. By time, only the latest fold is tried.
fn patterns_help(
    settings: &Settings<'_>,
    triplets: &Triplets,
    dimensions: usize,
    context: &FitContext<'_>,
) -> Result<(bool, Option<HeldOutScore>)> {
    let (mut improvement, mut squares, mut held_out_count) = (0.0, 0.0, 0);
    let (mut error_without, mut weight) = (0.0, 0.0);
    let folds = context.groups.fold_numbers(FOLDS, keyed(settings.seed, 2));
    for fold in 0..if context.groups.is_time() { 1 } else { FOLDS } {
        context.control.report(Progress::new("trial", fold, FOLDS))?;
        let (kept, held_out) = triplets.split(&folds, fold as u32);
        if kept.ratings.is_empty() || held_out.ratings.is_empty() {
            continue;
        }
        let errors = trial(settings, (&kept, &held_out), &[Some(0), Some(dimensions)], context)?;
        for difference in errors[0].iter().zip(&errors[1]).map(|(a, b)| f64::from(a - b)) {
            improvement += difference;
            squares += difference * difference;
        }
        error_without += sum(&errors[0]);
        weight += total_weight(&held_out);
        held_out_count += held_out.len();
        if improvement * improvement > 9.0 * squares || held_out_count >= ENOUGH_HELD_OUT {
            break;
        }
    }
    let error = (error_without - improvement.max(0.0)) / weight;
    let share = held_out_count as f64 / triplets.len() as f64;
    Ok((improvement > 0.0, context.held_out_score(error, share)))
}
