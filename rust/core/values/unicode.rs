//! Text that looks the same and is encoded differently.

use std::borrow::Cow;

use unicode_normalization::{UnicodeNormalization, is_nfc};

/// A no-break space, a thin one, or another that isn't ASCII.
fn is_other_space(letter: char) -> bool {
    !letter.is_ascii() && letter.is_whitespace()
}

/// A soft hyphen, a zero-width space, a mark of direction or of byte order. The joiners aren't
/// among them, since they change words in Persian and Hindi, and emoji.
fn is_invisible(letter: char) -> bool {
    matches!(letter, '\u{ad}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2060}' | '\u{feff}')
        || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// A cell without the spaces, tabs and invisible marks around it, which never count.
#[inline]
pub(crate) fn unpadded(cell: &str) -> &str {
    cell.trim_matches(|letter| match letter {
        ' ' | '\t' => true,
        _ => !letter.is_ascii() && (is_other_space(letter) || is_invisible(letter)),
    })
}

/// A cell as it is compared: unpadded, in NFC, with plain spaces and without invisible marks.
#[inline]
pub(crate) fn normalized(cell: &str) -> Cow<'_, str> {
    let cell = unpadded(cell);
    if cell.is_ascii() { cell.into() } else { normalized_beyond_ascii(cell) }
}

fn normalized_beyond_ascii(cell: &str) -> Cow<'_, str> {
    if !cell.contains(|letter| is_other_space(letter) || is_invisible(letter)) && is_nfc(cell) {
        return cell.into();
    }
    let visible = cell.chars().filter(|&letter| !is_invisible(letter));
    visible.map(|letter| if is_other_space(letter) { ' ' } else { letter }).nfc().collect()
}
