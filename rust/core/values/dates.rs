//! Dates and times as people and spreadsheets write them: `17 Dec 2024`, `Tue, Dec 17, 2024 3:05 PM`,
//! `2024/12/17`, `17.12.24`.
//!
//! chrono parses one known format at a time, and these are hundreds. So a cell is split into its
//! parts here, and chrono reads the names, checks the parts and counts the days.

use chrono::{Datelike, Month, NaiveDate, Weekday};
use serde::{Deserialize, Serialize};

use super::classify::*;
use super::datetime::{self, digits};
use super::number::split_digits;

/// Which comes first in a date like `03/04/2024`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum DateOrder {
    DayFirst,
    MonthFirst,
}

impl DateOrder {
    /// The order that cells of these kinds show, unless they show none or both.
    pub(crate) fn shown_by(kinds: Kinds) -> Option<Self> {
        match kinds & (DAY_FIRST | MONTH_FIRST) {
            DAY_FIRST => Some(Self::DayFirst),
            MONTH_FIRST => Some(Self::MonthFirst),
            _ => None,
        }
    }

    /// The kind of the cells that can't be read in this order.
    pub(crate) fn contradiction(self) -> Kinds {
        if self == Self::DayFirst { MONTH_FIRST } else { DAY_FIRST }
    }

    pub(crate) fn name(self) -> &'static str {
        if self == Self::DayFirst { "day/month" } else { "month/day" }
    }
}

/// A cell that starts like a date, or is a time of day.
#[derive(Clone, Copy, Debug)]
pub(crate) struct WrittenTime {
    pub kinds: Kinds,
    /// Its microseconds since 1970 or since midnight, read day first and read month first.
    readings: [Option<i64>; 2],
    /// The first and the last number of the date, as written.
    pub outer: [u32; 2],
}

impl WrittenTime {
    /// One that can be read in one way only.
    pub(super) fn certain((kinds, time): (Kinds, i64)) -> Self {
        Self { kinds, readings: [Some(time); 2], outer: [0; 2] }
    }

    pub(super) fn is_word(&self) -> bool {
        self.kinds & WORD != 0
    }

    /// Its microseconds, unless it contradicts `order`, or needs one and has none.
    pub(crate) fn read(&self, order: Option<DateOrder>) -> Option<i64> {
        match order {
            Some(order) => self.readings[order as usize],
            None => self.readings[0].or(self.readings[1]).filter(|_| self.kinds & ANY_ORDER == 0),
        }
    }
}

/// What is left to read of a cell.
#[derive(Clone, Copy)]
struct Cursor<'a>(&'a [u8]);

/// A number and its count of digits.
type Number = (u32, usize);

impl<'a> Cursor<'a> {
    /// Runs `read`, and stays in place if that fails.
    fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        read(&mut ahead).inspect(|_| *self = ahead)
    }

    fn take(&mut self, text: &str) -> bool {
        let found = self.0.split_at_checked(text.len());
        let found = found.filter(|(start, _)| start.eq_ignore_ascii_case(text.as_bytes()));
        found.inspect(|(_, rest)| self.0 = rest).is_some()
    }

    fn take_while(&mut self, wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
        let taken;
        (taken, self.0) = self.0.split_at(self.0.iter().take_while(|byte| wanted(byte)).count());
        taken
    }

    fn gap(&mut self) -> &'a [u8] {
        self.take_while(|byte| b" ,./-".contains(byte))
    }

    fn number(&mut self) -> Option<Number> {
        let run = self.take_while(u8::is_ascii_digit);
        Some((digits(Some(run).filter(|run| (1..=4).contains(&run.len()))?)?, run.len()))
    }

    /// A number that may end as `1st` does.
    fn ordinal(&mut self) -> Option<Number> {
        self.number().inspect(|_| _ = ["st", "nd", "rd", "th"].iter().any(|end| self.take(end)))
    }

    /// The name of a month or a weekday, in full or cut to three letters or more.
    fn name<T: std::str::FromStr>(&mut self) -> Option<T> {
        self.attempt(|cursor| {
            let word = str::from_utf8(cursor.take_while(u8::is_ascii_alphabetic)).ok()?;
            let is_cut =
                ["sept", "tues", "thur", "thurs"].map(|cut| word.eq_ignore_ascii_case(cut));
            if is_cut.contains(&true) { &word[..3] } else { word }.parse().ok()
        })
    }

    /// `15:05`, `3:05:10.5 PM` or `3 pm` in microseconds, and whether it has seconds or AM or PM.
    fn clock(&mut self) -> Option<(i64, bool)> {
        let (mut hour, _) = self.number().filter(|&(_, length)| length <= 2)?;
        let mut sixtieths = || {
            self.attempt(|cursor| {
                let part = cursor.take(":").then(|| cursor.number())??;
                (part.0 < 60 && part.1 == 2).then_some(part.0)
            })
        };
        let (minute, second, mut micro) = (sixtieths(), sixtieths(), 0);
        if let (Some(_), [b'.' | b',', rest @ ..]) = (second, self.0) {
            let fraction;
            (fraction, self.0) = split_digits(rest);
            micro = datetime::microseconds(fraction)?;
        }
        let half = self.attempt(|cursor| {
            cursor.take(" ");
            let halves = ["am", "pm", "a.m.", "p.m."].iter().position(|half| cursor.take(half));
            halves.map(|at| at as u32 % 2)
        });
        if let Some(half) = half {
            hour = (hour <= 12).then_some(hour % 12 + 12 * half)?;
        }
        let seconds = (hour * 60 + minute.or(half.map(|_| 0))?) * 60 + second.unwrap_or(0);
        let time = i64::from(seconds) * 1_000_000 + i64::from(micro);
        (hour < 24).then_some((time, second.is_some() || half.is_some()))
    }

    /// `Z`, `GMT`, `+01:00` or `UTC-0500`, as microseconds ahead of UTC.
    fn zone(&mut self) -> Option<i64> {
        self.take(" ");
        let is_named = ["z", "utc", "gmt"].iter().any(|name| self.take(name));
        match self.take_while(|byte| b"+-:0123456789".contains(byte)) {
            [] => is_named.then_some(0),
            offset => datetime::offset(offset),
        }
    }

    /// A time after a date, counted from midnight in UTC, and the kind that it gives the cell.
    fn time(&mut self) -> Option<(Kinds, i64)> {
        let gap = self.take_while(|byte| b" ,:_-Tat".contains(byte));
        let (time, _) = self.clock().filter(|_| !gap.is_empty())?;
        Some(self.attempt(Self::zone).map_or((LOCAL_TIME, time), |zone| (ZONED_TIME, time - zone)))
    }
}

/// The parts of a date. If their order is open, `day` is the first and `month` the second.
struct Parts {
    year: Number,
    month: u32,
    day: u32,
    is_order_open: bool,
    kinds: Kinds,
}

impl Parts {
    fn named(year: Number, month: Month, day: u32) -> Self {
        let (month, kinds) = (month.number_from_month(), LETTERED | DATE_PROOF);
        Self { year, month, day, is_order_open: false, kinds }
    }

    /// Reads a date, and a time that stands before its year, as in `Dec 17 15:05:00 2024`.
    fn read(cursor: &mut Cursor<'_>, time: &mut Option<(Kinds, i64)>) -> Option<Self> {
        if let Some(month) = cursor.name() {
            let (_, (day, _)) = (cursor.gap(), cursor.ordinal()?);
            *time = cursor.attempt(Cursor::time);
            let (_, year) = (cursor.gap(), cursor.number()?);
            return Some(Self::named(year, month, day));
        }
        let (first, mark) = (cursor.ordinal()?, cursor.gap());
        cursor.take("of ");
        if let Some(month) = cursor.name() {
            let (_, last) = (cursor.gap(), cursor.number()?);
            let (year, day) = if first.1 == 4 { (first, last.0) } else { (last, first.0) };
            return Some(Self::named(year, month, day));
        }
        let (second, again, last) = (cursor.number()?, cursor.gap(), cursor.number()?);
        if mark != again || !matches!(mark, b"/" | b"." | b"-" | b". ") || second.1 > 2 {
            return None;
        }
        // Versions and scores have points and hyphens too, but no leading zeros.
        let is_padded = [first, second, last].iter().any(|&(n, length)| n < 10 && length == 2);
        let proof = |holds: bool| if holds || is_padded || mark == b"/" { DATE_PROOF } else { 0 };
        let (year, day, is_order_open, kinds) = match (first.1, last.1) {
            (4, 1 | 2) => (first, last.0, false, proof(mark == b"-")),
            (1 | 2, 4) => (last, first.0, true, proof(true)),
            (1 | 2, 2) if mark == b"/" || (first.1, second.1) == (2, 2) => {
                (last, first.0, true, SHORT_YEAR | proof(false))
            }
            _ => return None,
        };
        Some(Self { year, month: second.0, day, is_order_open, kinds })
    }

    /// The year in full. POSIX puts 30 to 68 in this century, and spreadsheets in the last.
    fn full_year(&self) -> Option<(i32, Kinds)> {
        match (self.year.0 as i32, self.year.1) {
            (year @ (1700..=2199 | 2999 | 9999), 4) => Some((year, 0)),
            (year @ ..30, 2) => Some((2000 + year, 0)),
            (year @ ..69, 2) => Some((2000 + year, OPEN_CENTURY)),
            (year, 2) => Some((1900 + year, 0)),
            _ => None,
        }
    }
}

/// Reads an unpadded cell that isn't in ISO 8601. If it only starts like a date, or names a day
/// that doesn't exist, it has the kind [`DATE_LIKE`] and no reading.
pub(crate) fn parse(cell: &[u8]) -> Option<WrittenTime> {
    let mut cursor = Cursor(Some(cell).filter(|cell| (3..=64).contains(&cell.len()))?);
    let whole_clock = |cursor: &mut Cursor<'_>| cursor.clock().filter(|_| cursor.0.is_empty());
    if let Some((time, is_certain)) = cursor.attempt(whole_clock) {
        // 2:30 could as well be minutes and seconds, or a score.
        let kinds = if is_certain { TIME_OF_DAY | NON_ISO | DATE_PROOF } else { WORD };
        return Some(WrittenTime::certain((kinds, time)));
    }
    let (weekday, mut time) = (cursor.name::<Weekday>().inspect(|_| _ = cursor.gap()), None);
    let parts = Parts::read(&mut cursor, &mut time)?;
    let (year, century) = parts.full_year()?;
    let (kind, time) = time.or_else(|| cursor.attempt(Cursor::time)).unwrap_or((DATE, 0));
    let reading = |month, day| {
        let date = NaiveDate::from_ymd_opt(year, month, day).filter(|_| cursor.0.is_empty())?;
        weekday.is_none_or(|day| day == date.weekday()).then(|| datetime::midnight(date) + time)
    };
    let first = reading(parts.month, parts.day);
    let second = if parts.is_order_open { reading(parts.day, parts.month) } else { first };
    let kinds = kind | NON_ISO | century | parts.kinds;
    let kinds = match (first, second) {
        (None, None) if parts.kinds & SHORT_YEAR != 0 => return None,
        (None, None) => DATE_LIKE,
        (Some(_), None) => kinds | DAY_FIRST,
        (None, Some(_)) => kinds | MONTH_FIRST,
        _ if first != second => kinds | ANY_ORDER,
        _ => kinds,
    };
    Some(WrittenTime { kinds, readings: [first, second], outer: [parts.day, parts.year.0] })
}
