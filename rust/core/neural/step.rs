//! One mini-batch, in three phases that each run on all threads.
//!
//! 1. The batch's vectors catch up on their penalty, and the weights are transposed.
//! 2. Each chunk of rows goes forward and back. Nothing shared is written.
//! 3. The table, the linear part and each band of the MLP sum their gradients in the order of the
//!    rows, and step.

use rayon::prelude::*;

use super::batch::Batch;
use super::config::Plan;
use super::embedding::Touched;
use super::fields::Fields;
use super::optimizer::Rule;
use super::pooling::{Embedder, Pooled};
use super::terms::Terms;
use super::tower::{LayerSpace, Pass};
use super::training::Trainee;
use crate::kernels::{Matrix, simd};
use crate::random::keyed;
use crate::sgd::Link;
use crate::{Control, Result};

/// The most rows in a chunk. Batch norm works within one, so this is part of the algorithm.
const CHUNK_ROWS: usize = 128;

#[derive(Debug, Default)]
struct Chunk {
    terms: Terms,
    totals: Matrix,
    tower: Pass,
    mixer: Pass,
    /// The scores, and then the gradient of the batch's mean loss at them.
    slopes: Vec<f32>,
    loss: f64,
}

/// Buffers for training.
#[derive(Debug, Default)]
pub(crate) struct Workspace {
    chunks: Vec<Chunk>,
    pub(super) touched: Touched,
    pub(super) tower: Vec<LayerSpace>,
    pub(super) mixer: Vec<LayerSpace>,
}

/// What every step of a fit shares.
#[derive(Clone, Copy)]
pub(super) struct Lesson<'a> {
    pub(super) plan: &'a Plan,
    pub(super) fields: &'a Fields,
    pub(super) link: Link,
    pub(super) control: &'a Control<'a>,
}

impl Trainee {
    /// Learns one batch, and returns the sum of its rows' weighted losses.
    pub(super) fn step(
        &mut self,
        lesson: Lesson<'_>,
        batch: Batch<'_>,
        work: &mut Workspace,
    ) -> Result<f64> {
        let Lesson { plan, fields, control, .. } = lesson;
        let Workspace { chunks, touched, tower: tower_space, mixer: mixer_space } = work;
        self.clock.steps += 1;
        self.clock.rows += batch.len() as u64;
        self.clock.data_rows += if self.clock.streaming { batch.len() as u64 } else { 0 };
        let deep = plan.deep.as_ref().map(|deep| (deep, self.clock.pace(deep, plan.batch_size)));
        if let Some((_, pace)) = deep {
            rayon::join(
                || self.table.touch(batch.ids(), pace, touched),
                || (self.tower.prepare(tower_space), self.mixer.prepare(mixer_space)),
            );
        }

        let size = batch.len().div_ceil(batch.len().div_ceil(CHUNK_ROWS));
        let count = batch.len().div_ceil(size);
        chunks.resize_with(count.max(chunks.len()), Chunk::default);
        let chunks = &mut chunks[..count];
        let seed = keyed(keyed(plan.seed, 3), self.clock.steps);
        chunks.par_iter_mut().enumerate().with_max_len(1).try_for_each(|(index, chunk)| {
            let (rows, seed) = (batch.part(index, size), keyed(seed, index as u64));
            self.pass(lesson, rows, seed, chunk, [tower_space, mixer_space]);
            control.check()
        })?;

        let (Self { clock, linear, table, tower, mixer }, chunks) = (self, &*chunks);
        let step_linear = || {
            if plan.wide.is_some() {
                let scale = plan.batch_size as f32;
                chunks.iter().for_each(|chunk| linear.gather(&chunk.terms, &chunk.slopes, scale));
                chunks.iter().for_each(|chunk| linear.update(&chunk.terms));
            }
        };
        let step_table = || {
            let Some((deep, pace)) = deep else { return };
            let embedder = Embedder { rank: deep.rank, fields };
            simd!(simd => {
                for (chunk, rows) in chunks.iter().zip(batch.parts(size)) {
                    let pairs = deep.pairs.then_some((&chunk.totals, &chunk.mixer.input_gradient));
                    embedder.backward(simd, rows, table, &chunk.tower.input_gradient, pairs, touched);
                }
                table.update(simd, touched, pace);
            });
        };
        let step_dense = || {
            let Some((deep, _)) = deep else { return };
            let rule = Rule::new(deep.optimizer, deep.rate, clock.steps);
            tower.update(chunks.iter().map(|chunk| &chunk.tower), tower_space, rule);
            if deep.pairs && plan.outputs > 1 {
                mixer.update(chunks.iter().map(|chunk| &chunk.mixer), mixer_space, rule);
            }
        };
        rayon::join(|| rayon::join(step_table, step_linear), step_dense);
        Ok(chunks.iter().map(|chunk| chunk.loss).sum())
    }

    /// Scores a chunk, and carries its gradient back to the towers' inputs.
    fn pass(
        &self,
        lesson: Lesson<'_>,
        rows: Batch<'_>,
        seed: u64,
        chunk: &mut Chunk,
        spaces: [&[LayerSpace]; 2],
    ) {
        let Lesson { plan, fields, link, .. } = lesson;
        let Chunk { terms, totals, tower, mixer, slopes, loss } = chunk;
        slopes.clear();
        slopes.resize(rows.len() * plan.outputs, 0.0);
        if let Some(wide) = &plan.wide {
            terms.fill(rows, fields, &wide.crosses);
            terms.add_scores::<4>(self.linear.records.as_flattened(), slopes);
        }
        if let Some(deep) = &plan.deep {
            let embedder = Embedder { rank: deep.rank, fields };
            let pooled = Pooled { input: &mut tower.input, totals, pairs: &mut mixer.input };
            simd!(simd => embedder.forward(simd, rows, &self.table.vectors, pooled));
            self.tower.forward(tower, seed, slopes);
            self.mixer.forward(mixer, seed, slopes);
        }
        let labelled = rows.targets().iter().zip(rows.weights());
        let losses = slopes.chunks_exact_mut(plan.outputs).zip(labelled);
        *loss =
            losses.map(|(scores, (&y, &weight))| f64::from(link.gradient(scores, y, weight))).sum();
        // A short batch keeps the same divisor, so that its rows count no more than others.
        slopes.iter_mut().for_each(|slope| *slope /= plan.batch_size as f32);
        self.tower.backward(tower, spaces[0], slopes);
        self.mixer.backward(mixer, spaces[1], slopes);
    }
}
