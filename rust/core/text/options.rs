//! What a caller can say about a file, where detection would fail or guess.

use super::records::Dialect;
use crate::error::require;
use crate::params::params;
use crate::{Error, Result};

/// A format of text files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Format {
    /// A table with any separator.
    Csv,
    /// Lines of `label index:value ...`.
    Libsvm,
    /// Lines of `label field:index:value ...`.
    Libffm,
}

params! {
    /// How a text file is read. Whatever is `None` is detected.
    pub struct ReadOptions {
        /// The file's format.
        format: Option<Format> = None,
        /// What stands between cells. One space means any run of spaces and tabs.
        separator: Option<String> = None,
        /// Whether the first row names the columns. If not, they are `column_1`, `column_2`, ...
        header: Option<bool> = None,
        /// The number of lines above the table.
        skip_lines: Option<u64> = None,
        /// A label of the WHATWG Encoding Standard, such as `"shift_jis"`.
        encoding: Option<String> = None,
        /// The decimal mark, `"."` or `","`.
        decimal: Option<String> = None,
        /// The character that encloses cells, or `""` if none does.
        quote: String = "\"".into(),
        /// Lines that start with this are skipped, wherever they are.
        comment: String = String::new(),
        /// Cells that stand for a missing value in every column.
        missing: Vec<String> = Vec::new(),
        /// Columns to read as written.
        text: Vec<String> = Vec::new(),
        /// Columns to read as numbers.
        numeric: Vec<String> = Vec::new(),
        /// How dates are written, in the notation of `strftime`, such as `"%d/%m/%Y"`.
        date_format: Option<String> = None,
    }
}

impl ReadOptions {
    pub(super) fn check(&self) -> Result<()> {
        let (quote, decimal) = (&self.quote, self.decimal.as_deref().unwrap_or("."));
        require([".", ","].contains(&decimal), "decimal", format!("{decimal:?}"), r#""." or ",""#)?;
        let is_mark =
            quote.len() < 2 && quote.bytes().all(|b| b.is_ascii_punctuation() && b != b'\\');
        require(is_mark, "quote", format!("{quote:?}"), r#"one punctuation mark, or "" for none"#)?;
        if let Some(separator) = &self.separator {
            let odd = |c| "\r\n".contains(c) || quote.contains(c);
            let expected = r#"text with no line end or quote (" " for runs of spaces)"#;
            let is_plain = !separator.is_empty() && !separator.contains(odd);
            require(is_plain, "separator", format!("{separator:?}"), expected)?;
        }
        match self.text.iter().find(|name| self.numeric.contains(name)) {
            Some(name) => Err(Error::data(format!("column '{name}' is in both text and numeric"))),
            None => Ok(()),
        }
    }

    pub(super) fn dialect(&self, separator: &str) -> Dialect {
        let (separator, quote) = (separator.trim_matches(' ').into(), self.quote.bytes().next());
        Dialect { separator, quote, backslash: false, comment: self.comment.clone() }
    }
}
