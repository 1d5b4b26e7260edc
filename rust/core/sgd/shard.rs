//! Distributed training by model averaging. The caller decides where each step runs.
//!
//! In a *round*, each shard trains a copy of the model on part of its rows, and the copies are
//! merged in shard order. Every step is a pure function of its arguments, so it can be retried.
#![allow(missing_docs)]

use std::sync::Arc;

use super::context::FitContext;
use super::fit::{one_pass, search};
use super::fitted::SgdModel;
use super::holdout::{MAX_MERGED_ROWS, PackedSplit, Packer, Subset, Validation, holdout_fraction};
use super::network::{Network, NetworkParams, TrainerParams};
use super::packed::PackedRows;
use super::trainer::{Checkpoint, Loss, Patience, Trainer};
use crate::data::{Encoder, HeldOutScore};
use crate::file::{Archive, Writer};
use crate::random::keyed;
use crate::{Control, Dataset, Result};

/// The fit context, holdout fraction and seed that all shards share.
#[derive(Clone)]
pub struct Plan {
    context: Arc<FitContext>,
    /// The fraction of rows that each shard holds out.
    fraction: f64,
    seed: u64,
}

impl Plan {
    pub(super) fn new(context: FitContext, settings: &TrainerParams) -> Self {
        let fraction =
            if settings.early_stopping { holdout_fraction(settings, context.rows) } else { 0.0 };
        Self { context: Arc::new(context), fraction, seed: settings.random_state }
    }

    pub fn encoder(&self) -> &Arc<Encoder> {
        &self.context.encoder
    }

    /// Packs shard number `index`, which [`encoder`](Self::encoder) has encoded.
    pub fn pack(&self, data: &Dataset<'_>, index: u64, control: &Control<'_>) -> Result<Shard> {
        let plan = Self { seed: keyed(self.seed, index), ..self.clone() };
        // Never spill here: the cluster's scheduler does that, and needs the shard's true size.
        let packer = Packer { may_spill: false, ..self.context.packer() };
        let merged = (self.fraction > 0.0).then(|| data.without_copies(MAX_MERGED_ROWS, control));
        let merged = merged.transpose()?.flatten();
        let data = merged.as_ref().unwrap_or(data);
        let holdout = data.holdout(self.fraction, keyed(plan.seed, 1), control)?;
        let PackedSplit { rows, held_out: holdout, .. } =
            packer.split(data, Some(&holdout), control)?;
        Ok(Shard { plan, rows, holdout })
    }

    fn write(&self, mut writer: Writer) -> Result<Vec<u8>> {
        self.context.write(&mut writer);
        writer.entry("plan", &(self.fraction, self.seed));
        writer.finish("plan")
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.write(Writer::default())
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::read(&Archive::open(bytes)?)
    }

    fn read(archive: &Archive<'_>) -> Result<Self> {
        let (fraction, seed) = archive.reader().entry("plan")?;
        Ok(Self { context: Arc::new(FitContext::read(&archive.reader())?), fraction, seed })
    }
}

/// One shard's packed rows.
pub struct Shard {
    plan: Plan,
    rows: PackedRows,
    holdout: PackedRows,
}

/// Which of a shard's rows a round trains on.
#[derive(Clone, Copy)]
pub enum RoundRows {
    /// The segments for round `round` of the fit, with `per_epoch` rounds in an epoch.
    Training { round: usize, per_epoch: usize },
    /// The holdout, for the last pass.
    HeldOut,
}

impl Shard {
    /// The numbers of training rows and of held-out rows.
    pub fn rows(&self) -> (usize, usize) {
        (self.rows.rows(), self.holdout.rows())
    }

    /// The size of the packed rows, in bytes.
    pub fn memory(&self) -> usize {
        (self.rows.spill.len() + self.holdout.spill.len()) as usize
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut writer = Writer::default();
        writer.scope("rows", |writer| self.rows.write(writer))?;
        writer.scope("held", |writer| self.holdout.write(writer))?;
        self.plan.write(writer)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let archive = Archive::open(bytes)?;
        let plan = Plan::read(&archive)?;
        let read = |name| {
            PackedRows::read_from(&archive.reader().scope(name), plan.context.layout.has_values)
        };
        Ok(Self { rows: read("rows")?, holdout: read("held")?, plan })
    }

    /// The untrained model. Unset hyperparameters are searched on this shard, with every tenth
    /// segment as the validation set.
    pub(super) fn initial_model<N: Network>(
        &self,
        params: &N::Params,
        control: &Control<'_>,
    ) -> Result<SgdModel<N>> {
        let (context, settings) = (&*self.plan.context, params.trainer_params());
        let sample = context.sample(&self.rows, self.plan.seed)?;
        let init = context.init(context.rows, &sample);
        let mut candidates = N::candidates(params, &init)?;
        let (valid, rest) =
            Subset::all(&self.rows).segments.iter().partition(|&segment| segment % 10 == 9);
        let [valid, rest] = [valid, rest].map(|segments| Subset { packed: &self.rows, segments });
        let stand_ins = context.masking().stand_ins();
        let validation = Validation { subset: valid, stand_ins: &stand_ins };
        let trainer = Trainer {
            validation: Some(validation).filter(|valid| valid.subset.rows() > 0),
            max_epochs: settings.max_epochs,
            early_stopping: settings.early_stopping,
            ..one_pass(rest, context.masking(), context.objective, self.plan.seed)
        };
        let params = candidates.swap_remove(search::<N>(&candidates, &init, &trainer, control)?.0);
        let network = N::new(&params, &init)?;
        Ok(context.model(params, network, Vec::new()))
    }

    /// Trains a copy of the model for one round, and reports its training loss.
    pub(super) fn train_round<N: Network>(
        &self,
        model: &SgdModel<N>,
        round_rows: RoundRows,
        control: &Control<'_>,
    ) -> Result<(SgdModel<N>, Report)> {
        let (subset, round, epoch) = match round_rows {
            RoundRows::HeldOut => (Subset::all(&self.holdout), u64::MAX, 0),
            RoundRows::Training { round, per_epoch } => {
                let mut subset = Subset::all(&self.rows);
                subset.segments.retain(|segment| segment % per_epoch == round % per_epoch);
                (subset, round as u64, round / per_epoch)
            }
        };
        let (rows, context, mut model) = (subset.rows(), &self.plan.context, model.clone());
        let trainer =
            one_pass(subset, context.masking(), context.objective, keyed(self.plan.seed, round));
        let outcome =
            trainer.run(model.network, control).map_err(|error| error.offset_epoch(epoch))?;
        model.network = outcome.network;
        Ok((model, Report { rows, loss: outcome.total_loss }))
    }

    pub(super) fn validate<N: Network>(
        &self,
        model: &SgdModel<N>,
        control: &Control<'_>,
    ) -> Result<Report> {
        let validation = Validation {
            subset: Subset::all(&self.holdout),
            stand_ins: &self.plan.context.masking().stand_ins(),
        };
        Ok(Report {
            rows: self.holdout.rows(),
            loss: validation.loss(&model.network, model.objective, false, control)?,
        })
    }
}

/// The number of rows that a shard trained or validated on, and their loss.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub struct Report {
    pub(super) rows: usize,
    loss: Loss,
}

/// The early-stopping decision after a round.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RoundOutcome {
    /// This round's model is the best so far.
    pub is_best: bool,
    /// The validation loss has stopped improving.
    pub stalled: bool,
}

/// Early stopping over rounds, by the same rule as in a local fit.
pub struct EarlyStopping {
    patience: Patience,
    /// Each round's epoch, mean training loss and mean validation loss.
    pub points: Vec<(f64, f64, Option<f64>)>,
}

impl EarlyStopping {
    /// `rows` is the number of training rows in the largest shard.
    pub fn new(rows: usize) -> Self {
        Self { patience: Patience::new(rows), points: Vec::new() }
    }

    pub fn observe(
        &mut self,
        epoch: f64,
        trained: &[Report],
        validated: &[Report],
    ) -> RoundOutcome {
        let mean = |reports: &[Report]| {
            reports.iter().fold(Loss::default(), |sum, one| sum + one.loss).mean()
        };
        let valid = validated.iter().any(|report| report.rows > 0).then(|| mean(validated));
        self.points.push((epoch, mean(trained), valid));
        let is_best = valid.is_none_or(|loss| self.patience.observe(loss, epoch));
        RoundOutcome { is_best, stalled: valid.is_some() && self.patience.check_stalled(epoch) }
    }
}

impl<N: Network> SgdModel<N> {
    pub(super) fn with_history(&self, points: &[(f64, f64, Option<f64>)]) -> Self {
        let point = |&(epoch, train, valid): &(f64, f64, Option<f64>)| Checkpoint {
            epoch,
            train_loss: self.objective.to_metric(train),
            valid_loss: valid.map(|loss| self.objective.to_metric(loss)),
        };
        let history: Vec<Checkpoint> = points.iter().map(point).collect();
        let lowest =
            history.iter().flat_map(|point| point.valid_loss).fold(f64::INFINITY, f64::min);
        let rows = "rows of each shard, at random".into();
        let held_out = HeldOutScore::new(self.objective.metric_name(), lowest, rows);
        Self { history, held_out, ..self.clone() }
    }
}
