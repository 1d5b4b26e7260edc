//! The Cholesky factor of the active features' Gram matrix, updated as features enter and leave.
//!
//! Column k holds, for every feature, its covariance with the k-th active feature once the earlier
//! active ones are projected out of both. Its entries at the active features form the triangular
//! factor L of their Gram matrix.
//!
//! Computed one at a time, each column would read all of X and all earlier columns, which is
//! limited by memory bandwidth. So columns are precomputed in batches, for the features most likely
//! to enter next, by two matrix products. A wrong guess costs time, and changes results only by
//! rounding.

use std::collections::BTreeMap;
use std::ops::Range;

use super::design::{DenseDesign, Design, Tiles};
use crate::kernels::double::{TILE_WIDTH, add_scaled};
use crate::limits::check_memory;
use crate::sort::sort_descending;
use crate::{Control, Result};

const MIN_BATCH: usize = 8;
const MAX_BATCH: usize = 64;
/// The maximum number of precomputed, unused columns. Beyond it, those least likely to enter are
/// evicted.
const MAX_PENDING: usize = 4 * MAX_BATCH;

/// Computes the Gram columns of the given features.
pub(crate) type Gram<'a> = dyn FnMut(&[usize]) -> Result<Vec<Vec<f64>>> + 'a;

/// A precomputed Gram column, from which the first `projected` Cholesky columns have been projected
/// out.
struct PendingColumn {
    values: Vec<f64>,
    projected: usize,
}

impl PendingColumn {
    /// Projects out the Cholesky columns that were added since the last call.
    fn project_out(&mut self, feature: usize, columns: &[Vec<f64>]) {
        for column in &columns[self.projected..] {
            add_scaled(&mut self.values, -column[feature], column);
        }
        self.projected = columns.len();
    }
}

#[derive(Default)]
pub(super) struct ActiveCholesky {
    active: Vec<usize>,
    columns: Vec<Vec<f64>>,
    /// Row k of L, whose k + 1 entries are the first columns' values at active feature k.
    triangle: Vec<Vec<f64>>,
    pending: BTreeMap<usize, PendingColumn>,
}

impl ActiveCholesky {
    pub(super) fn active(&self) -> &[usize] {
        &self.active
    }

    /// Precomputes the column of `feature` if it is missing, in a batch with those likely to enter
    /// next. `priority` is higher for a feature that should enter sooner, and not positive for one
    /// that can't. At most `room` more features will enter.
    pub(super) fn prepare(
        &mut self,
        feature: usize,
        priority: &[f64],
        room: usize,
        gram: &mut Gram,
        control: &Control,
    ) -> Result<()> {
        if self.pending.contains_key(&feature) {
            return Ok(());
        }
        let count = (self.active.len() + 32).min(room).clamp(MIN_BATCH, MAX_BATCH) / 8 * 8;
        let columns_in_memory = self.columns.len() + self.pending.len() + 3 * count;
        check_memory(
            "the least-angle path",
            8.0 * columns_in_memory as f64 * priority.len() as f64,
        )?;

        if self.pending.len() > MAX_PENDING {
            let mut pending: Vec<usize> = self.pending.keys().copied().collect();
            sort_descending(&mut pending, |&feature| priority[feature]);
            for stale in &pending[MAX_PENDING - MAX_BATCH..] {
                self.pending.remove(stale);
            }
        }
        let wanted =
            |j: &usize| *j != feature && priority[*j] > 0.0 && !self.pending.contains_key(j);
        let mut batch: Vec<usize> = (0..priority.len()).filter(wanted).collect();
        if batch.len() >= count {
            let by_priority =
                |a: &usize, b: &usize| priority[*b].total_cmp(&priority[*a]).then(a.cmp(b));
            batch.select_nth_unstable_by(count - 1, by_priority);
            batch.truncate(count - 1);
        }
        batch.push(feature);

        let mut fresh = gram(&batch)?;
        if !self.columns.is_empty() {
            let explained = DenseDesign::new(Transposed(&self.columns)).gram(&batch, control)?;
            fresh.iter_mut().zip(&explained).for_each(|(all, part)| add_scaled(all, -1.0, part));
        }
        let projected = self.columns.len();
        let fresh = fresh.into_iter().map(|values| PendingColumn { values, projected });
        self.pending.extend(batch.into_iter().zip(fresh));
        Ok(())
    }

    /// Activates a prepared feature with the residual variance `variance`, and returns its column.
    pub(super) fn push(&mut self, feature: usize, variance: f64) -> &[f64] {
        let mut pending = self.pending.remove(&feature).expect("the feature was prepared");
        pending.project_out(feature, &self.columns);
        let (mut column, root) = (pending.values, variance.sqrt());
        column.iter_mut().for_each(|value| *value /= root);
        self.active.iter().for_each(|&j| column[j] = 0.0);
        column[feature] = root;
        self.active.push(feature);
        self.columns.push(column);
        self.triangle.push(self.columns.iter().map(|column| column[feature]).collect());
        &self.columns[self.columns.len() - 1]
    }

    /// Deactivates the feature at `position`, and returns the column that is removed.
    ///
    /// Givens rotations restore the triangle and move that column to the end. They are also applied
    /// to `extra_rows`: vectors with an entry for each column, whose last entry then belongs to the
    /// removed one.
    pub(super) fn remove(&mut self, position: usize, extra_rows: &mut [&mut [f64]]) -> Vec<f64> {
        for (&feature, pending) in &mut self.pending {
            pending.project_out(feature, &self.columns);
        }
        let feature = self.active.remove(position);
        self.triangle.remove(position);
        for k in position..self.active.len() {
            let (a, b) = (self.triangle[k][k], self.triangle[k][k + 1]);
            let (cos, sin) = (a / a.hypot(b), b / a.hypot(b));
            let rotate = |x: f64, y: f64| (cos * x + sin * y, cos * y - sin * x);
            let rows = self.triangle[k..].iter_mut().map(Vec::as_mut_slice);
            for row in rows.chain(extra_rows.iter_mut().map(|row| &mut **row)) {
                (row[k], row[k + 1]) = rotate(row[k], row[k + 1]);
            }
            self.triangle[k].pop();
            let (left, right) = self.columns.split_at_mut(k + 1);
            left[k].iter_mut().zip(&mut right[0]).for_each(|(x, y)| (*x, *y) = rotate(*x, *y));
        }
        let last = self.columns.pop().expect("a feature was active");
        self.pending.insert(feature, PendingColumn { values: vec![0.0; last.len()], projected: 0 });
        for (&feature, pending) in &mut self.pending {
            add_scaled(&mut pending.values, last[feature], &last);
            pending.projected = self.columns.len();
        }
        last
    }

    /// Solves L'b = `right_side` by back substitution.
    pub(super) fn solve(&self, right_side: &[f64]) -> Vec<f64> {
        let mut solution = right_side.to_vec();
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
