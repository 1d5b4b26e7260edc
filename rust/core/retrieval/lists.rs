//! Top-k lists, by codes.

/// For each query, its best items by descending score. Ties are ordered by code.
#[derive(Debug, Default)]
pub struct TopLists {
    /// How many items each query has.
    pub lengths: Vec<u32>,
    /// Their codes, query after query.
    pub items: Vec<u32>,
    /// Their scores.
    pub scores: Vec<f64>,
}

impl TopLists {
    /// Adds the next query's (item, score) pairs.
    pub(crate) fn push(&mut self, list: impl Iterator<Item = (u32, f64)>) {
        let before = self.items.len();
        for (item, score) in list {
            self.items.push(item);
            self.scores.push(score);
        }
        self.lengths.push((self.items.len() - before) as u32);
    }

    /// Adds the lists of the next queries.
    pub(crate) fn append(&mut self, later: Self) {
        self.lengths.extend(later.lengths);
        self.items.extend(later.items);
        self.scores.extend(later.scores);
    }
}
