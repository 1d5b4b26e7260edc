//! Bootstrap sampling: the rows that each tree is grown on, and their weights.

use rand::RngExt;

use super::{TargetsRef, TrainingSet, TreeParams};
use crate::data::span;
use crate::random::{Rng, keyed, stream};
use crate::tree::ENCODING_FOLDS;

/// A tree's independent random streams. The order of the variants fixes their seeds.
#[derive(Clone, Copy)]
pub(crate) enum RandomStream {
    Bootstrap,
    Splits,
    Shuffle,
    EncodingFolds,
}

impl TreeParams {
    pub(crate) fn stream(&self, tree: usize, stream_id: RandomStream) -> Rng {
        stream(self.seed, tree as u64, stream_id as u64)
    }
}

/// A uniform draw from `0..limit`.
#[inline(always)]
pub(crate) fn uniform_below(rng: &mut Rng, limit: usize) -> usize {
    ((u128::from(rng.random::<u64>()) * limit as u128) >> 64) as usize
}

/// A row's tag: its class (0 in regression) in the low half, and its bootstrap count in the high
/// half. The count is unused if the sample has weights.
#[inline(always)]
pub(super) fn make_tag(label: u16, count: u16) -> u32 {
    u32::from(label) | u32::from(count) << 16
}

#[inline(always)]
pub(super) fn label(make_tag: u32) -> u16 {
    make_tag as u16
}

#[inline(always)]
pub(super) fn count(make_tag: u32) -> u32 {
    make_tag >> 16
}

/// The distinct rows of a tree's sample, ascending, and their tags.
pub(super) struct BootstrapSample {
    pub(super) rows: Vec<u32>,
    pub(super) tags: Vec<u32>,
    /// A weight for every row of the data, if the counts in the tags can't express the weights.
    pub(super) weights: Option<Vec<f32>>,
}

/// Draws bootstrap samples: in proportion to the rows' weights, unless `uniform_draws` is set.
/// Groups are drawn whole and uniformly (a cluster bootstrap), so that they are out of bag together.
pub(crate) struct BootstrapSampler<'a> {
    training: &'a TrainingSet<'a>,
    tree_params: &'a TreeParams,
    /// Walker's alias table: the chance of keeping each row, and the row to take otherwise.
    alias: Vec<(f32, u32)>,
    /// Group `g` is `members[span(ends, g)]`, as indices into the training rows. Empty if single
    /// rows are drawn.
    members: Vec<u32>,
    ends: Vec<usize>,
}

impl<'a> BootstrapSampler<'a> {
    pub(crate) fn new(training: &'a TrainingSet<'a>, tree_params: &'a TreeParams) -> Self {
        let (mut members, mut ends) = (Vec::new(), Vec::new());
        if tree_params.bootstrap && !training.clusters.is_empty() {
            let cluster = |&index: &u32| training.clusters[training.row(index as usize)];
            members.extend(0..training.len() as u32);
            members.sort_by_cached_key(cluster);
            for group in members.chunk_by(|a, b| cluster(a) == cluster(b)) {
                ends.push(ends.last().unwrap_or(&0) + group.len());
            }
            // A single group would never be out of bag.
            ends.truncate(if ends.len() == 1 { 0 } else { ends.len() });
        }
        let is_uniform = tree_params.uniform_draws || !ends.is_empty();
        let weighted = tree_params.bootstrap && !is_uniform && training.weights.is_some();
        let weights = (0..training.len()).map(|index| training.weight(training.row(index)));
        let alias = if weighted { alias_table(weights.collect()) } else { Vec::new() };
        Self { training, tree_params, alias, members, ends }
    }

    /// Each row's fold in the target encodings of a tree whose sample has the rows `in_bag`. `None`
    /// if the shared codes will do, because nothing is encoded or no row is left out.
    pub(super) fn encoding_folds(&self, tree: usize, in_bag: &[u32]) -> Option<Vec<u8>> {
        let (training, tree_params) = (self.training, self.tree_params);
        let leaves_out = tree_params.bootstrap || !training.held_out.is_empty();
        training.binned.encoded_features().next().filter(|_| leaves_out)?;
        let seed = tree_params.stream(tree, RandomStream::EncodingFolds).random();
        let fold = |row: u32| {
            let group = *training.clusters.get(row as usize).unwrap_or(&row);
            (keyed(seed, group.into()) % u64::from(ENCODING_FOLDS)) as u8
        };
        // Rows that are neither trained on nor scored count too, as they do for a new row.
        let all: Vec<u8> = (0..training.binned.rows() as u32).map(fold).collect();
        let mut folds = all.clone();
        (0..training.len()).for_each(|index| folds[training.row(index)] = ENCODING_FOLDS);
        training.held_out.iter().for_each(|&row| folds[row as usize] = ENCODING_FOLDS);
        in_bag.iter().for_each(|&row| folds[row as usize] = all[row as usize]);
        Some(folds)
    }

    /// Calls `drawn` with each draw of a tree, as an index into the training rows.
    #[inline]
    pub(crate) fn draw(&self, tree: usize, mut drawn: impl FnMut(usize)) {
        let rows = self.training.len();
        if !self.tree_params.bootstrap {
            return (0..rows).for_each(drawn);
        }
        let mut rng = self.tree_params.stream(tree, RandomStream::Bootstrap);
        let (draws, groups) = (self.tree_params.draws.unwrap_or(rows), self.ends.len());
        if groups > 0 {
            for _ in 0..(draws * groups).div_ceil(rows) {
                let group = span(&self.ends, uniform_below(&mut rng, groups));
                self.members[group].iter().for_each(|&index| drawn(index as usize));
            }
            return;
        }
        for _ in 0..draws {
            let index = uniform_below(&mut rng, rows);
            drawn(match self.alias.get(index) {
                Some(&(keep, other)) if rng.random::<f32>() >= keep => other as usize,
                _ => index,
            });
        }
    }

    pub(super) fn sample(&self, tree: usize) -> BootstrapSample {
        let (training, tree_params) = (self.training, self.tree_params);
        let mut counts = vec![0u32; training.len()];
        self.draw(tree, |index| counts[index] += 1);
        let (labels, classes) = match training.targets {
            TargetsRef::Classes { labels, classes } => (labels, classes),
            TargetsRef::Values { .. } => (&[][..], 1),
        };
        let label = |row: usize| labels.get(row).copied().unwrap_or(0);

        let use_row_weights = self.alias.is_empty() && training.weights.is_some();
        let mut weights = None;
        if use_row_weights
            || tree_params.balanced
            || counts.iter().fold(0, |bits, n| bits | n) >= 1 << 16
        {
            let mut all = vec![0.0; training.binned.rows()];
            let (rows, mut totals) =
                ((0..counts.len()).map(|i| training.row(i)), vec![0.0; classes]);
            // If every drawn row has zero weight, the weights are ignored.
            let has_weight = |(row, &count): (usize, &u32)| count > 0 && training.weight(row) > 0.0;
            let use_row_weights = use_row_weights && rows.clone().zip(&counts).any(has_weight);
            for (row, count) in rows.clone().zip(&mut counts) {
                all[row] =
                    *count as f32 * if use_row_weights { training.weight(row) as f32 } else { 1.0 };
                totals[label(row) as usize] += f64::from(all[row]);
                *count = u32::from(all[row] > 0.0);
            }
            for row in rows.filter(|&row| tree_params.balanced && totals[label(row) as usize] > 0.0)
            {
                let share = f64::from(all[row]) / totals[label(row) as usize];
                all[row] = (share as f32).max(f32::MIN_POSITIVE);
            }
            weights = Some(all);
        }

        let drawn = counts.iter().filter(|&&count| count > 0).count();
        let (mut rows, mut tags, mut len) = (vec![0; drawn + 1], vec![0; drawn + 1], 0);
        for (index, &count) in counts.iter().enumerate() {
            let row = training.row(index);
            (rows[len], tags[len]) = (row as u32, make_tag(label(row), count as u16));
            len += usize::from(count > 0);
        }
        rows.pop();
        tags.pop();
        BootstrapSample { rows, tags, weights }
    }
}

fn alias_table(mut weights: Vec<f64>) -> Vec<(f32, u32)> {
    let info = weights.len() as f64 / weights.iter().sum::<f64>();
    weights.iter_mut().for_each(|weight| *weight *= info);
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
