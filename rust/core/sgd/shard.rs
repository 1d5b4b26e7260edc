//! Training in shards, by rounds. Whoever calls these decides where each one runs.
//!
//! In a round, each shard trains a copy of the model on a stretch of its rows, and the copies are
//! merged in the order of the shards. Every step is a pure function of its arguments.
#![allow(missing_docs)]

use std::sync::Arc;

use super::context::Ground;
use super::fit::{one_pass, race};
use super::fitted::Machine;
use super::holdout::{Packer, Part, Validation, holdout_share};
use super::network::{Network, NetworkParams, Schedule};
use super::packed::Packed;
use super::trainer::{Checkpoint, Loss, Patience, Trainer};
use crate::data::Encoder;
use crate::file::{Archive, Writer};
use crate::random::keyed;
use crate::{Control, Dataset, Result};

/// What all shards agree on before they are packed.
#[derive(Clone)]
pub struct Plan {
    ground: Arc<Ground>,
    /// The share of rows that each shard holds out.
    share: f64,
    seed: u64,
}

impl Plan {
    pub(super) fn new(ground: Ground, schedule: &Schedule) -> Self {
        let share =
            if schedule.early_stopping { holdout_share(schedule, ground.rows) } else { 0.0 };
        Self { ground: Arc::new(ground), share, seed: schedule.random_state }
    }

    pub fn encoder(&self) -> &Arc<Encoder> {
        &self.ground.encoder
    }

    /// Packs shard number `index`, which [`encoder`](Self::encoder) has encoded.
    pub fn pack(&self, data: &Dataset<'_>, index: u64, control: &Control<'_>) -> Result<Shard> {
        let plan = Self { seed: keyed(self.seed, index), ..self.clone() };
        // A cluster's scheduler decides what stays in memory, and must see a shard's true size.
        let [rows, held] = Packer { may_spill: false, ..self.ground.packer() }
            .pack(data, self.share, plan.seed, control)?;
        Ok(Shard { plan, rows, held })
    }

    fn write(&self, mut writer: Writer) -> Result<Vec<u8>> {
        self.ground.write(&mut writer);
        writer.entry("plan", &(self.share, self.seed));
        writer.finish("plan")
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.write(Writer::default())
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::read(&Archive::open(bytes)?)
    }

    fn read(archive: &Archive<'_>) -> Result<Self> {
        let (share, seed) = archive.reader().entry("plan")?;
        Ok(Self { ground: Arc::new(Ground::read(&archive.reader())?), share, seed })
    }
}

/// One shard's packed rows.
pub struct Shard {
    plan: Plan,
    rows: Packed,
    held: Packed,
}

/// The rows that a round learns.
#[derive(Clone, Copy)]
pub enum Stretch {
    /// Round number `round` of the whole fit, where an epoch has `per_epoch`.
    Training {
        round: usize,
        per_epoch: usize,
    },
    HeldOut,
}

impl Shard {
    /// The rows to train on, and those held out.
    pub fn rows(&self) -> (usize, usize) {
        (self.rows.rows(), self.held.rows())
    }

    /// The bytes that it keeps in memory.
    pub fn memory(&self) -> usize {
        (self.rows.tape.len() + self.held.tape.len()) as usize
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut writer = Writer::default();
        writer.scope("rows", |writer| self.rows.write(writer))?;
        writer.scope("held", |writer| self.held.write(writer))?;
        self.plan.write(writer)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let archive = Archive::open(bytes)?;
        let plan = Plan::read(&archive)?;
        let read =
            |name| Packed::read_from(&archive.reader().scope(name), plan.ground.layout.has_values);
        Ok(Self { rows: read("rows")?, held: read("held")?, plan })
    }

    /// The untrained model. Open settings are raced on this shard, a tenth of which validates.
    pub(super) fn begin<N: Network>(
        &self,
        params: &N::Params,
        control: &Control<'_>,
    ) -> Result<Machine<N>> {
        let (ground, schedule) = (&*self.plan.ground, params.schedule());
        let sample = ground.sample(&self.rows, self.plan.seed)?;
        let start = ground.start(ground.rows, &sample);
        let mut candidates = N::candidates(params, &start)?;
        let (valid, rest) =
            Part::all(&self.rows).segments.iter().partition(|&segment| segment % 10 == 9);
        let [valid, rest] = [valid, rest].map(|segments| Part { packed: &self.rows, segments });
        let validation = Validation { part: valid, dropout: Some(ground.dropout()) };
        let trainer = Trainer {
            validation: Some(validation).filter(|valid| valid.part.rows() > 0),
            max_epochs: schedule.max_epochs,
            early_stopping: schedule.early_stopping,
            ..one_pass(rest, ground.dropout(), ground.link, self.plan.seed)
        };
        let params = candidates.swap_remove(race::<N>(&candidates, &start, &trainer, control)?.0);
        let network = N::new(&params, &start)?;
        Ok(ground.machine(params, network, Vec::new()))
    }

    /// The model after a stretch of this shard, and its loss on the way.
    pub(super) fn learn<N: Network>(
        &self,
        model: &Machine<N>,
        stretch: Stretch,
        control: &Control<'_>,
    ) -> Result<(Machine<N>, Report)> {
        let (part, round, epoch) = match stretch {
            Stretch::HeldOut => (Part::all(&self.held), u64::MAX, 0),
            Stretch::Training { round, per_epoch } => {
                let mut part = Part::all(&self.rows);
                part.segments.retain(|segment| segment % per_epoch == round % per_epoch);
                (part, round as u64, round / per_epoch)
            }
        };
        let (rows, ground, mut model) = (part.rows(), &self.plan.ground, model.clone());
        let trainer = one_pass(part, ground.dropout(), ground.link, keyed(self.plan.seed, round));
        let outcome =
            trainer.run(model.network, control).map_err(|error| error.epochs_later(epoch))?;
        model.network = outcome.network;
        Ok((model, Report { rows, loss: outcome.trained }))
    }

    pub(super) fn validate<N: Network>(
        &self,
        model: &Machine<N>,
        control: &Control<'_>,
    ) -> Result<Report> {
        let validation =
            Validation { part: Part::all(&self.held), dropout: Some(self.plan.ground.dropout()) };
        Ok(Report {
            rows: self.held.rows(),
            loss: validation.loss(&model.network, model.link, false, control)?,
        })
    }
}

/// How many rows a shard learned or validated, and their loss.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub struct Report {
    pub(super) rows: usize,
    loss: Loss,
}

/// What to do after a round.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Verdict {
    /// This round's model is the best so far.
    pub is_best: bool,
    /// Validation has stalled.
    pub stalled: bool,
}

/// Judges round after round, as the local trainer judges its checkpoints.
pub struct Referee {
    patience: Patience,
    /// Each round's epoch and mean losses.
    pub points: Vec<(f64, f64, Option<f64>)>,
}

impl Referee {
    /// For shards of which the largest trains on `rows`.
    pub fn new(rows: usize) -> Self {
        Self { patience: Patience::new(rows), points: Vec::new() }
    }

    pub fn observe(&mut self, epoch: f64, trained: &[Report], validated: &[Report]) -> Verdict {
        let mean = |reports: &[Report]| {
            reports.iter().fold(Loss::default(), |sum, one| sum + one.loss).mean()
        };
        let valid = validated.iter().any(|report| report.rows > 0).then(|| mean(validated));
        self.points.push((epoch, mean(trained), valid));
        let is_best = valid.is_none_or(|loss| self.patience.observe(loss, epoch));
        Verdict { is_best, stalled: valid.is_some() && self.patience.ran_out(epoch) }
    }
}

impl<N: Network> Machine<N> {
    pub(super) fn with_history(&self, points: &[(f64, f64, Option<f64>)]) -> Self {
        let point = |&(epoch, train, valid): &(f64, f64, Option<f64>)| Checkpoint {
            epoch,
            train_loss: self.link.reported(train),
            valid_loss: valid.map(|loss| self.link.reported(loss)),
        };
        Self { history: points.iter().map(point).collect(), ..self.clone() }
    }
}
