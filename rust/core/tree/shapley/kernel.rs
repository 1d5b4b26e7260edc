//! One depth-first pass over a tree, for a group of rows and a few quadrature points at once.
//!
//! Take a split whose left child has the share `r` of the cover. Let `z` be the product of the shares
//! of the branches that the same player took above it, and let `f = t + (1 - t) z`. A row's
//! *deviation* `d` is `1 - r` if its code goes left and `-r` if right, or 0 if the row has strayed
//! from one of those earlier branches. With each player present with probability `t`:
//!
//! ```text
//! p     = r + d t / f                  the probability of going left, once here
//! reach = the product of p or 1 - p    the probability of getting here
//! value = p left + (1 - p) right       the expected leaf value, once here
//! gain  = reach (left - right) d z / f²
//! ```
//!
//! The player's Shapley value is the integral of the sum of its splits' gains. Only probabilities are
//! multiplied, and no polynomial is divided by another, so the pass is stable at any depth. Vector
//! lanes hold rows, and each lane does the same arithmetic whatever the size of the group.

use super::Players;
use super::quadrature::Point;
use super::splits::{PreparedTrees, Split};
use crate::kernels::simd;
use crate::tree::{SplitRule, TreeEnsemble};
use crate::{Control, Result};

/// The most quadrature points of one pass. A tree that needs more gets several passes.
const POINTS: usize = 8;

/// The state of one split of the current path.
#[derive(Clone)]
#[repr(C, align(64))]
struct Frame<const ROWS: usize> {
    deviation: [f64; ROWS],
    reach: [[f64; ROWS]; POINTS],
    /// Each child's `value` at each point. A leaf has only the first.
    values: [[[f64; ROWS]; POINTS]; 2],
    /// `t / f`, and the quadrature weight times `z / f²`.
    presence: [f64; POINTS],
    weight: [f64; POINTS],
    /// For each side: its share of the cover, and that times `z`.
    shares: [f64; 2],
    products: [f64; 2],
    /// For each side: 1 if the row takes it, and all the player's earlier branches too.
    follows: [[u8; ROWS]; 2],
    /// The split's index in its tree.
    split: usize,
}

/// Buffers for explaining `ROWS` rows at a time.
pub(super) struct Kernel<'a, const ROWS: usize> {
    trees: &'a TreeEnsemble,
    prepared: &'a PreparedTrees,
    /// The codes by feature, the frames by level, and the Shapley values by player.
    codes: Vec<[u8; ROWS]>,
    frames: Vec<Frame<ROWS>>,
    values: Vec<[f64; ROWS]>,
}

impl<'a, const ROWS: usize> Kernel<'a, ROWS> {
    pub(super) fn bytes(prepared: &PreparedTrees, players: &Players) -> usize {
        (prepared.depth + 1) * size_of::<Frame<ROWS>>()
            + ROWS * (2 * players.features() + 8 * players.len())
    }

    pub(super) fn new(
        trees: &'a TreeEnsemble,
        prepared: &'a PreparedTrees,
        players: &Players,
    ) -> Self {
        let above_root = Frame {
            deviation: [0.0; ROWS],
            reach: [[1.0; ROWS]; POINTS],
            values: [[[0.0; ROWS]; POINTS]; 2],
            presence: [0.0; POINTS],
            weight: [0.0; POINTS],
            shares: [1.0, 0.0],
            products: [1.0, 0.0],
            follows: [[1; ROWS], [0; ROWS]],
            split: 0,
        };
        Self {
            trees,
            prepared,
            codes: vec![[0; ROWS]; players.features()],
            frames: vec![above_root; prepared.depth + 1],
            values: vec![[0.0; ROWS]; players.len()],
        }
    }

    /// Each player's Shapley values, summed over the trees, for up to `ROWS` rows of codes.
    pub(super) fn run(&mut self, codes: &[u8], control: &Control) -> Result<&mut [[f64; ROWS]]> {
        for (row, codes) in codes.chunks(self.codes.len().max(1)).enumerate() {
            self.codes.iter_mut().zip(codes).for_each(|(column, &code)| column[row] = code);
        }
        self.values.fill([0.0; ROWS]);
        for (splits, rule) in self.prepared.trees() {
            for points in rule.chunks(POINTS) {
                control.check()?;
                simd!(_ => self.pass(splits, points));
            }
        }
        Ok(&mut self.values)
    }

    #[inline(always)]
    fn pass(&mut self, splits: &[Split], points: &[Point]) {
        let (mut t, mut weights) = ([0.5; POINTS], [0.0; POINTS]);
        for (at, point) in points.iter().enumerate() {
            (t[at], weights[at]) = (point.t, point.weight);
        }
        for (index, split) in splits.iter().enumerate() {
            let level = split.parent.level() + 1;
            self.enter(split, (&t, &weights), points.len());
            self.frames[level].split = index;
            let next_level = splits.get(index + 1).map_or(1, |next| next.parent.level() + 1);
            for level in (next_level..level + 1).rev() {
                self.leave(&splits[self.frames[level].split], points.len());
            }
        }
    }

    /// Fills a split's frame from those above it.
    #[inline(always)]
    fn enter(&mut self, split: &Split, (t, weights): (&[f64; POINTS], &[f64; POINTS]), n: usize) {
        let (above, below) = self.frames.split_at_mut(split.parent.level() + 1);
        let (parent, previous) = (&above[split.parent.level()], &above[split.previous.level()]);
        let (own, r, z) =
            (&mut below[0], split.left_share, previous.products[split.previous.side()]);
        own.shares = [r, 1.0 - r];
        own.products = [z * r, z * (1.0 - r)];
        for at in 0..POINTS {
            let inverse = 1.0 / (t[at] + (1.0 - t[at]) * z);
            own.presence[at] = t[at] * inverse;
            own.weight[at] = weights[at] * z * inverse * inverse;
        }

        let right = goes_right(self.trees, split, &self.codes[split.node.feature()]);
        let followed = previous.follows[split.previous.side()];
        for row in 0..ROWS {
            own.follows[1][row] = followed[row] & right[row];
            own.follows[0][row] = followed[row] & (right[row] ^ 1);
        }
        for (row, deviation) in own.deviation.iter_mut().enumerate() {
            *deviation = f64::from(own.follows[0][row]) - f64::from(followed[row]) * r;
        }

        let share = parent.shares[split.parent.side()];
        let sign = 1.0 - 2.0 * split.parent.side() as f64;
        for at in 0..n.min(POINTS) {
            let slope = sign * parent.presence[at];
            multiply(&mut own.reach[at], &parent.reach[at], (share, slope), &parent.deviation);
        }
        for side in (0..2).filter(|&side| split.is_leaf[side]) {
            own.values[side][0] = [split.values[side]; ROWS];
        }
    }

    /// Adds a split's gain to its player, and hands its value to its parent.
    #[inline(always)]
    fn leave(&mut self, split: &Split, n: usize) {
        let (above, below) = self.frames.split_at_mut(split.parent.level() + 1);
        let (own, out) = (&below[0], &mut above[split.parent.level()].values[split.parent.side()]);
        let mut gain = [0.0; ROWS];
        for (at, out) in out.iter_mut().enumerate().take(n) {
            let child = |side: usize| &own.values[side][at * usize::from(!split.is_leaf[side])];
            combine(own, at, [child(0), child(1)], out, &mut gain);
        }
        let total = &mut self.values[split.player as usize];
        *total = std::array::from_fn(|row| total[row] + gain[row] * own.deviation[row]);
    }
}

/// 1 for each code that goes right.
#[inline(always)]
fn goes_right<const ROWS: usize>(
    trees: &TreeEnsemble,
    split: &Split,
    codes: &[u8; ROWS],
) -> [u8; ROWS] {
    let mut right = [0; ROWS];
    match trees.rule(split.node).expect("it is a split").0 {
        SplitRule::Threshold { threshold, missing_left } => {
            // Adding one wraps the missing code round to the left.
            let shift = u8::from(missing_left);
            for (right, code) in right.iter_mut().zip(codes) {
                *right = u8::from(code.wrapping_add(shift) > threshold.wrapping_add(shift));
            }
        }
        SplitRule::Categories(set) => {
            right
                .iter_mut()
                .zip(codes)
                .for_each(|(right, &code)| *right = set.contains(code).into());
        }
    }
    right
}

// The next two are functions so that the compiler knows that their arrays don't overlap.

#[inline(always)]
fn multiply<const ROWS: usize>(
    out: &mut [f64; ROWS],
    reach: &[f64; ROWS],
    (share, slope): (f64, f64),
    deviation: &[f64; ROWS],
) {
    for row in 0..ROWS {
        out[row] = reach[row] * (share + slope * deviation[row]);
    }
}

/// Writes a split's `value` at one point, and adds its `gain` there without the factor `d`.
#[inline(always)]
fn combine<const ROWS: usize>(
    own: &Frame<ROWS>,
    at: usize,
    [left, right]: [&[f64; ROWS]; 2],
    value: &mut [f64; ROWS],
    gain: &mut [f64; ROWS],
) {
    let (share, presence, weight) = (own.shares[0], own.presence[at], own.weight[at]);
    for row in 0..ROWS {
        let difference = left[row] - right[row];
        value[row] = right[row] + (share + presence * own.deviation[row]) * difference;
        gain[row] += weight * own.reach[at][row] * difference;
    }
}
