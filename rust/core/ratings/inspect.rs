//! Accessors for a fitted model's history, stages and parameters.

use super::model::RatingModel;
use super::predictor::Interaction;
use super::training::Checkpoint;
use crate::Result;
use crate::error::require;

impl RatingModel {
    /// The errors after each epoch, or each stencil.
    pub fn history(&self) -> &[Checkpoint] {
        &self.history
    }

    /// The weight of each stage of an MRMF, which is 0 for a stage that didn't help. Other models
    /// have none.
    pub fn stage_weights(&self) -> Vec<f64> {
        self.predictor.factors().map_or(Vec::new(), |factors| factors.stage_weights())
    }

    /// An MRMF as it stood after its first `stages` stages, for seeing what each one adds.
    pub fn after_stages(&self, stages: usize) -> Result<Self> {
        let stage_count = self.stage_weights().len();
        require(
            (1..=stage_count).contains(&stages),
            "stages",
            stages,
            &format!("from 1 to the model's {stage_count}"),
        )?;
        let mut model = self.copy(self.encoder.clone(), self.seen.clone());
        model.history.retain(|step| step.stage <= stages);
        if let Interaction::Factors(factors) = &mut model.predictor.interaction {
            factors.stages.truncate(stages);
            let stage = &factors.stages[stages - 1];
            factors.column_weights.fill(0.0);
            factors.column_weights[..stage.column_weights.len()]
                .copy_from_slice(&stage.column_weights);
            model.predictor.biases.clone_from(&stage.biases);
        }
        Ok(model)
    }

    /// Whether the model knows what each user has rated. It doesn't if it was saved without that.
    pub fn knows_seen(&self) -> bool {
        self.seen.complete
    }

    /// The mean training rating.
    #[doc(hidden)]
    pub fn mean(&self) -> f64 {
        self.scale.mean
    }

    /// For each id of a side, its bias in the ratings' units.
    #[doc(hidden)]
    pub fn biases(&self, side: usize) -> Vec<f64> {
        let known = &self.predictor.biases[side][..self.ids(side).len()];
        known.iter().map(|&bias| self.scale.deviation * f64::from(bias)).collect()
    }

    /// For each id of a side, its adaptive weight.
    #[doc(hidden)]
    pub fn weights(&self, side: usize) -> &[f32] {
        self.predictor
            .factors()
            .map_or(&[], |factors| &factors.row_weights[side][..self.ids(side).len()])
    }

    /// For each id of a side, its factors, scaled so that the dot product of a user's and an item's
    /// is the interaction term in the ratings' units.
    #[doc(hidden)]
    pub fn factors(&self, side: usize) -> Vec<f64> {
        let Some(factors) = self.predictor.factors() else { return Vec::new() };
        let scales: Vec<_> = factors
            .column_weights
            .iter()
            .map(|&weight| (self.scale.deviation * f64::from(weight)).sqrt())
            .collect();
        let row = |i| {
            factors.matrices[side]
                .row(i)
                .iter()
                .zip(&scales)
                .map(|(&x, scale)| f64::from(x) * scale)
        };
        (0..self.ids(side).len()).flat_map(row).collect()
    }

    /// For each id of a side, its cluster in each stencil.
    #[doc(hidden)]
    pub fn clusters(&self, side: usize) -> Vec<u8> {
        let Interaction::Stencils(stencils) = &self.predictor.interaction else {
            return Vec::new();
        };
        let row = |i| stencils.layers.iter().map(move |layer| layer.assignments[side][i]);
        (0..self.ids(side).len()).flat_map(row).collect()
    }
}
