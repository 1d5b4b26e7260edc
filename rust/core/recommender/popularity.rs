//! How often each item was taken: by how many users, in how many events, and how lately.

use super::events::Events;
use super::storage::read_sizes;
use crate::Result;
use crate::file::{Reader, Writer};
use crate::linalg::{Accumulator, scale_to_norm};
use crate::retrieval::{Scored, sort_best};

/// The half-lives of the two trends, as shares of the log's span. A trend counts an item's users,
/// each at the time of their latest event with it, so that no robot sets one.
const TREND_HALF_LIVES: [f64; 2] = [1.0 / 64.0, 1.0 / 12.0];
/// A user's events with one item count up to this number, so that no robot decides its repeats.
const MAX_PAIR_EVENTS: f32 = 10.0;

/// A time that all users share.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub(super) struct Clock {
    /// The time at which lists are made.
    pub(super) now: f64,
    /// The length of the log, which is positive.
    pub(super) span: f64,
}

impl Clock {
    /// Quantiles stand for the first and the last time, so that a few wrong dates do no harm.
    pub(super) fn of(events: &Events) -> Option<Self> {
        let (first, now) = (events.time_quantile(0.005), events.time_quantile(0.999));
        Some(Self { now, span: now - first }).filter(Self::is_valid)
    }

    pub(super) fn is_valid(&self) -> bool {
        self.span.is_normal() && self.span > 0.0
    }

    /// What is left of an event at `time`, for each half-life as a share of the span.
    #[inline]
    pub(super) fn decay(self, time: f64, half_lives: [f64; 2]) -> [f32; 2] {
        let age = ((self.now - time) / self.span).max(0.0);
        half_lives.map(|half_life| (-(age / half_life).min(60.0) as f32).exp2())
    }
}

pub(super) struct Popularity {
    /// For each item: its users `d_i`, its events, and the two trends.
    counts: Vec<[f32; 4]>,
    /// For each item, what the ranker sees of it: `log(1 + d_i)`, whether it has no events, both
    /// trends as `log(1 + 4 n)`, and `log((events + 1) / (d_i + 1))`.
    pub(super) figures: Vec<[f32; 5]>,
    /// Each `d_i^-0.5`, where `d_i` is at least 1.
    pub(super) scales: Vec<f32>,
    /// Each item's score for an empty history. The vector has unit length.
    pub(super) prior: Vec<f32>,
    /// The items by descending prior.
    pub(super) order: Vec<u32>,
}

impl Popularity {
    pub(super) fn new(events: &Events, items: usize, clock: Option<Clock>) -> Self {
        let (mut counts, mut own) = (vec![[0.0f64; 4]; items], Accumulator::<f32>::default());
        for user in 0..events.users() {
            own.reset(items);
            let history = events.history(user);
            let (mut time, mut decayed) = (f64::NAN, [0.0; 2]);
            for (at, &item) in history.items.iter().enumerate().rev() {
                let count = own.entry(item);
                *count += 1.0;
                if *count > MAX_PAIR_EVENTS {
                    continue;
                }
                if let Some(clock) = clock.filter(|_| history.times[at] != time) {
                    time = history.times[at];
                    decayed = clock.decay(time, TREND_HALF_LIVES);
                }
                let is_latest = f32::from(*count == 1.0);
                let added = [is_latest, 1.0, is_latest * decayed[0], is_latest * decayed[1]];
                (0..4).for_each(|k| counts[item as usize][k] += f64::from(added[k]));
            }
        }
        Self::of_counts(counts.iter().map(|counts| counts.map(|count| count as f32)).collect())
    }

    fn of_counts(counts: Vec<[f32; 4]>) -> Self {
        let figures = |&[users, events, fast, slow]: &[f32; 4]| {
            let repeats = ((events + 1.0) / (users + 1.0)).ln();
            [
                users.ln_1p(),
                f32::from(users == 0.0),
                (4.0 * fast).ln_1p(),
                (4.0 * slow).ln_1p(),
                repeats,
            ]
        };
        // Without a clock the trends are zero, and with one the users only break their ties.
        let mut prior =
            Vec::from_iter(counts.iter().map(|[users, _, fast, _]| fast + 1e-4 * users));
        scale_to_norm(&mut prior, 1.0);
        Self {
            figures: counts.iter().map(figures).collect(),
            scales: counts.iter().map(|counts| counts[0].max(1.0).sqrt().recip()).collect(),
            order: descending(prior.iter().copied()),
            prior,
            counts,
        }
    }

    /// `d_i`.
    pub(super) fn users(&self, item: u32) -> f32 {
        self.counts[item as usize][0]
    }

    /// The items by their number of users.
    pub(super) fn most_popular(&self) -> Vec<u32> {
        descending(self.counts.iter().map(|counts| counts[0]))
    }

    pub(super) fn write(&self, writer: &mut Writer) {
        writer.array("counts", self.counts.as_flattened());
    }

    pub(super) fn read(reader: &Reader<'_>, items: usize) -> Result<Self> {
        Ok(Self::of_counts(read_sizes(reader, "counts", 4 * items)?.as_chunks().0.to_vec()))
    }
}

fn descending(scores: impl Iterator<Item = f32>) -> Vec<u32> {
    let mut order = (0..).zip(scores).map(|(item, score)| Scored::new(item, score)).collect();
    sort_best(&mut order, usize::MAX);
    order.into_iter().map(Scored::item).collect()
}
