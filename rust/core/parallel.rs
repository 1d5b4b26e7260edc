//! Parallel loops on rayon's current pool.
//!
//! Each rayon pipeline compiles its own copy of the scheduler, about fifty functions. These loops
//! take an ordinary iterator, and share one copy, which deals out the items' indices. An item costs
//! some tens of nanoseconds, so give them chunks of rows rather than cheap rows.
//!
//! A loop that fails returns the error of the earliest item that has one, at any thread count.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use crate::{Error, Result};

/// A loop without buffers is cut into at least this many tasks, so that uneven items balance.
const MIN_TASKS: usize = 256;

/// Runs both, side by side if a thread is free.
pub(crate) fn join<A: Send, B: Send>(
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    let (mut first, mut second, mut a, mut b) = (Some(first), Some(second), None, None);
    run_both(&mut || a = first.take().map(|run| run()), &mut || b = second.take().map(|run| run()));
    a.zip(b).expect("both have run")
}

/// Calls `work` on each item.
pub(crate) fn for_each<T: Send>(items: impl IntoIterator<Item = T>, work: impl Fn(T) + Sync) {
    let items = Slots::of(items);
    run_each(items.len(), &|index| work(items.take(index)));
}

/// [`for_each`] for work that may fail.
pub(crate) fn try_for_each<T: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> Result<()> + Sync,
) -> Result<()> {
    let items = Slots::of(items);
    try_run_each(items.len(), &|index| work(items.take(index)))
}

/// The result of `work` on each item, in the order of the items.
pub(crate) fn map<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let items = Slots::of(items);
    let results = Slots::empty(items.len());
    run_each(items.len(), &|index| results.put(index, work(items.take(index))));
    results.into_vec()
}

/// [`map`] for work that may fail.
pub(crate) fn try_map<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let items = Slots::of(items);
    let results = Slots::empty(items.len());
    try_run_each(items.len(), &|index| {
        results.put(index, work(items.take(index))?);
        Ok(())
    })?;
    Ok(results.into_vec())
}

/// [`try_map`] with buffers from `init`, which serve a long run of neighbouring items.
pub(crate) fn try_map_init<T: Send, B, R: Send>(
    items: impl IntoIterator<Item = T>,
    init: impl Fn() -> B + Sync,
    work: impl Fn(&mut B, T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let items = Slots::of(items);
    let results = Slots::empty(items.len());
    run_tasks(items.len(), usize::MAX, &|indices| {
        let mut buffers = init();
        for index in indices {
            results.put(index, work(&mut buffers, items.take(index))?);
        }
        Ok(())
    })?;
    Ok(results.into_vec())
}

/// Values that pass between threads by index. One thread visits each, so no lock is contended.
struct Slots<T>(Vec<Mutex<Option<T>>>);

// Inlining these would optimize them again in every loop.
impl<T> Slots<T> {
    #[inline(never)]
    fn of(values: impl IntoIterator<Item = T>) -> Self {
        let values = values.into_iter();
        let mut slots = Vec::with_capacity(values.size_hint().0);
        for value in values {
            slots.push(Mutex::new(Some(value)));
        }
        Self(slots)
    }

    #[inline(never)]
    fn empty(len: usize) -> Self {
        let mut slots = Vec::with_capacity(len);
        for _ in 0..len {
            slots.push(Mutex::new(None));
        }
        Self(slots)
    }

    fn len(&self) -> usize {
        self.0.len()
    }

    #[inline(never)]
    fn replace(&self, index: usize, value: Option<T>) -> Option<T> {
        let mut slot = self.0[index].lock().unwrap_or_else(PoisonError::into_inner);
        std::mem::replace(&mut slot, value)
    }

    fn put(&self, index: usize, value: T) {
        self.replace(index, Some(value));
    }

    fn take(&self, index: usize) -> T {
        self.replace(index, None).expect("a slot is filled once and then taken once")
    }

    #[inline(never)]
    fn into_vec(self) -> Vec<T> {
        let mut values = Vec::with_capacity(self.len());
        for index in 0..self.len() {
            values.push(self.take(index));
        }
        values
    }
}

#[inline(never)]
fn run_both(first: &mut (dyn FnMut() + Send), second: &mut (dyn FnMut() + Send)) {
    rayon::join(first, second);
}

#[inline(never)]
fn run_each(len: usize, work: &(dyn Fn(usize) + Sync)) {
    let done = try_run_each(len, &|index| {
        work(index);
        Ok(())
    });
    done.expect("the work returns no error");
}

#[inline(never)]
fn try_run_each(len: usize, work: &(dyn Fn(usize) -> Result<()> + Sync)) -> Result<()> {
    run_tasks(len, (len / MIN_TASKS).max(1), &|mut indices| (&mut indices).try_for_each(work))
}

/// The work on a run of consecutive indices. The run ends early if its results are not wanted.
type Task<'a> = dyn Fn(&mut dyn Iterator<Item = usize>) -> Result<()> + Sync + 'a;

/// Cuts `0..len` into runs of about `max_run` or fewer, and further whenever a thread is idle.
#[inline(never)]
fn run_tasks(len: usize, max_run: usize, task: &Task<'_>) -> Result<()> {
    // Runs that start at `limit` or later are given up.
    let (limit, failure) = (AtomicUsize::new(len), Mutex::new(Ok(())));
    let extend = |run: Range<usize>, index: usize| run.start.min(index)..index + 1;
    let runs = (0..len).into_par_iter().with_max_len(max_run).fold(|| len..len, extend);
    runs.for_each(|run| {
        let start = run.start;
        let wanted = || start < limit.load(Relaxed);
        if wanted()
            && let Err(error) = task(&mut run.take_while(|_| wanted()))
        {
            // An earlier run may hold an earlier error, but nothing goes on after a cancellation.
            let from = if matches!(error, Error::Cancelled) { 0 } else { start };
            let mut failure = failure.lock().unwrap_or_else(PoisonError::into_inner);
            if from < limit.fetch_min(from, Relaxed) {
                *failure = Err(error);
            }
        }
    });
    failure.into_inner().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on_threads(threads: usize, test: impl FnOnce() + Send) {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(test);
    }

    #[test]
    fn every_item_is_visited_once_and_results_keep_their_order() {
        for (threads, len) in [(1, 0), (4, 0), (4, 1), (1, 700), (4, 7), (4, 5000)] {
            on_threads(threads, || {
                let doubled: Vec<_> = (0..len).map(|i| 2 * i).collect();
                assert_eq!(map(0..len, |i| 2 * i), doubled);
                assert_eq!(try_map(0..len, |i| Ok(2 * i)).unwrap(), doubled);
                assert_eq!(try_map_init(0..len, || 2, |by, i| Ok(*by * i)).unwrap(), doubled);
                let mut values = vec![0; len];
                for_each(values.iter_mut().enumerate(), |(i, value)| *value += 2 * i);
                assert_eq!(values, doubled);
                assert_eq!(join(|| len, || "second"), (len, "second"));
            });
        }
    }

    #[test]
    fn the_error_is_that_of_the_earliest_item() {
        let work = |i: usize| if i < 2499 { Ok(()) } else { Err(Error::data(i.to_string())) };
        for threads in [1, 4] {
            on_threads(threads, || {
                assert_eq!(try_for_each(0..5000, work).unwrap_err().to_string(), "2499");
                let failed = try_map_init(0..5000, || (), |(), i| work(i));
                assert_eq!(failed.unwrap_err().to_string(), "2499");
            });
        }
    }

    #[test]
    fn a_cancellation_skips_the_remaining_items() {
        on_threads(1, || {
            let visited = AtomicUsize::new(0);
            let cancelled = try_for_each(0..5000, |i| {
                visited.fetch_add(1, Relaxed);
                if i == 10 { Err(Error::Cancelled) } else { Ok(()) }
            });
            assert!(matches!(cancelled, Err(Error::Cancelled)));
            assert_eq!(visited.into_inner(), 11);
        });
    }
}
