//! The second pass over a table: turns a block into typed columns.

use std::sync::Arc;

use super::blocks::Block;
use super::line_error;
use super::part::Part;
use super::records::Records;
use super::sparse::SparseRows;
use crate::Result;
use crate::values::classify::{boolean, is_missing_word};
use crate::values::short::Short;
use crate::values::{Spelling, Type, datetime, normalized, quoted};

/// Some rows of a [`TextFile`](super::TextFile), parsed.
#[derive(Debug)]
pub struct Batch {
    rows: usize,
    /// The block, and after it the cells that are not written as they are read.
    text: String,
    fields: Arc<[Field]>,
    columns: Vec<Values>,
    sparse: Option<SparseRows>,
}

/// A column, and its position among a record's cells.
#[derive(Clone, Debug)]
pub(super) struct Field {
    pub name: String,
    pub position: usize,
    pub spelling: Spelling,
}

/// The values of a column.
#[derive(Debug)]
pub enum Values {
    /// Each cell's start and end in the batch's text. An empty one is missing.
    Texts(Vec<[u32; 2]>),
    /// Integers, 0 and 1 for booleans, or microseconds for times; and the rows that are missing.
    Integers(Vec<i64>, Vec<u32>),
    /// NaN is a missing value.
    Floats(Vec<f64>),
}

impl Batch {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The names of the columns.
    pub fn columns(&self) -> impl ExactSizeIterator<Item = &str> {
        self.fields.iter().map(|field| &*field.name)
    }

    #[doc(hidden)]
    pub fn parsed(&self, index: usize) -> Option<(&Spelling, &Values)> {
        Some((&self.fields.get(index)?.spelling, &self.columns[index]))
    }

    #[doc(hidden)]
    #[inline]
    pub fn text(&self) -> &str {
        &self.text
    }

    #[doc(hidden)]
    pub fn sparse(&self) -> Option<&SparseRows> {
        self.sparse.as_ref()
    }

    pub(super) fn parse(block: Block, part: &Part, fields: Arc<[Field]>) -> Result<Self> {
        let (text, dialect) = (&block.text, &part.layout.dialect);
        let lines = super::records::count_lines(text.as_bytes()) as usize;
        let capacity = lines.min(text.len() / part.layout.names.len()) + 1;
        let empty = |field: &Field| match field.spelling.kind {
            Type::Text | Type::TextId | Type::TextDate | Type::NumberId => {
                Values::Texts(Vec::with_capacity(capacity))
            }
            Type::Float => Values::Floats(Vec::with_capacity(capacity)),
            _ => Values::Integers(Vec::with_capacity(capacity), Vec::new()),
        };
        let (mut columns, mut rewritten): (Vec<_>, _) =
            (fields.iter().map(empty).collect(), String::new());
        let (mut records, mut rows) = (Records::new(text, dialect, block.line), 0);
        while part.next_row(&mut records)? {
            for (values, Field { name, position, spelling }) in columns.iter_mut().zip(&*fields) {
                let cell = records.cells.get(*position).filter(|cell| !part.is_missing(cell.bytes));
                if cell.is_some_and(|c| {
                    !c.escaped && values.push_plain(c.bytes, spelling, text.as_bytes()).is_some()
                }) {
                    continue;
                }
                let cell = cell.map(|cell| cell.text(dialect)).unwrap_or_default();
                if values.push(&cell, spelling, text.len(), &mut rewritten).is_none() {
                    let message =
                        format!("column {name:?} has {}, which is not of its type", quoted(&cell));
                    return Err(line_error(&part.source.name, records.line, message));
                }
            }
            rows += 1;
        }
        Ok(Self { rows, text: block.text + &rewritten, fields, columns, sparse: None })
    }

    pub(super) fn of_sparse(mut rows: SparseRows) -> Self {
        let spelling = Spelling { kind: Type::Float, ..Spelling::default() };
        let fields = [Field { name: "label".into(), position: 0, spelling }].into();
        let columns = vec![Values::Floats(std::mem::take(&mut rows.labels))];
        Self {
            rows: rows.starts.len() - 1,
            text: String::new(),
            fields,
            columns,
            sparse: Some(rows),
        }
    }

    /// Keeps no more rows than are `left`, and subtracts them. That drops the trailing blank rows.
    pub(super) fn at_most(mut self, left: &mut u64) -> Self {
        self.rows = self.rows.min(*left as usize);
        *left -= self.rows as u64;
        self.columns.iter_mut().for_each(|column| match column {
            Values::Texts(spans) => spans.truncate(self.rows),
            Values::Floats(values) => values.truncate(self.rows),
            Values::Integers(values, _) => values.truncate(self.rows),
        });
        self
    }
}

impl Values {
    /// Adds a cell of `text` if it is of the commonest sort.
    #[inline(always)]
    fn push_plain(&mut self, cell: &[u8], spelling: &Spelling, text: &[u8]) -> Option<()> {
        let short = || Short::read(cell, text, spelling.marks()[0]);
        match (self, spelling.kind) {
            (Self::Texts(spans), kind) if kind != Type::NumberId || short()?.fraction == 0 => {
                let start = cell.as_ptr().addr() - text.as_ptr().addr();
                spans.push([start as u32, (start + cell.len()) as u32]);
            }
            (Self::Integers(values, _), Type::Integer) => values.push(short()?.integer()?),
            (Self::Integers(values, _), Type::Date | Type::Datetime | Type::Utc | Type::Time)
                if spelling.date_format.is_none() =>
            {
                values.push(datetime::parse(cell)?.1);
            }
            (Self::Floats(values), _) => values.push(short()?.float()),
            _ => return None,
        }
        Some(())
    }

    /// Adds any cell, unless it isn't of the column's type. Text goes to `rewritten`, which will
    /// stand at `offset`.
    #[inline(never)]
    fn push(
        &mut self,
        cell: &str,
        spelling: &Spelling,
        offset: usize,
        rewritten: &mut String,
    ) -> Option<()> {
        let plain = (!cell.is_ascii()).then(|| normalized(cell));
        let (bare, start) =
            (plain.as_deref().unwrap_or(cell).trim_ascii(), offset + rewritten.len());
        let is_missing = is_missing_word(bare.as_bytes());
        match self {
            Self::Texts(spans) => {
                match spelling.kind {
                    Type::NumberId if is_missing => {}
                    Type::NumberId => {
                        rewritten.push_str(spelling.whole(bare).as_deref().unwrap_or(bare))
                    }
                    _ => rewritten.push_str(cell),
                }
                spans.push([start as u32, (offset + rewritten.len()) as u32]);
            }
            Self::Floats(values) => values.push(spelling.parse(bare, false)?),
            Self::Integers(values, missing) => {
                missing.extend(is_missing.then_some(values.len() as u32));
                values.push(match spelling.kind {
                    _ if is_missing => 0,
                    Type::Integer => {
                        bare.parse().ok().or_else(|| spelling.whole(bare)?.parse().ok())?
                    }
                    Type::Boolean => boolean(bare.as_bytes())?.into(),
                    _ => spelling.written_time(bare)?.read(spelling.date_order)?,
                });
            }
        }
        Some(())
    }

    /// Whether each of `rows` rows has a value, given those that are missing.
    pub fn present(missing: &[u32], rows: usize) -> Vec<bool> {
        let mut missing = missing.iter().peekable();
        (0..rows as u32).map(|row| missing.next_if_eq(&&row).is_none()).collect()
    }
}
