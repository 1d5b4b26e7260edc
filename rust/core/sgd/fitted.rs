//! A fitted SGD model, and the macro that declares its public type.

use std::sync::Arc;

use super::importances::Importances;
use super::layout::Layout;
use super::network::{Network, Shape};
use super::objective::Objective;
use super::rows::Rows;
use super::trainer::Checkpoint;
use crate::data::{Candidates, Encoder, Features, HeldOutScore};
use crate::file::{Reader, Writer, check};
use crate::{Result, SaveOptions};

/// A trained network with its encoder, feature layout, objective and history.
#[derive(Clone)]
pub(crate) struct SgdModel<N: Network> {
    pub(crate) encoder: Arc<Encoder>,
    pub(crate) layout: Layout,
    pub(crate) objective: Objective,
    /// The parameters, with every searched or data-dependent value filled in.
    pub(crate) params: N::Params,
    pub(crate) network: N,
    pub(crate) history: Vec<Checkpoint>,
    /// The validation loss at which `fit` stopped.
    pub(super) held_out: Option<HeldOutScore>,
    /// Absent from a model of format 1.
    pub(super) importances: Option<Importances>,
    /// The multipliers of the sample weights. Like the optimizer's state, they are absent from a
    /// model that wasn't saved as resumable.
    pub(super) weight_factors: Option<Vec<f64>>,
}

/// Buffers for scoring. `S` is the network's own.
#[derive(Default)]
pub(crate) struct SgdScratch<S> {
    context: Rows,
    rows: Rows,
    scores: Vec<f32>,
    network: S,
}

impl<N: Network> SgdModel<N> {
    pub(crate) fn score(
        &self,
        features: &Features,
        scratch: &mut SgdScratch<N::Scratch>,
        out: &mut [f64],
    ) {
        self.layout.pack(features, &mut scratch.rows);
        scratch.scores.resize(scratch.rows.len() * self.objective.outputs(), 0.0);
        self.network.score(&scratch.rows, &mut scratch.network, &mut scratch.scores);
        self.objective.predict(&scratch.scores, out);
    }

    pub(crate) fn score_candidates(
        &self,
        candidates: &Candidates,
        SgdScratch { context, rows, scores, .. }: &mut SgdScratch<N::Scratch>,
        out: &mut [f64],
    ) -> bool {
        let Some(score) = N::SCORE_IN_CONTEXT.filter(|_| !candidates.overlaps) else {
            return false;
        };
        self.layout.pack_candidates(candidates, context, rows);
        scores.resize(rows.len() * self.objective.outputs(), 0.0);
        score(&self.network, context, rows, scores);
        self.objective.predict(scores, out);
        true
    }

    pub(crate) fn write(&self, writer: &mut Writer, options: &SaveOptions) {
        let weight_factors = self.weight_factors.as_ref().filter(|_| options.resumable);

        writer.entry("params", &self.params);
        write_history(&self.history, writer);
        HeldOutScore::write(&self.held_out, writer);
        self.importances.iter().for_each(|importances| importances.write(writer));
        if let Some(weight_factors) = weight_factors {
            writer.array("weight_factors", weight_factors);
        }
        self.layout.write(writer);
        self.objective.write(writer);
        writer.scope("network", |writer| self.network.write(writer, weight_factors.is_some()));
    }

    pub(crate) fn read(encoder: Arc<Encoder>, reader: &Reader<'_>) -> Result<Self> {
        let params: N::Params = reader.entry("params")?;
        let (layout, objective) =
            (Layout::read(&encoder, reader)?, Objective::read(&encoder, reader)?);
        let resumable = reader.has("weight_factors");
        let weight_factors =
            resumable.then(|| reader.floats("weight_factors", encoder.outputs())).transpose()?;
        let history = read_history(reader)?;
        let shape = Shape { encoder: &encoder, layout: &layout, objective };
        let network = N::read(&params, &shape, &reader.scope("network"), resumable)?;
        let held_out = HeldOutScore::read(reader)?;
        let importances = Importances::read(&encoder, reader)?;
        Ok(Self {
            encoder,
            layout,
            objective,
            params,
            network,
            history,
            held_out,
            importances,
            weight_factors,
        })
    }
}

fn write_history(history: &[Checkpoint], writer: &mut Writer) {
    let triple =
        |point: &Checkpoint| [point.epoch, point.train_loss, point.valid_loss.unwrap_or(-1.0)];
    writer.array("history", history.iter().map(triple).collect::<Vec<_>>().as_flattened());
}

fn read_history(reader: &Reader<'_>) -> Result<Vec<Checkpoint>> {
    let points: Vec<f64> = reader.array("history")?;
    let (triples, rest) = points.as_chunks();
    check(
        rest.is_empty() && triples.iter().all(|[epoch, _, _]| (0.0..1e15).contains(epoch)),
        "the history",
    )?;
    let point = |&[epoch, train_loss, valid]: &[f64; 3]| Checkpoint {
        epoch,
        train_loss,
        valid_loss: (valid >= 0.0).then_some(valid),
    };
    Ok(triples.iter().map(point).collect())
}

/// Declares the public fitted type of a network, and the `fit` methods of its parameters.
macro_rules! sgd_model {
    ($(#[$meta:meta])* pub struct $name:ident($network:ty) from $params:ty) => {
        $(#[$meta])*
        #[derive(Clone)]
        pub struct $name(pub(crate) $crate::sgd::SgdModel<$network>);

        impl $params {
            /// Trains a model.
            pub fn fit(&self, data: &$crate::Dataset<'_>) -> $crate::Result<$name> {
                self.fit_with(data, &$crate::Control::default())
            }

            /// [`fit`](Self::fit), with progress and cancellation.
            pub fn fit_with(&self, data: &$crate::Dataset<'_>, control: &$crate::Control<'_>) -> $crate::Result<$name> {
                $crate::sgd::fit(self, data, false, control).map($name)
            }
        }

        impl $name {
            /// Starts a dataset of further rows for [`partial_fit`](Self::partial_fit). Their new
            /// categories join the vocabularies.
            pub fn more_rows(&self) -> $crate::DatasetBuilder {
                $crate::DatasetBuilder::extending(&self.0.encoder)
            }

            /// A copy of this model after one epoch on a dataset from
            /// [`more_rows`](Self::more_rows). A loaded model must have been saved as resumable.
            pub fn partial_fit(&self, data: &$crate::Dataset<'_>) -> $crate::Result<Self> {
                self.0.partial_fit(data, self.0.params.half_life, &$crate::Control::default()).map(Self)
            }

            /// This model with another `half_life` for its later updates.
            #[must_use]
            pub fn with_half_life(mut self, half_life: Option<f64>) -> Self {
                self.0.params.half_life = half_life;
                self
            }

            /// The losses during training.
            pub fn history(&self) -> &[$crate::sgd::Checkpoint] {
                &self.0.history
            }

            /// Each column that the model reads, by its position in the training input, with its
            /// share of the mean change of the raw score when a column is shuffled. That is measured
            /// on a sample of the training rows. `None` for a model that was saved in format 1.
            pub fn feature_importances(&self) -> Option<Vec<(usize, f64)>> {
                $crate::sgd::AnySgdModel::feature_importances(&self.0)
            }

            pub(crate) fn read(
                encoder: std::sync::Arc<$crate::data::Encoder>,
                reader: &$crate::file::Reader<'_>,
            ) -> $crate::Result<Self> {
                $crate::sgd::SgdModel::read(encoder, reader).map(Self)
            }
        }

        impl $crate::sgd::ModelConversion for $network {
            fn into_model(model: $crate::sgd::SgdModel<Self>) -> $crate::Model {
                $name(model).into()
            }
        }

        impl $crate::sgd::ToLearner for $params {
            fn learner(&self) -> Box<dyn $crate::sgd::Learner> {
                Box::new($crate::sgd::NetworkLearner::<$network>(self.clone()))
            }
        }

        impl $crate::model::Family for $name {
            type Scratch = $crate::sgd::SgdScratch<<$network as $crate::sgd::Network>::Scratch>;

            fn kind(&self) -> &'static str {
                <$network as $crate::sgd::Network>::KIND
            }

            fn encoder(&self) -> &$crate::data::Encoder {
                &self.0.encoder
            }

            fn params(&self) -> serde_json::Value {
                serde_json::json!(self.0.params)
            }

            fn score(&self, features: &$crate::data::Features, scratch: &mut Self::Scratch, out: &mut [f64]) {
                self.0.score(features, scratch, out);
            }

            fn score_candidates(&self, rows: &$crate::data::Candidates, scratch: &mut Self::Scratch, out: &mut [f64]) -> bool {
                self.0.score_candidates(rows, scratch, out)
            }

            fn explainer(&self, output: usize) -> $crate::Result<Box<dyn $crate::model::Explainer + '_>> {
                <$network as $crate::sgd::Network>::explainer(&self.0, output)
            }

            fn write(&self, writer: &mut $crate::file::Writer, options: &$crate::SaveOptions) {
                self.0.write(writer, options);
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).field("params", &self.0.params).finish_non_exhaustive()
            }
        }

        $crate::model::fitted!($name);
    };
}
pub(crate) use sgd_model;
