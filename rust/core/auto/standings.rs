//! Compares the members on the folds that they have finished: who goes on, and with what weight.

use super::blend::HeldOutRows;
use super::member::Member;
use super::model::LeaderboardEntry;
use super::trial::{Fitted, Outcome};

/// A member is dropped if its loss is this many standard errors above the best one's, and its weight
/// so far is below the next constant. A weak member that adds to the others stays.
const MAX_STANDARD_ERRORS: f64 = 2.0;
const MIN_EARLY_WEIGHT: f64 = 0.08;
/// A member of less weight is left out of the final blend: it would cost more to serve than it adds.
const MIN_WEIGHT: f64 = 0.05;

/// What one member has done so far.
pub(super) struct Record<'a> {
    pub(super) member: Member,
    /// Its outcome on each of the first folds, and its deviations on their rows.
    pub(super) folds: Vec<&'a Outcome>,
    deviations: Vec<f32>,
    pub(super) refit: Option<&'a Outcome>,
    seconds: f64,
}

pub(super) struct Standings<'a> {
    held_out: &'a HeldOutRows,
    /// The members that have not failed.
    records: Vec<Record<'a>>,
    /// The most folds that any has finished, and their rows.
    pub(super) finished: usize,
    rows: usize,
}

impl<'a> Standings<'a> {
    pub(super) fn new(held_out: &'a HeldOutRows, members: &[Member], done: &'a [Outcome]) -> Self {
        let width = held_out.constant.len();
        let record = |&member: &Member| {
            let own = || done.iter().filter(move |outcome| outcome.trial.member == member);
            if own().any(|outcome| matches!(outcome.fitted, Fitted::Failed(_))) {
                return None;
            }
            // Only the first fold may have several outcomes, one for each setting.
            let loss = |outcome: &Outcome| -> f64 {
                let deviations = &outcome.deviations[..];
                held_out.losses(deviations.len() / width, &[deviations], &[1.0]).iter().sum()
            };
            let best = |fold| {
                own()
                    .filter(|o| o.trial.fold == Some(fold))
                    .min_by(|a, b| loss(a).total_cmp(&loss(b)))
            };
            let folds: Vec<&Outcome> = (0..).map_while(best).collect();
            Some(Record {
                member,
                deviations: folds.iter().flat_map(|outcome| &outcome.deviations).copied().collect(),
                refit: own().find(|outcome| outcome.trial.fold.is_none()),
                seconds: own().map(|outcome| outcome.seconds).sum(),
                folds,
            })
        };
        let records: Vec<Record> = members.iter().filter_map(record).collect();
        let sizes =
            records.iter().map(|record| (record.folds.len(), record.deviations.len() / width));
        let (finished, rows) = sizes.max().unwrap_or_default();
        Self { held_out, records, finished, rows }
    }

    /// The members that have finished the most folds.
    fn contenders(&self) -> Vec<&Record<'a>> {
        self.records.iter().filter(|record| record.folds.len() == self.finished).collect()
    }

    fn weights(&self, records: &[&Record]) -> Vec<f64> {
        match self.rows {
            0 => vec![1.0; records.len()],
            rows => self.held_out.best_weights(rows, &deviations(records)),
        }
    }

    fn losses(&self, record: &Record) -> Vec<f64> {
        let rows = record.deviations.len() / self.held_out.constant.len();
        self.held_out.losses(rows, &[&record.deviations], &[1.0])
    }

    /// The members that are worth another fold.
    pub(super) fn survivors(&self) -> Vec<&Record<'a>> {
        let contenders = self.contenders();
        let (weights, losses) =
            (self.weights(&contenders), Vec::from_iter(contenders.iter().map(|r| self.losses(r))));
        let total = |losses: &[f64]| losses.iter().sum::<f64>();
        let best = losses.iter().min_by(|a, b| total(a).total_cmp(&total(b)));
        let stays = |&at: &usize| {
            let gaps =
                || losses[at].iter().zip(best.into_iter().flatten()).map(|(own, best)| own - best);
            let sum: f64 = gaps().sum();
            let variance =
                gaps().map(|gap| gap * gap).sum::<f64>() - sum * sum / self.rows.max(1) as f64;
            weights[at] >= MIN_EARLY_WEIGHT || sum <= MAX_STANDARD_ERRORS * variance.max(0.0).sqrt()
        };
        (0..contenders.len()).filter(stays).map(|at| contenders[at]).collect()
    }

    /// The members of the blend, with their weights. If they are to be refitted on the held-out rows,
    /// those add up to at most one: a larger sum makes up for a drift that they will then have seen.
    pub(super) fn blend(&self, refits: bool) -> Vec<(&Record<'a>, f64)> {
        let mut records = self.contenders();
        loop {
            let weights = self.weights(&records);
            let lightest = (0..records.len()).min_by(|&a, &b| weights[a].total_cmp(&weights[b]));
            match lightest.filter(|&at| weights[at] < MIN_WEIGHT) {
                Some(at) => drop(records.remove(at)),
                None => {
                    let total = if refits { weights.iter().sum::<f64>().max(1.0) } else { 1.0 };
                    return records.into_iter().zip(weights.iter().map(|w| w / total)).collect();
                }
            }
        }
    }

    /// The blend's log loss or RMSE on the first `rows` held-out rows.
    fn metric(&self, blend: &[(&Record, f64)], rows: usize) -> f64 {
        let (records, weights): (Vec<_>, Vec<_>) = blend.iter().copied().unzip();
        self.held_out.metric(&self.held_out.losses(rows, &deviations(&records), &weights))
    }

    /// The blend's loss, and an entry for each member and for the constant, the best first.
    pub(super) fn leaderboard(&self, blend: &[(&Record, f64)]) -> (f64, Vec<LeaderboardEntry>) {
        let (of_blend, total) =
            (self.metric(blend, self.rows), blend.iter().map(|pair| pair.1).sum::<f64>());
        let entry = |record: &Record| {
            // A dropped member's folds may be easier or harder than the rest, so its loss is scaled
            // by the blend's on all folds over the blend's on those.
            let losses = self.losses(record);
            let factor =
                Some(of_blend / self.metric(blend, losses.len())).filter(|f| f.is_finite());
            let weight = blend.iter().find(|pair| pair.0.member == record.member);
            LeaderboardEntry {
                member: record.member.name(),
                loss: Some(self.held_out.metric(&losses) * factor.unwrap_or(1.0))
                    .filter(|l| l.is_finite()),
                weight: weight.map_or(0.0, |pair| pair.1 / total.max(1.0)),
                seconds: Some(record.seconds),
                folds: record.folds.len(),
            }
        };
        let mut entries = Vec::from_iter(self.records.iter().map(entry));
        entries.push(LeaderboardEntry {
            member: "constant".into(),
            loss: Some(self.metric(&[], self.rows)).filter(|loss| loss.is_finite()),
            weight: (1.0 - total).max(0.0),
            seconds: Some(0.0),
            folds: self.finished,
        });
        entries.sort_by(|a, b| a.loss.unwrap_or(f64::MAX).total_cmp(&b.loss.unwrap_or(f64::MAX)));
        (of_blend, entries)
    }
}

fn deviations<'a>(records: &[&'a Record]) -> Vec<&'a [f32]> {
    records.iter().map(|record| &record.deviations[..]).collect()
}
