//! Which family opens which kind of file.

use std::sync::Arc;

use super::Model;
use crate::data::{Encoder, quoted};
use crate::file::Reader;
use crate::{Error, Result};

pub(super) fn read(kind: &str, encoder: Arc<Encoder>, reader: &Reader<'_>) -> Result<Model> {
    match kind {
        "fm" => crate::fm::Fm::read(encoder, reader).map(Model::new),
        "ffm" => crate::neural::Ffm::read(encoder, reader).map(Model::new),
        "deepfm" => crate::neural::DeepFm::read(encoder, reader).map(Model::new),
        "wide-deep" => crate::neural::WideDeep::read(encoder, reader).map(Model::new),
        "forest" => crate::forest::Forest::read(encoder, reader).map(Model::new),
        "pmf" | "rsvd" | "accams" | "awmf" | "mrmf" => {
            crate::ratings::RatingModel::read(kind, encoder, reader).map(Model::new)
        }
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
