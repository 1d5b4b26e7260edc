//! Epochs, validation and early stopping, for any network.

use rayon::prelude::*;

use super::holdout::{Part, Validation};
use super::network::Network;
use super::objective::Link;
use super::packed::Dropout;
use super::rows::Rows;
use crate::{Control, Error, Progress, Result};

/// Words of rows that a network is given at a time, while the next ones are being shuffled.
const SLICE_WORDS: usize = 1 << 18;
/// A mean loss above this is divergence. Standardised targets start at 0.5, and classes below 10.
const DIVERGED: f64 = 1e3;
/// A validation loss must fall by this share to count as progress.
pub(super) const TOLERANCE: f64 = 2e-4;

/// The losses at one point of training: log loss, or the root mean squared error.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Checkpoint {
    /// Passes over the training rows so far. Early ones are validated several times.
    pub epoch: f64,
    /// The loss on the rows learned since the last checkpoint, each taken before it was learned.
    pub train_loss: f64,
    /// The loss on the validation rows, if there are any.
    pub valid_loss: Option<f64>,
}

/// Follows the validation loss, and says when it has stalled.
#[derive(Clone, Debug)]
pub(super) struct Patience {
    epochs: f64,
    tolerance: f64,
    best: f64,
    /// The loss and the epoch at the last real progress.
    mark: (f64, f64),
}

impl Patience {
    /// Small data gets more epochs of grace, because each is few steps and its holdout is noisy.
    pub(super) fn new(rows: usize) -> Self {
        let epochs = if rows > 1_000_000 { 1.0 } else { (20_000.0 / rows as f64).clamp(2.0, 10.0) };
        Self { epochs, tolerance: TOLERANCE, best: f64::INFINITY, mark: (f64::INFINITY, 0.0) }
    }

    /// Whether this loss is the lowest so far.
    pub(super) fn observe(&mut self, loss: f64, epoch: f64) -> bool {
        if loss < self.mark.0 * (1.0 - self.tolerance) {
            self.mark = (loss, epoch);
        }
        let lowest = loss < self.best;
        self.best = self.best.min(loss);
        lowest
    }

    /// Whether it has stalled. If so, the wait starts again.
    pub(super) fn ran_out(&mut self, epoch: f64) -> bool {
        let stalled = epoch - self.mark.1 >= self.epochs;
        if stalled {
            self.mark.1 = epoch;
        }
        stalled
    }
}

/// One run of training.
#[derive(Clone)]
pub(super) struct Trainer<'a> {
    pub(super) rows: Part<'a>,
    pub(super) validation: Option<Validation<'a>>,
    pub(super) dropout: Dropout<'a>,
    pub(super) link: Link,
    pub(super) seed: u64,
    pub(super) max_epochs: usize,
    pub(super) early_stopping: bool,
    /// Whether to keep to one thread, because others are racing beside this run.
    pub(super) serial: bool,
    /// Whether only the lowest loss is wanted, and soon: no state is kept, and patience is short.
    pub(super) hasty: bool,
}

pub(super) struct Outcome<N> {
    pub(super) network: N,
    pub(super) history: Vec<Checkpoint>,
    /// The validation loss of `network`, or infinity.
    pub(super) loss: f64,
    /// The training loss over the whole run.
    pub(super) trained: Loss,
    /// Whether early stopping ended the run.
    pub(super) stalled: bool,
}

/// A slice of an epoch, and whether a checkpoint follows it.
#[derive(Clone, Copy)]
struct Slice {
    epoch: usize,
    start: usize,
    end: usize,
    checkpoint: bool,
}

impl Trainer<'_> {
    fn slices(&self, batch: usize) -> impl Iterator<Item = Slice> {
        let rows = self.rows.rows();
        let longest = (SLICE_WORDS / self.rows.packed.row_words()).max(1).next_multiple_of(batch);
        // Small data peaks within an epoch or two, and a validation shouldn't outweigh its stretch.
        let watched = self.validation.as_ref().filter(|_| self.early_stopping);
        let early = watched.map_or(1, |valid| (rows / valid.part.rows().max(100)).clamp(1, 4));
        (0..self.max_epochs).flat_map(move |epoch| {
            let stretch =
                rows.div_ceil((early >> (epoch / 2).min(2)).max(1)).max(1).next_multiple_of(batch);
            (0..rows).step_by(stretch).flat_map(move |first| {
                let last = rows.min(first + stretch);
                (first..last).step_by(longest).map(move |start| {
                    let end = last.min(start + longest);
                    Slice { epoch, start, end, checkpoint: end == last }
                })
            })
        })
    }

    pub(super) fn run<N: Network>(
        &self,
        mut network: N,
        control: &Control<'_>,
    ) -> Result<Outcome<N>> {
        let rows = self.rows.rows();
        let mut feed = self.rows.feed(self.dropout, self.seed);
        let mut slices = self.slices(network.batch_rows().max(1)).peekable();
        let (mut current, mut next) = (Rows::default(), Rows::default());
        feed.fill(slices.peek().map_or(0, |slice| slice.end), &mut next)?;

        let mut work = N::Workspace::default();
        let mut patience = Patience { tolerance: N::TOLERANCE, ..Patience::new(rows) };
        let (mut best, mut history): (Option<N>, Vec<Checkpoint>) = (None, Vec::new());
        let (mut stretch, mut score) = (Loss::default(), f64::INFINITY);
        if self.hasty {
            patience.epochs /= 4.0;
        }
        let (mut trained, mut stalled) = (Loss::default(), false);
        while let Some(slice) = slices.next() {
            std::mem::swap(&mut current, &mut next);
            let upcoming = slices.peek().map_or(0, |slice| slice.end - slice.start);
            let mut train = || network.train(&current, self.link, &mut work, control);
            let mut fill = || feed.fill(upcoming, &mut next);
            let (sum, filled) =
                if self.serial { (train(), fill()) } else { rayon::join(train, fill) };
            filled?;
            stretch = stretch + Loss { sum: sum?, weight: total_weight(&current) };
            if !stretch.sum.is_finite() || (slice.checkpoint && stretch.mean() > DIVERGED) {
                return Err(diverged(slice.epoch + 1));
            }
            let epoch = slice.epoch as f64 + slice.end as f64 / rows as f64;
            if slice.checkpoint {
                network.settle();
                trained = trained + stretch;
                let valid = self
                    .validation
                    .as_ref()
                    .map(|valid| valid.loss(&network, self.link, self.serial, control));
                let valid = valid.transpose()?.map(Loss::mean);
                score = valid.unwrap_or(f64::INFINITY);
                if valid.is_some_and(|loss| !loss.is_finite()) {
                    return Err(diverged(slice.epoch + 1));
                }
                history.push(Checkpoint {
                    epoch,
                    train_loss: self.link.reported(std::mem::take(&mut stretch).mean()),
                    valid_loss: valid.map(|loss| self.link.reported(loss)),
                });
                if let Some(loss) = valid.filter(|_| self.early_stopping) {
                    if patience.observe(loss, epoch) {
                        best.iter_mut().for_each(|best| best.clone_from(&network));
                    }
                    if !self.hasty {
                        best.get_or_insert_with(|| network.clone());
                    }
                    score = patience.best;
                    if patience.ran_out(epoch) {
                        stalled = !best.as_mut().is_some_and(N::slow_down);
                        match &best {
                            Some(best) if !stalled => network.clone_from(best),
                            _ => break,
                        }
                    }
                }
            }
            let progress = Progress::new("epoch", epoch as usize, self.max_epochs);
            let shown = history.last().map(|last| last.valid_loss.unwrap_or(last.train_loss));
            control.report(shown.map_or(progress, |loss| progress.loss(loss)))?;
        }
        Ok(Outcome { network: best.unwrap_or(network), history, loss: score, trained, stalled })
    }
}

pub(super) fn diverged(epoch: usize) -> Error {
    Error::diverged(epoch, "lower learning_rate, or leave it to be chosen")
}

fn total_weight(rows: &Rows) -> f64 {
    rows.weights.iter().map(|&weight| f64::from(weight)).sum()
}

/// A weighted sum of losses.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(super) struct Loss {
    pub(super) sum: f64,
    pub(super) weight: f64,
}

impl Loss {
    pub(super) fn mean(self) -> f64 {
        self.sum / self.weight.max(f64::MIN_POSITIVE)
    }
}

impl std::ops::Add for Loss {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { sum: self.sum + other.sum, weight: self.weight + other.weight }
    }
}

impl Validation<'_> {
    pub(super) fn loss<N: Network>(
        &self,
        network: &N,
        link: Link,
        serial: bool,
        control: &Control<'_>,
    ) -> Result<Loss> {
        let outputs = link.outputs();
        let buffers = || (Rows::default(), N::Scratch::default(), Vec::new());
        let loss = |(rows, scratch, scores): &mut (Rows, N::Scratch, Vec<f32>),
                    segments: &[usize]| {
            control.check()?;
            self.read(segments, rows)?;
            scores.resize(rows.len() * outputs, 0.0);
            network.score(rows, scratch, scores);
            let each = scores.chunks_exact_mut(outputs).zip(rows.targets.iter().zip(&rows.weights));
            let sum = each
                .map(|(scores, (&y, &weight))| f64::from(link.gradient(scores, y, weight)))
                .sum();
            Ok(Loss { sum, weight: total_weight(rows) })
        };
        let parts: Vec<Loss> = if serial {
            let mut buffers = buffers();
            self.part
                .segments
                .chunks(2)
                .map(|segments| loss(&mut buffers, segments))
                .collect::<Result<_>>()
        } else {
            self.part.segments.par_chunks(2).map_init(buffers, loss).collect()
        }?;
        Ok(parts.into_iter().fold(Loss::default(), std::ops::Add::add))
    }
}
