//! One fit of one member, its outcome, and the bytes in which that travels between machines.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::bag::FoldModel;
use super::member::Member;
use crate::data::Encoder;
use crate::file::{Archive, Writer, check};
use crate::{Result, boost};

const KIND: &str = "auto-trial";

/// A model to fit.
#[doc(hidden)]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trial {
    pub(super) member: Member,
    /// The fold to leave out. `None` is a refit on all rows.
    pub(super) fold: Option<usize>,
    /// For boosted trees, the index of a shape of tree. For other members, the parameters that their
    /// first fold has resolved, or null.
    pub(super) settings: serde_json::Value,
}

pub(super) enum Fitted {
    /// A fold's boosted trees, which become a model only with those of the other folds.
    Boost(boost::Member),
    Model(FoldModel),
    /// The member can't learn from this data, for this reason.
    Failed(String),
}

/// The result of a [`Trial`].
#[doc(hidden)]
pub struct Outcome {
    /// The trial, with the settings that it has resolved.
    pub(super) trial: Trial,
    pub(super) fitted: Fitted,
    /// The model's deviations on the rows of its fold.
    pub(super) deviations: Vec<f32>,
    pub(super) seconds: f64,
}

impl Outcome {
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut w = Writer::default();
        w.entry("trial", &self.trial);
        w.entry("seconds", &self.seconds);
        w.array("deviations", &self.deviations);
        match &self.fitted {
            Fitted::Boost(member) => w.array("boost", &member.to_bytes()?),
            Fitted::Model(model) => model.write(&mut w),
            Fitted::Failed(reason) => w.entry("failure", reason),
        }
        w.finish(KIND)
    }

    pub fn from_bytes(bytes: &[u8], encoder: &Arc<Encoder>) -> Result<Self> {
        let archive = Archive::open(bytes)?;
        check(archive.kind() == KIND, "the outcome of a trial")?;
        let r = archive.reader();
        let trial: Trial = r.entry("trial")?;
        let fitted = match (r.has("failure"), trial.member) {
            (true, _) => Fitted::Failed(r.entry("failure")?),
            (_, Member::Boost) => Fitted::Boost(boost::Member::from_bytes(&r.array("boost")?)?),
            (_, member) => Fitted::Model(FoldModel::read(member, encoder, &r)?),
        };
        Ok(Self { trial, fitted, deviations: r.array("deviations")?, seconds: r.entry("seconds")? })
    }
}
