//! Reading a time by a column's [`Spelling`], from text or from a number.

use chrono::NaiveDate;

use super::classify::{ANY_ORDER, DAY_FIRST, INSTANT, MONTH_FIRST};
use super::dates::{self, WrittenTime};
use super::{Spelling, Type, datetime, normalized, quoted};

/// Seconds from 1970 to 1980. Before then, one unit of time is easily taken for another.
pub(crate) const EARLY: f64 = 315_532_800.0;

impl Spelling {
    /// The ways to read an unpadded cell as a date or a time.
    pub(crate) fn written_time(&self, cell: &str) -> Option<WrittenTime> {
        let formatted = self.date_format.as_ref().and_then(|format| format.parse(cell));
        let certain = formatted.or_else(|| datetime::parse(cell.as_bytes()));
        certain.map(WrittenTime::certain).or_else(|| dates::parse(normalized(cell).as_bytes()))
    }

    /// The seconds since 1970 of a cell that is a date, or else since midnight of a time of day.
    pub(crate) fn seconds(&self, cell: &str, is_date: bool) -> Option<f64> {
        let written = self.written_time(cell).filter(|time| (time.kinds & INSTANT != 0) == is_date);
        // Only a column of times of day says what 2:30 is.
        let is_sure = |time: &WrittenTime| self.kind == Type::Time || !time.is_word();
        let time = written.filter(is_sure).and_then(|time| time.read(self.date_order));
        // chrono would read 03-04-24 as a day in the year 3.
        let is_loose = is_date && cell.find('-') == Some(4);
        time.or_else(|| is_loose.then(|| datetime::parse_loosely(cell))?).map(datetime::seconds)
    }

    /// Why a date can't be read, if its order of day and month is the cause.
    pub(crate) fn order_fault(&self, cell: &str) -> Option<String> {
        let kinds = self.written_time(cell)?.kinds & (DAY_FIRST | MONTH_FIRST | ANY_ORDER);
        let cause = match self.date_order {
            None if kinds == ANY_ORDER => "which may be day/month or month/day, and the model was \
                fitted with neither; give it as 2024-03-01, or fit with date_format="
                .into(),
            Some(order) if kinds == order.contradiction() => {
                format!("but the model was fitted with dates as {}", order.name())
                    + "; give it so, or as 2024-03-01"
            }
            _ => return None,
        };
        Some(format!("found {}, {cause}", quoted(cell)))
    }

    /// The seconds since 1970 that a number in a column of times stands for. Its size tells the unit.
    pub(super) fn seconds_of_number(&self, number: f64) -> Result<f64, String> {
        // A model of format 1 takes every number for seconds.
        if self.kind != Type::Utc || !number.is_finite() {
            return Ok(number);
        }
        if let Some(seconds) = self.digits_of_date(number) {
            return Ok(seconds);
        }
        const END_OF_9999: std::ops::Range<f64> = 253_402_214_400.0..253_402_300_800.0;
        let microseconds = match number.abs() {
            ..1e7 if !self.has_early_times && number % 86_400.0 != 0.0 => {
                return Err(format!(
                    "found {number}, which may be a spreadsheet's serial date or a count of days; \
                     give a date such as 2024-03-01, or seconds since 1970"
                ));
            }
            size if size < 1e11 || END_OF_9999.contains(&size) => return Ok(number),
            ..1e14 => number * 1e3,
            ..1e17 => number,
            _ => number / 1e3,
        };
        Ok(datetime::seconds(microseconds.round() as i64))
    }

    /// Reads 20240105, 202401051530 or 20240105153000. As seconds the first would be in 1970, and
    /// never on the hour.
    fn digits_of_date(&self, number: f64) -> Option<f64> {
        let digits = Some(number as u64).filter(|&digits| digits as f64 == number)?;
        let formatted =
            |format: &super::DateFormat| format.parse(itoa::Buffer::new().format(digits));
        if let Some((_, time)) = self.date_format.as_ref().and_then(formatted) {
            return Some(datetime::seconds(time));
        }
        let digits = match digits.checked_ilog10()? + 1 {
            8 => digits * 1_000_000,
            12 if !self.has_early_times => digits * 100,
            14 => digits,
            _ => return None,
        };
        let [year, month, day, hour, minute, second] = [10, 8, 6, 4, 2, 0].map(|place| {
            (digits / 10u64.pow(place) % if place == 10 { 10_000 } else { 100 }) as u32
        });
        let date = NaiveDate::from_ymd_opt(year as i32, month, day);
        let time =
            date.filter(|_| (1800..2200).contains(&year))?.and_hms_opt(hour, minute, second)?;
        Some(time.and_utc().timestamp() as f64)
    }
}
