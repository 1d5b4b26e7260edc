//! A request for top-k lists: it restricts the items to the candidates, and chooses the index.

use std::sync::OnceLock;

use super::{ItemIndex, Scorer, TopLists};
use crate::error::require;
use crate::linalg::dot;
use crate::{Control, Result};

pub(crate) struct Request<'a> {
    /// `None` gets an empty list.
    pub(crate) queries: &'a [Option<usize>],
    /// The number of items that the model knows.
    pub(crate) item_count: usize,
    /// The items to choose from, or `None` for all. Unknown and repeated codes are ignored.
    pub(crate) candidates: Option<&'a [u32]>,
    /// The maximum length of a list.
    pub(crate) n: usize,
    pub(crate) control: &'a Control<'a>,
}

impl Request<'_> {
    /// Searches the candidates through an index of their own. Without candidates it searches all
    /// items, through the index in `cache`, which it builds on first use.
    pub(crate) fn search(
        &self,
        scorer: &impl Scorer,
        cache: &OnceLock<ItemIndex>,
    ) -> Result<TopLists> {
        require(self.n >= 1, "n", self.n, "at least 1")?;
        let items = self.item_count as u32;
        let build =
            |items: &[u32]| ItemIndex::new(scorer, items, typical_norm_ratio(scorer, self.queries));
        let candidate_index;
        let index = if let Some(candidates) = self.candidates {
            let mut known: Vec<_> =
                candidates.iter().copied().filter(|&item| item < items).collect();
            known.sort_unstable();
            known.dedup();
            candidate_index = build(&known)?;
            &candidate_index
        } else if let Some(index) = cache.get() {
            index
        } else {
            // Built outside the lock: a thread that waits for rayon may steal another search, which
            // would deadlock on it.
            let index = build(&(0..items).collect::<Vec<_>>())?;
            cache.get_or_init(|| index)
        };
        index.search(scorer, self.queries, self.n, self.control)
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
