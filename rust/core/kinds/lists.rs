//! Top-N lists from a model of any kind that makes them, for callers that take any model file.

use crate::data::{Finder, Vocabulary};
use crate::ratings::{self, Ranking, RatingModel};
use crate::recommender::{self, Recommender};
use crate::retrieval::{Filter, with_ids};
use crate::{Control, Error, Model, Result, Value};

/// What the ids of a [`ListRequest`] are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListKind {
    /// Users, who each get recommendations.
    Users,
    /// The items of one history, oldest first, which gets one list.
    History,
    /// Items, which each get similar ones.
    Similar,
}

/// A request for lists. The options are those of the families' `RecommendOptions`.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct ListRequest<'a> {
    pub kind: ListKind,
    pub ids: &'a [Value<'a>],
    pub n: usize,
    pub by: Option<Ranking>,
    pub exclude_seen: Option<bool>,
    pub candidates: Option<&'a [Value<'a>]>,
    pub exclude: &'a [Value<'a>],
}

impl<'a> ListRequest<'a> {
    /// Lists of `n` items, with the default options.
    pub fn new(kind: ListKind, ids: &'a [Value<'a>], n: usize) -> Self {
        Self { kind, ids, n, by: None, exclude_seen: None, candidates: None, exclude: &[] }
    }
}

/// The answer to a [`ListRequest`].
#[derive(Debug)]
pub struct FoundLists<'a> {
    /// The ids and scores of each list, best first.
    pub lists: Vec<Vec<(&'a str, f64)>>,
    /// The positions of the request's ids that the model doesn't know.
    pub unknown: Vec<usize>,
    /// The index of those ids' column among the encoder's watched columns.
    pub column: usize,
}

/// The code of each id, or `u32::MAX` for an unknown one. `what` names them in an error.
fn codes(ids: &[Value<'_>], what: &str, mut find: impl Finder) -> Result<Vec<u32>> {
    let code = |(at, &id)| match find(id) {
        Ok(code) => Ok(code.unwrap_or(u32::MAX)),
        Err(why) => Err(Error::data(format!("{what} {at}: {why}"))),
    };
    ids.iter().enumerate().map(code).collect()
}

impl Model {
    /// Recommendations or similar items, if the model is a rating model or a recommender.
    #[doc(hidden)]
    pub fn lists(
        &self,
        request: &ListRequest<'_>,
        control: &Control<'_>,
    ) -> Result<FoundLists<'_>> {
        let ListRequest { kind, n, by, exclude_seen, .. } = *request;
        let (rating, recommender) =
            (self.downcast::<RatingModel>(), self.downcast::<Recommender>());
        let lacks = |what| Error::unsupported(format!("a model of kind {} {what}", self.kind()));
        let ids = |side| rating.map(|m| m.ids(side)).or_else(|| Some(recommender?.ids(side)));
        let items =
            ids(1).ok_or_else(|| lacks("makes no lists; rating models and the recommender do"))?;
        let item_field =
            usize::from(std::ptr::eq::<Vocabulary>(self.encoder().vocabulary(1), items));

        let (column, what) = match kind {
            ListKind::Users => (1 - item_field, "user"),
            _ => (item_field, "item"),
        };
        let queries = codes(request.ids, what, self.encoder().finder(column))?;
        let listed = |ids, what| codes(ids, what, self.encoder().finder(item_field));
        let candidates = request.candidates.map(|ids| listed(ids, "candidate")).transpose()?;
        let sets = [candidates, Some(listed(request.exclude, "excluded item")?)];
        let filter = Filter::new((sets, [None, None]), queries.len(), items.len())?;

        let lists = if let Some(model) = recommender {
            if by.is_some() {
                return Err(lacks("has one ranking, and takes no `by`"));
            }
            let options = recommender::RecommendOptions::default().n(n).exclude_seen(exclude_seen);
            match kind {
                ListKind::Users => model.recommend_codes(&queries, &filter, &options, control),
                ListKind::History => model.recommend_for_codes(&queries, None, &filter, &options),
                ListKind::Similar => model.similar_codes(&queries, &filter, &options, control),
            }
        } else {
            let model = rating.expect("one of the two has the items");
            let options = ratings::RecommendOptions::default().n(n);
            let options = options.by(by.unwrap_or(Ranking::Interest));
            let options = options.exclude_seen(exclude_seen.unwrap_or(true));
            match kind {
                ListKind::Users => model.recommend_codes(&queries, &filter, &options, control),
                ListKind::History => Err(lacks("takes no history; only the recommender does")),
                ListKind::Similar => model.similar_codes(&queries, &filter, &options, control),
            }
        }?;
        let unknown = (0..queries.len()).filter(|&at| queries[at] == u32::MAX).collect();
        Ok(FoundLists { lists: with_ids(&lists, items), unknown, column })
    }
}
