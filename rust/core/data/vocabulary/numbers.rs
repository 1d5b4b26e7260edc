//! Finds a category by the number that it spells: `007` by 7, `17 Dec 2024` by its instant, and
//! `0.1` by the nearest 32-bit float.

use hashbrown::HashMap;

use super::Vocabulary;
use crate::values::classify::{ANY_ORDER, NON_ISO, classify};
use crate::values::dates::DateOrder;
use crate::values::{Spelling, Type, normalized};

/// The codes of keys by their numbers. Two keys with one number cancel.
#[derive(Clone, Debug)]
pub(super) struct NumberIndex {
    /// How keys are read: one spelling, or one for each order of day and month that is possible.
    readers: Vec<Spelling>,
    /// A model of format 1 looks up only the keys that it learned as text because the reader of
    /// its time didn't parse them. `read` now gives values for those.
    is_format_1: bool,
    exact: HashMap<u64, Option<u32>>,
    /// By a fraction's nearest 32-bit float, with whether the key is that very float.
    rounded: HashMap<u32, Option<(u32, bool)>>,
}

/// The nearest 32-bit float, if that is still no whole number.
pub(in crate::data) fn rounded_fraction(number: f64) -> Option<f32> {
    Some(number as f32).filter(|rounded| rounded.is_finite() && rounded.fract() != 0.0)
}

impl NumberIndex {
    pub(super) fn of(vocabulary: &Vocabulary, spelling: Option<&Spelling>) -> Self {
        let keys = || (0..).zip(vocabulary.keys()).filter(|(_, key)| may_be_respelt(key));
        let kinds = keys().fold(0, |kinds, (_, key)| kinds | classify(key));
        let orders = match spelling.and_then(|s| s.date_order).or(DateOrder::shown_by(kinds)) {
            None if kinds & ANY_ORDER != 0 && spelling.is_none() => {
                vec![Some(DateOrder::DayFirst), Some(DateOrder::MonthFirst)]
            }
            order => vec![order],
        };
        let date_format = spelling.and_then(|spelling| spelling.date_format.clone());
        let reader = |date_order| Spelling {
            kind: Type::Text,
            date_order,
            date_format: date_format.clone(),
            ..Spelling::default()
        };
        let mut index = Self {
            readers: orders.into_iter().map(reader).collect(),
            is_format_1: spelling.is_none(),
            exact: HashMap::new(),
            rounded: HashMap::new(),
        };
        (0..).zip(vocabulary.keys()).for_each(|(code, key)| index.add(key, code));
        index
    }

    pub(super) fn add(&mut self, key: &str, code: u32) {
        let has_format = self.readers[0].date_format.is_some();
        if !(may_be_respelt(key) || has_format) {
            return;
        }
        let plain = normalized(key.trim());
        if self.is_format_1 && plain == key.trim_ascii() && classify(key) & NON_ISO == 0 {
            return;
        }
        for reader in &self.readers {
            let number = reader.seconds(&plain, true).or_else(|| reader.parse(&plain, false));
            let Some(number) = number.filter(|number| number.is_finite()) else { continue };
            let shared = self.exact.entry(number.to_bits()).or_insert(Some(code));
            *shared = shared.filter(|&known| known == code);
            if let Some(rounded) = rounded_fraction(number).filter(|_| !self.is_format_1) {
                let entry = Some((code, f64::from(rounded) == number));
                let shared = self.rounded.entry(rounded.to_bits()).or_insert(entry);
                *shared = shared.filter(|&(known, _)| known == code);
            }
        }
    }

    pub(super) fn find(&self, number: f64) -> Option<u32> {
        self.exact.get(&number.to_bits()).copied().unwrap_or_else(|| {
            let rounded = rounded_fraction(number)?;
            let (code, is_rounded) = (*self.rounded.get(&rounded.to_bits())?)?;
            (is_rounded || f64::from(rounded) == number).then_some(code)
        })
    }
}

/// Plain digits are their number's own key.
fn may_be_respelt(key: &str) -> bool {
    key.starts_with('0') || !key.bytes().all(|byte| byte.is_ascii_digit())
}
