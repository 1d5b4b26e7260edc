//! Epochs, validation and early stopping, for any network.

use super::adagrad::Forgetting;
use super::holdout::{Subset, Validation};
use super::network::Network;
use super::objective::Objective;
use super::packed::UnseenMasking;
use super::patience::Patience;
use super::rows::Rows;
use crate::{Control, Error, Progress, Result, parallel};

/// The size, in 32-bit words, of the slice that a network trains on while the next is shuffled.
const SLICE_WORDS: usize = 1 << 18;
/// A mean loss above this is divergence. Standardised targets start at 0.5, and classes below 10.
const DIVERGED: f64 = 1e3;

/// The losses at one point of training: log loss, or the root mean squared error.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Checkpoint {
    /// Passes over the training rows so far. Early ones are validated several times.
    pub epoch: f64,
    /// The training loss since the last checkpoint. Each row is scored before its own update.
    pub train_loss: f64,
    /// The loss on the validation rows, if there are any.
    pub valid_loss: Option<f64>,
}

/// The data and settings of one training run.
#[derive(Clone)]
pub(super) struct Trainer<'a> {
    pub(super) rows: Subset<'a>,
    pub(super) validation: Option<Validation<'a>>,
    pub(super) masking: UnseenMasking<'a>,
    pub(super) objective: Objective,
    pub(super) seed: u64,
    pub(super) max_epochs: usize,
    pub(super) early_stopping: bool,
    /// Whether to use one thread only, because other trials run in parallel.
    pub(super) serial: bool,
    /// Whether only the lowest validation loss is needed, as in a trial on a subsample. The best
    /// state isn't kept, and the patience is a quarter as long.
    pub(super) loss_only: bool,
    /// The rows after which earlier ones count half, if the network is to forget.
    pub(super) half_life: Option<f64>,
}

/// The result of a training run.
pub(super) struct Outcome<N> {
    pub(super) network: N,
    pub(super) history: Vec<Checkpoint>,
    /// The validation loss of `network`, or infinity.
    pub(super) loss: f64,
    /// The training loss over the whole run.
    pub(super) total_loss: Loss,
    /// Whether early stopping ended the run.
    pub(super) stalled: bool,
    /// The epochs that `network` was trained for, if early stopping chose it.
    pub(super) best_epoch: f64,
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
    fn max_slice(&self, batch: usize) -> usize {
        let rows = (SLICE_WORDS / self.rows.packed.row_words()).min(self.forgetting_interval());
        rows.max(1).next_multiple_of(batch)
    }

    /// The rows between two calls of [`Network::forget`]: few enough for it to be gradual, but it
    /// visits every feature, and must stay a small share of the work.
    fn forgetting_interval(&self) -> usize {
        let gradual = self.half_life.map_or(usize::MAX, |rows| (rows / 16.0) as usize);
        gradual.max(self.masking.layout.features() / 4).max(64)
    }

    fn slices(&self, batch: usize) -> Box<dyn Iterator<Item = Slice>> {
        let (rows, max_slice) = (self.rows.rows(), self.max_slice(batch));
        // Validate the first epochs up to four times each, since small data overfits early, but
        // never on more rows than were trained since the last checkpoint.
        let monitored = self.validation.as_ref().filter(|_| self.early_stopping);
        let early_checkpoints =
            monitored.map_or(1, |valid| (rows / valid.subset.rows().max(100)).clamp(1, 4));
        Box::new((0..self.max_epochs).flat_map(move |epoch| {
            let interval = rows
                .div_ceil((early_checkpoints >> (epoch / 2).min(2)).max(1))
                .max(1)
                .next_multiple_of(batch);
            (0..rows).step_by(interval).flat_map(move |first| {
                let last = rows.min(first + interval);
                (first..last).step_by(max_slice).map(move |start| {
                    let end = last.min(start + max_slice);
                    Slice { epoch, start, end, checkpoint: end == last }
                })
            })
        }))
    }

    pub(super) fn run<N: Network>(
        &self,
        mut network: N,
        control: &Control<'_>,
    ) -> Result<Outcome<N>> {
        let rows = self.rows.rows();
        let mut loader = self.rows.loader(self.masking, self.seed);
        let mut slices = self.slices(network.batch_rows().max(1)).peekable();
        let (mut current, mut next) = (Rows::default(), Rows::default());
        loader.fill(slices.peek().map_or(0, |slice| slice.end), &mut next)?;

        let mut work = N::Workspace::default();
        let mut patience = Patience::new(rows, N::STOPPING);
        let (mut best, mut history): (Option<N>, Vec<Checkpoint>) = (None, Vec::new());
        let (mut recent, mut valid_loss) = (Loss::default(), f64::INFINITY);
        if self.loss_only {
            patience.epochs /= 4.0;
        }
        let (mut total_loss, mut stalled, mut best_epoch) = (Loss::default(), false, 0.0);
        let mut unforgotten = 0;
        while let Some(slice) = slices.next() {
            std::mem::swap(&mut current, &mut next);
            let upcoming = slices.peek().map_or(0, |slice| slice.end - slice.start);
            let mut train = || network.train(&current, self.objective, &mut work, control);
            let mut fill = || loader.fill(upcoming, &mut next);
            let (sum, filled) =
                if self.serial { (train(), fill()) } else { parallel::join(train, fill) };
            filled?;
            recent = recent + Loss { sum: sum?, weight: total_weight(&current) };
            if !recent.sum.is_finite() || (slice.checkpoint && recent.mean() > DIVERGED) {
                return Err(diverged(slice.epoch + 1));
            }
            unforgotten += current.len();
            if let Some(half_life) = self.half_life
                && (slice.checkpoint || unforgotten >= self.forgetting_interval())
            {
                network
                    .forget(Forgetting::new(std::mem::take(&mut unforgotten) as f64 / half_life));
            }
            let epoch = slice.epoch as f64 + slice.end as f64 / rows as f64;
            if slice.checkpoint {
                network.prepare_to_score();
                total_loss = total_loss + recent;
                let valid = self
                    .validation
                    .as_ref()
                    .map(|valid| valid.loss(&network, self.objective, self.serial, control));
                let valid = valid.transpose()?.map(Loss::mean);
                valid_loss = valid.unwrap_or(f64::INFINITY);
                if valid.is_some_and(|loss| !loss.is_finite()) {
                    return Err(diverged(slice.epoch + 1));
                }
                history.push(Checkpoint {
                    epoch,
                    train_loss: self.objective.to_metric(std::mem::take(&mut recent).mean()),
                    valid_loss: valid.map(|loss| self.objective.to_metric(loss)),
                });
                if let Some(loss) = valid.filter(|_| self.early_stopping) {
                    if patience.observe(loss, epoch) {
                        best.iter_mut().for_each(|best| best.clone_from(&network));
                        best_epoch = epoch;
                    }
                    if !self.loss_only {
                        best.get_or_insert_with(|| network.clone());
                    }
                    valid_loss = patience.best;
                    stalled = patience.is_stalled(epoch);
                    if stalled {
                        break;
                    }
                }
            }
            let progress = Progress::new("epoch", epoch as usize, self.max_epochs);
            let shown = history.last().map(|last| last.valid_loss.unwrap_or(last.train_loss));
            control.report(shown.map_or(progress, |loss| progress.loss(loss)))?;
        }
        Ok(Outcome {
            network: best.unwrap_or(network),
            history,
            loss: valid_loss,
            total_loss,
            stalled,
            best_epoch,
        })
    }

    /// Trains for the epochs that an earlier run found best, with no validation.
    pub(super) fn refit<N: Network>(
        &self,
        mut network: N,
        epochs: f64,
        control: &Control<'_>,
    ) -> Result<N> {
        let (rows, batch) = (self.rows.rows(), network.batch_rows().max(1));
        let (mut loader, mut work) =
            (self.rows.loader(self.masking, self.seed), Default::default());
        let (mut current, mut done) = (Rows::default(), 0);
        let end = ((epochs * rows as f64) as usize).next_multiple_of(batch);
        let epochs = epochs.ceil() as usize;
        while done < end {
            loader.fill(self.max_slice(batch).min(end - done), &mut current)?;
            if !network.train(&current, self.objective, &mut work, control)?.is_finite() {
                return Err(diverged(done / rows + 1));
            }
            done += current.len();
            control.report(Progress::new("refit", (done / rows).min(epochs), epochs))?;
        }
        network.prepare_to_score();
        Ok(network)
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
        objective: Objective,
        serial: bool,
        control: &Control<'_>,
    ) -> Result<Loss> {
        let outputs = objective.outputs();
        let buffers = || (Rows::default(), N::Scratch::default(), Vec::new());
        let loss = |(rows, scratch, scores): &mut (Rows, N::Scratch, Vec<f32>),
                    segments: &[usize]| {
            control.check()?;
            self.read(segments, rows)?;
            scores.resize(rows.len() * outputs, 0.0);
            network.score(rows, scratch, scores);
            let sum = objective.gradients(scores, &rows.targets, &rows.weights);
            Ok(Loss { sum, weight: total_weight(rows) })
        };
        let parts: Vec<Loss> = if serial {
            let mut buffers = buffers();
            self.subset
                .segments
                .chunks(2)
                .map(|segments| loss(&mut buffers, segments))
                .collect::<Result<_>>()
        } else {
            parallel::try_map_init(self.subset.segments.chunks(2), buffers, loss)
        }?;
        Ok(parts.into_iter().fold(Loss::default(), std::ops::Add::add))
    }
}
