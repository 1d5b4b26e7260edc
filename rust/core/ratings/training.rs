//! The inputs and outputs of a fit, and the training loop with early stopping that PMF, RSVD and
//! ACCAMS share.

use super::csr::CsrRatings;
use super::patterns::{MAX_PATTERN_RANK, PatternSvd};
use super::predictor::{Predictor, mean_squared_error};
use super::triplets::Triplets;
use crate::data::{Groups, HeldOutScore};
use crate::random::keyed;
use crate::{Control, Error, Progress, Result};

/// With fewer ratings than this, none are held out.
const MIN_RATINGS_FOR_HOLDOUT: usize = 200;
/// The approximate maximum size of the holdout.
const MAX_HOLDOUT: usize = 200_000;
/// The least decrease in the standardized squared error that counts as an improvement for early
/// stopping.
const TOLERANCE: f64 = 2e-5;

/// What every algorithm needs beside its parameters and the training ratings.
#[derive(Clone, Copy)]
pub(super) struct FitContext<'a> {
    /// The caller's validation ratings.
    pub(super) validation: Option<&'a Triplets>,
    /// The groups of the training ratings.
    pub(super) groups: &'a Groups,
    /// The lowest and highest rating, standardized.
    pub(super) range: (f32, f32),
    /// The standard deviation of the ratings, which converts a standardized error to their units.
    pub(super) deviation: f64,
    pub(super) control: &'a Control<'a>,
}

impl FitContext<'_> {
    /// The training ratings and a holdout of about a tenth, unless they are too few.
    pub(super) fn holdout(&self, triplets: &Triplets, seed: u64) -> Option<(Triplets, Triplets)> {
        let folds = (triplets.len() / MAX_HOLDOUT).max(10);
        (self.validation.is_none() && triplets.len() >= MIN_RATINGS_FOR_HOLDOUT)
            .then(|| triplets.split(&self.groups.fold_numbers(folds, keyed(seed, 2)), 0))
            .filter(|(kept, _)| kept.len() > 0)
    }

    /// The score of a standardized mean squared error on this share of the training ratings, or
    /// on the caller's validation ratings if there are any.
    pub(super) fn held_out_score(&self, error: f64, share: f64) -> Option<HeldOutScore> {
        let rows = match self.validation {
            Some(_) => "the validation rows".into(),
            None => self.groups.grouping.describe_holdout(share),
        };
        HeldOutScore::new("rmse", self.deviation * error.sqrt(), rows)
    }

    /// The checkpoint of an epoch, from its standardized mean squared errors.
    pub(super) fn checkpoint(
        &self,
        stage: usize,
        epoch: usize,
        train: f64,
        valid: Option<f64>,
    ) -> Checkpoint {
        let rmse = |error: f64| self.deviation * error.max(0.0).sqrt();
        Checkpoint { stage, epoch, train_loss: rmse(train), valid_loss: valid.map(rmse) }
    }
}

/// The errors after one epoch of training, or one stencil of ACCAMS.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Checkpoint {
    /// MRMF's stage, counted from one. It is 1 in the other models.
    pub stage: usize,
    /// The epoch or stencil, counted from one through all stages.
    pub epoch: usize,
    /// The root mean squared error on the training ratings, as they were passed.
    pub train_loss: f64,
    /// The same on the validation or held-out ratings, if there were any.
    pub valid_loss: Option<f64>,
}

impl Checkpoint {
    pub(super) fn progress(&self, name: &'static str, total: usize) -> Progress {
        Progress::new(name, self.epoch, total).loss(self.valid_loss.unwrap_or(self.train_loss))
    }
}

pub(super) struct Trained {
    pub(super) predictor: Predictor,
    pub(super) patterns: PatternSvd,
    pub(super) history: Vec<Checkpoint>,
    pub(super) held_out: Option<HeldOutScore>,
}

/// A model that is trained in steps: epochs, or the stencils of ACCAMS.
pub(super) trait Learner: Sync {
    /// Takes step `index`, counted from zero, and returns the mean squared training error.
    fn step(&mut self, index: usize, control: &Control<'_>) -> Result<f64>;
    fn predict(&self, user: usize, item: usize) -> f32;
    /// A copy of the current model. `noise` is the best estimate of its error's variance.
    fn snapshot(&self, noise: f64) -> Predictor;
}

/// The settings of the training loop.
pub(super) struct TrainingLoop {
    /// What a step is called in reports of progress.
    pub(super) name: &'static str,
    pub(super) steps: usize,
    pub(super) early_stopping: bool,
    /// The number of steps without improvement after which to stop.
    pub(super) patience: usize,
    pub(super) seed: u64,
}

impl TrainingLoop {
    /// Trains the learner that `start` makes. Early stopping keeps the best step on the caller's
    /// validation ratings. Without those, it finds the best number of steps on a holdout, and then
    /// trains for that many on everything; the history is that of the search.
    pub(super) fn train<L: Learner>(
        &self,
        triplets: &Triplets,
        context: &FitContext<'_>,
        start: impl Fn(&Triplets) -> Result<L>,
    ) -> Result<Trained> {
        let control = context.control;
        let holdout = self.early_stopping.then(|| context.holdout(triplets, self.seed)).flatten();
        let (predictor, history, held_out) = if let Some((kept, held_out)) = holdout {
            let mut learner = start(&kept)?;
            drop(kept);
            let trial = FitContext { validation: Some(&held_out), ..*context };
            let (best, history) = self.run(&mut learner, &trial, |_, _| ())?;
            drop(learner);
            let share = held_out.len() as f64 / triplets.len() as f64;
            let mut learner = start(triplets)?;
            for index in 0..best.steps {
                take_step(&mut learner, index, control)?;
                control.report(Progress::new("refit", index + 1, best.steps))?;
            }
            (
                learner.snapshot(best.error.min(1.0)),
                history,
                context.held_out_score(best.error, share),
            )
        } else {
            let (mut learner, mut kept) = (start(triplets)?, None);
            let keep = |learner: &L, error| kept = Some(learner.snapshot(error));
            let (best, history) = self.run(&mut learner, context, keep)?;
            let score = context.validation.and_then(|_| context.held_out_score(best.error, 0.0));
            (kept.unwrap_or_else(|| learner.snapshot(best.error.min(1.0))), history, score)
        };
        let patterns = PatternSvd::fit(
            &CsrRatings::by_user_and_item(triplets, control)?,
            MAX_PATTERN_RANK,
            4,
            self.seed,
            control,
        )?;
        Ok(Trained { predictor, patterns, history, held_out })
    }

    /// Runs the loop. With early stopping, it calls `keep` at each new best validation error.
    fn run<L: Learner>(
        &self,
        learner: &mut L,
        context: &FitContext<'_>,
        mut keep: impl FnMut(&L, f64),
    ) -> Result<(BestStep, Vec<Checkpoint>)> {
        let (mut best, mut history) = (BestStep { steps: 0, error: f64::INFINITY }, Vec::new());
        for index in 0..self.steps {
            let train = take_step(learner, index, context.control)?;
            let valid = context.validation.map(|ratings| {
                mean_squared_error(ratings, context.range, |i, j| learner.predict(i, j))
            });
            let step = context.checkpoint(1, index + 1, train, valid);
            context.control.report(step.progress(self.name, self.steps))?;
            history.push(step);
            match valid.filter(|_| self.early_stopping) {
                None => best = BestStep { steps: index + 1, error: valid.unwrap_or(train) },
                Some(error) if index == 0 || error < best.error - TOLERANCE => {
                    best = BestStep { steps: index + 1, error };
                    keep(learner, error.min(1.0));
                }
                Some(_) if index + 1 - best.steps >= self.patience => break,
                Some(_) => {}
            }
        }
        Ok((best, history))
    }
}

struct BestStep {
    steps: usize,
    error: f64,
}

fn take_step(learner: &mut impl Learner, index: usize, control: &Control<'_>) -> Result<f64> {
    check_divergence(learner.step(index, control)?, index + 1)
}

/// Fails if a standardized squared error is NaN, or far above the 1 of predicting the mean rating.
pub(super) fn check_divergence(error: f64, epoch: usize) -> Result<f64> {
    if error < 1e3 { Ok(error) } else { Err(Error::diverged(epoch, "lower learning_rate")) }
}
