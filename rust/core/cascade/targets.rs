//! The training targets and sample weights, and stratified splits of the rows.

use std::ops::Range;

use crate::data::Dataset;
use crate::forest::{TargetsRef, TrainingSet, relative_weights};
use crate::random::keyed;
use crate::tree::BinnedMatrix;
use crate::{Result, Task};

pub(super) struct Targets {
    /// The number of classes, or `None` for regression.
    pub(super) classes: Option<usize>,
    /// Empty for regression.
    pub(super) labels: Vec<u16>,
    /// `(y - centre) / scale`, which lies in [-1, 1]. Empty for classification.
    values: Vec<f64>,
    pub(super) centre: f64,
    pub(super) scale: f64,
    weights: Option<Vec<f32>>,
}

impl Targets {
    pub(super) fn new(data: &Dataset) -> Result<Self> {
        let (mut values, weights) = data.targets()?;
        if let Some(classes) = data.encoder().classes() {
            let labels: Vec<u16> = values.iter().map(|&class| class as u16).collect();
            let weights = floor_weights(relative_weights(weights, None, &labels));
            let classes = Some(classes.len());
            return Ok(Self { classes, labels, values: vec![], centre: 0.0, scale: 1.0, weights });
        }
        let (classes, weights) = (None, floor_weights(relative_weights(weights, None, &[])));
        // The median, so that one outlier doesn't use up the precision of the others.
        let centre = *values.clone().select_nth_unstable_by(values.len() / 2, f64::total_cmp).1;
        let scale = values.iter().fold(0.0, |scale: f64, y| scale.max((y - centre).abs()));
        let scale = if scale > 0.0 { scale.min(f64::MAX) } else { 1.0 };
        values.iter_mut().for_each(|y| *y = (*y - centre).clamp(-scale, scale) / scale);
        Ok(Self { classes, labels: Vec::new(), values, centre, scale, weights })
    }

    pub(super) fn task(&self) -> Task {
        if self.classes.is_some() { Task::Classification } else { Task::Regression }
    }

    pub(super) fn rows(&self) -> usize {
        self.labels.len().max(self.values.len())
    }

    pub(super) fn all_rows(&self) -> Vec<u32> {
        (0..self.rows() as u32).collect()
    }

    /// The length of a class vector, or one.
    pub(super) fn outputs(&self) -> usize {
        self.classes.unwrap_or(1)
    }

    /// The one-hot label at `output`, or the scaled regression target.
    pub(super) fn target_at(&self, row: usize, output: usize) -> f64 {
        match self.classes {
            Some(_) => f64::from(usize::from(self.labels[row]) == output),
            None => self.values[row],
        }
    }

    /// The outputs that a linear model needs. With two classes, the first mirrors the second.
    pub(super) fn linear_outputs(&self) -> Range<usize> {
        usize::from(self.classes == Some(2))..self.outputs()
    }

    pub(super) fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row].into())
    }

    pub(super) fn training<'a>(
        &'a self,
        binned: &'a BinnedMatrix,
        rows: &'a [u32],
    ) -> TrainingSet<'a> {
        let borrowed = match self.classes {
            Some(classes) => TargetsRef::Classes { labels: &self.labels, classes },
            None => TargetsRef::Values { values: &self.values, outputs: 1 },
        };
        TrainingSet {
            binned,
            targets: borrowed,
            weights: self.weights.as_deref(),
            rows: Some(rows),
        }
    }

    /// The targets and weights of `rows`, in that order.
    pub(super) fn select(&self, rows: &[u32]) -> Self {
        fn select<T: Copy>(values: &[T], rows: &[u32]) -> Vec<T> {
            rows.iter().filter_map(|&row| values.get(row as usize).copied()).collect()
        }
        Self {
            labels: select(&self.labels, rows),
            values: select(&self.values, rows),
            weights: self.weights.as_ref().map(|weights| select(weights, rows)),
            ..*self
        }
    }

    /// `rows` in a random order, class by class.
    fn shuffled(&self, rows: &[u32], seed: u64) -> Vec<u32> {
        let mut order = rows.to_vec();
        order.sort_by_cached_key(|&row| (self.labels.get(row as usize), keyed(seed, row.into())));
        order
    }

    /// Splits `rows` into `count` stratified folds, each ascending, or into fewer if rows are few.
    pub(super) fn folds(&self, rows: &[u32], count: usize, seed: u64) -> Vec<Vec<u32>> {
        let (order, count) = (self.shuffled(rows, seed), count.min(rows.len()));
        let fold = |f: usize| {
            let mut fold: Vec<u32> = order[f..].iter().step_by(count).copied().collect();
            fold.sort_unstable();
            fold
        };
        (0..count).map(fold).collect()
    }

    /// Splits all rows into a training set and a stratified validation set of `fraction` (below
    /// one).
    pub(super) fn split(&self, fraction: f64, seed: u64) -> [Vec<u32>; 2] {
        let mut parts = [Vec::new(), Vec::new()];
        for (i, row) in self.shuffled(&self.all_rows(), seed).into_iter().enumerate() {
            let held_out = ((i + 1) as f64 * fraction).floor() > (i as f64 * fraction).floor();
            parts[usize::from(held_out)].push(row);
        }
        parts.iter_mut().for_each(|part| part.sort_unstable());
        parts
    }
}

/// Makes every weight positive, so that the rows of any level or fold have a positive total.
fn floor_weights(weights: Option<Vec<f32>>) -> Option<Vec<f32>> {
    weights.map(|weights| weights.into_iter().map(|weight| weight.max(1e-12)).collect())
}

/// The training rows of fold `f`: those of the other folds, ascending. With one fold, its own.
pub(super) fn training_rows(folds: &[Vec<u32>], f: usize) -> Vec<u32> {
    let others = folds.iter().enumerate().filter(|&(g, _)| g != f || folds.len() == 1);
    let mut rows: Vec<u32> = others.flat_map(|(_, fold)| fold).copied().collect();
    rows.sort_unstable();
    rows
}
