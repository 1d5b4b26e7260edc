//! The features of the items, as a sparse matrix `F`. Their signal for a history `x` is `x F F'`.
//!
//! A *token* is a category, a word, a tag, or a range of a number. An item's row holds the inverse
//! document frequency of each of its tokens, and has unit length.

use super::LogColumns;
use super::storage::{read_matrix, read_sizes, write_matrix};
use crate::data::{Cells, ColumnKind, Encoder, Features, MISSING, Part, quoted, span};
use crate::file::{Reader, Writer, check};
use crate::linalg::{Accumulator, Csr, scale_to_norm};
use crate::retrieval::{Scored, sort_best};
use crate::{Dataset, Error, Result};

/// A number has a token in each of these divisions into quantiles, so that near values share more.
const QUANTILES: [usize; 2] = [4, 16];
/// A search reads the postings of at most this many tokens: so many of each, and so many in all.
const SEARCHED_TOKENS: usize = 100;
const TOKEN_POSTINGS: usize = 1000;
const ALL_POSTINGS: usize = 3000;

pub(super) struct Content {
    /// `F`.
    rows: Csr<f32>,
    /// `F'`, with the highest entries of each row first.
    postings: Csr<f32>,
}

/// The sums `x F` of a whole history and of its recent part, by token.
pub(super) type Profile = Accumulator<[f32; 2]>;

impl Content {
    /// Adds the items of `table` to the field `item` of the log's encoder, and reads their features.
    /// There are none if no two items share a token. An item may have several rows.
    pub(super) fn new(table: &Dataset<'_>, log: &mut Encoder, item: usize) -> Result<Option<Self>> {
        let encoder = table.encoder();
        let names = Vec::from_iter((0..encoder.primary_fields().len()).map(|at| encoder.name(at)));
        let id = LogColumns::find_item_id(&names, &log.name(item));
        if encoder.fields().get(id).is_none_or(|field| field.kind != ColumnKind::Category) {
            return Err(Error::data("the table of items needs a column with one id on each row"));
        }
        let known = log.vocabulary(item).len() as u32;
        let codes = log.add_categories(item, (encoder, id));
        if codes.iter().all(|&code| code >= known) || table.missing(id) > 0 {
            let fault =
                if table.missing(id) > 0 { "lacks an id" } else { "has no item of the log" };
            let (column, name) = (quoted(&names[id]), quoted(&log.name(item)));
            return Err(Error::data(format!(
                "column {column} of the table of items {fault}; it must hold ids like those of {name}"
            )));
        }

        let (mut pairs, mut tokens) = (Vec::new(), 0);
        let mut numbers = vec![Vec::new(); encoder.fields().len()];
        table.for_each_block(|_, block| {
            let Features::Columns(columns) = &block.features else { return Ok(()) };
            let items = || columns[id].codes().iter().map(|&code| codes[code as usize]);
            tokens = 0;
            for (field, cells) in columns.iter().enumerate().filter(|(field, _)| *field != id) {
                for (row, item) in items().enumerate() {
                    let own = match cells {
                        Cells::Codes(codes) => &codes[row..=row],
                        Cells::Lists { ends, codes } => &codes[span(ends, row)],
                        Cells::Numbers(values) => {
                            let is_used =
                                encoder.part(field) == Part::Whole && !values[row].is_nan();
                            numbers[field].extend(is_used.then_some((values[row], item)));
                            continue;
                        }
                    };
                    pairs.extend(own.iter().filter(|&&c| c < MISSING).map(|c| (item, tokens + c)));
                }
                tokens += encoder.vocabulary(field).len() as u32;
            }
            Ok(())
        })?;
        for mut column in numbers.into_iter().filter(|column| !column.is_empty()) {
            column.sort_by(|a, b| a.0.total_cmp(&b.0));
            for parts in QUANTILES {
                let mut below = 0;
                for equal in column.chunk_by(|a, b| a.0 == b.0) {
                    let token = tokens + (parts * (below + equal.len() / 2) / column.len()) as u32;
                    pairs.extend(equal.iter().map(|&(_, item)| (item, token)));
                    below += equal.len();
                }
                tokens += parts as u32;
            }
        }
        Ok(Self::of_pairs(&pairs, [log.vocabulary(item).len(), tokens as usize]))
    }

    /// From (item, token) pairs, which may repeat.
    fn of_pairs(pairs: &[(u32, u32)], [items, tokens]: [usize; 2]) -> Option<Self> {
        let by_item =
            Csr::from_entries(items, pairs.iter().map(|&(item, token)| (item, token, ())));
        let (by_token, mut entries, mut kept) = (by_item.transposed(tokens), Vec::new(), 0);
        for token in 0..tokens {
            let mut owners = by_token.row(token).0.to_vec();
            owners.dedup();
            if (2..items).contains(&owners.len()) {
                let idf = (items as f32 / owners.len() as f32).ln();
                entries.extend(owners.iter().map(|&item| (item, kept, idf)));
                kept += 1;
            }
        }
        let mut rows = Csr::from_entries(items, entries.iter().copied());
        for ends in rows.starts.windows(2) {
            scale_to_norm(&mut rows.values[ends[0]..ends[1]], 1.0);
        }
        (kept > 0).then(|| Self::indexed(rows, kept as usize))
    }

    fn indexed(rows: Csr<f32>, tokens: usize) -> Self {
        let (unsorted, mut postings, mut order) =
            (rows.transposed(tokens), Csr::default(), Vec::new());
        for token in 0..tokens {
            order.clear();
            order.extend(unsorted.entries(token).map(|(item, value)| Scored::new(item, value)));
            sort_best(&mut order, usize::MAX);
            postings.push_row(order.iter().map(|hit| (hit.item(), hit.score())));
        }
        Self { rows, postings }
    }

    /// Makes the profile of these items, each with its weight in the recent history.
    pub(super) fn profile(&self, items: impl Iterator<Item = (u32, f32)>, profile: &mut Profile) {
        profile.reset(self.postings.rows());
        for (item, recent) in items {
            profile.add_row(self.rows.row(item as usize), |sums, value| {
                *sums = [sums[0] + value, sums[1] + recent * value];
            });
        }
    }

    /// An item's products with both sums of a profile.
    #[inline]
    pub(super) fn products(&self, profile: &Profile, item: u32) -> [f32; 2] {
        self.rows.entries(item as usize).fold([0.0; 2], |sums, (token, value)| {
            let [whole, recent] = profile.get(token);
            [sums[0] + whole * value, sums[1] + recent * value]
        })
    }

    /// Gives `add` the postings of a profile's strongest tokens, each with the token's sums. They
    /// approximate the products with all items, at a cost that doesn't grow with the catalogue.
    pub(super) fn search(
        &self,
        profile: &Profile,
        order: &mut Vec<Scored>,
        mut add: impl FnMut((&[u32], &[f32]), [f32; 2]),
    ) {
        let mut budget = ALL_POSTINGS;
        // A common token takes more of the budget, and so must be stronger.
        let strength = |(token, [whole, recent]): (u32, &[f32; 2])| {
            let items = self.postings.span(token as usize).len() as f32;
            Scored::new(token, (whole + recent) / items.sqrt().sqrt())
        };
        order.clear();
        order.extend(profile.iter().map(strength));
        sort_best(order, SEARCHED_TOKENS);
        for token in order.iter().map(|hit| hit.item()) {
            let (items, values) = self.postings.row(token as usize);
            let taken = items.len().min(budget).min(TOKEN_POSTINGS);
            add((&items[..taken], values), *profile.get(token));
            budget -= taken;
        }
    }

    pub(super) fn write(&self, writer: &mut Writer) {
        writer.entry("tokens", &self.postings.rows());
        write_matrix("content", &self.rows, writer);
    }

    pub(super) fn read(reader: &Reader<'_>, items: usize) -> Result<Option<Self>> {
        if !reader.has("tokens") {
            return Ok(None);
        }
        let tokens = reader.entry("tokens")?;
        let rows = read_matrix(&reader.scope("content"), [items, tokens], read_sizes)?;
        check(tokens <= rows.indices.len(), "the item features")?;
        Ok(Some(Self::indexed(rows, tokens)))
    }
}
