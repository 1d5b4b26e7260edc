//! The second pass over a table: turns a block into typed columns, laid out as Arrow's are.

use super::records::{Cell, Dialect, Records};
use super::survey::wrong_width;
use super::{Block, Type, count_lines, excerpt};
use crate::Result;
use crate::values::classify::{boolean, is_absent};
use crate::values::datetime::{DAY, Timestamp};
use crate::values::number;
use crate::values::short::{Short, load};

/// One column of a block.
#[derive(Debug)]
pub struct Parsed {
    /// The values. A missing one is zero or empty.
    pub values: Values,
    /// The rows whose value is missing, in order.
    pub missing: Vec<u32>,
}

/// The values of a column.
#[derive(Debug)]
pub enum Values {
    /// Arrow's string views: the length, then up to 12 bytes of text, or else the first four bytes
    /// and an offset into `long`. Each is a whole cell, so it is valid UTF-8.
    Text {
        /// One view for each row.
        views: Vec<u128>,
        /// The strings of more than 12 bytes.
        long: Vec<u8>,
    },
    /// Integers; 0 and 1 for booleans; days for dates; microseconds for times.
    Integers(Vec<i64>),
    /// Floats.
    Floats(Vec<f64>),
}

/// Parses the `wanted` columns, each given by its number. Also returns the count of rows.
pub fn parse_table(
    block: &Block<'_>,
    dialect: &Dialect,
    names: &[String],
    wanted: &[(usize, Type)],
) -> Result<(usize, Vec<Parsed>)> {
    let text = block.text.as_bytes();
    let capacity = (count_lines(text) as usize).min(text.len() / names.len().max(1)) + 1;
    let mut columns: Vec<_> = wanted.iter().map(|&(_, kind)| Parsed::new(kind, capacity)).collect();
    let mut records = Records::new(text, dialect, block.first_line);
    let mut rows = 0;
    while records.advance().map_err(|fault| records.explain(fault, block, names))? {
        if records.cells.len() != names.len() && !records.is_empty() {
            return Err(wrong_width(&records, block, names));
        }
        for (column, &(number, kind)) in columns.iter_mut().zip(wanted) {
            let Some(cell) = records.cells.get(number).filter(|c| !dialect.is_missing(c.bytes))
            else {
                column.push_missing(rows);
                continue;
            };
            if column.push_plain(cell, kind, text).is_none()
                && column.push_any(cell, kind, dialect, rows).is_none()
            {
                let (name, cell) = (&names[number], excerpt(cell.bytes));
                let message = format!("column {name:?} has {cell}; did the file change?");
                return Err(block.error(records.line, message));
            }
        }
        rows += 1;
    }
    Ok((rows as usize, columns))
}

impl Parsed {
    fn new(kind: Type, rows: usize) -> Self {
        let values = match kind {
            Type::Text | Type::Id => Values::Text { views: Vec::with_capacity(rows), long: vec![] },
            Type::Float | Type::CommaFloat => Values::Floats(Vec::with_capacity(rows)),
            _ => Values::Integers(Vec::with_capacity(rows)),
        };
        Self { values, missing: Vec::new() }
    }

    fn push_missing(&mut self, row: u32) {
        self.missing.push(row);
        match &mut self.values {
            Values::Text { views, .. } => views.push(0),
            Values::Integers(values) => values.push(0),
            Values::Floats(values) => values.push(0.0),
        }
    }

    /// Adds a cell of `text` if it is of the commonest sort.
    #[inline(always)]
    fn push_plain(&mut self, cell: &Cell<'_>, kind: Type, text: &[u8]) -> Option<()> {
        let short = |decimal| Short::read(cell.bytes, text, decimal);
        match (&mut self.values, kind) {
            (Values::Text { views, long }, Type::Text) if !cell.escaped => {
                views.push(view(cell.bytes, text, long));
            }
            (Values::Text { views, long }, Type::Id) if short(b'.')?.fraction == 0 => {
                views.push(view(cell.bytes, text, long));
            }
            (Values::Integers(values), Type::Integer) => values.push(short(b'.')?.integer()?),
            (Values::Floats(values), _) => values.push(short(kind.decimal())?.float()),
            _ => return None,
        }
        Some(())
    }

    /// `None` if the cell isn't of the column's type.
    #[inline(never)]
    fn push_any(&mut self, cell: &Cell<'_>, kind: Type, dialect: &Dialect, row: u32) -> Option<()> {
        let (written, cell) = (cell.text(dialect), cell.bytes.trim_ascii());
        match &mut self.values {
            Values::Text { views, long } if kind == Type::Text => {
                views.push(view(&written, &[], long));
            }
            _ if is_absent(cell) => self.push_missing(row),
            Values::Text { views, long } => {
                let mut id = cell.strip_suffix(b".0").unwrap_or(cell).to_vec();
                id.retain(|byte| byte.is_ascii_digit() || matches!(byte, b'+' | b'-'));
                if cell.starts_with("\u{2212}".as_bytes()) {
                    id.insert(0, b'-');
                }
                views.push(view(&id, &[], long));
            }
            Values::Floats(values) => values.push(number::float(cell, kind.decimal())?),
            Values::Integers(values) => values.push(match kind {
                Type::Integer if cell.last()?.is_ascii_digit() => number::integer(cell)?,
                Type::Integer => return None,
                Type::Boolean => boolean(cell)?.into(),
                Type::Date => Timestamp::parse(cell)?.microseconds() / DAY,
                _ => Timestamp::parse(cell)?.microseconds(),
            }),
        }
        Some(())
    }
}

/// The string view of `cell`, which is usually a part of `text`.
#[inline(always)]
fn view(cell: &[u8], text: &[u8], long: &mut Vec<u8>) -> u128 {
    /// The low `i` bytes.
    const KEEP: [u128; 13] = {
        let mut masks = [0; 13];
        let mut i = 0;
        while i < 13 {
            masks[i] = (1 << (8 * i)) - 1;
            i += 1;
        }
        masks
    };
    let length = cell.len() as u128;
    let Some(keep) = KEEP.get(cell.len()) else {
        let prefix = u32::from_le_bytes([cell[0], cell[1], cell[2], cell[3]]);
        let offset = long.len() as u128;
        long.extend_from_slice(cell);
        return length | u128::from(prefix) << 32 | offset << 96;
    };
    // Loading 16 bytes and masking them is faster than a copy of varying length.
    let bytes = load(cell, text).copied().unwrap_or_else(|| {
        let mut bytes = [0; 16];
        bytes[..cell.len()].copy_from_slice(cell);
        bytes
    });
    length | (u128::from_le_bytes(bytes) & keep) << 32
}

/// The line on which a block's row starts; or, if it has no such row, how many it has.
pub fn line_of_row(block: &Block<'_>, dialect: &Dialect, row: u64) -> Result<u64, u64> {
    let mut records = Records::new(block.text.as_bytes(), dialect, block.first_line);
    for passed in 0..=row {
        if records.advance() != Ok(true) {
            return Err(passed);
        }
    }
    Ok(records.line)
}
