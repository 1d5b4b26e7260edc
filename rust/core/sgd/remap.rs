//! Moving the features' parameters to their new ids, after an update has changed the vocabularies.
//!
//! `new_ids[i]` is the new id of feature `i`, or `UNSEEN` if it was evicted.

use crate::data::UNSEEN;

/// Whether every feature keeps its id, and there are no others among `features`.
pub(crate) fn is_unchanged(new_ids: &[u32], features: usize) -> bool {
    new_ids.iter().copied().eq(0..features as u32)
}

/// Copies the `width` values of each feature that stays from `old` to its place in `new`.
pub(crate) fn remap_features<T: Copy>(old: &[T], new_ids: &[u32], width: usize, new: &mut [T]) {
    for (values, &id) in old.chunks_exact(width.max(1)).zip(new_ids) {
        if id != UNSEEN {
            new[id as usize * width..][..width].copy_from_slice(values);
        }
    }
}
