//! The sparse signals of one history, and the shortlist that their sum picks.
//!
//! The work depends on the history and on its items' neighbours, and not on the size of the catalogue.

use fearless_simd::{f32x8, prelude::*};

use super::content::Profile;
use super::events::History;
use super::popularity::Clock;
use super::signals::Signals;
use crate::kernels::simd;
use crate::linalg::{Accumulator, unpack};
use crate::retrieval::{Scored, keep_best};

/// The length of a shortlist.
const SHORTLIST: usize = 200;
/// The weights in the sum that picks it, once each signal has unit length: those of the lanes of an
/// item's sums, of a seen item's lanes, and of popularity without and with a clock.
const LANE_WEIGHTS: [f32; 8] = [1.5, 0.5, 0.5, 0.0, 0.5, 0.0, 0.5, 3.0];
const OWN_WEIGHTS: [f32; 4] = [2.0, 1.0, 1.0, 0.0];
const PRIOR_WEIGHTS: [f32; 2] = [0.1, 2.0];
/// In the search by features, the latest item counts as this share of the whole history.
const RECENT_SHARE: f32 = 0.15;

/// The recent history weighs a basket by `0.5^age`, up to this age in baskets.
const RECENT_BASKETS: i32 = 12;
/// The half-lives of a user's own counts, as shares of the log's span.
const OWN_HALF_LIVES: [f64; 2] = [1.0 / 32.0, 1.0 / 6.0];

/// The lanes of an item's sums. Four are sums over the items `i` of the history that have it as a
/// neighbour: of the ridge weight, the cosine, the cosine over `sqrt(d_i)`, and the squared cosine.
/// The first two follow for the recent history, and then the transitions.
pub(super) const RIDGE: usize = 0;
pub(super) const COSINE: usize = 1;
pub(super) const WALK: usize = 2;
pub(super) const RECENT_RIDGE: usize = 4;
pub(super) const TRANSITIONS: usize = 6;
/// The last lane only helps to pick the shortlist: it approximates the signal of the features.
const CONTENT: usize = 7;

/// The lanes of a seen item: its events, those decayed for each half-life, and its recent weight.
pub(super) const RECENT: usize = 3;

#[derive(Default)]
pub(super) struct Search {
    /// The distinct items of the history.
    pub(super) seen: Accumulator<[f32; 4]>,
    /// The seen items have the first slots here too.
    pub(super) sums: Accumulator<[f32; 8]>,
    pub(super) profile: Profile,
    /// The time since the last event, as a share of the log's span.
    pub(super) idle: f32,
    /// The weight of each lane in the sum, over the lane's length.
    lane_weights: [f32; 8],
    own_weights: [f32; 4],
    prior_weight: f32,
    best: Vec<Scored>,
}

impl Search {
    /// Adds up the signals of a history.
    pub(super) fn start(&mut self, signals: &Signals, history: History<'_>) {
        let Signals { setting, popularity, neighbors, transitions, .. } = signals;
        self.count(signals, history);
        let Self { seen, sums, profile, best, .. } = self;
        sums.reset(setting.items);
        sums.add_row((seen.indices(), seen.values()), |_, _| {});
        simd!(simd => {
            let of_squares = f32x8::from_slice(simd, &[0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0]);
            for (item, own) in seen.iter() {
                let (recent, scale) = (own[RECENT], popularity.scales[item as usize]);
                let of_weights = f32x8::from_slice(simd, &[1.0, 0.0, 0.0, 0.0, recent, 0.0, 0.0, 0.0]);
                let of_cosines = f32x8::from_slice(simd, &[0.0, 1.0, scale, 0.0, 0.0, recent, 0.0, 0.0]);
                sums.add_row(neighbors.row(item as usize), #[inline(always)] |sums, &word| {
                    let [weight, cosine] = unpack(word);
                    let added = of_weights * weight + (of_cosines + of_squares * cosine) * cosine;
                    (f32x8::from_slice(simd, sums) + added).store_slice(sums);
                });
            }
        });
        for (item, own) in seen.iter().filter(|(_, own)| own[RECENT] > 0.0) {
            let row = transitions.as_ref().map(|matrix| matrix.row(item as usize));
            sums.add_row(row.unwrap_or_default(), |sums, x| sums[TRANSITIONS] += own[RECENT] * x);
        }
        if let Some(content) = &setting.content {
            content.profile(seen.iter().map(|(item, own)| (item, own[RECENT])), profile);
            content.search(profile, best, |postings, [whole, recent]| {
                let weight = whole + RECENT_SHARE * recent * seen.indices().len() as f32;
                sums.add_row(postings, |sums, value| sums[CONTENT] += weight * value);
            });
        }
        let unseen = &sums.values()[if setting.repeats { 0 } else { seen.indices().len() }..];
        self.lane_weights = over_lengths(LANE_WEIGHTS, unseen);
        self.own_weights = match setting.repeats {
            true => over_lengths(OWN_WEIGHTS, seen.values()),
            false => [0.0; 4],
        };
        self.prior_weight = PRIOR_WEIGHTS[usize::from(setting.clock.is_some())];
    }

    fn count(&mut self, signals: &Signals, History { items, times }: History<'_>) {
        self.seen.reset(signals.setting.items);
        // A fresh history may go on after the log's end.
        let clock = signals.setting.clock.zip(times.last());
        self.idle = clock
            .map_or(0.0, |(clock, last)| ((clock.now - last) / clock.span).clamp(0.0, 1.0) as f32);
        let clock = clock.map(|(clock, &last)| Clock { now: clock.now.max(last), ..clock });
        let (mut time, mut age, mut recent, mut decayed) = (f64::NAN, 0, 0.0, [0.0; 2]);
        for (at, &item) in items.iter().enumerate().rev() {
            if let Some(&earlier) = times.get(at).filter(|&&earlier| earlier != time) {
                recent = if age < RECENT_BASKETS { 0.5f32.powi(age) } else { 0.0 };
                (time, age) = (earlier, age.saturating_add(1));
                decayed = clock.map_or([0.0; 2], |clock| clock.decay(time, OWN_HALF_LIVES));
            }
            let own = self.seen.entry(item);
            *own =
                [own[0] + 1.0, own[1] + decayed[0], own[2] + decayed[1], own[RECENT].max(recent)];
        }
    }

    pub(super) fn has_seen(&self, item: u32) -> bool {
        self.seen.slot(item) > 0
    }

    /// Writes to `out` the `count` items with the highest sums among those that are `allowed`: of the
    /// items with a signal, and of the first `count` allowed ones of `others`.
    pub(super) fn select(
        &mut self,
        signals: &Signals,
        (count, others): (usize, &[u32]),
        exclude_seen: bool,
        allowed: impl Fn(u32) -> bool,
        out: &mut Vec<u32>,
    ) {
        let is_open = |&&item: &&u32| !(exclude_seen && self.seen.slot(item) > 0) && allowed(item);
        for &item in others.iter().filter(is_open).take(count) {
            self.sums.entry(item);
        }
        let prior = &signals.popularity.prior;
        let sum = |item: u32, sums: &[f32; 8]| {
            weigh(sums, &self.lane_weights) + self.prior_weight * prior[item as usize]
        };
        self.best.clear();
        if !exclude_seen {
            for (item, own) in self.seen.iter().filter(|&(item, _)| allowed(item)) {
                let sum = sum(item, self.sums.get(item)) + weigh(own, &self.own_weights);
                self.best.push(Scored::new(item, sum));
            }
        }
        let unseen = self.sums.iter().skip(self.seen.indices().len());
        for (item, sums) in unseen.filter(|&(item, _)| allowed(item)) {
            self.best.push(Scored::new(item, sum(item, sums)));
        }
        keep_best(&mut self.best, count);
        out.clear();
        out.extend(self.best.iter().map(|hit| hit.item()));
    }

    /// Writes to `out` the items that the ranker was trained to order.
    pub(super) fn shortlist(&mut self, signals: &Signals, exclude_seen: bool, out: &mut Vec<u32>) {
        let pool = (SHORTLIST, &signals.popularity.order[..]);
        self.select(signals, pool, exclude_seen, |_| true, out);
    }

    /// Gives the neighbours' neighbours a faint signal, until `count` items have one.
    pub(super) fn widen(&mut self, signals: &Signals, count: usize) {
        for at in self.seen.indices().len()..self.sums.indices().len() {
            if self.sums.indices().len() >= count {
                return;
            }
            let strength = self.sums.values()[at][COSINE];
            let row = signals.neighbors.row(self.sums.indices()[at] as usize);
            self.sums.add_row(row, |sums, &word| sums[RIDGE] += 1e-3 * unpack(word)[1] * strength);
        }
    }
}

/// Each lane's weight over its Euclidean length in `rows`, or zero for a lane of zeros.
fn over_lengths<const N: usize>(weights: [f32; N], rows: &[[f32; N]]) -> [f32; N] {
    let add = |sums: [f32; N], row: &[f32; N]| std::array::from_fn(|k| sums[k] + row[k] * row[k]);
    let squares = rows.iter().fold([0.0; N], add);
    std::array::from_fn(|k| if squares[k] > 1e-30 { weights[k] / squares[k].sqrt() } else { 0.0 })
}

#[inline(always)]
fn weigh<const N: usize>(lanes: &[f32; N], weights: &[f32; N]) -> f32 {
    let terms: [f32; N] = std::array::from_fn(|k| lanes[k] * weights[k]);
    (0..N / 2).map(|k| terms[k] + terms[k + N / 2]).sum()
}
