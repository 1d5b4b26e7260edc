//! A fitted network with all that surrounds it, and the public type that wraps one.

use std::sync::Arc;

use super::layout::Layout;
use super::network::{Network, Shape};
use super::objective::Link;
use super::rows::Rows;
use super::trainer::Checkpoint;
use crate::data::{Encoder, Features};
use crate::file::{Reader, Writer, check};
use crate::{Result, SaveOptions};

#[derive(Clone)]
pub(crate) struct Machine<N: Network> {
    pub(crate) encoder: Arc<Encoder>,
    pub(crate) layout: Layout,
    pub(crate) link: Link,
    /// With nothing left open.
    pub(crate) params: N::Params,
    pub(crate) network: N,
    pub(crate) history: Vec<Checkpoint>,
    /// The factors on the rows' weights. They are absent, like the optimizer's state, in a model
    /// that can't train on.
    pub(super) factors: Option<Vec<f64>>,
}

/// Buffers for scoring, given the network's own.
#[derive(Default)]
pub(crate) struct MachineScratch<S> {
    rows: Rows,
    scores: Vec<f32>,
    network: S,
}

impl<N: Network> Machine<N> {
    pub(crate) fn score(
        &self,
        features: &Features,
        scratch: &mut MachineScratch<N::Scratch>,
        out: &mut [f64],
    ) {
        self.layout.pack(features, &mut scratch.rows);
        scratch.scores.resize(scratch.rows.len() * self.link.outputs(), 0.0);
        self.network.score(&scratch.rows, &mut scratch.network, &mut scratch.scores);
        self.link.predict(&scratch.scores, out);
    }

    pub(crate) fn write(&self, writer: &mut Writer, options: &SaveOptions) {
        let factors = self.factors.as_ref().filter(|_| options.resumable);
        let triple =
            |point: &Checkpoint| [point.epoch, point.train_loss, point.valid_loss.unwrap_or(-1.0)];
        writer.entry("params", &self.params);
        writer.array("history", &self.history.iter().flat_map(triple).collect::<Vec<f64>>());
        if let Some(factors) = factors {
            writer.array("weight_factors", factors);
        }
        self.layout.write(writer);
        self.link.write(writer);
        writer.scope("network", |writer| self.network.write(writer, factors.is_some()));
    }

    pub(crate) fn read(encoder: Arc<Encoder>, reader: &Reader<'_>) -> Result<Self> {
        let params: N::Params = reader.entry("params")?;
        let (layout, link) = (Layout::read(&encoder, reader)?, Link::read(&encoder, reader)?);
        let resumable = reader.has("weight_factors");
        let factors =
            resumable.then(|| reader.floats("weight_factors", encoder.outputs())).transpose()?;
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
        let shape = Shape { encoder: &encoder, layout: &layout, link };
        let network = N::read(&params, &shape, &reader.scope("network"), resumable)?;
        Ok(Self {
            encoder,
            layout,
            link,
            params,
            network,
            history: triples.iter().map(point).collect(),
            factors,
        })
    }
}

/// Declares the public fitted type of a network, and the `fit` methods of its parameters.
macro_rules! machine {
    ($(#[$meta:meta])* pub struct $name:ident($network:ty) from $params:ty) => {
        $(#[$meta])*
        #[derive(Clone)]
        pub struct $name(pub(crate) $crate::sgd::Machine<$network>);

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

            /// This model after one pass over a dataset that [`more_rows`](Self::more_rows) began.
            /// A loaded model must have been saved as resumable.
            pub fn partial_fit(&self, data: &$crate::Dataset<'_>) -> $crate::Result<Self> {
                self.0.resumed(data, &$crate::Control::default()).map(Self)
            }

            /// The losses during training.
            pub fn history(&self) -> &[$crate::sgd::Checkpoint] {
                &self.0.history
            }

            pub(crate) fn read(
                encoder: std::sync::Arc<$crate::data::Encoder>,
                reader: &$crate::file::Reader<'_>,
            ) -> $crate::Result<Self> {
                $crate::sgd::Machine::read(encoder, reader).map(Self)
            }
        }

        impl $crate::sgd::Wrapped for $network {
            fn wrap(machine: $crate::sgd::Machine<Self>) -> $crate::Model {
                $name(machine).into()
            }

            fn unwrap(model: &$crate::Model) -> Option<&$crate::sgd::Machine<Self>> {
                model.downcast::<$name>().map(|wrapper| &wrapper.0)
            }
        }

        impl $crate::sgd::Learns for $params {
            fn learner(&self) -> Box<dyn $crate::sgd::Learner> {
                Box::new($crate::sgd::Settings::<$network>(self.clone()))
            }
        }

        impl $crate::model::Family for $name {
            type Scratch = $crate::sgd::MachineScratch<<$network as $crate::sgd::Network>::Scratch>;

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
pub(crate) use machine;
