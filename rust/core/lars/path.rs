//! The public path: all knots for a matrix as it is given, with no centring or scaling.

use serde::{Deserialize, Serialize};

use super::dense::RowMajor;
use super::design::{DenseDesign, Design};
use super::homotopy::Homotopy;
use super::sparse::SparseDesign;
use crate::data::with_cells;
use crate::error::require;
use crate::limits::check_memory;
use crate::params::params;
use crate::{Control, Data, Error, Progress, Result};

/// Whether features may leave the path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LarsMethod {
    /// Least-angle regression, for one target or many. No feature leaves.
    Lar,
    /// The lasso, for one target. A feature leaves when its coefficient reaches zero.
    Lasso,
}

params! {
    /// A least-angle path. With r the residuals and n the rows, an active feature j has
    /// |x_j'r| / n = alpha * weight_j, and no other has more. |.| is the norm over the targets.
    pub struct LarsParams {
        /// Whether features may leave.
        method: LarsMethod = LarsMethod::Lar,
        /// The maximum number of steps.
        max_iter: usize = 500,
        /// The path ends at this alpha.
        alpha_min: f64 = 0.0,
        /// The path ends where more features than this would be active.
        max_features: Option<usize> = None,
        /// A positive weight for each feature's penalty; infinity keeps it out. Empty: all one.
        penalty_weights: Vec<f64> = Vec::new(),
    }
}

/// A breakpoint of the path. Between two knots, coefficients are linear in alpha.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Knot {
    /// The penalty.
    pub alpha: f64,
    /// The active features, in the order in which they entered.
    pub active: Vec<usize>,
    /// For each target, the coefficients of those features.
    pub coefficients: Vec<Vec<f64>>,
}

impl Knot {
    /// The coefficients of all `width` features, by knot, then target, then feature.
    #[doc(hidden)]
    pub fn dense_coefficients(knots: &[Self], width: usize) -> Result<Vec<f64>> {
        let coefficient_rows =
            || knots.iter().flat_map(|knot| knot.coefficients.iter().map(|b| (&knot.active, b)));
        check_memory(
            "the coefficients of the path",
            8.0 * coefficient_rows().count() as f64 * width as f64,
        )?;
        let mut all = vec![0.0; coefficient_rows().count() * width];
        for (dense_row, (active, coefficients)) in
            all.chunks_exact_mut(width).zip(coefficient_rows())
        {
            active.iter().zip(coefficients).for_each(|(&j, &b)| dense_row[j] = b);
        }
        Ok(all)
    }
}

impl LarsParams {
    /// The knots of the path, from the one at which every coefficient is zero.
    ///
    /// `x` is a dense or a sparse matrix. `y` holds one or more targets for each row, row after row.
    pub fn path(&self, x: &Data<'_>, y: &[f64]) -> Result<Vec<Knot>> {
        self.path_with(x, y, &Control::default())
    }

    /// [`path`](Self::path), with progress and cancellation.
    pub fn path_with(&self, x: &Data<'_>, y: &[f64], control: &Control<'_>) -> Result<Vec<Knot>> {
        let rows = x.rows();
        if y.is_empty() || !y.len().is_multiple_of(rows) {
            let found = y.len();
            return Err(Error::data(format!(
                "X has {rows} rows and y has {found} values; every row needs its targets"
            )));
        }
        let count = y.len() / rows;
        if let Some(at) = y.iter().position(|value| !value.is_finite()) {
            let message = not_finite(y[at]);
            return Err(Error::Cell {
                column: "the target".into(),
                row: (at / count) as u64,
                message,
            });
        }
        require(self.alpha_min >= 0.0, "alpha_min", self.alpha_min, "0 or more")?;
        require(self.max_features != Some(0), "max_features", 0, "at least 1")?;
        let lasso = self.method == LarsMethod::Lasso;
        require(!lasso || count == 1, "method", "\"lasso\"", "\"lar\" when y has several columns")?;
        let targets: Vec<Vec<f64>> =
            (0..count).map(|t| y[t..].iter().step_by(count).copied().collect()).collect();

        if let Some(dense) = x.as_dense() {
            let width = dense.columns;
            let design =
                with_cells!(dense, values => DenseDesign::new(RowMajor { values, rows, width }));
            let knots = self.compute_knots(&design, &targets, control);
            // A value that isn't finite makes its column's sum of squares fail the check for
            // overflow, so X is searched for one only after that error.
            return knots.map_err(|error| match error {
                Error::Data { .. } => {
                    let mut cells = (0..rows).flat_map(|i| (0..width).map(move |j| (i, j)));
                    let bad = cells.find(|&(i, j)| !dense.get(i, j).is_finite());
                    bad.map_or(error, |(i, j)| x.cell_error(j, i, not_finite(dense.get(i, j))))
                }
                _ => error,
            });
        }
        self.compute_knots(&sparse_design(x, count)?, &targets, control)
    }

    /// Computes the knots. A penalty weight w is applied by dividing the feature's column by w.
    fn compute_knots(
        &self,
        design: &dyn Design,
        targets: &[Vec<f64>],
        control: &Control,
    ) -> Result<Vec<Knot>> {
        let (rows, width, weights) = (design.rows() as f64, design.width(), &self.penalty_weights);
        let fits = weights.is_empty() || weights.len() == width;
        require(fits, "the length of penalty_weights", weights.len(), &width.to_string())?;
        if let Some(weight) = weights.iter().find(|weight| weight.is_nan() || **weight <= 0.0) {
            return Err(Error::parameter("each of penalty_weights", weight, "positive"));
        }
        check_memory("the least-angle path", 32.0 * width as f64 * targets.len() as f64)?;
        let scales: Vec<f64> =
            (0..width).map(|j| weights.get(j).map_or(1.0, |weight| weight.recip())).collect();
        let scaled = |mut values: Vec<f64>, factor: f64| {
            values.iter_mut().zip(&scales).for_each(|(value, scale)| *value *= scale * factor);
            values
        };
        let variance = scaled(scaled(design.squares(), 1.0 / rows), 1.0);
        let correlations =
            design.correlate(targets, control)?.into_iter().map(|c| scaled(c, 1.0 / rows));
        let (lasso, max_active) =
            (self.method == LarsMethod::Lasso, self.max_features.unwrap_or(usize::MAX));
        let mut path =
            Homotopy::new(variance, correlations.collect(), lasso, max_active.min(self.max_iter))?;
        let mut gram = |features: &[usize]| {
            let columns = design.gram(features, control)?.into_iter().zip(features);
            Ok(columns.map(|(column, &j)| scaled(column, scales[j] / rows)).collect())
        };
        let knot = |path: &Homotopy| {
            let (active, mut coefficients) = (path.active().to_vec(), path.coefficients());
            for target in &mut coefficients {
                target.iter_mut().zip(&active).for_each(|(b, &j)| *b *= scales[j]);
            }
            Knot { alpha: path.penalty(), active, coefficients }
        };

        let mut knots = vec![knot(&path)];
        let mut has_next = !path.has_ended() && path.penalty() > self.alpha_min;
        while has_next && knots.len() <= self.max_iter {
            has_next = path.step(self.alpha_min, &mut gram, control)?;
            control.report(Progress::new("step", knots.len(), self.max_iter))?;
            knots.push(knot(&path));
        }
        Ok(knots)
    }
}

fn not_finite(value: f64) -> String {
    let found = if value.is_nan() { "NaN" } else { "infinity" };
    format!("found {found}, but least-angle regression needs finite numbers")
}

fn sparse_design(x: &Data<'_>, targets: usize) -> Result<SparseDesign> {
    let rows = || {
        x.as_sparse()
            .ok_or_else(|| Error::data("least-angle regression takes a matrix, not a table"))
    };
    let mut width = x.width().unwrap_or(1);
    for (row, entries) in rows()?.enumerate() {
        if let Some(&(index, value)) = entries.iter().find(|(_, value)| !value.is_finite()) {
            return Err(x.cell_error(index as usize, row, not_finite(value)));
        }
        width = entries.last().map_or(width, |&(index, _)| width.max(index as usize + 1));
    }
    require(
        width.max(x.rows()) <= u32::MAX as usize,
        "each side of X",
        width.max(x.rows()),
        "below 2^32",
    )?;
    check_memory("the least-angle path", (256.0 + 32.0 * targets as f64) * width as f64)?;
    let narrowed =
        rows()?.map(|entries| entries.into_iter().map(|(index, value)| (index as u32, value)));
    Ok(SparseDesign::from_rows(narrowed, width))
}
