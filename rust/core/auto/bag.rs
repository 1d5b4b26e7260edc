//! A member's fitted models: one for each fold.

use std::sync::Arc;

use super::link::add_raw;
use super::member::Member;
use crate::data::{AbsentCategories, Encoder, FeaturePool, Features};
use crate::file::{Reader, Writer, check};
use crate::model::Buffers;
use crate::{Model, Result, SaveOptions};

#[derive(Clone, Debug)]
pub(super) struct FoldModel {
    pub(super) model: Model,
    /// The categories that only its own fold had.
    pub(super) absent: AbsentCategories,
}

/// Buffers for scoring.
#[derive(Default)]
pub(super) struct Scratch {
    masked: FeaturePool,
    scores: Vec<f64>,
    families: Buffers,
}

impl FoldModel {
    /// Adds `weight` times the raw scores of some rows to `raw`.
    pub(super) fn add_raw(
        &self,
        features: &Features,
        (member, weight): (Member, f64),
        scratch: &mut Scratch,
        raw: &mut [f64],
    ) {
        let (family, Scratch { masked, scores, families }) = (self.model.family(), scratch);
        scores.resize(features.rows() * family.outputs(), 0.0);
        let masked = masked.emptied_for(family.encoder());
        family.score(self.absent.masked(features, masked), families, scores);
        add_raw(family.encoder(), scores, (weight, member.floor()), raw);
    }

    pub(super) fn write(&self, w: &mut Writer) {
        w.scope("model", |w| self.model.family().write(w, &SaveOptions::default()));
        w.scope("absent", |w| self.absent.write(w));
    }

    pub(super) fn read(member: Member, encoder: &Arc<Encoder>, r: &Reader<'_>) -> Result<Self> {
        Ok(Self {
            model: member.read(encoder.clone(), &r.scope("model"))?,
            absent: AbsentCategories::read(&r.scope("absent"), encoder)?,
        })
    }
}

/// A member of the blend. Its raw scores are the mean of its models'.
#[derive(Clone, Debug)]
pub(super) struct Bag {
    pub(super) member: Member,
    pub(super) weight: f64,
    pub(super) models: Vec<FoldModel>,
}

impl Bag {
    /// The weight of each of its models in the blend.
    pub(super) fn model_weight(&self) -> f64 {
        self.weight / self.models.len() as f64
    }

    /// Adds its part of the blend's raw scores to `raw`.
    pub(super) fn add_raw(&self, features: &Features, scratch: &mut Scratch, raw: &mut [f64]) {
        for model in &self.models {
            model.add_raw(features, (self.member, self.model_weight()), scratch, raw);
        }
    }

    pub(super) fn write(&self, w: &mut Writer) {
        w.entry("member", &self.member);
        w.entry("folds", &self.models.len());
        w.array("weight", &[self.weight]);
        for (index, model) in self.models.iter().enumerate() {
            w.scope(&format!("fold{index}"), |w| model.write(w));
        }
    }

    pub(super) fn read(encoder: &Arc<Encoder>, r: &Reader<'_>) -> Result<Self> {
        let (member, folds, weight): (Member, usize, f64) =
            (r.entry("member")?, r.entry("folds")?, r.floats("weight", 1)?[0]);
        check(folds > 0 && (0.0..1e6).contains(&weight), "a member of the blend")?;
        let read = |index| FoldModel::read(member, encoder, &r.scope(&format!("fold{index}")));
        Ok(Self { member, weight, models: (0..folds).map(read).collect::<Result<_>>()? })
    }
}
