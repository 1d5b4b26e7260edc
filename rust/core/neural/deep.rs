//! The parameters that DeepFM and Wide & Deep share.

use super::config::DeepConfig;
use super::optimizer::Optimizer;
use crate::Result;
use crate::error::require;

/// The largest rank, layer width or batch size.
pub(super) const MAX_SIZE: usize = 1 << 20;
const MAX_LAYERS: usize = 64;

/// Declares a network's parameters, with those of the deep part before them.
macro_rules! deep_params {
    ($(#[$meta:meta])* pub struct $name:ident { $($own:tt)* }) => {
        $crate::sgd::network_params! {
            $(#[$meta])*
            pub struct $name {
                /// The length of each feature's embedding.
                rank: usize = 16,
                /// The widths of the MLP's ReLU layers.
                hidden_layers: Vec<usize> = vec![256, 128],
                /// The probability that a hidden unit is dropped from a training row.
                dropout: f64 = 0.0,
                /// Whether to normalise each hidden layer in training. It costs nothing in serving.
                batch_norm: bool = true,
                /// The rows in a mini-batch. `None` takes 16 to 2,048, depending on the number of
                /// rows.
                batch_size: Option<usize> = None,
                /// The optimizer of the embeddings and the MLP.
                optimizer: $crate::neural::Optimizer = $crate::neural::Optimizer::Adam,
                /// The learning rate of the embeddings and the MLP. `None` takes 0.02 for AdaGrad,
                /// and for Adam 0.002, or 0.001 from 100,000 rows on.
                learning_rate: Option<f64> = None,
                /// The penalty `l2 / 2 |v|^2` on every embedding, added to the mean loss. `None`
                /// makes it fall with the number of rows.
                l2: Option<f64> = None,
                /// The field of each column of a sparse matrix. Without them, and unless a libffm file
                /// has its own, all the columns are one field.
                fields: Option<Vec<u32>> = None,
                $($own)*
            }
        }

        impl $name {
            fn resolve_deep(&mut self, rows: usize) {
                self.batch_size.get_or_insert($crate::neural::deep::default_batch_size(rows));
                self.learning_rate.get_or_insert($crate::neural::deep::default_rate(self.optimizer, rows));
            }

            /// The validated configuration of the deep part, and the batch size.
            fn deep_config(&self, pairs: bool) -> $crate::Result<($crate::neural::config::DeepConfig, usize)> {
                let config = $crate::neural::config::DeepConfig {
                    rank: self.rank,
                    hidden_layers: self.hidden_layers.clone(),
                    pairs,
                    batch_norm: self.batch_norm,
                    dropout: self.dropout as f32,
                    optimizer: self.optimizer,
                    rate: self.learning_rate.unwrap_or(0.0) as f32,
                    l2: self.l2.map(|l2| l2 as f32),
                };
                let batch_size = self.batch_size.unwrap_or(0);
                $crate::neural::deep::check(&config, batch_size).map(|()| (config, batch_size))
            }
        }
    };
}
pub(super) use deep_params;

/// About `2 sqrt(rows)`: small data needs many steps, and large batches are more efficient.
pub(super) fn default_batch_size(rows: usize) -> usize {
    (2 * rows.isqrt()).next_power_of_two().clamp(16, 2048)
}

/// FTRL's default learning rate with a deep part. It is higher on few rows, so that the linear
/// weights converge as fast as the MLP.
pub(super) fn default_linear_rate(rows: usize) -> f64 {
    0.05 * (3000.0 / rows as f64).sqrt().clamp(1.0, 3.0)
}

/// From this many rows on an epoch has steps enough for half the learning rate, and for early
/// stopping to wait only one epoch.
pub(super) const MANY_ROWS: usize = 100_000;

pub(super) fn default_rate(optimizer: Optimizer, rows: usize) -> f64 {
    base_rate(optimizer) * if optimizer == Optimizer::Adam && rows >= MANY_ROWS { 0.5 } else { 1.0 }
}

/// The learning rate at which the default penalty was chosen.
pub(super) fn base_rate(optimizer: Optimizer) -> f64 {
    match optimizer {
        Optimizer::Adam => 0.002,
        Optimizer::AdaGrad => 0.02,
    }
}

pub(super) fn check(config: &DeepConfig, batch_size: usize) -> Result<()> {
    let DeepConfig { rank, hidden_layers, dropout, rate, l2, .. } = config;
    let fits = |size: &usize| (1..=MAX_SIZE).contains(size);
    require(fits(rank), "rank", rank, "from 1 to 1048576")?;
    require(
        hidden_layers.len() <= MAX_LAYERS && hidden_layers.iter().all(fits),
        "hidden_layers",
        format_args!("{hidden_layers:?}"),
        "at most 64 widths, each from 1 to 1048576",
    )?;
    require((0.0..1.0).contains(dropout), "dropout", dropout, "at least 0 and below 1")?;
    require(fits(&batch_size), "batch_size", batch_size, "from 1 to 1048576")?;
    require_positive("learning_rate", *rate)?;
    require_not_negative("l2", l2.unwrap_or(0.0))
}

pub(super) fn require_positive(name: &str, value: f32) -> Result<()> {
    require(value > 0.0 && value.is_normal(), name, value, "positive and finite")
}

pub(super) fn require_not_negative(name: &str, value: f32) -> Result<()> {
    require(value >= 0.0 && value.is_finite(), name, value, "zero or positive, and finite")
}
