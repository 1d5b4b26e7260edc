//! Columns that a model could read, but not as the user would expect.

use hashbrown::HashSet;

use crate::data::ColumnKind;
use crate::data::cells::ROUNDED_ID;
use crate::data::column::{Column, Raw};
use crate::data::input::Data;
use crate::values::classify::is_missing_word;
use crate::values::{Type, Value, is_pandas_index, quoted};

/// The kind of a column that is no feature unless the caller says so. It gets a warning.
pub(super) fn left_out(
    column: &Column<'_>,
    name: &str,
    warnings: &mut Vec<String>,
) -> Option<ColumnKind> {
    let (shown, is_whole) = (quoted(name), |row| match column.value(row) {
        Value::Text(cell) => cell.bytes().all(|byte| byte.is_ascii_digit()),
        Value::Number(number) => number.is_nan() || number.fract() == 0.0,
        value => matches!(value, Value::Integer(_) | Value::Missing),
    });
    // The reader of text gives this name and type to the integers under an empty first name.
    let is_unnamed =
        name == "column_1" && column.spelling.is_some_and(|s| s.kind == Type::NumberId);
    let has_numbers =
        || !matches!(column.raw.innermost(), Raw::Times(_)) && (0..column.len()).all(is_whole);
    if is_unnamed || is_pandas_index(name) && (name.starts_with("__") || has_numbers()) {
        warnings.push(format!(
            "column {shown} is left out as a row id: it is the index that a frame was saved with; \
             to use it, list it in numeric= or categorical="
        ));
        return Some(ColumnKind::RowId);
    }
    let fractions = match (&column.raw, column.raw.innermost()) {
        (Raw::Lists { items, .. }, Raw::Floats(_)) => {
            let rows = (0..column.len()).flat_map(|row| column.raw.items(row).1);
            fractions(rows.take(10_000).filter_map(|item| match items.value(item) {
                Value::Number(number) => Some(number),
                _ => None,
            }))
        }
        (Raw::Lists { .. }, _) => return None,
        (_, Raw::Texts(_)) => fractions_in_text(column)?,
        _ => return None,
    };
    let are_vectors =
        2 * HashSet::<u64>::from_iter(fractions.iter().copied()).len() > fractions.len();
    let outcome = if are_vectors { "is left out" } else { "is read as a set of categories" };
    warnings.extend((!fractions.is_empty()).then(|| {
        format!(
            "column {shown} holds lists of fractions, and {outcome}; if they are vectors, give each \
             element a column of its own, and if they are categories, list it in categorical="
        )
    }));
    are_vectors.then_some(ColumnKind::Ignored)
}

/// The bits of those numbers that aren't whole.
fn fractions(numbers: impl Iterator<Item = f64>) -> Vec<u64> {
    numbers.filter(|number| number.fract().abs() > 0.0).map(f64::to_bits).collect()
}

/// The fractions in the first cells, if those are all lists of them as a CSV file has to write one:
/// `[0.5, 1.25]`, or three or more without brackets.
fn fractions_in_text(column: &Column<'_>) -> Option<Vec<u64>> {
    let cells = (0..column.len().min(1000)).filter_map(|row| match column.value(row) {
        Value::Text(cell) if !cell.is_empty() && !is_missing_word(cell.as_bytes()) => Some(cell),
        _ => None,
    });
    let mut numbers = Vec::new();
    for cell in cells.take(100) {
        let (inside, before) = (cell.trim_matches(|c| "[](){} ".contains(c)), numbers.len());
        let items = inside.split(|c: char| c.is_whitespace() || ",;|".contains(c));
        for item in items.filter(|&item| !item.is_empty() && item != "...") {
            numbers.push(item.parse().ok()?);
        }
        if numbers.len() - before < 3 && inside == cell.trim() {
            return None;
        }
    }
    Some(fractions(numbers.iter().copied())).filter(|found| 2 * found.len() > numbers.len())
}

/// A warning if a column of categories has floats that may be several ids each.
pub(super) fn rounded_ids(data: &Data<'_>, position: usize) -> Option<String> {
    let (_, id) = data.rounded_id(position, 0..data.rows())?;
    Some(format!("column '{}' has {id}, {ROUNDED_ID}", data.name(position)))
}
