//! One mini-batch, in three phases that each run on all threads.
//!
//! 1. Apply the pending weight decay to the batch's embeddings, and transpose the MLP's weights.
//! 2. Run the forward and backward pass of each chunk of rows. Nothing shared is written.
//! 3. Sum the gradients in row order and update: the embeddings, the linear part, and each band of
//!    the MLP's weights.

use super::batch::Batch;
use super::config::Config;
use super::embedding::Touched;
use super::fields::Fields;
use super::optimizer::UpdateRule;
use super::pooling::{Embedder, Pooled};
use super::terms::LinearTerms;
use super::tower::{LayerBuffers, Pass};
use super::training::TrainingState;
use crate::kernels::{LINE, Matrix, simd};
use crate::random::keyed;
use crate::sgd::Objective;
use crate::{Control, Result, parallel};

/// The most rows in a chunk. Batch norm works within one, so this is part of the algorithm.
const CHUNK_ROWS: usize = 128;

#[derive(Debug, Default)]
struct Chunk {
    terms: LinearTerms,
    totals: Matrix,
    tower: Pass,
    pair_head: Pass,
    /// The scores, and then the gradient of the batch's mean loss at them.
    score_gradients: Vec<f32>,
    loss: f64,
}

/// Buffers for training.
#[derive(Debug, Default)]
pub(crate) struct Workspace {
    chunks: Vec<Chunk>,
    pub(super) touched: Touched,
    pub(super) tower: Vec<LayerBuffers>,
    pub(super) pair_head: Vec<LayerBuffers>,
}

/// The inputs that are the same for every step of a fit.
#[derive(Clone, Copy)]
pub(super) struct StepContext<'a> {
    pub(super) config: &'a Config,
    pub(super) fields: &'a Fields,
    pub(super) objective: Objective,
    pub(super) control: &'a Control<'a>,
}

impl TrainingState {
    /// Trains on one mini-batch, and returns the sum of its rows' weighted losses.
    pub(super) fn step(
        &mut self,
        context: StepContext<'_>,
        batch: Batch<'_>,
        work: &mut Workspace,
    ) -> Result<f64> {
        let StepContext { config, fields, control, .. } = context;
        let Workspace { chunks, touched, tower: tower_buffers, pair_head: pair_head_buffers } =
            work;
        self.clock.steps += 1;
        self.clock.rows += batch.len() as u64;
        self.clock.data_rows += if self.clock.streaming { batch.len() as u64 } else { 0 };
        let deep =
            config.deep.as_ref().map(|deep| (deep, self.clock.settings(deep, config.batch_size)));
        if let Some((_, settings)) = deep {
            parallel::join(
                || self.table.touch(batch.ids(), settings, touched),
                || (self.tower.prepare(tower_buffers), self.pair_head.prepare(pair_head_buffers)),
            );
        }

        let size = batch.len().div_ceil(batch.len().div_ceil(CHUNK_ROWS));
        let count = batch.len().div_ceil(size);
        chunks.resize_with(count.max(chunks.len()), Chunk::default);
        let chunks = &mut chunks[..count];
        let seed = keyed(keyed(config.seed, 3), self.clock.steps);
        parallel::try_for_each(chunks.iter_mut().enumerate(), |(index, chunk)| {
            let (rows, seed) = (batch.part(index, size), keyed(seed, index as u64));
            self.pass(context, rows, seed, chunk, [tower_buffers, pair_head_buffers]);
            control.check()
        })?;

        let (Self { clock, linear, table, tower, pair_head }, chunks) = (self, &*chunks);
        let step_linear = || {
            if config.wide.is_some() {
                let scale = config.batch_size as f32;
                chunks.iter().for_each(|chunk| {
                    linear.accumulate(&chunk.terms, &chunk.score_gradients, scale)
                });
                chunks.iter().for_each(|chunk| linear.update(&chunk.terms));
            }
        };
        let step_table = || {
            let Some((deep, settings)) = deep else { return };
            let embedder = Embedder { rank: deep.rank, fields };
            simd!(simd => {
                for (chunk, rows) in chunks.iter().zip(batch.parts(size)) {
                    let pairs = deep.pairs.then_some((&chunk.totals, &chunk.pair_head.input_gradient));
                    embedder.backward(simd, rows, table, &chunk.tower.input_gradient, pairs, touched);
                    chunk.tower.first_layer.add_vector_gradients(touched, table.stride());
                }
                table.update(simd, touched, settings);
            });
        };
        let step_dense = || {
            let Some((deep, _)) = deep else { return };
            let rule = UpdateRule::new(deep.optimizer, deep.rate, clock.steps);
            tower.update(chunks.iter().map(|chunk| &chunk.tower), tower_buffers, rule);
            if deep.pairs && config.outputs > 1 {
                pair_head.update(
                    chunks.iter().map(|chunk| &chunk.pair_head),
                    pair_head_buffers,
                    rule,
                );
            }
        };
        parallel::join(|| parallel::join(step_table, step_linear), step_dense);
        Ok(chunks.iter().map(|chunk| chunk.loss).sum())
    }

    /// The forward and backward pass of one chunk, down to the inputs of the MLP and the pair head.
    fn pass(
        &self,
        context: StepContext<'_>,
        rows: Batch<'_>,
        seed: u64,
        chunk: &mut Chunk,
        buffers: [&[LayerBuffers]; 2],
    ) {
        let StepContext { config, fields, objective, .. } = context;
        let Chunk { terms, totals, tower, pair_head, score_gradients, loss } = chunk;
        score_gradients.clear();
        score_gradients.resize(rows.len() * config.outputs, 0.0);
        if let Some(wide) = &config.wide {
            terms.fill(rows, fields, &wide.crosses);
            terms.add_scores::<4>(self.linear.records.as_flattened(), score_gradients);
        }
        if let Some(deep) = &config.deep {
            let embedder = Embedder { rank: deep.rank, fields };
            let pooled = Pooled { input: &mut tower.input, totals, pairs: &mut pair_head.input };
            simd!(simd => embedder.forward(simd, rows, &self.table.vectors, pooled));
            if deep.hidden_layers.first().is_some_and(|&units| units >= LINE) {
                tower.first_layer.factor(rows, fields, &self.table);
            }
            self.tower.forward(tower, seed, score_gradients);
            self.pair_head.forward(pair_head, seed, score_gradients);
        }
        *loss = objective.gradients(score_gradients, rows.targets(), rows.weights());
        // A short batch keeps the same divisor, so that its rows count no more than others.
        score_gradients.iter_mut().for_each(|gradient| *gradient /= config.batch_size as f32);
        self.tower.backward(tower, buffers[0], score_gradients);
        self.pair_head.backward(pair_head, buffers[1], score_gradients);
    }
}
