//! Conversion between the caller's ids and codes.

use super::TopLists;
use crate::data::{Finder, Vocabulary};

/// The code of each id, or `u32::MAX` for an unknown one.
pub(crate) fn codes_of(ids: &[impl AsRef<str>], mut find: impl Finder) -> Vec<u32> {
    ids.iter().map(|id| find(id.as_ref().into()).ok().flatten().unwrap_or(u32::MAX)).collect()
}

/// Each list as (item id, score) pairs.
pub(crate) fn with_ids<'a>(lists: &TopLists, items: &'a Vocabulary) -> Vec<Vec<(&'a str, f64)>> {
    let ids = lists.items.iter().map(|&item| items.key(item as usize));
    let mut hits = ids.zip(lists.scores.iter().copied());
    lists.lengths.iter().map(|&length| hits.by_ref().take(length as usize).collect()).collect()
}
