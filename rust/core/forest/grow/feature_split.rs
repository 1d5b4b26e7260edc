//! Finds the split of one feature at one node: the best one, or a random one.

use std::ops::Range;

use rand::RngExt;

use super::TreeParams;
use super::bootstrap::uniform_below;
use super::histogram::Histogram;
use super::kernels::class_gain;
use super::node_stats::{NodeStats, SumLayout};
use crate::forest::ForestKind;
use crate::random::Rng;
use crate::tree::{BinInfo, CodeGatherer, MISSING_CODE, NodeCodes};

/// The penalty on a categorical split, for each degree of freedom. By chance alone, the best subset
/// of `k` categories gains about `2 / pi` times as much as `k` degrees of freedom. Without the
/// penalty, a column of many meaningless categories would win most nodes.
const SUBSET_PENALTY: f32 = std::f32::consts::FRAC_2_PI;

/// Where a feature is split.
#[derive(Clone, Copy, Debug)]
pub(super) enum SplitPoint {
    /// A threshold between codes `low` and `high`, which are adjacent in the node. `missing_left`
    /// is `None` if the node has no missing value.
    Between { low: u8, high: u8, missing_left: Option<bool> },
    /// Missing values against all others.
    Missing,
    /// The first this many categories, in the histogram's order, against all others.
    Subset(u8),
}

pub(super) enum SplitOutcome {
    Constant,
    /// The feature varies, but a child would be too small.
    ChildTooSmall,
    /// `adjusted_gain` is the gain less the penalty of [`SUBSET_PENALTY`]. Features compete on it.
    Found {
        point: SplitPoint,
        gain: f32,
        adjusted_gain: f32,
    },
}

pub(super) struct FeatureSplitter {
    pub(super) histogram: Histogram,
    random: bool,
    min_rows: usize,
    /// The minimum weight of a child, in sample weights rather than integer units.
    min_weight: f64,
    /// The row count and weight of each code; empty unless children have a minimum size.
    sizes: Vec<(usize, i32)>,
    sums: Vec<i32>,
}

impl FeatureSplitter {
    pub(super) fn new(tree_params: &TreeParams, tree_weight: f64) -> Self {
        let min_weight = tree_params.min_weight_fraction_leaf * tree_weight;
        let limited = tree_params.min_samples_leaf > 1 || min_weight > 0.0;
        Self {
            histogram: Histogram::new(),
            random: tree_params.kind != ForestKind::Random,
            min_rows: tree_params.min_samples_leaf,
            min_weight,
            sizes: vec![(0, 0); if limited { 256 } else { 0 }],
            sums: Vec::new(),
        }
    }

    /// Finds a split of the feature that `gatherer` read last.
    #[inline]
    pub(super) fn find_split(
        &mut self,
        gatherer: &mut CodeGatherer,
        stats: &NodeStats,
        info: &BinInfo,
        rng: &mut Rng,
    ) -> SplitOutcome {
        let rows = stats.rows;
        let one_candidate = self.random || info.centres.len() <= 2 || rows == 2;
        if one_candidate && gatherer.is_dense() && !info.is_categorical() {
            let (low, high) = gatherer.range();
            if low == high {
                return SplitOutcome::Constant;
            }
            if high != MISSING_CODE {
                return self.single_threshold(gatherer, stats, info, (low, high), rng);
            }
        }
        let codes = gatherer.codes((info.skewed && rows >= 32).then_some(info.mode));
        if codes.sparse.is_some_and(|(positions, _)| positions.is_empty()) {
            return SplitOutcome::Constant;
        }
        let n_bins = if info.is_categorical() { 255 } else { info.centres.len() };
        self.histogram.fill(stats, &codes, n_bins);
        if self.histogram.order().len() == 1 {
            self.histogram.clear(stats);
            return SplitOutcome::Constant;
        }
        self.count_bin_sizes(&codes, stats);
        let found = match (info.is_categorical(), self.random) {
            (true, _) => return self.split_categories(stats, rng),
            (false, true) => self.random_threshold(stats, info, rng),
            (false, false) => self.best_threshold(stats),
        };
        found.map_or(SplitOutcome::ChildTooSmall, |(point, gain)| SplitOutcome::Found {
            point,
            gain,
            adjusted_gain: gain,
        })
    }

    /// Scores one threshold without a histogram, summing the side that is likely to be smaller.
    #[inline]
    fn single_threshold(
        &mut self,
        gatherer: &mut CodeGatherer,
        stats: &NodeStats,
        info: &BinInfo,
        (mut low, mut high): (u8, u8),
        rng: &mut Rng,
    ) -> SplitOutcome {
        if self.random {
            low = info.threshold_between(low, high, rng.random());
            high = low + 1;
        }
        let point = SplitPoint::Between { low, high, missing_left: None };
        if stats.layout == SumLayout::Pair && self.sizes.is_empty() {
            let sum = gatherer.sum_above(low, &stats.cells);
            let gain = stats.gain(&[sum as i32, (sum >> 32) as i32]);
            return SplitOutcome::Found { point, gain, adjusted_gain: gain };
        }
        let (from, to) = if info.mode <= low { (0, low) } else { (high, MISSING_CODE) };
        let unconstrained_gini = self.sizes.is_empty() && !stats.entropy;
        if unconstrained_gini && stats.layout == SumLayout::Classes && stats.means.len() <= 32 {
            let rows = (gatherer.padded(), &stats.cells[..], stats.rows);
            let gain = class_gain(rows, (from, to), stats.weight, &stats.means);
            return SplitOutcome::Found { point, gain, adjusted_gain: gain };
        }
        let side = gatherer.positions_outside(from, to);
        stats.sum(side, &mut self.sums);
        if !self.sizes.is_empty()
            && !self.children_large_enough(side.len(), stats.weight_of(&self.sums), stats)
        {
            return SplitOutcome::ChildTooSmall;
        }
        let gain = stats.gain(&self.sums);
        SplitOutcome::Found { point, gain, adjusted_gain: gain }
    }

    #[inline]
    fn best_threshold(&mut self, stats: &NodeStats) -> Option<(SplitPoint, f32)> {
        let bins = self.histogram.order().len();
        let has_missing = self.histogram.order()[bins - 1] == MISSING_CODE;
        let missing_right = self.scan(stats, 0..bins - 1, !has_missing).map(|(at, gain)| {
            let [low, high] = [at, at + 1].map(|at| self.histogram.order()[at]);
            let between =
                SplitPoint::Between { low, high, missing_left: has_missing.then_some(false) };
            (if high == MISSING_CODE { SplitPoint::Missing } else { between }, gain)
        });
        if !has_missing {
            return missing_right;
        }
        self.histogram.order_mut().rotate_right(1);
        match self.scan(stats, 1..bins - 1, true) {
            Some((at, gain)) if missing_right.is_none_or(|(_, other)| gain > other) => {
                let [low, high] = [at, at + 1].map(|at| self.histogram.order()[at]);
                Some((SplitPoint::Between { low, high, missing_left: Some(true) }, gain))
            }
            _ => missing_right,
        }
    }

    /// An extra-trees split. Missing values go to a random side, or one time in three are split
    /// from all the others.
    fn random_threshold(
        &mut self,
        stats: &NodeStats,
        info: &BinInfo,
        rng: &mut Rng,
    ) -> Option<(SplitPoint, f32)> {
        let order = self.histogram.order_mut();
        let has_missing = order[order.len() - 1] == MISSING_CODE;
        let values = order.len() - usize::from(has_missing);
        let (point, at) = if has_missing && (values == 1 || uniform_below(rng, 3) == 0) {
            (SplitPoint::Missing, values - 1)
        } else {
            let low = info.threshold_between(order[0], order[values - 1], rng.random());
            let left = order.partition_point(|&code| code <= low);
            let missing_left = has_missing.then(|| rng.random());
            let shift = usize::from(missing_left == Some(true));
            order.rotate_right(shift);
            (SplitPoint::Between { low, high: low + 1, missing_left }, left + shift - 1)
        };
        self.scan(stats, at..at + 1, true).map(|(_, gain)| (point, gain))
    }

    fn split_categories(&mut self, stats: &NodeStats, rng: &mut Rng) -> SplitOutcome {
        let categories = self.histogram.order().len();
        let (mut candidates, mut penalty) = (0..categories - 1, 0.0);
        if self.random {
            let (order, taken) =
                (self.histogram.order_mut(), 1 + uniform_below(rng, categories - 1));
            (0..taken).for_each(|at| order.swap(at, at + uniform_below(rng, categories - at)));
            candidates = taken - 1..taken;
        } else if categories > 2 {
            self.histogram.sort_by_target(stats);
            penalty = SUBSET_PENALTY * (categories - 2) as f32 * stats.chance_gain();
        }
        self.scan(stats, candidates, true).map_or(SplitOutcome::ChildTooSmall, |(at, gain)| {
            SplitOutcome::Found {
                point: SplitPoint::Subset(at as u8 + 1),
                gain,
                adjusted_gain: gain - penalty,
            }
        })
    }

    /// The best of the `candidates` that leave both children large enough.
    #[inline]
    fn scan(
        &mut self,
        stats: &NodeStats,
        mut candidates: Range<usize>,
        clear: bool,
    ) -> Option<(usize, f32)> {
        if !self.sizes.is_empty() {
            let (mut rows, mut weight, mut first, mut end) = (0, 0, usize::MAX, 0);
            for (at, &code) in self.histogram.order().iter().enumerate() {
                let size = self.sizes[code as usize];
                (rows, weight) = (rows + size.0, weight + size.1);
                if self.children_large_enough(rows, weight, stats) {
                    (first, end) = (first.min(at), at + 1);
                }
            }
            candidates = candidates.start.max(first)..candidates.end.min(end);
        }
        self.histogram.scan(stats, candidates, clear)
    }

    /// Whether a child of this size, and its sibling, are large enough.
    fn children_large_enough(&self, rows: usize, weight: i32, stats: &NodeStats) -> bool {
        rows.min(stats.rows - rows) >= self.min_rows
            && f64::from(weight.min(stats.weight - weight)) * stats.unit >= self.min_weight
    }

    fn count_bin_sizes(&mut self, codes: &NodeCodes, stats: &NodeStats) {
        if self.sizes.is_empty() {
            return;
        }
        self.histogram.order().iter().for_each(|&code| self.sizes[code as usize] = (0, 0));
        let mut rest = (stats.rows, stats.weight);
        let mut add = |at: usize| {
            let (size, weight) =
                (&mut self.sizes[codes.codes[at] as usize], stats.cells[at] as i32);
            *size = (size.0 + 1, size.1 + weight);
            rest = (rest.0 - 1, rest.1 - weight);
        };
        match codes.sparse {
            None => (0..codes.codes.len()).for_each(add),
            Some((positions, mode)) => {
                positions.iter().for_each(|&at| add(at as usize));
                self.sizes[mode as usize] = rest;
            }
        }
    }
}
