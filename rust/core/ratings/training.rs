//! What a fit is given and gives back, and the loop with early stopping that PMF, RSVD and ACCAMS
//! share.

use super::csr::Lists;
use super::patterns::{MAX_WIDTH, Patterns};
use super::predictor::{Predictor, mean_squared_error};
use super::triplets::Triplets;
use crate::random::keyed;
use crate::{Control, Error, Progress, Result};

/// With fewer ratings than this, none are held out.
const FEWEST_FOR_HOLDOUT: usize = 200;
/// About the most ratings that are held out.
const LARGEST_HOLDOUT: usize = 200_000;
/// A smaller gain in the standardized squared error does not put off stopping.
const TOLERANCE: f64 = 2e-5;

/// The setting of a fit.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    /// The caller's validation ratings.
    pub(super) validation: Option<&'a Triplets>,
    /// The lowest and highest rating, standardized.
    pub(super) range: (f32, f32),
    /// The deviation of the ratings, which turns a standard error into their units.
    pub(super) deviation: f64,
    pub(super) control: &'a Control<'a>,
}

impl Context<'_> {
    /// The record of a step, from its standardized mean squared errors.
    pub(super) fn step(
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
    pub(super) patterns: Patterns,
    pub(super) history: Vec<Checkpoint>,
}

/// A model that improves in steps.
pub(super) trait Learner: Sync {
    /// Takes step `index`, counted from zero, and returns the mean squared training error.
    fn step(&mut self, index: usize, control: &Control<'_>) -> Result<f64>;
    fn predict(&self, user: usize, item: usize) -> f32;
    /// The model as it stands. `noise` is the best estimate of its error's variance.
    fn snapshot(&self, noise: f64) -> Predictor;
}

pub(super) struct Schedule {
    /// What a step is called in reports of progress.
    pub(super) name: &'static str,
    pub(super) steps: usize,
    pub(super) early_stopping: bool,
    /// Steps without a gain after which to stop.
    pub(super) patience: usize,
    pub(super) seed: u64,
}

impl Schedule {
    /// Trains the learner that `start` makes. Early stopping keeps the best step on the caller's
    /// validation ratings. Without those, it finds the best number of steps on a holdout, and then
    /// trains for that many on everything; the history is that of the search.
    pub(super) fn train<L: Learner>(
        &self,
        triplets: &Triplets,
        context: &Context<'_>,
        start: impl Fn(&Triplets) -> Result<L>,
    ) -> Result<Trained> {
        let control = context.control;
        let search = self.early_stopping
            && context.validation.is_none()
            && triplets.len() >= FEWEST_FOR_HOLDOUT;
        let (predictor, history) = if search {
            let parts = (triplets.len() / LARGEST_HOLDOUT).max(10);
            let (kept, held) = triplets.split(keyed(self.seed, 2), 0, parts as u64);
            let mut learner = start(&kept)?;
            drop(kept);
            let trial = Context { validation: Some(&held), ..*context };
            let (best, history) = self.run(&mut learner, &trial, |_, _| ())?;
            drop(learner);
            let mut learner = start(triplets)?;
            for index in 0..best.steps {
                take_step(&mut learner, index, control)?;
                control.report(Progress::new("refit", index + 1, best.steps))?;
            }
            (learner.snapshot(best.error), history)
        } else {
            let (mut learner, mut kept) = (start(triplets)?, None);
            let keep = |learner: &L, error| kept = Some(learner.snapshot(error));
            let (best, history) = self.run(&mut learner, context, keep)?;
            (kept.unwrap_or_else(|| learner.snapshot(best.error)), history)
        };
        let patterns =
            Patterns::fit(&Lists::both(triplets, control)?, MAX_WIDTH, 4, self.seed, control)?;
        Ok(Trained { predictor, patterns, history })
    }

    /// Takes steps, and calls `keep` at each new best while stopping early.
    fn run<L: Learner>(
        &self,
        learner: &mut L,
        context: &Context<'_>,
        mut keep: impl FnMut(&L, f64),
    ) -> Result<(Best, Vec<Checkpoint>)> {
        let (mut best, mut history) = (Best { steps: 0, error: f64::INFINITY }, Vec::new());
        for index in 0..self.steps {
            let train = take_step(learner, index, context.control)?;
            let valid = context.validation.map(|ratings| {
                mean_squared_error(ratings, context.range, |i, j| learner.predict(i, j))
            });
            let step = context.step(1, index + 1, train, valid);
            context.control.report(step.progress(self.name, self.steps))?;
            history.push(step);
            match valid.filter(|_| self.early_stopping) {
                None => best = Best { steps: index + 1, error: valid.unwrap_or(train) },
                Some(error) if index == 0 || error < best.error - TOLERANCE => {
                    best = Best { steps: index + 1, error };
                    keep(learner, error.min(1.0));
                }
                Some(_) if index + 1 - best.steps >= self.patience => break,
                Some(_) => {}
            }
        }
        best.error = best.error.min(1.0);
        Ok((best, history))
    }
}

struct Best {
    steps: usize,
    error: f64,
}

fn take_step(learner: &mut impl Learner, index: usize, control: &Control<'_>) -> Result<f64> {
    sound(learner.step(index, control)?, index + 1)
}

/// Refuses a standardized squared error far above the 1 that the mean rating has.
pub(super) fn sound(error: f64, epoch: usize) -> Result<f64> {
    if error < 1e3 { Ok(error) } else { Err(Error::diverged(epoch, "lower learning_rate")) }
}
