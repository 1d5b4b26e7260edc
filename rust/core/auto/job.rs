//! The steps of a fit: ask which trials come next, run them, and join the outcomes when none is left.
//!
//! The next trials depend only on the outcomes so far, and an outcome only on the data, the
//! parameters and its trial. So threads or machines can run trials in any order, and the model is
//! the same.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::time::Instant;

use serde_json::{Value, json};

use super::background::Background;
use super::bag::{Bag, FoldModel, Scratch};
use super::blend::HeldOutRows;
use super::leaks;
use super::link::raw_of_weights;
use super::member::{Member, importances};
use super::model::Auto;
use super::params::AutoParams;
use super::standings::{Record, Standings};
use super::trial::{Fitted, Outcome, Trial};
use crate::boost::BoostJob;
use crate::data::{AbsentCategories, HeldOutScore};
use crate::error::require;
use crate::limits::check_memory;
use crate::random::keyed;
use crate::{Control, Dataset, Error, Model, Progress, Result, parallel};

/// Members may be dropped after each of this many folds.
const SCREENED_FOLDS: usize = 2;

/// A fit whose trials are still to be run.
#[doc(hidden)]
pub struct AutoJob<'a> {
    data: &'a Dataset<'a>,
    params: AutoParams,
    members: Vec<Member>,
    /// The held-out rows of each fold. Those after the dataset's own are its validation rows.
    folds: Vec<Vec<u32>>,
    held_out: HeldOutRows,
    /// Whether the holdout has the latest rows, which the members must then learn from too.
    refits: bool,
    /// What the class weights add to the raw scores.
    class_offsets: Vec<f64>,
    /// The boosted trees of all folds share their features.
    boost: OnceLock<BoostJob<'a>>,
}

impl<'a> AutoJob<'a> {
    pub fn new(params: &AutoParams, data: &'a Dataset<'a>, control: &Control<'_>) -> Result<Self> {
        let (encoder, rows) = (data.encoder(), data.rows());
        let class_offsets = match (&params.class_weight, encoder.classes()) {
            (Some(by), Some(classes)) => {
                raw_of_weights(encoder, &by.resolve(classes, &data.totals().classes)?)
            }
            (by, _) => require(by.is_none(), "class_weight", "weights", "None for regression")
                .map(|()| vec![])?,
        };
        let is_by_time = data.validation().is_none() && data.groups(control)?.is_time();
        let folds = match data.validation() {
            Some(given) => vec![Vec::from_iter(rows as u32..(rows + given.rows()) as u32)],
            None => data.folds(params.folds(rows, is_by_time), params.random_state, control)?,
        };
        let members = match folds[0].is_empty() {
            true => vec![Member::Boost],
            false => Member::for_data(data, params.effort),
        };
        let scores = folds.iter().map(Vec::len).sum::<usize>() * encoder.outputs();
        check_memory("the held-out predictions", 8.0 * scores as f64 * (members.len() + 2) as f64)?;
        let (held_out, params) = (HeldOutRows::new(data, &folds)?, params.clone());
        Ok(Self {
            data,
            params,
            members,
            folds,
            held_out,
            refits: is_by_time,
            class_offsets,
            boost: OnceLock::new(),
        })
    }

    pub(super) fn run(&self, control: &Control<'_>) -> Result<Auto> {
        let mut done = Vec::new();
        loop {
            let trials = self.next_trials(&done);
            if trials.is_empty() {
                return self.join(&done, control);
            }
            let later = self.folds.len()
                - trials.iter().filter_map(|t| t.fold).max().map_or(self.folds.len(), |f| f + 1);
            let most = done.len() + trials.len() + later * trials.len().min(self.members.len());
            let finished = AtomicUsize::new(done.len());
            let report =
                || control.report(Progress::new("model", finished.fetch_add(1, Relaxed) + 1, most));
            done.extend(
                control.silently(|silent| self.run_side_by_side(&trials, &report, silent))?,
            );
        }
    }

    /// The trials that follow these outcomes. None are left when the blend can be joined.
    pub fn next_trials(&self, done: &[Outcome]) -> Vec<Trial> {
        let standings = Standings::new(&self.held_out, &self.members, done);
        let trial = |record: &Record, fold| {
            let settings =
                record.folds.first().map_or(Value::Null, |first| first.trial.settings.clone());
            Trial { member: record.member, fold, settings }
        };
        let (finished, mut trials) = (standings.finished, Vec::new());
        if finished == self.folds.len() {
            // Boosted trees are refitted when their folds are joined.
            let is_due = |record: &Record| record.member != Member::Boost && record.refit.is_none();
            let blend = if self.refits { standings.blend(true) } else { Vec::new() };
            return blend
                .iter()
                .filter(|pair| is_due(pair.0))
                .map(|pair| trial(pair.0, None))
                .collect();
        }
        let end = if finished < SCREENED_FOLDS { finished + 1 } else { self.folds.len() };
        for record in standings.survivors() {
            if record.member == Member::Boost && finished == 0 {
                let shapes = self
                    .params
                    .boost(self.data)
                    .shapes(self.data.rows(), !self.folds[0].is_empty());
                trials.extend(
                    (0..shapes).map(|at| Trial { settings: json!(at), ..trial(record, Some(0)) }),
                );
            } else {
                trials.extend((finished..end).map(|fold| trial(record, Some(fold))));
            }
        }
        trials
    }

    /// Runs one trial, on all threads.
    pub fn run_trial(&self, trial: &Trial, control: &Control<'_>) -> Result<Outcome> {
        let is_known =
            self.members.contains(&trial.member) && trial.fold.is_none_or(|f| f < self.folds.len());
        require(is_known, "the trial", format!("{trial:?}"), "one of this fit's")?;
        self.run_side_by_side(std::slice::from_ref(trial), &|| Ok(()), control)
            .map(|mut one| one.remove(0))
    }

    /// Each thread takes the next trial when it is free. With a task for each trial, a thread that
    /// waits within one could start another, and hold both in memory.
    fn run_side_by_side(
        &self,
        trials: &[Trial],
        report: &(dyn Fn() -> Result<()> + Sync),
        control: &Control<'_>,
    ) -> Result<Vec<Outcome>> {
        let (started, first_boost) =
            (Instant::now(), trials.iter().position(|t| t.member == Member::Boost));
        first_boost.map(|_| self.boost(control)).transpose()?;
        let (shared_seconds, threads) =
            (started.elapsed().as_secs_f64(), rayon::current_num_threads());
        let (next, outcomes) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
        parallel::try_for_each(0..threads.min(trials.len()), |_| {
            loop {
                let at = next.fetch_add(1, Relaxed);
                let Some(trial) = trials.get(at) else { return Ok(()) };
                let outcome = self.timed_trial(trial, threads.div_ceil(trials.len()), control);
                let mut outcome = outcome.inspect_err(|_| next.store(trials.len(), Relaxed))?;
                outcome.seconds += if first_boost == Some(at) { shared_seconds } else { 0.0 };
                outcomes.lock().expect("pushing doesn't panic").push((at, outcome));
                report().inspect_err(|_| next.store(trials.len(), Relaxed))?;
            }
        })?;
        let mut outcomes = outcomes.into_inner().expect("pushing doesn't panic");
        outcomes.sort_by_key(|pair| pair.0);
        Ok(outcomes.into_iter().map(|pair| pair.1).collect())
    }

    fn boost(&self, control: &Control<'_>) -> Result<&BoostJob<'a>> {
        if let Some(job) = self.boost.get() {
            return Ok(job);
        }
        let job =
            BoostJob::on_folds(&self.params.boost(self.data), self.data, &self.folds, control)?;
        Ok(self.boost.get_or_init(|| job))
    }

    fn timed_trial(&self, trial: &Trial, threads: usize, control: &Control<'_>) -> Result<Outcome> {
        let (started, mut trial) = (Instant::now(), trial.clone());
        let (fitted, raw) = match trial.member {
            Member::Boost => {
                let at = (trial.fold.unwrap_or(0), trial.settings.as_u64().unwrap_or(0) as usize);
                let mut member = self.boost(control)?.train_with(at, threads, control)?;
                let raw = std::mem::take(&mut member.scores);
                (Fitted::Boost(member), raw)
            }
            _ => match self.fit_member(&trial, control) {
                Ok((model, raw)) => {
                    trial.settings = model.model.params();
                    (Fitted::Model(model), raw)
                }
                Err(error @ (Error::Diverged { .. } | Error::Data { .. })) => {
                    (Fitted::Failed(error.to_string()), Vec::new())
                }
                Err(error) => return Err(error),
            },
        };
        let (deviations, seconds) =
            (self.held_out.deviations(&raw), started.elapsed().as_secs_f64());
        Ok(Outcome { trial, fitted, deviations, seconds })
    }

    /// A member's model, and its raw scores on the rows of its fold.
    fn fit_member(&self, trial: &Trial, control: &Control<'_>) -> Result<(FoldModel, Vec<f64>)> {
        let fold = trial.fold.filter(|_| self.data.validation().is_none());
        let (part, absent) =
            fold.map(|f| self.data.without(&self.folds[f], control)).transpose()?.unzip();
        let data = part.as_ref().unwrap_or(self.data);
        let seed = keyed(
            keyed(self.params.random_state, trial.member as u64),
            trial.fold.unwrap_or(0) as u64,
        );
        let params = self.params.clone().random_state(seed);
        let model =
            trial.member.fit((&params, &trial.settings), (data, self.folds.len()), control)?;
        let model = FoldModel { model, absent: absent.unwrap_or_default() };
        let (mut raw, mut scratch, width) =
            (Vec::new(), Scratch::default(), self.held_out.constant.len());
        data.validation().into_iter().try_for_each(|held_out| {
            held_out.for_each_block(|first, block| {
                raw.resize((first + block.rows()) * width, 0.0);
                model.add_raw(
                    &block.features,
                    (trial.member, 1.0),
                    &mut scratch,
                    &mut raw[first * width..],
                );
                control.check()
            })
        })?;
        match raw.iter().any(|score| score.is_nan()) {
            true => Err(Error::data("some of its predictions are not numbers")),
            false => Ok((model, raw)),
        }
    }

    fn bag(&self, record: &Record, weight: f64, control: &Control<'_>) -> Result<Bag> {
        let (mut models, mut boosted) = (Vec::new(), Vec::new());
        for outcome in record.refit.map_or_else(|| record.folds.clone(), |refit| vec![refit]) {
            match &outcome.fitted {
                Fitted::Boost(member) => boosted.push(member.clone()),
                Fitted::Model(model) => models.push(model.clone()),
                Fitted::Failed(_) => {}
            }
        }
        if record.member == Member::Boost {
            let model = Model::new(self.boost(control)?.join(boosted, control)?);
            models.push(FoldModel { model, absent: AbsentCategories::default() });
        }
        Ok(Bag { member: record.member, weight, models })
    }

    /// Makes the model, once [`next_trials`](Self::next_trials) gives none.
    pub fn join(&self, done: &[Outcome], control: &Control<'_>) -> Result<Auto> {
        let (encoder, standings) =
            (self.data.encoder(), Standings::new(&self.held_out, &self.members, done));
        require(
            standings.finished == self.folds.len(),
            "the outcomes",
            done.len(),
            "those of all trials",
        )?;
        let blend = standings.blend(self.refits);
        let bags = blend.iter().map(|&(record, weight)| self.bag(record, weight, control));
        let bags: Vec<Bag> = bags.collect::<Result<_>>()?;

        let total: f64 = bags.iter().map(|bag| bag.weight).sum();
        let mut offsets =
            Vec::from_iter(self.held_out.constant.iter().map(|raw| (1.0 - total) * raw));
        offsets.iter_mut().zip(&self.class_offsets).for_each(|(sum, offset)| *sum += offset);
        let mut shares = vec![0.0; encoder.primary_width()];
        for (bag, model) in bags.iter().flat_map(|bag| bag.models.iter().map(move |one| (bag, one)))
        {
            let own = shares.iter_mut().zip(importances(&model.model)?);
            own.for_each(|(sum, (_, share))| *sum += bag.model_weight() / total * share);
        }

        let mut warnings = leaks::warnings(self.data, &shares, self.params.random_state, control)?;
        for Outcome { trial, fitted, .. } in done {
            if let Fitted::Failed(reason) = fitted {
                warnings.push(format!("the member {} is left out: {reason}", trial.member.name()));
            }
        }
        warnings.dedup();
        let (loss, leaderboard) = standings.leaderboard(&blend);
        let rows = self.data.describe_folds(&self.folds, control)?;
        Ok(Auto {
            encoder: encoder.clone(),
            params: self.params.clone(),
            background: Background::new(self.data, self.params.random_state, control)?,
            held_out: rows
                .and_then(|rows| HeldOutScore::new(self.held_out.metric_name(), loss, rows)),
            importances: shares,
            offsets,
            bags,
            leaderboard,
            warnings,
        })
    }
}
