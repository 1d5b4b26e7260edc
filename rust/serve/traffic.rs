//! What a model has been asked since it was loaded: its columns' counts, its scores and its speed.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use factorwood::internal::{CellCounts, EncodedRows};
use factorwood::{Model, Value};

/// The recent rows are those of the current window and of the one before it.
const WINDOW_ROWS: u64 = 10_000;

pub struct Traffic {
    counts: Mutex<Counts>,
    /// What a row took in the latest request; unknown at first.
    nanoseconds_per_row: AtomicU64,
}

#[derive(Clone, Default)]
pub struct Counts {
    pub scored_rows: u64,
    /// The sum of each row's last score: the value, or the probability of the last class.
    pub score_sum: f64,
    window_rows: u64,
    /// For each watched column: the current window, the one before it, and all earlier ones.
    windows: [Vec<CellCounts>; 3],
}

impl Counts {
    pub fn recent(&self, column: usize) -> CellCounts {
        self.sum(column, 2)
    }

    pub fn total(&self, column: usize) -> CellCounts {
        self.sum(column, 3)
    }

    fn sum(&self, column: usize, windows: usize) -> CellCounts {
        let mut sum = CellCounts::default();
        self.windows[..windows].iter().for_each(|window| sum += window[column]);
        sum
    }

    /// The counts to which this many more rows are to be added.
    fn window_for(&mut self, rows: usize) -> &mut [CellCounts] {
        let [current, previous, earlier] = &mut self.windows;
        if self.window_rows >= WINDOW_ROWS {
            earlier
                .iter_mut()
                .zip(&mut *previous)
                .for_each(|(sum, one)| *sum += std::mem::take(one));
            std::mem::swap(current, previous);
            self.window_rows = 0;
        }
        self.window_rows += rows as u64;
        current
    }
}

impl Traffic {
    pub fn new(model: &Model) -> Self {
        let none = vec![CellCounts::default(); model.encoder().watched_columns().len()];
        let counts = Counts { windows: [(); 3].map(|()| none.clone()), ..Counts::default() };
        Self { counts: counts.into(), nanoseconds_per_row: u64::MAX.into() }
    }

    pub fn counts(&self) -> MutexGuard<'_, Counts> {
        self.counts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add_scored(
        &self,
        encoded: &EncodedRows<'_>,
        (scores, rows): (&[f64], usize),
        took: Duration,
    ) {
        if scores.is_empty() {
            return;
        }
        self.nanoseconds_per_row.store(took.as_nanos() as u64 / rows as u64, Relaxed);
        let sum: f64 = scores.iter().rev().step_by(scores.len() / rows).sum();
        let mut counts = self.counts();
        encoded.add_counts(counts.window_for(rows));
        counts.scored_rows += rows as u64;
        counts.score_sum += sum;
    }

    /// Counts the ids of a request for lists. The missing ones are among the `unknown`.
    pub fn add_listed(&self, column: usize, ids: &[Value<'_>], unknown: usize) {
        let missing =
            ids.iter().filter(|id| matches!(id, Value::Missing | Value::Text(""))).count();
        let (rows, unseen) = (ids.len() as u64, unknown.saturating_sub(missing) as u64);
        self.counts().window_for(ids.len())[column] +=
            CellCounts { rows, missing: missing as u64, categories: rows, unseen };
    }

    /// About how long so many rows take to score.
    pub fn estimate(&self, rows: usize) -> Duration {
        Duration::from_nanos(self.nanoseconds_per_row.load(Relaxed).saturating_mul(rows as u64))
    }
}
