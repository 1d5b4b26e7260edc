//! Scoring a batch in parallel.

use std::ops::Range;
use std::sync::Mutex;

use super::family::{AnyFamily, Buffers};
use crate::data::{Features, RowScratch};
use crate::error::require;
use crate::limits::check_memory;
use crate::{Control, Data, Result, parallel};

/// The most scores that a thread holds at once, when only each row's best class is kept.
const MAX_BLOCK_SCORES: usize = 1 << 19;

/// What to predict of a batch.
pub struct Wanted {
    /// The rows to score.
    pub rows: Range<usize>,
    /// Whether to give only the index of each row's highest score, in place of its scores.
    pub best_class: bool,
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

/// One thread's buffers and counts.
#[derive(Default)]
struct Worker {
    encoding: RowScratch,
    features: Features,
    buffers: Buffers,
    rows: Vec<usize>,
    scores: Vec<f64>,
    unseen: Vec<(u64, u64)>,
    empty: Vec<usize>,
}

pub(super) fn batch(
    family: &dyn AnyFamily,
    data: &Data<'_>,
    Wanted { rows, best_class }: Wanted,
    control: &Control<'_>,
) -> Result<Predictions> {
    require(rows.end <= data.rows(), "the last row to score", rows.end, "one of the data's")?;
    let binding = family.encoder().bind(data)?;
    let (outputs, mut block) = (family.outputs().max(1), family.block_rows().max(1));
    let is_serial = rows.len() <= block;
    if !is_serial && family.longest_block() > block {
        let blocks = rows.len().div_ceil(family.longest_block());
        block = rows.len().div_ceil(blocks.next_multiple_of(rayon::current_num_threads()));
    }
    if best_class {
        block = block.min(MAX_BLOCK_SCORES.div_ceil(outputs));
    }
    let width = if best_class { 1 } else { outputs };
    check_memory("the scores", 8.0 * rows.len() as f64 * width as f64)?;
    let mut scores = vec![0.0; rows.len() * width];
    let mut unseen = vec![(0, 0); family.encoder().fields().len().max(1)];
    let mut empty = family.encoder().filled_fields();

    let score = |worker: &mut Worker, first: usize, out: &mut [f64]| {
        control.check()?;
        let range = first..first + out.len() / outputs;
        let Worker { encoding, features, buffers, .. } = worker;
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
            unseen: unseen.clone(),
            empty: empty.clone(),
            ..Worker::default()
        });
        let first = rows.start + index * block;
        let result: Result<()> = if best_class {
            let mut all = std::mem::take(&mut worker.scores);
            all.resize(out.len() * outputs, 0.0);
            let result = score(&mut worker, first, &mut all);
            out.iter_mut()
                .zip(all.chunks(outputs))
                .for_each(|(out, row)| *out = argmax(row) as f64);
            worker.scores = all;
            result
        } else {
            score(&mut worker, first, out)
        };
        idle.lock().into_iter().zip([worker]).for_each(|(mut idle, worker)| idle.push(worker));
        result
    };
    let mut blocks = scores.chunks_mut(block * width).enumerate();
    match is_serial {
        true => blocks.try_for_each(score_block)?,
        false => parallel::try_for_each(blocks, score_block)?,
    }
    for worker in idle.into_inner().unwrap_or_default() {
        empty.retain(|field| worker.empty.binary_search(field).is_ok());
        for (total, (new, of)) in unseen.iter_mut().zip(worker.unseen) {
            *total = (total.0 + new, total.1 + of);
        }
    }
    Ok(Predictions { scores, unseen, empty })
}

/// The index of the first of the highest scores.
fn argmax(scores: &[f64]) -> usize {
    (1..scores.len()).fold(0, |best, at| if scores[at] > scores[best] { at } else { best })
}
