//! The rows that a tree grows on.

use rand::RngExt;

use super::{Growth, Targets, Training};
use crate::random::{Rng, stream};

/// What each of a tree's random streams is for.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Bag,
    Splits,
    Shuffle,
}

impl Growth {
    pub(crate) fn stream(&self, tree: usize, purpose: Purpose) -> Rng {
        stream(self.seed, tree as u64, purpose as u64)
    }
}

/// A uniform draw from `0..limit`.
#[inline(always)]
pub(crate) fn below(rng: &mut Rng, limit: usize) -> usize {
    ((u128::from(rng.random::<u64>()) * limit as u128) >> 64) as usize
}

/// A row in a tree.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(8))]
pub(super) struct Sample {
    pub(super) row: u32,
    /// Its class; 0 in regression.
    pub(super) label: u16,
    /// How often it was drawn. Not read where the tree has weights.
    pub(super) count: u16,
}

/// Draws bootstrap samples, in proportion to the rows' weights.
pub(crate) struct Bagger<'a> {
    training: &'a Training<'a>,
    growth: &'a Growth,
    /// Walker's alias table: the chance of keeping each row, and the row to take otherwise.
    alias: Vec<(f32, u32)>,
}

impl<'a> Bagger<'a> {
    pub(crate) fn new(training: &'a Training<'a>, growth: &'a Growth) -> Self {
        let weighted = growth.bootstrap && !growth.even_draws && training.weights.is_some();
        let weights = (0..training.len()).map(|index| training.weight(training.row(index)));
        let alias = if weighted { alias_table(weights.collect()) } else { Vec::new() };
        Self { training, growth, alias }
    }

    /// Calls `drawn` with each draw of a tree, as an index into the training rows.
    #[inline]
    pub(crate) fn draw(&self, tree: usize, mut drawn: impl FnMut(usize)) {
        let rows = self.training.len();
        if !self.growth.bootstrap {
            return (0..rows).for_each(drawn);
        }
        let mut rng = self.growth.stream(tree, Purpose::Bag);
        for _ in 0..self.growth.draws.unwrap_or(rows) {
            let index = below(&mut rng, rows);
            drawn(match self.alias.get(index) {
                Some(&(keep, other)) if rng.random::<f32>() >= keep => other as usize,
                _ => index,
            });
        }
    }

    /// A tree's rows in ascending order, and a weight for every row of the data if their counts
    /// don't say it all.
    pub(super) fn bag(&self, tree: usize) -> (Vec<Sample>, Option<Vec<f32>>) {
        let (training, growth) = (self.training, self.growth);
        let mut counts = vec![0u32; training.len()];
        self.draw(tree, |index| counts[index] += 1);
        let (labels, classes) = match training.targets {
            Targets::Classes { labels, classes } => (labels, classes),
            Targets::Values { .. } => (&[][..], 1),
        };
        let label = |row: usize| labels.get(row).copied().unwrap_or(0);

        let mut len = 0;
        let mut samples = vec![Sample::default(); counts.iter().filter(|&&n| n > 0).count() + 1];
        for (index, &count) in counts.iter().enumerate() {
            let row = training.row(index);
            samples[len] = Sample { row: row as u32, label: label(row), count: count as u16 };
            len += usize::from(count > 0);
        }
        samples.truncate(len);

        let direct = self.alias.is_empty() && training.weights.is_some();
        if !direct && !growth.balanced && counts.iter().fold(0, |bits, n| bits | n) < 1 << 16 {
            return (samples, None);
        }
        let (mut weights, mut totals) = (vec![0.0; training.binned.rows()], vec![0.0; classes]);
        for (index, &count) in counts.iter().enumerate() {
            let row = training.row(index);
            weights[row] = count as f32 * if direct { training.weight(row) as f32 } else { 1.0 };
            totals[label(row) as usize] += f64::from(weights[row]);
        }
        if growth.balanced {
            for sample in &samples {
                let weight = &mut weights[sample.row as usize];
                *weight = (f64::from(*weight) / totals[sample.label as usize].max(1e-300)) as f32;
            }
        }
        // A bag that drew only weightless rows counts them alike.
        if samples.iter().all(|sample| weights[sample.row as usize] == 0.0) {
            samples.iter().for_each(|sample| weights[sample.row as usize] = 1.0);
        }
        samples.retain(|sample| weights[sample.row as usize] > 0.0);
        (samples, Some(weights))
    }
}

fn alias_table(mut weights: Vec<f64>) -> Vec<(f32, u32)> {
    let scale = weights.len() as f64 / weights.iter().sum::<f64>();
    weights.iter_mut().for_each(|weight| *weight *= scale);
    let mut table: Vec<_> = (0..weights.len() as u32).map(|row| (1.0, row)).collect();
    let (mut light, mut heavy): (Vec<_>, Vec<_>) =
        (0..weights.len() as u32).partition(|&row| weights[row as usize] < 1.0);
    while let (Some(row), Some(&donor)) = (light.pop(), heavy.last()) {
        table[row as usize] = (weights[row as usize] as f32, donor);
        weights[donor as usize] -= 1.0 - weights[row as usize];
        if weights[donor as usize] < 1.0 {
            light.extend(heavy.pop());
        }
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_alias_table_gives_each_row_its_weight() {
        let weights = [5.0, 0.0, 1.0, 0.25, 9.75, 4.0];
        let mut chances = [0.0; 6];
        for (row, (keep, other)) in alias_table(weights.to_vec()).into_iter().enumerate() {
            chances[row] += f64::from(keep) / 6.0;
            chances[other as usize] += f64::from(1.0 - keep) / 6.0;
        }
        for (chance, weight) in chances.iter().zip(weights) {
            assert!((chance - weight / 20.0).abs() < 1e-6);
        }
    }
}
