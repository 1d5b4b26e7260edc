//! The factorization machine itself: its parameters, and its part in the trainer.

use super::lock_free;
use super::records::{self, FACTOR_SUM, Geometry, Learner, Steps, WEIGHT, WEIGHT_SUM, Workspace};
use crate::error::require;
use crate::file::{Reader, Writer, check};
use crate::kernels::AlignedVec;
use crate::limits::check_memory;
use crate::random::keyed;
use crate::sgd::{Link, Network, Rows, Shape, Start, machine, network_params};
use crate::{Control, Result};

const MAX_RANK: usize = 1 << 20;
/// The steps and penalties of a race, for rows of up to ten features. Longer rows divide the steps.
const SETTINGS: [(f64, f64); 6] =
    [(0.1, 0.01), (0.8, 0.003), (0.25, 0.003), (0.25, 0.05), (0.03, 0.01), (0.08, 0.3)];
/// Vectors of records that a runner of a race may visit in an epoch.
const RACE_WORK: usize = 10_000_000;

network_params! {
    /// The parameters of an [`Fm`].
    pub struct FmParams {
        /// The length of each feature's factor vector. Zero gives a linear model.
        rank: usize = 32,
        /// AdaGrad's step for the factors. `None` races a few on validation rows.
        learning_rate: Option<f64> = None,
        /// The penalty on a row's own factors, at each step. `None` races a few.
        l2: Option<f64> = None,
        /// Whether all threads update the model at once, without locks. That pays on many cores,
        /// but the same seed then no longer gives the same model.
        lock_free: bool = false,
    }
}

machine! {
    /// A fitted factorization machine: a bias, a weight for each feature, and the dot product of
    /// the factors of each pair of features in a row.
    pub struct Fm(Pairwise) from FmParams
}

#[derive(Debug)]
pub(crate) struct Pairwise {
    pub(super) table: AlignedVec,
    /// Each output's bias, and then their AdaGrad sums.
    pub(super) bias: Vec<f32>,
    pub(super) shape: Geometry,
    steps: Steps,
    lock_free: bool,
    seed: u64,
    /// Untrained factors are uniform within this of zero.
    spread: f32,
}

impl Clone for Pairwise {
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

impl Pairwise {
    /// A network with no features yet.
    fn empty(params: &FmParams, outputs: usize, [factors, linear, l2, spread]: [f32; 4]) -> Self {
        Self {
            table: AlignedVec::default(),
            bias: [vec![0.0; outputs], vec![1.0; outputs]].concat(),
            shape: Geometry::new(params.rank, outputs),
            steps: Steps { factors, linear, l2 },
            lock_free: params.lock_free,
            seed: params.random_state,
            spread,
        }
    }

    fn floats(&self) -> usize {
        8 * self.shape.stride()
    }

    pub(super) fn feature(&self, feature: usize) -> &[f32] {
        &self.table[feature * self.floats()..][..self.floats()]
    }

    /// Makes room for this many features, and gives the untrained ones small random factors.
    fn allocate(&mut self, features: usize) -> Result<()> {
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
                    record[shape.factor(output, f)] = self.spread * uniform;
                }
                for tail in (0..shape.tiles).map(|tile| shape.tail(output, tile)) {
                    (record[tail + WEIGHT_SUM], record[tail + FACTOR_SUM]) = (1.0, 1.0);
                }
            }
        }
        Ok(())
    }

    /// Where a feature's saved values are among its floats: the factors, the weights and the sums.
    fn places(&self) -> [(&'static str, Vec<usize>); 3] {
        let shape = self.shape;
        let each = |place: &dyn Fn(usize, usize) -> usize, count: usize| {
            (0..shape.outputs * count).map(|at| place(at / count, at % count)).collect()
        };
        let sum = |output, at: usize| match at.checked_sub(1) {
            None => shape.tail(output, 0) + WEIGHT_SUM,
            Some(tile) => shape.tail(output, tile) + FACTOR_SUM,
        };
        [
            ("factors", each(&|output, f| shape.factor(output, f), shape.rank)),
            ("weights", each(&|output, _| shape.tail(output, 0) + WEIGHT, 1)),
            ("sums", each(&sum, 1 + shape.tiles)),
        ]
    }
}

/// Merges some values and the AdaGrad sum that governs them.
///
/// The shards' changes are averaged in proportion to how far each one's sum grew, so a feature that
/// only one shard met keeps all of that shard's change, and a common one isn't moved many times over.
fn merge(own: &mut [f32], shards: &[&[f32]], values: std::ops::Range<usize>, sum: usize) {
    let before = own[sum];
    // A sum too large to grow in f32 still counts its shards alike.
    let growth = |shard: &[f32]| shard[sum] - before + 1e-9;
    let total: f32 = shards.iter().map(|shard| growth(shard)).sum();
    for at in values.chain([sum]) {
        let change: f32 =
            shards.iter().map(|shard| growth(shard) / total * (shard[at] - own[at])).sum();
        own[at] += change;
    }
}

impl Network for Pairwise {
    const KIND: &'static str = "fm";
    type Params = FmParams;
    type Scratch = ();
    type Workspace = Workspace;

    fn candidates(params: &FmParams, start: &Start<'_>) -> Result<Vec<FmParams>> {
        require(params.rank <= MAX_RANK, "rank", params.rank, "at most 1048576")?;
        let (step, l2) = (params.learning_rate.unwrap_or(1.0), params.l2.unwrap_or(0.0));
        require(step > 0.0 && step.is_finite(), "learning_rate", step, "positive")?;
        require(l2 >= 0.0 && l2.is_finite(), "l2", l2, "zero or positive")?;
        let mut all: Vec<FmParams> = Vec::new();
        let scale = (10.0 / row_size(start.sample)).min(1.0);
        for (step, l2) in SETTINGS {
            // Two digits, so that the choice can be passed on by hand.
            let step = format!("{:.1e}", step * scale).parse().unwrap_or(step);
            let settled = params
                .clone()
                .learning_rate(params.learning_rate.or(Some(step)))
                .l2(params.l2.or(Some(l2)));
            if !all.contains(&settled) {
                all.push(settled);
            }
        }
        Ok(all)
    }

    fn race_rows(params: &FmParams, start: &Start<'_>) -> usize {
        let features = start.sample.ids.len() / start.sample.len().max(1) + 1;
        (RACE_WORK / features / Geometry::new(params.rank, start.priors.len()).stride().max(5))
            .max(2_000)
    }

    fn new(params: &FmParams, start: &Start<'_>) -> Result<Self> {
        let (step, size) = (params.learning_rate.unwrap_or(0.0), row_size(start.sample));
        // A row's weights move together, so their step must shrink as rows grow.
        let linear = if params.rank == 0 { step } else { step.min(1.5 / size) };
        let spread = 0.03 * (30.0 / size).min(1.0).sqrt();
        let settings =
            [step, linear, params.l2.unwrap_or(0.0), spread].map(|value| value.min(1e30) as f32);
        let mut network = Self::empty(params, start.priors.len(), settings);
        network.bias[..start.priors.len()].copy_from_slice(start.priors);
        network.allocate(start.shape.features())?;
        Ok(network)
    }

    fn train(
        &mut self,
        rows: &Rows,
        link: Link,
        work: &mut Workspace,
        control: &Control<'_>,
    ) -> Result<f64> {
        let learner = Learner {
            table: &mut [],
            bias: &mut self.bias,
            shape: self.shape,
            steps: self.steps,
            link,
        };
        if self.lock_free && rayon::current_num_threads() > 1 {
            return lock_free::learn(&mut self.table, learner, rows, control);
        }
        let mut learner = Learner { table: self.table.as_chunks_mut().0, ..learner };
        // Rows that take some milliseconds.
        let stretch =
            ((1 << 22) / (self.shape.stride() * (1 + rows.ids.len() / rows.len()))).max(1);
        let stretches =
            (0..rows.len()).step_by(stretch).map(|first| first..rows.len().min(first + stretch));
        stretches.map(|range| control.check().map(|()| learner.learn(rows, range, work))).sum()
    }

    fn score(&self, rows: &Rows, (): &mut (), out: &mut [f32]) {
        records::score(self.table.as_chunks().0, &self.bias, self.shape, rows, out);
    }

    fn grown(&self, moves: &[u32], shape: &Shape<'_>) -> Result<Self> {
        if moves.len() == shape.features() {
            return Ok(self.clone());
        }
        let mut grown = Self { table: AlignedVec::default(), bias: self.bias.clone(), ..*self };
        grown.allocate(shape.features())?;
        for (old, &new) in moves.iter().enumerate() {
            grown.table[new as usize * self.floats()..][..self.floats()]
                .copy_from_slice(self.feature(old));
        }
        Ok(grown)
    }

    fn merge(&mut self, shards: &[&Self], _rows: &[usize]) {
        let (shape, record) = (self.shape, 8 * (self.shape.vectors + 1));
        let (tables, tail): (Vec<&[f32]>, _) =
            (shards.iter().map(|shard| &shard.table[..]).collect(), record - 8);
        for start in (0..self.table.len()).step_by(record) {
            merge(&mut self.table, &tables, start..start + tail, start + tail + FACTOR_SUM);
            let weight = start + tail + WEIGHT;
            merge(&mut self.table, &tables, weight..weight + 1, start + tail + WEIGHT_SUM);
        }
        let biases: Vec<&[f32]> = shards.iter().map(|shard| &shard.bias[..]).collect();
        (0..shape.outputs)
            .for_each(|at| merge(&mut self.bias, &biases, at..at + 1, shape.outputs + at));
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
        writer.array("bias", &self.bias);
        writer.array("steps", &[self.steps.factors, self.steps.linear, self.steps.l2, self.spread]);
        for (name, places) in self.places().iter().take(if resumable { 3 } else { 2 }) {
            let records = self.table.chunks_exact(self.floats());
            let values: Vec<f32> =
                records.flat_map(|record| places.iter().map(|&at| record[at])).collect();
            writer.array(name, &values);
        }
    }

    fn read(
        params: &FmParams,
        shape: &Shape<'_>,
        reader: &Reader<'_>,
        resumable: bool,
    ) -> Result<Self> {
        let (features, outputs) = (shape.features(), shape.link.outputs());
        // The factors come first, so that their length in the file bounds all that is allocated.
        let expected = features.saturating_mul(outputs).saturating_mul(params.rank);
        let mut values: Vec<f32> = reader.floats("factors", expected)?;
        check(
            params.rank <= MAX_RANK && reader.array::<f32>("weights")?.len() == features * outputs,
            "the FM's size",
        )?;
        let steps: Vec<f32> = reader.floats("steps", 4)?;
        let mut network = Self::empty(params, outputs, [steps[0], steps[1], steps[2], steps[3]]);
        network.bias = reader.floats("bias", 2 * outputs)?;
        network.allocate(features)?;
        let floats = network.floats();
        for (name, places) in network.places().iter().take(if resumable { 3 } else { 2 }) {
            if *name != "factors" {
                values = reader.floats(name, features * places.len())?;
            }
            for (record, values) in
                network.table.chunks_exact_mut(floats).zip(values.chunks(places.len().max(1)))
            {
                places.iter().zip(values).for_each(|(&at, &value)| record[at] = value);
            }
        }
        Ok(network)
    }
}
