//! Decides a dataset's features and how each is stored, and fills in their codes.

use std::sync::Arc;

use rayon::prelude::*;

use super::categorical::{self, MeanTarget, most_frequent};
use super::{Binned, Bins, Feature, Part, Rule, SparseCodes, numeric};
use crate::data::{Cells, ColumnKind, Dataset, Features, span, with_cells};
use crate::kernels::bytes::{large_zeros, transpose};
use crate::limits::check_memory;
use crate::tree::MAX_FEATURES;
use crate::{Control, Result};

/// A sparse entry takes nine bytes, so a column that fills more than one row in this many is
/// smaller, and quicker to read, as a byte for each row.
const DENSE_FROM: u64 = 8;

impl Bins {
    /// Bins a dataset of any form. `seed` deals the folds of the categories' mean targets.
    pub(crate) fn fit(data: &Dataset, seed: u64, control: &Control) -> Result<(Self, Binned)> {
        if let Some(dense) = data.dense() {
            return with_cells!(dense, values => Self::fit_matrix(values, dense.columns, control));
        }
        if data.encoder().is_sparse() {
            let slots = most_frequent(data.counts(0), MAX_FEATURES);
            let bins = Self::new(numeric::of_sparse(data, &slots, control)?);
            let is_sparse =
                |f: &Feature| data.counts(0)[f.source as usize] * DENSE_FROM < data.rows() as u64;
            let binned = bins.fill(data, is_sparse, &[], control)?;
            return Ok((bins, binned));
        }
        let mut numeric = numeric::of_table(data, control)?.into_iter();
        let (mut features, mut means) = (Vec::new(), Vec::new());
        for (index, field) in data.encoder().fields().iter().enumerate() {
            match field.kind {
                ColumnKind::Category => {
                    features.push(categorical::frequent(data, index));
                    for mean in MeanTarget::fit(data, index, seed, control)? {
                        features.push(mean.feature.clone());
                        means.push((features.len() - 1, mean));
                    }
                }
                ColumnKind::List => features.extend(categorical::items(data, index)),
                _ => features.extend(numeric.next()),
            }
        }
        let bins = Self::new(features);
        let binned = bins.fill(data, |f| matches!(f.rule, Rule::Item(_)), &means, control)?;
        Ok((bins, binned))
    }

    fn fit_matrix<T: Copy + Into<f64> + Sync>(
        values: &[T],
        columns: usize,
        control: &Control,
    ) -> Result<(Self, Binned)> {
        let bins = Self::new(numeric::of_matrix(values, columns, control)?);
        let rows = values.len() / columns;
        check_memory("the binned data", values.len() as f64)?;
        let mut codes = large_zeros(values.len());
        // Each task fills one band of rows in every column.
        let band = rows.div_ceil(4 * rayon::current_num_threads()).next_multiple_of(64);
        let mut bands: Vec<Vec<_>> = (0..rows.div_ceil(band)).map(|_| Vec::new()).collect();
        for column in codes.chunks_mut(rows) {
            bands.iter_mut().zip(column.chunks_mut(band)).for_each(|(all, part)| all.push(part));
        }
        bands.par_iter_mut().zip(values.par_chunks(band * columns)).try_for_each(
            |(rest, values)| {
                let mut tile = vec![0; band.min(256) * columns];
                for values in values.chunks(tile.len()) {
                    bins.encode_numbers(values, columns, columns, &mut tile);
                    let next = rest
                        .iter_mut()
                        .filter_map(|part| part.split_off_mut(..values.len() / columns));
                    transpose(&tile, columns, &mut next.collect::<Vec<_>>());
                    control.check()?;
                }
                Ok(())
            },
        )?;
        let binned = Binned::from_codes(&bins, rows, codes);
        Ok((bins, binned))
    }

    /// The codes of all rows. `means` are the features whose training codes are held out.
    fn fill(
        &self,
        data: &Dataset,
        is_sparse: impl Fn(&Feature) -> bool,
        means: &[(usize, MeanTarget)],
        control: &Control,
    ) -> Result<Binned> {
        let rows = data.rows();
        let (sparse, dense): (Vec<_>, Vec<_>) =
            (0..self.width()).partition(|&feature| is_sparse(&self.features[feature]));
        // For each feature, whether it is sparse, and its column in that part.
        let mut places = vec![(false, 0); self.width()];
        dense.iter().enumerate().for_each(|(column, &f)| places[f] = (false, column));
        sparse.iter().enumerate().for_each(|(column, &f)| places[f] = (true, column));
        let listed: u64 = sparse.iter().map(|&f| self.listed_rows(data, f)).sum();
        check_memory("the binned data", rows as f64 * dense.len() as f64 + 9.0 * listed as f64)?;

        let mut codes = large_zeros(rows * dense.len());
        codes.chunks_mut(rows).zip(&dense).for_each(|(column, &f)| column.fill(self.blank[f]));
        let (mut row_starts, mut entries) = (vec![0], Vec::with_capacity(listed as usize));
        data.for_each_block(|first, block| {
            if let Features::Columns(fields) = &block.features {
                codes.par_chunks_mut(rows).zip(&dense).for_each(|(column, &index)| {
                    let (feature, out) = (&self.features[index], &mut column[first..]);
                    let cells = &fields[feature.source as usize];
                    feature.encode(cells, 0..block.rows(), out.iter_mut());
                    if let Some((_, mean)) = means.iter().find(|(feature, _)| *feature == index) {
                        mean.hold_out(first, cells.codes(), out);
                    }
                });
                if sparse.is_empty() {
                    return control.check();
                }
            }
            for row in 0..block.rows() {
                self.for_each_entry(&block.features, row, |feature, code| match places[feature] {
                    (false, column) => codes[column * rows + first + row] = code,
                    (true, _) if code == self.blank[feature] => {}
                    (true, column) => entries.push((column as u32) << 8 | u32::from(code)),
                });
                row_starts.push(entries.len());
            }
            control.check()
        })?;

        // A streamed table stays at a byte for each cell.
        let mirrored = !data.is_spilled() && !data.encoder().is_sparse();
        let mut parts = vec![Arc::new(Part::dense(rows, codes, mirrored))];
        if !sparse.is_empty() {
            let blank = sparse.iter().map(|&feature| self.blank[feature]).collect();
            parts.push(Arc::new(Part::Sparse(SparseCodes::new(blank, row_starts, entries))));
        }
        let features = places.iter().zip(&self.features);
        Ok(Binned::new(rows, parts, features.map(|(at, f)| (at.0.into(), f.scale.clone()))))
    }

    /// How many rows list a sparse feature.
    fn listed_rows(&self, data: &Dataset, feature: usize) -> u64 {
        match self.features[feature].rule {
            Rule::Item(item) => data.counts(self.source(feature))[item as usize],
            _ => data.counts(0)[self.source(feature)],
        }
    }

    /// Visits the feature and the code of each non-zero value, or each list item, of a row.
    #[inline]
    fn for_each_entry(&self, features: &Features, row: usize, mut visit: impl FnMut(usize, u8)) {
        match features {
            Features::Sparse(sparse) => self.encode_sparse(sparse.row(row), visit),
            Features::Columns(fields) => {
                for (source, cells) in fields.iter().enumerate() {
                    let Cells::Lists { ends, codes } = cells else { continue };
                    let items = codes[span(ends, row)].iter();
                    items.filter_map(|&item| self.item(source, item)).for_each(|f| visit(f, 1));
                }
            }
        }
    }
}
