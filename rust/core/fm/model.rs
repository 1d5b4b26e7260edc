//! The factorization machine: its hyperparameters, and its implementation of [`Network`].

use super::explain::FmExplainer;
use super::lock_free;
use super::records::{self, FACTOR_SUM, Geometry, WEIGHT, WEIGHT_SUM};
use super::step::{RowTrainer, StepSettings, Workspace};
use crate::error::require;
use crate::file::{Reader, Writer};
use crate::kernels::AlignedVec;
use crate::limits::check_memory;
use crate::model::Explainer;
use crate::random::keyed;
use crate::sgd::{
    Forgetting, GROUP_ROWS, InContext, InitContext, Network, Objective, RowPair, Rows, SgdModel,
    Shape, is_unchanged, network_params, remap_features, sgd_model,
};
use crate::{Control, Result};

pub(super) const MAX_RANK: usize = 1 << 20;
/// The (learning rate, L2 penalty) candidates of the search, for rows of up to ten features. Longer
/// rows scale the learning rates down in proportion.
const SEARCH_GRID: [(f64, f64); 6] =
    [(0.1, 0.01), (0.8, 0.003), (0.25, 0.003), (0.25, 0.05), (0.03, 0.01), (0.08, 0.3)];
/// The work of one epoch of a trial, in SIMD vectors of records visited.
const TRIAL_WORK: usize = 10_000_000;

network_params! {
    /// The parameters of an [`Fm`].
    pub struct FmParams {
        /// The length of each feature's factor vector. Zero gives a linear model.
        rank: usize = 32,
        /// AdaGrad's learning rate for the factors. `None` searches a few on validation rows.
        learning_rate: Option<f64> = None,
        /// The L2 penalty, applied at each step to the features of that row. `None` searches a few.
        l2: Option<f64> = None,
        /// Whether all threads update the model at once, without locks. That pays on many cores,
        /// but the same seed then no longer gives the same model.
        lock_free: bool = false,
    }
}

sgd_model! {
    /// A fitted factorization machine: a bias, a weight for each feature, and the dot product of
    /// the factors of each pair of features in a row.
    pub struct Fm(FmNetwork) from FmParams
}

#[derive(Debug)]
pub(crate) struct FmNetwork {
    pub(super) table: AlignedVec,
    /// Each output's bias, and then their AdaGrad sums.
    pub(super) bias: Vec<f32>,
    pub(super) shape: Geometry,
    pub(super) steps: StepSettings,
    lock_free: bool,
    seed: u64,
    /// Initial factors are uniform in `[-init_range, init_range]`.
    pub(super) init_range: f32,
}

impl Clone for FmNetwork {
    fn clone(&self) -> Self {
        Self { table: self.table.clone(), bias: self.bias.clone(), ..*self }
    }

    fn clone_from(&mut self, source: &Self) {
        let mut table = std::mem::take(&mut self.table);
        table.clone_from(&source.table);
        *self = Self { table, bias: source.bias.clone(), ..*source };
    }
}

/// The mean of `sum x^2` over rows: their number of features, if all values are 1.
fn row_size(rows: &Rows) -> f64 {
    let squares = (0..rows.len()).flat_map(|row| rows.entries(row)).map(|(_, x)| f64::from(x * x));
    (squares.sum::<f64>() / rows.len().max(1) as f64).max(1.0)
}

impl FmNetwork {
    /// A network with no features yet.
    pub(super) fn empty(
        params: &FmParams,
        outputs: usize,
        [factors, linear, l2, init_range]: [f32; 4],
    ) -> Self {
        Self {
            table: AlignedVec::default(),
            bias: [vec![0.0; outputs], vec![1.0; outputs]].concat(),
            shape: Geometry::new(params.rank, outputs),
            steps: StepSettings { factors, linear, l2 },
            lock_free: params.lock_free,
            seed: params.random_state,
            init_range,
        }
    }

    pub(super) fn floats(&self) -> usize {
        8 * self.shape.stride()
    }

    pub(super) fn feature(&self, feature: usize) -> &[f32] {
        &self.table[feature * self.floats()..][..self.floats()]
    }

    /// Allocates the table for this many features, with small random factors.
    pub(super) fn allocate(&mut self, features: usize) -> Result<()> {
        let (shape, floats, seed) = (self.shape, self.floats(), self.seed);
        let what = format!("an FM of rank {} with {features} features", shape.rank);
        // Early stopping keeps a second copy.
        check_memory(&what, 2.0 * 4.0 * features.max(1) as f64 * floats as f64)?;
        self.table = AlignedVec::zeros(features * floats);
        for (feature, record) in self.table.chunks_exact_mut(floats).enumerate() {
            let key = keyed(seed, feature as u64);
            for output in 0..shape.outputs {
                for f in 0..shape.rank {
                    let uniform = keyed(key, (output * shape.rank + f) as u64) as i32 as f32
                        / i32::MAX as f32;
                    record[shape.factor(output, f)] = self.init_range * uniform;
                }
                for tail in (0..shape.tiles).map(|tile| shape.tail(output, tile)) {
                    (record[tail + WEIGHT_SUM], record[tail + FACTOR_SUM]) = (1.0, 1.0);
                }
            }
        }
        Ok(())
    }
}

impl Network for FmNetwork {
    const KIND: &'static str = "fm";
    const SCORE_IN_CONTEXT: Option<InContext<Self>> = Some(Self::score_in_context);
    type Params = FmParams;
    type Scratch = ();
    type Workspace = Workspace;

    fn candidates(params: &FmParams, init: &InitContext<'_>) -> Result<Vec<FmParams>> {
        require(params.rank <= MAX_RANK, "rank", params.rank, "at most 1048576")?;
        let (rate, l2) = (params.learning_rate.unwrap_or(1.0), params.l2.unwrap_or(0.0));
        require(rate > 0.0 && rate.is_finite(), "learning_rate", rate, "positive")?;
        require(l2 >= 0.0 && l2.is_finite(), "l2", l2, "zero or positive")?;
        let mut all: Vec<FmParams> = Vec::new();
        let scale = (10.0 / row_size(init.sample)).min(1.0);
        for (rate, l2) in SEARCH_GRID {
            // Round to two digits, so that a user can type the chosen value back in.
            let rate = format!("{:.1e}", rate * scale).parse().unwrap_or(rate);
            let resolved = params
                .clone()
                .learning_rate(params.learning_rate.or(Some(rate)))
                .l2(params.l2.or(Some(l2)));
            if !all.contains(&resolved) {
                all.push(resolved);
            }
        }
        Ok(all)
    }

    fn trial_rows(params: &FmParams, init: &InitContext<'_>) -> usize {
        let features = init.sample.ids.len() / init.sample.len().max(1) + 1;
        (TRIAL_WORK / features / Geometry::new(params.rank, init.base_scores.len()).stride().max(5))
            .max(2_000)
    }

    fn new(params: &FmParams, init: &InitContext<'_>) -> Result<Self> {
        let (rate, size) = (params.learning_rate.unwrap_or(0.0), row_size(init.sample));
        // All of a row's linear weights move the same way, so longer rows need a lower rate.
        let linear = if params.rank == 0 { rate } else { rate.min(1.5 / size) };
        let init_range = 0.03 * (30.0 / size).min(1.0).sqrt();
        let settings = [rate, linear, params.l2.unwrap_or(0.0), init_range]
            .map(|value| value.min(1e30) as f32);
        let mut network = Self::empty(params, init.base_scores.len(), settings);
        network.bias[..init.base_scores.len()].copy_from_slice(init.base_scores);
        network.allocate(init.shape.features())?;
        Ok(network)
    }

    fn train(
        &mut self,
        rows: &Rows,
        objective: Objective,
        work: &mut Workspace,
        control: &Control<'_>,
    ) -> Result<f64> {
        let trainer = RowTrainer {
            table: &mut [],
            bias: &mut self.bias,
            shape: self.shape,
            steps: self.steps,
            objective,
        };
        if self.lock_free && rayon::current_num_threads() > 1 {
            return lock_free::train(&mut self.table, trainer, rows, control);
        }
        let mut trainer = RowTrainer { table: self.table.as_chunks_mut().0, ..trainer };
        // Check for cancellation every few milliseconds of work.
        let row_work = self.shape.stride() * (1 + rows.ids.len() / rows.len());
        let chunk_rows = (1usize << 22).div_ceil(row_work).next_multiple_of(GROUP_ROWS);
        let chunks = (0..rows.len())
            .step_by(chunk_rows)
            .map(|first| first..rows.len().min(first + chunk_rows));
        chunks.map(|range| control.check().map(|()| trainer.train(rows, range, work))).sum()
    }

    fn forget(&mut self, forgetting: Forgetting) {
        let Geometry { vectors, outputs, .. } = self.shape;
        for record in self.table.chunks_exact_mut(8 * (vectors + 1)) {
            for at in [WEIGHT_SUM, FACTOR_SUM].map(|sum| 8 * vectors + sum) {
                record[at] = forgetting.sum(record[at], 1.0);
            }
        }
        self.bias[outputs..].iter_mut().for_each(|sum| *sum = forgetting.sum(*sum, 1.0));
    }

    fn score(&self, rows: &Rows, (): &mut (), out: &mut [f32]) {
        records::score(self.table.as_chunks().0, &self.bias, self.shape, rows, out);
    }

    fn score_changes(&self, pair: &RowPair, _: &mut Self::Scratch, out: &mut [f32]) {
        self.changes(pair, out);
    }

    fn cost_of_changes(_columns: usize) -> usize {
        16
    }

    fn explainer(model: &SgdModel<Self>, output: usize) -> Result<Box<dyn Explainer + '_>> {
        Ok(Box::new(FmExplainer { model, output }))
    }

    fn grown(&self, new_ids: &[u32], shape: &Shape<'_>) -> Result<Self> {
        if is_unchanged(new_ids, shape.features()) {
            return Ok(self.clone());
        }
        let mut grown = Self { table: AlignedVec::default(), bias: self.bias.clone(), ..*self };
        grown.allocate(shape.features())?;
        remap_features(&self.table, new_ids, self.floats(), &mut grown.table);
        Ok(grown)
    }

    fn embedding(&self, feature: usize, out: &mut Vec<f32>) {
        let (shape, record) = (self.shape, self.feature(feature));
        for output in 0..shape.outputs {
            out.extend((0..shape.rank).map(|f| record[shape.factor(output, f)]));
        }
    }

    fn linear(&self, feature: usize, output: usize) -> f32 {
        self.feature(feature)[self.shape.tail(output, 0) + WEIGHT]
    }

    fn write(&self, writer: &mut Writer, resumable: bool) {
        self.write_arrays(writer, resumable);
    }

    fn read(
        params: &FmParams,
        shape: &Shape<'_>,
        reader: &Reader<'_>,
        resumable: bool,
    ) -> Result<Self> {
        Self::read_arrays(params, shape, reader, resumable)
    }
}
