//! Grows a cascade level by level, until one fails to improve it.
//!
//! Rows are *active* until their answer is confident. A level learns from the active rows, and
//! gives each a held-out answer. Rows that left keep theirs, so every level is judged on all rows.

use super::base_features::{Base, Input};
use super::binning::bin_matrix;
use super::confidence::{self, best_power, error_rate};
use super::learner::Assignment;
use super::level::{Level, LevelSummary};
use super::params::{DeepForestParams, FeatureScreening, StopOn};
use super::predictions::Answers;
use super::screen::Aim;
use super::targets::Lesson;
use super::views::Views;
use crate::limits::check_memory;
use crate::random::keyed;
use crate::{Control, Progress, Result};

/// Once screening leaves fewer rows than this, the cascade ends.
const FEWEST_ROWS: usize = 30;
/// A level that lowers the loss by less than this share of it is the last. So is one that lowers
/// the score: it has only sharpened the answers.
const WORTHWHILE: f64 = 0.01;

/// A level whose learners still read their own columns, not positions.
pub(super) struct Draft {
    pub(super) level: Level,
    /// The position of each of those columns.
    pub(super) positions: Vec<u32>,
    /// The importance of each position. That of a class vector has been passed on to its sources.
    pub(super) importances: Vec<f64>,
}

/// The levels of the cascade. None is empty, and no row leaves the last one early.
pub(super) fn grow(
    params: &DeepForestParams,
    lesson: &Lesson,
    views: &mut Views,
    control: &Control,
) -> Result<Vec<Draft>> {
    let floats = (params.level().len() + 6) as f64 * lesson.outputs() as f64;
    check_memory("the class vectors", 4.0 * floats * lesson.rows() as f64)?;
    let mut depth = None;
    if let Some(fraction) = params.validation_fraction.filter(|_| params.max_levels > 1) {
        let [rows, aside] = lesson.split(fraction, params.random_state);
        if !aside.is_empty() {
            depth = Some(Grower::new(params, lesson, rows, aside).run(views, None, control)?.len());
        }
    }
    Grower::new(params, lesson, lesson.all_rows(), Vec::new()).run(views, depth, control)
}

struct Grower<'a> {
    params: &'a DeepForestParams,
    lesson: &'a Lesson,
    /// The rows on which levels are judged.
    judges: Vec<u32>,
    /// Active rows that the learners see, and active rows that are set aside.
    active: Vec<u32>,
    aside: Vec<u32>,
    /// Whether the cascade is grown only to find its depth.
    is_trial: bool,
    answers: Answers<'a>,
    /// For every row, the vectors of the last level's learners.
    vectors: Vec<f32>,
    /// The base of the last level comes last.
    bases: Vec<Base>,
    error_fraction: Option<f64>,
    drafts: Vec<Draft>,
}

impl<'a> Grower<'a> {
    fn new(
        params: &'a DeepForestParams,
        lesson: &'a Lesson,
        active: Vec<u32>,
        aside: Vec<u32>,
    ) -> Self {
        Self {
            params,
            lesson,
            judges: if aside.is_empty() { active.clone() } else { aside.clone() },
            is_trial: !aside.is_empty(),
            active,
            aside,
            answers: Answers::new(lesson),
            vectors: vec![0.0; lesson.rows() * params.level().len() * lesson.outputs()],
            bases: Vec::new(),
            error_fraction: params.error_fraction,
            drafts: Vec::new(),
        }
    }

    /// With a `depth`, every level up to it is kept, whether or not it improves the answers.
    fn run(
        mut self,
        views: &mut Views,
        depth: Option<usize>,
        control: &Control,
    ) -> Result<Vec<Draft>> {
        let limit = depth.unwrap_or(self.params.max_levels);
        control.report(Progress::new("level", 0, limit))?;
        while self.drafts.len() < limit {
            let mut draft = control.silently(|control| self.add_level(views, control))?;
            let new = &draft.level.summary;
            let last = self.drafts.last().map(|last| &last.level.summary);
            let (improves, promises) =
                last.map_or((true, true), |last| match self.params.stop_on {
                    StopOn::Loss => {
                        let gains = new.loss < (1.0 - WORTHWHILE) * last.loss;
                        (new.loss < last.loss, gains && new.score >= last.score)
                    }
                    StopOn::Score => (new.score > last.score, true),
                });
            if !improves && depth.is_none() {
                break;
            }
            let progress = Progress::new("level", self.drafts.len() + 1, limit);
            control.report(progress.loss(new.loss * self.lesson.radius.powi(2)))?;
            let goes_on = self.lesson.classes.is_none() || self.screen_rows(&mut draft.level);
            self.drafts.push(draft);
            if !goes_on || !(promises || depth.is_some()) {
                break;
            }
        }
        let last = &mut self.drafts.last_mut().expect("the first level is kept").level.summary;
        (last.threshold, last.leaving) = (None, last.rows);
        Ok(self.drafts)
    }

    fn present(&self) -> Vec<u32> {
        let mut rows = [&self.active[..], &self.aside].concat();
        rows.sort_unstable();
        rows
    }

    /// Puts the next level's base last, and returns whether it differs from the last level's.
    fn choose_base(&mut self, views: &mut Views, seed: u64, control: &Control) -> Result<bool> {
        let level = self.drafts.len();
        let range = views.for_level(level, &self.present(), control)?;
        let rescreens = self.params.feature_screening == FeatureScreening::EveryLevel;
        self.bases.retain(|base| !rescreens && (base.views == range || base.views.len() == 1));
        let mut kept = None;
        if let Some(at) = self.bases.iter().position(|base| base.views == range) {
            self.bases[at..].rotate_left(1);
            // A linear model of the hard rows alone draws a finer boundary than one of all rows.
            // They say too little about which features matter, so those stay.
            let halved = 2 * self.active.len();
            match self.bases.pop_if(|base| base.linear.is_some() && halved <= base.rows) {
                Some(stale) => kept = Some(stale.features),
                None => return Ok(at + 1 < self.bases.len()),
            }
        }
        let residuals = (rescreens && level > 0).then(|| self.answers.residuals());
        let aim = Aim {
            lesson: self.lesson,
            rows: &self.active,
            residuals: residuals.as_deref(),
            with_vector: true,
        };
        self.bases.push(Base::new(
            self.params,
            (views, range, kept),
            (aim, &self.aside),
            seed,
            control,
        )?);
        Ok(true)
    }

    fn add_level(&mut self, views: &mut Views, control: &Control) -> Result<Draft> {
        let seed = keyed(self.params.random_state, self.drafts.len() as u64);
        let is_new = self.choose_base(views, seed, control)?;
        let (base, present) = (&self.bases[self.bases.len() - 1], self.present());
        let (mut input, mut previous) = (base.input.clone(), None);
        let slots = views.vector_positions();
        if !self.drafts.is_empty() {
            let (bins, binned) = bin_matrix(&self.vectors, slots.len(), &present, control)?;
            input.append(&binned, slots.start);
            previous = Some(bins);
        }

        let first_rows =
            self.drafts.first().map_or(self.active.len(), |first| first.level.summary.rows);
        let (outputs, mut learners, mut trees) = (self.lesson.outputs(), Vec::new(), 0);
        let mut importances = vec![0.0; input.positions.len()];
        for (index, learner) in self.params.level().iter().enumerate() {
            let work = Assignment {
                params: self.params,
                lesson: self.lesson,
                binned: &input.binned,
                rows: &self.active,
                others: &self.aside,
                growth: self.params.max_growth.min(first_rows as f64 / self.active.len() as f64),
                seed: keyed(seed, index as u64 + 2),
            };
            let (learner, own) = learner.fit(&work, control, |row, vector| {
                let place = &mut self.vectors[row as usize * slots.len() + index * outputs..];
                place.iter_mut().zip(vector).for_each(|(place, &p)| *place = p as f32);
            })?;
            importances.iter_mut().zip(own).for_each(|(sum, own)| *sum += own);
            trees += learner.trees();
            learners.extend((!self.is_trial).then_some(learner));
        }

        let averages = self.params.average_levels && !self.drafts.is_empty();
        let weight =
            if averages { self.answers.best_weight(&self.active, &self.vectors) } else { 1.0 };
        self.answers.update(&present, &self.vectors, weight);
        let (score, loss) = (self.answers.score(&self.judges), self.answers.loss(&self.judges));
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
            weight,
            power: None,
            summary,
        };
        let importances = self.trace_back(&importances, (base, &input), views, weight);
        Ok(Draft { level, positions: input.positions, importances })
    }

    /// From the importance of a level's columns, that of the views' features, summing to one.
    fn trace_back(
        &self,
        own: &[f64],
        (base, input): (&Base, &Input),
        views: &Views,
        weight: f32,
    ) -> Vec<f64> {
        let mut traced = vec![0.0; views.start(views.views.len())];
        let total = own.iter().sum::<f64>().max(f64::MIN_POSITIVE) / f64::from(weight);
        input
            .positions
            .iter()
            .zip(own)
            .for_each(|(&at, share)| traced[at as usize] += share / total);
        let slots = views.vector_positions();
        let of_linear: f64 = traced[..slots.start].iter().sum();
        let of_earlier = traced[slots.clone()].iter().sum::<f64>() + 1.0 - f64::from(weight);
        traced[..slots.end].fill(0.0);
        let terms = base.linear.iter().flat_map(|(vector, _)| &vector.features);
        terms.zip(&base.shares).for_each(|(&at, share)| traced[at as usize] += of_linear * share);
        let earlier = self.drafts.last().map_or(&[][..], |last| &last.importances);
        traced.iter_mut().zip(earlier).for_each(|(sum, share)| *sum += of_earlier * share);
        traced
    }

    /// Calibrates a level and lets its confident rows leave. Returns whether another may follow.
    fn screen_rows(&mut self, level: &mut Level) -> bool {
        let verdicts: Vec<_> = self.active.iter().map(|&row| self.answers.verdict(row)).collect();
        if self.params.calibrate && !self.is_trial {
            let vectors: Vec<f32> =
                self.active.iter().flat_map(|&row| self.answers.of(row)).copied().collect();
            let labels: Vec<u16> =
                self.active.iter().map(|&row| self.lesson.labels[row as usize]).collect();
            let weights: Vec<f32> = verdicts.iter().map(|verdict| verdict.weight).collect();
            level.power = Some(best_power(&vectors, &labels, &weights));
        }
        let error = error_rate(&verdicts);
        if !self.params.confidence_screening || error == 0.0 {
            return error > 0.0;
        }
        let strict = if self.params.scanner.is_empty() { 0.1 } else { 0.05 };
        let fraction =
            *self.error_fraction.get_or_insert(if error < 0.1 { strict } else { 1.0 / 3.0 });
        level.summary.threshold = confidence::threshold(verdicts, fraction * error);
        if let Some(threshold) = level.summary.threshold {
            let stays = |&row: &u32| self.answers.verdict(row).confidence < threshold;
            self.active.retain(stays);
            self.aside.retain(stays);
        }
        level.summary.leaving = level.summary.rows - self.active.len();
        self.active.len() >= FEWEST_ROWS
    }
}
