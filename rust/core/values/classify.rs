//! The kinds of value that one cell could be, before its column's type is known.

use super::number::{shape, split_sign};
use super::short::Short;
use super::{dates, datetime, normalized};

/// A set of the constants below.
pub(crate) type Kinds = u32;

/// `NA`, `?`, `null`: a missing value among numbers, and a category among words.
pub(crate) const MISSING_WORD: Kinds = 1;
/// `-12`
pub(crate) const INTEGER: Kinds = 1 << 1;
/// `12.0`, as pandas writes the integers of a column with gaps.
pub(crate) const WHOLE: Kinds = 1 << 2;
/// `1 234`, the same in every locale.
pub(crate) const SPACED: Kinds = 1 << 3;
/// `1e-3` or `inf`, the same in every locale.
pub(crate) const REAL: Kinds = 1 << 4;
/// `2.5`, `1,234,567`: a number only if the decimal mark is a point.
pub(crate) const POINT: Kinds = 1 << 5;
/// `2,5`, `1.234.567`: a number only if the decimal mark is a comma.
pub(crate) const COMMA: Kinds = 1 << 6;
/// It comes with [`POINT`] or [`COMMA`] if the number is no integer.
pub(crate) const FRACTION: Kinds = 1 << 7;
/// `1.234`: a fraction or thousands.
pub(crate) const EITHER_POINT: Kinds = 1 << 8;
/// `1,234`: a fraction or thousands.
pub(crate) const EITHER_COMMA: Kinds = 1 << 9;
/// It comes with a number that has leading zeros or is beyond 64 bits.
pub(crate) const CODE: Kinds = 1 << 10;
pub(crate) const BOOLEAN: Kinds = 1 << 11;
pub(crate) const DATE: Kinds = 1 << 12;
pub(crate) const LOCAL_TIME: Kinds = 1 << 13;
pub(crate) const ZONED_TIME: Kinds = 1 << 14;
pub(crate) const TIME_OF_DAY: Kinds = 1 << 15;
/// Both letters and digits.
pub(crate) const MIXED: Kinds = 1 << 16;
/// Anything else.
pub(crate) const WORD: Kinds = 1 << 17;
/// It comes with [`WORD`] for `$12`, `5%`, `(3)` or `3-`.
pub(crate) const UNIT: Kinds = 1 << 18;
/// It comes with `1.10`, which as a category may differ from `1.1`.
pub(crate) const PADDED: Kinds = 1 << 19;
/// It comes with `1.23457E+15`, which is what a spreadsheet leaves of a long id.
pub(crate) const ROUNDED: Kinds = 1 << 20;
/// It comes with a word that starts like a date but is none: `31/02/2024`, `1 May 2024 noon`.
pub(crate) const DATE_LIKE: Kinds = 1 << 21;
/// It comes with a date or time that isn't in ISO 8601, and so do the kinds below.
pub(crate) const NON_ISO: Kinds = 1 << 22;
/// It has the name of a month.
pub(crate) const LETTERED: Kinds = 1 << 23;
/// `17/12/2024`
pub(crate) const DAY_FIRST: Kinds = 1 << 24;
/// `12/17/2024`
pub(crate) const MONTH_FIRST: Kinds = 1 << 25;
/// `03/04/2024`, which is another day in each order.
pub(crate) const ANY_ORDER: Kinds = 1 << 26;
/// `17/12/24`, whose year could also be the first number.
pub(crate) const SHORT_YEAR: Kinds = 1 << 27;
/// `17-Dec-45`, which could be in either century.
pub(crate) const OPEN_CENTURY: Kinds = 1 << 28;
/// It can't be a version or a score, as `2024.3.1` and `13-10-12` can.
pub(crate) const DATE_PROOF: Kinds = 1 << 29;

pub(crate) const NUMBER: Kinds =
    INTEGER | WHOLE | SPACED | REAL | POINT | COMMA | EITHER_POINT | EITHER_COMMA;
/// The kinds that show the decimal mark to be a point.
pub(crate) const POINTS: Kinds = POINT | WHOLE;
pub(crate) const EITHER: Kinds = EITHER_POINT | EITHER_COMMA;
pub(crate) const INSTANT: Kinds = DATE | LOCAL_TIME | ZONED_TIME;
/// The kinds that only come with a date or time, and say how it is written.
pub(crate) const DATE_FORM: Kinds = NON_ISO
    | LETTERED
    | DAY_FIRST
    | MONTH_FIRST
    | ANY_ORDER
    | SHORT_YEAR
    | OPEN_CENTURY
    | DATE_PROOF;

/// [`classify`] for a cell that is a part of `text`, which lets short numbers be read faster.
#[inline(always)]
pub(crate) fn classify_within(cell: &[u8], text: &[u8]) -> Kinds {
    let Some(short) = Short::read(cell, text, b'.') else { return classify_bytes(cell) };
    let when = |holds: bool, kinds: Kinds| Kinds::from(holds) * kinds;
    let code = when(short.starts_with_zero & (short.whole > 1), CODE);
    if short.fraction == 0 {
        return INTEGER | code;
    }
    let either = (short.fraction == 3) & (short.whole <= 3) & !short.starts_with_zero;
    let whole = (short.fraction == 1) & short.ends_with_zero();
    let padded = when((short.fraction > 1) & short.ends_with_zero(), PADDED);
    let point = when(!either & !whole, POINT | FRACTION);
    code | padded | point | when(either, EITHER_POINT) | when(whole, WHOLE)
}

/// The kinds of a cell that isn't empty.
pub(crate) fn classify(cell: &str) -> Kinds {
    classify_bytes(cell.as_bytes())
}

fn classify_bytes(cell: &[u8]) -> Kinds {
    if cell.len() <= 18 && cell.iter().all(u8::is_ascii_digit) {
        return if matches!(cell, [b'0', _, ..]) { INTEGER | CODE } else { INTEGER };
    }
    let cell = cell.trim_ascii();
    if cell.first().is_some_and(u8::is_ascii_alphabetic) {
        return word(cell);
    }
    datetime::parse(cell)
        .map(|(kind, _)| kind)
        .or_else(|| number(cell))
        .unwrap_or_else(|| word(cell))
}

#[inline]
fn number(cell: &[u8]) -> Option<Kinds> {
    let code = |is_code| if is_code { CODE } else { 0 };
    let fraction = |is_fraction| if is_fraction { FRACTION } else { 0 };
    let rounded = |scaled| if scaled && cell.windows(2).any(|w| w == b"E+") { ROUNDED } else { 0 };
    let Some(point) = shape(cell, b'.') else {
        let comma = shape(cell, b',')?;
        let extras = code(comma.code) | rounded(comma.scaled);
        return Some(COMMA | fraction(comma.marked || comma.scaled) | extras);
    };
    // Both readings are possible only with one mark that has three digits after it.
    let three = cell.len().checked_sub(4).is_some_and(|i| matches!(cell[i], b'.' | b','));
    let kinds = if three && !point.scaled && shape(cell, b',').is_some() {
        if point.marked { EITHER_POINT } else { EITHER_COMMA }
    } else if point.marked && !point.grouped && cell.ends_with(b".0") && cell.len() > 2 {
        WHOLE
    } else if point.marked || (point.grouped && cell.contains(&b',')) {
        POINT | fraction(point.marked || point.scaled)
    } else if point.scaled {
        REAL
    } else if point.grouped {
        SPACED
    } else {
        INTEGER
    };
    let padded = point.marked && cell.ends_with(b"0") && !cell.ends_with(b".0");
    Some(kinds | code(point.code) | rounded(point.scaled) | if padded { PADDED } else { 0 })
}

#[inline(never)]
fn word(cell: &[u8]) -> Kinds {
    if cell.iter().any(u8::is_ascii_digit) {
        return if is_code(cell) { MIXED } else { word_with_digits(cell) };
    }
    match cell {
        _ if is_missing_word(cell) => MISSING_WORD,
        _ if boolean(cell).is_some() => BOOLEAN,
        _ if is_any(split_sign(cell).1, &["inf", "infinity"]) => REAL,
        [0x80..=0xff, ..] | [.., 0x80..=0xff] if cell.len() <= 12 => respaced(cell).unwrap_or(WORD),
        _ => WORD,
    }
}

/// The kinds of a cell without its no-break spaces and invisible marks, if it has any.
#[inline(never)]
fn respaced(cell: &[u8]) -> Option<Kinds> {
    // They start with these bytes.
    let has_marks = cell.iter().any(|byte| matches!(byte, 0xc2 | 0xe2 | 0xef));
    let plain = normalized(has_marks.then(|| str::from_utf8(cell))?.ok()?);
    let kinds = || if plain.is_empty() { MISSING_WORD } else { classify(&plain) };
    (plain.as_bytes() != cell).then(kinds)
}

/// Whether a cell with digits is a hash or a code such as `u17`, and no date such as `17DEC24`. Logs have
/// millions of those, and this tells much sooner than the parser of dates.
#[inline]
fn is_code(cell: &[u8]) -> bool {
    let has_month = |at: usize| {
        let name = cell.get(at..at + 3).map(|name| [name[0] | 32, name[1] | 32, name[2] | 32]);
        matches!(name, Some([b'd', b'e', b'c'] | [b'f', b'e', b'b']))
    };
    cell.iter().skip(1).all(u8::is_ascii_hexdigit)
        && cell.iter().any(u8::is_ascii_alphabetic)
        && !has_month(1)
        && !has_month(2)
}

#[inline(never)]
fn word_with_digits(cell: &[u8]) -> Kinds {
    let (is_ascii, text) = (cell.is_ascii(), || String::from_utf8_lossy(cell));
    if cell == b"#DIV/0!" {
        return WORD;
    } else if !is_ascii && let Some(kinds) = respaced(cell) {
        return kinds;
    }
    let date_like = match dates::parse(cell).map_or(0, |time| time.kinds) {
        kinds if kinds & NON_ISO != 0 => return kinds,
        kinds => kinds & DATE_LIKE,
    };
    if cell.iter().any(u8::is_ascii_alphabetic)
        || (!is_ascii && text().chars().any(char::is_alphabetic))
    {
        return MIXED | date_like;
    }
    let bare = text().replace(['$', '€', '£', '¥', '%', '(', ')'], "");
    let is_amount = number(bare.trim().trim_end_matches('-').as_bytes()).is_some();
    WORD | if is_amount { UNIT } else { date_like }
}

#[inline]
fn is_any(cell: &[u8], words: &[&str]) -> bool {
    words.iter().any(|word| cell.eq_ignore_ascii_case(word.as_bytes()))
}

#[inline]
pub(crate) fn is_missing_word(cell: &[u8]) -> bool {
    const WORDS: &[&str] =
        &["", "?", "-", ".", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n"];
    cell.len() <= 4 && is_any(cell, WORDS)
}

pub(crate) fn boolean(cell: &[u8]) -> Option<bool> {
    is_any(cell, &["true", "false"]).then_some(cell.len() == 4)
}
