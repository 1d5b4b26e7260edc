//! Scoring rows.

use std::cell::RefCell;
use std::ffi::c_char;

use factorwood::{Scratch, Value};

use crate::status::{Failure, bad_argument, guarded};
use crate::{Error, Model, Status, pointers};

thread_local! {
    static SCRATCH: RefCell<Scratch> = RefCell::default();
}

/// One value of a row.
#[repr(C)]
pub struct Cell {
    /// The column's name. Neighbouring cells of one name are the items of a list.
    pub column: *const c_char,
    /// The value as a file would have it, or null to use `number`. Empty text is a missing value.
    pub text: *const c_char,
    /// NaN is a missing value. Give an id beyond 2^53 as text.
    pub number: f64,
}

/// The cells of a row, in any order. A column that the model doesn't read is ignored.
#[repr(C)]
pub struct Row {
    /// The first cell.
    pub cells: *const Cell,
    /// How many there are.
    pub length: usize,
}

/// The cells of some rows, end to end.
#[derive(Default)]
struct Cells<'a> {
    names: Vec<&'a str>,
    values: Vec<Value<'a>>,
    ends: Vec<usize>,
}

impl Cells<'_> {
    unsafe fn push(&mut self, row: &Row) -> Result<(), Failure> {
        // SAFETY: the caller's pointers are null or valid.
        unsafe {
            for cell in pointers::array(row.cells, row.length, "a row's cells")? {
                self.names.push(pointers::text(cell.column, "a cell's column")?);
                self.values.push(match cell.text.is_null() {
                    true => Value::Number(cell.number),
                    false => Value::Text(pointers::text(cell.text, "a cell's text")?),
                });
            }
        }
        self.ends.push(self.names.len());
        Ok(())
    }

    /// The named values with each run of one name as a list, and how many each row has.
    fn named(&self) -> (Vec<(&str, Value<'_>)>, Vec<usize>) {
        let (mut named, mut lengths) = (Vec::with_capacity(self.names.len()), Vec::new());
        let (mut values, mut start) = (&self.values[..], 0);
        for &end in &self.ends {
            let before = named.len();
            for run in self.names[start..end].chunk_by(|a, b| a == b) {
                named.push(match values.split_off(..run.len()).unwrap_or_default() {
                    [single] => (run[0], *single),
                    items => (run[0], Value::List(items)),
                });
            }
            lengths.push(named.len() - before);
            start = end;
        }
        (named, lengths)
    }
}

/// Scores `count` rows on the calling thread. `scores` must have room for `scores_length` numbers,
/// at least `count` times `factorwood_outputs(model)`, and gets them row after row.
///
/// `context` is null, or has the columns that all the rows share and leave out. That is faster than
/// repeating them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn factorwood_score(
    model: *const Model,
    context: *const Row,
    rows: *const Row,
    count: usize,
    scores: *mut f64,
    scores_length: usize,
    error: *mut Error,
) -> Status {
    // SAFETY: the caller's pointers are null or valid. `scores` is zeroed before it is borrowed.
    unsafe {
        guarded(error, || {
            let (model, rows) =
                (&pointers::one(model, "model")?.model, pointers::array(rows, count, "rows")?);
            let needed = count.saturating_mul(model.outputs());
            if scores_length < needed {
                return Err(bad_argument(format!(
                    "scores has room for {scores_length} numbers, and needs {needed}"
                )));
            }
            if needed == 0 {
                return Ok(());
            }
            let (mut cells, empty) = (Cells::default(), Row { cells: std::ptr::null(), length: 0 });
            cells.push(context.as_ref().unwrap_or(&empty))?;
            rows.iter().try_for_each(|row| cells.push(row))?;
            let (named, lengths) = cells.named();
            let mut rest = &named[..];
            let rows = Vec::from_iter(lengths.iter().flat_map(|&length| rest.split_off(..length)));

            pointers::writable(scores, "scores")?.write_bytes(0, needed);
            let out = std::slice::from_raw_parts_mut(scores, needed);
            Ok(SCRATCH.with_borrow_mut(|scratch| {
                model.score_candidates(rows[0], &rows[1..], scratch, out)
            })?)
        })
    }
}
