//! The fitted model, and its file.

use std::sync::Arc;

use super::events::{Events, TimeColumn};
use super::lister::{Lister, ListerPool};
use super::ranker::Ranker;
use super::signals::Signals;
use super::{RecommenderParams, Validation};
use crate::data::{ColumnKind, Encoder, Features, Finder, Vocabulary};
use crate::file::{Reader, Writer, check};
use crate::model::{Family, fitted};
use crate::retrieval::codes;
use crate::{Result, SaveOptions};

/// A fitted recommender for a log of events.
///
/// `predict` and `score_row` give a pair of a user and an item the score that it has in that user's
/// list, or 0 if the item is unknown or left out as seen. For a saved model, use
/// [`Model::load`](crate::Model::load) and then [`downcast`](crate::Model::downcast).
pub struct Recommender {
    pub(super) params: RecommenderParams,
    /// It reads the user and the item alone.
    pub(super) encoder: Arc<Encoder>,
    /// The encoder's fields of the user and of the item.
    pub(super) fields: [usize; 2],
    pub(super) time: Option<TimeColumn>,
    pub(super) events: Events,
    pub(super) signals: Signals,
    pub(super) ranker: Ranker,
    pub(super) validation: Option<Validation>,
    pub(super) listers: ListerPool,
}

fitted!(Recommender);

impl Recommender {
    /// The id of each user of the log.
    pub fn users(&self) -> impl ExactSizeIterator<Item = &str> {
        self.ids(0).keys()
    }

    /// The id of each item that can be listed.
    pub fn items(&self) -> impl ExactSizeIterator<Item = &str> {
        self.ids(1).keys()
    }

    /// Whether the model has this user's history. If not, the user gets popular items.
    pub fn knows_user(&self, user: &str) -> bool {
        let code = self.finder(0)(user.into()).ok().flatten();
        code.is_some_and(|code| (code as usize) < self.events.users())
    }

    /// The scores on held-out events. There are none if no user had an event to spare.
    pub fn validation(&self) -> Option<&Validation> {
        self.validation.as_ref()
    }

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

    /// The names of the columns of the user, the item and the time.
    #[doc(hidden)]
    pub fn column_names(&self) -> ([String; 2], Option<&str>) {
        let time = self.time.as_ref().map(|time| time.name.as_str());
        (self.fields.map(|field| self.encoder.name(field)), time)
    }

    /// The users' events, which a model that was saved without them lacks: where each user's
    /// start, and their items.
    #[doc(hidden)]
    pub fn seen(&self) -> (&[usize], &[u32]) {
        (&self.events.rows.starts, &self.events.rows.indices)
    }

    pub(crate) fn read(encoder: Arc<Encoder>, reader: &Reader<'_>) -> Result<Self> {
        let user: usize = reader.entry("user_field")?;
        let kinds = encoder.fields().iter().map(|field| field.kind);
        let is_pair = kinds.eq([ColumnKind::Category; 2]) && encoder.classes().is_none();
        check(user < 2 && is_pair, "the user and item columns")?;
        let fields = [user, 1 - user];
        let shape = fields.map(|field| encoder.vocabulary(field).len());
        check(!shape.contains(&0), "the users and items")?;
        let params: RecommenderParams = reader.entry("params")?;
        let time: Option<TimeColumn> = reader.entry("time")?;
        let signals = Signals::read(reader, shape[1], params.repeats, time.is_some())?;
        Ok(Self {
            events: Events::read(&reader.scope("seen"), shape, time.is_some())?,
            ranker: Ranker::read(reader, &signals.setting)?,
            validation: reader.entry("validation")?,
            params,
            encoder,
            fields,
            time,
            signals,
            listers: ListerPool::default(),
        })
    }
}

/// The buffers for scoring pairs.
#[derive(Default)]
pub(crate) struct PairScratch {
    lister: Lister,
    /// Each row's user and number.
    order: Vec<(u32, u32)>,
    items: Vec<u32>,
}

impl Family for Recommender {
    type Scratch = PairScratch;

    fn kind(&self) -> &'static str {
        "recommender"
    }

    fn encoder(&self) -> &Encoder {
        &self.encoder
    }

    fn params(&self) -> serde_json::Value {
        serde_json::json!(self.params)
    }

    fn longest_block(&self) -> usize {
        4096
    }

    fn score(&self, features: &Features, scratch: &mut PairScratch, out: &mut [f64]) {
        let (PairScratch { lister, order, items }, [users, of_rows]) =
            (scratch, codes(features, self.fields));
        let is_known =
            |&(_, row): &(u32, u32)| (of_rows[row as usize] as usize) < self.ids(1).len();
        out.fill(0.0);
        order.clear();
        order.extend(users.iter().copied().zip(0..).filter(is_known));
        order.sort_unstable();
        for rows in order.chunk_by(|a, b| a.0 == b.0) {
            items.clear();
            items.extend(rows.iter().map(|&(_, row)| of_rows[row as usize]));
            lister.start(self, self.events.history(rows[0].0 as usize), !self.params.repeats);
            lister.score(self, items, &mut |at, score| out[rows[at].1 as usize] = score);
        }
    }

    fn write(&self, writer: &mut Writer, options: &SaveOptions) {
        writer.entry("params", &self.params);
        writer.entry("user_field", &self.fields[0]);
        writer.entry("time", &self.time);
        writer.entry("validation", &self.validation);
        self.signals.write(writer);
        self.ranker.write(writer);
        if options.seen && self.events.users() > 0 {
            writer.scope("seen", |writer| self.events.write(writer));
        }
    }
}

impl std::fmt::Debug for Recommender {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (users, items) = (self.ids(0).len(), self.ids(1).len());
        f.debug_struct("Recommender")
            .field("users", &users)
            .field("items", &items)
            .finish_non_exhaustive()
    }
}
