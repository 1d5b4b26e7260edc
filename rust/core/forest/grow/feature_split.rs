//! Cuts one feature at one node: at its best point, or at a random one.

use std::ops::Range;

use rand::RngExt;

use super::Growth;
use super::bootstrap::below;
use super::histogram::Histogram;
use super::kernels::class_gain;
use super::node_stats::{Layout, Moments};
use crate::forest::ForestKind;
use crate::random::Rng;
use crate::tree::{Codes, Gatherer, MISSING_CODE, Scale};

/// The chance gain of the best subset of `k` categories is about `2 / pi` times that of `k`
/// degrees of freedom. Without this charge a column of many meaningless categories wins most nodes.
const SUBSET_CHARGE: f32 = std::f32::consts::FRAC_2_PI;

/// Where a feature is cut.
#[derive(Clone, Copy, Debug)]
pub(super) enum Cut {
    /// Somewhere from code `low` up to code `high`, which are neighbours in the node.
    /// `missing_left` is not given if the node has no missing value.
    Between { low: u8, high: u8, missing_left: Option<bool> },
    /// Between the missing values and the rest.
    Missing,
    /// After this many categories of the histogram's order.
    Subset(u8),
}

pub(super) enum Outcome {
    Constant,
    /// The feature varies, but a child would be too small.
    Refused,
    /// `merit` is the gain, less what the feature would gain by chance above any other.
    Found {
        cut: Cut,
        gain: f32,
        merit: f32,
    },
}

pub(super) struct Cutter {
    pub(super) histogram: Histogram,
    random: bool,
    min_rows: usize,
    /// The least real weight of a child.
    min_weight: f64,
    /// The rows and the weight of each code, if children have a least size.
    sizes: Vec<(usize, i32)>,
    sums: Vec<i32>,
}

impl Cutter {
    pub(super) fn new(growth: &Growth, tree_weight: f64) -> Self {
        let min_weight = growth.min_weight_fraction_leaf * tree_weight;
        let limited = growth.min_samples_leaf > 1 || min_weight > 0.0;
        Self {
            histogram: Histogram::new(),
            random: growth.kind != ForestKind::Random,
            min_rows: growth.min_samples_leaf,
            min_weight,
            sizes: vec![(0, 0); if limited { 256 } else { 0 }],
            sums: Vec::new(),
        }
    }

    /// Cuts the feature that `gatherer` read last.
    #[inline]
    pub(super) fn cut(
        &mut self,
        gatherer: &mut Gatherer,
        moments: &Moments,
        scale: &Scale,
        rng: &mut Rng,
    ) -> Outcome {
        let rows = moments.rows;
        let one_cut = self.random || scale.centres.len() <= 2 || rows == 2;
        if one_cut && gatherer.is_whole() && !scale.is_categorical() {
            let (low, high) = gatherer.range();
            if low == high {
                return Outcome::Constant;
            }
            if high != MISSING_CODE {
                return self.cut_once(gatherer, moments, scale, (low, high), rng);
            }
        }
        let codes = gatherer.codes((scale.skewed && rows >= 32).then_some(scale.common));
        if codes.listed.is_some_and(|(positions, _)| positions.is_empty()) {
            return Outcome::Constant;
        }
        let ordinary = if scale.is_categorical() { 255 } else { scale.centres.len() };
        self.histogram.fill(moments, &codes, ordinary);
        if self.histogram.order().len() == 1 {
            self.histogram.clear(moments);
            return Outcome::Constant;
        }
        self.measure(&codes, moments);
        let found = match (scale.is_categorical(), self.random) {
            (true, _) => return self.cut_categories(moments, rng),
            (false, true) => self.cut_randomly(moments, scale, rng),
            (false, false) => self.cut_best(moments),
        };
        found.map_or(Outcome::Refused, |(cut, gain)| Outcome::Found { cut, gain, merit: gain })
    }

    /// Scores one cut without a histogram. Classes are summed on the side that tends to be smaller.
    #[inline]
    fn cut_once(
        &mut self,
        gatherer: &mut Gatherer,
        moments: &Moments,
        scale: &Scale,
        (mut low, mut high): (u8, u8),
        rng: &mut Rng,
    ) -> Outcome {
        if self.random {
            low = scale.cut_between(low, high, rng.random());
            high = low + 1;
        }
        let cut = Cut::Between { low, high, missing_left: None };
        if moments.layout == Layout::Pair && self.sizes.is_empty() {
            let sum = gatherer.sum_above(low, &moments.cells);
            let gain = moments.gain(&[sum as i32, (sum >> 32) as i32]);
            return Outcome::Found { cut, gain, merit: gain };
        }
        let (from, to) = if scale.common <= low { (0, low) } else { (high, MISSING_CODE) };
        let plain = self.sizes.is_empty() && !moments.entropy;
        if plain && moments.layout == Layout::Classes && moments.means.len() <= 32 {
            let rows = (gatherer.padded(), &moments.cells[..], moments.rows);
            let gain = class_gain(rows, (from, to), moments.weight, &moments.means);
            return Outcome::Found { cut, gain, merit: gain };
        }
        let side = gatherer.outside(from, to);
        moments.sum(side, &mut self.sums);
        if !self.sizes.is_empty() && !self.fits(side.len(), moments.weight_of(&self.sums), moments)
        {
            return Outcome::Refused;
        }
        let gain = moments.gain(&self.sums);
        Outcome::Found { cut, gain, merit: gain }
    }

    #[inline]
    fn cut_best(&mut self, moments: &Moments) -> Option<(Cut, f32)> {
        let bins = self.histogram.order().len();
        let has_missing = self.histogram.order()[bins - 1] == MISSING_CODE;
        let missing_right = self.scan(moments, 0..bins - 1, !has_missing).map(|(at, gain)| {
            let [low, high] = [at, at + 1].map(|at| self.histogram.order()[at]);
            let between = Cut::Between { low, high, missing_left: has_missing.then_some(false) };
            (if high == MISSING_CODE { Cut::Missing } else { between }, gain)
        });
        if !has_missing {
            return missing_right;
        }
        self.histogram.order_mut().rotate_right(1);
        match self.scan(moments, 1..bins - 1, true) {
            Some((at, gain)) if missing_right.is_none_or(|(_, other)| gain > other) => {
                let [low, high] = [at, at + 1].map(|at| self.histogram.order()[at]);
                Some((Cut::Between { low, high, missing_left: Some(true) }, gain))
            }
            _ => missing_right,
        }
    }

    /// Missing values go to a random side, or one time in three are parted from the rest.
    fn cut_randomly(
        &mut self,
        moments: &Moments,
        scale: &Scale,
        rng: &mut Rng,
    ) -> Option<(Cut, f32)> {
        let order = self.histogram.order_mut();
        let has_missing = order[order.len() - 1] == MISSING_CODE;
        let values = order.len() - usize::from(has_missing);
        let (cut, at) = if has_missing && (values == 1 || below(rng, 3) == 0) {
            (Cut::Missing, values - 1)
        } else {
            let low = scale.cut_between(order[0], order[values - 1], rng.random());
            let left = order.partition_point(|&code| code <= low);
            let missing_left = has_missing.then(|| rng.random());
            let turn = usize::from(missing_left == Some(true));
            order.rotate_right(turn);
            (Cut::Between { low, high: low + 1, missing_left }, left + turn - 1)
        };
        self.scan(moments, at..at + 1, true).map(|(_, gain)| (cut, gain))
    }

    fn cut_categories(&mut self, moments: &Moments, rng: &mut Rng) -> Outcome {
        let categories = self.histogram.order().len();
        let (mut cuts, mut charge) = (0..categories - 1, 0.0);
        if self.random {
            let (order, taken) = (self.histogram.order_mut(), 1 + below(rng, categories - 1));
            (0..taken).for_each(|at| order.swap(at, at + below(rng, categories - at)));
            cuts = taken - 1..taken;
        } else if categories > 2 {
            self.histogram.sort_by_target(moments);
            charge = SUBSET_CHARGE * (categories - 2) as f32 * moments.chance_gain();
        }
        self.scan(moments, cuts, true).map_or(Outcome::Refused, |(at, gain)| Outcome::Found {
            cut: Cut::Subset(at as u8 + 1),
            gain,
            merit: gain - charge,
        })
    }

    /// The best of those `cuts` that leave both children large enough.
    #[inline]
    fn scan(
        &mut self,
        moments: &Moments,
        mut cuts: Range<usize>,
        clear: bool,
    ) -> Option<(usize, f32)> {
        if !self.sizes.is_empty() {
            let (mut rows, mut weight, mut first, mut end) = (0, 0, usize::MAX, 0);
            for (cut, &code) in self.histogram.order().iter().enumerate() {
                let size = self.sizes[code as usize];
                (rows, weight) = (rows + size.0, weight + size.1);
                if self.fits(rows, weight, moments) {
                    (first, end) = (first.min(cut), cut + 1);
                }
            }
            cuts = cuts.start.max(first)..cuts.end.min(end);
        }
        self.histogram.scan(moments, cuts, clear)
    }

    /// Whether a child of this size, and its sibling, are large enough.
    fn fits(&self, rows: usize, weight: i32, moments: &Moments) -> bool {
        rows.min(moments.rows - rows) >= self.min_rows
            && f64::from(weight.min(moments.weight - weight)) * moments.unit >= self.min_weight
    }

    fn measure(&mut self, codes: &Codes, moments: &Moments) {
        if self.sizes.is_empty() {
            return;
        }
        self.histogram.order().iter().for_each(|&code| self.sizes[code as usize] = (0, 0));
        let mut rest = (moments.rows, moments.weight);
        let mut add = |at: usize| {
            let (size, weight) =
                (&mut self.sizes[codes.codes[at] as usize], moments.cells[at] as i32);
            *size = (size.0 + 1, size.1 + weight);
            rest = (rest.0 - 1, rest.1 - weight);
        };
        match codes.listed {
            None => (0..codes.codes.len()).for_each(add),
            Some((positions, common)) => {
                positions.iter().for_each(|&at| add(at as usize));
                self.sizes[common as usize] = rest;
            }
        }
    }
}
