//! Bins a dataset: chooses its features and their storage, and computes the training codes.

use std::sync::Arc;

use super::categorical::{self, most_frequent};
use super::target_encoding::{TargetEncoder, TargetEncoding, is_encoded};
use super::{
    BinMapper, BinRule, BinnedMatrix, ColumnGroup, Feature, MAX_BINS, SparseCodes, numeric,
};
use crate::data::{Cells, ColumnKind, Dataset, Features, span, with_cells};
use crate::kernels::bytes::{large_zeros, transpose};
use crate::limits::check_memory;
use crate::tree::MAX_FEATURES;
use crate::{Control, Result, parallel};

/// A column is stored densely if at least one row in this many is non-zero. A sparse entry takes
/// nine bytes, so a byte for each row is then smaller, and faster to read.
pub(super) const DENSE_ONE_IN: u64 = 8;

impl BinMapper {
    /// Bins a dataset of any form. `seed` assigns rows to the folds of target encoding.
    pub(crate) fn fit(
        data: &Dataset,
        seed: u64,
        control: &Control,
    ) -> Result<(Self, BinnedMatrix)> {
        if let Some(dense) = data.dense() {
            return with_cells!(dense, values => Self::fit_matrix(values, dense.columns, control));
        }
        if data.encoder().is_sparse() {
            let slots = most_frequent(data.counts(0), MAX_FEATURES);
            let bins = Self::new(numeric::fit_sparse(data, &slots, &|_| MAX_BINS, control)?);
            let is_sparse =
                |f: &Feature| data.counts(0)[f.source as usize] * DENSE_ONE_IN < data.rows() as u64;
            let binned = bins.bin_dataset(data, &is_sparse, (Vec::new(), &[]), control)?;
            return Ok((bins, binned));
        }
        let mut numeric = numeric::fit_table(data, MAX_BINS, control)?.into_iter();
        let (mut features, mut encodings, mut encoder) = (Vec::new(), Vec::new(), None);
        for (index, field) in data.encoder().fields().iter().enumerate() {
            match field.kind {
                ColumnKind::Category => {
                    features.push(categorical::category_feature(data, index));
                    if is_encoded(data, index) {
                        let encoder = match &mut encoder {
                            Some(encoder) => encoder,
                            none => none.insert(TargetEncoder::new(data, seed, control)?),
                        };
                        for (feature, encoding) in encoder.fit(index, control)? {
                            encodings.push((features.len(), encoding));
                            features.push(feature);
                        }
                    }
                }
                ColumnKind::List => {
                    features.extend(categorical::item_features(data, index, control)?)
                }
                _ => features.extend(numeric.next()),
            }
        }
        let bins = Self::new(features);
        let folds = encoder.map_or(Vec::new(), |encoder| encoder.folds);
        let is_sparse = |feature: &Feature| matches!(feature.rule, BinRule::Item(_));
        let binned = bins.bin_dataset(data, &is_sparse, (encodings, &folds), control)?;
        Ok((bins, binned))
    }

    fn fit_matrix<T: Copy + Into<f64> + Sync>(
        values: &[T],
        columns: usize,
        control: &Control,
    ) -> Result<(Self, BinnedMatrix)> {
        let bins = Self::new(numeric::fit_matrix(values, columns, MAX_BINS, control)?);
        let rows = values.len() / columns;
        check_memory("the binned data", values.len() as f64)?;
        let mut codes = large_zeros(values.len());
        // Each task fills one band of rows in every column.
        let band = rows.div_ceil(4 * rayon::current_num_threads()).next_multiple_of(64);
        let mut bands: Vec<Vec<_>> = (0..rows.div_ceil(band)).map(|_| Vec::new()).collect();
        for column in codes.chunks_mut(rows) {
            bands.iter_mut().zip(column.chunks_mut(band)).for_each(|(all, part)| all.push(part));
        }
        let bands = bands.iter_mut().zip(values.chunks(band * columns));
        parallel::try_for_each(bands, |(rest, values)| {
            let mut tile = vec![0; band.min(256) * columns];
            for values in values.chunks(tile.len()) {
                bins.encode_numbers(values, columns, columns, &mut tile);
                let next =
                    rest.iter_mut().filter_map(|part| part.split_off_mut(..values.len() / columns));
                transpose(&tile, columns, &mut next.collect::<Vec<_>>());
                control.check()?;
            }
            Ok(())
        })?;
        let binned = BinnedMatrix::from_codes(&bins, rows, codes);
        Ok((bins, binned))
    }

    /// Computes the codes of all rows. The features in `encodings` get out-of-fold codes.
    fn bin_dataset(
        &self,
        data: &Dataset,
        is_sparse: &dyn Fn(&Feature) -> bool,
        (encodings, folds): (Vec<(usize, TargetEncoding)>, &[u8]),
        control: &Control,
    ) -> Result<BinnedMatrix> {
        let rows = data.rows();
        let (sparse, dense): (Vec<_>, Vec<_>) =
            (0..self.width()).partition(|&feature| is_sparse(&self.features[feature]));
        // For each feature, whether it is sparse, and its column in that group.
        let mut locations = vec![(false, 0); self.width()];
        dense.iter().enumerate().for_each(|(column, &f)| locations[f] = (false, column));
        sparse.iter().enumerate().for_each(|(column, &f)| locations[f] = (true, column));
        let stored: u64 = sparse.iter().map(|&f| self.stored_entries(data, f)).sum();
        check_memory("the binned data", rows as f64 * dense.len() as f64 + 9.0 * stored as f64)?;

        let mut codes = large_zeros(rows * dense.len());
        codes
            .chunks_mut(rows)
            .zip(&dense)
            .for_each(|(column, &f)| column.fill(self.default_codes[f]));
        let (mut row_starts, mut entries) = (vec![0], Vec::with_capacity(stored as usize));
        data.for_each_block(|first, block| {
            if let Features::Columns(fields) = &block.features {
                parallel::for_each(codes.chunks_mut(rows).zip(&dense), |(column, &index)| {
                    let (feature, out) = (&self.features[index], &mut column[first..]);
                    let cells = &fields[feature.source as usize];
                    feature.encode(cells, 0..block.rows(), out.iter_mut());
                });
                if sparse.is_empty() {
                    return control.check();
                }
            }
            for row in 0..block.rows() {
                self.for_each_entry(&block.features, row, |feature, code| {
                    match locations[feature] {
                        (false, column) => codes[column * rows + first + row] = code,
                        (true, _) if code == self.default_codes[feature] => {}
                        (true, column) => entries.push((column as u32) << 8 | u32::from(code)),
                    }
                });
                row_starts.push(entries.len());
            }
            control.check()
        })?;

        let mut infos: Vec<_> = self.features.iter().map(|feature| feature.info.clone()).collect();
        for (feature, encoding) in encodings {
            encoding.encode(folds, 1.0, &mut codes[locations[feature].1 * rows..][..rows]);
            infos[feature].encoding = Some(Arc::new(encoding));
            control.check()?;
        }

        // No row-major copy for a streamed table, so that it takes only a byte for each cell.
        let with_row_major = !data.is_spilled() && !data.encoder().is_sparse();
        let mut groups = vec![Arc::new(ColumnGroup::dense(rows, codes, with_row_major))];
        if !sparse.is_empty() {
            let default_codes = sparse.iter().map(|&feature| self.default_codes[feature]).collect();
            groups.push(Arc::new(ColumnGroup::Sparse(SparseCodes::new(
                default_codes,
                row_starts,
                entries,
            ))));
        }
        Ok(BinnedMatrix::new(rows, groups, locations.iter().map(|at| at.0.into()).zip(infos)))
    }

    /// The number of rows that have an entry for a sparse feature.
    fn stored_entries(&self, data: &Dataset, feature: usize) -> u64 {
        match self.features[feature].rule {
            BinRule::Item(item) => data.counts(self.source(feature))[item as usize],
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
