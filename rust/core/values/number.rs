//! Numbers as locales write them: `-1234.5`, `1,234.5`, `1.234,5`, `1 234,5`, `1e-3`.

/// How a number is written, given its decimal mark.
#[derive(Clone, Copy, Default)]
pub(crate) struct Shape {
    /// It has thousands marks.
    pub(crate) grouped: bool,
    /// It has a decimal mark.
    pub(crate) marked: bool,
    /// It has an exponent.
    pub(crate) scaled: bool,
    /// It has leading zeros, or is an integer beyond 64 bits: a code, not an amount.
    pub(crate) code: bool,
}

/// Space, no-break space, narrow no-break space, and two apostrophes; then the point and the comma.
const GROUP_MARKS: [&str; 7] = [" ", "\u{a0}", "\u{202f}", "'", "\u{2019}", ".", ","];

#[inline]
pub(crate) fn split_sign(cell: &[u8]) -> (bool, &[u8]) {
    match cell {
        [b'-', rest @ ..] | [0xe2, 0x88, 0x92, rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        _ => (false, cell),
    }
}

#[inline]
fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().position(|byte| !byte.is_ascii_digit()).unwrap_or(text.len()))
}

/// The shape of `cell`, if it is a number whose decimal mark is `decimal`.
#[inline]
pub(crate) fn shape(cell: &[u8], decimal: u8) -> Option<Shape> {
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
    shape.code |= digits > 18 && !shape.marked && !shape.scaled && integer(cell).is_none();
    (digits > 0 && rest.is_empty()).then_some(shape)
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

/// The value of a cell that has the shape of an integer, unless it is beyond 64 bits.
#[inline]
pub(crate) fn integer(cell: &[u8]) -> Option<i64> {
    let (negative, text) = split_sign(cell);
    // Counting down reaches i64::MIN.
    let mut digits = text.iter().filter(|byte| byte.is_ascii_digit());
    let below = digits.try_fold(0i64, |n, d| n.checked_mul(10)?.checked_sub((d - b'0').into()))?;
    if negative { Some(below) } else { below.checked_neg() }
}

/// The value of a cell that is a number or an infinity, correctly rounded.
#[inline]
pub(crate) fn float(cell: &[u8], decimal: u8) -> Option<f64> {
    const POWERS: [f64; 16] =
        [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];
    let (negative, text) = split_sign(cell);
    // Up to 15 digits and their power of ten are exact, so one division rounds correctly.
    let (mut mantissa, mut mark) = (0i64, None);
    let short = text.len() <= 15
        && text.iter().enumerate().all(|(i, &byte)| {
            if byte.is_ascii_digit() {
                mantissa = mantissa * 10 + i64::from(byte - b'0');
                true
            } else {
                byte == decimal && mark.replace(i).is_none()
            }
        });
    if short && text.len() > usize::from(mark.is_some()) {
        let size = mantissa as f64 / POWERS[mark.map_or(0, |i| text.len() - 1 - i)];
        return Some(if negative { -size } else { size });
    }
    long_float(cell, decimal)
}

fn long_float(cell: &[u8], decimal: u8) -> Option<f64> {
    let text = std::str::from_utf8(cell).ok()?;
    let has_digit = || cell.iter().any(u8::is_ascii_digit);
    if let Some(value) = (decimal == b'.' || !has_digit()).then(|| text.parse().ok()).flatten() {
        return Some(value);
    }
    shape(cell, decimal)?;
    let plain = text.chars().filter_map(|letter| match letter {
        '0'..='9' | 'e' | 'E' | '-' => Some(letter),
        '\u{2212}' => Some('-'),
        _ => (letter == decimal as char).then_some('.'),
    });
    plain.collect::<String>().parse().ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::{float, integer};

    #[test]
    fn locales_agree() {
        for cell in ["-1,234.5", "-1 234.5", "\u{2212}1'234.5", "-1.2345e3", "-12345E-1"] {
            assert_eq!(float(cell.as_bytes(), b'.'), Some(-1234.5), "{cell}");
        }
        for cell in ["1.234,5", "1\u{a0}234,5", "+1234,5", "1,2345E+03"] {
            assert_eq!(float(cell.as_bytes(), b','), Some(1234.5), "{cell}");
        }
        for cell in ["", ".", "-", "1,23", "1,2345", "0,123", "1.2.3", "1e", "e5", "1 2"] {
            assert_eq!(float(cell.as_bytes(), b'.'), None, "{cell}");
        }
    }

    proptest! {
        #[test]
        fn values_agree_with_the_standard_parser(
            real in "-?[0-9]{1,12}(\\.[0-9]{0,12})?",
            whole in "-?[0-9]{1,20}",
        ) {
            prop_assert_eq!(float(real.as_bytes(), b'.'), real.parse().ok());
            prop_assert_eq!(float(real.replace('.', ",").as_bytes(), b','), real.parse().ok());
            prop_assert_eq!(integer(whole.as_bytes()), whole.parse().ok());
        }
    }
}
