//! What growing a tree needs to know about a feature's codes.

use super::MISSING_CODE;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Scale {
    /// A typical raw value for each code. Empty if the codes are categories, which have no order.
    pub(crate) centres: Vec<f64>,
    /// The centres are evenly spaced, to within a step.
    pub(crate) even: bool,
    /// The most frequent code.
    pub(crate) common: u8,
    /// `common` is so frequent that a search should visit only the other rows.
    pub(crate) skewed: bool,
}

impl Scale {
    /// `counts` are the rows of each code, and `missing` those of [`MISSING_CODE`].
    pub(crate) fn ordered(centres: Vec<f64>, counts: &[f64], missing: f64) -> Self {
        let step = (centres[centres.len() - 1] - centres[0]) / (centres.len() - 1) as f64;
        let on_line = |(code, x): (usize, &f64)| (x - centres[0] - code as f64 * step).abs();
        let slack = if centres.len() > 64 { step } else { step / 64.0 };
        let even = centres.iter().enumerate().map(on_line).all(|off| off <= slack);
        Self { centres, even, ..Self::categories(counts, missing) }
    }

    pub(crate) fn categories(counts: &[f64], missing: f64) -> Self {
        let (mut common, mut most) = (MISSING_CODE, missing);
        for (code, &count) in counts.iter().enumerate() {
            if count > most {
                (common, most) = (code as u8, count);
            }
        }
        let skewed = most > 0.5 * (counts.iter().sum::<f64>() + missing);
        Self { centres: Vec::new(), even: false, common, skewed }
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
        let (low, high, fraction) = (low as usize, high as usize, f64::from(fraction));
        let value = self.centres[low] * (1.0 - fraction) + self.centres[high] * fraction;
        (low + self.centres[low + 1..high].partition_point(|&centre| centre <= value)) as u8
    }
}
