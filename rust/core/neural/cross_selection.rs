//! Chooses the pairs of fields that are worth crossing, from a sample of the training rows.
//!
//! An additive model of the fields is fitted first. If a pair of fields interacts, then rows that
//! agree on both have residuals `r` that agree too. So a pair's gain is
//!
//! ```text
//! sum over its cells of ((sum r)^2 - sum r^2) / (rows + SHRINK)
//! ```
//!
//! which has mean zero without an interaction, however many cells there are.

use hashbrown::HashMap;

use super::batch::Batch;
use super::fields::Fields;
use crate::parallel;
use crate::sgd::{Objective, Rows};
use crate::sort::sort_descending;

const MAX_CROSSES: usize = 16;
/// With more fields than this, only those with the largest main effects are paired.
const MAX_CANDIDATES: usize = 40;
/// A field with more features in a row than this, on average, would make too many combinations.
const MAX_FEATURES_PER_ROW: usize = 4;
const MAX_CLASSES: usize = 4;
const SHRINK: f32 = 5.0;
/// Standard errors by which a gain must exceed zero.
const CONFIDENCE: f32 = 3.5;
/// The fraction of the target's variance that the rest of the gain must explain. It is above zero
/// because shrinkage leaves some of the main effects in the residuals.
const MIN_EXPLAINED_VARIANCE: f32 = 5e-4;

/// The pairs of fields to cross, by decreasing gain.
pub(super) fn choose_crosses(
    sample: &Rows,
    fields: &Fields,
    objective: Objective,
) -> Vec<[u32; 2]> {
    let columns = columns(Batch::new(sample), fields);
    let mut strengths = vec![0.0; columns.len()];
    let mut residuals = targets(sample, objective);
    let mut total = 0.0;
    for residuals in &mut residuals {
        let mean = residuals.iter().sum::<f32>() / residuals.len() as f32;
        residuals.iter_mut().for_each(|r| *r -= mean);
        total += residuals.iter().map(|r| r * r).sum::<f32>();
        remove_main_effects(&columns, residuals, &mut strengths);
    }
    let mut candidates: Vec<usize> = (0..columns.len()).collect();
    sort_descending(&mut candidates, |&column| strengths[column].into());
    candidates.truncate(MAX_CANDIDATES);
    candidates.sort_unstable();

    let pairs: Vec<_> = (0..candidates.len())
        .flat_map(|second| (0..second).map(move |first| (first, second)))
        .map(|(first, second)| (&columns[candidates[first]], &columns[candidates[second]]))
        .collect();
    let mut scored = parallel::map(pairs, |(a, b)| {
        let keys = a.cells.iter().zip(&b.cells).map(|(&a, &b)| u64::from(a) << 32 | u64::from(b));
        (gain(&Column::new(0, keys), &residuals), [a.field, b.field])
    });
    scored.retain(|(gain, _)| *gain > MIN_EXPLAINED_VARIANCE * total);
    sort_descending(&mut scored, |&(gain, _)| gain.into());
    scored.into_iter().take(MAX_CROSSES).map(|(_, pair)| pair).collect()
}

/// A categorical variable: each row's cell (its level), and the number of rows in each cell.
struct Column {
    field: u32,
    cells: Vec<u32>,
    counts: Vec<f32>,
}

/// The regression targets: the target itself, or an indicator of each of the commonest classes.
fn targets(sample: &Rows, objective: Objective) -> Vec<Vec<f32>> {
    let Objective::Softmax(classes) = objective else { return vec![sample.targets.clone()] };
    let mut counts: Vec<_> = (0..classes).map(|class| (0, class as f32)).collect();
    sample.targets.iter().for_each(|&class| counts[class as usize].0 += 1);
    sort_descending(&mut counts, |&(count, _)| count as f64);
    let marks = |&(_, class): &(usize, f32)| {
        sample.targets.iter().map(|&y| f32::from(y == class)).collect()
    };
    counts.iter().take(MAX_CLASSES).map(marks).collect()
}

impl Column {
    fn new(field: u32, keys: impl Iterator<Item = u64>) -> Self {
        let (mut numbers, mut counts) = (HashMap::new(), Vec::new());
        let cells = keys.map(|key| {
            let cell = *numbers.entry(key).or_insert(counts.len());
            counts.resize(numbers.len(), 0.0);
            counts[cell] += 1.0;
            cell as u32
        });
        Self { field, cells: cells.collect(), counts }
    }

    fn sums(&self, values: impl Iterator<Item = f32>) -> Vec<f32> {
        let mut sums = vec![0.0; self.counts.len()];
        self.cells.iter().zip(values).for_each(|(&cell, value)| sums[cell as usize] += value);
        sums
    }
}

/// A column for each field that can be crossed. A row's cell is its feature of the largest value.
fn columns(rows: Batch<'_>, fields: &Fields) -> Vec<Column> {
    let mut entries = vec![Vec::new(); fields.len()];
    for (index, row) in rows.iter().enumerate() {
        for (id, x) in row.entries() {
            entries[fields.field_of[id] as usize].push((index as u32, id as u32, x.abs()));
        }
    }
    let usable = rows.len() / 20..=rows.len() * MAX_FEATURES_PER_ROW;
    let column = |(field, entries): (usize, Vec<(u32, u32, f32)>)| {
        let mut best = vec![(u32::MAX, 0.0); rows.len()];
        for (row, id, x) in entries {
            if x > best[row as usize].1 {
                best[row as usize] = (id, x);
            }
        }
        Column::new(field as u32, best.iter().map(|&(id, _)| u64::from(id)))
    };
    let fields = entries.into_iter().enumerate();
    fields.filter(|(_, entries)| usable.contains(&entries.len())).map(column).collect()
}

/// Backfits a shrunken mean for each cell of each column, and adds each column's sum of squared
/// effects to `strengths`.
fn remove_main_effects(columns: &[Column], residuals: &mut [f32], strengths: &mut [f32]) {
    let mut effects: Vec<_> = columns.iter().map(|c| vec![0.0; c.counts.len()]).collect();
    for _ in 0..4 {
        for (column, effects) in columns.iter().zip(&mut effects) {
            let mut steps = column.sums(residuals.iter().copied());
            for ((step, effect), count) in steps.iter_mut().zip(effects).zip(&column.counts) {
                *step = (*step - SHRINK * *effect) / (count + SHRINK);
                *effect += *step;
            }
            residuals.iter_mut().zip(&column.cells).for_each(|(r, &c)| *r -= steps[c as usize]);
        }
    }
    for ((strength, column), effects) in strengths.iter_mut().zip(columns).zip(&effects) {
        *strength +=
            effects.iter().zip(&column.counts).map(|(e, n)| e * e * (n - 1.0)).sum::<f32>();
    }
}

/// The gain of a cross, less `CONFIDENCE` standard errors.
fn gain(cross: &Column, residuals: &[Vec<f32>]) -> f32 {
    let (mut gain, mut variance) = (0.0, 0.0);
    for residuals in residuals {
        let [sums, squares, fourths] =
            [1, 2, 4].map(|power| cross.sums(residuals.iter().map(|r| r.powi(power))));
        for (cell, count) in cross.counts.iter().enumerate() {
            let weight = 1.0 / (count + SHRINK);
            gain += weight * (sums[cell].powi(2) - squares[cell]);
            variance += 2.0 * weight * weight * (squares[cell].powi(2) - fourths[cell]).max(0.0);
        }
    }
    gain - CONFIDENCE * variance.sqrt()
}
