//! The rating matrix in compressed sparse row (CSR) form, by user or by item.

use std::ops::Range;

use super::triplets::{Triplets, USERS};
use crate::linalg::{CsrView, row_chunks, split_by_lengths};
use crate::{Control, Result, parallel};

/// The ratings of each row of one side, in their original order.
pub(super) struct CsrRatings {
    starts: Vec<usize>,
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
        let rows = triplets.sizes[side];
        let mut starts = vec![0; rows + 1];
        for rating in &triplets.ratings {
            starts[rating.rows[side] as usize + 1] += 1;
        }
        for row in 0..rows {
            starts[row + 1] += starts[row];
        }
        let chunks = row_chunks(&starts);
        let mut indices = vec![0; triplets.len()];
        let mut values = vec![0.0; triplets.len()];
        let mut weights = triplets.weights.as_ref().map(|_| vec![0.0; triplets.len()]);
        let mut next = starts.clone();
        for (index, rating) in triplets.ratings.iter().enumerate() {
            if index % (1 << 20) == 0 {
                control.check()?;
            }
            let position = &mut next[rating.rows[side] as usize];
            (indices[*position], values[*position]) = (rating.rows[1 - side], rating.value);
            if let Some(weights) = &mut weights {
                weights[*position] = triplets.weight(index);
            }
            *position += 1;
        }
        let counts = match weights {
            Some(_) => triplets.counts(side),
            None => starts.windows(2).map(|pair| (pair[1] - pair[0]) as f32).collect(),
        };
        Ok(Self { starts, indices, values, weights, counts, chunks })
    }

    /// The sparse matrix of the sample weights.
    pub(super) fn weight_matrix(&self) -> CsrView<'_> {
        CsrView {
            starts: &self.starts,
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
        self.starts[row]..self.starts[row + 1]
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
        let lengths =
            self.chunks.iter().map(|rows| self.starts[rows.end] - self.starts[rows.start]);
        let chunks = split_by_lengths(data, lengths).into_iter().zip(&self.chunks);
        parallel::for_each(chunks, |(data, rows)| {
            for row in rows.clone() {
                for index in self.span(row) {
                    let other = self.indices[index] as usize;
                    let (user, item) = if side == USERS { (row, other) } else { (other, row) };
                    change(&mut data[index - self.starts[rows.start]], index, user, item);
                }
            }
        });
    }
}
