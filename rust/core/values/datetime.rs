//! ISO 8601 dates and times, which most logs have. [`dates`](super::dates) reads the other forms.

use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime};

use super::classify::{DATE, Kinds, LOCAL_TIME, TIME_OF_DAY, ZONED_TIME};

/// The kind of a date or time, and its microseconds since 1970 in UTC, or since midnight.
///
/// The digits have fixed places, so this picks them out, and chrono checks and counts the days.
/// chrono's own parser would more than double the time to read a log.
pub(crate) fn parse(cell: &[u8]) -> Option<(Kinds, i64)> {
    if cell.get(2) == Some(&b':') {
        let (time, rest) = clock(cell).filter(|_| cell.len() >= 8)?;
        return rest.is_empty().then_some((TIME_OF_DAY, time));
    }
    let ([year @ .., b'-', m1, m2, b'-', d1, d2], rest) = cell.split_first_chunk::<10>()? else {
        return None;
    };
    let (month, day) = (digits(&[*m1, *m2])?, digits(&[*d1, *d2])?);
    let midnight = midnight(NaiveDate::from_ymd_opt(digits(year)? as i32, month, day)?);
    let (time, zone) = match rest {
        [] => return Some((DATE, midnight)),
        [b'T' | b' ', time @ ..] => clock(time)?,
        _ => return None,
    };
    match zone.trim_ascii_start() {
        [] => Some((LOCAL_TIME, midnight + time)),
        b"Z" | b"UTC" => Some((ZONED_TIME, midnight + time)),
        zone => Some((ZONED_TIME, midnight + time - offset(zone)?)),
    }
}

/// The microseconds from 1970 to the start of a day.
pub(super) fn midnight(date: NaiveDate) -> i64 {
    i64::from(date.to_epoch_days()) * 86_400_000_000
}

/// `+01`, `-0530` or `+05:30`, in microseconds.
pub(super) fn offset(zone: &[u8]) -> Option<i64> {
    let [sign @ (b'+' | b'-'), h1, h2, ref minutes @ ..] = *zone else { return None };
    let minutes = match *minutes {
        [] => digits(&[h1, h2])? * 60,
        [m1, m2] | [b':', m1, m2] => digits(&[h1, h2])? * 60 + digits(&[m1, m2])?,
        _ => return None,
    };
    Some(i64::from(minutes) * if sign == b'+' { 60_000_000 } else { -60_000_000 })
}

/// The same for the looser forms that a column of times also takes, such as `2024-3-1 9:05`.
pub(super) fn parse_loosely(cell: &str) -> Option<i64> {
    let forms =
        ["%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M"];
    let time = (cell.parse::<DateTime<FixedOffset>>().ok().map(|time| time.naive_utc()))
        .or_else(|| forms.iter().find_map(|form| NaiveDateTime::parse_from_str(cell, form).ok()))
        .or_else(|| cell.parse::<NaiveDate>().ok().map(Into::into))?;
    Some(time.and_utc().timestamp_micros())
}

/// Whole seconds and the rest are converted apart, so that an instant is one float in any unit.
pub(crate) fn seconds(microseconds: i64) -> f64 {
    microseconds.div_euclid(1_000_000) as f64 + microseconds.rem_euclid(1_000_000) as f64 / 1e6
}

/// `HH:MM`, `HH:MM:SS` or `HH:MM:SS.fff` in microseconds, and what follows it.
fn clock(text: &[u8]) -> Option<(i64, &[u8])> {
    let [h1, h2, b':', m1, m2, rest @ ..] = text else { return None };
    let (second, (fraction, rest)) = match rest {
        [b':', s1, s2, b'.', rest @ ..] => ([*s1, *s2], super::number::split_digits(rest)),
        [b':', s1, s2, rest @ ..] => ([*s1, *s2], (&[][..], rest)),
        _ => (*b"00", (&[][..], rest)),
    };
    let micro = microseconds(fraction)?;
    let (hour, minute) = (digits(&[*h1, *h2])?, digits(&[*m1, *m2])?);
    let second = digits(&second).filter(|&second| hour < 24 && minute < 60 && second < 60)?;
    Some((i64::from((hour * 60 + minute) * 60 + second) * 1_000_000 + i64::from(micro), rest))
}

/// The digits after a second's decimal mark, in microseconds.
pub(super) fn microseconds(fraction: &[u8]) -> Option<u32> {
    let kept = fraction.len().min(6);
    Some(digits(&fraction[..kept])? * 10u32.pow(6 - kept as u32))
}

pub(super) fn digits(text: &[u8]) -> Option<u32> {
    text.iter().try_fold(0, |n, &byte| Some(n * 10 + char::from(byte).to_digit(10)?))
}
