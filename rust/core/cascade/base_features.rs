//! A level's base features: its views, screened or whole, and a *linear vector* of them. That is the
//! prediction of feature screening, or else the whitened features. A level also reads the class
//! vectors of the level before.

use std::ops::Range;

use super::binning::bin_matrix;
use super::params::DeepForestParams;
use super::screen::{
    LinearFit, LinearVector, Response, ScreenerParams, ScreeningMethod, Selection, whiten,
};
use super::views::Views;
use crate::tree::{BinMapper, BinnedMatrix};
use crate::{Control, Result};

/// Binned features of the training rows, and the position of each in a row at prediction time.
#[derive(Clone)]
pub(super) struct LevelInput {
    pub(super) binned: BinnedMatrix,
    pub(super) positions: Vec<u32>,
}

impl LevelInput {
    pub(super) fn append(&mut self, binned: &BinnedMatrix, first: usize) {
        self.binned = self.binned.join(binned);
        self.positions.extend(first as u32..(first + binned.width()) as u32);
    }
}

pub(super) struct BaseFeatures {
    pub(super) views: Range<usize>,
    /// The position of the views' first feature.
    start: u32,
    /// The number of active rows when these features were chosen.
    pub(super) rows: usize,
    /// The features of the views that screening kept. Empty if it reads them all.
    pub(super) features: Vec<u32>,
    pub(super) input: LevelInput,
    /// The linear vector, whose features are positions, and the bins of its outputs.
    pub(super) linear: Option<(LinearVector, BinMapper)>,
    /// Each term's share of the linear vector's variance.
    pub(super) shares: Vec<f64>,
    /// Every row's linear vector, if it predicts the target.
    predictions: Option<Vec<f32>>,
}

impl BaseFeatures {
    /// Screens features on the response's rows, if `params` ask for it. The rows in `predict_only`
    /// get features but are not trained on. If features are `kept` from an earlier level, screening
    /// only refits the linear vector.
    pub(super) fn new(
        params: &DeepForestParams,
        (all, views, kept): (&Views, Range<usize>, Option<Vec<u32>>),
        (response, predict_only): (Response, &[u32]),
        seed: u64,
        control: &Control,
    ) -> Result<Self> {
        let (binned, start) = (all.joined(views.clone()), all.start(views.start) as u32);
        let screener = ScreenerParams::default().random_state(seed);
        let (width, screens) = (binned.width(), params.screens(binned.width()));
        let selection = if screens {
            Some(screener.select(&binned, response, control)?)
        } else if params.has_unscreened_vector(width, response.targets.linear_outputs().len()) {
            let whole_path = screener.method(ScreeningMethod::Sparse).max_features(Some(width));
            let found = whole_path.select(&binned, response, control)?;
            Some(Selection { features: (0..width as u32).collect(), ..found })
        } else {
            None
        };
        let (chosen, fit) = selection.map(|found| (found.features, found.fit)).unzip();
        let mut features = kept.or(chosen).unwrap_or_default();
        features.sort_unstable();
        let input = match features.is_empty() {
            true => LevelInput {
                positions: (start..start + binned.width() as u32).collect(),
                binned: binned.clone(),
            },
            false => LevelInput {
                positions: features.iter().map(|feature| start + feature).collect(),
                binned: binned.select(&features),
            },
        };
        let (rows, fit) = (response.rows.len(), fit.flatten().filter(|_| !features.is_empty()));
        let (linear, shares, predictions) = Default::default();
        let mut base = Self { views, start, rows, features, input, linear, shares, predictions };
        if let Some(fit) = fit {
            let vectors = base.add_linear(fit, &binned, (response.rows, predict_only), control)?;
            base.predictions = Some(vectors).filter(|_| !params.rescreens(binned.width()));
        }
        Ok(base)
    }

    /// Adds the whitening of these features, if they are unscreened and there is one.
    pub(super) fn add_whitened(
        &mut self,
        (response, predict_only): (Response, &[u32]),
        control: &Control,
    ) -> Result<()> {
        let binned = &self.input.binned.clone();
        if self.features.is_empty()
            && let Some(fit) = whiten(binned, (response.targets, response.rows), control)?
        {
            self.add_linear(fit, binned, (response.rows, predict_only), control)?;
        }
        Ok(())
    }

    /// Adds a linear vector of the features of `binned` to the input, and returns every row's.
    fn add_linear(
        &mut self,
        LinearFit { mut vector, variances, mut held_out }: LinearFit,
        binned: &BinnedMatrix,
        (rows, predict_only): (&[u32], &[u32]),
        control: &Control,
    ) -> Result<Vec<f32>> {
        vector.apply_to_rows(binned, predict_only, &mut held_out);
        let (bins, vectors) =
            bin_matrix(&held_out, vector.outputs(), &[rows, predict_only].concat(), control)?;
        self.input.append(&vectors, 0);
        vector.features.iter_mut().for_each(|feature| *feature += self.start);
        let total = variances.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        self.shares = variances.iter().map(|variance| variance / total).collect();
        self.linear = Some((vector, bins));
        Ok(held_out)
    }

    /// Every row's linear prediction of the target, and the column of the input where it starts.
    pub(super) fn linear_predictions(&self) -> Option<(&[f32], usize)> {
        self.predictions.as_deref().map(|vectors| (vectors, self.features.len()))
    }
}
