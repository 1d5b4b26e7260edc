//! A level's base features: its views, screened or whole. It also reads the class vectors of the
//! level before.

use std::ops::Range;

use super::binning::bin_matrix;
use super::params::{DeepForestParams, FeatureScreening};
use super::screen::{LinearFit, LinearVector, Response, ScreenerParams};
use super::views::Views;
use crate::tree::{BinMapper, BinnedMatrix};
use crate::{Control, Result};

/// With this many features or more, `Auto` screens them.
const AUTO_SCREENING_FEATURES: usize = 200;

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
    /// The number of active rows when these features were chosen.
    pub(super) rows: usize,
    /// The features of the views that screening kept. Empty if it reads them all.
    pub(super) features: Vec<u32>,
    pub(super) input: LevelInput,
    /// The linear vector, whose features are positions, and the bins of its outputs.
    pub(super) linear: Option<(LinearVector, BinMapper)>,
    /// Each term's share of the linear vector's variance.
    pub(super) shares: Vec<f64>,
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
        let rows = response.rows.len();
        let screens = match params.feature_screening {
            FeatureScreening::Auto => {
                !params.scanner.is_empty() || binned.width() >= AUTO_SCREENING_FEATURES
            }
            chosen => chosen != FeatureScreening::Off,
        };
        let screener = ScreenerParams::default().random_state(seed);
        let selection = screens.then(|| screener.select(&binned, response, control)).transpose()?;
        let (chosen, fit) = selection.map(|found| (found.features, found.fit)).unzip();
        let Some(mut features) = kept.or(chosen).filter(|features| !features.is_empty()) else {
            let input =
                LevelInput { positions: (start..start + binned.width() as u32).collect(), binned };
            return Ok(Self { views, rows, features: vec![], input, linear: None, shares: vec![] });
        };
        features.sort_unstable();
        let positions = features.iter().map(|feature| start + feature).collect();
        let input = LevelInput { binned: binned.select(&features), positions };
        let mut base = Self { views, rows, features, input, linear: None, shares: vec![] };
        let Some(LinearFit { mut vector, variances, mut held_out }) = fit.flatten() else {
            return Ok(base);
        };

        let (outputs, mut codes) = (vector.outputs(), vec![0; binned.width()]);
        for &row in predict_only {
            binned.copy_rows(&[row], &mut codes);
            vector.apply(&codes, &mut held_out[row as usize * outputs..][..outputs]);
        }
        let (bins, vectors) =
            bin_matrix(&held_out, outputs, &[response.rows, predict_only].concat(), control)?;
        base.input.append(&vectors, 0);
        vector.features.iter_mut().for_each(|feature| *feature += start);
        let total = variances.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        base.shares = variances.iter().map(|variance| variance / total).collect();
        base.linear = Some((vector, bins));
        Ok(base)
    }
}
