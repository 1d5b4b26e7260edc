//! Item-to-item similarity: a mean of cosines, shrunk towards zero for rare items.
//!
//! An item's vector has one or more blocks, and similarity is the mean of the blocks' cosines. The
//! direction of a rare item is mostly noise, so the vector of an item with `n` interactions is
//! scaled to the norm `sqrt(n / (n + 5))`.

use super::Scorer;
use crate::linalg::scale_to_norm;

pub(crate) const SHRINKAGE: f32 = 5.0;

/// A model's item vectors, before they are normalized.
pub(crate) trait ItemVectors: Sync {
    /// The width of each block.
    fn blocks(&self) -> &[usize];
    /// The item's number of interactions, or their summed weight.
    fn count(&self, item: usize) -> f32;
    /// Fills `vector` with the item's blocks, one after another.
    fn write(&self, item: usize, vector: &mut [f32]);
}

/// Scores items by their similarity to a query item, which is itself left out.
pub(crate) struct CosineSimilarity<V>(pub(crate) V);

impl<V: ItemVectors> Scorer for CosineSimilarity<V> {
    fn width(&self) -> usize {
        self.0.blocks().iter().sum::<usize>().max(1)
    }

    fn item(&self, item: usize, vector: &mut [f32]) -> f32 {
        let (blocks, count) = (self.0.blocks(), self.0.count(item));
        self.0.write(item, &mut vector[..blocks.iter().sum()]);
        let norm = (count / (count + SHRINKAGE) / blocks.len() as f32).sqrt();
        let mut start = 0;
        for width in blocks {
            scale_to_norm(&mut vector[start..start + width], norm);
            start += width;
        }
        0.0
    }

    fn query(&self, item: usize, vector: &mut [f32]) -> (f32, f32) {
        (self.item(item, vector), 0.0)
    }

    fn score(&self, query: usize, item: usize, similarity: f32) -> Option<f32> {
        (item != query).then_some(similarity)
    }
}
