//! The steps of a fit.
//!
//! A *member* is one boosted model, trained without the rows of one fold and stopped on them.
//!
//! 1. Bin the rows, choose the target statistics, and split the rows into folds.
//! 2. Train a member on the first fold for each candidate setting, and take the best setting.
//! 3. Train the other folds' members with it.
//! 4. Average the members' raw scores, which makes them one list of trees.
//!
//! A member depends only on the data, the parameters, its fold and its setting. So threads or
//! machines can train members in any order, and the model is the same.

use std::ops::Range;

use super::engine::{self, Booster, CodeMatrix, Rows, Settings};
use super::features::{Response, TrainingFeatures};
use super::member::Member;
use super::model::Boost;
use super::monotone::{self, Constraint};
use super::params::BoostParams;
use crate::data::HeldOutScore;
use crate::random::keyed;
use crate::{Control, Dataset, Error, Result, parallel};

/// A single model is fitted anew on all rows if there are at most this many, or if it has not seen
/// the latest ones.
const MAX_REFITTED_ROWS: usize = 100_000;

/// A fit whose members are still to be trained.
#[doc(hidden)]
pub struct BoostJob<'a> {
    data: &'a Dataset<'a>,
    params: BoostParams,
    features: TrainingFeatures,
    /// Those of the training rows, followed by those of an `eval_set`.
    targets: Vec<f64>,
    weights: Option<Vec<f32>>,
    /// The rows that each member is stopped on. A single member may have none.
    folds: Vec<Vec<u32>>,
    candidates: Vec<Settings>,
}

/// The targets, and the weights times those of the classes.
fn weighted_targets(data: &Dataset<'_>, factors: &[f64]) -> Result<(Vec<f64>, Option<Vec<f32>>)> {
    let (targets, weights) = data.targets()?;
    if factors.is_empty() && weights.is_none() {
        return Ok((targets, None));
    }
    let weight = |row: usize| {
        let factor = factors.get(targets[row] as usize).copied().unwrap_or(1.0);
        factor * weights.as_ref().map_or(1.0, |weights| f64::from(weights[row]))
    };
    let mean = (0..targets.len()).map(weight).sum::<f64>() / targets.len() as f64;
    let scaled = (0..targets.len()).map(|row| (weight(row) / mean.max(1e-300)) as f32).collect();
    Ok((targets, Some(scaled)))
}

/// The rows that each member is stopped on, if there is no `eval_set`.
fn folds(params: &BoostParams, data: &Dataset<'_>, control: &Control<'_>) -> Result<Vec<Vec<u32>>> {
    if !params.early_stopping {
        return Ok(vec![Vec::new()]);
    }
    let count = params.folds(data.rows(), data.groups(control)?.is_time());
    let folds = data.folds(count, params.random_state, control)?;
    if params.n_folds.is_some() && folds.len() > 1 {
        data.groups(control)?.check_folds("n_folds", count)?;
    }
    Ok(folds)
}

impl<'a> BoostJob<'a> {
    pub fn new(params: &BoostParams, data: &'a Dataset<'a>, control: &Control<'_>) -> Result<Self> {
        Self::build(params, data, None, &|_| true, control)
    }

    /// A fit on the folds of another model, whose members keep their held-out scores.
    pub(crate) fn on_folds(
        params: &BoostParams,
        data: &'a Dataset<'a>,
        folds: &[Vec<u32>],
        control: &Control<'_>,
    ) -> Result<Self> {
        Self::build(params, data, Some(folds), &|_| true, control)
    }

    /// A fit that reads only the columns at these positions, which are ascending.
    pub(crate) fn of_columns(
        params: &BoostParams,
        data: &'a Dataset<'a>,
        columns: &[usize],
        control: &Control<'_>,
    ) -> Result<Self> {
        Self::build(params, data, None, &|at| columns.binary_search(&at).is_ok(), control)
    }

    fn build(
        params: &BoostParams,
        data: &'a Dataset<'a>,
        given_folds: Option<&[Vec<u32>]>,
        is_read: &dyn Fn(usize) -> bool,
        control: &Control<'_>,
    ) -> Result<Self> {
        let (encoder, rows) = (data.encoder(), data.rows());
        params.check(encoder.task())?;
        let objective = params.objective(encoder.classes().map(|classes| classes.len()));
        let by_class = encoder.classes().zip(params.class_weight.as_ref());
        let factors = by_class.map(|(classes, by)| by.resolve(classes, &data.totals().classes));
        let factors = factors.transpose()?.unwrap_or_default();
        let (mut targets, mut weights) = weighted_targets(data, &factors)?;
        objective.check_targets(&targets)?;

        let mut signs = monotone::field_signs(encoder, &params.monotone)?;
        let unread = (0..signs.len()).filter(|&field| !is_read(encoder.position(field)));
        unread.for_each(|field| signs[field] = Constraint::Unused);
        let given = data.validation().filter(|_| params.early_stopping);
        let response = Response::new(objective, &targets, weights.as_deref());
        let features = TrainingFeatures::new(data, given, (&response, &signs), params, control)?;
        let folds = match given {
            None => {
                given_folds.map_or_else(|| folds(params, data, control), |all| Ok(all.to_vec()))?
            }
            Some(given) => {
                let (more_targets, more_weights) = weighted_targets(given, &factors)?;
                targets.extend(more_targets);
                objective.check_targets(&targets)?;
                if weights.is_some() || more_weights.is_some() {
                    let all = weights.get_or_insert_with(|| vec![1.0; rows]);
                    all.extend(more_weights.unwrap_or_else(|| vec![1.0; given.rows()]));
                }
                vec![Vec::from_iter(rows as u32..targets.len() as u32)]
            }
        };
        let mut candidates = params.candidates(
            objective,
            rows,
            folds.iter().filter(|fold| !fold.is_empty()).count(),
        );
        let monotone = features.monotone(&signs);
        for settings in &mut candidates {
            (settings.monotone, settings.keeps_scores) = (monotone.clone(), given_folds.is_some());
        }
        Ok(Self { data, params: params.clone(), features, targets, weights, folds, candidates })
    }

    /// The number of folds, and of the settings to try on the first.
    pub fn size(&self) -> (usize, usize) {
        (self.folds.len(), self.candidates.len())
    }

    pub(crate) fn run(&self, control: &Control<'_>) -> Result<Boost> {
        let (folds, candidates) = self.size();
        let mut members = Vec::new();
        if candidates > 1 {
            let matrix = self.matrix(&self.folds[0], 0, control)?;
            let trials = side_by_side(0..candidates, control, &|candidate, threads, control| {
                self.train_on(&matrix, (0, candidate), threads, control)
            })?;
            members.extend(Member::best(trials));
        }
        let chosen = members.first().map_or(0, |first| first.candidate);
        members.extend(side_by_side(members.len()..folds, control, &|fold, threads, control| {
            let matrix = self.matrix(&self.folds[fold], fold, control)?;
            self.train_on(&matrix, (fold, chosen), threads, control)
        })?);
        self.join(members, control)
    }

    /// Trains the member of one fold, with one of the candidate settings.
    pub fn train(&self, fold: usize, candidate: usize, control: &Control<'_>) -> Result<Member> {
        self.train_with((fold, candidate), rayon::current_num_threads(), control)
    }

    /// [`train`](Self::train), with work for up to `threads` threads at a time.
    pub(crate) fn train_with(
        &self,
        (fold, candidate): (usize, usize),
        threads: usize,
        control: &Control<'_>,
    ) -> Result<Member> {
        let (folds, candidates) = self.size();
        if fold >= folds || candidate >= candidates {
            return Err(Error::data("there is no such member of this fit"));
        }
        let matrix = self.matrix(&self.folds[fold], fold, control)?;
        self.train_on(&matrix, (fold, candidate), threads, control)
    }

    fn seed(&self, fold: usize) -> u64 {
        keyed(self.params.random_state, fold as u64)
    }

    fn response(&self) -> Response<'_> {
        let targets = &self.targets[..self.data.rows()];
        Response::new(self.candidates[0].objective, targets, self.weights.as_deref())
    }

    fn matrix(&self, held_out: &[u32], fold: usize, control: &Control<'_>) -> Result<CodeMatrix> {
        self.features.matrix((self.data, &|| self.response()), held_out, self.seed(fold), control)
    }

    fn train_on(
        &self,
        matrix: &CodeMatrix,
        (fold, candidate): (usize, usize),
        threads: usize,
        control: &Control<'_>,
    ) -> Result<Member> {
        let settings = Settings { seed: self.seed(fold), ..self.candidates[candidate].clone() };
        let booster =
            engine::train(&settings, self.rows(matrix, &self.folds[fold]), threads, control)?;
        Ok(Member::new(candidate, booster))
    }

    fn rows<'b>(&'b self, matrix: &'b CodeMatrix, held_out: &'b [u32]) -> Rows<'b> {
        Rows { matrix, targets: &self.targets, weights: self.weights.as_deref(), held_out }
    }

    /// A model on all rows, in place of one that kept `rounds` without this `share` of them.
    fn refit(
        &self,
        settings: &Settings,
        rounds: usize,
        share: f64,
        control: &Control<'_>,
    ) -> Result<Booster> {
        // More rows bear more rounds.
        let rounds = ((rounds as f64 / (1.0 - share)).round() as usize).clamp(1, settings.rounds);
        let (settings, matrix) =
            (Settings { rounds, ..settings.clone() }, self.matrix(&[], 0, control)?);
        engine::train(&settings, self.rows(&matrix, &[]), rayon::current_num_threads(), control)
    }

    /// Makes the model of one member for each fold.
    pub fn join(&self, mut members: Vec<Member>, control: &Control<'_>) -> Result<Boost> {
        let fits = |member: &Member| {
            let shape = (member.gains.len(), member.base.len());
            let expected = |settings: &Settings| {
                (self.features.mapper().width(), settings.objective.outputs())
            };
            self.candidates.get(member.candidate).map(expected) == Some(shape)
        };
        if members.len() != self.folds.len() || !members.iter().all(fits) {
            return Err(Error::data("these are not the members of this fit"));
        }
        let (settings, rows) = (&self.candidates[members[0].candidate], self.data.rows());
        let mut left_out = Vec::from_iter(
            self.folds.iter().enumerate().map(|(at, rows)| (&rows[..], self.seed(at))),
        );
        let held_out = self.data.describe_folds(&self.folds, control)?;
        if let [holdout] = &self.folds[..]
            && !holdout.is_empty()
            && self.targets.len() == rows
            && (rows <= MAX_REFITTED_ROWS || self.data.groups(control)?.is_time())
        {
            let share = holdout.len() as f64 / rows as f64;
            let booster = self.refit(settings, members[0].rounds(), share, control)?;
            members[0].refit(booster);
            left_out[0].0 = &[];
        }
        let loss = members.iter().map(|member| member.loss).sum::<f64>() / members.len() as f64;
        let metric = settings.objective.metric_name();
        let held_out = held_out.and_then(|rows| HeldOutScore::new(metric, loss, rows));
        let params = self.params.resolved(settings, members.len());
        let (mapper, indices) = self.features.mapper_of_members(
            (self.data, &|| self.response()),
            &left_out,
            control,
        )?;
        members
            .iter_mut()
            .zip(indices)
            .for_each(|(member, own)| member.renumber(&own, mapper.width()));
        Boost::new(self.data.encoder().clone(), params, &mapper, members, held_out)
    }
}

/// Calls `train(index, threads, control)` for each index. The threads are shared out, and only the
/// first member reports its rounds.
fn side_by_side(
    indices: Range<usize>,
    control: &Control<'_>,
    train: &(dyn Fn(usize, usize, &Control<'_>) -> Result<Member> + Sync),
) -> Result<Vec<Member>> {
    let (first, threads) =
        (indices.start, rayon::current_num_threads().div_ceil(indices.len().max(1)));
    parallel::try_map(indices, |index| match index == first {
        true => train(index, threads, control),
        false => control.silently(|control| train(index, threads, control)),
    })
}
