//! The items that a list may hold: candidates and exclusions, for all queries or for each.

use super::codes_of;
use crate::Result;
use crate::data::Finder;
use crate::error::require;

/// Restricts lists before they are cut to their length. An item must pass every part.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    // Every set is sorted, and has distinct codes of known items.
    candidates: Option<Vec<u32>>,
    exclude: Vec<u32>,
    candidates_each: Option<Vec<Vec<u32>>>,
    exclude_each: Option<Vec<Vec<u32>>>,
}

/// The candidates and the exclusions: first those of all queries, and then those of each.
pub type FilterSets<T> = ([Option<T>; 2], [Option<Vec<T>>; 2]);

impl Filter {
    /// A filter for `queries` lists of `item_count` items. Unknown and repeated codes are ignored.
    pub fn new(sets: FilterSets<Vec<u32>>, queries: usize, item_count: usize) -> Result<Self> {
        for (name, each) in ["candidates_each", "exclude_each"].into_iter().zip(&sets.1) {
            let found = each.as_ref().map_or(queries, Vec::len);
            let expected = format!("one set for each of the {queries} lists");
            require(found == queries, name, format!("{found} sets"), &expected)?;
        }
        let known = |mut codes: Vec<u32>| {
            codes.retain(|&item| (item as usize) < item_count);
            codes.sort_unstable();
            codes.dedup();
            codes
        };
        let [candidates, exclude] = sets.0.map(|set| set.map(known));
        let [candidates_each, exclude_each] =
            sets.1.map(|each| Some(each?.into_iter().map(known).collect()));
        Ok(Self { candidates, exclude: exclude.unwrap_or_default(), candidates_each, exclude_each })
    }

    /// The same from the items' ids.
    pub(crate) fn of_ids(
        shared: [Option<&Vec<String>>; 2],
        each: [&Option<Vec<Vec<String>>>; 2],
        queries: usize,
        (item_count, mut find): (usize, impl Finder),
    ) -> Result<Self> {
        let mut codes = |ids: &Vec<String>| codes_of(ids, &mut find);
        let shared = shared.map(|set| set.map(&mut codes));
        let each = each.map(|sets| Some(sets.as_ref()?.iter().map(&mut codes).collect()));
        Self::new((shared, each), queries, item_count)
    }

    /// The candidates of all queries, if there are such.
    pub(crate) fn candidates(&self) -> Option<&[u32]> {
        self.candidates.as_deref()
    }

    /// The candidates of the query at `position` alone, if queries have their own.
    pub(crate) fn candidates_of(&self, position: usize) -> Option<&[u32]> {
        self.candidates_each.as_ref().map(|each| &each[position][..])
    }

    pub(crate) fn has_candidates_each(&self) -> bool {
        self.candidates_each.is_some()
    }

    /// Whether some item fails the parts that all queries share.
    pub(crate) fn has_shared(&self) -> bool {
        self.candidates.is_some() || !self.exclude.is_empty()
    }

    /// For each item, whether it passes the parts that all queries share.
    pub(crate) fn shared_mask(&self, item_count: usize) -> Vec<bool> {
        let mut mask = vec![self.candidates.is_none(); item_count];
        self.candidates.iter().flatten().for_each(|&item| mask[item as usize] = true);
        self.exclude.iter().for_each(|&item| mask[item as usize] = false);
        mask
    }

    /// The exclusions of the query at `position` alone.
    pub(crate) fn excluded_from(&self, position: usize) -> &[u32] {
        self.exclude_each.as_ref().map_or(&[], |each| &each[position])
    }

    /// Whether `item` is excluded from the list at `position`.
    pub(crate) fn excludes(&self, position: usize, item: u32) -> bool {
        [&self.exclude, self.excluded_from(position)].iter().any(|s| s.binary_search(&item).is_ok())
    }
}
