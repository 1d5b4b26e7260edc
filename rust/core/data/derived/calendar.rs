//! The hour, weekday and day of an instant, and which of them a column has.
//!
//! They are read off the clock of the instant's seconds: that of UTC for a time with a zone, and
//! the time as written for one without.

use std::ops::RangeInclusive;

use chrono::{Datelike, NaiveDate};
use serde::{Deserialize, Serialize};

use super::Part;

const HOUR: i64 = 3_600;
const DAY: i64 = 24 * HOUR;

impl Part {
    /// The values of a calendar part.
    pub(crate) fn values(self) -> Option<RangeInclusive<u32>> {
        match self {
            Self::Hour => Some(0..=23),
            Self::Weekday => Some(0..=6),
            Self::DayOfMonth => Some(1..=31),
            Self::DayOfYear => Some(1..=366),
            Self::Whole | Self::Words | Self::Tags => None,
        }
    }

    /// This calendar part of an instant, unless that is missing or beyond the calendar.
    fn of(self, seconds: f64) -> Option<u32> {
        let seconds = (seconds.abs() < 1e13).then_some(seconds.floor() as i64)?;
        let days = seconds.div_euclid(DAY);
        let date = || NaiveDate::from_epoch_days(days as i32);
        match self {
            Self::Hour => Some((seconds.rem_euclid(DAY) / HOUR) as u32),
            // The first of January 1970 was a Thursday.
            Self::Weekday => Some((days + 3).rem_euclid(7) as u32),
            Self::DayOfMonth => date().map(|date| date.day()),
            Self::DayOfYear => date().map(|date| date.ordinal()),
            Self::Whole | Self::Words | Self::Tags => None,
        }
    }

    /// The seconds from the first value of a calendar part's cycle to its last.
    fn cycle(self) -> f64 {
        let seconds = match self {
            Self::Hour => 23 * HOUR,
            Self::Weekday => 6 * DAY,
            Self::DayOfMonth => 30 * DAY,
            _ => 364 * DAY,
        };
        seconds as f64
    }
}

/// Appends one calendar part of each instant to `out`.
pub(in crate::data) fn fill_calendar(part: Part, instants: &[f64], out: &mut Vec<f64>) {
    out.extend(instants.iter().map(|&seconds| part.of(seconds).map_or(f64::NAN, f64::from)));
}

/// The span of a column's instants, and which calendar parts vary among them.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(in crate::data) struct TimeRange {
    /// The earliest and the latest, if there is any.
    ends: Option<(f64, f64)>,
    /// For each of [`Part::CALENDAR`].
    varies: [bool; 4],
}

impl TimeRange {
    pub(in crate::data) fn extend(&mut self, instants: &[f64]) {
        for &seconds in instants.iter().filter(|seconds| !seconds.is_nan()) {
            let (earliest, latest) = self.ends.unwrap_or((seconds, seconds));
            for (varies, part) in self.varies.iter_mut().zip(Part::CALENDAR) {
                *varies = *varies || part.of(seconds) != part.of(earliest);
            }
            self.ends = Some((earliest.min(seconds), latest.max(seconds)));
        }
    }

    pub(in crate::data) fn merge(&mut self, other: &Self) {
        self.varies.iter_mut().zip(other.varies).for_each(|(own, other)| *own |= other);
        other.ends.into_iter().for_each(|(earliest, latest)| self.extend(&[earliest, latest]));
    }

    /// The parts that vary, and whose whole cycle the instants span. Within a shorter span a part
    /// is a copy of the time itself, and would carry a trend into later rows as if it were a season.
    ///
    /// With `more_to_come`, all that later rows may have: only dates lack the hour.
    pub(super) fn parts(&self, more_to_come: bool) -> impl Iterator<Item = Part> {
        let (earliest, latest) = self.ends.unwrap_or_default();
        let has_clock = [earliest, latest].iter().any(|seconds| seconds % DAY as f64 != 0.0);
        let has = move |&(part, varies): &(Part, bool)| match more_to_come {
            true => varies || has_clock || part != Part::Hour,
            false => varies && latest - earliest >= part.cycle(),
        };
        Part::CALENDAR.into_iter().zip(self.varies).filter(has).map(|(part, _)| part)
    }
}
