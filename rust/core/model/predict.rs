//! Scoring a batch in parallel, and one row without allocating.

use std::sync::Mutex;

use super::family::{AnyFamily, Buffers};
use crate::data::{Features, RowScratch};
use crate::limits::check_memory;
use crate::{Control, Data, Error, Result, Value, parallel};

/// Buffers for scoring single rows. Keep one for each thread; it works with any model.
#[derive(Default)]
pub struct Scratch {
    encoding: RowScratch,
    features: Features,
    family: Buffers,
}

impl std::fmt::Debug for Scratch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Scratch").finish_non_exhaustive()
    }
}

/// The scores of a batch.
pub struct Predictions {
    /// The scores, in row-major order.
    pub scores: Vec<f64>,
    /// For each field, or once for a sparse model: the counts of unseen and of all categories.
    pub unseen: Vec<(u64, u64)>,
    /// The first field of each column that was mostly filled in training, and has no value here.
    pub empty: Vec<usize>,
}

pub(super) fn row(
    family: &dyn AnyFamily,
    row: &[(&str, Value<'_>)],
    scratch: &mut Scratch,
    out: &mut [f64],
) -> Result<()> {
    if out.len() != family.outputs() {
        return Err(Error::parameter("the length of out", out.len(), family.outputs()));
    }
    family.encoder().encode_row(row, &mut scratch.encoding, &mut scratch.features)?;
    family.score(&scratch.features, &mut scratch.family, out);
    Ok(())
}

/// One thread's buffers and counts.
struct Worker {
    scratch: Scratch,
    rows: Vec<usize>,
    unseen: Vec<(u64, u64)>,
    empty: Vec<usize>,
}

pub(super) fn batch(
    family: &dyn AnyFamily,
    data: &Data<'_>,
    control: &Control<'_>,
) -> Result<Predictions> {
    let binding = family.encoder().bind(data)?;
    let (outputs, mut block) = (family.outputs(), family.block_rows().max(1));
    if data.rows() > block && family.longest_block() > block {
        let blocks = data.rows().div_ceil(family.longest_block());
        block = data.rows().div_ceil(blocks.next_multiple_of(rayon::current_num_threads()));
    }
    check_memory("the scores", 8.0 * data.rows() as f64 * outputs as f64)?;
    let mut scores = vec![0.0; data.rows() * outputs];
    let mut unseen = vec![(0, 0); family.encoder().fields().len().max(1)];
    let mut empty = family.encoder().filled_fields();

    let score = |worker: &mut Worker, index: usize, out: &mut [f64]| {
        control.check()?;
        let range = index * block..index * block + out.len() / outputs;
        let Scratch { encoding, features, family: buffers } = &mut worker.scratch;
        if let Some(dense) = binding.dense() {
            let part = dense.slice(range.clone());
            binding.check_dense(&part, range.start)?;
            if family.score_dense(&part, buffers, out) {
                part.retain_empty(&mut worker.empty);
                return Ok(());
            }
        }
        worker.rows.clear();
        worker.rows.extend(range);
        binding.encode(&worker.rows, encoding, features, &mut worker.unseen)?;
        features.retain_empty(&mut worker.empty);
        family.score(features, buffers, out);
        Ok(())
    };
    // A pool of idle workers, so that no more are allocated than there are threads.
    let idle = Mutex::new(Vec::new());
    let score_block = |(index, out): (usize, &mut [f64])| {
        let waiting = idle.lock().ok().and_then(|mut idle| idle.pop());
        let mut worker = waiting.unwrap_or_else(|| Worker {
            scratch: Scratch::default(),
            rows: Vec::new(),
            unseen: unseen.clone(),
            empty: empty.clone(),
        });
        let result: Result<()> = score(&mut worker, index, out);
        idle.lock().into_iter().zip([worker]).for_each(|(mut idle, worker)| idle.push(worker));
        result
    };
    match data.rows() {
        0 => {}
        rows if rows <= block => score_block((0, &mut scores))?,
        _ => parallel::try_for_each(
            scores.chunks_mut(block * outputs.max(1)).enumerate(),
            score_block,
        )?,
    }
    for worker in idle.into_inner().unwrap_or_default() {
        empty.retain(|field| worker.empty.binary_search(field).is_ok());
        for (total, (new, of)) in unseen.iter_mut().zip(worker.unseen) {
            *total = (total.0 + new, total.1 + of);
        }
    }
    Ok(Predictions { scores, unseen, empty })
}
