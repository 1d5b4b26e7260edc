//! Similar items.
//!
//! Similarity is the mean of two or three cosines: of the items' users, of their low-rank vectors,
//! and of their features. The second is mostly noise for a rare item, so each item with `n` users
//! shrinks it by `sqrt(n / (n + 5))`.

use super::events::History;
use super::recommend::Choice;
use super::search::{COSINE, Search};
use super::{RecommendOptions, Recommender};
use crate::retrieval::{Filter, SHRINKAGE, Scored, TopLists, codes_of, sort_best, with_ids};
use crate::{Control, Result};

/// At least this many items are compared with the query.
const MIN_COMPARED: usize = 400;

impl Recommender {
    /// For each item, the most similar ones with their similarity, which is at most 1. Similar items
    /// are taken by the same people, or have the same features. An unknown item gets an empty list.
    pub fn similar_items(
        &self,
        items: &[impl AsRef<str>],
        options: &RecommendOptions,
    ) -> Result<Vec<Vec<(&str, f64)>>> {
        let (items, filter) = (codes_of(items, self.finder(1)), self.filter(options, items.len())?);
        let lists = self.similar_codes(&items, &filter, options, &Control::default())?;
        Ok(with_ids(&lists, self.ids(1)))
    }

    /// [`similar_items`](Self::similar_items) by codes, with this filter in place of the options'.
    #[doc(hidden)]
    pub fn similar_codes(
        &self,
        items: &[u32],
        filter: &Filter,
        options: &RecommendOptions,
        control: &Control<'_>,
    ) -> Result<TopLists> {
        self.lists(items.len(), options.n, filter, control, &|lister, at, choice| {
            let is_known = (items[at] as usize) < self.ids(1).len();
            if is_known {
                self.similar_to(items[at], &mut lister.search, choice)
            } else {
                Vec::new()
            }
        })
    }

    fn similar_to(
        &self,
        query: u32,
        search: &mut Search,
        (n, popular, allowed): Choice<'_>,
    ) -> Vec<(u32, f64)> {
        let (signals, mut items) = (&self.signals, Vec::new());
        search.start(signals, History { items: &[query], times: &[] });
        search.widen(signals, MIN_COMPARED);
        search.select(signals, (n.max(MIN_COMPARED), popular), true, allowed, &mut items);
        let trust = |item| (1.0 + SHRINKAGE / signals.popularity.users(item)).sqrt().recip();
        let content = signals.setting.content.as_ref();
        let scored = |(&item, low_rank): (&u32, f32)| {
            let of_events = search.sums.get(item)[COSINE] + low_rank * trust(query) * trust(item);
            let similarity = match content {
                Some(content) => (of_events + content.products(&search.profile, item)[0]) / 3.0,
                None => of_events / 2.0,
            };
            Scored::new(item, similarity.min(1.0))
        };
        let mut best =
            items.iter().zip(signals.low_rank.cosines(query, &items)).map(scored).collect();
        sort_best(&mut best, n);
        best.iter().map(|hit| (hit.item(), hit.score().into())).collect()
    }
}
