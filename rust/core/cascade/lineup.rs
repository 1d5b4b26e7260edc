//! Which learners a level has, and whether it reads whitened features.
//!
//! By default it has two forests. At the first level, the linear vector and boosted trees are each
//! tried on held-out rows. Those that help stay for all levels.

use super::learner::{BoostedFolds, FittedLearner, LearnerJob, LearnerParams, Vectors, fit_linear};
use super::mixture::Mixture;
use super::params::DeepForestParams;
use super::targets::Targets;
use crate::boost::{BoostParams, round_cost};
use crate::forest::ForestKind;
use crate::random::keyed;
use crate::{Control, Result};

/// On fewer rows nothing is added to the forests: a held-out loss can't show a gain of a few percent,
/// and the rows of later levels are too few to estimate a covariance.
const MIN_ROWS: usize = 2000;
/// With more classes, most boundaries between them are oblique. Extra-trees then do better than a
/// random forest, and whitening helps the first level too.
const MANY_CLASSES: usize = 10;
/// The share by which a learner must lower the held-out loss.
const MIN_GAIN: f64 = 0.01;
/// With more classes, or beyond this [`round_cost`], boosted trees would take many times as long as
/// the forests. Each class takes a tree of its own in every round.
const MAX_BOOSTED_CLASSES: usize = 4;
const MAX_ROUND_COST: f32 = 600.0;

/// The learners of every level.
#[derive(Clone)]
pub(super) struct Lineup {
    learners: Vec<LearnerParams>,
    has_linear: bool,
    /// Whether the learners are the default ones, and the first level is yet to add to them.
    is_open: bool,
    /// The index of the first level that reads whitened features, if any does.
    pub(super) whitens_from: Option<usize>,
}

impl Lineup {
    pub(super) fn new(params: &DeepForestParams, targets: &Targets) -> Self {
        let (is_open, has_rows) = (params.learners.is_empty(), targets.rows() >= MIN_ROWS);
        let has_many_classes = has_rows && targets.outputs() > MANY_CLASSES;
        let first = if has_many_classes { ForestKind::Extra } else { ForestKind::Random };
        let forests = [first, ForestKind::Extra].map(LearnerParams::from);
        Self {
            learners: if is_open { forests.into() } else { params.learners.clone() },
            has_linear: false,
            is_open,
            whitens_from: (params.whitening && has_rows).then_some(usize::from(!has_many_classes)),
        }
    }

    /// The most learners that a level can have.
    pub(super) fn most_learners(params: &DeepForestParams) -> usize {
        if params.learners.is_empty() { 4 } else { params.learners.len() }
    }

    /// Fits a level's learners. `linear` is as for [`fit_linear`].
    pub(super) fn fit(
        &mut self,
        job: &LearnerJob,
        linear: Option<(&[f32], usize)>,
        control: &Control,
    ) -> Result<Vec<FittedLearner>> {
        let job_of = |index: usize| LearnerJob { seed: keyed(job.seed, index as u64 + 2), ..*job };
        let fit = |(index, learner): (usize, &LearnerParams)| learner.fit(&job_of(index), control);
        let mut fitted: Vec<_> =
            self.learners.iter().enumerate().map(fit).collect::<Result<_>>()?;
        if !std::mem::take(&mut self.is_open) || job.rows.len() < MIN_ROWS {
            fitted.extend(self.has_linear.then(|| fit_linear(job, linear)));
            return Ok(fitted);
        }

        let forests = fitted.len();
        if linear.is_some() {
            let trial = fit_linear(job, linear);
            self.has_linear = helps(job, job.rows, &fitted, ("linear", &trial.vectors));
            fitted.extend(self.has_linear.then_some(trial));
        }
        if job.targets.outputs() <= MAX_BOOSTED_CLASSES
            && round_cost(job.binned, job.rows, job.targets.classes) <= MAX_ROUND_COST
        {
            let params = BoostParams::default();
            let mut trial = BoostedFolds::new(&params, &job_of(forests));
            let (rows, vectors) = trial.first(control)?;
            if helps(job, rows, &fitted, ("boost", vectors)) {
                fitted.insert(forests, trial.finish(control)?);
                self.learners.push(params.into());
            }
        }
        Ok(fitted)
    }
}

/// The best mixture of some learners on `rows`.
pub(super) fn mixture(job: &LearnerJob, rows: &[u32], fitted: &[FittedLearner]) -> Mixture {
    Mixture::fit(job.targets, rows, &kinds_and_vectors(fitted))
}

fn kinds_and_vectors(fitted: &[FittedLearner]) -> Vec<(&str, &Vectors)> {
    fitted.iter().map(|one| (one.learner.kind(), &one.vectors)).collect()
}

/// Whether one more learner lowers the loss on `rows`.
fn helps(job: &LearnerJob, rows: &[u32], fitted: &[FittedLearner], new: (&str, &Vectors)) -> bool {
    let with = Mixture::fit(job.targets, rows, &[&kinds_and_vectors(fitted)[..], &[new]].concat());
    with.loss < (1.0 - MIN_GAIN) * mixture(job, rows, fitted).loss
}
