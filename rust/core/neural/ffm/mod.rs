//! Field-aware factorization machines (Juan et al., 2016).
//!
//! ```text
//! score = bias + sum_i w_i x_i + sum_{i<j} (v[i, field(j)] . v[j, field(i)]) x_i x_j
//! ```

mod kernel;
mod output;
mod pairs;

use kernel::{FieldSums, Geometry};
use output::{Output, StepSettings};

use super::batch::Batch;
use super::deep::{MAX_SIZE, require_not_negative, require_positive};
use super::fields::Fields;
use super::network::damaged;
use crate::error::require;
use crate::file::{Reader, Writer};
use crate::kernels::simd;
use crate::limits::check_memory;
use crate::random::keyed;
use crate::sgd::{
    Forgetting, GROUP_ROWS, InitContext, Merge, Network, Objective, Records, Rows, Shape,
    is_unchanged, network_params, sgd_model,
};
use crate::{Control, Result};

/// The (learning rate, L2 penalty) candidates of the search. The first suits most data.
const SEARCH_GRID: [(f64, f64); 3] = [(0.1, 0.003), (0.03, 0.003), (0.4, 0.003)];
/// The most bytes that the rows which are scored together may touch.
const GROUP_BYTES: usize = 1 << 15;

network_params! {
    /// The parameters of an [`Ffm`].
    pub struct FfmParams {
        /// The length of the vector that each feature has for each field.
        rank: usize = 8,
        /// AdaGrad's learning rate for the vectors. `None` searches a few on validation rows.
        learning_rate: Option<f64> = None,
        /// The L2 penalty, applied at each step to the vectors of that row. `None` takes 0.003.
        l2: Option<f64> = None,
        /// The field of each column of a sparse matrix. Without them, and unless a libffm file
        /// has its own, all the columns are one field.
        fields: Option<Vec<u32>> = None,
    }
}

sgd_model! {
    /// A fitted field-aware factorization machine: an FM in which each feature has a separate
    /// vector for each field that it interacts with.
    pub struct Ffm(FfmNetwork) from FfmParams
}

#[derive(Clone, Debug)]
pub(crate) struct FfmNetwork {
    fields: Fields,
    geometry: Geometry,
    steps: StepSettings,
    seed: u64,
    outputs: Vec<Output>,
}

/// Buffers for training.
#[derive(Debug, Default)]
pub(crate) struct Workspace {
    field_sums: Vec<FieldSums>,
    scores: Vec<f32>,
}

impl FfmNetwork {
    /// Validates resolved parameters, and makes a network with no outputs yet.
    fn empty(params: &FfmParams, fields: Fields) -> Result<Self> {
        let (rate, l2) =
            (params.learning_rate.unwrap_or(0.0) as f32, params.l2.unwrap_or(0.0) as f32);
        require((1..=MAX_SIZE).contains(&params.rank), "rank", params.rank, "from 1 to 1048576")?;
        require_positive("learning_rate", rate)?;
        require_not_negative("l2", l2)?;
        let geometry = Geometry::new(fields.len(), params.rank);
        let (steps, seed) = (StepSettings { rate, l2 }, params.random_state);
        Ok(Self { fields, geometry, steps, seed, outputs: Vec::new() })
    }

    /// Adds an untrained output for each of these biases.
    fn with_outputs(mut self, biases: &[f32]) -> Result<Self> {
        let (Geometry { fields, rank, stride, .. }, features) =
            (self.geometry, self.fields.features());
        let what = format!("an FFM of rank {rank} with {features} features in {fields} fields");
        // Early stopping keeps a second copy, and the field sums take one record for each field.
        let records = biases.len() as f64 * (2 * features + fields) as f64;
        check_memory(&what, 4.0 * records * (stride + 3) as f64)?;
        let output =
            |(index, &bias)| Output::new(self.geometry, features, bias, keyed(self.seed, index));
        self.outputs = (0..).zip(biases).map(output).collect();
        Ok(self)
    }

    fn train_rows(&mut self, rows: Batch<'_>, objective: Objective, work: &mut Workspace) -> f64 {
        let Self { fields, geometry, steps, outputs, .. } = self;
        let Workspace { field_sums, scores } = work;
        // A group's records and field sums must stay in the level 1 cache until its updates.
        let row_bytes = 4 * outputs.len() * geometry.fields * geometry.stride;
        let (size, count) = ((GROUP_BYTES / row_bytes).clamp(1, GROUP_ROWS), outputs.len());
        field_sums.resize_with(size * count, FieldSums::default);
        let mut loss = 0.0;
        simd!(simd => {
            for (index, group) in rows.parts(size).enumerate() {
                scores.clear();
                for (row, field_sums) in group.iter().zip(field_sums.chunks_mut(count)) {
                    for (output, field_sums) in outputs.iter().zip(field_sums) {
                        scores.push(output.score(simd, row, fields, *geometry, field_sums));
                    }
                }
                loss += objective.gradients(scores, group.targets(), group.weights());
                for (at, row) in group.iter().enumerate() {
                    let next = rows.row(((index + 1) * size + at).min(rows.len() - 1));
                    let own = field_sums[at * count..].iter_mut().zip(&scores[at * count..]);
                    for (output, (field_sums, &gradient)) in outputs.iter_mut().zip(own) {
                        output.prefetch_row(next, *geometry);
                        output.update(simd, row, fields, *geometry, field_sums, (gradient, *steps));
                    }
                }
            }
        });
        loss
    }
}

impl Records for FfmNetwork {
    fn records(&self) -> usize {
        (self.fields.features() + 1) * self.outputs.len()
    }

    fn get_record(&self, index: usize, out: &mut Vec<f32>) {
        let count = self.outputs.len();
        self.outputs[index % count].get_record(index / count, self.geometry.stride, out);
    }

    fn set_record(&mut self, index: usize, record: &[f32]) {
        let count = self.outputs.len();
        self.outputs[index % count].set_record(index / count, self.geometry.stride, record);
    }

    fn merge_record(&self, _index: usize, _rows: &[usize], merge: &mut Merge) {
        Output::merge_record(merge);
    }
}

impl Network for FfmNetwork {
    const KIND: &'static str = "ffm";
    type Params = FfmParams;
    type Scratch = FieldSums;
    type Workspace = Workspace;

    fn candidates(params: &FfmParams, _init: &InitContext<'_>) -> Result<Vec<FfmParams>> {
        let count = if params.learning_rate.is_some() { 1 } else { SEARCH_GRID.len() };
        let resolve = |&(rate, l2): &(f64, f64)| {
            let resolved = params.clone().learning_rate(params.learning_rate.or(Some(rate)));
            resolved.l2(params.l2.or(Some(l2)))
        };
        Ok(SEARCH_GRID[..count].iter().map(resolve).collect())
    }

    fn new(params: &FfmParams, init: &InitContext<'_>) -> Result<Self> {
        Self::empty(params, Fields::new(&init.shape, params.fields.as_deref())?)?
            .with_outputs(init.base_scores)
    }

    fn train(
        &mut self,
        rows: &Rows,
        objective: Objective,
        work: &mut Workspace,
        control: &Control<'_>,
    ) -> Result<f64> {
        let floats =
            self.outputs.len() * self.geometry.stride * (1 + rows.ids.len() / rows.len().max(1));
        let chunks = Batch::new(rows).parts(((1 << 23) / floats).max(1));
        chunks.map(|rows| control.check().map(|()| self.train_rows(rows, objective, work))).sum()
    }

    fn forget(&mut self, forgetting: Forgetting) {
        self.outputs.iter_mut().for_each(|output| output.forget(forgetting));
    }

    fn score(&self, rows: &Rows, field_sums: &mut FieldSums, out: &mut [f32]) {
        let rows = Batch::new(rows);
        simd!(simd => {
            for (index, scores) in out.chunks_exact_mut(self.outputs.len()).enumerate() {
                for (output, score) in self.outputs.iter().zip(scores) {
                    output.prefetch_row(rows.row((index + 1).min(rows.len() - 1)), self.geometry);
                    *score = output.score(simd, rows.row(index), &self.fields, self.geometry, field_sums);
                }
            }
        });
    }

    fn grown(&self, new_ids: &[u32], shape: &Shape<'_>) -> Result<Self> {
        if is_unchanged(new_ids, shape.features()) {
            return Ok(self.clone());
        }
        let empty = Self { fields: self.fields.grown(shape)?, outputs: Vec::new(), ..*self };
        let mut grown = empty.with_outputs(&vec![0.0; self.outputs.len()])?;
        for (new, old) in grown.outputs.iter_mut().zip(&self.outputs) {
            new.copy_from(old, new_ids, self.geometry);
        }
        Ok(grown)
    }

    fn embedding(&self, feature: usize, out: &mut Vec<f32>) {
        for output in &self.outputs {
            out.extend(output.vectors(feature, self.geometry).flatten());
        }
    }

    fn linear(&self, feature: usize, output: usize) -> f32 {
        self.outputs[output].weight(feature)
    }

    fn write(&self, writer: &mut Writer, resumable: bool) {
        for (index, output) in self.outputs.iter().enumerate() {
            writer
                .scope(&index.to_string(), |writer| output.write(writer, self.geometry, resumable));
        }
    }

    fn read(
        params: &FfmParams,
        shape: &Shape<'_>,
        reader: &Reader<'_>,
        resumable: bool,
    ) -> Result<Self> {
        let mut network = Fields::new(shape, params.fields.as_deref())
            .and_then(|fields| Self::empty(params, fields))
            .map_err(damaged)?;
        for index in 0..shape.objective.outputs() {
            let reader = reader.scope(&index.to_string());
            network.outputs.push(Output::read(
                &reader,
                network.geometry,
                shape.features(),
                resumable,
            )?);
        }
        Ok(network)
    }
}
