//! Grows a cascade level by level, until one fails to improve it.
//!
//! A row is *active* until confidence screening removes it. A level trains on the active rows, and
//! gives each a held-out prediction. Removed rows keep their last one, so every level is evaluated
//! on all rows.

use super::base_features::{BaseFeatures, LevelInput};
use super::binning::bin_matrix;
use super::confidence::{self, best_power, error_rate};
use super::learner::LearnerJob;
use super::level::{Level, LevelSummary};
use super::lineup::{Lineup, mixture};
use super::params::{DeepForestParams, StopOn};
use super::predictions::Predictions;
use super::screen::Response;
use super::targets::Targets;
use super::views::Views;
use crate::data::HeldOutScore;
use crate::limits::check_memory;
use crate::random::keyed;
use crate::tree::BinnedMatrix;
use crate::{Control, Progress, Result};

/// Once screening leaves fewer rows than this, the cascade ends.
const MIN_ACTIVE_ROWS: usize = 30;
/// Early stopping: a level that lowers the loss by less than this fraction is the last. So is one
/// that lowers the score, since it has only sharpened the probabilities.
const MIN_RELATIVE_GAIN: f64 = 0.01;
/// The share of the latest rows that chooses the depth, if `validate_by` is a time.
const LATEST_FRACTION: f64 = 0.1;

/// A level whose learners still index the columns of its own input, not positions.
pub(super) struct FittedLevel {
    pub(super) level: Level,
    /// The position of each of those columns.
    pub(super) positions: Vec<u32>,
    /// The importance of each position. That of a class vector has been passed on to its sources.
    pub(super) importances: Vec<f64>,
}

/// Fits the levels, and gives their held-out score. None is empty, and the last has no confidence
/// threshold.
pub(super) fn grow(
    params: &DeepForestParams,
    targets: &Targets,
    views: &mut Views,
    control: &Control,
) -> Result<(Vec<FittedLevel>, Option<HeldOutScore>)> {
    let floats = (2 * Lineup::most_learners(params) + 6) as f64 * targets.outputs() as f64;
    check_memory("the class vectors", 4.0 * floats * targets.rows() as f64)?;
    let groups = &targets.groups;
    groups.check_folds("cv", params.cv.unwrap_or(1))?;
    let metric = if targets.classes.is_some() { "accuracy" } else { "r2" };
    let score = |levels: &[FittedLevel], rows: String| {
        HeldOutScore::new(metric, levels.last()?.level.summary.score, rows)
    };
    // Folds of a time would judge the levels on periods that lie between their training rows.
    let fraction = params.validation_fraction.or(groups.is_time().then_some(LATEST_FRACTION));
    let (mut depth, mut searched) = (None, None);
    if let Some(fraction) = fraction.filter(|_| params.max_levels > 1) {
        let [rows, validation] = groups.holdout(&targets.labels, fraction, params.random_state);
        let share = validation.len() as f64 / targets.rows() as f64;
        if !validation.is_empty() {
            let trainer = CascadeTrainer::new(params, targets, rows, validation);
            let levels = trainer.run(views, None, control)?;
            depth = Some(levels.len());
            searched = score(&levels, groups.grouping.describe_holdout(share));
        }
    }
    let trainer = CascadeTrainer::new(params, targets, targets.all_rows(), Vec::new());
    let levels = trainer.run(views, depth, control)?;
    let method = params.cv.map_or("out of bag".into(), |folds| format!("{folds} folds"));
    let held_out = searched.or_else(|| score(&levels, groups.grouping.describe(&method)));
    Ok((levels, held_out))
}

struct CascadeTrainer<'a> {
    params: &'a DeepForestParams,
    targets: &'a Targets,
    /// The rows on which levels are evaluated.
    eval_rows: Vec<u32>,
    /// The active training rows, and the active validation rows.
    active: Vec<u32>,
    validation: Vec<u32>,
    /// Whether the cascade is grown only to find its depth.
    is_depth_search: bool,
    predictions: Predictions<'a>,
    lineup: Lineup,
    /// For every row, the vectors of the last level's learners.
    vectors: Vec<f32>,
    /// Cached base features. Those of the latest level come last.
    bases: Vec<BaseFeatures>,
    error_fraction: Option<f64>,
    fitted_levels: Vec<FittedLevel>,
}

impl<'a> CascadeTrainer<'a> {
    fn new(
        params: &'a DeepForestParams,
        targets: &'a Targets,
        active: Vec<u32>,
        validation: Vec<u32>,
    ) -> Self {
        Self {
            params,
            targets,
            eval_rows: if validation.is_empty() { active.clone() } else { validation.clone() },
            is_depth_search: !validation.is_empty(),
            active,
            validation,
            predictions: Predictions::new(targets),
            lineup: Lineup::new(params, targets),
            vectors: Vec::new(),
            bases: Vec::new(),
            error_fraction: params.error_fraction,
            fitted_levels: Vec::new(),
        }
    }

    /// With a `depth`, every level up to it is kept, whether or not it improves the predictions.
    fn run(
        mut self,
        views: &mut Views,
        depth: Option<usize>,
        control: &Control,
    ) -> Result<Vec<FittedLevel>> {
        let limit = depth.unwrap_or(self.params.max_levels);
        control.report(Progress::new("level", 0, limit))?;
        while self.fitted_levels.len() < limit {
            let mut fitted = control.silently(|control| self.add_level(views, control))?;
            let new = &fitted.level.summary;
            let last = self.fitted_levels.last().map(|last| &last.level.summary);
            let (improves, worth_another) =
                last.map_or((true, true), |last| match self.params.stop_on {
                    StopOn::Loss => {
                        let gains = new.loss < (1.0 - MIN_RELATIVE_GAIN) * last.loss;
                        (new.loss < last.loss, gains && new.score >= last.score)
                    }
                    StopOn::Score => (new.score > last.score, true),
                });
            if !improves && depth.is_none() {
                break;
            }
            let progress = Progress::new("level", self.fitted_levels.len() + 1, limit);
            control.report(progress.loss(new.loss * self.targets.scale.powi(2)))?;
            let continues = self.targets.classes.is_none() || self.screen_rows(&mut fitted.level);
            self.fitted_levels.push(fitted);
            if !continues || !(worth_another || depth.is_some()) {
                break;
            }
        }
        let last =
            &mut self.fitted_levels.last_mut().expect("the first level is kept").level.summary;
        (last.threshold, last.leaving) = (None, last.rows);
        Ok(self.fitted_levels)
    }

    fn remaining_rows(&self) -> Vec<u32> {
        let mut rows = [&self.active[..], &self.validation].concat();
        rows.sort_unstable();
        rows
    }

    /// Puts the next level's base features last in `bases`, and returns whether they differ from
    /// those of the level before.
    fn choose_base(&mut self, views: &mut Views, seed: u64, control: &Control) -> Result<bool> {
        let level = self.fitted_levels.len();
        let range = views.for_level(level, &self.remaining_rows(), control)?;
        let rescreens = self.params.rescreens(views.width(range.clone()));
        self.bases.retain(|base| !rescreens && (base.views == range || base.views.len() == 1));
        let whitens = self.lineup.whitens_from.is_some_and(|first| level >= first);
        let mut kept = None;
        if let Some(at) = self.bases.iter().position(|base| base.views == range) {
            self.bases[at..].rotate_left(1);
            // Once half of the rows have left, refit the linear vector: a model of the hard rows
            // alone draws a finer boundary. They are too few to choose features, so those are kept.
            let halved = 2 * self.active.len();
            let is_stale = |base: &mut BaseFeatures| match base.linear {
                Some(_) => halved <= base.rows,
                None => whitens && base.features.is_empty(),
            };
            match self.bases.pop_if(is_stale) {
                Some(stale) => kept = Some(stale.features),
                None => return Ok(at + 1 < self.bases.len()),
            }
        }
        let residuals = (rescreens && level > 0).then(|| self.predictions.residuals());
        let response = Response {
            targets: self.targets,
            rows: &self.active,
            residuals: residuals.as_deref(),
            with_vector: true,
        };
        let rows = (response, &self.validation[..]);
        let mut base = BaseFeatures::new(self.params, (views, range, kept), rows, seed, control)?;
        if whitens {
            base.add_whitened(rows, control)?;
        }
        self.bases.push(base);
        Ok(true)
    }

    fn job<'b>(&'b self, binned: &'b BinnedMatrix, seed: u64) -> LearnerJob<'b> {
        let first_rows =
            self.fitted_levels.first().map_or(self.active.len(), |first| first.level.summary.rows);
        LearnerJob {
            params: self.params,
            targets: self.targets,
            binned,
            rows: &self.active,
            predict_only: &self.validation,
            size_factor: self.params.max_growth.min(first_rows as f64 / self.active.len() as f64),
            seed,
        }
    }

    fn add_level(&mut self, views: &mut Views, control: &Control) -> Result<FittedLevel> {
        let seed = keyed(self.params.random_state, self.fitted_levels.len() as u64);
        let is_new = self.choose_base(views, seed, control)?;
        let (base, remaining) = (&self.bases[self.bases.len() - 1], self.remaining_rows());
        let (mut input, mut previous) = (base.input.clone(), None);
        if !self.fitted_levels.is_empty() {
            let width = self.vectors.len() / self.targets.rows();
            let (bins, binned) = bin_matrix(&self.vectors, width, &remaining, control)?;
            input.append(&binned, views.vector_positions().start);
            previous = Some(bins);
        }

        let (job, mut lineup) = (self.job(&input.binned, seed), self.lineup.clone());
        let fitted = lineup.fit(&job, base.linear_predictions(), control)?;
        let mut shares = Vec::new();
        if fitted.iter().any(|one| one.learner.kind() != fitted[0].learner.kind()) {
            shares = mixture(&job, job.rows, &fitted).weights;
        }
        self.lineup = lineup;
        let width = fitted.len() * self.targets.outputs();
        self.vectors.resize(self.targets.rows() * width, 0.0);
        for &row in &remaining {
            let slots = &mut self.vectors[row as usize * width..][..width];
            for (slot, one) in slots.chunks_mut(self.targets.outputs()).zip(&fitted) {
                slot.copy_from_slice(one.vectors.row(row));
            }
        }
        let mut importances = vec![0.0; input.positions.len()];
        for (index, one) in fitted.iter().enumerate() {
            let share = shares.get(index).map_or(1.0, |&share| f64::from(share));
            importances.iter_mut().zip(&one.importances).for_each(|(sum, own)| *sum += share * own);
        }
        let trees = fitted.iter().map(|one| one.learner.trees()).sum();
        let learners = fitted.into_iter().map(|one| one.learner);
        let learners = learners.filter(|_| !self.is_depth_search).collect();

        let averages = self.params.average_levels && !self.fitted_levels.is_empty();
        let vectors = (&self.vectors[..], &shares[..]);
        let weight =
            if averages { self.predictions.best_weight(&self.active, vectors) } else { 1.0 };
        self.predictions.update(&remaining, vectors, weight);
        let (score, loss) =
            (self.predictions.score(&self.eval_rows), self.predictions.loss(&self.eval_rows));
        let summary = LevelSummary {
            rows: self.active.len(),
            leaving: 0,
            features: input.positions.len(),
            trees,
            threshold: None,
            score,
            loss,
        };
        let linear = base.linear.clone().filter(|_| is_new);
        let level = Level {
            views: base.views.clone(),
            linear,
            previous,
            learners,
            shares,
            weight,
            power: None,
            summary,
        };
        let importances = self.attribute_importances(&importances, (base, &input), views, weight);
        Ok(FittedLevel { level, positions: input.positions, importances })
    }

    /// Attributes the importances of a level's columns to the views' features. They sum to one.
    fn attribute_importances(
        &self,
        own: &[f64],
        (base, input): (&BaseFeatures, &LevelInput),
        views: &Views,
        weight: f32,
    ) -> Vec<f64> {
        let mut attributed = vec![0.0; views.start(views.views.len())];
        let total = own.iter().sum::<f64>().max(f64::MIN_POSITIVE) / f64::from(weight);
        input
            .positions
            .iter()
            .zip(own)
            .for_each(|(&at, share)| attributed[at as usize] += share / total);
        let slots = views.vector_positions();
        let of_linear: f64 = attributed[..slots.start].iter().sum();
        let of_earlier = attributed[slots.clone()].iter().sum::<f64>() + 1.0 - f64::from(weight);
        attributed[..slots.end].fill(0.0);
        let terms = base.linear.iter().flat_map(|(vector, _)| &vector.features);
        terms
            .zip(&base.shares)
            .for_each(|(&at, share)| attributed[at as usize] += of_linear * share);
        let earlier = self.fitted_levels.last().map_or(&[][..], |last| &last.importances);
        attributed.iter_mut().zip(earlier).for_each(|(sum, share)| *sum += of_earlier * share);
        attributed
    }

    /// Calibrates a level and removes its confident rows. Returns whether another level may follow.
    fn screen_rows(&mut self, level: &mut Level) -> bool {
        let results: Vec<_> = self.active.iter().map(|&row| self.predictions.result(row)).collect();
        if self.params.calibrate && !self.is_depth_search {
            let vectors: Vec<f32> =
                self.active.iter().flat_map(|&row| self.predictions.row(row)).copied().collect();
            let labels: Vec<u16> =
                self.active.iter().map(|&row| self.targets.labels[row as usize]).collect();
            let weights: Vec<f32> = results.iter().map(|result| result.weight).collect();
            level.power = Some(best_power(&vectors, &labels, &weights));
        }
        let error = error_rate(&results);
        if !self.params.confidence_screening || error == 0.0 {
            return error > 0.0;
        }
        let strict = if self.params.scanner.is_empty() { 0.1 } else { 0.05 };
        let fraction =
            *self.error_fraction.get_or_insert(if error < 0.1 { strict } else { 1.0 / 3.0 });
        level.summary.threshold = confidence::threshold(results, fraction * error);
        if let Some(threshold) = level.summary.threshold {
            let stays = |&row: &u32| self.predictions.result(row).confidence < threshold;
            self.active.retain(stays);
            self.validation.retain(stays);
        }
        level.summary.leaving = level.summary.rows - self.active.len();
        self.active.len() >= MIN_ACTIVE_ROWS
    }
}
