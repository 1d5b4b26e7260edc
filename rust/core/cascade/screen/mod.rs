//! Feature screening: forest importances, then least-angle regression weighted by them.
//!
//! The idea is from Pang, Ting, Zhao and Zhou, "Improving Deep Forest by Screening" (2022); the
//! formulas are this project's reading of it. Each feature is standardised and multiplied by its
//! importance, so the path lets important features in sooner. Cross-validation picks the point on
//! the path. A feature that matters only in interactions has no linear effect, so the sqrt(d) most
//! important of the d features are kept too.

mod linear;
mod standalone;
mod terms;
mod whitening;

use serde::{Deserialize, Serialize};

pub(super) use linear::LinearVector;
pub use standalone::{Screened, ScreenerParams};
pub(super) use whitening::{MAX_WHITENED, whiten};

use super::targets::Targets;
use crate::forest::{ForestKind, TargetsRef, TreeParams};
use crate::lars::{Fold, Sums, best_point, best_ridge};
use crate::limits::check_memory;
use crate::random::keyed;
use crate::sort::sort_descending;
use crate::tree::BinnedMatrix;
use crate::{Control, Result};
use terms::Terms;

/// The path holds four times (active features x candidates) doubles, so both are bounded unless the
/// caller sets `max_features`. Candidates are taken in order of importance.
const MAX_ACTIVE: usize = 3000;
const MAX_CANDIDATES: usize = 10_000;
/// Rows that a tree draws to measure importance. More would hardly change the ranking.
const MAX_DRAWS: usize = 20_000;

/// How features are chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ScreeningMethod {
    /// FS-reg: least-angle regression weighted by importance, and the most important features.
    Reg,
    /// FS-rank: the most important features.
    Rank,
    /// FS-sparse: least-angle regression alone.
    Sparse,
}

/// The regression targets of feature screening, and the rows to screen on.
#[derive(Clone, Copy)]
pub(super) struct Response<'a> {
    pub(super) targets: &'a Targets,
    pub(super) rows: &'a [u32],
    /// Residuals to use in place of the targets: for every row, one for each linear output.
    pub(super) residuals: Option<&'a [f64]>,
    /// Whether a linear vector is wanted beside the features.
    pub(super) with_vector: bool,
}

pub(super) struct Selection {
    /// The selected features, in the order of selection.
    pub(super) features: Vec<u32>,
    /// The importance of every feature; empty for FS-sparse.
    pub(super) importances: Vec<f64>,
    pub(super) fit: Option<LinearFit>,
}

pub(super) struct LinearFit {
    pub(super) vector: LinearVector,
    /// The variance that each term contributes to the vector.
    pub(super) variances: Vec<f64>,
    /// The out-of-fold vectors of the response's rows, in a matrix of all rows.
    pub(super) held_out: Vec<f32>,
}

impl ScreenerParams {
    pub(super) fn select(
        &self,
        binned: &BinnedMatrix,
        response: Response,
        control: &Control,
    ) -> Result<Selection> {
        let width = binned.width();
        let mut candidates: Vec<(u32, f64)> = (0..width as u32).map(|j| (j, 1.0)).collect();
        let mut importances = Vec::new();
        if self.method != ScreeningMethod::Sparse {
            importances = self.importances(binned, response, control)?;
            let largest = importances.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
            candidates.iter_mut().zip(&importances).for_each(|(pair, own)| pair.1 = own / largest);
            candidates.retain(|&(_, importance)| importance > 0.0);
            sort_descending(&mut candidates, |&(_, importance)| importance);
        }
        let mut ranked: Vec<u32> = candidates.iter().map(|&(feature, _)| feature).collect();
        let half = (width / 2).max(1);
        match self.method {
            ScreeningMethod::Rank => {
                ranked.truncate(self.max_features.unwrap_or(half));
                return Ok(Selection { features: ranked, importances, fit: None });
            }
            ScreeningMethod::Reg => ranked.truncate((width as f64).sqrt().ceil() as usize),
            ScreeningMethod::Sparse => ranked.clear(),
        }
        let budget =
            self.max_features.unwrap_or(half.min(response.rows.len() / 2).clamp(1, MAX_ACTIVE));
        if self.method == ScreeningMethod::Reg {
            candidates.truncate(MAX_CANDIDATES.max(budget.saturating_mul(2)));
        }
        let (entered, fit) = self.fit_path(binned, response, &candidates, budget, control)?;

        // Interleave the two lists, so that a cap on the total shortens both.
        let (mut features, mut taken) = (Vec::new(), vec![false; width]);
        for k in 0..ranked.len().max(entered.len()) {
            for &feature in ranked.get(k).into_iter().chain(entered.get(k)) {
                if !std::mem::replace(&mut taken[feature as usize], true) {
                    features.push(feature);
                }
            }
        }
        features.truncate(self.max_features.unwrap_or(width));
        Ok(Selection { features, importances, fit })
    }

    fn importances(
        &self,
        binned: &BinnedMatrix,
        response: Response,
        control: &Control,
    ) -> Result<Vec<f64>> {
        let mut training = response.targets.training(binned, response.rows);
        if let Some(values) = response.residuals {
            training.targets =
                TargetsRef::Values { values, outputs: response.targets.linear_outputs().len() };
        }
        let seed = keyed(self.random_state, 0);
        let draws = Some(response.rows.len().min(MAX_DRAWS));
        let tree_params = TreeParams {
            draws,
            ..TreeParams::new(ForestKind::Random, binned.width().isqrt(), seed)
        };
        Ok(training.grow(&tree_params, 0..self.n_estimators, control)?.importances())
    }

    /// The features on the path at its best point, and the linear vector there.
    fn fit_path(
        &self,
        binned: &BinnedMatrix,
        Response { targets, rows, residuals, with_vector }: Response,
        candidates: &[(u32, f64)],
        budget: usize,
        control: &Control,
    ) -> Result<(Vec<u32>, Option<LinearFit>)> {
        let terms = Terms::new(binned, (targets, rows), candidates, control)?;
        if terms.terms.is_empty() {
            return Ok((Vec::new(), None));
        }
        let outputs = targets.linear_outputs();
        let width = outputs.len();
        let doubles =
            (4 * targets.rows() + 3 * (self.cv.min(rows.len()) + 1) * terms.terms.len()) as f64;
        check_memory("feature screening", 8.0 * doubles * width as f64)?;
        let target = |row: usize, t: usize| match residuals {
            Some(residuals) => residuals[row * width + t],
            None => targets.target_at(row, outputs.start + t),
        };
        let fold_rows = targets.folds(rows, self.cv, keyed(self.random_state, 1));
        let fold = |rows: &Vec<u32>| {
            let roots: Vec<f64> =
                rows.iter().map(|&row| targets.weight(row as usize).sqrt()).collect();
            let column = |t| {
                rows.iter().zip(&roots).map(|(&row, root)| root * target(row as usize, t)).collect()
            };
            let columns = (0..width).map(column).collect();
            Ok(Fold {
                design: terms.design(binned, rows, &roots, control)?,
                roots,
                targets: columns,
            })
        };
        let folds: Vec<Fold> = fold_rows.iter().map(fold).collect::<Result<_>>()?;
        let sums: Vec<Sums> =
            folds.iter().map(|fold| Sums::of(fold, control)).collect::<Result<_>>()?;
        let or_ridge = with_vector && !terms.sparse && residuals.is_none();
        let (entered, mut choice) = best_point(&folds, &sums, (budget, or_ridge), control)?;
        let entered = entered.iter().map(|&term| terms.terms[term].feature).collect();
        if !with_vector {
            return Ok((entered, None));
        }
        // A step of conjugate gradients reads every cell, which only a sparse design makes cheap.
        if terms.sparse {
            let ridge = best_ridge(&folds, &sums, control)?;
            if ridge.error < choice.error {
                choice = ridge;
            }
        }

        let mut held_out = vec![0.0; targets.rows() * width];
        for (rows, predictions) in fold_rows.iter().zip(&choice.held_out) {
            for (t, values) in predictions.iter().enumerate() {
                rows.iter()
                    .zip(values)
                    .for_each(|(&row, &x)| held_out[row as usize * width + t] = x as f32);
            }
        }
        let (vector, variances) = LinearVector::mean(&choice.models, &terms.terms);
        Ok((entered, Some(LinearFit { vector, variances, held_out })))
    }
}
