//! Feature screening: forest importances, then least-angle regression weighted by them.
//!
//! The idea is from Pang, Ting, Zhao and Zhou, "Improving Deep Forest by Screening" (2022); the
//! formulas are this project's reading of it. Each feature is standardised and multiplied by its
//! importance, so the path lets important features in sooner. Cross-validation picks the point on
//! the path. A feature that matters only in interactions has no linear effect, so the square root
//! of d most important ones are kept too.

mod linear;
mod standalone;
mod terms;

use serde::{Deserialize, Serialize};

pub(super) use linear::LinearVector;
pub use standalone::{Screened, ScreenerParams};

use super::targets::Lesson;
use crate::forest::{ForestKind, Growth, Targets};
use crate::lars::{Fold, Sums, best_point, best_ridge};
use crate::limits::check_memory;
use crate::random::keyed;
use crate::tree::Binned;
use crate::{Control, Result};
use terms::Terms;

/// The path holds four times (active features x candidates) doubles, so both are bounded unless
/// the caller names a budget. Candidates are taken in order of importance.
const MOST_ACTIVE: usize = 3000;
const MOST_CANDIDATES: usize = 10_000;
/// Rows that a tree draws to measure importance. More would hardly change the ranking.
const MOST_DRAWS: usize = 20_000;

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

/// What the features are to explain.
#[derive(Clone, Copy)]
pub(super) struct Aim<'a> {
    pub(super) lesson: &'a Lesson,
    pub(super) rows: &'a [u32],
    /// In place of the lesson's targets: for every row, one for each of its linear outputs.
    pub(super) residuals: Option<&'a [f64]>,
    /// Whether a linear vector is wanted beside the features.
    pub(super) with_vector: bool,
}

pub(super) struct Selection {
    /// The features that are kept, those that were chosen first coming first.
    pub(super) features: Vec<u32>,
    /// Of every feature; empty for FS-sparse.
    pub(super) importances: Vec<f64>,
    pub(super) fit: Option<LinearFit>,
}

pub(super) struct LinearFit {
    pub(super) vector: LinearVector,
    /// The variance that each of the vector's terms gives it.
    pub(super) variances: Vec<f64>,
    /// The out-of-fold vectors of the aim's rows, in a matrix of all rows.
    pub(super) held_out: Vec<f32>,
}

impl ScreenerParams {
    pub(super) fn select(&self, binned: &Binned, aim: Aim, control: &Control) -> Result<Selection> {
        let width = binned.width();
        let mut candidates: Vec<(u32, f64)> = (0..width as u32).map(|j| (j, 1.0)).collect();
        let mut importances = Vec::new();
        if self.method != ScreeningMethod::Sparse {
            importances = self.importances(binned, aim, control)?;
            let largest = importances.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
            candidates.iter_mut().zip(&importances).for_each(|(pair, own)| pair.1 = own / largest);
            candidates.retain(|&(_, importance)| importance > 0.0);
            candidates.sort_by(|a, b| b.1.total_cmp(&a.1));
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
            self.max_features.unwrap_or(half.min(aim.rows.len() / 2).clamp(1, MOST_ACTIVE));
        if self.method == ScreeningMethod::Reg {
            candidates.truncate(MOST_CANDIDATES.max(budget.saturating_mul(2)));
        }
        let (entered, fit) = self.regress(binned, aim, &candidates, budget, control)?;

        // The two lists take turns, so that a cap on the total cuts both.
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

    fn importances(&self, binned: &Binned, aim: Aim, control: &Control) -> Result<Vec<f64>> {
        let mut training = aim.lesson.training(binned, aim.rows);
        if let Some(values) = aim.residuals {
            training.targets =
                Targets::Values { values, outputs: aim.lesson.linear_outputs().len() };
        }
        let seed = keyed(self.random_state, 0);
        let draws = Some(aim.rows.len().min(MOST_DRAWS));
        let growth =
            Growth { draws, ..Growth::new(ForestKind::Random, binned.width().isqrt(), seed) };
        Ok(training.grow(&growth, 0..self.n_estimators, control)?.importances())
    }

    /// The features on the path at its best point, and the linear vector there.
    fn regress(
        &self,
        binned: &Binned,
        Aim { lesson, rows, residuals, with_vector }: Aim,
        candidates: &[(u32, f64)],
        budget: usize,
        control: &Control,
    ) -> Result<(Vec<u32>, Option<LinearFit>)> {
        let terms = Terms::new(binned, (lesson, rows), candidates, control)?;
        if terms.terms.is_empty() {
            return Ok((Vec::new(), None));
        }
        let outputs = lesson.linear_outputs();
        let width = outputs.len();
        let doubles =
            (4 * lesson.rows() + 3 * (self.cv.min(rows.len()) + 1) * terms.terms.len()) as f64;
        check_memory("feature screening", 8.0 * doubles * width as f64)?;
        let target = |row: usize, t: usize| match residuals {
            Some(residuals) => residuals[row * width + t],
            None => lesson.truth(row, outputs.start + t),
        };
        let members = lesson.folds(rows, self.cv, keyed(self.random_state, 1));
        let fold = |rows: &Vec<u32>| {
            let roots: Vec<f64> =
                rows.iter().map(|&row| lesson.weight(row as usize).sqrt()).collect();
            let column = |t| {
                rows.iter().zip(&roots).map(|(&row, root)| root * target(row as usize, t)).collect()
            };
            let targets = (0..width).map(column).collect();
            Ok(Fold { design: terms.design(binned, rows, &roots, control)?, roots, targets })
        };
        let folds: Vec<Fold> = members.iter().map(fold).collect::<Result<_>>()?;
        let sums: Vec<Sums> =
            folds.iter().map(|fold| Sums::of(fold, control)).collect::<Result<_>>()?;
        let (entered, mut choice) = best_point(&folds, &sums, budget, control)?;
        let entered = entered.iter().map(|&term| terms.terms[term].feature).collect();
        if !with_vector {
            return Ok((entered, None));
        }
        // A step of ridge regression reads every cell, which only a sparse design makes cheap.
        if terms.sparse {
            let ridge = best_ridge(&folds, &sums, control)?;
            if ridge.error < choice.error {
                choice = ridge;
            }
        }

        let mut held_out = vec![0.0; lesson.rows() * width];
        for (rows, predictions) in members.iter().zip(&choice.held_out) {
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
