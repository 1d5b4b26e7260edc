//! The splitter: draws a node's features, keeps the best of their splits, and partitions the rows.

use std::ops::Range;

use super::bootstrap::{RandomStream, uniform_below};
use super::chain::Chain;
use super::feature_split::{FeatureSplitter, SplitOutcome, SplitPoint};
use super::node_stats::NodeStats;
use super::{TrainingSet, TreeParams};
use crate::forest::ForestKind;
use crate::random::Rng;
use crate::tree::kernels::rows::mark_above;
use crate::tree::{CodeGatherer, CodeSet, CodeSource, RowPartition, SplitRule};

pub(super) struct Split {
    pub(super) feature: u32,
    pub(super) rule: SplitRule,
    /// The number of rows in the left child. They now come first in the node.
    pub(super) left: usize,
    /// The decrease of weight times impurity.
    pub(super) decrease: f64,
    /// How many features are known to be constant in the children.
    pub(super) n_constant: usize,
    /// Whether the right child must be grown before the left, because it continues a chain.
    pub(super) right_first: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub(super) feature: u32,
    point: SplitPoint,
    pub(super) gain: f32,
    pub(super) adjusted_gain: f32,
}

pub(super) struct Splitter<'a> {
    training: &'a TrainingSet<'a>,
    weights: Option<&'a [f32]>,
    rng: Rng,
    /// How many features a node draws.
    draws: usize,
    /// Every feature, those known to be constant first. A subtree leaves that prefix alone.
    features: Vec<u32>,
    pub(super) stats: NodeStats,
    pub(super) gatherer: CodeGatherer<'a>,
    feature_splitter: FeatureSplitter,
    pub(super) best: Option<Candidate>,
    /// The categories of the best candidate, in the order in which its subset is a prefix.
    categories: Vec<u8>,
    /// A bit for each row of the node: whether it goes right.
    go_right: Vec<u8>,
    pub(super) chain: Chain,
}

impl<'a> Splitter<'a> {
    pub(super) fn new(
        training: &'a TrainingSet<'a>,
        tree_params: &TreeParams,
        tree: usize,
        (rows, total_weight): (usize, f64),
        weights: Option<&'a [f32]>,
    ) -> Self {
        let width = training.binned.width();
        let single = tree_params.kind == ForestKind::CompletelyRandom;
        Self {
            training,
            weights,
            rng: tree_params.stream(tree, RandomStream::Splits),
            draws: if single { 1 } else { tree_params.max_features.max(1) },
            features: (0..width as u32).collect(),
            stats: NodeStats::new(rows, tree_params.entropy),
            gatherer: CodeGatherer::new(training.binned, rows),
            feature_splitter: FeatureSplitter::new(tree_params, total_weight),
            best: None,
            categories: Vec::new(),
            go_right: vec![0; rows / 8 + 4],
            chain: Chain::new(training.binned, tree_params, total_weight),
        }
    }

    /// Splits a node in which the first `n_constant` features are constant, unless it is pure or no
    /// split is allowed. `on_rows_read` is called before each feature, and may cancel.
    #[inline(always)]
    pub(super) fn split<E>(
        &mut self,
        partition: &mut RowPartition,
        range: Range<usize>,
        mut n_constant: usize,
        on_rows_read: &mut impl FnMut(usize) -> Result<(), E>,
    ) -> Result<Option<Split>, E> {
        if let Some(split) = self.chain.pending.pop() {
            return Ok(Some(split));
        }
        if !self.stats.compute(
            partition.node_rows(range.clone()),
            self.training.targets,
            self.weights,
        ) {
            return Ok(None);
        }
        self.gatherer.start_node(range.len());
        partition.prepare(range.clone(), |feature, source, consume| {
            self.gatherer.read(feature, &source);
            consume(self.gatherer.codes(None).codes);
        });
        let (node, source) =
            (partition.node_rows(range.clone()).rows, partition.source(range.clone()));
        self.chain.start_node(node.len());
        self.search((node, &source), &mut n_constant, on_rows_read)?;
        let Some(best) = self.best else { return Ok(None) };
        if self.starts_chain() {
            let order = self.find_chain((node, &source), n_constant, on_rows_read)?;
            partition.reorder(range, &order);
            return Ok(self.chain.pending.pop());
        }
        let len = range.len();
        self.mark_right(best, len);
        let left = partition.partition(range, &mut self.go_right);
        Ok(Some(self.split_of(best, (left, len), n_constant)))
    }

    /// Draws features and finds the best of their splits. Constant features count as draws, but
    /// the search goes on until one feature has varied.
    pub(super) fn search<E>(
        &mut self,
        (node, source): (&[u32], &CodeSource),
        n_constant: &mut usize,
        on_rows_read: &mut impl FnMut(usize) -> Result<(), E>,
    ) -> Result<(), E> {
        self.best = None;
        if let Some(candidates) = self.gatherer.varying_candidates(node, self.draws) {
            self.search_listed(candidates, self.draws, (node, source));
            return on_rows_read(node.len());
        }
        let perfect = self.stats.perfect_gain();
        let (mut next, mut varied, mut first_round) = (*n_constant, false, true);
        while !varied && next < self.features.len() {
            if !first_round && let Some(all) = self.gatherer.varying_candidates(node, usize::MAX) {
                self.search_listed(all, 0, (node, source));
                break;
            }
            let end = self.draw(if first_round { *n_constant } else { 0 }, next);
            self.gatherer.prepare_features(&self.features[next..end], node);
            for index in next..end {
                on_rows_read(node.len())?;
                if !self.try_feature(self.features[index], source) {
                    self.features.swap(*n_constant, index);
                    *n_constant += 1;
                    continue;
                }
                varied = true;
                if !first_round || self.best.is_some_and(|best| best.adjusted_gain >= perfect) {
                    break;
                }
            }
            (next, first_round) = (end, false);
        }
        Ok(())
    }

    /// Draws features from the `known` constant ones and those from `next` on. The latter are
    /// swapped into a run that starts at `next`, whose end is returned.
    fn draw(&mut self, mut known: usize, mut next: usize) -> usize {
        let width = self.features.len();
        if self.draws >= width {
            known = 0;
        }
        let (mut rng, features) = (self.rng.clone(), &mut self.features[..]);
        for _ in 0..self.draws {
            if next >= width {
                break;
            }
            let drawn = uniform_below(&mut rng, known + width - next);
            features.swap(next, next + drawn.saturating_sub(known));
            let is_known = usize::from(drawn < known);
            (known, next) = (known - is_known, next + 1 - is_known);
        }
        self.rng = rng;
        next
    }

    /// The search where all features but the listed ones are constant. It tries as many as `draws`
    /// draws from all features would hit.
    fn search_listed(
        &mut self,
        mut features: Vec<u32>,
        draws: usize,
        (node, source): (&[u32], &CodeSource),
    ) {
        let (width, mut drawn) = (self.features.len(), Vec::new());
        for seen in (0..features.len()).filter(|_| draws > 0) {
            if uniform_below(&mut self.rng, width - seen) + drawn.len() < draws {
                drawn.push(features.swap_remove(uniform_below(&mut self.rng, features.len())));
            }
        }
        self.gatherer.prepare_features(&drawn, node);
        if drawn.iter().filter(|&&feature| self.try_feature(feature, source)).count() > 0 {
            return;
        }
        while !features.is_empty() {
            let feature = features.swap_remove(uniform_below(&mut self.rng, features.len()));
            self.gatherer.prepare_features(&[feature], node);
            if self.try_feature(feature, source) {
                return;
            }
        }
    }

    /// Searches one feature, and keeps its split if it is the best so far. Returns whether it
    /// varies.
    pub(super) fn try_feature(&mut self, feature: u32, source: &CodeSource) -> bool {
        if !self.gatherer.read(feature, source) {
            return false;
        }
        let info = &self.training.binned.locations[feature as usize].info;
        match self.feature_splitter.find_split(&mut self.gatherer, &self.stats, info, &mut self.rng)
        {
            SplitOutcome::Constant => return false,
            SplitOutcome::ChildTooSmall => {}
            SplitOutcome::Found { point, gain, adjusted_gain } => {
                self.chain.record(feature, adjusted_gain);
                if self.best.is_none_or(|best| adjusted_gain > best.adjusted_gain) {
                    self.best = Some(Candidate { feature, point, gain, adjusted_gain });
                    self.gatherer.keep_as_best();
                    if let SplitPoint::Subset(_) = point {
                        self.categories.clear();
                        self.categories.extend_from_slice(self.feature_splitter.histogram.order());
                    }
                }
            }
        }
        true
    }

    /// The rule of the best candidate. Codes that the node lacks, the missing code among them, go
    /// left if `more_left`.
    #[inline(always)]
    pub(super) fn rule(&self, best: Candidate, more_left: bool) -> SplitRule {
        match best.point {
            SplitPoint::Between { low, high, missing_left } => {
                let info = &self.training.binned.locations[best.feature as usize].info;
                let threshold = info.threshold_between(low, high, 0.5);
                SplitRule::Threshold { threshold, missing_left: missing_left.unwrap_or(more_left) }
            }
            SplitPoint::Missing => SplitRule::IS_MISSING,
            SplitPoint::Subset(count) => {
                let (on_left, on_right) = self.categories.split_at(count.into());
                SplitRule::Categories(CodeSet::new(
                    if more_left { on_right } else { on_left },
                    !more_left,
                ))
            }
        }
    }

    /// The best candidate's split, which sends `left` of `rows` rows to the left.
    #[inline(always)]
    pub(super) fn split_of(
        &self,
        best: Candidate,
        (left, rows): (usize, usize),
        n_constant: usize,
    ) -> Split {
        let (rule, decrease) =
            (self.rule(best, 2 * left > rows), f64::from(best.gain) * self.stats.gain_scale);
        Split { feature: best.feature, rule, left, decrease, n_constant, right_first: false }
    }

    /// Sets `go_right` for the best candidate.
    #[inline(always)]
    fn mark_right(&mut self, best: Candidate, len: usize) {
        let rule = match best.point {
            // No code of the node lies between `low` and `high`, so either will do.
            SplitPoint::Between { low, missing_left, .. } => {
                SplitRule::Threshold { threshold: low, missing_left: missing_left == Some(true) }
            }
            _ => self.rule(best, true),
        };
        let (codes, go_right) = (self.gatherer.best_codes(), &mut self.go_right[..]);
        match rule {
            SplitRule::Threshold { threshold, missing_left } => {
                let shift = u8::from(missing_left);
                mark_above(codes, len, shift, threshold + shift, go_right);
            }
            SplitRule::Categories(right) => {
                for (bits, codes) in go_right.iter_mut().zip(codes[..len + 7].as_chunks::<8>().0) {
                    *bits = codes
                        .iter()
                        .rfold(0, |bits, &code| bits << 1 | u8::from(right.contains(code)));
                }
            }
        }
    }
}
