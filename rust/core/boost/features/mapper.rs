//! Maps a new row to the codes of all features, and saves that mapping.

use std::ops::Range;

use super::keys::KeyField;
use super::ridge::ItemScore;
use super::table::Table;
use crate::Result;
use crate::data::{ColumnKind, Encoder, Features};
use crate::file::{Reader, Writer, check};
use crate::tree::{BinMapper, Edges};

/// In the file, the second field of a table that has only one.
const NO_FIELD: u32 = u32::MAX;

/// The features are those of `bins`, then those of each table, and then the scores.
#[derive(Clone, Debug)]
pub(in crate::boost) struct FeatureMapper {
    pub(super) bins: BinMapper,
    pub(super) tables: Vec<Table>,
    pub(super) scores: Vec<ItemScore>,
}

impl FeatureMapper {
    pub(super) fn new(bins: BinMapper) -> Self {
        Self { bins, tables: Vec::new(), scores: Vec::new() }
    }

    pub(in crate::boost) fn width(&self) -> usize {
        let tables: usize = self.tables.iter().map(|table| table.width).sum();
        self.bins.width() + tables + self.scores.len()
    }

    /// The bins, if there is no target statistic.
    pub(in crate::boost) fn only_bins(&self) -> Option<&BinMapper> {
        (self.tables.is_empty() && self.scores.is_empty()).then_some(&self.bins)
    }

    /// The field or slot that a feature reads, and the second field of a pair.
    pub(in crate::boost) fn sources(&self, feature: usize) -> (usize, Option<usize>) {
        let Some(mut rest) = feature.checked_sub(self.bins.width()) else {
            return (self.bins.source(feature), None);
        };
        for table in &self.tables {
            match rest.checked_sub(table.width) {
                Some(later) => rest = later,
                None => return (table.fields.0.index, table.fields.1.map(|field| field.index)),
            }
        }
        (self.scores[rest].field, None)
    }

    /// Writes the codes of `rows` to `out`, row after row.
    pub(in crate::boost) fn encode(&self, features: &Features, rows: Range<usize>, out: &mut [u8]) {
        let (width, first) = (self.width(), self.bins.width());
        self.bins.encode(features, rows.clone(), width, out);
        let mut put =
            |row: usize, statistic: usize, code| out[row * width + first + statistic] = code;
        self.for_each_statistic(features, rows, &mut put);
    }

    /// Visits each statistic's code, with the row's offset in `rows` and the statistic's index.
    #[inline]
    pub(super) fn for_each_statistic(
        &self,
        features: &Features,
        rows: Range<usize>,
        visit: &mut impl FnMut(usize, usize, u8),
    ) {
        let (Features::Columns(all), mut first) = (features, 0) else { return };
        for table in &self.tables {
            for (at, row) in rows.clone().enumerate() {
                (first..).zip(table.codes_of(all, row)).for_each(|(f, &code)| visit(at, f, code));
            }
            first += table.width;
        }
        for (statistic, score) in (first..).zip(&self.scores) {
            rows.clone()
                .enumerate()
                .for_each(|(at, row)| visit(at, statistic, score.code(all, row)));
        }
    }

    /// The mapper of the used features, and the new index of each.
    pub(in crate::boost) fn select(&self, is_used: &[bool]) -> (Self, Vec<u32>) {
        let (plain, mut rest) = is_used.split_at(self.bins.width());
        let kept: Vec<u32> =
            (0..).zip(plain).filter(|(_, used)| **used).map(|(at, _)| at).collect();
        let mut selected = Self::new(self.bins.select(&kept));
        for table in &self.tables {
            let own = rest.split_off(..table.width).unwrap_or_default();
            let codes = table.codes.iter().zip(own.iter().cycle()).filter(|(_, used)| **used);
            let codes: Vec<u8> = codes.map(|(&code, _)| code).collect();
            if !codes.is_empty() {
                selected.tables.push(Table::new(table.fields, table.keys.clone(), codes));
            }
        }
        let scores = self.scores.iter().zip(rest).filter(|(_, used)| **used);
        selected.scores.extend(scores.map(|(score, _)| score.clone()));
        let count =
            |next: &mut u32, &used: &bool| Some(std::mem::replace(next, *next + u32::from(used)));
        (selected, is_used.iter().scan(0, count).collect())
    }

    pub(in crate::boost) fn write(&self, w: &mut Writer) {
        w.scope("bins", |w| self.bins.write(w));
        let describe = |table: &Table| {
            let second = table.fields.1.map_or(NO_FIELD, |field| field.index as u32);
            [table.fields.0.index as u32, second, table.keys.len() as u32, table.width as u32]
        };
        w.array("tables", &Vec::from_iter(self.tables.iter().flat_map(describe)));
        w.array("keys", &Vec::from_iter(self.tables.iter().flat_map(|t| t.keys.iter().copied())));
        w.array("codes", &Vec::from_iter(self.tables.iter().flat_map(|t| t.codes.iter().copied())));
        let describe =
            |score: &ItemScore| [score.field as u32, score.edges.as_slice().len() as u32];
        w.array("scores", &Vec::from_iter(self.scores.iter().flat_map(describe)));
        w.array(
            "weights",
            &Vec::from_iter(self.scores.iter().flat_map(|s| s.weights.iter().copied())),
        );
        w.array(
            "edges",
            &Vec::from_iter(self.scores.iter().flat_map(|s| s.edges.as_slice()).copied()),
        );
    }

    pub(in crate::boost) fn read(r: &Reader<'_>, encoder: &Encoder) -> Result<Self> {
        let mut mapper = Self::new(BinMapper::read(&r.scope("bins"), encoder)?);
        let damaged = || crate::Error::model_file("the file is damaged (the target statistics)");
        let field = |index: u32, is_list: bool| {
            let field = encoder.fields().get(index as usize);
            field.filter(|field| (field.kind == ColumnKind::List) == is_list).ok_or_else(damaged)
        };
        let key_field =
            |index| field(index, false).map(|f| KeyField { index: index as usize, kind: f.kind });
        let (keys, codes) = (r.array::<u64>("keys")?, r.array::<u8>("codes")?);
        let (mut keys, mut codes) = (&keys[..], &codes[..]);
        for &[first, second, len, width] in r.array::<u32>("tables")?.as_chunks().0 {
            let fields =
                (key_field(first)?, (second != NO_FIELD).then(|| key_field(second)).transpose()?);
            let own = keys.split_off(..len as usize).filter(|_| width > 0).ok_or_else(damaged)?;
            let all = codes.split_off(..(own.len() + 1) * width as usize).ok_or_else(damaged)?;
            mapper.tables.push(Table::new(fields, own.to_vec(), all.to_vec()));
        }
        let (weights, edges) = (r.array::<f32>("weights")?, r.array::<f64>("edges")?);
        let are_finite = edges.iter().all(|edge| edge.is_finite());
        check(are_finite && weights.iter().all(|weight| weight.is_finite()), "the item scores")?;
        let (mut weights, mut edges) = (&weights[..], &edges[..]);
        for &[index, len] in r.array::<u32>("scores")?.as_chunks().0 {
            let own =
                weights.split_off(..field(index, true)?.vocabulary.len()).ok_or_else(damaged)?;
            let edges = edges.split_off(..len as usize).ok_or_else(damaged)?;
            check(edges.len() < 255 && edges.is_sorted_by(|a, b| a < b), "the edges")?;
            let (field, weights) = (index as usize, own.to_vec());
            mapper.scores.push(ItemScore { field, weights, edges: Edges::new(edges) });
        }
        let rest = keys.len() + codes.len() + weights.len() + edges.len();
        check(rest == 0, "the target statistics").map(|()| mapper)
    }
}
