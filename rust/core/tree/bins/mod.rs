//! Binning: maps raw values to one-byte codes.
//!
//! A *code* is the index of a bin, or [`MISSING_CODE`]. A *feature* is a column of codes. A numeric
//! column gives one feature. A category column gives one for its frequent categories, and target
//! encodings if it has more categories than codes. A list column gives one for each frequent item.
//! [`BinMapper`] holds the mapping, and [`BinnedMatrix`] the codes of the training rows.

mod categorical;
mod columns;
mod edges;
mod fit;
mod info;
mod matrix;
mod numeric;
mod ordered;
mod sparse;
mod storage;
mod target_encoding;
mod terms;

use std::ops::Range;
use std::sync::Arc;

pub(crate) use columns::SparseBatch;
pub(crate) use edges::Edges;
pub(crate) use info::BinInfo;
pub(crate) use matrix::{BinnedMatrix, ColumnGroup};
pub(crate) use ordered::{FeatureShape, OrderedLimits};
pub(crate) use sparse::SparseCodes;
pub(crate) use target_encoding::FOLDS as ENCODING_FOLDS;

use super::MISSING_CODE;
use crate::data::{Cells, Features, MISSING, span};
use crate::kernels::bytes::narrow;

/// The most bins of a feature, not counting the missing code.
const MAX_BINS: usize = 255;

#[derive(Clone, Debug)]
enum BinRule {
    Number(Arc<Edges>),
    /// A code for each category of the vocabulary, and one for all others.
    Lookup {
        codes: Vec<u8>,
        unseen: u8,
    },
    /// 1 if a list holds this category.
    Item(u32),
}

#[derive(Clone, Debug)]
struct Feature {
    /// The field or slot that it reads.
    source: u32,
    rule: BinRule,
    /// Only training needs this, so it is not saved.
    info: BinInfo,
}

impl Feature {
    fn number(source: usize, (edges, info): (Edges, BinInfo)) -> Self {
        Self { source: source as u32, rule: BinRule::Number(edges.into()), info }
    }

    /// Writes the codes of `rows` to `out`. Does nothing for a list item.
    #[inline]
    fn encode<'a>(&self, cells: &Cells, rows: Range<usize>, out: impl Iterator<Item = &'a mut u8>) {
        match (&self.rule, cells) {
            (BinRule::Number(edges), Cells::Numbers(numbers)) => {
                edges.encode(numbers[rows].iter().copied(), out);
            }
            (BinRule::Lookup { codes, unseen }, Cells::Codes(categories)) => {
                for (out, &category) in out.zip(&categories[rows]) {
                    let other = if category == MISSING { MISSING_CODE } else { *unseen };
                    *out = codes.get(category as usize).copied().unwrap_or(other);
                }
            }
            _ => {}
        }
    }
}

/// Maps input rows to codes. Its features are sorted by source, and then by list item.
#[derive(Clone, Debug)]
pub(crate) struct BinMapper {
    features: Vec<Feature>,
    /// Each feature's default code: that of zero, or of an empty list.
    pub(super) default_codes: Vec<u8>,
    /// Where each source's features start, and where the last one's end.
    starts: Vec<u32>,
}

impl BinMapper {
    fn new(features: Vec<Feature>) -> Self {
        let mut starts = Vec::new();
        for (index, feature) in features.iter().enumerate() {
            starts.resize(feature.source as usize + 1, index as u32);
        }
        starts.push(features.len() as u32);
        let mut bins = Self { features, default_codes: Vec::new(), starts };
        bins.default_codes = (0..bins.width()).map(|feature| bins.code(feature, 0.0)).collect();
        bins
    }

    pub(crate) fn width(&self) -> usize {
        self.features.len()
    }

    /// The field or slot that a feature reads.
    pub(crate) fn source(&self, feature: usize) -> usize {
        self.features[feature].source as usize
    }

    #[inline]
    fn features_of(&self, source: usize) -> Range<usize> {
        match self.starts.get(source..source + 2) {
            Some(&[start, end]) => start as usize..end as usize,
            _ => 0..0,
        }
    }

    /// The indicator feature of a list field's item, if it has one.
    fn item(&self, source: usize, category: u32) -> Option<usize> {
        let range = self.features_of(source);
        let item =
            |feature: &Feature| if let BinRule::Item(item) = feature.rule { item } else { 0 };
        let found = self.features[range.clone()].binary_search_by_key(&category, item);
        found.ok().map(|index| range.start + index)
    }

    /// The mapper of a subset of the features, given in ascending order.
    pub(crate) fn select(&self, features: &[u32]) -> Self {
        Self::new(features.iter().map(|&feature| self.features[feature as usize].clone()).collect())
    }

    /// The code of a numeric feature.
    #[inline]
    pub(crate) fn code(&self, feature: usize, x: f64) -> u8 {
        if let BinRule::Number(edges) = &self.features[feature].rule { edges.code(x) } else { 0 }
    }

    /// Writes the codes of the `i`th of `rows` to `out[i * stride..][..width()]`.
    pub(crate) fn encode(
        &self,
        features: &Features,
        rows: Range<usize>,
        stride: usize,
        out: &mut [u8],
    ) {
        if self.features.is_empty() || rows.is_empty() {
            return;
        }
        match features {
            Features::Sparse(sparse) => {
                for (row, out) in rows.zip(out.chunks_mut(stride)) {
                    out[..self.width()].copy_from_slice(&self.default_codes);
                    self.encode_sparse(sparse.row(row), |feature, code| out[feature] = code);
                }
            }
            Features::Columns(fields) => {
                for (source, cells) in fields.iter().enumerate() {
                    self.encode_field(source, cells, rows.clone(), stride, out);
                }
            }
        }
    }

    /// Visits the feature and the code of each value of a sparse row.
    ///
    /// Wide data's edges don't fit in the cache, so values go in groups through three passes:
    /// prefetch the grid cells, prefetch the edges, and search.
    #[inline]
    pub(crate) fn encode_sparse(
        &self,
        (slots, values): (&[u32], &[f64]),
        mut visit: impl FnMut(usize, u8),
    ) {
        const GROUP: usize = 32;
        for (slots, values) in slots.chunks(GROUP).zip(values.chunks(GROUP)) {
            let (mut found, mut len) = ([(0, 0.0, None); GROUP], 0);
            for (&slot, &x) in slots.iter().zip(values) {
                if let Some(feature) = self.features_of(slot as usize).next()
                    && let BinRule::Number(edges) = &self.features[feature].rule
                {
                    found[len] = (feature, x, Some(&**edges));
                    len += 1;
                }
            }
            let found = found[..len].iter().filter_map(|&(f, x, edges)| Some((f, x, edges?)));
            found.clone().for_each(|(_, x, edges)| edges.prefetch_cell(x));
            found.clone().for_each(|(_, x, edges)| edges.prefetch_edges(x));
            found.for_each(|(feature, x, edges)| visit(feature, edges.code(x)));
        }
    }

    fn encode_field(
        &self,
        source: usize,
        cells: &Cells,
        rows: Range<usize>,
        stride: usize,
        out: &mut [u8],
    ) {
        let Cells::Lists { ends, codes } = cells else {
            for feature in self.features_of(source) {
                let column = out[feature..].iter_mut().step_by(stride);
                self.features[feature].encode(cells, rows.clone(), column);
            }
            return;
        };
        for (row, out) in rows.zip(out.chunks_mut(stride)) {
            out[self.features_of(source)].fill(0);
            let items = codes[span(ends, row)].iter().filter_map(|&code| self.item(source, code));
            items.for_each(|feature| out[feature] = 1);
        }
    }

    /// [`encode`](Self::encode) for a row-major matrix that is `columns` wide, if every feature is
    /// numeric.
    ///
    /// It works on square tiles. Where a tile's column holds only bytes, as pixels, counts and
    /// indicators do, a table gives the codes.
    pub(crate) fn encode_numbers<T: Copy + Into<f64>>(
        &self,
        values: &[T],
        columns: usize,
        stride: usize,
        out: &mut [u8],
    ) {
        const TILE: usize = 64;
        // Flat arrays are cleared in place. Nested ones may be copied, which outweighs a single row.
        let (bytes, codes) = (&mut [0; TILE * TILE], &mut [0; TILE * TILE]);
        let (bytes, codes) = (bytes.as_chunks_mut::<TILE>().0, codes.as_chunks_mut::<TILE>().0);
        for (band, values) in values.chunks(TILE * columns).enumerate() {
            let rows = values.len() / columns;
            for (strip, features) in self.features.chunks(TILE).enumerate() {
                // The first of the columns that are in `bytes`, and which of them fit there.
                let mut narrowed: Option<(usize, [bool; TILE])> = None;
                for (at, feature) in features.iter().enumerate().take(TILE) {
                    let BinRule::Number(edges) = &feature.rule else { continue };
                    let source = feature.source as usize;
                    let slots = codes[..rows].iter_mut().map(|row| &mut row[at]);
                    if let Some(table) = edges.byte_table().filter(|_| rows >= 8) {
                        narrowed.take_if(|(first, _)| source >= *first + TILE);
                        let (first, exact) = narrowed.get_or_insert_with(|| {
                            let mut exact = [true; TILE];
                            let strip = &mut exact[..TILE.min(columns - source)];
                            narrow(&values[source..], columns, bytes, strip);
                            (source, exact)
                        });
                        let column = (source - *first) % TILE;
                        if exact[column] {
                            slots
                                .zip(&*bytes)
                                .for_each(|(out, row)| *out = table[row[column] as usize]);
                            continue;
                        }
                    }
                    edges.encode((0..rows).map(|row| values[row * columns + source].into()), slots);
                }
                for (row, codes) in (band * TILE..).zip(&codes[..rows]) {
                    let out = &mut out[row * stride + strip * TILE..][..features.len()];
                    out.copy_from_slice(&codes[..features.len()]);
                }
            }
        }
    }
}
