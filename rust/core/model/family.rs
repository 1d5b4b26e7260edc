//! The trait that each model family implements, and its object-safe form.

use std::any::Any;

use super::SaveOptions;
use super::contributions::{self, Contributions, Explainer};
use super::predict::{self, Predictions, Wanted};
use super::rows::{self, Scratch};
use crate::data::{Candidates, Dense, Encoder, Features};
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

    /// Like `score`, for rows that share a context, if that can be done faster than by repeating
    /// the context in each. Returns `false` if not.
    fn score_candidates(
        &self,
        _rows: &Candidates,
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
        "a model of kind {kind} has no contributions; auto, boosted trees, forests and the FM have them"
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
    fn score_candidates(&self, rows: &Candidates, scratch: &mut Buffers, out: &mut [f64]) -> bool;
    fn explainer(&self, output: usize) -> Result<Box<dyn Explainer + '_>>;
}

/// The `Scratch` of each family that has been scored with it.
#[derive(Default)]
pub(crate) struct Buffers(Vec<Box<dyn Any + Send>>);

impl Buffers {
    fn of<T: Default + Send + 'static>(&mut self) -> &mut T {
        let at = self.0.iter().position(|held| held.is::<T>()).unwrap_or_else(|| {
            self.0.push(Box::new(T::default()));
            self.0.len() - 1
        });
        self.0[at].downcast_mut().expect("it was found by its type")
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

    fn score_candidates(&self, rows: &Candidates, scratch: &mut Buffers, out: &mut [f64]) -> bool {
        Family::score_candidates(self, rows, scratch.of(), out)
    }

    fn explainer(&self, output: usize) -> Result<Box<dyn Explainer + '_>> {
        Family::explainer(self, output)
    }
}

impl dyn AnyFamily {
    pub(crate) fn predict(&self, data: &Data<'_>, control: &Control<'_>) -> Result<Predictions> {
        predict::batch(self, data, Wanted { rows: 0..data.rows(), best_class: false }, control)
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
        rows::score_row(self, row, scratch, out)
    }
}
