//! A tree's rows, kept so that each node's are contiguous and in ascending order.

use std::ops::Range;

use super::kernels::SLACK;
use super::kernels::rows::{Rows, partition, varying_bits};
use super::packing::Packing;

/// The rows of one node.
#[derive(Clone, Copy)]
pub(crate) struct Members<'a> {
    pub(crate) rows: &'a [u32],
    /// Their tags, and some slack.
    pub(crate) tags: &'a [u32],
}

impl Members<'_> {
    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.rows.len()
    }

    /// Each one's row and tag.
    #[inline(always)]
    pub(crate) fn iter(&self) -> impl Iterator<Item = (usize, u32)> + Clone {
        self.rows.iter().zip(self.tags).map(|(&row, &tag)| (row as usize, tag))
    }
}

/// Where a node's codes are read from.
#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    /// These rows of the binned data.
    Binned(Rows<'a>, &'a [u32]),
    /// Planes `stride` apart, and the bits that may vary in each.
    Packed { packing: &'a Packing, words: &'a [u32], stride: usize, varying: &'a [u32] },
}

pub(crate) struct Samples<'a> {
    /// A plane of rows and a plane of tags.
    planes: Vec<u32>,
    packing: Option<&'a Packing>,
    /// Whether row numbers are read in a packed subtree. If not, they are left out of order there.
    needs_rows: bool,
    /// The subtree whose packed words are held, and those words.
    packed: Range<usize>,
    words: Vec<u32>,
    stride: usize,
    varying: Vec<u32>,
    spare: Vec<u32>,
}

impl<'a> Samples<'a> {
    pub(crate) fn new(
        rows: &[u32],
        tags: &[u32],
        packing: Option<&'a Packing>,
        needs_rows: bool,
    ) -> Self {
        let stride = packing.map_or(0, |packing| rows.len().min(packing.capacity()) + SLACK);
        let planes = packing.map_or(0, |packing| packing.planes);
        Self {
            planes: [rows, &[0; SLACK], tags, &[0; SLACK]].concat(),
            packing,
            needs_rows,
            packed: 0..0,
            words: vec![0; planes * stride],
            stride,
            varying: vec![u32::MAX; planes],
            spare: vec![0; rows.len() + SLACK],
        }
    }

    #[inline(always)]
    pub(crate) fn members(&self, node: Range<usize>) -> Members<'_> {
        let (rows, tags) = self.planes.split_at(self.spare.len());
        Members { tags: &tags[node.start..], rows: &rows[node] }
    }

    fn is_packed(&self, node: &Range<usize>) -> bool {
        self.packed.start <= node.start && node.end <= self.packed.end
    }

    /// Packs a node if it is the first of its line to fit. `read(feature, source, with)` must give
    /// `with` that feature's codes.
    #[inline]
    pub(crate) fn prepare(
        &mut self,
        node: Range<usize>,
        mut read: impl FnMut(u32, Source, &mut dyn FnMut(&[u8])),
    ) {
        let Some(packing) = self.packing else { return };
        if !self.is_packed(&node) {
            // A small stray sibling of a large node has too few levels left to repay it.
            if node.len() + SLACK > self.stride || node.len() < 16 {
                return;
            }
            let listed = &self.planes[node.clone()];
            let (rows, all) = (Rows::new(listed), packing.shared.len() / packing.planes);
            for (plane, words) in self.words.chunks_mut(self.stride).enumerate() {
                match all {
                    0 => words[..node.len()].fill(0),
                    _ => rows.gather(&packing.shared[plane * all..], 1, words),
                }
            }
            for (field, feature) in packing.fields.iter().zip(0..).filter(|_| all == 0) {
                let words = &mut self.words[field.plane as usize * self.stride..];
                read(feature, Source::Binned(rows, listed), &mut |codes| {
                    field.insert(codes, words)
                });
            }
            self.packed = node.clone();
        }
        if packing.has_flags {
            let words = &self.words[node.start - self.packed.start..];
            varying_bits(words, self.stride, node.len(), &mut self.varying);
        }
    }

    /// For the node that was prepared last.
    #[inline]
    pub(crate) fn source(&self, node: Range<usize>) -> Source<'_> {
        match self.packing.filter(|_| self.is_packed(&node)) {
            Some(packing) => {
                let words = &self.words[node.start - self.packed.start..];
                Source::Packed { packing, words, stride: self.stride, varying: &self.varying }
            }
            None => Source::Binned(Rows::new(&self.planes[node.clone()]), &self.planes[node]),
        }
    }

    /// Moves the rows whose bit of `sides` is clear to the front, and counts them.
    #[inline]
    pub(crate) fn partition(&mut self, node: Range<usize>, sides: &mut [u8]) -> usize {
        let (stride, mut first) = (self.spare.len(), node.start);
        if self.is_packed(&node) {
            let words = &mut self.words[node.start - self.packed.start..];
            // The children of two rows are leaves, and read no feature.
            if node.len() > 2 {
                partition(words, self.stride, node.len(), sides, &mut self.spare);
            }
            first += if self.needs_rows { 0 } else { stride };
        }
        partition(&mut self.planes[first..], stride, node.len(), sides, &mut self.spare)
    }
}
