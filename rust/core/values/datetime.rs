//! ISO 8601 dates and times. No other order of day and month can be read without guessing.

use chrono::NaiveDate;

pub(crate) const DAY: i64 = 86_400_000_000;

/// Microseconds since 1970 in UTC, or for a time of day since midnight.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Timestamp {
    Date(i64),
    Local(i64),
    Zoned(i64),
    Time(i64),
}

impl Timestamp {
    pub(crate) fn parse(cell: &[u8]) -> Option<Self> {
        if cell.get(2) == Some(&b':') {
            let (time, rest) = clock(cell).filter(|_| cell.len() >= 8)?;
            return rest.is_empty().then_some(Self::Time(time));
        }
        let ([year @ .., b'-', m1, m2, b'-', d1, d2], rest) = cell.split_first_chunk::<10>()?
        else {
            return None;
        };
        let [year, month, day] = [digits(year)?, digits(&[*m1, *m2])?, digits(&[*d1, *d2])?];
        let date = NaiveDate::from_ymd_opt(year as i32, month as u32, day as u32)?;
        let midnight = i64::from(date.to_epoch_days()) * DAY;
        let (time, zone) = match rest {
            [] => return Some(Self::Date(midnight)),
            [b'T' | b' ', time @ ..] => clock(time)?,
            _ => return None,
        };
        let (sign, minutes) = match *zone.trim_ascii_start() {
            [] => return Some(Self::Local(midnight + time)),
            [b'Z'] | [b'U', b'T', b'C'] => (b'+', 0),
            [sign, h1, h2] => (sign, digits(&[h1, h2])? * 60),
            [sign, h1, h2, m1, m2] | [sign, h1, h2, b':', m1, m2] => {
                (sign, digits(&[h1, h2])? * 60 + digits(&[m1, m2])?)
            }
            _ => return None,
        };
        match sign {
            b'+' => Some(Self::Zoned(midnight + time - minutes * 60_000_000)),
            b'-' => Some(Self::Zoned(midnight + time + minutes * 60_000_000)),
            _ => None,
        }
    }

    pub(crate) fn microseconds(self) -> i64 {
        let (Self::Date(t) | Self::Local(t) | Self::Zoned(t) | Self::Time(t)) = self;
        t
    }
}

/// `HH:MM`, `HH:MM:SS` or `HH:MM:SS.fff` in microseconds, and what follows it.
fn clock(text: &[u8]) -> Option<(i64, &[u8])> {
    let [h1, h2, b':', m1, m2, rest @ ..] = text else { return None };
    let hours = digits(&[*h1, *h2]).filter(|&n| n < 24)?;
    let minutes = hours * 60 + digits(&[*m1, *m2]).filter(|&n| n < 60)?;
    let [b':', s1, s2, rest @ ..] = rest else { return Some((minutes * 60_000_000, rest)) };
    let time = (minutes * 60 + digits(&[*s1, *s2]).filter(|&n| n < 60)?) * 1_000_000;
    let [b'.', rest @ ..] = rest else { return Some((time, rest)) };
    let length = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let kept = length.min(6);
    Some((time + digits(&rest[..kept])? * 10i64.pow(6 - kept as u32), &rest[length..]))
}

fn digits(text: &[u8]) -> Option<i64> {
    text.iter().try_fold(0, |n, byte| byte.is_ascii_digit().then(|| n * 10 + (byte - b'0') as i64))
}
