//! The features that boosted trees split on.
//!
//! Numbers, flags and frequent list items are binned as they are. Everything else becomes
//! *target statistics*, which are ordered features:
//!
//! - a category, a day, or a pair of columns gives its count and its mean target (`table`, `pairs`);
//! - a list or a text gives the prediction of a ridge regression on its items (`ridge`).
//!
//! A new row gets the statistics of all training rows. A training row must not see its own target,
//! so it gets those of the other *inner folds*. Nor may the targets of a member's validation rows
//! shape its training rows, so each member has inner folds of its own, which leave those rows out.
//! The bins' edges are shared.

mod keys;
mod mapper;
mod pairs;
mod response;
mod ridge;
mod table;

use std::ops::Range;
use std::sync::Arc;

pub(super) use mapper::FeatureMapper;
pub(super) use response::Response;

use super::engine::{CodeGroup, CodeGroupBuilder, CodeMatrix};
use super::monotone::Constraint;
use super::params::BoostParams;
use crate::data::{Features, Groups, with_cells};
use crate::limits::check_memory;
use crate::random::keyed;
use crate::tree::{BinMapper, Edges, FeatureShape, OrderedLimits};
use crate::{Control, Dataset, Result, parallel};
use keys::Keys;
use ridge::Items;
use table::KeyStatistics;

/// The number of inner folds. As a row's fold, it means that the row is left out.
const INNER_FOLDS: u8 = 7;
/// The most bins of a statistic. Its values are noisy, so finer ones only cost time.
const STATISTIC_BINS: usize = 64;
/// The most items of one list or text that get features of their own.
const MAX_ITEMS: usize = 128;

/// Fits a statistic's bins to `value` of evenly spaced rows.
fn fit_edges(rows: usize, value: impl Fn(usize) -> f32, max_bins: usize) -> Edges {
    let sample = (0..rows).step_by(rows.div_ceil(1 << 12) | 1).map(|row| f64::from(value(row)));
    let bins = max_bins.min(STATISTIC_BINS);
    Edges::fit_at_most(&Vec::from_iter(sample), 0.0, bins).0
}

/// The features of the training rows, followed by those of an `eval_set`, and what it takes to
/// compute the statistics for each member.
pub(super) struct TrainingFeatures {
    mapper: FeatureMapper,
    /// The codes of `mapper.bins`.
    plain: Arc<CodeGroup>,
    tables: Vec<KeyStatistics>,
    lists: Vec<Items>,
    /// The statistics' codes for the `eval_set`, row after row.
    given: Vec<u8>,
}

/// Each training row's inner fold. `held_out` may also list the rows of an `eval_set`.
fn inner_folds(groups: &Groups, held_out: &[u32], seed: u64) -> Vec<u8> {
    let folds = groups.fold_numbers(INNER_FOLDS.into(), keyed(seed, 1));
    let (rows, mut folds) = (folds.len(), Vec::from_iter(folds.into_iter().map(|fold| fold as u8)));
    let own = held_out.iter().take_while(|&&row| (row as usize) < rows);
    own.for_each(|&row| folds[row as usize] = INNER_FOLDS);
    folds
}

/// Adds the codes of a dataset's rows.
fn add_rows(
    builder: &mut CodeGroupBuilder,
    bins: &BinMapper,
    data: &Dataset<'_>,
    control: &Control<'_>,
) -> Result<()> {
    if let Some(dense) = data.dense() {
        let encode = |rows: Range<usize>, out: &mut [u8]| {
            with_cells!(dense.slice(rows), values => {
                bins.encode_numbers(values, dense.columns, bins.width(), out);
            });
        };
        return builder.add_rows(data.rows(), &encode, control);
    }
    data.for_each_block(|_, block| match &block.features {
        Features::Sparse(sparse) => {
            let entries =
                |row, visit: &mut dyn FnMut(usize, u8)| bins.encode_sparse(sparse.row(row), visit);
            builder.add_sparse_rows(block.rows(), &entries, control)
        }
        all => builder.add_rows(
            block.rows(),
            &|rows, out| bins.encode(all, rows, bins.width(), out),
            control,
        ),
    })
}

impl TrainingFeatures {
    pub(super) fn new(
        data: &Dataset<'_>,
        given: Option<&Dataset<'_>>,
        (response, constraints): (&Response<'_>, &[Constraint]),
        params: &BoostParams,
        control: &Control<'_>,
    ) -> Result<Self> {
        let (max_bins, is_used) = (params.max_bins, |at| constraints[at] != Constraint::Unused);
        let min_entries = params.leaf_rows(data.rows()) as u64;
        let limits = OrderedLimits { max_bins, max_items: MAX_ITEMS, min_entries };
        let (bins, shapes) = BinMapper::fit_ordered(data, &limits, &is_used, control)?;
        let all = || [data].into_iter().chain(given);
        let mut builder = CodeGroupBuilder::new(shapes, all().map(Dataset::rows).sum())?;
        all().try_for_each(|part| add_rows(&mut builder, &bins, part, control))?;
        let (plain, mapper) = (Arc::new(builder.finish()), FeatureMapper::new(bins));
        let (tables, lists) = (Vec::new(), Items::of_fields(data, control)?);
        let mut features = Self { mapper, plain, tables, lists, given: Vec::new() };
        let keys = Keys::of_fields(data, constraints, control)?;
        if keys.is_empty() && features.lists.is_empty() {
            return Ok(features);
        }
        features.fit_statistics(keys, (data, response), params, control)?;
        let mapper = &features.mapper;
        let width = mapper.width() - mapper.bins.width();
        if let Some(given) = given.filter(|_| width > 0) {
            let mut codes = vec![0; width * given.rows()];
            given.for_each_block(|first, block| {
                let mut put =
                    |row: usize, at: usize, code| codes[(first + row) * width + at] = code;
                mapper.for_each_statistic(&block.features, 0..block.rows(), &mut put);
                control.check()
            })?;
            features.given = codes;
        }
        Ok(features)
    }

    /// Adds the statistics of the lists, of the single columns' keys, and of the best pairs of those.
    fn fit_statistics(
        &mut self,
        keys: Vec<Keys>,
        (data, response): (&Dataset<'_>, &Response<'_>),
        params: &BoostParams,
        control: &Control<'_>,
    ) -> Result<()> {
        let (max_bins, seed) = (params.max_bins, params.random_state);
        let (folds, lists) = (&inner_folds(data.groups(control)?, &[], seed), self.lists.len());
        let add_tables = |features: &mut Self, keys: Vec<Keys>| -> Result<()> {
            let width = (features.tables.len() + keys.len() + lists) * (response.len() + 1);
            check_memory("the target statistics", 3.0 * width as f64 * data.rows() as f64)?;
            let fit = |keys| {
                control.check().map(|()| KeyStatistics::fit(keys, response, folds, max_bins))
            };
            for (statistics, table) in parallel::try_map(keys, fit)? {
                features.tables.push(statistics);
                features.mapper.tables.push(table);
            }
            Ok(())
        };
        let (categories, others): (Vec<_>, Vec<_>) =
            keys.into_iter().partition(Keys::needs_statistics);
        add_tables(self, categories)?;
        let fit = |items: &Items| items.fit(response, folds, max_bins, control);
        self.mapper.scores = parallel::try_map(&self.lists, fit)?.concat();
        let singles = Vec::from_iter(self.tables.iter().map(KeyStatistics::keys).chain(&others));
        if singles.len() < 2 {
            return Ok(());
        }
        let matrix = self.matrix((data, &|| response.clone()), &[], seed, control)?;
        let pairs = pairs::choose(&singles, &matrix, response, folds, control)?;
        add_tables(self, pairs)
    }

    pub(super) fn mapper(&self) -> &FeatureMapper {
        &self.mapper
    }

    /// The codes of all rows for a member, such that none depends on the targets of `held_out`.
    pub(super) fn matrix<'a>(
        &self,
        (data, response): (&Dataset<'_>, &dyn Fn() -> Response<'a>),
        held_out: &[u32],
        seed: u64,
        control: &Control<'_>,
    ) -> Result<CodeMatrix> {
        if self.mapper.only_bins().is_some() {
            return Ok(CodeMatrix::new(vec![self.plain.clone()]));
        }
        let (folds, rows) = (inner_folds(data.groups(control)?, held_out, seed), data.rows());
        let response = &response();
        let encode =
            |table: &KeyStatistics| control.check().map(|()| table.encode(response, &folds));
        let mut parts = parallel::try_map(&self.tables, encode)?;
        for (items, scores) in self.lists.iter().zip(self.mapper.scores.chunks(response.len())) {
            parts.push(items.encode(scores, response, &folds, control)?);
        }
        let columns = Vec::from_iter(parts.iter().flat_map(|part| part.chunks(rows)));
        let of_scores = self.mapper.scores.iter().map(|score| &score.edges);
        let edges = self.tables.iter().flat_map(KeyStatistics::edges).chain(of_scores);
        let shape = |edges: &Edges| FeatureShape {
            bins: edges.as_slice().len() + 1,
            default: 0,
            density: 1.0,
        };
        let (width, given_rows) = (columns.len(), self.given.len() / columns.len());
        let mut builder = CodeGroupBuilder::new(edges.map(shape).collect(), rows + given_rows)?;
        let transpose = |rows: Range<usize>, out: &mut [u8]| {
            for (at, column) in columns.iter().enumerate() {
                let slots = out[at..].iter_mut().step_by(width);
                slots.zip(&column[rows.clone()]).for_each(|(slot, &code)| *slot = code);
            }
        };
        builder.add_rows(rows, &transpose, control)?;
        let copy = |rows: Range<usize>, out: &mut [u8]| {
            out.copy_from_slice(&self.given[rows.start * width..rows.end * width]);
        };
        builder.add_rows(given_rows, &copy, control)?;
        Ok(CodeMatrix::new(vec![self.plain.clone(), Arc::new(builder.finish())]))
    }

    /// The mapper of a bag whose members have these held-out rows and seeds, and for each member the
    /// new indices of its features.
    pub(super) fn mapper_of_members<'a>(
        &self,
        (data, response): (&Dataset<'_>, &dyn Fn() -> Response<'a>),
        members: &[(&[u32], u64)],
        control: &Control<'_>,
    ) -> Result<(FeatureMapper, Vec<Vec<u32>>)> {
        let FeatureMapper { bins, tables, scores } = &self.mapper;
        let mut mapper =
            FeatureMapper { bins: bins.clone(), tables: Vec::new(), scores: scores.clone() };
        if !tables.is_empty() {
            let (groups, response) = (data.groups(control)?, response());
            let folds =
                Vec::from_iter(members.iter().map(|&(rows, seed)| inner_folds(groups, rows, seed)));
            mapper.tables =
                parallel::try_map(self.tables.iter().zip(tables), |(statistics, table)| {
                    control.check().map(|()| statistics.table_of_members(table, &response, &folds))
                })?;
        }
        let indices = |member: usize| {
            let (mut indices, mut next) = (Vec::from_iter(0..bins.width()), bins.width());
            for (shared, own) in tables.iter().zip(&mapper.tables) {
                let earlier =
                    if own.width > shared.width { member * (shared.width - 1) } else { 0 };
                indices.push(next);
                indices.extend(next + earlier + 1..next + earlier + shared.width);
                next += own.width;
            }
            indices.into_iter().chain(next..next + scores.len()).map(|at| at as u32).collect()
        };
        let indices = (0..members.len()).map(indices).collect();
        Ok((mapper, indices))
    }

    /// Each feature's sign, or nothing if no field has one.
    pub(super) fn monotone(&self, constraints: &[Constraint]) -> Vec<i8> {
        let sign = |feature| match constraints[self.mapper.sources(feature).0] {
            Constraint::Sign(sign) => sign,
            _ => 0,
        };
        let signs: Vec<i8> = (0..self.mapper.width()).map(sign).collect();
        if signs.iter().all(|&sign| sign == 0) { Vec::new() } else { signs }
    }
}
