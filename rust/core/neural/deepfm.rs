//! DeepFM (Guo et al., 2017, <https://arxiv.org/abs/1703.04247>).

use super::config::{Config, WideConfig};
use super::deep::{deep_params, default_linear_rate, require_positive};
use super::fields::Fields;
use super::network::{Architecture, Net};
use super::terms::Crosses;
use crate::Result;
use crate::sgd::{InitContext, Shape, sgd_model};

deep_params! {
    /// The parameters of a [`DeepFm`].
    pub struct DeepFmParams {
        /// FTRL's learning rate for the linear weights. `None` takes 0.05, and up to 0.15 on few
        /// rows.
        linear_learning_rate: Option<f64> = None,
    }
}

sgd_model! {
    /// A fitted DeepFM: the sum of a factorization machine and an MLP, which read one table of
    /// embeddings.
    pub struct DeepFm(Net<DeepFmParams>) from DeepFmParams
}

impl Architecture for DeepFmParams {
    const KIND: &'static str = "deepfm";

    fn given_fields(&self) -> Option<&[u32]> {
        self.fields.as_deref()
    }

    fn resolved(&self, _fields: &Fields, init: &InitContext<'_>) -> Self {
        let mut resolved = self.clone();
        resolved.resolve_deep(init.rows);
        resolved.linear_learning_rate.get_or_insert(default_linear_rate(init.rows));
        resolved
    }

    fn config(&self, _fields: &Fields, shape: &Shape<'_>) -> Result<Config> {
        let (deep, batch_size) = self.deep_config(true)?;
        let rate = self.linear_learning_rate.unwrap_or(0.0) as f32;
        require_positive("linear_learning_rate", rate)?;
        let wide = WideConfig { crosses: Crosses::default(), rate, l1: 0.0 };
        let (outputs, seed) = (shape.objective.outputs(), self.random_state);
        Ok(Config { wide: Some(wide), deep: Some(deep), outputs, batch_size, seed })
    }
}
