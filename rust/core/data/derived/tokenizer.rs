//! Splits a text into its terms: words or tags.
//!
//! Saved models depend on these rules. Other rules need a new [`Part`].

use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

use super::Part;
use crate::values::classify::is_missing_word;
use crate::values::normalized;

/// Longer terms are left out. They are links, hashes or whole sentences.
const MAX_TERM_BYTES: usize = 64;
const TAG_SEPARATORS: [char; 4] = ['|', ',', ';', '、'];
/// The punctuation of a sentence, which is no part of the word that it touches.
const PUNCTUATION: &str = ".:!?\"'()[]{}<>*-–—‘’“”«»¿¡。「」『』《》";

/// Holds the folded text, so that splitting allocates nothing once it is warm.
#[derive(Debug, Default)]
pub(in crate::data) struct Tokenizer {
    folded: String,
}

impl Tokenizer {
    /// Calls `visit` with each term of a cell, in NFKC and in lower case. A word like `NA` alone
    /// has none, because some readers make it a missing value.
    pub(in crate::data) fn terms(&mut self, part: Part, cell: &str, visit: &mut dyn FnMut(&str)) {
        let text = self.fold(cell);
        if is_missing_word(text.trim().as_bytes()) {
            return;
        }
        let mut visit = |term: &str| {
            if (1..=MAX_TERM_BYTES).contains(&term.len()) {
                visit(term);
            }
        };
        if part == Part::Tags {
            // A list that Python or JSON wrote has brackets and quotes.
            let is_wrapping = |c: char| c.is_whitespace() || "[]{}\"'".contains(c);
            text.split(TAG_SEPARATORS).for_each(|tag| visit(tag.trim_matches(is_wrapping)));
        } else {
            chunks(text).for_each(|chunk| words(chunk, &mut visit));
        }
    }

    /// Whether a cell has several words that stand apart, or are in a script without spaces.
    /// Codes such as `AB-12` and addresses such as `a@b.org` have not.
    pub(super) fn has_several_words(&mut self, cell: &str) -> bool {
        let is_plain = |byte: u8| byte.is_ascii_graphic() && !b"|,;".contains(&byte);
        if cell.bytes().all(is_plain) {
            return false;
        }
        let text = self.fold(cell);
        let mut end = None;
        chunks(text).nth(1).is_some()
            || (text.unicode_word_indices())
                .any(|(start, word)| end.replace(start + word.len()) == Some(start))
    }

    fn fold(&mut self, cell: &str) -> &str {
        self.folded.clear();
        if cell.is_ascii() {
            self.folded.push_str(cell);
            self.folded.make_ascii_lowercase();
        } else {
            // A category keeps its invisible marks, and a scored cell has lost them, so both drop
            // them here. An apostrophe is typed in two ways.
            let plain = |c| if c == '’' { '\'' } else { c };
            self.folded.extend(normalized(cell).nfkc().map(plain).flat_map(char::to_lowercase));
        }
        &self.folded
    }
}

/// The runs between spaces and the separators of tags.
pub(super) fn chunks(text: &str) -> impl Iterator<Item = &str> {
    let parts = text.split(|c: char| c.is_whitespace() || TAG_SEPARATORS.contains(&c));
    parts.filter(|chunk| !chunk.is_empty())
}

pub(super) fn has_tag_separator(cell: &str) -> bool {
    cell.nfkc().any(|c| TAG_SEPARATORS.contains(&c))
}

/// Visits the words of a chunk by Unicode's rules (UAX #29), and the chunk itself if it is more
/// than one word: `sci-fi`, `c++` or an emoji.
///
/// In Chinese, Japanese or Thai those rules part nearly every letter, so each pair of words that
/// touch is a term too. That needs no dictionary.
fn words(chunk: &str, visit: &mut dyn FnMut(&str)) {
    if chunk.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return visit(chunk);
    }
    let chunk = chunk.trim_matches(|c| PUNCTUATION.contains(c));
    let (mut previous, mut has_pairs) = (None, false);
    for (start, word) in chunk.unicode_word_indices() {
        visit(word);
        let end = start + word.len();
        if let Some((pair_start, _)) = previous.replace((start, end)).filter(|p| p.1 == start) {
            visit(&chunk[pair_start..end]);
            has_pairs = true;
        }
    }
    if !has_pairs && previous != Some((0, chunk.len())) {
        visit(chunk);
    }
}
