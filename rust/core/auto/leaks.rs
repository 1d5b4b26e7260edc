//! Finds a column that predicts the target almost perfectly by itself. Such a column was usually
//! recorded after the target, or computed from it, and new rows will not have it.
//!
//! The rows are split in two. A row of one half is predicted by the rows of the other that have its
//! value in the column, or for a number the nearest value.

use crate::data::{Cells, Features, quoted};
use crate::sort::sort_descending;
use crate::{Control, Dataset, Result};

/// A column is reported if its error is at most this share of the best constant's. The error is
/// the number of wrong classes, or the squared error.
const MAX_ERROR_SHARE: f64 = 0.02;
/// The most important columns that are looked at, and the most rows of each half.
const COLUMNS: usize = 5;
const SAMPLE_ROWS: usize = 20_000;
/// The fewest rows of a half, and the fewest of them that a constant class must get wrong.
const MIN_ROWS: usize = 50;
const MIN_MISTAKES: f64 = 10.0;

/// A warning for each such column. `importances` are those of the columns that are read.
pub(super) fn warnings(
    data: &Dataset<'_>,
    importances: &[f64],
    seed: u64,
    control: &Control<'_>,
) -> Result<Vec<String>> {
    if importances.len() < 2 || data.rows() < 2 * MIN_ROWS {
        return Ok(Vec::new());
    }
    let mut columns = Vec::from_iter(0..importances.len());
    sort_descending(&mut columns, |&column| importances[column]);
    columns.truncate(COLUMNS);
    let mut half_of = vec![None; data.rows()];
    for (half, rows) in (0u8..).zip(data.folds(2, seed, control)?) {
        let sample = rows.iter().step_by(rows.len().div_ceil(SAMPLE_ROWS));
        sample.for_each(|&row| half_of[row as usize] = Some(half));
    }
    // For each column and half, the rows' values and targets.
    let mut samples = vec![[Vec::new(), Vec::new()]; columns.len()];
    data.for_each_block(|first, block| {
        for (row, &y) in block.targets.iter().enumerate() {
            let Some(half) = half_of[first + row] else { continue };
            for (&column, halves) in columns.iter().zip(&mut samples) {
                halves[usize::from(half)].push((value(&block.features, column, row), y));
            }
        }
        control.check()
    })?;

    let (encoder, mut found) = (data.encoder(), Vec::new());
    for (column, [known, new]) in columns.into_iter().zip(samples) {
        let is_ordered = encoder.fields().get(column).is_none_or(|field| field.kind.is_numeric());
        if error_share(known, &new, is_ordered, encoder.classes().is_some()) <= MAX_ERROR_SHARE {
            found.push(format!(
                "column {} alone predicts the target almost perfectly; if it is not known before \
                 the target is, list it in ignore",
                quoted(&encoder.column_name(column))
            ));
        }
    }
    Ok(found)
}

/// A cell as a number that can be sorted: a missing value is the highest, and all lists are equal.
fn value(features: &Features, column: usize, row: usize) -> f64 {
    let x = match features {
        Features::Sparse(rows) => {
            let (slots, values) = rows.row(row);
            slots.binary_search(&(column as u32)).map_or(0.0, |at| values[at])
        }
        Features::Columns(fields) => match &fields[column] {
            Cells::Numbers(numbers) => numbers[row],
            Cells::Codes(codes) => codes[row].into(),
            Cells::Lists { .. } => 0.0,
        },
    };
    if x.is_nan() { f64::INFINITY } else { x }
}

/// The most frequent class of some rows, or their mean target.
fn typical(rows: &[(f64, f64)], classifies: bool) -> f64 {
    let mut targets = Vec::from_iter(rows.iter().map(|row| row.1));
    if !classifies {
        return targets.iter().sum::<f64>() / targets.len() as f64;
    }
    targets.sort_unstable_by(f64::total_cmp);
    targets.chunk_by(|a, b| a == b).max_by_key(|same| same.len()).map_or(0.0, |same| same[0])
}

/// The error on the `new` rows over a constant's. It is infinite if the rows are too few to tell.
fn error_share(
    mut known: Vec<(f64, f64)>,
    new: &[(f64, f64)],
    is_ordered: bool,
    classifies: bool,
) -> f64 {
    sort_descending(&mut known, |row| -row.0);
    let groups = known.chunk_by(|a, b| a.0 == b.0);
    let groups = Vec::from_iter(groups.map(|same| (same[0].0, typical(same, classifies))));
    let constant = typical(&known, classifies);
    let predict = |x: f64| {
        let at = groups.partition_point(|group| group.0 < x);
        let distance = |group: &(f64, f64)| if group.0 == x { 0.0 } else { (group.0 - x).abs() };
        let near = groups[at.saturating_sub(1)..].iter().take(2).filter(|g| is_ordered || g.0 == x);
        near.min_by(|a, b| distance(a).total_cmp(&distance(b))).map_or(constant, |group| group.1)
    };
    let error = |y: f64, p: f64| if classifies { f64::from(y != p) } else { (y - p).powi(2) };
    let of_constant: f64 = new.iter().map(|&(_, y)| error(y, constant)).sum();
    let varies = if classifies {
        of_constant >= MIN_MISTAKES
    } else {
        new.iter().any(|row| row.1 != new[0].1)
    };
    match varies && new.len() >= MIN_ROWS {
        true => new.iter().map(|&(x, y)| error(y, predict(x))).sum::<f64>() / of_constant,
        false => f64::INFINITY,
    }
}
