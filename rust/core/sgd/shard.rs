//! Distributed training. The caller decides where each step runs.
//!
//! In a *round*, each shard trains a copy of the model on part of its rows, and the
//! [changes](super::changes) are merged. Every step is a pure function of its arguments, so it can be retried.
#![allow(missing_docs)]

use std::sync::Arc;

use super::changes::difference;
use super::context::FitContext;
use super::fit::{one_pass, search};
use super::fitted::SgdModel;
use super::holdout::{MAX_MERGED_ROWS, PackedSplit, Packer, Subset, Validation, holdout_fraction};
use super::importances::MIN_FIT_ROWS;
use super::network::{Network, NetworkParams, TrainerParams};
use super::packed::PackedRows;
use super::patience::{Patience, StoppingRule};
use super::rounds::{EarlyStopping, Report};
use super::summary::key_samples;
use super::trainer::Trainer;
use crate::data::{Encoder, Grouping, SharedHoldout};
use crate::file::{Archive, Writer};
use crate::random::keyed;
use crate::{Control, Dataset, Encoding, Result};

/// The search validates on a shard's part of a shared holdout if that has this many rows.
const MIN_SEARCH_ROWS: usize = 100;

/// The fit context, holdout and seed that all shards share.
#[derive(Clone)]
pub struct Plan {
    context: Arc<FitContext>,
    /// The fraction of rows that each shard holds out.
    fraction: f64,
    /// With `validate_by`, the rule that replaces each shard's own.
    shared: Option<Arc<SharedHoldout>>,
    seed: u64,
    stopping: StoppingRule,
}

impl Plan {
    pub(super) fn new(
        context: FitContext,
        (settings, stopping): (&TrainerParams, StoppingRule),
        summaries: &[&[u8]],
        encoding: &Encoding,
    ) -> Result<Self> {
        let fraction =
            if settings.early_stopping { holdout_fraction(settings, context.rows) } else { 0.0 };
        let seed = settings.random_state;
        let share = |name: &String| {
            SharedHoldout::new(name, &key_samples(summaries)?, fraction, keyed(seed, 1))
        };
        let shared = encoding.validate_by.as_ref().filter(|_| fraction > 0.0).map(share);
        let shared = shared.transpose()?.map(Arc::new);
        Ok(Self { context: Arc::new(context), fraction, shared, seed, stopping })
    }

    /// Whether the model is refitted on all rows after early stopping, and whether it then makes
    /// a last pass on the held-out rows. These are the steps of a local fit.
    pub fn last_steps(&self) -> (bool, bool) {
        let grouping = self.shared.as_ref().map(|shared| &shared.grouping);
        (grouping.is_some(), !matches!(grouping, Some(Grouping::Column(_))))
    }

    /// Says how the held-out rows, which are this share of all, were chosen.
    pub fn describe_holdout(&self, share: f64) -> String {
        self.shared.as_ref().map_or(&Grouping::Rows, |own| &own.grouping).describe_holdout(share)
    }

    /// Early stopping for this many training rows in all shards.
    pub fn early_stopping(&self, rows: usize) -> EarlyStopping {
        EarlyStopping { patience: Patience::new(rows, self.stopping), points: Vec::new() }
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
        let holdout = match &self.shared {
            Some(shared) => shared.of(data, control)?,
            None => data.holdout(self.fraction, keyed(plan.seed, 1), control)?,
        };
        let PackedSplit { rows, held_out: holdout, is_trained } =
            packer.split(data, Some(&holdout), control)?;
        let trained = is_trained.filter(|_| self.shared.is_some()).into_iter().flatten();
        Ok(Shard { plan, rows, holdout, trained: trained.map(u8::from).collect() })
    }

    fn write(&self, mut writer: Writer) -> Result<Vec<u8>> {
        self.context.write(&mut writer);
        writer.entry("plan", &(self.fraction, self.shared.as_deref(), self.seed, self.stopping));
        writer.finish("plan")
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.write(Writer::default())
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::read(&Archive::open(bytes)?)
    }

    fn read(archive: &Archive<'_>) -> Result<Self> {
        let (fraction, shared, seed, stopping): (_, Option<_>, _, _) =
            archive.reader().entry("plan")?;
        let context = Arc::new(FitContext::read(&archive.reader())?);
        Ok(Self { context, fraction, shared: shared.map(Arc::new), seed, stopping })
    }
}

/// One shard's packed rows.
pub struct Shard {
    plan: Plan,
    rows: PackedRows,
    holdout: PackedRows,
    trained: Vec<u8>,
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

    /// With a shared holdout, 1 for each feature that a training row has, and else nothing.
    pub fn trained_features(&self) -> &[u8] {
        &self.trained
    }

    /// This shard with all its rows for training.
    pub fn without_holdout(&self) -> Result<Self> {
        let empty = || PackedRows::new(usize::MAX, self.plan.context.layout.has_values);
        let mut rows = empty();
        rows.extend_from(&self.rows)?;
        rows.extend_from(&self.holdout)?;
        Ok(Self { plan: self.plan.clone(), rows, holdout: empty(), trained: Vec::new() })
    }

    fn stand_ins(&self, trained: &[u8]) -> Vec<u32> {
        let is_trained = Vec::from_iter(trained.iter().map(|&flag| flag != 0));
        let context = &self.plan.context;
        let is_known = is_trained.len() == context.layout.features();
        context.masking().stand_ins(is_known.then_some(&is_trained))
    }

    /// The size of the packed rows, in bytes.
    pub fn memory(&self) -> usize {
        (self.rows.spill.len() + self.holdout.spill.len()) as usize
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut writer = Writer::default();
        writer.scope("rows", |writer| self.rows.write(writer))?;
        writer.scope("held", |writer| self.holdout.write(writer))?;
        writer.array("trained", &self.trained);
        self.plan.write(writer)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let archive = Archive::open(bytes)?;
        let plan = Plan::read(&archive)?;
        let read = |name| {
            PackedRows::read_from(&archive.reader().scope(name), plan.context.layout.has_values)
        };
        let trained = archive.reader().array("trained")?;
        Ok(Self { rows: read("rows")?, holdout: read("held")?, trained, plan })
    }

    /// The untrained model. Unset hyperparameters are searched on this shard. The validation set is
    /// its part of a shared holdout, or else every tenth segment.
    pub(super) fn initial_model<N: Network>(
        &self,
        params: &N::Params,
        control: &Control<'_>,
    ) -> Result<SgdModel<N>> {
        let (context, settings) = (&*self.plan.context, params.trainer_params());
        let sample = context.sample(&self.rows, self.plan.seed)?;
        let init = context.init(context.rows, &sample);
        let mut candidates = N::candidates(params, &init)?;
        let (valid, rest, trained) =
            if self.plan.shared.is_some() && self.holdout.rows() >= MIN_SEARCH_ROWS {
                (Subset::all(&self.holdout), Subset::all(&self.rows), &self.trained[..])
            } else {
                let (valid, rest) =
                    Subset::all(&self.rows).segments.iter().partition(|&segment| segment % 10 == 9);
                let subset = |segments| Subset { packed: &self.rows, segments };
                (subset(valid), subset(rest), &[][..])
            };
        let stand_ins = self.stand_ins(trained);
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

    /// Trains a copy of the model for one round. Returns its changes in each of `partitions`, and
    /// its training loss.
    pub(super) fn train_round<N: Network>(
        &self,
        model: &SgdModel<N>,
        (round_rows, partitions): (RoundRows, usize),
        control: &Control<'_>,
    ) -> Result<(Vec<Vec<u8>>, Report)> {
        let (subset, round, epoch) = match round_rows {
            RoundRows::HeldOut => (Subset::all(&self.holdout), u64::MAX, 0),
            RoundRows::Training { round, per_epoch } => {
                let mut subset = Subset::all(&self.rows);
                subset.segments.retain(|segment| segment % per_epoch == round % per_epoch);
                (subset, round as u64, round / per_epoch)
            }
        };
        let (rows, context) = (subset.rows(), &self.plan.context);
        let trainer =
            one_pass(subset, context.masking(), context.objective, keyed(self.plan.seed, round));
        let outcome = trainer.run(model.network.clone(), control);
        let outcome = outcome.map_err(|error| error.offset_epoch(epoch))?;
        let changes = difference(&model.network, &outcome.network, partitions);
        Ok((changes, Report { rows, loss: outcome.total_loss }))
    }

    /// The model with importances that are measured on this shard's rows.
    pub(super) fn with_importances<N: Network>(
        &self,
        model: &SgdModel<N>,
        control: &Control<'_>,
    ) -> Result<SgdModel<N>> {
        let trained = self.plan.context.rows.max(MIN_FIT_ROWS);
        model.clone().with_importances(&self.rows, trained, self.plan.seed, control)
    }

    pub(super) fn validate<N: Network>(
        &self,
        model: &SgdModel<N>,
        trained: &[u8],
        control: &Control<'_>,
    ) -> Result<Report> {
        let validation =
            Validation { subset: Subset::all(&self.holdout), stand_ins: &self.stand_ins(trained) };
        Ok(Report {
            rows: self.holdout.rows(),
            loss: validation.loss(&model.network, model.objective, false, control)?,
        })
    }
}
