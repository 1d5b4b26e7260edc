//! The fitted model, and its file.

use std::sync::{Arc, OnceLock};

use super::input::fields;
use super::patterns::PatternSvd;
use super::predictor::Predictor;
use super::training::Checkpoint;
use super::triplets::{ITEMS, RatingScale, USERS};
use crate::data::{Encoder, Features, Finder, HeldOutScore, Vocabulary};
use crate::file::{Reader, Writer, check};
use crate::model::{Family, fitted};
use crate::retrieval::{ItemIndex, SeenItems, codes};
use crate::{Result, SaveOptions};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Pmf,
    Rsvd,
    Accams,
    Awmf,
    Mrmf,
}

impl Kind {
    const ALL: [Self; 5] = [Self::Pmf, Self::Rsvd, Self::Accams, Self::Awmf, Self::Mrmf];

    fn name(self) -> &'static str {
        ["pmf", "rsvd", "accams", "awmf", "mrmf"][self as usize]
    }
}

/// A fitted PMF, RSVD, ACCAMS, AWMF or MRMF.
///
/// Predictions stay within the range of the training ratings. An unknown or missing id is taken
/// for an average user or item. For a saved model, use [`Model::load`](crate::Model::load) and
/// then [`downcast`](crate::Model::downcast).
pub struct RatingModel {
    pub(super) kind: Kind,
    pub(super) params: serde_json::Value,
    pub(super) encoder: Arc<Encoder>,
    /// The encoder's fields of the user and of the item.
    pub(super) fields: [usize; 2],
    pub(super) scale: RatingScale,
    /// The mean sample weight in training.
    pub(super) mean_weight: f64,
    pub(super) predictor: Predictor,
    pub(super) patterns: PatternSvd,
    pub(super) seen: SeenItems,
    pub(super) history: Vec<Checkpoint>,
    pub(super) held_out: Option<HeldOutScore>,
    /// The item indexes, by purpose (recommendation, similarity) and then by ranking. Each is built
    /// on first use.
    pub(super) indexes: [[OnceLock<ItemIndex>; 2]; 2],
}

fitted!(RatingModel);

impl RatingModel {
    /// The ids of the users (side 0) or the items (side 1).
    #[doc(hidden)]
    pub fn ids(&self, side: usize) -> &Vocabulary {
        self.encoder.vocabulary(self.fields[side])
    }

    /// Gives the codes of that side's ids, however they are spelt.
    #[doc(hidden)]
    pub fn finder(&self, side: usize) -> impl Finder {
        self.encoder.finder(self.fields[side])
    }

    pub(crate) fn held_out_score(&self) -> Option<&HeldOutScore> {
        self.held_out.as_ref()
    }

    /// The row of a code. An unknown code gets the last row.
    #[inline]
    pub(super) fn row(&self, side: usize, code: u32) -> usize {
        (code as usize).min(self.predictor.size(side) - 1)
    }

    /// A copy with another encoder and other seen items. It has no indexes, since they would go
    /// stale.
    pub(super) fn copy(&self, encoder: Arc<Encoder>, seen: SeenItems) -> Self {
        Self {
            params: self.params.clone(),
            predictor: self.predictor.clone(),
            patterns: self.patterns.clone(),
            history: self.history.clone(),
            held_out: self.held_out.clone(),
            indexes: Default::default(),
            encoder,
            seen,
            ..*self
        }
    }

    pub(crate) fn read(kind: &str, encoder: Arc<Encoder>, reader: &Reader<'_>) -> Result<Self> {
        let user: usize = reader.entry("user_field")?;
        check(user < 2 && fields(&encoder, [None; 2]).is_ok(), "the user and item columns")?;
        let fields = [user, 1 - user];
        let sizes = fields.map(|field| encoder.vocabulary(field).len() + 1);
        let n = reader.floats::<f64>("scale", 5)?;
        let (scale, mean_weight) =
            (RatingScale { mean: n[0], deviation: n[1], lowest: n[2], highest: n[3] }, n[4]);
        check(
            scale.deviation > 0.0 && scale.lowest <= scale.highest && mean_weight > 0.0,
            "the rating scale",
        )?;
        let history = reader.array::<f64>("history")?;
        let step = |(index, &[stage, train, valid]): (usize, &[f64; 3])| Checkpoint {
            stage: stage as usize,
            epoch: index + 1,
            train_loss: train,
            valid_loss: Some(valid).filter(|error| !error.is_nan()),
        };
        Ok(Self {
            kind: Kind::ALL
                .into_iter()
                .find(|known| known.name() == kind)
                .expect("the kind chose this reader"),
            params: reader.entry("params")?,
            predictor: Predictor::read(reader, sizes)?,
            patterns: PatternSvd::read(&reader.scope("patterns"), sizes)?,
            seen: SeenItems::read(&reader.scope("seen"), sizes[USERS], sizes[ITEMS] - 1)?,
            history: history.as_chunks().0.iter().enumerate().map(step).collect(),
            held_out: HeldOutScore::read(reader)?,
            indexes: Default::default(),
            encoder,
            fields,
            scale,
            mean_weight,
        })
    }
}

impl Family for RatingModel {
    type Scratch = ();

    fn kind(&self) -> &'static str {
        self.kind.name()
    }

    fn encoder(&self) -> &Encoder {
        &self.encoder
    }

    fn params(&self) -> serde_json::Value {
        self.params.clone()
    }

    fn block_rows(&self) -> usize {
        4096
    }

    fn score(&self, features: &Features, (): &mut (), out: &mut [f64]) {
        let [users, items] = codes(features, self.fields);
        for ((out, &user), &item) in out.iter_mut().zip(users).zip(items) {
            *out = self.scale.restore(self.predictor.predict(self.row(0, user), self.row(1, item)));
        }
    }

    fn write(&self, writer: &mut Writer, options: &SaveOptions) {
        let RatingScale { mean, deviation, lowest, highest } = self.scale;
        writer.entry("params", &self.params);
        writer.entry("user_field", &self.fields[0]);
        writer.array("scale", &[mean, deviation, lowest, highest, self.mean_weight]);
        let step = |step: &Checkpoint| {
            [step.stage as f64, step.train_loss, step.valid_loss.unwrap_or(f64::NAN)]
        };
        writer.array("history", &self.history.iter().flat_map(step).collect::<Vec<_>>());
        HeldOutScore::write(&self.held_out, writer);
        self.predictor.write(writer);
        writer.scope("patterns", |writer| self.patterns.write(writer));
        if options.seen {
            writer.scope("seen", |writer| self.seen.write(writer));
        }
    }
}

impl std::fmt::Debug for RatingModel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (users, items) = (self.ids(0).len(), self.ids(1).len());
        (f.debug_struct("RatingModel").field("kind", &self.kind.name()))
            .field("users", &users)
            .field("items", &items)
            .finish_non_exhaustive()
    }
}
