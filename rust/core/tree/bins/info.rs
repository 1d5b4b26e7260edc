//! The description of a feature's bins that the split search needs.

use std::sync::Arc;

use super::MISSING_CODE;
use super::target_encoding::TargetEncoding;

/// A feature's bin centres and most frequent code. It is cheap to clone, so tables hold it inline.
#[derive(Clone, Debug, Default)]
pub(crate) struct BinInfo {
    /// A typical raw value for each code. Empty if the codes are categories, which have no order.
    pub(crate) centres: Arc<[f64]>,
    /// The centres are evenly spaced, to within a step.
    evenly_spaced: bool,
    /// Two lookup tables over the centres' range, cut into 256 equal steps: each code's step, and
    /// the last code up to the end of each step. They spare a random threshold a binary search.
    step_tables: Option<Arc<[[u8; 256]; 2]>>,
    /// The most frequent code.
    pub(crate) mode: u8,
    /// The share of the rows that `mode` holds. It is not saved with a training matrix.
    pub(super) mode_share: f32,
    /// `mode` holds over half of the rows, so a split search should visit only the others.
    pub(crate) skewed: bool,
    /// Set for a target-encoded feature of a training matrix.
    pub(crate) encoding: Option<Arc<TargetEncoding>>,
}

impl BinInfo {
    pub(crate) fn new(centres: &[f64], mode: u8, skewed: bool) -> Self {
        let [first, .., last] = *centres else {
            return Self { centres: centres.into(), mode, skewed, ..Self::default() };
        };
        let relative = |x: &f64| (x / 2.0 - first / 2.0) / (last / 2.0 - first / 2.0);
        let deviation = |(code, x): (usize, &f64)| {
            (relative(x) * (centres.len() - 1) as f64 - code as f64).abs()
        };
        let tolerance = if centres.len() > 64 { 1.0 } else { 1.0 / 64.0 };
        let evenly_spaced =
            centres.iter().enumerate().map(deviation).all(|deviation| deviation <= tolerance);
        let step_tables = (!evenly_spaced && centres.len() > 16).then(|| {
            let (mut steps, mut codes) = ([0; 256], [0; 256]);
            for (code, centre) in centres.iter().enumerate() {
                steps[code] = (relative(centre) * 255.0).ceil() as u8;
                codes[steps[code] as usize..].fill(code as u8);
            }
            Arc::new([steps, codes])
        });
        Self {
            centres: centres.into(),
            evenly_spaced,
            step_tables,
            mode,
            skewed,
            ..Self::default()
        }
    }

    /// An ordered feature. `counts` and `missing` are the rows of each code and of
    /// [`MISSING_CODE`].
    pub(crate) fn ordered(centres: Vec<f64>, counts: &[f64], missing: f64) -> Self {
        let Self { mode, mode_share, skewed, .. } = Self::categories(counts, missing);
        Self { mode_share, ..Self::new(&centres, mode, skewed) }
    }

    pub(crate) fn categories(counts: &[f64], missing: f64) -> Self {
        let (mut mode, mut most) = (MISSING_CODE, missing);
        for (code, &count) in counts.iter().enumerate() {
            if count > most {
                (mode, most) = (code as u8, count);
            }
        }
        let rows = counts.iter().sum::<f64>() + missing;
        Self {
            mode_share: (most / rows.max(1.0)) as f32,
            ..Self::new(&[], mode, most > 0.5 * rows)
        }
    }

    pub(crate) fn is_categorical(&self) -> bool {
        self.centres.is_empty()
    }

    /// The threshold at the raw value that lies `fraction` of the way from code `low` to code
    /// `high`: the last code that goes left. It is in `low..high`.
    #[inline]
    pub(crate) fn threshold_between(&self, low: u8, high: u8, fraction: f32) -> u8 {
        if self.evenly_spaced || high - low == 1 {
            return low + ((f32::from(high - low) * fraction) as u8).min(high - low - 1);
        }
        if let Some([steps, codes]) = self.step_tables.as_deref() {
            let (from, span) =
                (steps[low as usize], steps[high as usize].saturating_sub(steps[low as usize]));
            if span >= 32 {
                let step = from + ((f32::from(span) * fraction) as u8).min(span - 1);
                return codes[step as usize].clamp(low, high - 1);
            }
        }
        let (low, high, fraction) = (low as usize, high as usize, f64::from(fraction));
        let value = self.centres[low] * (1.0 - fraction) + self.centres[high] * fraction;
        (low + self.centres[low + 1..high].partition_point(|&centre| centre <= value)) as u8
    }
}
