//! The list of model kinds, and the methods of [`Model`] that need it.
//!
//! It stands apart so that the families can depend on `model` while `model` depends on none of them.

mod lists;

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

pub use lists::{FoundLists, ListKind, ListRequest};

use crate::data::{Encoder, HeldOutScore, quoted};
use crate::file::{Archive, Reader};
use crate::limits::check_memory;
use crate::sgd::AnySgdModel;
use crate::{Error, Model, Result};

impl Model {
    /// Opens a model file. It runs no code from the file, and checks all of it.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let file = std::fs::File::open(path).map_err(Error::io(path))?;
        let mut bytes = Vec::new();
        (&file).take(9).read_to_end(&mut bytes).map_err(Error::io(path))?;
        Archive::check_start(&bytes)?;
        let size = file.metadata().map_err(Error::io(path))?.len();
        check_memory("opening the model", 2.0 * size as f64)?;
        (&file).read_to_end(&mut bytes).map_err(Error::io(path))?;
        Self::from_bytes(&bytes)
    }

    /// Opens the contents of a model file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let archive = Archive::open(bytes)?;
        let reader = archive.reader();
        let encoder = Arc::new(Encoder::read(&reader.scope("encoder"))?);
        let model = read(archive.kind(), encoder, &reader.scope("model"))?;
        Ok(if reader.has("python") { model.with_arguments(reader.entry("python")?) } else { model })
    }

    /// The score on rows that the fit held out, if it held any out.
    #[doc(hidden)]
    pub fn held_out_score(&self) -> Option<&HeldOutScore> {
        use crate::{boost::Boost, cascade::DeepForest, forest::Forest, ratings::RatingModel};
        (self.as_sgd().and_then(AnySgdModel::held_out_score))
            .or_else(|| self.downcast().and_then(Forest::held_out_score))
            .or_else(|| self.downcast().and_then(Boost::held_out_score))
            .or_else(|| self.downcast().and_then(RatingModel::held_out_score))
            .or_else(|| self.downcast::<crate::auto::Auto>()?.held_out.as_ref())
            .or_else(|| self.downcast::<DeepForest>()?.held_out.as_ref())
    }

    /// The model as one of the SGD trainer's, or `None` if it is of another kind.
    #[doc(hidden)]
    pub fn as_sgd(&self) -> Option<&dyn AnySgdModel> {
        Some(match self.kind() {
            "fm" => &self.downcast::<crate::fm::Fm>()?.0,
            "ffm" => &self.downcast::<crate::neural::Ffm>()?.0,
            "deepfm" => &self.downcast::<crate::neural::DeepFm>()?.0,
            "wide-deep" => &self.downcast::<crate::neural::WideDeep>()?.0,
            _ => return None,
        })
    }
}

fn read(kind: &str, encoder: Arc<Encoder>, reader: &Reader<'_>) -> Result<Model> {
    match kind {
        "fm" => crate::fm::Fm::read(encoder, reader).map(Model::new),
        "ffm" => crate::neural::Ffm::read(encoder, reader).map(Model::new),
        "deepfm" => crate::neural::DeepFm::read(encoder, reader).map(Model::new),
        "wide-deep" => crate::neural::WideDeep::read(encoder, reader).map(Model::new),
        "forest" => crate::forest::Forest::read(encoder, reader).map(Model::new),
        "boost" => crate::boost::Boost::read(encoder, reader).map(Model::new),
        "pmf" | "rsvd" | "accams" | "awmf" | "mrmf" => {
            crate::ratings::RatingModel::read(kind, encoder, reader).map(Model::new)
        }
        "recommender" => crate::recommender::Recommender::read(encoder, reader).map(Model::new),
        "auto" => crate::auto::Auto::read(encoder, reader).map(Model::new),
        "deep-forest" => crate::cascade::DeepForest::read(encoder, reader).map(Model::new),
        "crf-scanner" | "multi-grained-scanner" => {
            crate::cascade::Scanner::read(encoder, reader).map(Model::new)
        }
        _ => Err(Error::model_file(format!(
            "this release knows no model of kind {}; upgrade factorwood",
            quoted(kind)
        ))),
    }
}
