//! The Cholesky columns of the active features.
//!
//! Column k holds, for every feature, its covariance with the k-th active feature once the earlier
//! active ones are projected out of both. Its entries at the active features form the triangular
//! factor L of their Gram matrix.
//!
//! Taken one at a time, each column would read all of X and all earlier columns, at the speed of
//! memory. So columns are made ahead, in batches, for the features most likely to enter next: that
//! is two matrix products. A guess that fails costs time and changes no result but by rounding.

use std::collections::BTreeMap;
use std::ops::Range;

use super::design::{Design, Tiles};
use crate::kernels::double::{TILE_WIDTH, add_scaled};
use crate::limits::check_memory;
use crate::{Control, Result};

const SMALLEST_BATCH: usize = 8;
const LARGEST_BATCH: usize = 64;
/// Columns made ahead and not yet used, beyond which the least promising are forgotten.
const MOST_WAITING: usize = 4 * LARGEST_BATCH;

/// Gives the columns of a Gram matrix on request.
pub(crate) type Gram<'a> = dyn FnMut(&[usize]) -> Result<Vec<Vec<f64>>> + 'a;

/// A Gram column from which the first `projected` Cholesky columns have been removed.
struct Waiting {
    values: Vec<f64>,
    projected: usize,
}

impl Waiting {
    fn catch_up(&mut self, feature: usize, columns: &[Vec<f64>]) {
        for column in &columns[self.projected..] {
            add_scaled(&mut self.values, -column[feature], column);
        }
        self.projected = columns.len();
    }
}

#[derive(Default)]
pub(super) struct Factor {
    active: Vec<usize>,
    columns: Vec<Vec<f64>>,
    /// Row k of L, whose k + 1 entries are the first columns' values at active feature k.
    triangle: Vec<Vec<f64>>,
    waiting: BTreeMap<usize, Waiting>,
}

impl Factor {
    pub(super) fn active(&self) -> &[usize] {
        &self.active
    }

    /// Makes sure that `feature` can enter. `urgency` is higher for a feature that should enter
    /// sooner and not positive for one that can't; at most `room` more will.
    pub(super) fn prepare(
        &mut self,
        feature: usize,
        urgency: &[f64],
        room: usize,
        gram: &mut Gram,
        control: &Control,
    ) -> Result<()> {
        if self.waiting.contains_key(&feature) {
            return Ok(());
        }
        let count = (self.active.len() + 32).min(room).clamp(SMALLEST_BATCH, LARGEST_BATCH) / 8 * 8;
        let held = self.columns.len() + self.waiting.len() + 3 * count;
        check_memory("the least-angle path", 8.0 * held as f64 * urgency.len() as f64)?;
        let sooner = |a: &usize, b: &usize| urgency[*b].total_cmp(&urgency[*a]).then(a.cmp(b));
        if self.waiting.len() > MOST_WAITING {
            let mut waiting: Vec<usize> = self.waiting.keys().copied().collect();
            waiting.sort_unstable_by(sooner);
            for stale in &waiting[MOST_WAITING - LARGEST_BATCH..] {
                self.waiting.remove(stale);
            }
        }
        let wanted =
            |j: &usize| *j != feature && urgency[*j] > 0.0 && !self.waiting.contains_key(j);
        let mut batch: Vec<usize> = (0..urgency.len()).filter(wanted).collect();
        if batch.len() >= count {
            batch.select_nth_unstable_by(count - 1, sooner);
            batch.truncate(count - 1);
        }
        batch.push(feature);

        let mut fresh = gram(&batch)?;
        if !self.columns.is_empty() {
            let explained = Transposed(&self.columns).gram(&batch, control)?;
            fresh.iter_mut().zip(&explained).for_each(|(all, part)| add_scaled(all, -1.0, part));
        }
        let projected = self.columns.len();
        let fresh = fresh.into_iter().map(|values| Waiting { values, projected });
        self.waiting.extend(batch.into_iter().zip(fresh));
        Ok(())
    }

    /// Activates a prepared feature, of which `variance` is unexplained, and returns its column.
    pub(super) fn push(&mut self, feature: usize, variance: f64) -> &[f64] {
        let mut waiting = self.waiting.remove(&feature).expect("the feature was prepared");
        waiting.catch_up(feature, &self.columns);
        let (mut column, root) = (waiting.values, variance.sqrt());
        column.iter_mut().for_each(|value| *value /= root);
        self.active.iter().for_each(|&j| column[j] = 0.0);
        column[feature] = root;
        self.active.push(feature);
        self.columns.push(column);
        self.triangle.push(self.columns.iter().map(|column| column[feature]).collect());
        &self.columns[self.columns.len() - 1]
    }

    /// Deactivates the feature at `position` and returns the column that goes with it.
    ///
    /// Givens rotations restore the triangle and move that column to the end. They are applied to
    /// `riders` too: vectors with an entry for each column, whose last entry then belongs to it.
    pub(super) fn remove(&mut self, position: usize, riders: &mut [&mut [f64]]) -> Vec<f64> {
        for (&feature, waiting) in &mut self.waiting {
            waiting.catch_up(feature, &self.columns);
        }
        let feature = self.active.remove(position);
        self.triangle.remove(position);
        for k in position..self.active.len() {
            let (a, b) = (self.triangle[k][k], self.triangle[k][k + 1]);
            let (cos, sin) = (a / a.hypot(b), b / a.hypot(b));
            let turn = |x: f64, y: f64| (cos * x + sin * y, cos * y - sin * x);
            let rows = self.triangle[k..].iter_mut().map(Vec::as_mut_slice);
            for row in rows.chain(riders.iter_mut().map(|rider| &mut **rider)) {
                (row[k], row[k + 1]) = turn(row[k], row[k + 1]);
            }
            self.triangle[k].pop();
            let (left, right) = self.columns.split_at_mut(k + 1);
            left[k].iter_mut().zip(&mut right[0]).for_each(|(x, y)| (*x, *y) = turn(*x, *y));
        }
        let last = self.columns.pop().expect("a feature was active");
        self.waiting.insert(feature, Waiting { values: vec![0.0; last.len()], projected: 0 });
        for (&feature, waiting) in &mut self.waiting {
            add_scaled(&mut waiting.values, last[feature], &last);
            waiting.projected = self.columns.len();
        }
        last
    }

    /// The b for which L'b = `rotated`.
    pub(super) fn solve(&self, rotated: &[f64]) -> Vec<f64> {
        let mut solution = rotated.to_vec();
        for (k, row) in self.triangle.iter().enumerate().rev() {
            solution[k] /= row[k];
            let factor = -solution[k];
            add_scaled(&mut solution[..k], factor, row);
        }
        solution
    }
}

/// The matrix whose rows are the Cholesky columns: its Gram matrix is the explained covariance.
struct Transposed<'a>(&'a [Vec<f64>]);

impl Tiles for Transposed<'_> {
    fn shape(&self) -> (usize, usize) {
        (self.0.len(), self.0[0].len())
    }

    fn read_tile(&self, rows: Range<usize>, columns: Range<usize>, out: &mut [f64]) {
        for (row, out) in self.0[rows].iter().zip(out.chunks_exact_mut(TILE_WIDTH)) {
            out[..columns.len()].copy_from_slice(&row[columns.clone()]);
        }
    }

    fn read_column(&self, column: usize, first: usize, out: &mut [f64]) {
        out.iter_mut().zip(&self.0[first..]).for_each(|(out, row)| *out = row[column]);
    }
}
