//! Finds a node's best split in its histogram.
//!
//! Let `a` and `b` be the sides' Hessians, each plus the penalty, and `G` the node's gradient, of
//! which `g` goes left. With `s = a + b`, the split's score `g²/a + (G - g)²/b` equals
//! `G²/s + s d²/(a b)`, where `d = g - a G/s`. So the best split has the largest `d²/(a b)`, which
//! takes one division and loses no digits in `f32`. `d` is positive if the right side's value is the
//! greater.

use fearless_simd::{Simd, f32x8, i32x8, prelude::*, u64x4};

use super::Settings;
use super::histogram::{Histogram, Line};
use super::matrix::{CodeMatrix, LANES, Strip};
use super::packing::Packing;
use crate::kernels::simd;
use crate::parallel;
use crate::random::keyed;
use crate::tree::{MISSING_CODE, SplitRule};

/// This is added to `l2`, so that a leaf whose Hessian vanishes has a finite value.
pub(super) const MIN_PENALTY: f64 = 1e-3;
/// A split must gain this many times the variance of the derivatives' rounding.
const MIN_GAIN: f64 = 24.0;
/// A histogram is searched in parallel from this many lines on.
const PARALLEL_LINES: usize = 1 << 14;

#[derive(Clone, Copy, Debug)]
pub(super) struct Split {
    pub(super) feature: u32,
    /// The last model code that goes left.
    pub(super) threshold: u8,
    pub(super) missing_left: bool,
    /// The decrease of the loss, to second order, times two.
    pub(super) gain: f64,
    /// The sum of the left side's cells.
    pub(super) left: u64,
}

impl Split {
    pub(super) fn rule(&self) -> SplitRule {
        SplitRule::Threshold { threshold: self.threshold, missing_left: self.missing_left }
    }
}

/// A feature's best threshold.
#[derive(Clone, Copy, Default)]
struct Candidate {
    /// The bits of `d²/(a b)`, with the last line that goes left in the lowest eight.
    key: u32,
    strip: usize,
    lane: usize,
    missing_left: bool,
}

/// The search in one node.
pub(super) struct Splitter<'a> {
    pub(super) matrix: &'a CodeMatrix,
    pub(super) settings: &'a Settings,
    pub(super) packing: &'a Packing,
    pub(super) histogram: &'a Histogram,
    /// The node's rows, and the sum of their cells.
    pub(super) rows: usize,
    pub(super) total: u64,
    /// It decides which features the node draws.
    pub(super) seed: u64,
}

impl Splitter<'_> {
    /// The best split on a drawn feature or, if those have none, on any.
    pub(super) fn best(&self) -> Option<Split> {
        let strips = self.matrix.strips.len();
        let better = |a: Candidate, b: Candidate| if b.key >> 8 > a.key >> 8 { b } else { a };
        let found = if self.matrix.lines < PARALLEL_LINES {
            self.search(0..strips)
        } else {
            let step = strips.div_ceil(self.matrix.lines / (PARALLEL_LINES / 4));
            let parts = parallel::map((0..strips).step_by(step), |at| {
                self.search(at..strips.min(at + step))
            });
            parts.into_iter().reduce(|a, b| [better(a[0], b[0]), better(a[1], b[1])])?
        };
        found.into_iter().find_map(|candidate| self.finish(candidate))
    }

    /// The penalty, in the units of an integer Hessian. It is at least that of the rounding.
    fn penalty(&self) -> f64 {
        ((self.settings.l2 + MIN_PENALTY) * self.packing.hessian_scale).clamp(2.0, 1e18)
    }

    /// The best candidate among the drawn features of some strips, and among all their features.
    fn search(&self, strips: std::ops::Range<usize>) -> [Candidate; 2] {
        let mut best = [Candidate::default(); 2];
        let odds = (self.settings.max_features * u64::MAX as f64) as u64;
        simd!(simd => {
            let scan = Scan::new(simd, self);
            for (index, strip) in strips.clone().zip(&self.matrix.strips[strips]) {
                let Some((missing, lines)) = self.histogram.strip(strip).split_first() else { continue };
                let (signs, has_missing) = (self.signs(simd, strip), *missing != [0; LANES]);
                let step = lines.len().div_ceil(self.settings.thresholds).max(1);
                let first = keyed(!self.seed, index as u64) as usize % step;
                let tried = Tried { all: if step == 1 { lines.len() } else { strip.few_bins }, first, step };
                for missing_left in [false, true].into_iter().take(1 + usize::from(has_missing)) {
                    let keys = scan.keys(if missing_left { missing } else { &[0; LANES] }, lines, tried, signs);
                    if !(keys >> 8).simd_gt((best[0].key >> 8) as i32).any_true() {
                        continue;
                    }
                    for lane in 0..strip.lanes {
                        let key = keys[vector_lane(lane)] as u32;
                        let candidate = Candidate { key, strip: index, lane, missing_left };
                        if key >> 8 > best[1].key >> 8 {
                            best[1] = candidate;
                        }
                        if key >> 8 > best[0].key >> 8 && keyed(self.seed, strip.features[lane].into()) <= odds {
                            best[0] = candidate;
                        }
                    }
                }
            }
        });
        best
    }

    /// The monotone signs of a strip's features, if any feature has one.
    #[inline(always)]
    fn signs<S: Simd>(&self, simd: S, strip: &Strip) -> Option<f32x8<S>> {
        if self.settings.monotone.is_empty() {
            return None;
        }
        let mut signs = [0.0; LANES];
        for (lane, &feature) in strip.features.iter().enumerate() {
            signs[vector_lane(lane)] = self.settings.monotone[feature as usize].into();
        }
        Some(f32x8::load_array(simd, signs))
    }

    /// The split of a candidate, if it gains enough.
    fn finish(&self, Candidate { key, strip, lane, missing_left }: Candidate) -> Option<Split> {
        let strip = self.matrix.strips.get(strip).filter(|_| key >> 8 > 0)?;
        let (lines, last) = (self.histogram.strip(strip), key as usize & 255);
        let (missing, values) = (lines[0][lane], &lines[1..=last]);
        let start = if missing_left { missing } else { 0 };
        let left = values.iter().fold(start, |sum, line| sum.wrapping_add(line[lane]));
        let sides = [left, self.total.wrapping_sub(left), self.total];
        let [(gl, hl), (gr, hr), (g, h)] = sides.map(|cell| self.packing.unpack(cell));
        let (penalty, packing) = (self.penalty(), self.packing);
        let gain = gl * gl / (hl + penalty) + gr * gr / (hr + penalty) - g * g / (h + penalty);
        let rounding = self.rows as f64 / 6.0 * (1.0 + (g / (h + penalty)).powi(2)) / (h + penalty);
        // The scan takes the last of the codes that the node lacks. The middle one generalises best.
        let empty = values.iter().rev().take_while(|line| line[lane] == 0).count();
        let threshold = match last + 1 == strip.lines {
            true => MISSING_CODE - 1,
            false => (last - 1).saturating_sub(empty.div_ceil(2)) as u8,
        };
        (gain > MIN_GAIN * rounding).then(|| Split {
            feature: strip.features[lane],
            threshold,
            // Where the node has no missing value, one joins the larger side.
            missing_left: if missing == 0 { hl > hr } else { missing_left },
            gain: gain * packing.hessian_scale / packing.gradient_scale.powi(2),
            left,
        })
    }
}

/// The lane of a 32-bit vector in which [`Scan`] has a line's cell.
#[inline(always)]
fn vector_lane(lane: usize) -> usize {
    2 * (lane % 4) + lane / 4
}

/// The lower halves of the first vector's cells, between the upper halves of the second's.
#[inline(always)]
fn halves<S: Simd>(lower: u64x4<S>, upper: u64x4<S>) -> i32x8<S> {
    let is_even = i32x8::from_fn(lower.simd, |lane| lane as i32 % 2).simd_eq(0);
    is_even.select(lower.bitcast::<i32x8<S>>(), upper.bitcast())
}

/// The thresholds that a scan tries: after each of `all` lines, and then after every `step`th,
/// beginning with the one at `first`.
#[derive(Clone, Copy)]
struct Tried {
    all: usize,
    first: usize,
    step: usize,
}

/// A node's constants for the scan of a strip.
struct Scan<S: Simd> {
    simd: S,
    count_bits: u32,
    count_mask: i32,
    hessian_mask: i32,
    rows: i32,
    hessian: i32,
    penalty: f32,
    /// `G/s`, for a gradient that is the upper half of its cell.
    ratio: f32,
    too_few_rows: i32,
    /// If a count may have wrapped round, the Hessian above which a side surely has enough rows.
    enough_hessian: Option<i32>,
}

impl<S: Simd> Scan<S> {
    #[inline(always)]
    fn new(simd: S, node: &Splitter<'_>) -> Self {
        let (packing, penalty) = (node.packing, node.penalty());
        let (hessian, too_few) = (packing.unpack(node.total).1, node.settings.min_samples_leaf - 1);
        Self {
            simd,
            count_bits: packing.count_bits,
            count_mask: ((1u32 << packing.count_bits) - 1) as i32,
            hessian_mask: ((1u32 << packing.hessian_bits) - 1) as i32,
            rows: node.rows as i32,
            hessian: hessian as i32,
            penalty: penalty as f32,
            ratio: ((node.total as i64 >> 32) as f64 / (hessian + 2.0 * penalty)) as f32,
            too_few_rows: too_few as i32,
            enough_hessian: (node.rows >> packing.count_bits > 0)
                .then_some((too_few as f64 * packing.max_hessian + 2.0) as i32),
        }
    }

    /// Each feature's best [`Candidate::key`], if the cells of `start` go left too.
    #[inline(always)]
    fn keys(
        &self,
        start: &Line,
        lines: &[Line],
        tried: Tried,
        signs: Option<f32x8<S>>,
    ) -> i32x8<S> {
        let simd = self.simd;
        let load = |line: &Line| {
            (u64x4::from_slice(simd, &line[..4]), u64x4::from_slice(simd, &line[4..]))
        };
        let (mut low, mut high) = load(start);
        let (mut best, mut index) = (i32x8::splat(simd, 0), i32x8::splat(simd, 0));
        let (each, mut rest) = lines.split_at(tried.all);
        for line in each {
            let terms = load(line);
            (low, high, index) = (low + terms.0, high + terms.1, index + 1);
            best = best.max(self.key(low, high, index, signs));
        }
        let mut count = 1 + tried.first;
        while !rest.is_empty() {
            let run;
            (run, rest) = rest.split_at(count.min(rest.len()));
            for line in run {
                let terms = load(line);
                (low, high) = (low + terms.0, high + terms.1);
            }
            (index, count) = (index + run.len() as i32, tried.step);
            best = best.max(self.key(low, high, index, signs));
        }
        best
    }

    /// The keys of the splits whose left sides have these sums, up to the line `index`.
    #[inline(always)]
    fn key(
        &self,
        low: u64x4<S>,
        high: u64x4<S>,
        index: i32x8<S>,
        signs: Option<f32x8<S>>,
    ) -> i32x8<S> {
        let hessian =
            halves(low >> self.count_bits, high << (32 - self.count_bits)) & self.hessian_mask;
        let (other, rows) = (self.hessian - hessian, halves(low, high << 32));
        let mut left_fits = (rows & self.count_mask).simd_gt(self.too_few_rows);
        let mut right_fits = ((self.rows - rows) & self.count_mask).simd_gt(self.too_few_rows);
        if let Some(enough) = self.enough_hessian {
            left_fits |= hessian.simd_gt(enough);
            right_fits |= other.simd_gt(enough);
        }
        let (a, b) = (
            hessian.to_float::<f32x8<S>>() + self.penalty,
            other.to_float::<f32x8<S>>() + self.penalty,
        );
        let d = halves(low >> 32, high).to_float::<f32x8<S>>() - a * self.ratio;
        if let Some(signs) = signs {
            left_fits &= (d * signs).simd_ge(0.0);
        }
        let score: i32x8<S> = (d * d / (a * b)).bitcast();
        (left_fits & right_fits).select(score & !255 | index, i32x8::splat(self.simd, 0))
    }
}
