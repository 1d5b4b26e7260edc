//! The boosting loop, on a matrix of ordered codes.
//!
//! Each round computes the loss's derivatives (`targets`), packs them into integers (`packing`), and
//! grows a tree for each raw score, best first (`grower`). A node's split comes from its histogram
//! (`builder`, `splitter`), and the leaves' values from the unrounded derivatives (`leaves`).
//!
//! Rows are cut into *shards*, by their number alone. A thread works on whole shards. Sums of
//! integers are exact, and floats are summed shard by shard, so threads don't change the model.

mod builder;
mod grower;
mod histogram;
mod leaves;
mod matrix;
mod packing;
mod shard;
mod splitter;
mod storage;
mod targets;
#[cfg(test)]
mod tests;

use std::sync::Mutex;

pub(super) use matrix::CodeMatrix;
pub(super) use storage::{CodeGroup, CodeGroupBuilder};

use super::objective::Objective;
use crate::limits::check_memory;
use crate::random::keyed;
use crate::tree::TreeEnsemble;
use crate::{Control, Progress, Result, parallel};
use grower::TreeGrower;
use targets::Targets;

/// A gain is a fall of the validation loss by this share of the best constant's. Without it, data
/// that is easy to separate would gain a little for thousands of rounds.
const MIN_GAIN: f64 = 1e-4;

/// The parameters of one boosted model, with nothing left open.
#[derive(Clone, Debug)]
pub(super) struct Settings {
    pub(super) objective: Objective,
    pub(super) rounds: usize,
    pub(super) learning_rate: f64,
    pub(super) max_leaf_nodes: usize,
    pub(super) max_depth: usize,
    pub(super) min_samples_leaf: usize,
    pub(super) l2: f64,
    pub(super) max_features: f64,
    pub(super) subsample: f64,
    /// A node tries about this many evenly spaced thresholds of a feature, from a random start.
    pub(super) thresholds: usize,
    /// Whether the held-out rows decide the number of rounds.
    pub(super) stops_early: bool,
    /// Training stops after this many rounds without a gain on the held-out rows.
    pub(super) patience: usize,
    /// The rounds that are kept, as a multiple of the best round, as far as they were run.
    pub(super) overrun: f64,
    /// Whether to return the held-out rows' raw scores.
    pub(super) keeps_scores: bool,
    /// Each feature's sign, or nothing if none has one.
    pub(super) monotone: Vec<i8>,
    pub(super) seed: u64,
}

/// The rows of a fit.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a> {
    pub(super) matrix: &'a CodeMatrix,
    pub(super) targets: &'a [f64],
    pub(super) weights: Option<&'a [f32]>,
    /// The rows that are validated on, and not learned from.
    pub(super) held_out: &'a [u32],
}

/// A boosted model, up to the round at which it was stopped.
pub(super) struct Booster {
    pub(super) base: Vec<f64>,
    /// The trees of each raw score.
    pub(super) trees: Vec<TreeEnsemble>,
    /// Each feature's total gain.
    pub(super) gains: Vec<f64>,
    /// The training and the validation loss after each round. Without held-out rows the latter is NaN.
    pub(super) history: Vec<[f64; 2]>,
    /// With `keeps_scores`, the held-out rows' raw scores at the best round, row after row.
    pub(super) scores: Vec<f64>,
}

/// Boosts trees, with work for up to `threads` threads at a time.
pub(super) fn train(
    settings: &Settings,
    rows: Rows<'_>,
    threads: usize,
    control: &Control<'_>,
) -> Result<Booster> {
    run(settings, rows, threads, control).map(|(booster, ..)| booster)
}

/// Boosts trees, and returns each row's negative gradient by some of the raw scores.
pub(super) fn residuals(
    settings: &Settings,
    rows: Rows<'_>,
    outputs: &[usize],
    control: &Control<'_>,
) -> Result<Vec<Vec<f32>>> {
    let (_, targets, scores) = run(settings, rows, rayon::current_num_threads(), control)?;
    let mut derivatives = vec![[0.0; 2]; rows.targets.len()];
    let residuals = |&output: &usize| {
        targets.derivatives(output, 0, &scores[output], &mut derivatives);
        let unweighted =
            |(row, pair): (usize, &[f32; 2])| -pair[0] / targets.weight(row).max(1e-30);
        derivatives.iter().enumerate().map(unweighted).collect()
    };
    Ok(outputs.iter().map(residuals).collect())
}

/// The model, with the targets and the rows' raw scores after the last round that was run.
fn run(
    settings: &Settings,
    rows: Rows<'_>,
    threads: usize,
    control: &Control<'_>,
) -> Result<(Booster, Targets, Vec<Vec<f32>>)> {
    let (outputs, width) = (settings.objective.outputs(), rows.matrix.width());
    let side_by_side = outputs.min(threads);
    let row_bytes = 4 * outputs + 16 + 20 * side_by_side;
    check_memory("boosting", row_bytes as f64 * rows.targets.len() as f64)?;
    let mut targets = Targets::new(settings.objective, rows);
    let first_scores = targets.first_scores();
    let (offset, factor) = settings.objective.to_raw(targets.scaling);
    let mut scores =
        Vec::from_iter(first_scores.iter().map(|&x| vec![x as f32; rows.targets.len()]));
    let mut booster = Booster {
        base: first_scores.iter().map(|score| offset + factor * score).collect(),
        trees: vec![TreeEnsemble::new(false, 1); outputs],
        gains: vec![0.0; width],
        history: Vec::new(),
        scores: Vec::new(),
    };
    let idle = Mutex::new(Vec::new());
    // The best round with its loss, and the round, feature and gain of each split after it.
    let (mut best, mut later_splits) = ((0, f64::INFINITY), Vec::new());
    let (min_gain, mut last_gain) = (MIN_GAIN * targets.evaluate(&scores, threads)[1], best);
    for round in 1..=settings.rounds {
        let grow = |(output, (scores, trees)): (usize, (&mut Vec<f32>, &mut TreeEnsemble))| {
            let waiting = idle.lock().ok().and_then(|mut idle| idle.pop());
            let new = || TreeGrower::new(settings, rows.matrix, threads / side_by_side);
            let mut grower = waiting.unwrap_or_else(new);
            let seed = keyed(settings.seed, round as u64);
            let tree = grower.grow(&targets, output, scores, seed, control)?;
            idle.lock().into_iter().zip([grower]).for_each(|(mut idle, grower)| idle.push(grower));
            tree.append_to(trees, factor).map(|()| tree)
        };
        let mut jobs = scores.iter_mut().zip(&mut booster.trees).enumerate();
        let grown: Vec<_> = match side_by_side {
            1 => (&mut jobs).map(grow).collect::<Result<_>>()?,
            _ => parallel::try_map(jobs, grow)?,
        };
        later_splits.extend(
            grown.iter().flat_map(|tree| &tree.splits).map(|(_, s)| (round, s.feature, s.gain)),
        );
        let losses @ [train, valid] = targets.evaluate(&scores, threads);
        booster.history.push(losses);
        let goes_on = valid.is_nan() || !settings.stops_early || round == 1;
        if goes_on || valid < last_gain.1 - min_gain {
            last_gain = (round, valid);
        }
        if goes_on || valid < best.1 {
            best = (round, valid);
            if settings.keeps_scores {
                booster.scores.clear();
                for &row in rows.held_out {
                    let raw = |scores: &Vec<f32>| offset + factor * f64::from(scores[row as usize]);
                    booster.scores.extend(scores.iter().map(raw));
                }
            }
            later_splits
                .drain(..)
                .for_each(|(_, feature, gain)| booster.gains[feature as usize] += gain);
        }
        let progress = Progress::new("round", round, settings.rounds);
        control.report(progress.loss(if valid.is_nan() { train } else { valid }))?;
        if round - last_gain.0 >= settings.patience {
            break;
        }
    }
    let kept = (best.0 as f64 * settings.overrun) as usize;
    booster.trees.iter_mut().for_each(|trees| trees.truncate(kept));
    for (_, feature, gain) in later_splits.into_iter().take_while(|split| split.0 <= kept) {
        booster.gains[feature as usize] += gain;
    }
    Ok((booster, targets, scores))
}
