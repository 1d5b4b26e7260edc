//! The libsvm format, `label index:value ...`, and libffm's, `label field:index:value ...`.
//!
//! `#` starts a comment, `qid:7` is skipped, and a line may leave its label out.

use super::blocks::Block;
use super::header::is_digits;
use super::marks::Marks;
use super::sample::SAMPLE_ROWS;
use super::{Format, line_error};
use crate::values::classify::{DATE, classify};
use crate::values::short::Short;
use crate::values::{number, quoted};
use crate::{Error, Result};

/// Compressed sparse rows, with the indices as the file has them.
#[derive(Debug, Default)]
pub struct SparseRows {
    /// Row `i` is `starts[i]..starts[i + 1]` of `indices`, `values` and `fields`.
    pub starts: Vec<i64>,
    /// Feature indices.
    pub indices: Vec<i64>,
    /// Feature values.
    pub values: Vec<f64>,
    /// `None` for libsvm.
    pub fields: Option<Vec<i64>>,
    /// Each row's label; NaN where it has none.
    pub labels: Vec<f64>,
}

/// The format that most of the first lines have.
pub(super) fn detect_format(head: &str, name: &str) -> Result<Format> {
    let lines = head.split(['\n', '\r']).map(|line| line.split('#').next().unwrap_or("").trim());
    // A row with no features is a label alone, which shows nothing.
    let lines: Vec<&str> = lines.filter(|line| !line.is_empty()).take(SAMPLE_ROWS).collect();
    let rows = lines.iter().filter(|line| line.parse::<f64>().is_err());
    let features: Vec<Vec<&str>> = rows.map(|line| first_features(line)).collect();
    let suffix =
        name.rsplit('/').next().and_then(|file| file.split_once('.')).unwrap_or_default().1;
    for (format, colons, short) in [(Format::Libsvm, 1, "svm"), (Format::Libffm, 2, "ffm")] {
        let fits =
            |found: &&Vec<&str>| found.first().is_some_and(|f| f.matches(':').count() == colons);
        let is_clock = |found: &Vec<&str>| {
            let parts = || found[0].split(':');
            (found.len() == 1 || colons == 2)
                && parts().all(|p| p.len() == 2)
                && parts().skip(1).all(|p| p < "60")
        };
        let named = suffix.to_lowercase().contains(short);
        if 2 * features.iter().filter(fits).count() > features.len()
            && (named || !features.iter().filter(fits).all(is_clock))
        {
            return Ok(format);
        }
    }
    let start: String = head.chars().filter(|c| !c.is_whitespace()).take(9).collect();
    let starts = |marks: &[&str]| marks.iter().any(|mark| start.to_lowercase().starts_with(mark));
    let other = if starts(&["{\"", "[{\"", "<?xml", "<!doctype", "<html"]) {
        "JSON, XML or HTML, not a table"
    } else if lines.iter().any(|line| line.to_lowercase().starts_with("@attribute")) {
        "in Weka's ARFF format"
    } else {
        return Ok(Format::Csv);
    };
    Err(Error::data(format!("{name} is {other}; convert it to CSV or Parquet")))
}

/// A line's first two features, or none if it doesn't start as a sparse row does.
fn first_features(line: &str) -> Vec<&str> {
    let mut tokens = line.split_whitespace().peekable();
    tokens.next_if(|label| {
        label.bytes().all(|byte| b"-+.,0123456789eE".contains(&byte)) && classify(label) & DATE == 0
    });
    let found: Vec<&str> = tokens.filter(|token| !token.starts_with("qid:")).take(2).collect();
    let is_feature = |token: &&str| {
        let (indices, value) = token.rsplit_once(':').unwrap_or_default();
        indices.split(':').all(is_digits) && value.parse::<f64>().is_ok()
    };
    if found.iter().all(is_feature) { found } else { Vec::new() }
}

impl SparseRows {
    pub(super) fn parse(block: &Block, name: &str, format: Format) -> Result<Self> {
        let (text, bytes) = (&block.text, block.text.as_bytes());
        let fields = (format == Format::Libffm).then(Vec::new);
        let mut rows = Self { starts: vec![0], fields, ..Self::default() };
        let (mut ends, mut line_ends) =
            (Marks::new(bytes, *b" \t\n\r#"), Marks::new(bytes, *b"\n\r"));
        let (mut start, mut line) = (0, block.line);
        while start <= text.len() {
            let mut end = ends.next(start);
            let token = &text[start..end];
            if let Some(what) = (start < end).then(|| rows.add(token, text).err()).flatten() {
                return Err(line_error(name, line, format!("{} {what}", quoted(token))));
            } else if bytes.get(end) == Some(&b'#') {
                end = line_ends.next(end);
            }
            if matches!(bytes.get(end), None | Some(b'\n' | b'\r')) {
                rows.starts.resize(rows.labels.len() + 1, rows.indices.len() as i64);
                line += u64::from(!bytes[end..].starts_with(b"\r\n"));
            }
            start = end + 1;
        }
        Ok(rows)
    }

    /// Adds a token of `text`.
    #[inline]
    fn add(&mut self, mut token: &str, text: &str) -> Result<(), &'static str> {
        // These formats have no thousands marks, and `1,234` as a label is a list of labels.
        let value = |cell: &str| {
            let long = || number::float(cell, b'.').filter(|_| !cell.contains(','));
            Short::read(cell.as_bytes(), text.as_bytes(), b'.').map(Short::float).or_else(long)
        };
        if self.labels.len() < self.starts.len() {
            if !token.contains(':') {
                let label = value(token).filter(|label| label.is_finite());
                self.labels.push(label.ok_or("is not a label; a line starts with one number")?);
                return Ok(());
            }
            self.labels.push(f64::NAN);
        }
        if token.starts_with("qid:") {
            return Ok(());
        }
        let mut form = "is not index:value, with a whole index from 0 to 2^63 - 1";
        let mut index = || {
            let colon = token.bytes().position(|byte| byte == b':')?;
            let digits = Some(&token[..colon]).filter(|_| token.as_bytes()[0].is_ascii_digit())?;
            token = &token[colon + 1..];
            digits.parse().ok()
        };
        if let Some(fields) = &mut self.fields {
            form = "is not field:index:value, with whole numbers from 0 to 2^63 - 1";
            fields.push(index().ok_or(form)?);
        }
        self.indices.push(index().ok_or(form)?);
        let value = value(token).ok_or(form)?;
        self.values.push(value);
        if value.is_infinite() { Err("has an infinite value") } else { Ok(()) }
    }
}
