//! Splits one node: draws features, keeps the best of their cuts, and partitions the rows.

use std::ops::Range;

use super::bootstrap::{Purpose, below};
use super::feature_split::{Cut, Cutter, Outcome};
use super::node_stats::Moments;
use super::{Growth, Training};
use crate::forest::ForestKind;
use crate::random::Rng;
use crate::tree::kernels::rows::sides_above;
use crate::tree::{CodeSet, Gatherer, MISSING_CODE, Samples, Source, Test};

pub(super) struct Split {
    pub(super) feature: u32,
    pub(super) test: Test,
    /// The rows of the left child, which now come first.
    pub(super) left: usize,
    /// The decrease of weight times impurity.
    pub(super) decrease: f64,
    /// How many features are known to be constant in the children.
    pub(super) constants: usize,
}

#[derive(Clone, Copy)]
struct Candidate {
    feature: u32,
    cut: Cut,
    gain: f32,
    merit: f32,
}

pub(super) struct Splitter<'a> {
    training: &'a Training<'a>,
    weights: Option<&'a [f32]>,
    rng: Rng,
    /// How many features a node draws.
    draws: usize,
    /// Every feature, those known to be constant first. A subtree leaves that prefix alone.
    features: Vec<u32>,
    moments: Moments,
    gatherer: Gatherer<'a>,
    cutter: Cutter,
    best: Option<Candidate>,
    /// The categories of the best candidate, in the order that it cuts.
    categories: Vec<u8>,
    /// A bit for each row of the node: whether it goes right.
    sides: Vec<u8>,
}

impl<'a> Splitter<'a> {
    pub(super) fn new(
        training: &'a Training<'a>,
        growth: &Growth,
        tree: usize,
        (rows, total_weight): (usize, f64),
        weights: Option<&'a [f32]>,
    ) -> Self {
        let width = training.binned.width();
        let single = growth.kind == ForestKind::CompletelyRandom;
        Self {
            training,
            weights,
            rng: growth.stream(tree, Purpose::Splits),
            draws: if single { 1 } else { growth.max_features.max(1) },
            features: (0..width as u32).collect(),
            moments: Moments::new(rows, growth.entropy),
            gatherer: Gatherer::new(training.binned, rows),
            cutter: Cutter::new(growth, total_weight),
            best: None,
            categories: Vec::new(),
            sides: vec![0; rows / 8 + 4],
        }
    }

    /// Splits a node in which the first `constants` features are constant, unless it is pure or
    /// no cut is allowed. `tick` is told how many rows were read, and may stop the search.
    #[inline(always)]
    pub(super) fn split<E>(
        &mut self,
        samples: &mut Samples,
        range: Range<usize>,
        mut constants: usize,
        tick: &mut impl FnMut(usize) -> Result<(), E>,
    ) -> Result<Option<Split>, E> {
        if !self.moments.enter(samples.members(range.clone()), self.training.targets, self.weights)
        {
            return Ok(None);
        }
        self.gatherer.enter(range.len());
        samples.prepare(range.clone(), |feature, source, with| {
            self.gatherer.read(feature, &source);
            with(self.gatherer.codes(None).codes);
        });
        let (node, source) = (samples.members(range.clone()).rows, samples.source(range.clone()));
        self.best = None;
        let perfect = self.moments.perfect_gain();
        // Constant features count as draws, but the search goes on until one feature has varied.
        let (mut next, mut varied, mut first_round) = (constants, false, true);
        while !varied && next < self.features.len() {
            if !first_round && let Some(shortlist) = self.gatherer.shortlist(node) {
                self.try_until_one_varies(shortlist, node, &source);
                break;
            }
            let end = self.draw(if first_round { constants } else { 0 }, next);
            self.gatherer.announce(&self.features[next..end], node);
            for index in next..end {
                tick(node.len())?;
                if !self.try_feature(self.features[index], &source) {
                    self.features.swap(constants, index);
                    constants += 1;
                    continue;
                }
                varied = true;
                if !first_round || self.best.is_some_and(|best| best.merit >= perfect) {
                    break;
                }
            }
            (next, first_round) = (end, false);
        }
        Ok(self.best.map(|best| {
            let (test, left) = self.partition(best, samples, range);
            let decrease = f64::from(best.gain) * self.moments.worth;
            Split { feature: best.feature, test, left, decrease, constants }
        }))
    }

    /// Draws from `known` constants and the features from `next` on. Those of the second sort are
    /// moved to start at `next`; returns where they end.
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
            let drawn = below(&mut rng, known + width - next);
            features.swap(next, next + drawn.saturating_sub(known));
            let is_known = usize::from(drawn < known);
            (known, next) = (known - is_known, next + 1 - is_known);
        }
        self.rng = rng;
        next
    }

    fn try_until_one_varies(&mut self, mut features: Vec<u32>, node: &[u32], source: &Source) {
        while !features.is_empty() {
            let feature = features.swap_remove(below(&mut self.rng, features.len()));
            self.gatherer.announce(&[feature], node);
            if self.try_feature(feature, source) {
                return;
            }
        }
    }

    /// Cuts a feature, keeps it if it is the best so far, and says whether it varies.
    fn try_feature(&mut self, feature: u32, source: &Source) -> bool {
        if !self.gatherer.read(feature, source) {
            return false;
        }
        let scale = &self.training.binned.places[feature as usize].scale;
        match self.cutter.cut(&mut self.gatherer, &self.moments, scale, &mut self.rng) {
            Outcome::Constant => return false,
            Outcome::Found { cut, gain, merit } if self.best.is_none_or(|b| merit > b.merit) => {
                self.best = Some(Candidate { feature, cut, gain, merit });
                self.gatherer.keep();
                if let Cut::Subset(_) = cut {
                    self.categories.clear();
                    self.categories.extend_from_slice(self.cutter.histogram.order());
                }
            }
            _ => {}
        }
        true
    }

    /// Codes that the node lacks, the missing code among them, follow the child with more rows.
    #[inline(always)]
    fn partition(
        &mut self,
        best: Candidate,
        samples: &mut Samples,
        node: Range<usize>,
    ) -> (Test, usize) {
        let (codes, sides, len) = (self.gatherer.kept(), &mut self.sides[..], node.len());
        match best.cut {
            Cut::Between { low, high, missing_left } => {
                let scale = &self.training.binned.places[best.feature as usize].scale;
                let (cut, turn) = (scale.cut_between(low, high, 0.5), missing_left == Some(true));
                sides_above(codes, len, turn.into(), cut + u8::from(turn), sides);
                let left = samples.partition(node, sides);
                (Test::Above { cut, missing_left: missing_left.unwrap_or(2 * left > len) }, left)
            }
            Cut::Missing => {
                sides_above(codes, len, 0, MISSING_CODE - 1, sides);
                (Test::IS_MISSING, samples.partition(node, sides))
            }
            Cut::Subset(count) => {
                let (on_left, on_right) = self.categories.split_at(count.into());
                let right = CodeSet::new(on_right, false);
                for (bits, codes) in sides.iter_mut().zip(codes[..len + 7].as_chunks::<8>().0) {
                    *bits = codes
                        .iter()
                        .rfold(0, |bits, &code| bits << 1 | u8::from(right.contains(code)));
                }
                let left = samples.partition(node, sides);
                (
                    Test::Among(if 2 * left > len { right } else { CodeSet::new(on_left, true) }),
                    left,
                )
            }
        }
    }
}
