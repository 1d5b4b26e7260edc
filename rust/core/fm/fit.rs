//! A whole fit, and one more pass for `partial_fit`.
//!
//! 1. The rows are packed, and some are held out unless the dataset has validation rows.
//! 2. Settings that were left open are raced: each is a short fit of its own, on one thread.
//! 3. The winner trains until its validation loss stalls, and its best state is kept.
//! 4. The rows that were held out are learned last.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::course::{Packer, Part, Validation, dropout_chances, holdout_share, weight_factors};
use super::layout::Layout;
use super::link::Link;
use super::machine::Machine;
use super::network::{Network, NetworkParams, Shape, Start};
use super::packed::{Dropout, Packed};
use super::rows::Rows;
use super::statistics::Statistics;
use super::trainer::{Checkpoint, Outcome, Trainer};
use crate::data::Encoder;
use crate::random::keyed;
use crate::{Control, Dataset, Error, Progress, Result};

const SAMPLE_ROWS: usize = 20_000;
/// A first `partial_fit` on fewer rows takes the safest setting: they say too little of the stream.
const ROWS_TO_RACE_A_STREAM: usize = 20_000;

/// What a first fit fixes for good.
pub(super) struct Ground {
    pub(super) encoder: Arc<Encoder>,
    pub(super) layout: Layout,
    pub(super) link: Link,
    pub(super) factors: Vec<f64>,
    pub(super) chances: Vec<u16>,
    priors: Vec<f32>,
}

impl Ground {
    pub(super) fn new(
        params: &impl NetworkParams,
        encoder: &Arc<Encoder>,
        statistics: &Statistics,
    ) -> Result<Self> {
        let schedule = params.schedule();
        schedule.check()?;
        let layout = Layout::new(encoder, statistics, schedule.bins)?;
        let link = Link::new(encoder, &statistics.totals);
        let factors =
            weight_factors(&schedule, &Shape { encoder, layout: &layout, link }, statistics)?;
        let classes: Vec<f64> =
            statistics.totals.classes.iter().zip(&factors).map(|(a, b)| a * b).collect();
        let chances = dropout_chances(&layout, statistics);
        Ok(Self {
            encoder: encoder.clone(),
            priors: link.priors(&classes),
            layout,
            link,
            factors,
            chances,
        })
    }

    pub(super) fn packer(&self) -> Packer<'_> {
        Packer { layout: &self.layout, link: self.link, factors: &self.factors }
    }

    pub(super) fn dropout(&self) -> Dropout<'_> {
        Dropout { layout: &self.layout, chances: &self.chances }
    }

    pub(super) fn sample(&self, packed: &Packed, seed: u64) -> Result<Rows> {
        let (part, mut sample) = (
            Part::about(packed, SAMPLE_ROWS.min((1 << 22) / packed.row_words() + 1)),
            Rows::default(),
        );
        part.feed(Dropout { chances: &[], ..self.dropout() }, seed)
            .fill(part.rows(), &mut sample)?;
        Ok(sample)
    }

    pub(super) fn start<'a>(&'a self, rows: usize, sample: &'a Rows) -> Start<'a> {
        let shape = Shape { encoder: &self.encoder, layout: &self.layout, link: self.link };
        Start { shape, rows, sample, priors: &self.priors }
    }

    pub(super) fn machine<N: Network>(
        self,
        params: N::Params,
        network: N,
        history: Vec<Checkpoint>,
    ) -> Machine<N> {
        let Self { encoder, layout, link, factors, .. } = self;
        Machine { encoder, layout, link, params, network, history, factors: Some(factors) }
    }
}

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
    let part = Part::about(validation.part.packed, rows.max(2_000));
    let heat = Trainer {
        rows: Part::about(trainer.rows.packed, rows),
        validation: Some(Validation { part, ..validation.clone() }),
        serial: true,
        ..trainer.clone()
    };
    let whole =
        heat.rows.rows() == trainer.rows.rows() && rows.max(2_000) >= validation.part.rows();
    let (start, finished) = (Start { rows: heat.rows.rows(), ..*start }, AtomicUsize::new(0));
    let run = |(index, params): (usize, &N::Params)| {
        let outcome = match control.silently(|control| heat.run(N::new(params, &start)?, control)) {
            Err(Error::Diverged { .. }) => None,
            other => Some(other?),
        };
        let done = finished.fetch_add(1, Ordering::Relaxed) + 1;
        control.report(Progress::new("settings tried", done, candidates.len()))?;
        let loss = outcome.as_ref().map_or(f64::INFINITY, |outcome| outcome.loss);
        if super::tune("SHOW", 0.0) > 0.0 {
            eprintln!(
                "  {index} {loss:.5} {:?}",
                outcome.as_ref().map(|o| o.history.last().unwrap().epoch)
            );
        }
        Ok((loss, index, outcome.filter(|_| whole)))
    };
    let better =
        |a: (f64, usize, _), b: (f64, usize, _)| Ok(if (b.0, b.1) < (a.0, a.1) { b } else { a });
    let runs = candidates.par_iter().enumerate().with_max_len(1).map(run);
    let (_, index, outcome) = runs.try_reduce(|| (f64::INFINITY, usize::MAX, None), better)?;
    Ok((index, outcome))
}

/// `streaming` makes it the first `partial_fit`: one pass, over every row.
pub(crate) fn fit<N: Network>(
    params: &N::Params,
    data: &Dataset<'_>,
    streaming: bool,
    control: &Control<'_>,
) -> Result<Machine<N>> {
    let (schedule, statistics) = (params.schedule(), Statistics::of(data)?);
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
    if held_out && early_stopping && super::tune("LAST", 1.0) > 0.0 {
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
        let statistics = Statistics::of(data)?;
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
        let [rows, _] =
            Packer { layout: &layout, link: self.link, factors }.pack(data, 0.0, seed, control)?;
        let dropout = Dropout { layout: &layout, chances: &chances };
        let outcome = one_pass(Part::all(&rows), dropout, self.link, seed).run(network, control)?;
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
