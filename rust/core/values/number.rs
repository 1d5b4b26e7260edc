//! Numbers as locales write them: `-1234.5`, `1,234.5`, `1.234,5`, `1 234,5`, `1e-3`.

use arrayvec::ArrayString;

/// How a number is written, given its decimal mark.
#[derive(Clone, Copy, Default)]
pub(super) struct Shape {
    /// It has thousands marks.
    pub grouped: bool,
    /// It has a decimal mark.
    pub marked: bool,
    /// It has an exponent.
    pub scaled: bool,
    /// It has leading zeros, or is an integer beyond 64 bits: a code, not an amount.
    pub code: bool,
}

/// Space, no-break space, narrow no-break space, and two apostrophes; then the point and the comma.
const GROUP_MARKS: [&str; 7] = [" ", "\u{a0}", "\u{202f}", "'", "\u{2019}", ".", ","];

#[inline]
pub(super) fn split_sign(cell: &[u8]) -> (bool, &[u8]) {
    match cell {
        [b'-', rest @ ..] | [0xe2, 0x88, 0x92, rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        _ => (false, cell),
    }
}

#[inline]
pub(super) fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().position(|byte| !byte.is_ascii_digit()).unwrap_or(text.len()))
}

/// The shape of `cell`, if it is a number whose decimal mark is `decimal`.
#[inline]
pub(super) fn shape(cell: &[u8], decimal: u8) -> Option<Shape> {
    let (whole, mut rest) = split_digits(split_sign(cell).1);
    let mut digits = whole.len();
    let mut shape = Shape { code: digits > 1 && whole[0] == b'0', ..Shape::default() };
    if rest.first().is_some_and(|&byte| byte != decimal && byte | 32 != b'e') {
        if !(1..=3).contains(&digits) || whole[0] == b'0' {
            return None;
        }
        (digits, rest) = groups(digits, rest)?;
        shape.grouped = true;
    }
    if let Some(after) = rest.strip_prefix(&[decimal]) {
        let fraction;
        (fraction, rest) = split_digits(after);
        digits += fraction.len();
        shape.marked = true;
    }
    if let [b'e' | b'E', after @ ..] = rest {
        let exponent;
        (exponent, rest) = split_digits(split_sign(after).1);
        shape.scaled = true;
        if exponent.is_empty() {
            return None;
        }
    }
    shape.code |= digits > 18 && !shape.marked && !shape.scaled && overflows(cell);
    (digits > 0 && rest.is_empty()).then_some(shape)
}

fn overflows(integer: &[u8]) -> bool {
    let digits = integer.iter().filter(|byte| byte.is_ascii_digit());
    let size = digits.fold(0u64, |n, d| n.saturating_mul(10).saturating_add((d - b'0').into()));
    size > i64::MAX as u64 + u64::from(split_sign(integer).0)
}

/// Skips groups of three digits (or of two, as in `12,34,567`), adding them to `digits`.
fn groups(mut digits: usize, mut rest: &[u8]) -> Option<(usize, &[u8])> {
    let mark = GROUP_MARKS.iter().find(|mark| rest.starts_with(mark.as_bytes()))?;
    let mut group: &[u8] = &[];
    while let Some(after) = rest.strip_prefix(mark.as_bytes()) {
        (group, rest) = split_digits(after);
        digits += group.len();
        if group.len() != 3 && !(group.len() == 2 && *mark == ",") {
            return None;
        }
    }
    (group.len() == 3).then_some((digits, rest))
}

/// `cell` as the standard parsers read it: no thousands marks, a decimal point and an ASCII minus.
pub(super) fn plain(cell: &str, decimal: u8) -> Option<ArrayString<128>> {
    shape(cell.as_bytes(), decimal)?;
    let mut text = ArrayString::new();
    let mut kept = cell.chars().filter_map(|letter| match letter {
        '0'..='9' | 'e' | 'E' | '-' | '+' => Some(letter),
        '\u{2212}' => Some('-'),
        _ => (letter == char::from(decimal)).then_some('.'),
    });
    kept.all(|letter| text.try_push(letter).is_ok()).then_some(text)
}

/// The value of a number, an infinity or `nan`, correctly rounded.
pub(crate) fn float(cell: &str, decimal: u8) -> Option<f64> {
    let standard = (decimal == b'.').then(|| cell.parse().ok()).flatten();
    standard.or_else(|| plain(cell, decimal)?.parse().ok())
}
