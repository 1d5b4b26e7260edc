//! Scores and orders the items for one history.
//!
//! An item of the shortlist scores its probability under the ranker's softmax. Any other scores less
//! than all of those, and in the order of its logit. So a score depends on neither the length of a
//! list nor its filters, and those only remove items from one fixed order.

use std::sync::Mutex;

use super::Recommender;
use super::events::History;
use super::features::Features;
use super::recommend::Choice;
use super::search::Search;
use crate::kernels::Matrix;
use crate::linalg::Accumulator;
use crate::retrieval::{Scored, sort_best};

/// If the shortlist can't fill a list, the ranker sees at least this many further items.
const MIN_FURTHER: usize = 200;
/// Further items are scored in batches of this many.
const BATCH: usize = 1024;

/// Idle listers. Their buffers are as long as the catalogue, so making one costs more than a list.
#[derive(Default)]
pub(super) struct ListerPool(Mutex<Vec<Lister>>);

impl ListerPool {
    /// Lends a lister. It never waits for the lock, which a forked child may find held for ever.
    pub(super) fn with<T>(&self, work: impl FnOnce(&mut Lister) -> T) -> T {
        let mut lister = self.0.try_lock().ok().and_then(|mut idle| idle.pop()).unwrap_or_default();
        let result = work(&mut lister);
        if let Ok(mut idle) = self.0.try_lock() {
            idle.push(lister);
        }
        result
    }
}

#[derive(Default)]
pub(super) struct Lister {
    pub(super) search: Search,
    features: Features,
    exclude_seen: bool,
    /// The logit of each item of the shortlist.
    shortlist: Accumulator<f32>,
    /// The log of the softmax's denominator, and the lowest logit.
    normalizer: f64,
    lowest: f32,
    items: Vec<u32>,
    rows: Vec<f32>,
    units: Matrix,
    logits: Vec<f32>,
    best: Vec<Scored>,
}

impl Lister {
    /// Starts on a history, and ranks its shortlist.
    pub(super) fn start(&mut self, model: &Recommender, history: History<'_>, exclude_seen: bool) {
        let Recommender { signals, ranker, .. } = model;
        self.exclude_seen = exclude_seen;
        self.search.start(signals, history);
        self.shortlist.reset(signals.setting.items);
        if history.items.is_empty() {
            return;
        }
        self.search.shortlist(signals, exclude_seen, &mut self.items);
        self.features.start((signals, &self.search), &self.items, &ranker.inputs, &mut self.rows);
        ranker.forward(&self.rows, &mut self.units, &mut self.logits);
        self.shortlist.add_row((&self.items, &self.logits), |slot, &logit| *slot = logit);
        let highest = self.logits.iter().copied().fold(f32::MIN, f32::max);
        let total: f32 = self.logits.iter().map(|logit| (logit - highest).exp()).sum();
        self.normalizer = f64::from(highest) + f64::from(total).ln();
        self.lowest = self.logits.iter().copied().fold(f32::MAX, f32::min);
    }

    fn has_history(&self) -> bool {
        !self.search.seen.indices().is_empty()
    }

    fn probability(&self, logit: f32) -> f64 {
        (f64::from(logit) - self.normalizer).exp()
    }

    /// The score of an item that is not in the shortlist: `p q / (p + q)`, where `p` is the
    /// probability of its logit, and `q` that of the lowest.
    fn further_score(&self, logit: f32) -> f64 {
        self.probability(self.lowest) / (1.0 + f64::from(self.lowest - logit).exp())
    }

    /// Calls `visit(position, logit)` for each of these items.
    fn logits_of(
        &mut self,
        model: &Recommender,
        items: &[u32],
        visit: &mut dyn FnMut(&Self, usize, f32),
    ) {
        let Recommender { signals, ranker, .. } = model;
        for (batch, items) in items.chunks(BATCH).enumerate() {
            self.features.of_others((signals, &self.search), items, &ranker.inputs, &mut self.rows);
            ranker.forward(&self.rows, &mut self.units, &mut self.logits);
            self.logits.iter().zip(batch * BATCH..).for_each(|(&logit, at)| visit(self, at, logit));
        }
    }

    /// Calls `visit(position, score)` for each of these items that isn't left out as seen.
    pub(super) fn score(
        &mut self,
        model: &Recommender,
        items: &[u32],
        visit: &mut dyn FnMut(usize, f64),
    ) {
        if !self.has_history() {
            let prior = &model.signals.popularity.prior;
            return items
                .iter()
                .enumerate()
                .for_each(|(at, &item)| visit(at, prior[item as usize].into()));
        }
        self.logits_of(model, items, &mut |this, at, logit| match this.shortlist.slot(items[at]) {
            _ if this.exclude_seen && this.search.has_seen(items[at]) => {}
            0 => visit(at, this.further_score(logit)),
            _ => visit(at, this.probability(logit)),
        });
    }

    /// The best items of a choice, with their scores.
    pub(super) fn list(
        &mut self,
        model: &Recommender,
        (n, popular, allowed): Choice<'_>,
    ) -> Vec<(u32, f64)> {
        if !self.has_history() {
            let scored = |&item: &u32| (item, model.signals.popularity.prior[item as usize].into());
            return popular.iter().filter(|&&item| allowed(item)).take(n).map(scored).collect();
        }
        let mut best = std::mem::take(&mut self.best);
        best.clear();
        let passed = self.shortlist.iter().filter(|&(item, _)| allowed(item));
        best.extend(passed.map(|(item, &logit)| Scored::new(item, logit)));
        sort_best(&mut best, n);
        let mut list =
            Vec::from_iter(best.iter().map(|hit| (hit.item(), self.probability(hit.score()))));
        if list.len() < n {
            let (lacking, mut further) = (n - list.len(), Vec::new());
            let is_new = |item| self.shortlist.slot(item) == 0 && allowed(item);
            let pool = (lacking.max(MIN_FURTHER), popular);
            self.search.select(&model.signals, pool, self.exclude_seen, is_new, &mut further);
            best.clear();
            self.logits_of(model, &further, &mut |_, at, logit| {
                best.push(Scored::new(further[at], logit))
            });
            sort_best(&mut best, lacking);
            list.extend(best.iter().map(|hit| (hit.item(), self.further_score(hit.score()))));
        }
        self.best = best;
        list
    }
}
