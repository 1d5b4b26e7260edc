//! How one column's cells are written, and the number or category key that each stands for.

use std::borrow::Cow;

use arrayvec::ArrayString;
use serde::{Deserialize, Serialize};

use super::classify::{self, CODE, EITHER_COMMA, classify, is_missing_word};
use super::dates::DateOrder;
use super::value::{KeyBuffer, LARGEST_EXACT, Value, finite, quoted};
use super::{DateFormat, normalized, number, unpadded};

/// The type of a column's cells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Type {
    /// Text, as written.
    #[default]
    Text,
    /// Ids as text. One that is unknown as written is tried as a whole number, `7.0` as `7`.
    TextId,
    /// Dates that are categories, kept as text. One that is unknown as written is tried as an instant.
    TextDate,
    /// Whole-number ids, kept as text: `7.0` is `7`, `1,005` is `1005`, and `NA` is missing.
    NumberId,
    /// 64-bit integers.
    Integer,
    /// Floats.
    Float,
    /// `true` and `false`, in any case.
    Boolean,
    /// Days.
    Date,
    /// Dates with times, in no zone.
    Datetime,
    /// Dates with times, some of which have a zone.
    Utc,
    /// Times of day.
    Time,
}

/// What words like `NA` mean in a column of text. pandas reads them as missing, and a file's
/// reader as categories, so where training met only one of the two, it stands for both.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum MissingWords {
    /// They are categories like any other.
    #[default]
    Categories,
    /// They are missing values.
    Missing,
    /// They are categories, and a missing value is this one.
    StandIn(String),
}

/// How a column is written. A first fit settles it, and the model file stores it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Spelling {
    /// The type of the cells.
    #[serde(rename = "type")]
    pub kind: Type,
    /// Whether the decimal mark is a comma, if anything showed it. It decides only the cells that
    /// can be read both ways, `1.250` and `1,250`.
    pub(crate) decimal_comma: Option<bool>,
    /// The separator of the file in which that mark was found.
    pub(crate) separator: Option<Cow<'static, str>>,
    /// The cells that the user listed as missing.
    pub(crate) missing: Vec<String>,
    pub(crate) missing_words: MissingWords,
    /// The order of day and month in `03/04/2024`, if the cells or the user showed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) date_order: Option<DateOrder>,
    /// The user's format, which is tried first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) date_format: Option<DateFormat>,
    /// Whether training had times before 1980, so that a small number can well be seconds.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) has_early_times: bool,
}

impl Spelling {
    /// That of typed values, which count as written with commas between them and decimal points.
    pub(crate) fn plain(kind: Type) -> Self {
        Self { kind, decimal_comma: Some(false), separator: Some(",".into()), ..Self::default() }
    }

    /// That of a column of which nothing is known.
    pub(crate) fn unknown() -> &'static Self {
        static UNKNOWN: std::sync::LazyLock<Spelling> = std::sync::LazyLock::new(Spelling::default);
        &UNKNOWN
    }

    /// The decimal mark to try first, and the other one.
    pub(crate) fn marks(&self) -> [u8; 2] {
        if self.decimal_comma == Some(true) { *b",." } else { *b".," }
    }

    pub(crate) fn is_text(&self) -> bool {
        matches!(self.kind, Type::Text | Type::TextId | Type::TextDate)
    }

    pub(crate) fn has_dates(&self) -> bool {
        matches!(self.kind, Type::Date | Type::Datetime | Type::Utc | Type::TextDate)
    }

    /// A value as a finite number, or NaN if it is missing. A time is in seconds.
    #[inline(always)]
    pub(crate) fn number(&self, value: Value<'_>, is_time: bool) -> Result<f64, String> {
        let number = match value {
            Value::Missing => f64::NAN,
            Value::Number(number) => number,
            Value::Integer(integer) => integer as f64,
            Value::Bool(truth) => f64::from(u8::from(truth)),
            Value::Text(text) => return self.text_number(unpadded(text.trim()), is_time),
            Value::List(_) => return Err("found a list, but this column holds numbers".into()),
        };
        let number = self.unless_listed(number)?;
        if is_time { self.seconds_of_number(number) } else { Ok(number) }
    }

    #[inline(always)]
    fn unless_listed(&self, number: f64) -> Result<f64, String> {
        let is_listed = self.missing.iter().any(|word| self.float(word) == Some(number));
        finite(if is_listed { f64::NAN } else { number })
    }

    fn text_number(&self, cell: &str, is_time: bool) -> Result<f64, String> {
        if is_time
            && !self.missing.iter().any(|word| word == cell)
            && let Some(seconds) = self.seconds(cell, true)
        {
            return Ok(seconds);
        }
        if let Some(number) = self.parse(cell, is_time) {
            return self.number(number.into(), is_time);
        }
        let holds = match classify(cell) & EITHER_COMMA {
            _ if is_time => "times, such as 2024-03-01T12:30:00Z; date_format= reads other forms",
            0 => "numbers",
            _ => "numbers, and its comma may be decimal or may group thousands",
        };
        let fault = self.order_fault(cell).filter(|_| is_time);
        Err(fault
            .unwrap_or_else(|| format!("found {}, but this column holds {holds}", quoted(cell))))
    }

    /// The number that an unpadded cell stands for, if any.
    pub(crate) fn parse(&self, cell: &str, is_time: bool) -> Option<f64> {
        if is_missing_word(cell.as_bytes()) || self.missing.iter().any(|word| word == cell) {
            return Some(f64::NAN);
        }
        let truth = || classify::boolean(cell.as_bytes()).filter(|_| !is_time).map(f64::from);
        let respaced = || match normalized(cell) {
            Cow::Owned(plain) => self.parse(&plain, is_time),
            Cow::Borrowed(_) => None,
        };
        self.float(cell).or_else(|| self.seconds(cell, is_time)).or_else(truth).or_else(respaced)
    }

    fn float(&self, cell: &str) -> Option<f64> {
        if self.decimal_comma.is_none() && cell.contains(',') && classify(cell) & EITHER_COMMA != 0
        {
            return None;
        }
        self.marks().into_iter().find_map(|mark| number::float(cell, mark))
    }

    /// The sign and digits of a cell that is a whole number of any size: `7.0`, `1,005`.
    pub(crate) fn whole(&self, cell: &str) -> Option<ArrayString<128>> {
        // With no mark known, three digits after a mark are thousands.
        let comma = self.decimal_comma.unwrap_or_else(|| cell.contains('.'));
        if comma { *b",." } else { *b".," }.into_iter().find_map(|mark| {
            let plain = number::plain(cell, mark).filter(|plain| !plain.contains(['e', 'E']))?;
            let (digits, fraction) = plain.split_once('.').unwrap_or((&plain, ""));
            let has_digit = digits.ends_with(|last: char| last.is_ascii_digit());
            (has_digit && fraction.bytes().all(|byte| byte == b'0')).then(|| digits.parse().ok())?
        })
    }

    /// The text that identifies a value as a category, or `None` if it is missing.
    pub(crate) fn key<'a>(
        &'a self,
        value: Value<'a>,
        buffer: &'a mut KeyBuffer,
    ) -> Result<Option<&'a str>, String> {
        let key = match value {
            Value::Text(cell) if self.is_text() => match (unpadded(cell), &self.missing_words) {
                (word, MissingWords::Missing) if is_missing_word(word.as_bytes()) => None,
                (word, _) => Some(buffer.hold(normalized(word))).filter(|word| !word.is_empty()),
            },
            Value::Text(cell) => self.typed_key(unpadded(cell), buffer)?,
            _ => value.key(buffer)?,
        };
        let key = key.filter(|key| !self.missing.iter().any(|word| word == key));
        Ok(match (key, &self.missing_words) {
            (None, MissingWords::StandIn(word)) => Some(word),
            (Some("0"), _) if self.kind == Type::Boolean => Some("false"),
            (Some("1"), _) if self.kind == Type::Boolean => Some("true"),
            _ => key,
        })
    }

    /// The key of a cell in a column of numbers, booleans or times: that of its value, if it has one.
    fn typed_key<'a>(
        &self,
        cell: &'a str,
        buffer: &'a mut KeyBuffer,
    ) -> Result<Option<&'a str>, String> {
        if let Some(seconds) = self.has_dates().then(|| self.seconds(cell, true)).flatten() {
            return Value::Number(seconds).key(buffer);
        }
        if let Some(digits) = self.whole(&normalized(cell)).filter(|_| self.kind != Type::Float) {
            // Among ids, such as telephone numbers, a plus is a part of the id.
            let plus = digits.starts_with('+') && self.kind != Type::NumberId;
            digits[usize::from(plus)..].clone_into(&mut buffer.text);
            return Ok(Some(&buffer.text));
        }
        match self.parse(cell, self.has_dates()).filter(|_| classify(cell) & CODE == 0) {
            Some(x) if x.is_nan() || x.abs() <= LARGEST_EXACT => Value::Number(x).key(buffer),
            _ => Ok(Some(buffer.hold(normalized(cell)))),
        }
    }
}
