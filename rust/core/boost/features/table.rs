//! The count and the smoothed mean targets of each key.
//!
//! A mean is `sum / (weight + prior)`, of targets whose overall mean is zero. The prior is the
//! variance within keys over that between them, which makes it the best linear predictor.
//!
//! A row weighs little in the mean of a *frequent* key, whereas means that differ from fold to fold
//! would blur which key it is. So all rows of such a key get one mean: that of the member's training
//! rows. The fitted model keeps it for each member.

use hashbrown::HashMap;

use super::keys::{KeyField, Keys, pair_key};
use super::response::Response;
use super::{INNER_FOLDS, fit_edges};
use crate::data::Cells;
use crate::tree::Edges;

const PRIOR_RANGE: (f64, f64) = (1.0, 50.0);
/// A frequent key is one of at most 256, and has at least 30 rows and a 256th of all.
const MAX_KEYS_OF_FREQUENT: usize = 256;
const MIN_FREQUENT_ROWS: usize = 30;

/// The weighted sum of a key's targets and that of its weights, in each inner fold. The last entry
/// is that of the rows left out, and stays zero.
type FoldSums = [[f32; 2]; INNER_FOLDS as usize + 1];

/// The codes of a new row, by its key.
#[derive(Clone, Debug)]
pub(super) struct Table {
    pub(super) fields: (KeyField, Option<KeyField>),
    /// The number of features: the count, and then each target's mean.
    pub(super) width: usize,
    pub(super) keys: Vec<u64>,
    /// `width` codes for each key, and then those of an unseen key.
    pub(super) codes: Vec<u8>,
    index: HashMap<u64, u32>,
}

impl Table {
    pub(super) fn new(
        fields: (KeyField, Option<KeyField>),
        keys: Vec<u64>,
        codes: Vec<u8>,
    ) -> Self {
        let (width, index) =
            (codes.len() / (keys.len() + 1), keys.iter().copied().zip(0..).collect());
        Self { fields, width, keys, codes, index }
    }

    #[inline]
    pub(super) fn codes_of(&self, all: &[Cells], row: usize) -> &[u8] {
        let first = self.fields.0.key(all, row);
        let key = self.fields.1.map_or(first, |second| pair_key(first, second.key(all, row)));
        let id = self.index.get(&key).map_or(self.keys.len(), |&id| id as usize);
        &self.codes[id * self.width..][..self.width]
    }
}

/// The means of one target, from the rows that are in an inner fold.
pub(super) struct Means {
    sums: Vec<FoldSums>,
    totals: Vec<[f32; 2]>,
    prior: f32,
}

impl Means {
    /// `row(i)` gives the fold, the weight and the target of the `i`th of the `rows` of `keys`.
    #[inline(always)]
    pub(super) fn new(keys: &Keys, rows: usize, row: impl Fn(usize) -> (u8, f64, f64)) -> Self {
        let mut wide = vec![[[0.0f64; 2]; INNER_FOLDS as usize + 1]; keys.keys.len()];
        let mut squares = 0.0;
        for at in 0..rows {
            let (fold, weight, y) = row(at);
            let weight = if fold < INNER_FOLDS { weight } else { 0.0 };
            let sums = &mut wide[keys.ids.get(at)][usize::from(fold)];
            *sums = [sums[0] + weight * y, sums[1] + weight];
            squares += weight * y * y;
        }
        let sums: Vec<FoldSums> = wide.iter().map(|key| key.map(|s| s.map(|x| x as f32))).collect();
        let total = |key: &FoldSums| key.iter().fold([0.0; 2], |a, b| [a[0] + b[0], a[1] + b[1]]);
        let totals: Vec<_> = sums.iter().map(total).collect();
        Self { prior: prior(&totals, squares) as f32, sums, totals }
    }

    fn of_target(keys: &Keys, response: &Response<'_>, target: usize, folds: &[u8]) -> Self {
        Self::new(keys, folds.len(), |row| {
            (folds[row], response.weight(row), response.value(target, row))
        })
    }

    /// The codes of these keys' means. Those that would share a bin are moved apart as far as the
    /// bins allow, so that the trees can tell the keys from each other.
    fn distinct_codes(&self, ids: &[usize], edges: &Edges) -> Vec<(usize, u8)> {
        let mut means = Vec::from_iter(ids.iter().map(|&id| (id, self.without(id, INNER_FOLDS))));
        means.sort_by(|a, b| a.1.total_cmp(&b.1));
        let spare = (edges.as_slice().len() + 1).checked_sub(ids.len());
        // A code is its rank plus a gap that never shrinks.
        let mut gap = 0;
        let code = |(rank, (id, mean)): (usize, (usize, f32))| {
            let code = edges.code(mean.into());
            gap = gap.max(usize::from(code).saturating_sub(rank));
            (id, spare.map_or(code, |spare| (rank + gap.min(spare)) as u8))
        };
        means.into_iter().enumerate().map(code).collect()
    }

    /// The mean of a key without one inner fold. That of the rows left out takes nothing away.
    #[inline(always)]
    pub(super) fn without(&self, id: usize, fold: u8) -> f32 {
        let (total, own) = (self.totals[id], self.sums[id][usize::from(fold)]);
        (total[0] - own[0]) / ((total[1] - own[1]).max(0.0) + self.prior)
    }
}

/// The variance within keys over that between them, by a one-way analysis of variance.
fn prior(totals: &[[f32; 2]], squares: f64) -> f64 {
    let (mut keys, mut weight, mut weight_squares, mut between) = (0.0, 0.0, 0.0, 0.0);
    for [sum, own] in totals.iter().filter(|total| total[1] > 0.0).map(|t| t.map(f64::from)) {
        (keys, weight) = (keys + 1.0, weight + own);
        (weight_squares, between) = (weight_squares + own * own, between + sum * sum / own);
    }
    // Where keys fix the target, rounding can make the difference negative.
    let within = (squares - between).max(0.0) / (weight - keys);
    let ratio = within * (weight - weight_squares / weight) / (between - (keys - 1.0) * within);
    let (low, high) = PRIOR_RANGE;
    if ratio >= 0.0 { ratio.clamp(low, high) } else { high }
}

/// What it takes to compute a [`Table`]'s features for the training rows.
pub(super) struct KeyStatistics {
    keys: Keys,
    /// Those of the count, and of each target's mean.
    edges: Vec<Edges>,
    /// The indices of the frequent keys.
    frequent: Vec<usize>,
}

impl KeyStatistics {
    /// Fits the bins to the training rows in these `folds`. Also returns the table of new rows.
    pub(super) fn fit(
        keys: Keys,
        response: &Response<'_>,
        folds: &[u8],
        max_bins: usize,
    ) -> (Self, Table) {
        let others = |row: usize| (keys.counts[keys.ids.get(row)] - 1) as f32;
        let mut edges = vec![fit_edges(folds.len(), others, max_bins)];
        let width = 1 + response.len();
        let least = MIN_FREQUENT_ROWS.max(folds.len() / MAX_KEYS_OF_FREQUENT) as u32;
        let is_frequent =
            |&id: &usize| keys.keys.len() <= MAX_KEYS_OF_FREQUENT && keys.counts[id] >= least;
        let frequent = Vec::from_iter((0..keys.keys.len()).filter(is_frequent));
        let mut codes = vec![0; (keys.keys.len() + 1) * width];
        for (id, &count) in keys.counts.iter().enumerate() {
            // A large count, or one of few, also tells which key it is, and must keep its code.
            let is_class_of_rarity = count < 10 && keys.keys.len() > 32;
            codes[id * width] = edges[0].code(f64::from(count - u32::from(!is_class_of_rarity)));
        }
        for target in 0..response.len() {
            let means = Means::of_target(&keys, response, target, folds);
            let own = fit_edges(
                folds.len(),
                |row| means.without(keys.ids.get(row), folds[row]),
                max_bins,
            );
            let all = (0..keys.keys.len()).map(|id| means.without(id, INNER_FOLDS)).chain([0.0]);
            let slots = codes[1 + target..].iter_mut().step_by(width);
            slots.zip(all).for_each(|(code, mean)| *code = own.code(mean.into()));
            for (id, code) in means.distinct_codes(&frequent, &own) {
                codes[id * width + 1 + target] = code;
            }
            edges.push(own);
        }
        let table = Table::new(keys.fields, keys.keys.clone(), codes);
        (Self { keys, edges, frequent }, table)
    }

    pub(super) fn keys(&self) -> &Keys {
        &self.keys
    }

    pub(super) fn edges(&self) -> &[Edges] {
        &self.edges
    }

    /// `table` with means of its own for each of the members that have these inner folds, if some key
    /// is frequent.
    pub(super) fn table_of_members(
        &self,
        table: &Table,
        response: &Response<'_>,
        members: &[Vec<u8>],
    ) -> Table {
        if self.frequent.is_empty() {
            return table.clone();
        }
        let widened = |codes: &[u8]| [&codes[..1], &codes[1..].repeat(members.len())].concat();
        let mut codes = Vec::from_iter(table.codes.chunks(table.width).map(widened));
        for (member, folds) in members.iter().enumerate() {
            for (target, edges) in self.edges[1..].iter().enumerate() {
                let means = Means::of_target(&self.keys, response, target, folds);
                for (id, code) in means.distinct_codes(&self.frequent, edges) {
                    codes[id][1 + member * response.len() + target] = code;
                }
            }
        }
        Table::new(table.fields, table.keys.clone(), codes.concat())
    }

    /// The training rows' codes in these `folds`, feature after feature.
    pub(super) fn encode(&self, response: &Response<'_>, folds: &[u8]) -> Vec<u8> {
        let (keys, mut codes) = (&self.keys, Vec::with_capacity(folds.len() * self.edges.len()));
        // A training row counts the other rows with its key, as a new row does.
        let by_key =
            Vec::from_iter(keys.counts.iter().map(|&count| self.edges[0].code((count - 1).into())));
        codes.extend((0..folds.len()).map(|row| by_key[keys.ids.get(row)]));
        for (target, edges) in self.edges[1..].iter().enumerate() {
            let means = Means::of_target(keys, response, target, folds);
            let mut fixed = [None; MAX_KEYS_OF_FREQUENT];
            means
                .distinct_codes(&self.frequent, edges)
                .into_iter()
                .for_each(|(id, code)| fixed[id] = Some(code));
            let code = |(row, &fold)| {
                let id = keys.ids.get(row);
                let out_of_fold = || edges.code(means.without(id, fold).into());
                fixed.get(id).copied().flatten().unwrap_or_else(out_of_fold)
            };
            codes.extend(folds.iter().enumerate().map(code));
        }
        codes
    }
}
