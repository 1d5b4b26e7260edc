//! The user's own format of dates, in the notation of `strftime`.

use chrono::NaiveTime;
use chrono::format::{Item, Numeric, Parsed, StrftimeItems};
use serde::{Deserialize, Serialize};

use super::classify::{DATE, DATE_PROOF, Kinds, LOCAL_TIME, NON_ISO, TIME_OF_DAY, ZONED_TIME};
use super::dates::DateOrder;
use super::{datetime, quoted};
use crate::{Error, Result};

/// A checked format. It is saved as its text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct DateFormat {
    text: String,
    items: Vec<Item<'static>>,
}

impl TryFrom<String> for DateFormat {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        let items = StrftimeItems::new(&text).parse_to_owned().unwrap_or_default();
        let format = Self { text, items };
        let years = [Numeric::Year, Numeric::YearMod100, Numeric::IsoYear];
        if format.position(&years).or(format.position(&[Numeric::Hour, Numeric::Hour12])).is_none()
        {
            let expected = r#"a strftime format with a year or an hour, such as "%d/%m/%Y""#;
            return Err(Error::parameter("date_format", quoted(&format.text), expected));
        }
        Ok(format)
    }
}

impl From<DateFormat> for String {
    fn from(format: DateFormat) -> Self {
        format.text
    }
}

impl DateFormat {
    pub(crate) fn of(option: &Option<String>) -> Result<Option<Self>> {
        option.clone().map(Self::try_from).transpose()
    }

    fn position(&self, parts: &[Numeric]) -> Option<usize> {
        self.items.iter().position(|item| matches!(item, Item::Numeric(n, _) if parts.contains(n)))
    }

    /// The order of its day and month, which also holds for dates that differ from it in other ways.
    pub(crate) fn order(&self) -> Option<DateOrder> {
        let (day, month) = (self.position(&[Numeric::Day])?, self.position(&[Numeric::Month])?);
        let order = if day < month { DateOrder::DayFirst } else { DateOrder::MonthFirst };
        let year = self.position(&[Numeric::Year, Numeric::YearMod100]);
        year.is_none_or(|year| year > day).then_some(order)
    }

    /// The kinds of a cell that has this format, and its microseconds since 1970 or since midnight.
    pub(crate) fn parse(&self, cell: &str) -> Option<(Kinds, i64)> {
        // chrono takes 2411 for the digits of 2024-01-01, and 24 for the year 24.
        let is_digits = cell.bytes().all(|byte| byte.is_ascii_digit());
        let mut parts = Some(Parsed::new()).filter(|_| !is_digits || cell.len() >= 6)?;
        chrono::format::parse(&mut parts, cell, self.items.iter()).ok()?;
        if parts.year().is_some_and(|year| !matches!(year, 1000..=2199 | 2999 | 9999)) {
            return None;
        }
        // A part that the format lacks is the first of its kind, as in Python's `strptime`.
        let has_time = parts.hour_mod_12().is_some();
        if has_time && parts.minute().is_none() {
            parts.set_minute(0).ok()?;
        }
        let clock = if has_time { parts.to_naive_time().ok()? } else { NaiveTime::MIN };
        let time = (clock - NaiveTime::MIN).num_microseconds()?;
        if parts.year().or(parts.year_mod_100()).or(parts.isoyear()).is_none() {
            return Some((TIME_OF_DAY | NON_ISO | DATE_PROOF, time));
        }
        if parts.month().is_some() && parts.day().is_none() {
            parts.set_day(1).ok()?;
        }
        let date = parts.to_naive_date().ok()?;
        let kind = match parts.offset() {
            _ if !has_time => DATE,
            None => LOCAL_TIME,
            _ => ZONED_TIME,
        };
        let offset = i64::from(parts.offset().unwrap_or(0)) * 1_000_000;
        Some((kind | NON_ISO | DATE_PROOF, datetime::midnight(date) + time - offset))
    }
}
