//! Standardized ratings as packed (user, item, value) triplets.
//!
//! A *side* is the users or the items, and a *row* is one user or one item. Each side ends with
//! one row that has no ratings, and stands for every unknown id.

use crate::linalg::RowMatrix;

pub(super) const USERS: usize = 0;
pub(super) const ITEMS: usize = 1;

/// Inserts `new` before the last element, which stands for unknown ids.
pub(super) fn insert<T>(values: &mut Vec<T>, new: impl IntoIterator<Item = T>) {
    let last = values.len() - 1;
    values.splice(last..last, new);
}

/// Inserts the rows of `new` before the last row, which stands for unknown ids.
pub(super) fn insert_rows(matrix: &mut RowMatrix, new: &RowMatrix) {
    matrix.insert_rows(matrix.rows() - 1, new);
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Rating {
    /// The user's row and the item's.
    pub(super) rows: [u32; 2],
    pub(super) value: f32,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Triplets {
    /// The number of rows of each side, including the one for unknown ids.
    pub(super) sizes: [usize; 2],
    pub(super) ratings: Vec<Rating>,
    pub(super) weights: Option<Vec<f32>>,
}

impl Triplets {
    pub(super) fn len(&self) -> usize {
        self.ratings.len()
    }

    #[inline]
    pub(super) fn weight(&self, index: usize) -> f32 {
        self.weights.as_ref().map_or(1.0, |weights| weights[index])
    }

    /// The mean number of ratings of a user or an item.
    pub(super) fn mean_count(&self) -> f64 {
        2.0 * self.len() as f64 / (self.sizes[USERS] + self.sizes[ITEMS]) as f64
    }

    /// Each rating with its weight.
    pub(super) fn iter(&self) -> impl Iterator<Item = (Rating, f32)> {
        self.ratings.iter().enumerate().map(|(index, &rating)| (rating, self.weight(index)))
    }

    /// The (user, item) of each rating whose two ids are known.
    pub(super) fn known_pairs(&self) -> impl Iterator<Item = [u32; 2]> + Clone {
        let pairs = self.ratings.iter().map(|rating| rating.rows);
        pairs.filter(|rows| (0..2).all(|side| rows[side] as usize + 1 < self.sizes[side]))
    }

    /// The summed weight of each row's ratings.
    pub(super) fn counts(&self, side: usize) -> Vec<f32> {
        let mut counts = vec![0.0; self.sizes[side]];
        for (rating, weight) in self.iter() {
            counts[rating.rows[side] as usize] += f64::from(weight);
        }
        counts.into_iter().map(|count: f64| count as f32).collect()
    }

    /// Given each rating's fold, returns (the other folds, fold `fold`).
    pub(super) fn split(&self, folds: &[u32], fold: u32) -> (Self, Self) {
        let empty = || Self {
            sizes: self.sizes,
            ratings: Vec::new(),
            weights: self.weights.as_ref().map(|_| Vec::new()),
        };
        let (mut kept, mut held_out) = (empty(), empty());
        kept.ratings.reserve(self.len());
        for (index, (rating, weight)) in self.iter().enumerate() {
            let into = if folds[index] == fold { &mut held_out } else { &mut kept };
            into.ratings.push(rating);
            if let Some(weights) = &mut into.weights {
                weights.push(weight);
            }
        }
        (kept, held_out)
    }
}

/// The map between ratings and the standardized scale, on which they have mean 0 and variance 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct RatingScale {
    pub(super) mean: f64,
    pub(super) deviation: f64,
    pub(super) lowest: f64,
    pub(super) highest: f64,
}

impl RatingScale {
    pub(super) fn standardize(&self, rating: f64) -> f32 {
        ((rating - self.mean) / self.deviation) as f32
    }

    /// The rating for a standardized value, clamped to the range of the training ratings.
    #[inline]
    pub(super) fn restore(&self, value: f32) -> f64 {
        (self.mean + self.deviation * f64::from(value)).clamp(self.lowest, self.highest)
    }

    /// The lowest and the highest rating, standardized.
    pub(super) fn range(&self) -> (f32, f32) {
        (self.standardize(self.lowest), self.standardize(self.highest))
    }
}
