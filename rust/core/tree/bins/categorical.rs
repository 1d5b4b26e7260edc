//! Binning of category and list columns: a code for each frequent category, and an indicator for
//! each frequent list item.

use std::cmp::Reverse;

use super::{BinInfo, BinRule, Feature, MAX_BINS, terms};
use crate::data::Dataset;
use crate::{Control, Result};

/// The code of rare and unseen categories. The frequent ones come before it.
pub(super) const OTHER_CODE: usize = MAX_BINS - 1;
/// The most items of a list column that become features.
const MAX_ITEMS: usize = 4096;

/// The indices of the `limit` largest non-zero counts, ascending. Ties go to the lower index.
pub(super) fn most_frequent(counts: &[u64], limit: usize) -> Vec<u32> {
    let mut kept: Vec<_> = (0..counts.len() as u32).filter(|&i| counts[i as usize] > 0).collect();
    if kept.len() > limit {
        kept.select_nth_unstable_by_key(limit, |&index| (Reverse(counts[index as usize]), index));
        kept.truncate(limit);
        kept.sort_unstable();
    }
    kept
}

/// A categorical feature with a code for each frequent category, and one for all the others.
pub(super) fn category_feature(data: &Dataset, field: usize) -> Feature {
    let counts = data.counts(field);
    let (mut codes, mut rows) = (vec![OTHER_CODE as u8; counts.len()], [0.0; MAX_BINS]);
    for (code, category) in most_frequent(counts, OTHER_CODE).into_iter().enumerate() {
        codes[category as usize] = code as u8;
    }
    codes.iter().zip(counts).for_each(|(&code, &count)| rows[code as usize] += count as f64);
    let info = BinInfo::categories(&rows, data.missing(field) as f64);
    Feature {
        source: field as u32,
        rule: BinRule::Lookup { codes, unseen: OTHER_CODE as u8 },
        info,
    }
}

/// An indicator for each frequent item of a list column, or each useful term of a text.
pub(super) fn item_features(
    data: &Dataset,
    field: usize,
    control: &Control,
) -> Result<Vec<Feature>> {
    let mut items = most_frequent(data.counts(field), MAX_ITEMS);
    if data.encoder().part(field).is_terms() {
        items = terms::associated(data, field, items, control)?;
    }
    let info = BinInfo::ordered(vec![0.0, 1.0], &[1.0, 0.0], 0.0);
    let feature =
        move |item| Feature { source: field as u32, rule: BinRule::Item(item), info: info.clone() };
    Ok(items.into_iter().map(feature).collect())
}
