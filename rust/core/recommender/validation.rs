//! Learns the ranker on held-out events, and measures it beside popularity.

use serde::{Deserialize, Serialize};

use super::events::Events;
use super::features::Features;
use super::low_rank::LowRank;
use super::ranker::Ranker;
use super::search::Search;
use super::signals::{Setting, Signals};
use super::training::{Example, Trainer};
use crate::data::EventHoldout;
use crate::kernels::Matrix;
use crate::retrieval::{Scored, sort_best};
use crate::{Control, Result, parallel};

/// The length of the lists that are measured.
const CUTOFF: usize = 20;
/// One user in this many is measured, and so kept from the ranker until its last steps.
const MEASURED_EVERY: usize = 4;
/// The share of the ranker's steps that come before it is measured.
const SHARE_BEFORE_MEASURING: f32 = 0.7;
/// With fewer users whose shortlist has a target, the ranker stays untrained.
const MIN_USERS: usize = 20;

/// The quality of lists of 20 items, as means over users.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RankingScores {
    /// Normalized discounted cumulative gain.
    pub ndcg: f64,
    /// The share of a user's held-out items that are listed.
    pub recall: f64,
}

/// What a fit measured on events that neither the signals nor the ranker had seen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Validation {
    /// The scores of the recommender.
    pub model: RankingScores,
    /// Those of listing the items with the most users.
    pub popularity: RankingScores,
    /// How many users were measured.
    pub users: usize,
    /// Which events were held out, such as `the latest 12 % of the events`.
    pub events: String,
}

impl RankingScores {
    /// Those of one list, given whether each of its items is one of the `targets`.
    fn of(is_hit: impl Iterator<Item = bool>, targets: usize) -> Self {
        let gain = |rank: usize| (rank as f64 + 2.0).log2().recip();
        let ranks = is_hit.take(CUTOFF).enumerate().filter(|rank| rank.1);
        let (gained, hits) =
            ranks.fold((0.0, 0.0), |sums, (rank, _)| (sums.0 + gain(rank), sums.1 + 1.0));
        let ideal: f64 = (0..targets.min(CUTOFF)).map(gain).sum();
        Self { ndcg: gained / ideal, recall: hits / targets as f64 }
    }

    fn mean(all: impl ExactSizeIterator<Item = Self>) -> Self {
        let count = all.len() as f64;
        let (ndcg, recall) =
            all.fold((0.0, 0.0), |sums, one| (sums.0 + one.ndcg, sums.1 + one.recall));
        Self { ndcg: ndcg / count, recall: recall / count }
    }
}

/// The examples of the users who gave up events, in random order, with popularity's scores.
pub(super) struct HeldOutUsers {
    examples: Vec<(Example, RankingScores)>,
    untrained: Ranker,
    description: String,
}

impl HeldOutUsers {
    /// Builds the signals without the held-out events, and shortlists items for the users who had them.
    /// It also gives the low-rank vectors, from which those of all events can start.
    pub(super) fn new(
        events: &Events,
        holdout: EventHoldout,
        mut setting: Setting,
        seed: u64,
        control: &Control<'_>,
    ) -> Result<(Self, Option<LowRank>)> {
        let (untrained, description) = (Ranker::untrained(&setting), holdout.description);
        let earlier = events.without(&holdout.held_out);
        if holdout.users.is_empty() || earlier.rows.indices.is_empty() {
            return Ok((Self { examples: Vec::new(), untrained, description }, None));
        }
        setting.clock.iter_mut().for_each(|clock| clock.now = earlier.time_quantile(0.999));
        let signals = Signals::new(&earlier, setting, None, seed, control)?;
        let (popular, exclude_seen) = (signals.popularity.most_popular(), !signals.setting.repeats);

        type Buffers = (Search, Features, Vec<u32>);
        let example = |(search, features, shortlist): &mut Buffers, user: usize| {
            let history =
                Some(earlier.history(user)).filter(|history| !history.items.is_empty())?;
            search.start(&signals, history);
            search.shortlist(&signals, exclude_seen, shortlist);
            let is_allowed = |item: &&u32| !(exclude_seen && search.has_seen(**item));
            let wanted = events.rows.span(user).filter(|&event| holdout.targets[event]);
            let items = wanted.map(|event| &events.rows.indices[event]);
            let mut targets: Vec<u32> = items.filter(is_allowed).copied().collect();
            targets.sort_unstable();
            targets.dedup();
            let is_target = |item: &u32| targets.binary_search(item).is_ok();
            let hits = (0..).zip(&*shortlist).filter(|(_, item)| is_target(item));
            let (hits, mut rows) = (Vec::from_iter(hits.map(|hit| hit.0)), Vec::new());
            if !hits.is_empty() {
                features.start((&signals, search), shortlist, &untrained.inputs, &mut rows);
            }
            let baseline =
                RankingScores::of(popular.iter().filter(is_allowed).map(is_target), targets.len());
            (!targets.is_empty())
                .then_some((Example { rows, hits, targets: targets.len() }, baseline))
        };
        let chunks = parallel::try_map_init(
            holdout.users.chunks(32),
            Buffers::default,
            |buffers, users| {
                control.check()?;
                Ok(Vec::from_iter(users.iter().filter_map(|&user| example(buffers, user as usize))))
            },
        )?;
        let examples = chunks.into_iter().flatten().collect();
        Ok((Self { examples, untrained, description }, Some(signals.low_rank)))
    }

    /// The ranker, blended with a share of the untrained one, and its scores.
    pub(super) fn train(
        self,
        untrained_share: f32,
        seed: u64,
        control: &Control<'_>,
    ) -> Result<(Ranker, Option<Validation>)> {
        let with_hits = |all: bool| {
            let chosen =
                self.examples.iter().enumerate().filter(|(at, _)| all || at % MEASURED_EVERY > 0);
            Vec::from_iter(
                chosen.map(|(_, user)| &user.0).filter(|example| !example.hits.is_empty()),
            )
        };
        let all = with_hits(true);
        if all.len() < MIN_USERS {
            let validation = self.measure(&self.untrained, 1);
            return Ok((self.untrained, validation));
        }
        let ranker = |trainer: &Trainer| trainer.ranker().blended(&self.untrained, untrained_share);
        let mut trainer = Trainer::new(&self.untrained, &all, seed);
        trainer.run(&with_hits(false), SHARE_BEFORE_MEASURING, control)?;
        let validation = self.measure(&ranker(&trainer), MEASURED_EVERY);
        trainer.run(&all, 1.0, control)?;
        Ok((ranker(&trainer), validation))
    }

    /// The scores of one user in `every`.
    fn measure(&self, ranker: &Ranker, every: usize) -> Option<Validation> {
        let users = || self.examples.iter().step_by(every);
        let (mut units, mut logits) = (Matrix::default(), Vec::new());
        let scores = |(example, _): &(Example, _)| {
            ranker.forward(&example.rows, &mut units, &mut logits);
            let mut list = (0..).zip(&logits).map(|(at, &logit)| Scored::new(at, logit)).collect();
            sort_best(&mut list, CUTOFF);
            RankingScores::of(
                list.iter().map(|hit| example.hits.contains(&hit.item())),
                example.targets,
            )
        };
        (users().len() > 0).then(|| Validation {
            model: RankingScores::mean(users().map(scores)),
            popularity: RankingScores::mean(users().map(|user| user.1)),
            users: users().len(),
            events: self.description.clone(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hits_are_discounted_by_rank_and_end_at_the_cutoff() {
        let scores = RankingScores::of((0..30).map(|rank| [0, 2, 20].contains(&rank)), 3);
        assert!((scores.ndcg - 1.5 / (1.5 + 1.0 / 3f64.log2())).abs() < 1e-12);
        assert_eq!(scores.recall, 2.0 / 3.0);
    }
}
