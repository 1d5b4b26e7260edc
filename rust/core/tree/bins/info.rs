//! What growing a tree needs to know about a feature's codes.

use std::sync::Arc;

use super::MISSING_CODE;

/// It is small and cheap to clone, so that tables hold it in line.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scale {
    /// A typical raw value for each code. Empty if the codes are categories, which have no order.
    pub(crate) centres: Arc<[f64]>,
    /// The centres are evenly spaced, to within a step.
    even: bool,
    /// The centres' range in 256 equal steps: each code's step, and the last code up to the end of
    /// each step. A random cut then touches a few bytes, and does not search the centres.
    ruler: Option<Arc<[[u8; 256]; 2]>>,
    /// The most frequent code.
    pub(crate) common: u8,
    /// `common` is so frequent that a search should visit only the other rows.
    pub(crate) skewed: bool,
}

impl Scale {
    pub(crate) fn new(centres: &[f64], common: u8, skewed: bool) -> Self {
        let [first, .., last] = *centres else {
            return Self { centres: centres.into(), common, skewed, ..Self::default() };
        };
        let along = |x: &f64| (x / 2.0 - first / 2.0) / (last / 2.0 - first / 2.0);
        let off =
            |(code, x): (usize, &f64)| (along(x) * (centres.len() - 1) as f64 - code as f64).abs();
        let slack = if centres.len() > 64 { 1.0 } else { 1.0 / 64.0 };
        let even = centres.iter().enumerate().map(off).all(|off| off <= slack);
        let ruler = (!even && centres.len() > 16).then(|| {
            let (mut steps, mut codes) = ([0; 256], [0; 256]);
            for (code, centre) in centres.iter().enumerate() {
                steps[code] = (along(centre) * 255.0).ceil() as u8;
                codes[steps[code] as usize..].fill(code as u8);
            }
            Arc::new([steps, codes])
        });
        Self { centres: centres.into(), even, ruler, common, skewed }
    }

    /// `counts` are the rows of each code, and `missing` those of [`MISSING_CODE`].
    pub(crate) fn ordered(centres: Vec<f64>, counts: &[f64], missing: f64) -> Self {
        let Self { common, skewed, .. } = Self::categories(counts, missing);
        Self::new(&centres, common, skewed)
    }

    pub(crate) fn categories(counts: &[f64], missing: f64) -> Self {
        let (mut common, mut most) = (MISSING_CODE, missing);
        for (code, &count) in counts.iter().enumerate() {
            if count > most {
                (common, most) = (code as u8, count);
            }
        }
        let skewed = most > 0.5 * (counts.iter().sum::<f64>() + missing);
        Self::new(&[], common, skewed)
    }

    pub(crate) fn is_categorical(&self) -> bool {
        self.centres.is_empty()
    }

    /// The last code that is left of the raw value `fraction` of the way from code `low` to code
    /// `high`. It is in `low..high`.
    #[inline]
    pub(crate) fn cut_between(&self, low: u8, high: u8, fraction: f32) -> u8 {
        if self.even || high - low == 1 {
            return low + ((f32::from(high - low) * fraction) as u8).min(high - low - 1);
        }
        if let Some([steps, codes]) = self.ruler.as_deref() {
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
