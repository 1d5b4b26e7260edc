//! Conversion between the caller's ids and codes.

use super::TopLists;
use crate::data::{Cells, Features, Finder, MISSING, Vocabulary, quoted};
use crate::{Dataset, Error, Result};

/// The codes of the users and of the items.
#[inline]
pub(crate) fn codes(features: &Features, fields: [usize; 2]) -> [&[u32]; 2] {
    fields.map(|field| match features {
        Features::Columns(columns) => columns.get(field).map_or(&[][..], Cells::codes),
        Features::Sparse(_) => &[],
    })
}

/// Refuses training rows that lack a user or an item. `what` names a row, such as `"rating"`.
pub(crate) fn check_ids(dataset: &Dataset<'_>, fields: [usize; 2], what: &str) -> Result<()> {
    let Some(side) = (0..2).find(|&side| dataset.missing(fields[side]) > 0) else { return Ok(()) };
    let column = format!("column {}", quoted(&dataset.encoder().name(fields[side])));
    let message = format!("the id is missing, and every {what} needs a user and an item");
    dataset.for_each_block(|first, block| {
        match codes(&block.features, fields)[side].iter().position(|&code| code == MISSING) {
            None => Ok(()),
            // Rows of weight zero were dropped, so the row number may differ from the input's.
            Some(_) if block.weights.is_some() => Err(Error::data(format!("{column}: {message}"))),
            Some(row) => Err(Error::Cell {
                column: column.clone(),
                row: (first + row) as u64,
                message: message.clone(),
            }),
        }
    })
}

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
