//! The targets whose statistics become features: one value, or the indicators of some classes.

use crate::boost::engine::{self, CodeMatrix, Rows, Settings};
use crate::boost::objective::Objective;
use crate::{Control, Result};

/// The most classes that get statistics of their own.
const MAX_CLASSES: usize = 8;
/// Under a robust loss, this share of the targets is clipped at each end.
const CLIPPED_SHARE: f64 = 0.02;

/// One standardised target.
#[derive(Clone, Copy)]
struct Target {
    /// The class whose indicator it is, or else the range to which the value is clipped.
    class: Option<f64>,
    range: (f64, f64),
    mean: f64,
    scale: f64,
}

impl Target {
    #[inline(always)]
    fn of(&self, y: f64) -> f64 {
        let clipped = || y.max(self.range.0).min(self.range.1);
        (self.class.map_or_else(clipped, |class| f64::from(y == class)) - self.mean) * self.scale
    }
}

/// The targets, each with a mean of 0 and a variance of 1, and the rows' weights.
#[derive(Clone)]
pub(in crate::boost) struct Response<'a> {
    objective: Objective,
    values: &'a [f64],
    weights: Option<&'a [f32]>,
    targets: Vec<Target>,
}

impl<'a> Response<'a> {
    pub(in crate::boost) fn new(
        objective: Objective,
        values: &'a [f64],
        weights: Option<&'a [f32]>,
    ) -> Self {
        let plain = Target { class: None, range: (f64::MIN, f64::MAX), mean: 0.0, scale: 1.0 };
        let mut targets = match objective {
            Objective::LogLoss { classes } => {
                let mut sizes = Vec::from_iter((0..classes).map(|class| (0i64, class)));
                values.iter().for_each(|&class| sizes[class as usize].0 -= 1);
                sizes.sort_unstable();
                sizes.truncate(if classes > 2 { MAX_CLASSES } else { 1 });
                sizes.iter().map(|size| Target { class: Some(size.1 as f64), ..plain }).collect()
            }
            Objective::Absolute | Objective::Huber { .. } | Objective::Quantile(_) => {
                let mut sample =
                    Vec::from_iter(values.iter().step_by(values.len().div_ceil(4096)).copied());
                sample.sort_unstable_by(f64::total_cmp);
                let tail = (CLIPPED_SHARE * sample.len() as f64) as usize;
                vec![Target { range: (sample[tail], sample[sample.len() - 1 - tail]), ..plain }]
            }
            _ => vec![plain],
        };
        let mut response = Self { objective, values, weights, targets: Vec::new() };
        let mean = |of: &dyn Fn(f64) -> f64| {
            let terms = values.iter().enumerate().map(|(row, &y)| response.weight(row) * of(y));
            terms.sum::<f64>() / values.len() as f64
        };
        for target in &mut targets {
            target.mean = mean(&|y| target.of(y));
            let deviation = mean(&|y| target.of(y).powi(2)).sqrt();
            target.scale = if deviation.is_normal() { deviation.recip() } else { 0.0 };
        }
        response.targets = targets;
        response
    }

    /// The number of targets.
    pub(super) fn len(&self) -> usize {
        self.targets.len()
    }

    /// What a small model on `matrix` leaves unexplained of the first `count` targets, for each row.
    pub(super) fn residuals(
        &self,
        count: usize,
        matrix: &CodeMatrix,
        control: &Control<'_>,
    ) -> Result<Vec<Vec<f32>>> {
        let rows = Rows { matrix, targets: self.values, weights: self.weights, held_out: &[] };
        let class = |target: &Target| target.class.filter(|_| self.objective.outputs() > 1);
        let outputs =
            Vec::from_iter(self.targets[..count].iter().map(|t| class(t).unwrap_or(0.0) as usize));
        control.silently(|control| {
            engine::residuals(&Settings::pilot(self.objective), rows, &outputs, control)
        })
    }

    /// The mean of the weights is 1.
    #[inline(always)]
    pub(super) fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row].into())
    }

    #[inline(always)]
    pub(super) fn value(&self, target: usize, row: usize) -> f64 {
        self.targets[target].of(self.values[row])
    }
}
