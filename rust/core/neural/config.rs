//! A network's structure and training settings, with every default resolved.

use super::deep::base_rate;
use super::embedding::LANES;
use super::optimizer::Optimizer;
use super::terms::Crosses;
use crate::Result;
use crate::kernels::Matrix;
use crate::limits::check_memory;

#[derive(Clone, Debug)]
pub(crate) struct Config {
    pub(super) wide: Option<WideConfig>,
    pub(super) deep: Option<DeepConfig>,
    pub(super) outputs: usize,
    pub(super) batch_size: usize,
    pub(super) seed: u64,
}

#[derive(Clone, Debug)]
pub(super) struct WideConfig {
    pub(super) crosses: Crosses,
    pub(super) rate: f32,
    pub(super) l1: f32,
}

#[derive(Clone, Debug)]
pub(super) struct DeepConfig {
    pub(super) rank: usize,
    pub(super) hidden_layers: Vec<usize>,
    /// Whether the score includes the FM's pairwise term.
    pub(super) pairs: bool,
    pub(super) batch_norm: bool,
    pub(super) dropout: f32,
    pub(super) optimizer: Optimizer,
    pub(super) rate: f32,
    /// `None` derives it from the number of rows.
    pub(super) l2: Option<f32>,
}

impl DeepConfig {
    /// Floats from one feature's vector to the next.
    pub(super) fn stride(&self) -> usize {
        self.rank.next_multiple_of(LANES)
    }

    /// The MLP's widths, from its inputs to its outputs.
    pub(super) fn widths(&self, fields: usize, outputs: usize) -> Vec<usize> {
        [&[fields * self.rank], &self.hidden_layers[..], &[outputs]].concat()
    }

    /// The L2 penalty on the embeddings, for `rows` training rows in mini-batches of `batch`.
    ///
    /// With batch norm the loss doesn't depend on the embeddings' scale, so the penalty only sets
    /// how fast old updates decay: in about `(batch / (l2 rate^2 rows^1.5))^(2/3)` epochs. The
    /// default keeps that constant for higher rates, and is at most doubled for lower. Without batch norm it is a fixed prior, capped so that it
    /// doesn't shrink the embeddings to zero before the MLP learns to use them.
    pub(super) fn l2(&self, rows: u64, batch: f32) -> f32 {
        let rows = (rows as f32).max(1000.0);
        let ratio = (self.rate / base_rate(self.optimizer) as f32).max(0.5);
        let normalised =
            1200.0 * batch.min(rows / 16.0) / (rows * rows.sqrt() * ratio * ratio.max(1.0));
        self.l2.unwrap_or(if self.batch_norm { normalised } else { (20.0 / rows).min(1e-3) })
    }
}

impl Config {
    /// Fails if training, on batches of at most `rows` rows, wouldn't fit in memory.
    pub(super) fn check_memory(&self, features: usize, fields: usize, rows: usize) -> Result<()> {
        // Each parameter has its average and its optimizer's state, and early stopping copies all.
        let mut floats = 0.0;
        if let Some(wide) = &self.wide {
            floats += 10.0 * (wide.crosses.first_feature() + features) as f64 * self.outputs as f64;
        }
        if let Some(deep) = &self.deep {
            floats += features as f64 * (4.0 * deep.stride() as f64 + 8.0);
            let rows = rows.min(self.batch_size) as f64;
            for layer in deep.widths(fields, self.outputs).windows(2) {
                let (inputs, units) = (layer[0] as f64, Matrix::stride_for(layer[1]) as f64);
                floats += inputs * (10.0 * units + 3.0 * rows);
            }
        }
        let rank =
            self.deep.as_ref().map_or(String::new(), |deep| format!(" of rank {}", deep.rank));
        check_memory(
            &format!("a network{rank} with {features} features in {fields} fields"),
            4.0 * floats,
        )
    }
}
