//! Counts the terms of a text in bounded memory, and chooses its vocabulary.
//!
//! Until the vocabulary is chosen, rows hold the hashes of their terms in place of codes.

use std::cmp::Reverse;

use hashbrown::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::Part;
use super::tokenizer::Tokenizer;
use crate::data::block::end_list;
use crate::data::vocabulary::Vocabulary;
use crate::limits::MAX_TERMS;

/// When this many terms are counted, the rarer half is forgotten. A term that comes back is
/// counted anew, so a frequent one gets in wherever it first occurs.
const MAX_CANDIDATES: usize = 4 * MAX_TERMS;

/// It has 31 bits, so that it is never taken for `MISSING` or `UNSEEN`.
fn hash(term: &str) -> u32 {
    (xxh3_64(term.as_bytes()) >> 33) as u32
}

#[derive(Debug)]
struct Candidate {
    term: Box<str>,
    /// The rows that hold it.
    rows: u64,
    /// The number of the last cell that held it, since a repeat within a cell doesn't count.
    last_cell: u64,
}

#[derive(Debug, Default)]
pub(super) struct TermCounts {
    candidates: HashMap<u32, Candidate>,
    cells: u64,
    tokenizer: Tokenizer,
}

/// Rows of hashes or codes, as in `Cells::Lists`.
#[derive(Debug, Default)]
pub(super) struct TermLists {
    pub(super) ends: Vec<usize>,
    pub(super) codes: Vec<u32>,
}

impl TermCounts {
    /// Counts the terms of a cell that `rows` rows hold, and appends their hashes as one list.
    pub(super) fn add_cell(&mut self, part: Part, cell: &str, rows: u64, out: &mut TermLists) {
        let mut tokenizer = std::mem::take(&mut self.tokenizer);
        self.cells += 1;
        tokenizer.terms(part, cell, &mut |term| out.codes.push(self.count(term, rows)));
        end_list(&mut out.ends, &mut out.codes);
        self.tokenizer = tokenizer;
    }

    /// Counts a term that `rows` rows of a shard hold.
    pub(super) fn add_term(&mut self, term: &str, rows: u64) {
        self.cells += 1;
        self.count(term, rows);
    }

    fn count(&mut self, term: &str, rows: u64) -> u32 {
        if self.candidates.len() == MAX_CANDIDATES {
            let mut ranks: Vec<_> = self.candidates.iter().map(|(&h, c)| (c.rows, h)).collect();
            let median = *ranks.select_nth_unstable(MAX_CANDIDATES / 2).1;
            self.candidates.retain(|&hash, candidate| (candidate.rows, hash) >= median);
        }
        let hash = hash(term);
        let new = || Candidate { term: term.into(), rows: 0, last_cell: 0 };
        let candidate = self.candidates.entry(hash).or_insert_with(new);
        if std::mem::replace(&mut candidate.last_cell, self.cells) != self.cells {
            candidate.rows += rows;
        }
        hash
    }

    /// The number of distinct terms, and of those in at least `low` rows and fewer than `high`.
    pub(super) fn distinct(&self, low: u64, high: u64) -> (usize, usize) {
        let within = self.candidates.values().filter(|term| (low..high).contains(&term.rows));
        (self.candidates.len(), within.count())
    }

    /// Adds the commonest terms of at least `min_rows` rows to `vocabulary`, until it has `limit`.
    /// Returns the rows that hold each of its terms, and the code of each hash.
    pub(super) fn choose(
        &self,
        vocabulary: &mut Vocabulary,
        min_rows: u64,
        limit: usize,
    ) -> (Vec<u64>, HashMap<u32, u32>) {
        let mut ranked: Vec<_> = self.candidates.values().filter(|c| c.rows >= min_rows).collect();
        ranked.sort_unstable_by_key(|&candidate| (Reverse(candidate.rows), &candidate.term));
        for candidate in ranked {
            if vocabulary.len() < limit {
                vocabulary.insert(&candidate.term);
            }
        }
        let hashes = || vocabulary.keys().map(hash);
        let rows = |hash| self.candidates.get(&hash).map_or(0, |candidate| candidate.rows);
        (hashes().map(rows).collect(), hashes().zip(0..).collect())
    }
}
