//! What is to be learned: each training row's class or value, and its weight.

use std::ops::Range;

use crate::data::Dataset;
use crate::forest::{Targets, Training, relative_weights};
use crate::random::keyed;
use crate::tree::Binned;
use crate::{Result, Task};

pub(super) struct Lesson {
    /// The number of classes, or `None` for regression.
    pub(super) classes: Option<usize>,
    /// Empty for regression.
    pub(super) labels: Vec<u16>,
    /// The target, brought to within [-1, 1] by `centre` and `radius`. Empty for classification.
    values: Vec<f64>,
    pub(super) centre: f64,
    pub(super) radius: f64,
    weights: Option<Vec<f32>>,
}

impl Lesson {
    pub(super) fn new(data: &Dataset) -> Result<Self> {
        let (mut values, weights) = data.targets()?;
        if let Some(classes) = data.encoder().classes() {
            let labels: Vec<u16> = values.iter().map(|&class| class as u16).collect();
            let weights = positive(relative_weights(weights, None, &labels));
            let classes = Some(classes.len());
            return Ok(Self { classes, labels, values: vec![], centre: 0.0, radius: 1.0, weights });
        }
        let (classes, weights) = (None, positive(relative_weights(weights, None, &[])));
        // The median, so that one far value doesn't use up the precision of the others.
        let centre = *values.clone().select_nth_unstable_by(values.len() / 2, f64::total_cmp).1;
        let radius = values.iter().fold(0.0, |radius: f64, y| radius.max((y - centre).abs()));
        let radius = if radius > 0.0 { radius.min(f64::MAX) } else { 1.0 };
        values.iter_mut().for_each(|y| *y = (*y - centre).clamp(-radius, radius) / radius);
        Ok(Self { classes, labels: Vec::new(), values, centre, radius, weights })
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

    /// What a perfect answer holds at `output`.
    pub(super) fn truth(&self, row: usize, output: usize) -> f64 {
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

    pub(super) fn training<'a>(&'a self, binned: &'a Binned, rows: &'a [u32]) -> Training<'a> {
        let targets = match self.classes {
            Some(classes) => Targets::Classes { labels: &self.labels, classes },
            None => Targets::Values { values: &self.values, outputs: 1 },
        };
        Training { binned, targets, weights: self.weights.as_deref(), rows: Some(rows) }
    }

    /// The lesson in which row `i` has the target and weight of this one's `rows[i]`.
    pub(super) fn pick(&self, rows: &[u32]) -> Self {
        fn pick<T: Copy>(values: &[T], rows: &[u32]) -> Vec<T> {
            rows.iter().filter_map(|&row| values.get(row as usize).copied()).collect()
        }
        Self {
            labels: pick(&self.labels, rows),
            values: pick(&self.values, rows),
            weights: self.weights.as_ref().map(|weights| pick(weights, rows)),
            ..*self
        }
    }

    /// `rows` in a random order, class by class.
    fn shuffled(&self, rows: &[u32], seed: u64) -> Vec<u32> {
        let mut order = rows.to_vec();
        order.sort_by_cached_key(|&row| (self.labels.get(row as usize), keyed(seed, row.into())));
        order
    }

    /// Deals `rows` into `count` stratified folds, each ascending, or into fewer if rows are few.
    pub(super) fn folds(&self, rows: &[u32], count: usize, seed: u64) -> Vec<Vec<u32>> {
        let (order, count) = (self.shuffled(rows, seed), count.min(rows.len()));
        let fold = |f: usize| {
            let mut fold: Vec<u32> = order[f..].iter().step_by(count).copied().collect();
            fold.sort_unstable();
            fold
        };
        (0..count).map(fold).collect()
    }

    /// All rows, as those that stay and a stratified `fraction` (below one) that is set aside.
    pub(super) fn split(&self, fraction: f64, seed: u64) -> [Vec<u32>; 2] {
        let mut parts = [Vec::new(), Vec::new()];
        for (i, row) in self.shuffled(&self.all_rows(), seed).into_iter().enumerate() {
            let aside = ((i + 1) as f64 * fraction).floor() > (i as f64 * fraction).floor();
            parts[usize::from(aside)].push(row);
        }
        parts.iter_mut().for_each(|part| part.sort_unstable());
        parts
    }
}

/// Whichever rows reach a level or a fold, they must weigh something.
fn positive(weights: Option<Vec<f32>>) -> Option<Vec<f32>> {
    weights.map(|weights| weights.into_iter().map(|weight| weight.max(1e-12)).collect())
}

/// The rows that a model for fold `f` learns from, ascending. A lone fold has only itself.
pub(super) fn outside(folds: &[Vec<u32>], f: usize) -> Vec<u32> {
    let others = folds.iter().enumerate().filter(|&(g, _)| g != f || folds.len() == 1);
    let mut rows: Vec<u32> = others.flat_map(|(_, fold)| fold).copied().collect();
    rows.sort_unstable();
    rows
}
