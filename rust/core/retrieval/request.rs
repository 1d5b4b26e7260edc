//! A request for top-k lists: it restricts the items to the candidates, and chooses the index.

use std::sync::OnceLock;

use super::{Index, Space, TopLists};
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
    /// Searches the candidates, or all items, whose index `cache` then keeps.
    pub(crate) fn search(&self, space: &impl Space, cache: &OnceLock<Index>) -> Result<TopLists> {
        require(self.n >= 1, "n", self.n, "at least 1")?;
        let items = self.item_count as u32;
        let build = |items: &[u32]| Index::new(space, items, reach(space, self.queries));
        let own;
        let index = if let Some(candidates) = self.candidates {
            let mut known: Vec<_> =
                candidates.iter().copied().filter(|&item| item < items).collect();
            known.sort_unstable();
            known.dedup();
            own = build(&known)?;
            &own
        } else if let Some(index) = cache.get() {
            index
        } else {
            // Built outside the lock: a thread that waits for rayon may take up another search.
            let index = build(&(0..items).collect::<Vec<_>>())?;
            cache.get_or_init(|| index)
        };
        index.search(space, self.queries, self.n, self.control)
    }
}

/// How long some queries' vectors are beside their gains. It bears on speed alone.
fn reach(space: &impl Space, queries: &[Option<usize>]) -> f32 {
    let (mut vector, mut lengths, mut gains) = (vec![0.0; space.width()], 1e-3, 1e-3);
    for query in queries.iter().flatten().copied().take(32).chain([0]) {
        gains += space.query(query, &mut vector).0;
        lengths += dot(&vector, &vector).sqrt();
    }
    lengths / gains
}
