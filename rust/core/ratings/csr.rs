//! The rating matrix in compressed sparse row (CSR) form, by user or by item.

use std::ops::Range;

use super::triplets::{Rating, Triplets, USERS};
use crate::kernels::{bytes::large_zeros, prefetch};
use crate::linalg::{
    CsrView, blocked_chunks, check_cancelled, column_blocks, prefetch_segment, split_by_lengths,
};
use crate::{Control, Result, parallel};

/// The ratings of each row of one side, by [block](crate::linalg) of the other side's rows, and
/// then in their original order.
pub(super) struct CsrRatings {
    starts: Vec<usize>,
    pub(super) blocks: usize,
    /// For each rating, its row on the other side: the CSR column index.
    pub(super) indices: Vec<u32>,
    pub(super) values: Vec<f32>,
    pub(super) weights: Option<Vec<f32>>,
    /// For each row, the summed weight of its ratings.
    pub(super) counts: Vec<f32>,
    /// Ranges of rows with about equal work, which are the units of parallelism.
    pub(super) chunks: Vec<Range<usize>>,
}

impl CsrRatings {
    /// The ratings by user, and by item.
    pub(super) fn by_user_and_item(
        triplets: &Triplets,
        control: &Control<'_>,
    ) -> Result<[Self; 2]> {
        let (users, items) =
            parallel::join(|| Self::new(triplets, 0, control), || Self::new(triplets, 1, control));
        Ok([users?, items?])
    }

    pub(super) fn new(triplets: &Triplets, side: usize, control: &Control<'_>) -> Result<Self> {
        let blocks = column_blocks(triplets.sizes[side], triplets.sizes[1 - side], triplets.len());
        Self::in_blocks(triplets, side, blocks, control)
    }

    pub(super) fn in_blocks(
        triplets: &Triplets,
        side: usize,
        blocks: usize,
        control: &Control<'_>,
    ) -> Result<Self> {
        let (rows, columns) = (triplets.sizes[side], triplets.sizes[1 - side]);
        let scale = ((blocks as u64) << 32) / columns as u64;
        let segment = |rating: &Rating| {
            let block = (u64::from(rating.rows[1 - side]) * scale) >> 32;
            rating.rows[side] as usize * blocks + block as usize
        };
        let mut starts = large_zeros(rows * blocks + 1);
        triplets.ratings.iter().for_each(|rating| starts[segment(rating) + 1] += 1);
        (0..rows * blocks).for_each(|at| starts[at + 1] += starts[at]);
        let chunks = blocked_chunks(&starts, blocks, columns);
        let (mut indices, mut values) = (large_zeros(triplets.len()), large_zeros(triplets.len()));
        let mut weights = triplets.weights.as_ref().map(|_| large_zeros(triplets.len()));
        let mut next = starts.clone();
        for (index, rating) in triplets.ratings.iter().enumerate() {
            if index % (1 << 20) == 0 {
                control.check()?;
            }
            if let Some(far) = triplets.ratings.get(index + 32) {
                prefetch(&next, segment(far));
                let position = next[segment(&triplets.ratings[index + 12])];
                prefetch(&indices, position);
                prefetch(&values, position);
            }
            let position = &mut next[segment(rating)];
            (indices[*position], values[*position]) = (rating.rows[1 - side], rating.value);
            if let Some(weights) = &mut weights {
                weights[*position] = triplets.weight(index);
            }
            *position += 1;
        }
        let counts = match weights {
            Some(_) => triplets.counts(side),
            None => (0..rows)
                .map(|row| (starts[(row + 1) * blocks] - starts[row * blocks]) as f32)
                .collect(),
        };
        Ok(Self { starts, blocks, indices, values, weights, counts, chunks })
    }

    /// The sparse matrix of the sample weights.
    pub(super) fn weight_matrix(&self) -> CsrView<'_> {
        CsrView {
            starts: &self.starts,
            blocks: self.blocks,
            indices: &self.indices,
            values: self.weights.as_deref(),
            row_sums: &self.counts,
            chunks: &self.chunks,
        }
    }

    pub(super) fn rows(&self) -> usize {
        self.counts.len()
    }

    /// The positions of the ratings of `row`.
    #[inline(always)]
    pub(super) fn span(&self, row: usize) -> Range<usize> {
        self.starts[row * self.blocks]..self.starts[(row + 1) * self.blocks]
    }

    /// The positions of the ratings of `row` in one block. It prefetches those of a later row, in
    /// the indices and in `beside`.
    #[inline(always)]
    pub(super) fn segment(&self, row: usize, block: usize, beside: &[f32]) -> Range<usize> {
        let at = row * self.blocks + block;
        if let Some(&later) = self.starts.get(at + 2 * self.blocks).filter(|_| self.blocks > 1) {
            prefetch_segment(&self.indices, later);
            prefetch_segment(beside, later);
        }
        self.starts[at]..self.starts[at + 1]
    }

    /// The row and the position of each rating of some rows, block by block.
    #[inline(always)]
    pub(super) fn for_each(&self, rows: Range<usize>, mut visit: impl FnMut(usize, usize)) {
        for block in 0..self.blocks {
            for row in rows.clone() {
                self.segment(row, block, &self.values).for_each(|index| visit(row, index));
            }
        }
    }

    pub(super) fn check_cancelled(&self, chunk: usize, control: &Control<'_>) -> Result<()> {
        check_cancelled(chunk, self.blocks, control)
    }

    #[inline(always)]
    pub(super) fn weight(&self, index: usize) -> f32 {
        self.weights.as_ref().map_or(1.0, |weights| weights[index])
    }

    /// The (other side's row, value, weight) of each rating of `row`.
    pub(super) fn row(&self, row: usize) -> impl Iterator<Item = (usize, f32, f32)> {
        self.span(row).map(|k| (self.indices[k] as usize, self.values[k], self.weight(k)))
    }

    /// How many rows have ratings.
    pub(super) fn nonempty_rows(&self) -> usize {
        self.weight_matrix().nonempty_rows()
    }

    /// The summed weight of all ratings.
    pub(super) fn total_weight(&self) -> f64 {
        self.counts.iter().copied().map(f64::from).sum()
    }

    /// Splits `data`, which has `width` elements for each row, into one slice for each chunk.
    pub(super) fn split_by_chunk<'a, T>(
        &self,
        data: &'a mut [T],
        width: usize,
    ) -> Vec<&'a mut [T]> {
        split_by_lengths(data, self.chunks.iter().map(|rows| rows.len() * width))
    }

    /// Calls `change(element, index, user, item)` in parallel for each rating's element of `data`.
    /// `side` is the side by which these ratings are grouped.
    pub(super) fn update(
        &self,
        data: &mut [f32],
        side: usize,
        change: impl Fn(&mut f32, usize, usize, usize) + Sync,
    ) {
        let start = |row: usize| self.starts[row * self.blocks];
        let lengths = self.chunks.iter().map(|rows| start(rows.end) - start(rows.start));
        let chunks = split_by_lengths(data, lengths).into_iter().zip(&self.chunks);
        parallel::for_each(chunks, |(data, rows)| {
            let first = start(rows.start);
            self.for_each(rows.clone(), |row, index| {
                let other = self.indices[index] as usize;
                let (user, item) = if side == USERS { (row, other) } else { (other, row) };
                change(&mut data[index - first], index, user, item);
            });
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::RowMatrix;
    use crate::ratings::testing::sample;

    #[test]
    fn blocks_change_only_the_order_of_a_rows_ratings() {
        let (ratings, control) = (sample(300, 40, 2000, true), Control::default());
        let (dense, scales) = (RowMatrix::random(&[1.0; 41], 64, 64, 1.0, 0), [0.5; 301]);
        let [plain, blocked] = [1, 7].map(|blocks| {
            let csr = CsrRatings::in_blocks(&ratings, USERS, blocks, &control).unwrap();
            let mut tags = vec![0.0; ratings.len()];
            csr.update(&mut tags, USERS, |tag, at, i, j| {
                *tag = (i * 41 + j) as f32 * csr.values[at]
            });
            tags.sort_by(f32::total_cmp);
            let product = csr.weight_matrix().scaled_product(&scales, &scales, &dense, &control);
            (tags, csr.counts, product.unwrap().data)
        });
        assert_eq!((&plain.0, &plain.1), (&blocked.0, &blocked.1));
        assert!(plain.2.iter().zip(&*blocked.2).all(|(a, b)| (a - b).abs() < 1e-5));
    }
}
