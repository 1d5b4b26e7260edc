//! Tells rows that were duplicated or oversampled from rows that repeat by nature.
//!
//! A copy in the holdout is no test of a model that learned its original, so copies must stay
//! together. But where the same features recur by nature, as in a click log with few columns, they
//! will recur in new data too, and a holdout without them would stop training too early.
//!
//! A *pattern* is a distinct row of features. One pass hashes every row, and counts the rows of a
//! bounded sample of the patterns, chosen by their hash. The repeats are copies if they are common,
//! if the rows of a pattern always agree in their target, and if chance doesn't explain them.

use hashbrown::{HashMap, HashSet};

use crate::data::block::{Block, Cells, Features, span};
use crate::data::dataset::Dataset;
use crate::data::dense::{Dense, with_cells};
use crate::random::keyed;
use crate::{Control, Result, parallel};

/// The most patterns in the sample.
const MAX_PATTERNS: usize = 1 << 16;
/// Fewer patterns than this are too few to hold some out.
const MIN_PATTERNS: usize = 32;
/// The rows of all patterns are counted in this many buckets, to find the very frequent ones.
const BUCKETS: usize = 1 << 16;

/// The hashes of the first and the second half of a row's features.
type Halves = [u64; 2];

/// The finding that a dataset has copies.
#[derive(Debug)]
pub(super) struct Copies {
    /// The buckets with far more rows than copying gives, such as that of the empty row. Their rows
    /// repeat by nature.
    frequent: Vec<bool>,
}

/// The rows that share their features.
#[derive(Clone, Copy)]
struct Pattern {
    halves: Halves,
    rows: u64,
    /// The bits of the first row's target, and whether every other row has the same.
    target: u64,
    agrees: bool,
}

impl Copies {
    pub(super) fn find(data: &Dataset<'_>, control: &Control<'_>) -> Result<Option<Self>> {
        let (mut patterns, mut limit) = (HashMap::<u64, Pattern>::new(), u64::MAX);
        let (mut bucket_rows, mut first) = (vec![0u64; BUCKETS], 0);
        data.store.for_each(|block| {
            let all = match &data.dense {
                Some(dense) => hash_matrix(&dense.slice(first..first + block.rows())),
                None => hash_rows(block),
            };
            first += block.rows();
            for (halves, target) in all.into_iter().zip(&block.targets) {
                let (hash, target) = (hash(halves), (target + 0.0).to_bits());
                bucket_rows[hash as usize % BUCKETS] += 1;
                if hash <= limit {
                    let new = Pattern { halves, rows: 0, target, agrees: true };
                    let pattern = patterns.entry(hash).or_insert(new);
                    pattern.rows += 1;
                    pattern.agrees &= pattern.target == target;
                    if patterns.len() > MAX_PATTERNS {
                        limit /= 2;
                        patterns.retain(|&hash, _| hash <= limit);
                    }
                }
            }
            control.check()
        })?;
        let sample = Sample::new(patterns.into_values().collect(), limit, data);
        Ok(sample.has_copies().then(|| {
            let most = 2 * (data.rows() / BUCKETS) as u64 + 8 * sample.copies_of_a_row();
            Self { frequent: bucket_rows.iter().map(|&rows| rows > most).collect() }
        }))
    }

    /// For each row, the hash of its pattern, and whether that is too frequent to be copies.
    pub(super) fn patterns(&self, block: &Block) -> impl Iterator<Item = (u64, bool)> {
        let hashes = hash_rows(block).into_iter().map(hash);
        hashes.map(|hash| (hash, self.frequent[hash as usize % BUCKETS]))
    }
}

/// The patterns whose hash is at most `limit`.
struct Sample {
    /// Ascending in their rows, and then in their hash.
    patterns: Vec<Pattern>,
    limit: u64,
    /// The rows of each pattern, ascending, for each class; for regression, for all together.
    by_class: Vec<Vec<u64>>,
    is_numeric: bool,
}

impl Sample {
    fn new(mut patterns: Vec<Pattern>, limit: u64, data: &Dataset<'_>) -> Self {
        if patterns.iter().all(|pattern| pattern.rows == 1) {
            patterns.clear();
        }
        patterns.sort_by_cached_key(|pattern| (pattern.rows, hash(pattern.halves)));
        let encoder = data.encoder();
        let mut by_class = vec![Vec::new(); encoder.outputs()];
        for pattern in &patterns {
            let class = encoder.classes().map_or(0.0, |_| f64::from_bits(pattern.target));
            by_class[class as usize].push(pattern.rows);
        }
        by_class.retain(|rows| !rows.is_empty());
        let is_numeric =
            !encoder.is_sparse() && encoder.fields().iter().all(|f| f.kind.is_numeric());
        Self { patterns, limit, by_class, is_numeric }
    }

    fn has_copies(&self) -> bool {
        self.patterns.len() >= MIN_PATTERNS
            && self.repeats_are_common()
            && self.targets_agree()
            && !self.repeats_are_chance()
    }

    /// The median number of rows of a repeated pattern, in the class where that is highest.
    fn copies_of_a_row(&self) -> u64 {
        let median = |rows: &Vec<u64>| {
            let repeated = &rows[rows.partition_point(|&rows| rows == 1)..];
            repeated.get(repeated.len() / 2).copied()
        };
        self.by_class.iter().filter_map(median).max().unwrap_or(1)
    }

    /// Whether 8 % of the rows repeat an earlier one, or a third of the rows of some class. Many
    /// real tables have fewer, and they flatter a holdout by little.
    fn repeats_are_common(&self) -> bool {
        // One very frequent pattern must not decide.
        let repeats = |rows: &Vec<u64>| rows.iter().map(|&rows| rows.min(64) - 1).sum::<u64>();
        let in_class = |rows: &Vec<u64>| repeats(rows) >= (rows.len() as u64 / 2).max(10);
        let all = self.by_class.iter().map(repeats).sum::<u64>() as f64;
        all >= 0.08 * (all + self.patterns.len() as f64) || self.by_class.iter().any(in_class)
    }

    /// Whether the rows of a pattern disagree in their target under a twentieth as often as random
    /// rows would. It looks at the least repeated patterns, since in a log that both repeats by
    /// nature and was copied, those are the copies of single rows.
    fn targets_agree(&self) -> bool {
        let (mut rows_by_target, mut total) = (HashMap::<u64, u64>::new(), 0.0);
        for pattern in &self.patterns {
            *rows_by_target.entry(pattern.target).or_default() += pattern.rows;
            total += pattern.rows as f64;
        }
        let pairs: u128 = rows_by_target.values().map(|&rows| u128::from(rows).pow(2)).sum();
        let chance_to_agree = pairs as f64 / (total * total);
        let (mut found, mut expected) = (0.0, 0.0);
        for alike in self.patterns.chunk_by(|a, b| a.rows == b.rows) {
            if expected < 100.0 {
                let all_agree = chance_to_agree.powf(alike[0].rows as f64 - 1.0);
                expected += alike.len() as f64 * (1.0 - all_agree);
                found += alike.iter().filter(|pattern| !pattern.agrees).count() as f64;
            }
        }
        expected >= 3.0 && found <= expected / 20.0
    }

    /// Whether the rows look drawn from few possible patterns, whose target has no noise: every
    /// class repeats often and unevenly, or the halves of two rows tend to make a third.
    fn repeats_are_chance(&self) -> bool {
        let fewest = self.patterns[0].rows;
        let is_even = fewest > 1 && self.patterns.iter().all(|p| p.rows.is_multiple_of(fewest));
        let varies = |half: usize| {
            self.patterns.iter().map(|p| p.halves[half]).collect::<HashSet<_>>().len() >= 20
        };
        // Chance never repeats all rows equally. But a held-out category must occur in other patterns.
        if is_even && (self.is_numeric || (varies(0) && varies(1))) {
            return false;
        }
        if !is_even && self.by_class.iter().all(|rows| rows[rows.len() / 2] >= 5) {
            return true;
        }
        let known: HashSet<u64> = self.patterns.iter().map(|p| hash(p.halves)).collect();
        let mixed = self.patterns.windows(2).map(|two| hash([two[0].halves[0], two[1].halves[1]]));
        let found: Vec<bool> =
            mixed.filter(|&hash| hash <= self.limit).map(|hash| known.contains(&hash)).collect();
        found.iter().filter(|&&found| found).count() as f64 > 0.45 * found.len() as f64
    }
}

fn hash([first, second]: Halves) -> u64 {
    keyed(first, second)
}

/// One cell's term in the sum that hashes a half. `salt` is random bits that stand for its column.
#[inline(always)]
fn term(salt: u64, bits: u64) -> u64 {
    let product = u128::from(bits ^ salt.rotate_left(32)) * u128::from(salt | 1);
    product as u64 ^ (product >> 64) as u64
}

/// The bits of a number, which are the same for both zeros and for every NaN.
#[inline(always)]
fn bits(x: f64) -> u64 {
    if x.is_nan() { u64::MAX } else { (x + 0.0).to_bits() }
}

fn salt(column: usize) -> u64 {
    keyed(1, column as u64)
}

fn hash_rows(block: &Block) -> Vec<Halves> {
    let mut all = vec![[0u64; 2]; block.rows()];
    match &block.features {
        Features::Sparse(sparse) => {
            for (row, halves) in all.iter_mut().enumerate() {
                let (slots, values) = sparse.row(row);
                for (at, (&slot, &x)) in slots.iter().zip(values).enumerate() {
                    let sum = &mut halves[2 * at / slots.len()];
                    *sum = sum.wrapping_add(term(salt(slot as usize), bits(x)));
                }
            }
        }
        Features::Columns(fields) => {
            for (field, cells) in fields.iter().enumerate() {
                let (salt, half) = (salt(field), 2 * field / fields.len());
                let mut add = |row: usize, bits: u64| {
                    all[row][half] = all[row][half].wrapping_add(term(salt, bits));
                };
                match cells {
                    Cells::Numbers(all) => (0..).zip(all).for_each(|(row, &x)| add(row, bits(x))),
                    Cells::Codes(all) => (0..).zip(all).for_each(|(row, &c)| add(row, c.into())),
                    Cells::Lists { ends, codes } => (0..ends.len()).for_each(|row| {
                        codes[span(ends, row)].iter().for_each(|&c| add(row, keyed(0, c.into())));
                    }),
                }
            }
        }
    }
    all
}

/// What [`hash_rows`] gives for the same numbers in columns.
fn hash_matrix(dense: &Dense<'_>) -> Vec<Halves> {
    fn sum<T: Copy + Into<f64>>(values: &[T], salts: &[u64]) -> u64 {
        let terms = values.iter().zip(salts).map(|(&x, &salt)| term(salt, bits(x.into())));
        terms.fold(0, u64::wrapping_add)
    }
    let (columns, mut all) = (dense.columns, vec![[0; 2]; dense.rows]);
    let (salts, middle) = (Vec::from_iter((0..columns).map(salt)), columns.div_ceil(2));
    let strip = (1usize << 16).div_ceil(columns);
    parallel::for_each(all.chunks_mut(strip).enumerate(), |(index, out)| {
        with_cells!(dense, values => {
            for (halves, row) in out.iter_mut().zip(values[index * strip * columns..].chunks(columns)) {
                *halves = [sum(&row[..middle], &salts), sum(&row[middle..], &salts[middle..])];
            }
        });
    });
    all
}
