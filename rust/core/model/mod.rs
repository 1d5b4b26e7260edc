//! What every fitted model shares: scoring batches and single rows, contributions, and saving.
//!
//! Loading needs the list of families, so it lives in `kinds.rs`, beside `lib.rs`.

mod contributions;
mod family;
mod files;
mod methods;
mod predict;
mod rows;

use std::any::Any;
use std::sync::Arc;

pub use contributions::Contributions;
pub(crate) use contributions::{ContributionRows, Explainer, ROW_GROUP, raw_score};
pub(crate) use family::{AnyFamily, Buffers, Family, no_contributions};
pub(crate) use methods::{fitted, shared_methods};
pub use predict::{Predictions, Wanted};
pub use rows::{EncodedRows, Scratch};

use crate::data::{ColumnKind, DatasetBuilder, Encoder, NamedRow, Task};
use crate::file::Writer;
use crate::{Control, Data, Result};

/// What a model file holds beyond what scoring needs.
#[derive(Clone, Copy, Debug)]
pub struct SaveOptions {
    pub(crate) resumable: bool,
    pub(crate) seen: bool,
}

impl Default for SaveOptions {
    fn default() -> Self {
        Self { resumable: false, seen: true }
    }
}

impl SaveOptions {
    /// Whether to keep the optimizer's state, which `partial_fit` needs. Default: `false`.
    #[must_use]
    pub fn resumable(self, resumable: bool) -> Self {
        Self { resumable, ..self }
    }

    /// Whether a rating model keeps the items that each user has rated, so that it can leave them
    /// out of recommendations, and whether a recommender keeps its users' histories. Default: `true`.
    #[must_use]
    pub fn seen(self, seen: bool) -> Self {
        Self { seen, ..self }
    }
}

/// A fitted model of any kind. It is immutable, cheap to clone, and can be shared between threads.
///
/// A score is a probability for each of the [`classes`](Self::classes), or one value.
#[derive(Clone)]
pub struct Model {
    family: Arc<dyn AnyFamily>,
    /// The constructor arguments of the Python estimator, which scoring never reads.
    arguments: Option<serde_json::Value>,
}

impl Model {
    pub(crate) fn new(family: impl Family) -> Self {
        Self { family: Arc::new(family), arguments: None }
    }

    /// The contents of a model file.
    pub fn to_bytes(&self, options: &SaveOptions) -> Result<Vec<u8>> {
        let mut writer = Writer::default();
        write(self.family(), self.arguments.as_ref(), options, &mut writer);
        writer.finish(self.kind())
    }

    /// The model as its concrete type, for methods that only its family has.
    pub fn downcast<T: Any>(&self) -> Option<&T> {
        (self.family() as &dyn Any).downcast_ref()
    }

    /// The name of the family, as the command line spells it: `"fm"`, `"forest"` and so on.
    pub fn kind(&self) -> &'static str {
        self.family.kind()
    }

    /// Whether the model predicts a class or a value.
    pub fn task(&self) -> Task {
        self.encoder().task()
    }

    /// Each column of the training table, and how it is read. A sparse model has none.
    pub fn columns(&self) -> impl ExactSizeIterator<Item = (&str, ColumnKind)> {
        self.encoder().columns()
    }

    /// Starts a dataset of further rows for this model's `partial_fit`.
    #[doc(hidden)]
    pub fn more_rows(&self) -> DatasetBuilder {
        DatasetBuilder::extending(self.encoder())
    }

    #[doc(hidden)]
    pub fn encoder(&self) -> &Encoder {
        self.family.encoder()
    }

    #[doc(hidden)]
    pub fn params(&self) -> serde_json::Value {
        self.family.params()
    }

    #[doc(hidden)]
    pub fn arguments(&self) -> Option<&serde_json::Value> {
        self.arguments.as_ref()
    }

    #[doc(hidden)]
    #[must_use]
    pub fn with_arguments(&self, arguments: serde_json::Value) -> Self {
        Self { family: self.family.clone(), arguments: Some(arguments) }
    }

    /// Batches of up to this many rows are scored on the calling thread alone.
    #[doc(hidden)]
    pub fn block_rows(&self) -> usize {
        self.family.block_rows()
    }

    #[doc(hidden)]
    pub fn predict_part(
        &self,
        data: &Data<'_>,
        wanted: Wanted,
        control: &Control<'_>,
    ) -> Result<Predictions> {
        predict::batch(self.family(), data, wanted, control)
    }

    /// The first step of [`score_candidates`](Self::score_candidates), for a caller that also
    /// counts or explains the rows.
    #[doc(hidden)]
    pub fn encode_rows<'s, 'r>(
        &'s self,
        context: NamedRow<'r>,
        candidates: &mut dyn Iterator<Item = NamedRow<'r>>,
        scratch: &'s mut Scratch,
    ) -> Result<EncodedRows<'s>> {
        EncodedRows::new(self.family(), context, candidates, scratch)
    }

    /// The kind, the classes and the columns, as the server and the C interface give them.
    #[doc(hidden)]
    pub fn describe(&self) -> serde_json::Value {
        let column = |(name, kind)| serde_json::json!({"name": name, "kind": kind});
        let columns = Vec::from_iter(self.columns().map(column));
        serde_json::json!({"kind": self.kind(), "classes": self.classes(), "columns": columns})
    }

    /// The contributions of the listed rows, or of all.
    #[doc(hidden)]
    pub fn contributions_with(
        &self,
        (data, rows): (&Data<'_>, Option<&[usize]>),
        output: usize,
        control: &Control<'_>,
    ) -> Result<Contributions> {
        contributions::batch(self.family(), (data, rows), output, control)
    }

    pub(crate) fn family(&self) -> &dyn AnyFamily {
        &*self.family
    }

    shared_methods!(|model| model.family(), model.arguments.as_ref());
}

impl std::fmt::Debug for Model {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Model").field("kind", &self.kind()).finish_non_exhaustive()
    }
}

/// Writes all that a model's file holds.
pub(crate) fn write(
    family: &dyn AnyFamily,
    arguments: Option<&serde_json::Value>,
    options: &SaveOptions,
    writer: &mut Writer,
) {
    writer.scope("encoder", |writer| family.encoder().write(writer));
    if options.resumable {
        writer.scope("encoder", |writer| family.encoder().write_usage(writer));
    }
    writer.scope("model", |writer| family.write(writer, options));
    if let Some(arguments) = arguments {
        writer.entry("python", arguments);
    }
}
