//! Boosted trees on features that are binned already, for models that are made of several learners.
//!
//! The engine splits on thresholds alone. So the codes of a categorical feature are ranked by their
//! mean target, and afterwards each threshold on the ranks becomes a set of the original codes.

use std::ops::Range;
use std::sync::Arc;

use super::engine::{self, CodeGroupBuilder, CodeMatrix, Rows, Settings};
use super::member::{read_trees, write_trees};
use super::objective::Objective;
use super::params::BoostParams;
use crate::file::{Reader, Writer, check};
use crate::sort::sort_descending;
use crate::tree::{
    BinnedMatrix, CodeSet, FeatureShape, MISSING_CODE, SplitRule, TreeEnsemble, WalkScratch,
};
use crate::{Control, Result};

/// With more than two classes, this many of the largest each give a ranking of the categories.
const RANKED_CLASSES: usize = 4;
/// Smoothing: a category's mean target includes this many rows at the overall mean.
const PRIOR_ROWS: f64 = 10.0;
/// The rows from which the features' densities are estimated.
const DENSITY_ROWS: usize = 512;

/// Some rows of a binned matrix, with a target and a weight for each of them.
pub(crate) struct BinnedRows<'a> {
    pub(crate) binned: &'a BinnedMatrix,
    pub(crate) rows: &'a [u32],
    pub(crate) targets: &'a [f64],
    /// Their mean is one.
    pub(crate) weights: Option<&'a [f32]>,
    /// The positions in `rows` of those that training is stopped on, and doesn't learn from.
    pub(crate) held_out: &'a [u32],
    /// The number of classes, or `None` for regression.
    pub(crate) classes: Option<usize>,
}

/// A feature as the engine reads it: one of the matrix, with each code's rank if it is categorical.
struct OrderedFeature {
    source: usize,
    ranks: Option<[u8; 256]>,
    shape: FeatureShape,
}

/// For each feature, about the share of `rows` that differ from its most frequent code.
fn densities(binned: &BinnedMatrix, rows: &[u32]) -> Vec<f32> {
    let sample = Vec::from_iter(rows.iter().step_by(rows.len().div_ceil(DENSITY_ROWS)).copied());
    let (mut codes, mut counts) = (vec![0; binned.width()], vec![0.0; binned.width()]);
    for &row in &sample {
        binned.copy_rows(&[row], &mut codes);
        for ((count, &code), location) in counts.iter_mut().zip(&codes).zip(&binned.locations) {
            *count += f32::from(code != location.info.mode);
        }
    }
    counts.iter().map(|count| count / sample.len() as f32).collect()
}

/// About how many additions a round of boosting takes for each row and level of its trees.
pub(crate) fn round_cost(binned: &BinnedMatrix, rows: &[u32], classes: Option<usize>) -> f32 {
    let additions: f32 = densities(binned, rows).iter().map(|share| (3.0 * share).min(1.0)).sum();
    additions * BoostParams::default().objective(classes).outputs() as f32
}

impl BinnedRows<'_> {
    fn features(&self) -> Vec<OrderedFeature> {
        let mut weights = self.weights.map_or_else(|| vec![1.0; self.rows.len()], <[f32]>::to_vec);
        self.held_out.iter().for_each(|&at| weights[at as usize] = 0.0);
        let mut sizes = vec![0usize; self.classes.unwrap_or(0)];
        self.targets.iter().take_while(|_| self.classes.is_some()).for_each(|&class| {
            sizes[class as usize] += 1;
        });
        let mut classes = Vec::from_iter((0..sizes.len()).map(Some));
        sort_descending(&mut classes, |class| class.map_or(0.0, |class| sizes[class] as f64));
        classes.resize(if sizes.len() > 2 { sizes.len().min(RANKED_CLASSES) } else { 1 }, None);

        let (mut features, mut column) = (Vec::new(), vec![0; self.binned.rows()]);
        for (source, density) in densities(self.binned, self.rows).into_iter().enumerate() {
            let info = &self.binned.locations[source].info;
            let shape = FeatureShape { bins: info.centres.len(), default: info.mode, density };
            if !info.is_categorical() {
                features.push(OrderedFeature { source, ranks: None, shape });
                continue;
            }
            self.binned.column(source, &mut column);
            for &class in &classes {
                let (ranks, bins) = self.ranks(&column, &weights, class);
                let shape = FeatureShape { bins, default: ranks[usize::from(info.mode)], density };
                features.push(OrderedFeature { source, ranks: Some(ranks), shape });
            }
        }
        features
    }

    /// Each code's rank by its mean target or its share of a class, and the number of ranks. The
    /// missing code stays as it is.
    fn ranks(&self, column: &[u8], weights: &[f32], class: Option<usize>) -> ([u8; 256], usize) {
        let mut sums = [(0.0, 0.0); 256];
        for ((&row, &y), &weight) in self.rows.iter().zip(self.targets).zip(weights) {
            let y = class.map_or(y, |class| f64::from(y == class as f64));
            let sum = &mut sums[usize::from(column[row as usize])];
            *sum = (sum.0 + f64::from(weight) * y, sum.1 + f64::from(weight));
        }
        let (total, weight) = sums.iter().fold((0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1));
        let effect = |code: usize| {
            (sums[code].0 - sums[code].1 * total / weight) / (sums[code].1 + PRIOR_ROWS)
        };
        let mut order = Vec::from_iter(0..usize::from(MISSING_CODE));
        sort_descending(&mut order, |&code| effect(code));
        let (mut ranks, mut count) = ([MISSING_CODE; 256], 0);
        for equal in order.chunk_by(|&a, &b| effect(a) == effect(b)) {
            equal.iter().for_each(|&code| ranks[code] = count as u8);
            count += 1;
        }
        (ranks, count)
    }

    fn matrix(&self, features: &[OrderedFeature], control: &Control<'_>) -> Result<CodeMatrix> {
        let (shapes, width) = (features.iter().map(|f| f.shape).collect(), self.binned.width());
        let mut builder = CodeGroupBuilder::new(shapes, self.rows.len())?;
        let encode = |range: Range<usize>, out: &mut [u8]| {
            let mut codes = vec![0; range.len() * width];
            self.binned.copy_rows(&self.rows[range], &mut codes);
            for (codes, out) in
                codes.chunks(width.max(1)).zip(out.chunks_mut(features.len().max(1)))
            {
                for (out, OrderedFeature { source, ranks, .. }) in out.iter_mut().zip(features) {
                    *out =
                        ranks.as_ref().map_or(codes[*source], |r| r[usize::from(codes[*source])]);
                }
            }
        };
        builder.add_rows(self.rows.len(), &encode, control)?;
        Ok(CodeMatrix::new(vec![Arc::new(builder.finish())]))
    }
}

impl OrderedFeature {
    /// The rule on the original codes that equals one on this feature.
    fn original_rule(&self, rule: SplitRule) -> SplitRule {
        let (Some(ranks), SplitRule::Threshold { threshold, missing_left }) = (&self.ranks, rule)
        else {
            return rule;
        };
        let goes_right = |&code: &u8| match code {
            MISSING_CODE => !missing_left,
            _ => ranks[usize::from(code)] > threshold,
        };
        SplitRule::Categories(CodeSet::new(&Vec::from_iter((0..=255).filter(goes_right)), false))
    }
}

/// Boosted trees that read the codes of a binned matrix.
#[derive(Clone, Debug)]
pub(crate) struct BinnedBooster {
    objective: Objective,
    base: Vec<f64>,
    /// The trees of each raw score.
    trees: Vec<TreeEnsemble>,
}

impl BoostParams {
    /// Trains one model with this seed. Also returns each feature's total gain.
    pub(crate) fn fit_binned(
        &self,
        rows: &BinnedRows<'_>,
        (seed, threads): (u64, usize),
        control: &Control<'_>,
    ) -> Result<(BinnedBooster, Vec<f64>)> {
        let (objective, features) = (self.objective(rows.classes), rows.features());
        let held_out = rows.held_out;
        let settings = self.of_learner(objective, rows.rows.len(), !held_out.is_empty());
        let matrix = &rows.matrix(&features, control)?;
        let training = Rows { matrix, targets: rows.targets, weights: rows.weights, held_out };
        let booster = engine::train(&Settings { seed, ..settings }, training, threads, control)?;

        let mut gains = vec![0.0; rows.binned.width()];
        features.iter().zip(booster.gains).for_each(|(own, gain)| gains[own.source] += gain);
        let original = |trees: &TreeEnsemble| {
            trees.rewritten(trees.len(), &|feature, rule| {
                let feature = &features[feature as usize];
                (feature.source as u32, feature.original_rule(rule))
            })
        };
        let trees = booster.trees.iter().map(original).collect();
        Ok((BinnedBooster { objective, base: booster.base, trees }, gains))
    }
}

impl BinnedBooster {
    /// The model whose raw scores are the mean of those of `models`, which are one or more.
    pub(crate) fn mean(models: &[Self]) -> Result<Self> {
        let mut mean = models[0].clone();
        for model in &models[1..] {
            mean.base.iter_mut().zip(&model.base).for_each(|(sum, base)| *sum += base);
            mean.trees.iter_mut().zip(&model.trees).try_for_each(|(all, own)| all.append(own))?;
        }
        let share = 1.0 / models.len() as f64;
        mean.base.iter_mut().for_each(|base| *base *= share);
        mean.trees.iter_mut().for_each(|trees| trees.scale(share));
        Ok(mean)
    }

    pub(crate) fn trees(&self) -> usize {
        self.trees.iter().map(TreeEnsemble::len).sum()
    }

    /// Makes the model read `positions[j]` in place of its feature `j`.
    pub(crate) fn remap(&mut self, positions: &[u32]) {
        self.trees.iter_mut().for_each(|trees| trees.remap(|j| positions[j as usize]));
    }

    /// Writes each row's value or probabilities. Row `i`'s codes start at `codes[starts[i]]`.
    pub(crate) fn predict(
        &self,
        (codes, starts): (&[u8], &[u32]),
        (walk, sums): (&mut WalkScratch, &mut Vec<f64>),
        out: &mut [f64],
    ) {
        let (rows, scores) = (starts.len(), self.base.len());
        sums.resize((rows + 1) * scores, 0.0);
        let (raw, sums) = sums.split_at_mut(scores);
        for ((sums, trees), &base) in sums.chunks_mut(rows.max(1)).zip(&self.trees).zip(&self.base)
        {
            sums.fill(base);
            trees.add_sums(codes, starts, walk, sums);
        }
        let outputs = if let Objective::LogLoss { classes } = self.objective { classes } else { 1 };
        for (row, out) in out.chunks_mut(outputs).take(rows).enumerate() {
            raw.iter_mut().zip(sums[row..].iter().step_by(rows)).for_each(|(raw, sum)| *raw = *sum);
            self.objective.link(raw, out);
        }
    }

    pub(crate) fn write(&self, w: &mut Writer) {
        w.array("base", &self.base);
        write_trees(&self.trees, w);
    }

    pub(crate) fn read(r: &Reader<'_>, width: usize, classes: Option<usize>) -> Result<Self> {
        let objective = BoostParams::default().objective(classes);
        let base: Vec<f64> = r.floats("base", objective.outputs())?;
        check(base.iter().all(|base| base.abs() < 1e200), "the base scores")?;
        Ok(Self { objective, trees: read_trees(r, base.len(), width)?, base })
    }
}
