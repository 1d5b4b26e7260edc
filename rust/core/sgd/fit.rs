//! The steps of `fit`, and of a first `partial_fit`.
//!
//! 1. Unless the dataset has validation rows, merge the copies of a row and hold some rows out.
//! 2. Search the unset hyperparameters: each candidate gets a short trial fit on one thread.
//! 3. Train the best candidate with early stopping, and keep its best state.
//! 4. Learn from the holdout too: in one last pass, or with `validate_by` in a refit on all rows.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::context::FitContext;
use super::fitted::SgdModel;
use super::holdout::{MAX_MERGED_ROWS, PackedSplit, Subset, Validation, holdout_fraction};
use super::importances::MIN_FIT_ROWS;
use super::network::{InitContext, Network, NetworkParams};
use super::objective::Objective;
use super::packed::UnseenMasking;
use super::statistics::Statistics;
use super::trainer::{Checkpoint, Outcome, Trainer};
use crate::data::{Grouping, HeldOutScore};
use crate::random::keyed;
use crate::{Control, Dataset, Error, Progress, Result, parallel};

/// Epochs of `trial_rows` rows for each trial of the search. Smaller data gets more epochs.
const TRIAL_EPOCHS: usize = 4;
/// Above this many features times outputs, trials run one at a time to bound the memory.
const MAX_PARALLEL_SEARCH_FEATURES: usize = 500_000;
/// A first `partial_fit` on fewer rows skips the search and takes the safest candidate, since so
/// few rows say little about the rest of the stream.
const MIN_STREAM_SEARCH_ROWS: usize = 20_000;
/// See [`epochs_within_drift`].
const DRIFT_TOLERANCE: f64 = 0.1;

/// A trainer for one epoch, with no validation.
pub(super) fn one_pass<'a>(
    rows: Subset<'a>,
    masking: UnseenMasking<'a>,
    objective: Objective,
    seed: u64,
) -> Trainer<'a> {
    Trainer {
        rows,
        validation: None,
        masking,
        objective,
        seed,
        max_epochs: 1,
        early_stopping: false,
        serial: false,
        loss_only: false,
        half_life: None,
    }
}

/// The hyperparameter search: returns the index of the candidate with the lowest validation loss.
/// If its trial equals the full run of `trainer`, also returns its outcome, to save a refit.
pub(super) fn search<N: Network>(
    candidates: &[N::Params],
    init: &InitContext<'_>,
    trainer: &Trainer<'_>,
    control: &Control<'_>,
) -> Result<(usize, Option<Outcome<N>>)> {
    let Some(validation) = trainer.validation.as_ref().filter(|_| candidates.len() > 1) else {
        return Ok((0, None));
    };
    let rows = N::trial_rows(&candidates[0], init);
    let (subset, valid) =
        (trainer.rows.subsample(rows), validation.subset.subsample((rows / 4).max(2_000)));
    let all_rows = subset.rows() == trainer.rows.rows() && valid.rows() == validation.subset.rows();
    let side_by_side =
        init.shape.features() * init.base_scores.len() <= MAX_PARALLEL_SEARCH_FEATURES;
    let trial = Trainer {
        max_epochs: trainer
            .max_epochs
            .min(rows.saturating_mul(TRIAL_EPOCHS).div_ceil(subset.rows())),
        rows: subset,
        validation: Some(Validation { subset: valid, ..validation.clone() }),
        serial: side_by_side,
        loss_only: !all_rows,
        ..trainer.clone()
    };
    let is_full_run = |outcome: &Outcome<N>| {
        all_rows && (outcome.stalled || trial.max_epochs == trainer.max_epochs)
    };
    let (init, finished) = (InitContext { rows: trial.rows.rows(), ..*init }, AtomicUsize::new(0));
    let best = Mutex::new((f64::INFINITY, usize::MAX, None));
    let run = |(index, params): (usize, &N::Params)| {
        let outcome = match control.silently(|control| trial.run(N::new(params, &init)?, control)) {
            Err(Error::Diverged { .. }) => None,
            other => Some(other?),
        };
        let done = finished.fetch_add(1, Ordering::Relaxed) + 1;
        control.report(Progress::new("settings tried", done, candidates.len()))?;
        let loss = outcome.as_ref().map_or(f64::INFINITY, |outcome| outcome.loss);
        let mut best = best.lock().expect("comparing losses doesn't panic");
        if (loss, index) < (best.0, best.1) {
            *best = (loss, index, outcome.filter(is_full_run));
        }
        Ok(())
    };
    if side_by_side {
        parallel::try_for_each(candidates.iter().enumerate(), run)?;
    } else {
        candidates.iter().enumerate().try_for_each(run)?;
    }
    let (_, index, outcome) = best.into_inner().expect("comparing losses doesn't panic");
    Ok((index, outcome))
}

/// Fits a model. With `streaming`, this is the first `partial_fit`: one epoch over all rows.
pub(crate) fn fit<N: Network>(
    params: &N::Params,
    data: &Dataset<'_>,
    streaming: bool,
    control: &Control<'_>,
) -> Result<SgdModel<N>> {
    let settings = params.trainer_params();
    let eval_set = data.validation().filter(|_| !streaming);
    let early_stopping = settings.early_stopping && !streaming;
    let merges = early_stopping && eval_set.is_none();
    let merged =
        merges.then(|| data.without_copies(MAX_MERGED_ROWS, control)).transpose()?.flatten();
    let data = merged.as_ref().unwrap_or(data);
    let statistics = Statistics::of(data, control)?;
    let context = FitContext::new(&settings, data.encoder(), &statistics)?;
    let (seed, packer, masking) = (settings.random_state, context.packer(), context.masking());
    let too_few = streaming && (data.rows() < MIN_STREAM_SEARCH_ROWS || data.has_too_few_groups());
    let fraction = holdout_fraction(&settings, data.rows());
    let holdout = (eval_set.is_none() && !too_few)
        .then(|| data.holdout(fraction, keyed(seed, 1), control))
        .transpose()?;
    let grouping = holdout.as_ref().map_or(&Grouping::Rows, |holdout| holdout.grouping());
    let PackedSplit { mut rows, held_out, is_trained } =
        packer.split(data, holdout.as_ref(), control)?;
    let valid_rows = eval_set.map_or(Ok(held_out), |eval_set| packer.pack(eval_set, control))?;
    let stand_ins = eval_set.is_none().then(|| masking.stand_ins(is_trained.as_deref()));

    let sample = context.sample(&rows, seed)?;
    let init = context.init(rows.rows(), &sample);
    let mut candidates = N::candidates(params, &init)?;
    let max_epochs = if streaming { 1 } else { settings.max_epochs };
    let validation =
        Validation { subset: Subset::all(&valid_rows), stand_ins: &stand_ins.unwrap_or_default() };
    let validation = Some(validation).filter(|_| valid_rows.rows() > 0);
    let trainer = Trainer {
        validation,
        max_epochs,
        early_stopping,
        ..one_pass(Subset::all(&rows), masking, context.objective, seed)
    };
    let (best, outcome) = search::<N>(&candidates, &init, &trainer, control)?;
    let params = candidates.swap_remove(best);

    let held_out = eval_set.is_none() && valid_rows.rows() > 0;
    let Outcome { mut network, history, loss, mut best_epoch, .. } = match outcome {
        // Without early stopping, only the search needed the holdout, so train on all rows.
        _ if held_out && !early_stopping => {
            drop(trainer);
            rows.extend_from(&valid_rows)?;
            let trainer = Trainer {
                max_epochs,
                ..one_pass(Subset::all(&rows), masking, context.objective, seed)
            };
            trainer.run(N::new(&params, &InitContext { rows: rows.rows(), ..init })?, control)?
        }
        Some(outcome) => outcome,
        None => trainer.run(N::new(&params, &init)?, control)?,
    };
    // Whole groups and periods have features of their own, which one pass would leave undertrained.
    if held_out && early_stopping && grouping.is_by_column() {
        if let Grouping::Time(_) = grouping {
            best_epoch += epochs_within_drift(&history);
        }
        rows.extend_from(&valid_rows)?;
        let all = one_pass(Subset::all(&rows), masking, context.objective, seed);
        drop(network);
        network = N::new(&params, &InitContext { rows: rows.rows(), ..init })?;
        network = all.refit(network, best_epoch, control)?;
    }
    // After a refit by time, this pass adapts the model to the latest rows.
    if held_out && early_stopping && !matches!(grouping, Grouping::Column(_)) {
        let last = one_pass(Subset::all(&valid_rows), masking, context.objective, keyed(seed, 2));
        network = control.silently(|control| last.run(network, control))?.network;
    }
    let validated = match eval_set {
        Some(_) => "the validation rows".into(),
        None => grouping.describe_holdout(valid_rows.rows() as f64 / data.rows() as f64),
    };
    let objective = context.objective;
    let held_out = HeldOutScore::new(objective.metric_name(), objective.to_metric(loss), validated);
    let trained = history.last().map_or(0.0, |last| last.epoch) * rows.rows() as f64;
    let model = SgdModel { held_out, ..context.model(params, network, history) };
    model.with_importances(&rows, (trained as usize).max(MIN_FIT_ROWS), seed, control)
}

/// How many epochs after the best checkpoint the last one came that was about as good.
///
/// Where the latest rows differ from the earlier ones, much of their loss is beyond the model, and
/// its lowest point comes early by chance. So losses count as equal if they differ by a small share
/// of the gap between the best validation loss and the training loss. Without drift, that gap is slight.
pub(super) fn epochs_within_drift(history: &[Checkpoint]) -> f64 {
    let loss = |point: &Checkpoint| point.valid_loss.unwrap_or(f64::INFINITY);
    let Some(best) = history.iter().min_by(|a, b| loss(a).total_cmp(&loss(b))) else { return 0.0 };
    let limit = loss(best) + DRIFT_TOLERANCE * (loss(best) - best.train_loss).max(0.0);
    history.iter().rfind(|point| loss(point) <= limit).map_or(0.0, |last| last.epoch - best.epoch)
}
