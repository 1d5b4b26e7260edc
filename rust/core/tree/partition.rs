//! The partition of a tree's rows: each node's rows are a contiguous range.
//!
//! Each row carries a 32-bit *tag*, which moves with it and whose meaning is up to the grower.

use std::ops::Range;

use super::kernels::PADDING;
use super::kernels::rows::{RowIndices, partition, varying_bits};
use super::packing::Packing;

/// The rows of one node.
#[derive(Clone, Copy)]
pub(crate) struct NodeRows<'a> {
    pub(crate) rows: &'a [u32],
    /// Their tags, followed by padding.
    pub(crate) tags: &'a [u32],
}

impl NodeRows<'_> {
    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.rows.len()
    }

    /// Each row's index and tag.
    #[inline(always)]
    pub(crate) fn iter(&self) -> impl Iterator<Item = (usize, u32)> + Clone {
        self.rows.iter().zip(self.tags).map(|(&row, &tag)| (row as usize, tag))
    }
}

/// Where a node's codes are read from.
#[derive(Clone, Copy)]
pub(crate) enum CodeSource<'a> {
    /// These rows of the binned matrix.
    Matrix(RowIndices<'a>, &'a [u32]),
    /// Packed words, in planes `stride` apart, and the bits that may vary in each plane.
    Packed { packing: &'a Packing, words: &'a [u32], stride: usize, varying: &'a [u32] },
}

pub(crate) struct RowPartition<'a> {
    /// A plane of rows and a plane of tags.
    planes: Vec<u32>,
    packing: Option<&'a Packing>,
    /// Whether row indices are needed in a packed subtree. If not, they are not partitioned there.
    needs_rows: bool,
    /// The range of the subtree that is packed in `words`.
    packed: Range<usize>,
    words: Vec<u32>,
    stride: usize,
    varying: Vec<u32>,
    scratch: Vec<u32>,
}

impl<'a> RowPartition<'a> {
    pub(crate) fn new(
        rows: &[u32],
        tags: &[u32],
        packing: Option<&'a Packing>,
        needs_rows: bool,
    ) -> Self {
        let stride = packing.map_or(0, |packing| rows.len().min(packing.capacity()) + PADDING);
        let planes = packing.map_or(0, |packing| packing.planes);
        Self {
            planes: [rows, &[0; PADDING], tags, &[0; PADDING]].concat(),
            packing,
            needs_rows,
            packed: 0..0,
            words: vec![0; planes * stride],
            stride,
            varying: vec![u32::MAX; planes],
            scratch: vec![0; rows.len() + PADDING],
        }
    }

    #[inline(always)]
    pub(crate) fn node_rows(&self, node: Range<usize>) -> NodeRows<'_> {
        let (rows, tags) = self.planes.split_at(self.scratch.len());
        NodeRows { tags: &tags[node.start..], rows: &rows[node] }
    }

    fn is_packed(&self, node: &Range<usize>) -> bool {
        self.packed.start <= node.start && node.end <= self.packed.end
    }

    /// Packs a node's rows, if they fit and no ancestor is packed. `read(feature, source, consume)`
    /// must call `consume` with that feature's codes.
    #[inline]
    pub(crate) fn prepare(
        &mut self,
        node: Range<usize>,
        mut read: impl FnMut(u32, CodeSource, &mut dyn FnMut(&[u8])),
    ) {
        let Some(packing) = self.packing else { return };
        if !self.is_packed(&node) {
            // A very small node has too few levels left to repay the packing.
            if node.len() + PADDING > self.stride || node.len() < 16 {
                return;
            }
            let indices = &self.planes[node.clone()];
            let (rows, shared_rows) =
                (RowIndices::new(indices), packing.shared.len() / packing.planes);
            for (plane, words) in self.words.chunks_mut(self.stride).enumerate() {
                match shared_rows {
                    0 => words[..node.len()].fill(0),
                    _ => rows.gather(&packing.shared[plane * shared_rows..], 1, words),
                }
            }
            for (field, feature) in packing.fields.iter().zip(0..).filter(|_| shared_rows == 0) {
                let words = &mut self.words[field.plane as usize * self.stride..];
                read(feature, CodeSource::Matrix(rows, indices), &mut |codes| {
                    field.insert(codes, words)
                });
            }
            self.packed = node.clone();
        }
        if packing.has_binary {
            let words = &self.words[node.start - self.packed.start..];
            varying_bits(words, self.stride, node.len(), &mut self.varying);
        }
    }

    /// Where to read the codes of the node that was prepared last.
    #[inline]
    pub(crate) fn source(&self, node: Range<usize>) -> CodeSource<'_> {
        match self.packing.filter(|_| self.is_packed(&node)) {
            Some(packing) => {
                let words = &self.words[node.start - self.packed.start..];
                CodeSource::Packed { packing, words, stride: self.stride, varying: &self.varying }
            }
            None => {
                CodeSource::Matrix(RowIndices::new(&self.planes[node.clone()]), &self.planes[node])
            }
        }
    }

    /// Reorders a node that isn't packed: the row at position `order[i]` moves to position `i`.
    pub(crate) fn reorder(&mut self, node: Range<usize>, order: &[u32]) {
        for plane in self.planes.chunks_mut(self.scratch.len()) {
            let words = &mut plane[node.clone()];
            self.scratch[..words.len()].copy_from_slice(words);
            words.iter_mut().zip(order).for_each(|(word, &at)| *word = self.scratch[at as usize]);
        }
    }

    /// Moves the rows whose bit of `go_right` is clear to the front, and counts them.
    #[inline]
    pub(crate) fn partition(&mut self, node: Range<usize>, go_right: &mut [u8]) -> usize {
        let (stride, mut first) = (self.scratch.len(), node.start);
        if self.is_packed(&node) {
            let words = &mut self.words[node.start - self.packed.start..];
            // The children of two rows are leaves, and read no feature.
            if node.len() > 2 {
                partition(words, self.stride, node.len(), go_right, &mut self.scratch);
            }
            first += if self.needs_rows { 0 } else { stride };
        }
        partition(&mut self.planes[first..], stride, node.len(), go_right, &mut self.scratch)
    }
}
