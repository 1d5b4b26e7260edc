//! Object-safe traits over SGD models and their parameters, for callers such as the Python
//! bindings, which know the model's kind only at run time.

#![allow(missing_docs)]

use super::changes;
use super::fit::fit;
use super::fitted::SgdModel;
use super::layout::RESERVED;
use super::network::{Network, NetworkParams};
use super::rounds::Report;
use super::shard::{Plan, RoundRows, Shard};
use super::summary;
use super::trainer::Checkpoint;
use crate::data::HeldOutScore;
use crate::{Control, Dataset, Encoding, Model, Result};

/// Converts a network's [`SgdModel`] to the type-erased [`Model`].
pub(crate) trait ModelConversion: Network {
    fn into_model(model: SgdModel<Self>) -> Model;
}

/// Implemented by the parameters of each SGD model.
pub trait ToLearner {
    fn learner(&self) -> Box<dyn Learner>;
}

/// Fits one kind of model with fixed parameters, locally or in shards.
pub trait Learner: Send + Sync {
    /// Fits a model. With `streaming`, this is the first `partial_fit`: one epoch over all rows.
    fn fit(&self, data: &Dataset<'_>, streaming: bool, control: &Control<'_>) -> Result<Model>;
    /// Merges the shards' summaries into a plan. Also returns the warnings about the data.
    fn plan(&self, summaries: &[&[u8]], encoding: &Encoding) -> Result<(Plan, Vec<String>)>;
    /// The untrained model of a sharded fit. Unset hyperparameters are searched on `shard`.
    fn initial_model(&self, shard: &Shard, control: &Control<'_>) -> Result<Model>;
}

/// The [`Learner`] of network `N`.
pub(crate) struct NetworkLearner<N: Network>(pub(crate) N::Params);

impl<N: ModelConversion> Learner for NetworkLearner<N> {
    fn fit(&self, data: &Dataset<'_>, streaming: bool, control: &Control<'_>) -> Result<Model> {
        fit::<N>(&self.0, data, streaming, control).map(N::into_model)
    }

    fn plan(&self, summaries: &[&[u8]], encoding: &Encoding) -> Result<(Plan, Vec<String>)> {
        let settings = self.0.trainer_params();
        let (context, warnings) = summary::merge(&settings, summaries, encoding)?;
        Ok((Plan::new(context, (&settings, N::STOPPING), summaries, encoding)?, warnings))
    }

    fn initial_model(&self, shard: &Shard, control: &Control<'_>) -> Result<Model> {
        shard.initial_model::<N>(&self.0, control).map(N::into_model)
    }
}

/// What a feature id represents within its field.
pub enum FeatureKind {
    Unseen,
    Missing,
    /// A code of the field's vocabulary.
    Category(usize),
    Knot(f64),
    /// A slot of a sparse model.
    Slot,
}

/// A fitted SGD model of any kind.
pub trait AnySgdModel: Send + Sync {
    fn partial_fit(
        &self,
        data: &Dataset<'_>,
        half_life: Option<f64>,
        control: &Control<'_>,
    ) -> Result<Model>;
    fn history(&self) -> &[Checkpoint];
    fn held_out_score(&self) -> Option<&HeldOutScore>;
    fn feature_importances(&self) -> Option<Vec<(usize, f64)>>;
    /// Every feature that a row can have, as (id, field or slot, kind).
    fn features(&self) -> Vec<(usize, usize, FeatureKind)>;
    /// The embeddings of these features, concatenated.
    fn embeddings(&self, features: &[usize]) -> Vec<f32>;
    /// The linear weights of these features, one for each output. They are in the target's units
    /// for regression, and per unit of the unscaled input for a sparse model.
    fn linear(&self, features: &[usize]) -> Vec<f64>;

    fn train_round(
        &self,
        shard: &Shard,
        round: (RoundRows, usize),
        control: &Control<'_>,
    ) -> Result<(Vec<Vec<u8>>, Report)>;
    /// `trained` is the union of all the shards' [`Shard::trained_features`].
    fn validate(&self, shard: &Shard, trained: &[u8], control: &Control<'_>) -> Result<Report>;
    /// Merges every shard's changes of one partition. `reports` are those of their training.
    fn merge_changes(&self, changes: &[&[u8]], reports: &[Report]) -> Result<Vec<u8>>;
    /// This model after a round, given the merged changes of every partition.
    fn with_changes(&self, merged: &[&[u8]], reports: &[Report]) -> Result<Model>;
    fn with_importances(&self, shard: &Shard, control: &Control<'_>) -> Result<Model>;
    /// The bytes of the parameters and their optimizer state.
    fn state_bytes(&self) -> usize;
    /// `rows` says how the held-out rows were chosen.
    fn with_history(&self, points: &[(f64, f64, Option<f64>)], rows: String) -> Model;
}

impl<N: ModelConversion> AnySgdModel for SgdModel<N> {
    fn partial_fit(
        &self,
        data: &Dataset<'_>,
        half_life: Option<f64>,
        control: &Control<'_>,
    ) -> Result<Model> {
        self.partial_fit(data, half_life, control).map(N::into_model)
    }

    fn history(&self) -> &[Checkpoint] {
        &self.history
    }

    fn held_out_score(&self) -> Option<&HeldOutScore> {
        self.held_out.as_ref()
    }

    fn feature_importances(&self) -> Option<Vec<(usize, f64)>> {
        self.importances.as_ref().map(|importances| importances.shares(&self.encoder))
    }

    fn features(&self) -> Vec<(usize, usize, FeatureKind)> {
        let mut all: Vec<_> =
            (0..self.layout.scales.len()).map(|slot| (slot, slot, FeatureKind::Slot)).collect();
        for (at, field) in self.encoder.fields().iter().enumerate() {
            let (start, knots) = (self.layout.starts[at] as usize, &self.layout.knots[at]);
            if !field.kind.is_numeric() {
                all.push((start, at, FeatureKind::Unseen));
            }
            if self.layout.has_missing[at] || field.kind == crate::ColumnKind::List {
                all.push((start + 1, at, FeatureKind::Missing));
            }
            let categories = (0..field.vocabulary.len()).map(FeatureKind::Category);
            let kinds = categories.chain(knots.iter().copied().map(FeatureKind::Knot));
            all.extend((start + RESERVED as usize..).zip(kinds).map(|(id, kind)| (id, at, kind)));
        }
        all
    }

    fn embeddings(&self, features: &[usize]) -> Vec<f32> {
        let mut all = Vec::new();
        features.iter().for_each(|&feature| self.network.embedding(feature, &mut all));
        all
    }

    fn linear(&self, features: &[usize]) -> Vec<f64> {
        let target_scale = self.objective.mean_and_scale().1;
        let weights = |&feature: &usize| {
            let target_scale = target_scale
                * self.layout.scales.get(feature).map_or(1.0, |&scale| f64::from(scale));
            (0..self.objective.outputs())
                .map(move |output| target_scale * f64::from(self.network.linear(feature, output)))
        };
        features.iter().flat_map(weights).collect()
    }

    fn train_round(
        &self,
        shard: &Shard,
        round: (RoundRows, usize),
        control: &Control<'_>,
    ) -> Result<(Vec<Vec<u8>>, Report)> {
        shard.train_round(self, round, control)
    }

    fn validate(&self, shard: &Shard, trained: &[u8], control: &Control<'_>) -> Result<Report> {
        shard.validate(self, trained, control)
    }

    fn merge_changes(&self, changes: &[&[u8]], reports: &[Report]) -> Result<Vec<u8>> {
        changes::merge(&self.network, changes, &Vec::from_iter(reports.iter().map(|r| r.rows)))
    }

    fn with_changes(&self, merged: &[&[u8]], reports: &[Report]) -> Result<Model> {
        let (mut model, rows) = (self.clone(), Vec::from_iter(reports.iter().map(|r| r.rows)));
        changes::apply(&mut model.network, merged, &rows)?;
        model.network.prepare_to_score();
        Ok(N::into_model(model))
    }

    fn with_importances(&self, shard: &Shard, control: &Control<'_>) -> Result<Model> {
        shard.with_importances(self, control).map(N::into_model)
    }

    fn state_bytes(&self) -> usize {
        changes::bytes(&self.network)
    }

    fn with_history(&self, points: &[(f64, f64, Option<f64>)], rows: String) -> Model {
        N::into_model(self.with_history(points, rows))
    }
}
