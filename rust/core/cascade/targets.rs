//! The training targets and sample weights, and the groups by which rows are held out.

use std::ops::Range;

use crate::data::{Dataset, Groups};
use crate::forest::{TargetsRef, TrainingSet, relative_weights};
use crate::tree::BinnedMatrix;
use crate::{Control, Result, Task};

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
    pub(super) groups: Groups,
}

impl Targets {
    pub(super) fn new(data: &Dataset, control: &Control) -> Result<Self> {
        let groups = data.groups(control)?.clone();
        let (mut values, weights) = data.targets()?;
        if let Some(classes) = data.encoder().classes() {
            let labels: Vec<u16> = values.iter().map(|&class| class as u16).collect();
            let weights = floor_weights(relative_weights(weights, None, &labels));
            let classes = Some(classes.len());
            return Ok(Self {
                classes,
                labels,
                values: vec![],
                centre: 0.0,
                scale: 1.0,
                weights,
                groups,
            });
        }
        let (classes, weights) = (None, floor_weights(relative_weights(weights, None, &[])));
        // The median, so that one outlier doesn't use up the precision of the others.
        let centre = *values.clone().select_nth_unstable_by(values.len() / 2, f64::total_cmp).1;
        let scale = values.iter().fold(0.0, |scale: f64, y| scale.max((y - centre).abs()));
        let scale = if scale > 0.0 { scale.min(f64::MAX) } else { 1.0 };
        values.iter_mut().for_each(|y| *y = (*y - centre).clamp(-scale, scale) / scale);
        Ok(Self { classes, labels: Vec::new(), values, centre, scale, weights, groups })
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

    /// The class or the scaled value of each of `rows`, and their weights with a mean of one.
    pub(super) fn values_and_weights(&self, rows: &[u32]) -> (Vec<f64>, Option<Vec<f32>>) {
        let Self { labels, values, weights, .. } = self.select(rows);
        let scaled = |weights: Vec<f32>| {
            let mean = weights.iter().map(|&w| f64::from(w)).sum::<f64>() / rows.len() as f64;
            weights.iter().map(|&weight| (f64::from(weight) / mean) as f32).collect()
        };
        (labels.into_iter().map(f64::from).chain(values).collect(), weights.map(scaled))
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
            weights: self.weights.as_deref(),
            rows: Some(rows),
            clusters: self.groups.clusters(),
            ..TrainingSet::new(binned, borrowed)
        }
    }

    /// The targets and weights of `rows`, in that order, each as a group of its own.
    pub(super) fn select(&self, rows: &[u32]) -> Self {
        fn select<T: Copy>(values: &[T], rows: &[u32]) -> Vec<T> {
            rows.iter().filter_map(|&row| values.get(row as usize).copied()).collect()
        }
        Self {
            labels: select(&self.labels, rows),
            values: select(&self.values, rows),
            weights: self.weights.as_ref().map(|weights| select(weights, rows)),
            groups: Groups::alone(rows.len()),
            ..*self
        }
    }

    /// Splits `rows` into `count` stratified folds, or into fewer if their groups are few.
    pub(super) fn folds(&self, rows: &[u32], count: usize, seed: u64) -> Vec<Vec<u32>> {
        self.groups.folds(rows, &self.labels, count, seed)
    }
}

/// Makes every weight positive, so that the rows of any level or fold have a positive total.
fn floor_weights(weights: Option<Vec<f32>>) -> Option<Vec<f32>> {
    weights.map(|weights| weights.into_iter().map(|weight| weight.max(1e-12)).collect())
}
