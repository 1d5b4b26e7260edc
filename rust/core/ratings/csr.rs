//! Ratings grouped by user or by item, and cut into chunks of about equal work.

use std::ops::Range;

use rayon::prelude::*;

use super::triplets::{Triplets, USERS};
use crate::linalg::{CsrView, cut, row_chunks};
use crate::{Control, Result};

/// Each row's ratings, in their original order.
pub(super) struct Lists {
    starts: Vec<usize>,
    /// For each rating, its row on the other side.
    pub(super) partners: Vec<u32>,
    pub(super) values: Vec<f32>,
    pub(super) weights: Option<Vec<f32>>,
    /// For each row, the summed weight of its ratings.
    pub(super) counts: Vec<f32>,
    pub(super) chunks: Vec<Range<usize>>,
}

impl Lists {
    /// By user, and by item.
    pub(super) fn both(triplets: &Triplets, control: &Control<'_>) -> Result<[Self; 2]> {
        let (users, items) =
            rayon::join(|| Self::new(triplets, 0, control), || Self::new(triplets, 1, control));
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
        let mut partners = vec![0; triplets.len()];
        let mut values = vec![0.0; triplets.len()];
        let mut weights = triplets.weights.as_ref().map(|_| vec![0.0; triplets.len()]);
        let mut next = starts.clone();
        for (index, rating) in triplets.ratings.iter().enumerate() {
            if index % (1 << 20) == 0 {
                control.check()?;
            }
            let place = &mut next[rating.rows[side] as usize];
            (partners[*place], values[*place]) = (rating.rows[1 - side], rating.value);
            if let Some(weights) = &mut weights {
                weights[*place] = triplets.weight(index);
            }
            *place += 1;
        }
        let counts = match weights {
            Some(_) => triplets.counts(side),
            None => starts.windows(2).map(|pair| (pair[1] - pair[0]) as f32).collect(),
        };
        Ok(Self { starts, partners, values, weights, counts, chunks })
    }

    /// The sparse matrix of the sample weights.
    pub(super) fn weight_matrix(&self) -> CsrView<'_> {
        CsrView {
            starts: &self.starts,
            indices: &self.partners,
            values: self.weights.as_deref(),
            row_sums: &self.counts,
            chunks: &self.chunks,
        }
    }

    pub(super) fn rows(&self) -> usize {
        self.counts.len()
    }

    /// Where the ratings of `row` lie.
    #[inline(always)]
    pub(super) fn span(&self, row: usize) -> Range<usize> {
        self.starts[row]..self.starts[row + 1]
    }

    #[inline(always)]
    pub(super) fn weight(&self, index: usize) -> f32 {
        self.weights.as_ref().map_or(1.0, |weights| weights[index])
    }

    /// The (partner, value, weight) of each rating of `row`.
    pub(super) fn row(&self, row: usize) -> impl Iterator<Item = (usize, f32, f32)> {
        self.span(row).map(|k| (self.partners[k] as usize, self.values[k], self.weight(k)))
    }

    /// How many rows have ratings.
    pub(super) fn seen(&self) -> usize {
        self.weight_matrix().nonempty_rows()
    }

    /// The summed weight of all ratings.
    pub(super) fn total(&self) -> f64 {
        self.counts.iter().copied().map(f64::from).sum()
    }

    /// Cuts `data`, which has `width` elements for each row, into one piece for each chunk.
    pub(super) fn cut_rows<'a, T>(&self, data: &'a mut [T], width: usize) -> Vec<&'a mut [T]> {
        cut(data, self.chunks.iter().map(|rows| rows.len() * width))
    }

    /// Calls `change(element, index, user, item)` in parallel for each rating's element of `data`.
    /// These lists are those of `side`.
    pub(super) fn update(
        &self,
        data: &mut [f32],
        side: usize,
        change: impl Fn(&mut f32, usize, usize, usize) + Sync,
    ) {
        let lengths =
            self.chunks.iter().map(|rows| self.starts[rows.end] - self.starts[rows.start]);
        cut(data, lengths).into_par_iter().zip(&self.chunks).for_each(|(data, rows)| {
            for row in rows.clone() {
                for index in self.span(row) {
                    let partner = self.partners[index] as usize;
                    let (user, item) = if side == USERS { (row, partner) } else { (partner, row) };
                    change(&mut data[index - self.starts[rows.start]], index, user, item);
                }
            }
        });
    }
}
