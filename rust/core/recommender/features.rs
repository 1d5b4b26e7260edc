//! The ranker's inputs for pairs of a history and an item.
//!
//! A signal is divided by half its root mean square over the history's shortlist, and then compressed by
//! a signed logarithm. Figures of the item and of the user follow the signals.

use super::low_rank::Projection;
use super::search::{COSINE, RECENT, RECENT_RIDGE, RIDGE, Search, TRANSITIONS, WALK};
use super::signals::{Setting, Signals};

/// The positions among all possible inputs. The first seven are lanes of [`Search::sums`].
const LOW_RANK: usize = 7;
const RECENT_LOW_RANK: usize = 10;
const CONTENT: usize = 13;
const RECENT_CONTENT: usize = 14;
const OWN: usize = 15;
const FAST_OWN: usize = 16;
const SLOW_OWN: usize = 17;
const EASE: usize = 18;
const SIGNALS: usize = 19;
/// The five [figures](super::popularity::Popularity::figures), and the log of the user's own count.
const ITEM: usize = SIGNALS;
const FAST_TREND: usize = ITEM + 2;
const SLOW_TREND: usize = ITEM + 3;
const ITEM_REPEATS: usize = ITEM + 4;
const OWN_EVENTS: usize = ITEM + 5;
/// `log d_u`, the mean `log d_i` of the history, the log of the ridge's size, the idle time, and 1.
const USER: usize = ITEM + 6;
const IDLE: usize = USER + 3;
const INPUTS: usize = USER + 5;

/// The inputs that vary in a model of this setting. The last is the constant 1.
pub(super) fn used_inputs(setting: &Setting) -> Vec<usize> {
    let Setting { repeats, has_time, .. } = *setting;
    let (has_clock, has_content) = (setting.clock.is_some(), setting.content.is_some());
    let is_used = |&input: &usize| match input {
        RECENT_RIDGE..=TRANSITIONS | RECENT_LOW_RANK..CONTENT => has_time,
        CONTENT => has_content,
        RECENT_CONTENT => has_content && has_time,
        OWN | ITEM_REPEATS | OWN_EVENTS => repeats,
        FAST_OWN | SLOW_OWN => repeats && has_clock,
        FAST_TREND | SLOW_TREND | IDLE => has_clock,
        _ => true,
    };
    (0..INPUTS).filter(is_used).collect()
}

/// The weight of an input in a ranker that has had no training.
pub(super) fn prior_weight(input: usize) -> f32 {
    match input {
        RIDGE | OWN => 1.0,
        CONTENT => 0.6,
        TRANSITIONS | FAST_OWN | SLOW_OWN => 0.3,
        FAST_TREND => 0.2,
        COSINE | WALK | RECENT_RIDGE | LOW_RANK..RECENT_LOW_RANK | RECENT_CONTENT => 0.15,
        ITEM => 0.05,
        _ => 0.0,
    }
}

/// `sign(x) log2(1 + |x|)`, made linear between powers of two, so that it is read off a float's bits.
#[inline(always)]
fn compress(x: f32) -> f32 {
    let above_one = (1.0 + x.abs().min(1e30)).to_bits() - 1f32.to_bits();
    (above_one as i32 as f32 / 8_388_608.0).copysign(x)
}

/// Makes the inputs for one history at a time.
#[derive(Default)]
pub(super) struct Features {
    /// Of the whole history and of the recent one.
    projections: [Projection; 2],
    ease_sums: Vec<f32>,
    factors: [f32; SIGNALS],
    user: [f32; 5],
    raw: Vec<[f32; SIGNALS]>,
}

impl Features {
    /// Starts on the history of `search`, and writes a row of the `used` inputs for each item of its
    /// shortlist.
    pub(super) fn start(
        &mut self,
        (signals, search): (&Signals, &Search),
        shortlist: &[u32],
        used: &[usize],
        out: &mut Vec<f32>,
    ) {
        let Signals { popularity, low_rank, .. } = signals;
        let seen =
            || search.seen.iter().map(|(item, own)| (item, popularity.scales[item as usize], own));
        let recent = seen().map(|(item, scale, own)| (item, scale * own[RECENT]));
        self.projections = [
            low_rank.project(seen().map(|(item, scale, _)| (item, scale))),
            low_rank.project(recent.filter(|&(_, weight)| weight > 0.0)),
        ];
        signals.ease.sum_rows(search.seen.indices(), &mut self.ease_sums);
        self.read_signals(signals, search, shortlist);
        let add = |sums: [f32; SIGNALS], row: &[f32; SIGNALS]| {
            std::array::from_fn(|k| sums[k] + row[k] * row[k])
        };
        let squares = self.raw.iter().fold([0.0; SIGNALS], add);
        let sizes = squares.map(|sum| (sum / shortlist.len().max(1) as f32).sqrt());
        // Anything smaller is the rounding error of a signal that is zero.
        self.factors = sizes.map(|size| if size > 1e-7 { 2.0 / size } else { 0.0 });
        let count = seen().len().max(1) as f32;
        let logs: f32 = seen().map(|(item, ..)| popularity.figures[item as usize][0]).sum();
        let idle = (64.0 * search.idle).ln_1p();
        self.user = [count.ln(), logs / count, (sizes[0] + 1e-4).ln(), idle, 1.0];
        self.write_rows(signals, shortlist, used, out);
    }

    /// Writes the rows of other items, for the same history.
    pub(super) fn of_others(
        &mut self,
        (signals, search): (&Signals, &Search),
        items: &[u32],
        used: &[usize],
        out: &mut Vec<f32>,
    ) {
        self.read_signals(signals, search, items);
        self.write_rows(signals, items, used, out);
    }

    fn read_signals(&mut self, signals: &Signals, search: &Search, items: &[u32]) {
        let Signals { setting, popularity, ease, low_rank, .. } = signals;
        self.raw.clear();
        self.raw.resize(items.len(), [0.0; SIGNALS]);
        for (&item, row) in items.iter().zip(&mut self.raw) {
            row[..LOW_RANK].copy_from_slice(&search.sums.get(item)[..LOW_RANK]);
            row[OWN..EASE].copy_from_slice(&search.seen.get(item)[..RECENT]);
            row[EASE] = ease.signal(&self.ease_sums, item);
            if let Some(content) = &setting.content {
                row[CONTENT..OWN].copy_from_slice(&content.products(&search.profile, item));
            }
        }
        let firsts =
            [LOW_RANK, RECENT_LOW_RANK].into_iter().take(1 + usize::from(setting.has_time));
        for (first, projection) in firsts.zip(&self.projections) {
            low_rank.products(projection, items, |at, products| {
                let root = popularity.scales[items[at] as usize].recip();
                self.raw[at][first..first + 3].copy_from_slice(&products.map(|x| x * root));
            });
        }
    }

    fn write_rows(&self, signals: &Signals, items: &[u32], used: &[usize], out: &mut Vec<f32>) {
        let mut all = [0.0; INPUTS];
        all[USER..].copy_from_slice(&self.user);
        out.clear();
        out.resize(items.len() * used.len(), 0.0);
        for ((&item, raw), row) in items.iter().zip(&self.raw).zip(out.chunks_exact_mut(used.len()))
        {
            (0..SIGNALS).for_each(|k| all[k] = compress(raw[k] * self.factors[k]));
            all[ITEM..OWN_EVENTS].copy_from_slice(&signals.popularity.figures[item as usize]);
            all[OWN_EVENTS] = compress(raw[OWN]);
            row.iter_mut().zip(used).for_each(|(x, &input)| *x = all[input]);
        }
    }
}
