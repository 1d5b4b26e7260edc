//! DeepFM (Guo et al., 2017, <https://arxiv.org/abs/1703.04247>).

use super::config::{Plan, WidePlan};
use super::deep::{deep_params, linear_rate, require_positive};
use super::fields::Fields;
use super::network::{Design, Net};
use super::terms::Crosses;
use crate::Result;
use crate::sgd::{Shape, Start, machine};

deep_params! {
    /// The parameters of a [`DeepFm`].
    pub struct DeepFmParams {
        /// FTRL's step size for the linear weights. `None` takes 0.05, and up to 0.15 on few rows.
        linear_learning_rate: Option<f64> = None,
    }
}

machine! {
    /// A fitted DeepFM: the sum of a factorization machine and an MLP, which read one table of
    /// embeddings.
    pub struct DeepFm(Net<DeepFmParams>) from DeepFmParams
}

impl Design for DeepFmParams {
    const KIND: &'static str = "deepfm";

    fn given_fields(&self) -> Option<&[u32]> {
        self.fields.as_deref()
    }

    fn settled(&self, _fields: &Fields, start: &Start<'_>) -> Self {
        let mut settled = self.clone();
        settled.settle_deep(start.rows);
        settled.linear_learning_rate.get_or_insert(linear_rate(start.rows));
        settled
    }

    fn plan(&self, _fields: &Fields, shape: &Shape<'_>) -> Result<Plan> {
        let (deep, batch_size) = self.plan_deep(true)?;
        let rate = self.linear_learning_rate.unwrap_or(0.0) as f32;
        require_positive("linear_learning_rate", rate)?;
        let wide = WidePlan { crosses: Crosses::default(), rate, l1: 0.0 };
        let (outputs, seed) = (shape.link.outputs(), self.random_state);
        Ok(Plan { wide: Some(wide), deep: Some(deep), outputs, batch_size, seed })
    }
}
