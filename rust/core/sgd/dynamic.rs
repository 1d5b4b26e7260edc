//! The models of this family and their parameters, for callers that learn the kind at run time.

#![allow(missing_docs)]

use super::fit::fit;
use super::fitted::Machine;
use super::layout::RESERVED;
use super::network::{Network, NetworkParams};
use super::shard::{Plan, Report, Shard, Stretch};
use super::summary;
use super::trainer::Checkpoint;
use crate::{Control, Dataset, Encoding, Error, Model, Result};

/// A network that has a public type.
pub(crate) trait Wrapped: Network {
    fn wrap(machine: Machine<Self>) -> Model;
    fn unwrap(model: &Model) -> Option<&Machine<Self>>;
}

/// Parameters of a model of this family.
pub trait Learns {
    fn learner(&self) -> Box<dyn Learner>;
}

pub trait Learner: Send + Sync {
    /// `streaming` makes it the first `partial_fit`: one pass, over every row.
    fn fit(&self, data: &Dataset<'_>, streaming: bool, control: &Control<'_>) -> Result<Model>;
    /// Merges the shards' surveys. The strings are warnings.
    fn plan(&self, surveys: &[&[u8]], encoding: &Encoding) -> Result<(Plan, Vec<String>)>;
    /// The untrained model for a plan, with its open settings chosen on one of its shards.
    fn begin(&self, shard: &Shard, control: &Control<'_>) -> Result<Model>;
}

pub(crate) struct Settings<N: Network>(pub(crate) N::Params);

impl<N: Wrapped> Learner for Settings<N> {
    fn fit(&self, data: &Dataset<'_>, streaming: bool, control: &Control<'_>) -> Result<Model> {
        fit::<N>(&self.0, data, streaming, control).map(N::wrap)
    }

    fn plan(&self, surveys: &[&[u8]], encoding: &Encoding) -> Result<(Plan, Vec<String>)> {
        let (ground, warnings) = summary::merge(&self.0, surveys, encoding)?;
        Ok((Plan::new(ground, &self.0.schedule()), warnings))
    }

    fn begin(&self, shard: &Shard, control: &Control<'_>) -> Result<Model> {
        shard.begin::<N>(&self.0, control).map(N::wrap)
    }
}

/// What a feature stands for within its field.
pub enum Meaning {
    Unseen,
    Missing,
    /// A code of the field's vocabulary.
    Category(usize),
    Knot(f64),
    /// A slot of a sparse model.
    Slot,
}

pub trait Iterative: Send + Sync {
    fn resumed(&self, data: &Dataset<'_>, control: &Control<'_>) -> Result<Model>;
    fn history(&self) -> &[Checkpoint];
    /// The features that rows can have: each one's id, its field or slot, and its meaning.
    fn features(&self) -> Vec<(usize, usize, Meaning)>;
    /// The embeddings of these features, one after another.
    fn embeddings(&self, features: &[usize]) -> Vec<f32>;
    /// Their linear weights in each output, in the target's units for a regression, and for a
    /// sparse model per unit of the raw value.
    fn linear(&self, features: &[usize]) -> Vec<f64>;

    fn learn(
        &self,
        shard: &Shard,
        stretch: Stretch,
        control: &Control<'_>,
    ) -> Result<(Model, Report)>;
    fn validate(&self, shard: &Shard, control: &Control<'_>) -> Result<Report>;
    /// This model with what its copies have learned.
    fn merged(&self, learned: &[(&Model, Report)]) -> Result<Model>;
    /// This model with a smaller step, if its kind goes on so once validation has stalled.
    fn slowed(&self) -> Option<Model>;
    fn with_history(&self, points: &[(f64, f64, Option<f64>)]) -> Model;
}

impl<N: Wrapped> Iterative for Machine<N> {
    fn resumed(&self, data: &Dataset<'_>, control: &Control<'_>) -> Result<Model> {
        self.resumed(data, control).map(N::wrap)
    }

    fn history(&self) -> &[Checkpoint] {
        &self.history
    }

    fn features(&self) -> Vec<(usize, usize, Meaning)> {
        let mut all: Vec<_> =
            (0..self.layout.scales.len()).map(|slot| (slot, slot, Meaning::Slot)).collect();
        for (at, field) in self.encoder.fields().iter().enumerate() {
            let (start, knots) = (self.layout.starts[at] as usize, &self.layout.knots[at]);
            if !field.kind.is_numeric() {
                all.push((start, at, Meaning::Unseen));
            }
            if self.layout.has_missing[at] || field.kind == crate::ColumnKind::List {
                all.push((start + 1, at, Meaning::Missing));
            }
            let categories = (0..field.vocabulary.len()).map(Meaning::Category);
            let meanings = categories.chain(knots.iter().copied().map(Meaning::Knot));
            all.extend(
                (start + RESERVED as usize..).zip(meanings).map(|(id, meaning)| (id, at, meaning)),
            );
        }
        all
    }

    fn embeddings(&self, features: &[usize]) -> Vec<f32> {
        let mut all = Vec::new();
        features.iter().for_each(|&feature| self.network.embedding(feature, &mut all));
        all
    }

    fn linear(&self, features: &[usize]) -> Vec<f64> {
        let unit = self.link.origin_and_unit().1;
        let weights = |&feature: &usize| {
            let unit =
                unit * self.layout.scales.get(feature).map_or(1.0, |&scale| f64::from(scale));
            (0..self.link.outputs())
                .map(move |output| unit * f64::from(self.network.linear(feature, output)))
        };
        features.iter().flat_map(weights).collect()
    }

    fn learn(
        &self,
        shard: &Shard,
        stretch: Stretch,
        control: &Control<'_>,
    ) -> Result<(Model, Report)> {
        shard.learn(self, stretch, control).map(|(machine, report)| (N::wrap(machine), report))
    }

    fn validate(&self, shard: &Shard, control: &Control<'_>) -> Result<Report> {
        shard.validate(self, control)
    }

    fn merged(&self, learned: &[(&Model, Report)]) -> Result<Model> {
        let (mut networks, mut rows, mut merged) = (Vec::new(), Vec::new(), self.clone());
        for (model, report) in learned.iter().filter(|(_, report)| report.rows > 0) {
            networks.push(
                &N::unwrap(model).ok_or_else(|| Error::data("the models differ in kind"))?.network,
            );
            rows.push(report.rows);
        }
        if !networks.is_empty() {
            merged.network.merge(&networks, &rows);
            merged.network.settle();
        }
        Ok(N::wrap(merged))
    }

    fn slowed(&self) -> Option<Model> {
        let mut slowed = self.clone();
        slowed.network.slow_down().then(|| N::wrap(slowed))
    }

    fn with_history(&self, points: &[(f64, f64, Option<f64>)]) -> Model {
        N::wrap(self.with_history(points))
    }
}
