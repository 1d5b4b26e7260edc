//! Splits one node: draws features, keeps the best of their cuts, and partitions the rows.

use std::hint::select_unpredictable;

use super::bag::{Purpose, Sample, below};
use super::cut::{Cut, Cutter, Outcome};
use super::gather::Gatherer;
use super::moments::Moments;
use super::{Growth, Training};
use crate::forest::ForestKind;
use crate::forest::trees::{CodeSet, Test};
use crate::random::Rng;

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
    spare: Vec<Sample>,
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
        let mut moments = Moments::default();
        moments.entropy = growth.entropy;
        Self {
            training,
            weights,
            rng: growth.stream(tree, Purpose::Splits),
            draws: if single { 1 } else { growth.max_features.max(1) },
            features: (0..width as u32).collect(),
            moments,
            gatherer: Gatherer::new(training.binned, rows),
            cutter: Cutter::new(growth, total_weight),
            best: None,
            categories: Vec::new(),
            spare: vec![Sample::default(); rows],
        }
    }

    /// Splits a node in which the first `constants` features are constant, unless it is pure or
    /// no cut is allowed. `tick` is told how many rows were read, and may stop the search.
    pub(super) fn split<E>(
        &mut self,
        node: &mut [Sample],
        mut constants: usize,
        tick: &mut impl FnMut(usize) -> Result<(), E>,
    ) -> Result<Option<Split>, E> {
        if !self.moments.enter(node, self.training.targets, self.weights) {
            return Ok(None);
        }
        self.gatherer.enter(node);
        self.best = None;
        // Constant features count as draws, but the search goes on until one feature has varied.
        let (mut next, mut varied, mut first_round) = (constants, false, true);
        while !varied && next < self.features.len() {
            if !first_round && let Some(shortlist) = self.gatherer.shortlist(node) {
                self.try_until_one_varies(shortlist, node);
                break;
            }
            let end = self.draw(if first_round { constants } else { 0 }, next);
            self.gatherer.announce(&self.features[next..end], node);
            for index in next..end {
                tick(node.len())?;
                if !self.try_feature(self.features[index], node) {
                    self.features.swap(constants, index);
                    constants += 1;
                    continue;
                }
                varied = true;
                if !first_round {
                    break;
                }
            }
            (next, first_round) = (end, false);
        }
        Ok(self.best.map(|best| {
            let (test, left) = self.partition(best, node);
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
        for _ in 0..self.draws {
            if next == width {
                break;
            }
            let drawn = below(&mut self.rng, known + width - next);
            self.features.swap(next, next + drawn.saturating_sub(known));
            let is_known = usize::from(drawn < known);
            (known, next) = (known - is_known, next + 1 - is_known);
        }
        next
    }

    fn try_until_one_varies(&mut self, mut features: Vec<u32>, node: &[Sample]) {
        while !features.is_empty() {
            let feature = features.swap_remove(below(&mut self.rng, features.len()));
            self.gatherer.announce(&[feature], node);
            if self.try_feature(feature, node) {
                return;
            }
        }
    }

    /// Cuts a feature, keeps it if it is the best so far, and says whether it varies.
    fn try_feature(&mut self, feature: u32, node: &[Sample]) -> bool {
        let scale = &self.training.binned.places[feature as usize].scale;
        self.gatherer.read(feature, node);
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
    fn partition(&mut self, best: Candidate, node: &mut [Sample]) -> (Test, usize) {
        let (codes, spare) = (self.gatherer.kept(), &mut self.spare[..]);
        match best.cut {
            Cut::Between { low, high, missing_left } => {
                let scale = &self.training.binned.places[best.feature as usize].scale;
                let cut = scale.cut_between(low, high, 0.5);
                let turn = u8::from(missing_left == Some(true));
                let left = partition(node, codes, spare, |c| c.wrapping_add(turn) <= cut + turn);
                let missing_left = missing_left.unwrap_or(2 * left > node.len());
                (Test::Above { cut, missing_left }, left)
            }
            Cut::Missing => (Test::IS_MISSING, partition(node, codes, spare, |c| c < u8::MAX)),
            Cut::Subset(count) => {
                let (on_left, on_right) = self.categories.split_at(count.into());
                let right = CodeSet::new(on_right, false);
                let left = partition(node, codes, spare, |code| !right.contains(code));
                let right = if 2 * left > node.len() { right } else { CodeSet::new(on_left, true) };
                (Test::Among(right), left)
            }
        }
    }
}

/// Moves the rows that go left to the front, keeping both sides in order, and counts them.
#[inline(always)]
fn partition(
    node: &mut [Sample],
    codes: &[u8],
    spare: &mut [Sample],
    goes_left: impl Fn(u8) -> bool,
) -> usize {
    let (mut left, len) = (0, node.len());
    for (at, &code) in codes[..len].iter().enumerate() {
        let sample = node[at];
        node[left] = sample;
        spare[at - left] = sample;
        left += select_unpredictable(goes_left(code), 1, 0);
    }
    node[left..].copy_from_slice(&spare[..len - left]);
    left
}
