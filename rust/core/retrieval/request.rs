//! A request for top-k lists: it restricts the items to the candidates, and chooses the index.

use std::sync::OnceLock;

use super::top_k::search_each;
use super::{Filter, ItemIndex, Scorer, TopLists};
use crate::error::require;
use crate::linalg::dot;
use crate::{Control, Result};

pub(crate) struct Request<'a> {
    /// `None` gets an empty list.
    pub(crate) queries: &'a [Option<usize>],
    /// The number of items that the model knows.
    pub(crate) item_count: usize,
    pub(crate) filter: &'a Filter,
    /// The maximum length of a list.
    pub(crate) n: usize,
    pub(crate) control: &'a Control<'a>,
}

impl Request<'_> {
    /// Scores each query's own candidates one by one, or searches shared ones through an index of
    /// their own. Without candidates it searches all items, through the index in `cache`, which it
    /// builds on first use.
    pub(crate) fn search(
        &self,
        scorer: &impl Scorer,
        cache: &OnceLock<ItemIndex>,
    ) -> Result<TopLists> {
        require(self.n >= 1, "n", self.n, "at least 1")?;
        if self.filter.has_candidates_each() {
            return search_each(scorer, self);
        }
        let build =
            |items: &[u32]| ItemIndex::new(scorer, items, typical_norm_ratio(scorer, self.queries));
        let candidate_index;
        let index = if let Some(candidates) = self.filter.candidates() {
            candidate_index = build(candidates)?;
            &candidate_index
        } else if let Some(index) = cache.get() {
            index
        } else {
            // Built outside the lock: a thread that waits for rayon may steal another search, which
            // would deadlock on it.
            let index = build(&(0..self.item_count as u32).collect::<Vec<_>>())?;
            cache.get_or_init(|| index)
        };
        index.search(scorer, self)
    }
}

/// The ratio of vector norm to offset weight, over a sample of the queries. See [`ItemIndex::new`].
fn typical_norm_ratio(scorer: &impl Scorer, queries: &[Option<usize>]) -> f32 {
    let (mut vector, mut norms, mut offset_weights) = (vec![0.0; scorer.width()], 1e-3, 1e-3);
    for query in queries.iter().flatten().copied().take(32).chain([0]) {
        offset_weights += scorer.query(query, &mut vector).0;
        norms += dot(&vector, &vector).sqrt();
    }
    norms / offset_weights
}
