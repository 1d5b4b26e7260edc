//! DeepFM (Guo et al., 2017, <https://arxiv.org/abs/1703.04247>).

use super::deep::deep_params;
use super::fields::Fields;
use super::network::{Design, Net};
use super::plan::{Plan, WidePlan};
use super::terms::Crosses;
use crate::Result;
use crate::fm::{Shape, Start, machine};

/// FTRL's step for the FM's linear weights.
const LINEAR_RATE: f32 = 0.05;

deep_params! {
    /// The parameters of a [`DeepFm`].
    pub struct DeepFmParams {}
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
        settled
    }

    fn plan(&self, _fields: &Fields, shape: &Shape<'_>) -> Result<Plan> {
        let (deep, batch_size) = self.plan_deep(true)?;
        let wide = WidePlan {
            crosses: Crosses::default(),
            rate: super::knob("WLR", LINEAR_RATE),
            l1: 0.0,
        };
        let (outputs, seed) = (shape.link.outputs(), self.random_state);
        Ok(Plan { wide: Some(wide), deep: Some(deep), outputs, batch_size, seed })
    }
}
