//! The trait that each model family implements, and the public methods that are built on it.

use std::any::Any;

use super::SaveOptions;
use super::contributions::{self, Contributions, Explainer};
use super::predict::{self, Predictions, Scratch};
use crate::data::{Dense, Encoder, Features};
use crate::file::Writer;
use crate::{Control, Data, Error, Result, Value};

/// A fitted model. `kinds.rs` lists its reader, and `fitted!` adds its public methods.
pub(crate) trait Family: Any + Send + Sync + Sized {
    /// Buffers for scoring. They may be reused by another model, so resize them on each call.
    type Scratch: Default + Send + 'static;

    fn kind(&self) -> &'static str;

    fn encoder(&self) -> &Encoder;

    /// The parameters that it was fitted with, under the Python estimator's names.
    fn params(&self) -> serde_json::Value;

    /// The number of scores for each row.
    fn outputs(&self) -> usize {
        self.encoder().outputs()
    }

    /// The rows that one thread should score at a time.
    fn block_rows(&self) -> usize {
        512
    }

    /// The rows that a thread of a large batch should score at a time, if longer blocks are faster.
    fn longest_block(&self) -> usize {
        self.block_rows()
    }

    /// Fills `out` with each row's scores, on this thread alone. A row's scores must not depend on
    /// the other rows. It allocates nothing once `scratch` is warm.
    fn score(&self, features: &Features, scratch: &mut Self::Scratch, out: &mut [f64]);

    /// Like `score`, for a dense matrix whose columns are the fields. Returns `false` if
    /// unsupported.
    fn score_dense(
        &self,
        _rows: &Dense<'_>,
        _scratch: &mut Self::Scratch,
        _out: &mut [f64],
    ) -> bool {
        false
    }

    /// What splits one of the [`outputs`](Self::outputs) among the columns.
    fn explainer(&self, _output: usize) -> Result<Box<dyn Explainer + '_>> {
        Err(no_contributions(Family::kind(self)))
    }

    /// Writes everything but the encoder.
    fn write(&self, writer: &mut Writer, options: &SaveOptions);
}

/// The error for a kind of model that has no [`Explainer`].
pub(crate) fn no_contributions(kind: &str) -> Error {
    Error::unsupported(format!(
        "a model of kind {kind} has no contributions; boosted trees, forests and the FM have them"
    ))
}

/// The object-safe form of [`Family`].
pub(crate) trait AnyFamily: Any + Send + Sync {
    fn kind(&self) -> &'static str;
    fn encoder(&self) -> &Encoder;
    fn params(&self) -> serde_json::Value;
    fn outputs(&self) -> usize;
    fn block_rows(&self) -> usize;
    fn longest_block(&self) -> usize;
    fn write(&self, writer: &mut Writer, options: &SaveOptions);
    fn score(&self, features: &Features, scratch: &mut Buffers, out: &mut [f64]);
    fn score_dense(&self, rows: &Dense<'_>, scratch: &mut Buffers, out: &mut [f64]) -> bool;
    fn explainer(&self, output: usize) -> Result<Box<dyn Explainer + '_>>;
}

/// Type-erased storage for any family's `Scratch`.
#[derive(Default)]
pub(crate) struct Buffers(Option<Box<dyn Any + Send>>);

impl Buffers {
    fn of<T: Default + Send + 'static>(&mut self) -> &mut T {
        self.0.take_if(|held| !held.is::<T>());
        let held = self.0.get_or_insert_with(|| Box::new(T::default()));
        held.downcast_mut().expect("any other type was just dropped")
    }
}

impl<F: Family> AnyFamily for F {
    fn kind(&self) -> &'static str {
        Family::kind(self)
    }

    fn encoder(&self) -> &Encoder {
        Family::encoder(self)
    }

    fn params(&self) -> serde_json::Value {
        Family::params(self)
    }

    fn outputs(&self) -> usize {
        Family::outputs(self)
    }

    fn block_rows(&self) -> usize {
        Family::block_rows(self)
    }

    fn longest_block(&self) -> usize {
        Family::longest_block(self)
    }

    fn write(&self, writer: &mut Writer, options: &SaveOptions) {
        Family::write(self, writer, options);
    }

    fn score(&self, features: &Features, scratch: &mut Buffers, out: &mut [f64]) {
        Family::score(self, features, scratch.of(), out);
    }

    fn score_dense(&self, rows: &Dense<'_>, scratch: &mut Buffers, out: &mut [f64]) -> bool {
        Family::score_dense(self, rows, scratch.of(), out)
    }

    fn explainer(&self, output: usize) -> Result<Box<dyn Explainer + '_>> {
        Family::explainer(self, output)
    }
}

impl dyn AnyFamily {
    pub(crate) fn predict(&self, data: &Data<'_>, control: &Control<'_>) -> Result<Predictions> {
        predict::batch(self, data, control)
    }

    pub(crate) fn contributions(&self, data: &Data<'_>, output: usize) -> Result<Contributions> {
        contributions::batch(self, (data, None), output, &Control::default())
    }

    pub(crate) fn score_row(
        &self,
        row: &[(&str, Value<'_>)],
        scratch: &mut Scratch,
        out: &mut [f64],
    ) -> Result<()> {
        predict::row(self, row, scratch, out)
    }
}

/// The public methods of [`Model`](crate::Model) and of each family's fitted type.
macro_rules! shared_methods {
    (|$model:ident| $family:expr, $arguments:expr) => {
        fn as_dyn(&self) -> &dyn $crate::model::AnyFamily {
            let $model = self;
            $family
        }

        /// The labels of the classes, in the order of the scores. There is none for regression.
        pub fn classes(&self) -> Vec<&str> {
            self.as_dyn().encoder().classes().map_or(Vec::new(), |classes| classes.keys().collect())
        }

        /// How many scores a row gets.
        pub fn outputs(&self) -> usize {
            self.as_dyn().outputs()
        }

        /// The scores of every row, row after row. Large batches use rayon's current pool.
        pub fn predict(&self, data: &$crate::Data<'_>) -> $crate::Result<Vec<f64>> {
            Ok(self.as_dyn().predict(data, &$crate::Control::default())?.scores)
        }

        /// Scores one row of named values into `out`, which holds [`outputs`](Self::outputs)
        /// numbers. Names that the model doesn't read are ignored.
        ///
        /// It allocates nothing once `scratch` has been used for a row as large.
        pub fn score_row(
            &self,
            row: &[(&str, $crate::Value<'_>)],
            scratch: &mut $crate::Scratch,
            out: &mut [f64],
        ) -> $crate::Result<()> {
            self.as_dyn().score_row(row, scratch, out)
        }

        /// Each column's contribution to each row's score. `output` is the index of one of the
        /// [`classes`](Self::classes), or 0 for regression. Large batches use rayon's current pool.
        ///
        /// Trees give exact Shapley values, and the FM its weights and half of each pair. Other
        /// kinds of model give [`Error::Unsupported`](crate::Error::Unsupported).
        pub fn contributions(
            &self,
            data: &$crate::Data<'_>,
            output: usize,
        ) -> $crate::Result<$crate::Contributions> {
            self.as_dyn().contributions(data, output)
        }

        /// Writes the model file. If that fails, an earlier file at `path` stays whole.
        pub fn save(&self, path: impl AsRef<std::path::Path>) -> $crate::Result<()> {
            self.save_with(path, &$crate::SaveOptions::default())
        }

        /// [`save`](Self::save), with a choice of what the file holds.
        pub fn save_with(
            &self,
            path: impl AsRef<std::path::Path>,
            options: &$crate::SaveOptions,
        ) -> $crate::Result<()> {
            let $model = self;
            let bytes = $crate::model::to_bytes($family, $arguments, options)?;
            $crate::file::write_atomically(path.as_ref(), &bytes)
        }
    };
}
pub(crate) use shared_methods;

/// Gives a [`Family`] its public methods, and its conversion to a [`Model`](crate::Model).
macro_rules! fitted {
    ($type:ty) => {
        impl $type {
            $crate::model::shared_methods!(|model| model, None);
        }

        impl From<$type> for $crate::Model {
            fn from(family: $type) -> Self {
                Self::new(family)
            }
        }
    };
}
pub(crate) use fitted;
