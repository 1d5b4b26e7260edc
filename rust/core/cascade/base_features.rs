//! What a level reads besides the class vectors of the one before: views, screened or whole.

use std::ops::Range;

use super::binning::bin_matrix;
use super::params::{DeepForestParams, FeatureScreening};
use super::screen::{Aim, LinearFit, LinearVector, ScreenerParams};
use super::views::Views;
use crate::tree::{Binned, Bins};
use crate::{Control, Result};

/// With this many features or more, `Auto` screens them.
const MANY_FEATURES: usize = 200;

/// Features of the training rows, and the position of each in a served row.
#[derive(Clone)]
pub(super) struct Input {
    pub(super) binned: Binned,
    pub(super) positions: Vec<u32>,
}

impl Input {
    pub(super) fn append(&mut self, binned: &Binned, first: usize) {
        self.binned = self.binned.join(binned);
        self.positions.extend(first as u32..(first + binned.width()) as u32);
    }
}

pub(super) struct Base {
    pub(super) views: Range<usize>,
    /// The number of rows that it was made for.
    pub(super) rows: usize,
    /// The features of the views that screening kept. Empty if it reads them all.
    pub(super) features: Vec<u32>,
    pub(super) input: Input,
    /// The linear vector, which reads positions, and its bins.
    pub(super) linear: Option<(LinearVector, Bins)>,
    /// The share of the linear vector that is owed to each of its terms.
    pub(super) shares: Vec<f64>,
}

impl Base {
    /// Screens on the aim's rows if `params` say so. `others` need features too, but teach nothing.
    /// If some features are `kept` from an earlier base, screening only gives the linear vector.
    pub(super) fn new(
        params: &DeepForestParams,
        (all, views, kept): (&Views, Range<usize>, Option<Vec<u32>>),
        (aim, others): (Aim, &[u32]),
        seed: u64,
        control: &Control,
    ) -> Result<Self> {
        let (binned, start) = (all.joined(views.clone()), all.start(views.start) as u32);
        let rows = aim.rows.len();
        let screens = match params.feature_screening {
            FeatureScreening::Auto => !params.scanner.is_empty() || binned.width() >= MANY_FEATURES,
            chosen => chosen != FeatureScreening::Off,
        };
        let screener = ScreenerParams::default().random_state(seed);
        let selection = screens.then(|| screener.select(&binned, aim, control)).transpose()?;
        let (chosen, fit) = selection.map(|found| (found.features, found.fit)).unzip();
        let Some(mut features) = kept.or(chosen).filter(|features| !features.is_empty()) else {
            let input =
                Input { positions: (start..start + binned.width() as u32).collect(), binned };
            return Ok(Self { views, rows, features: vec![], input, linear: None, shares: vec![] });
        };
        features.sort_unstable();
        let positions = features.iter().map(|feature| start + feature).collect();
        let input = Input { binned: binned.select(&features), positions };
        let mut base = Self { views, rows, features, input, linear: None, shares: vec![] };
        let Some(LinearFit { mut vector, variances, mut held_out }) = fit.flatten() else {
            return Ok(base);
        };

        let (outputs, mut codes) = (vector.outputs(), vec![0; binned.width()]);
        for &row in others {
            binned.copy_rows(&[row], &mut codes);
            vector.apply(&codes, &mut held_out[row as usize * outputs..][..outputs]);
        }
        let (bins, vectors) =
            bin_matrix(&held_out, outputs, &[aim.rows, others].concat(), control)?;
        base.input.append(&vectors, 0);
        vector.features.iter_mut().for_each(|feature| *feature += start);
        let total = variances.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        base.shares = variances.iter().map(|variance| variance / total).collect();
        base.linear = Some((vector, bins));
        Ok(base)
    }
}
