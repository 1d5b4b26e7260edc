//! The libsvm format, `label index:value ...`, and libffm's, `label field:index:value ...`.
//!
//! `#` starts a comment, `qid:7` is skipped, and a line may leave its label out.

use super::marks::Marks;
use super::{Block, excerpt};
use crate::Result;
use crate::values::number;

/// Compressed sparse rows, with the indices as the file has them.
#[derive(Debug, Default)]
pub struct SparseText {
    /// Row `i` is `indptr[i]..indptr[i + 1]` of the next three.
    pub indptr: Vec<i64>,
    /// Feature indices.
    pub indices: Vec<i64>,
    /// Feature values.
    pub values: Vec<f64>,
    /// Each feature's field; empty for libsvm.
    pub fields: Vec<i64>,
    /// Each row's label; NaN where it has none.
    pub target: Vec<f64>,
}

/// Parses a block of libsvm lines, or of libffm lines if `with_fields`.
pub fn parse_sparse(block: &Block<'_>, with_fields: bool) -> Result<SparseText> {
    let text = block.text.as_bytes();
    let mut rows = SparseText { indptr: vec![0], ..SparseText::default() };
    let mut ends = Marks::new(text, *b" \t\n\r#");
    let mut line_ends = Marks::new(text, *b"\n\r");
    let (mut start, mut line, mut in_row) = (0, block.first_line, false);
    while start <= text.len() {
        let mut end = ends.next(start);
        let token = &text[start..end];
        if !token.is_empty() {
            let added = rows.add(token, !in_row, with_fields);
            added.map_err(|what| block.error(line, format!("{} {what}", excerpt(token))))?;
            in_row = true;
        }
        if text.get(end) == Some(&b'#') {
            end = line_ends.next(end);
        }
        if matches!(text.get(end), None | Some(b'\n' | b'\r')) {
            if std::mem::take(&mut in_row) {
                rows.indptr.push(rows.indices.len() as i64);
            }
            line += u64::from(!text[end..].starts_with(b"\r\n"));
        }
        start = end + 1;
    }
    Ok(rows)
}

impl SparseText {
    #[inline]
    fn add(&mut self, token: &[u8], first: bool, with_fields: bool) -> Result<(), &'static str> {
        if first {
            if !token.contains(&b':') {
                let label = value(token).filter(|label| label.is_finite());
                self.target.push(label.ok_or("is not a label; a line starts with one number")?);
                return Ok(());
            }
            self.target.push(f64::NAN);
        }
        if token.starts_with(b"qid:") {
            return Ok(());
        }
        let (form, mut rest) = match with_fields {
            true => ("is not field:index:value, with whole numbers from 0 to 2^63 - 1", token),
            false => ("is not index:value, with a whole index from 0 to 2^63 - 1", token),
        };
        if with_fields {
            self.fields.push(take_index(&mut rest).ok_or(form)?);
        }
        self.indices.push(take_index(&mut rest).ok_or(form)?);
        let value = value(rest).ok_or(form)?;
        self.values.push(value);
        if value.is_infinite() { Err("has an infinite value") } else { Ok(()) }
    }
}

/// These formats have no thousands marks, and `1,234` as a label is a list of labels.
#[inline]
fn value(text: &[u8]) -> Option<f64> {
    if text.contains(&b',') { None } else { number::float(text, b'.') }
}

/// Takes digits and the colon after them.
#[inline]
fn take_index(rest: &mut &[u8]) -> Option<i64> {
    let mut index = 0i64;
    for (i, &byte) in rest.iter().enumerate() {
        if !byte.is_ascii_digit() {
            *rest = &rest[i + 1..];
            return (byte == b':' && i > 0).then_some(index);
        }
        index = index.checked_mul(10)?.checked_add((byte - b'0').into())?;
    }
    None
}
