//! Wide & Deep (Cheng et al., 2016, <https://arxiv.org/abs/1606.07792>).

use super::config::{Config, WideConfig};
use super::cross_selection::choose_crosses;
use super::deep::{deep_params, default_linear_rate, require_not_negative, require_positive};
use super::fields::Fields;
use super::network::{Architecture, Net};
use super::terms::{Crosses, MAX_ORDER};
use crate::Result;
use crate::error::require;
use crate::sgd::{InitContext, Shape, sgd_model};

const MAX_BUCKETS: u32 = 1 << 30;

deep_params! {
    /// The parameters of a [`WideDeep`].
    pub struct WideDeepParams {
        /// Whether to have the wide part: a weight for each feature and each cross.
        wide: bool = true,
        /// Whether to have the deep part: an MLP over the fields' embeddings.
        deep: bool = true,
        /// The columns of each cross, 2 to 8 of them; for sparse input, the fields' numbers.
        /// `None` chooses up to 16 pairs that interact in a sample of the rows.
        crosses: Option<Vec<Vec<String>>> = None,
        /// The number of weights that the crosses are hashed into, a power of two. `None` derives
        /// it from the number of rows.
        cross_buckets: Option<u32> = None,
        /// FTRL's learning rate for the wide part. `None` takes 0.05, up to 0.15 on few rows, and
        /// 0.2 without the deep part.
        linear_learning_rate: Option<f64> = None,
        /// FTRL's L1 penalty. A weight is zero until the sum of its rows' gradients passes this.
        l1: f64 = 1.0,
    }
}

sgd_model! {
    /// A fitted Wide & Deep model: the sum of a sparse linear model, over features and their hashed
    /// crosses, and an MLP over embeddings.
    pub struct WideDeep(Net<WideDeepParams>) from WideDeepParams
}

impl WideDeep {
    /// The columns of each cross, whether given or chosen.
    pub fn crosses(&self) -> &[Vec<String>] {
        self.0.params.crosses.as_deref().unwrap_or_default()
    }
}

impl Architecture for WideDeepParams {
    const KIND: &'static str = "wide-deep";

    fn given_fields(&self) -> Option<&[u32]> {
        self.fields.as_deref()
    }

    fn resolved(&self, fields: &Fields, init: &InitContext<'_>) -> Self {
        let mut resolved = self.clone();
        resolved.resolve_deep(init.rows);
        resolved.linear_learning_rate.get_or_insert(if self.deep {
            default_linear_rate(init.rows)
        } else {
            0.2
        });
        if !self.wide {
            resolved.crosses = Some(Vec::new());
        }
        let names = |group: &[u32]| -> Vec<String> {
            group.iter().map(|&f| fields.name(f as usize, &init.shape)).collect()
        };
        let crosses = resolved.crosses.get_or_insert_with(|| {
            choose_crosses(init.sample, fields, init.shape.objective)
                .iter()
                .map(|pair| names(pair))
                .collect()
        });
        // Replace positions by names. An invalid cross is left for `config` to report.
        if let Ok(groups) = fields.find(crosses, &init.shape) {
            *crosses = groups.iter().map(|group| names(group)).collect();
        }
        let most = ((1 << 22) / init.shape.objective.outputs()).max(1 << 12);
        let wanted = (init.rows.saturating_mul(crosses.len()) / 4).max(1 << 16).min(most);
        resolved.cross_buckets.get_or_insert(wanted.next_power_of_two() as u32);
        resolved
    }

    fn config(&self, fields: &Fields, shape: &Shape<'_>) -> Result<Config> {
        require(self.wide || self.deep, "wide or deep", "both false", "true")?;
        let (deep, batch_size) = self.deep_config(false)?;
        let (rate, l1) = (self.linear_learning_rate.unwrap_or(0.0) as f32, self.l1 as f32);
        require_positive("linear_learning_rate", rate)?;
        require_not_negative("l1", l1)?;
        let buckets = self.cross_buckets.unwrap_or(0);
        let fits = buckets.is_power_of_two() && buckets <= MAX_BUCKETS;
        require(fits, "cross_buckets", buckets, "a power of two, at most 2^30")?;
        let crosses = self.crosses.as_deref().unwrap_or_default();
        for cross in crosses {
            let distinct = || (1..cross.len()).all(|at| !cross[..at].contains(&cross[at]));
            let fits = (2..=MAX_ORDER).contains(&cross.len()) && distinct();
            require(
                fits,
                "crosses",
                format_args!("{cross:?}"),
                "groups of 2 to 8 distinct columns",
            )?;
        }
        let groups = fields.find(crosses, shape)?;
        let crosses = Crosses { buckets: if groups.is_empty() { 0 } else { buckets }, groups };
        Ok(Config {
            wide: self.wide.then_some(WideConfig { crosses, rate, l1 }),
            deep: self.deep.then_some(deep),
            outputs: shape.objective.outputs(),
            batch_size,
            seed: self.random_state,
        })
    }
}
