//! A whole fit, and one more pass for `partial_fit`.
//!
//! 1. The rows are packed, and some are held out unless the dataset has validation rows.
//! 2. Settings that were left open are raced: each is a short fit of its own, on one thread.
//! 3. The winner trains until its validation loss stalls, and its best state is kept.
//! 4. The rows that were held out are learned last.

use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::context::Ground;
use super::fitted::Machine;
use super::holdout::{Packer, Part, Validation, dropout_chances, holdout_share};
use super::network::{Network, NetworkParams, Shape, Start};
use super::objective::Link;
use super::packed::Dropout;
use super::statistics::Statistics;
use super::trainer::{Checkpoint, Outcome, Trainer};
use crate::random::keyed;
use crate::{Control, Dataset, Error, Progress, Result};

/// A runner of a race gets this many epochs of `race_rows`, or as much work in more, shorter ones.
const RACE_EPOCHS: usize = 4;
/// Larger networks race one after another, so that memory holds one of them at a time.
const FEATURES_SIDE_BY_SIDE: usize = 500_000;
/// A first `partial_fit` on fewer rows takes the safest setting: they say too little of the stream.
const ROWS_TO_RACE_A_STREAM: usize = 20_000;

/// One pass over some rows, with no validation.
pub(super) fn one_pass<'a>(
    rows: Part<'a>,
    dropout: Dropout<'a>,
    link: Link,
    seed: u64,
) -> Trainer<'a> {
    Trainer {
        rows,
        validation: None,
        dropout,
        link,
        seed,
        max_epochs: 1,
        early_stopping: false,
        serial: false,
        hasty: false,
    }
}

/// Picks the candidate with the lowest validation loss. If its run was the very one that `trainer`
/// describes, that comes back too.
pub(super) fn race<N: Network>(
    candidates: &[N::Params],
    start: &Start<'_>,
    trainer: &Trainer<'_>,
    control: &Control<'_>,
) -> Result<(usize, Option<Outcome<N>>)> {
    let Some(validation) = trainer.validation.as_ref().filter(|_| candidates.len() > 1) else {
        return Ok((0, None));
    };
    let rows = N::race_rows(&candidates[0], start);
    let (part, valid) = (trainer.rows.about(rows), validation.part.about((rows / 4).max(2_000)));
    let all_rows = part.rows() == trainer.rows.rows() && valid.rows() == validation.part.rows();
    let side_by_side = start.shape.features() * start.priors.len() <= FEATURES_SIDE_BY_SIDE;
    let heat = Trainer {
        max_epochs: trainer.max_epochs.min(rows.saturating_mul(RACE_EPOCHS).div_ceil(part.rows())),
        rows: part,
        validation: Some(Validation { part: valid, ..validation.clone() }),
        serial: side_by_side,
        hasty: !all_rows,
        ..trainer.clone()
    };
    let whole = |outcome: &Outcome<N>| {
        all_rows && (outcome.stalled || heat.max_epochs == trainer.max_epochs)
    };
    let (start, finished) = (Start { rows: heat.rows.rows(), ..*start }, AtomicUsize::new(0));
    let run = |(index, params): (usize, &N::Params)| {
        let outcome = match control.silently(|control| heat.run(N::new(params, &start)?, control)) {
            Err(Error::Diverged { .. }) => None,
            other => Some(other?),
        };
        let done = finished.fetch_add(1, Ordering::Relaxed) + 1;
        control.report(Progress::new("settings tried", done, candidates.len()))?;
        let loss = outcome.as_ref().map_or(f64::INFINITY, |outcome| outcome.loss);
        Ok((loss, index, outcome.filter(whole)))
    };
    let better =
        |a: (f64, usize, _), b: (f64, usize, _)| Ok(if (b.0, b.1) < (a.0, a.1) { b } else { a });
    let nobody = || (f64::INFINITY, usize::MAX, None);
    let (_, index, outcome) = if side_by_side {
        candidates.par_iter().enumerate().with_max_len(1).map(run).try_reduce(nobody, better)
    } else {
        candidates.iter().enumerate().try_fold(nobody(), |best, next| better(best, run(next)?))
    }?;
    Ok((index, outcome))
}

/// `streaming` makes it the first `partial_fit`: one pass, over every row.
pub(crate) fn fit<N: Network>(
    params: &N::Params,
    data: &Dataset<'_>,
    streaming: bool,
    control: &Control<'_>,
) -> Result<Machine<N>> {
    let (schedule, statistics) = (params.schedule(), Statistics::of(data, control)?);
    let ground = Ground::new(params, data.encoder(), &statistics)?;
    let (seed, packer, dropout) = (schedule.random_state, ground.packer(), ground.dropout());
    let given = data.validation().filter(|_| !streaming);
    let too_few = streaming && data.rows() < ROWS_TO_RACE_A_STREAM;
    let share =
        if given.is_some() || too_few { 0.0 } else { holdout_share(&schedule, data.rows()) };
    let [mut rows, mut held] = packer.pack(data, share, seed, control)?;
    if let Some(given) = given {
        [held, _] = packer.pack(given, 0.0, seed, control)?;
    }

    let sample = ground.sample(&rows, seed)?;
    let start = ground.start(rows.rows(), &sample);
    let mut candidates = N::candidates(params, &start)?;
    let early_stopping = schedule.early_stopping && !streaming;
    let max_epochs = if streaming { 1 } else { schedule.max_epochs };
    let validation =
        Validation { part: Part::all(&held), dropout: given.is_none().then_some(dropout) };
    let validation = Some(validation).filter(|_| held.rows() > 0);
    let trainer = Trainer {
        validation,
        max_epochs,
        early_stopping,
        ..one_pass(Part::all(&rows), dropout, ground.link, seed)
    };
    let (winner, outcome) = race::<N>(&candidates, &start, &trainer, control)?;
    let params = candidates.swap_remove(winner);

    let held_out = given.is_none() && held.rows() > 0;
    let Outcome { mut network, history, .. } = match outcome {
        // The holdout only served the race, so every row takes part.
        _ if held_out && !early_stopping => {
            drop(trainer);
            rows.absorb(&held)?;
            let trainer =
                Trainer { max_epochs, ..one_pass(Part::all(&rows), dropout, ground.link, seed) };
            trainer.run(N::new(&params, &Start { rows: rows.rows(), ..start })?, control)?
        }
        Some(outcome) => outcome,
        None => trainer.run(N::new(&params, &start)?, control)?,
    };
    if held_out && early_stopping {
        let last = one_pass(Part::all(&held), dropout, ground.link, keyed(seed, 2));
        network = control.silently(|control| last.run(network, control))?.network;
    }
    Ok(ground.machine(params, network, history))
}

impl<N: Network> Machine<N> {
    /// This model after one pass over rows that were encoded by an extension of its encoder.
    pub(crate) fn resumed(&self, data: &Dataset<'_>, control: &Control<'_>) -> Result<Self> {
        let factors = self.factors.as_ref().ok_or_else(|| {
            Error::unsupported(
                "this model was saved without its optimizer's state, so it can't train on; \
                 save it with resumable=True (on the command line, --resumable)",
            )
        })?;
        let encoder = data.encoder();
        if !encoder.extends(&self.encoder) {
            return Err(Error::data(
                "partial_fit needs a dataset that this model's more_rows began",
            ));
        }
        let statistics = Statistics::of(data, control)?;
        let layout = self.layout.grown(encoder, &statistics)?;
        let moves = self.layout.moves(&layout);
        let network =
            self.network.grown(&moves, &Shape { encoder, layout: &layout, link: self.link })?;
        // A category that earlier rows had is no longer like an unseen one.
        let mut chances = dropout_chances(&layout, &statistics);
        moves.iter().for_each(|&known| {
            chances.get_mut(known as usize).into_iter().for_each(|chance| *chance /= 64)
        });

        let epoch = self.history.last().map_or(0.0, |last| last.epoch.ceil());
        let seed = keyed(self.params.schedule().random_state, 3 + epoch as u64);
        let [rows, _] = Packer { layout: &layout, link: self.link, factors, may_spill: true }
            .pack(data, 0.0, seed, control)?;
        let dropout = Dropout { layout: &layout, chances: &chances };
        let outcome = one_pass(Part::all(&rows), dropout, self.link, seed)
            .run(network, control)
            .map_err(|error| error.epochs_later(epoch as usize))?;
        let later =
            outcome.history.iter().map(|point| Checkpoint { epoch: epoch + point.epoch, ..*point });
        Ok(Self {
            encoder: encoder.clone(),
            layout,
            link: self.link,
            params: self.params.clone(),
            network: outcome.network,
            history: self.history.iter().copied().chain(later).collect(),
            factors: self.factors.clone(),
        })
    }
}
