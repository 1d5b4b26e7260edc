//! The binned training matrix, which all trees share. Its columns are stored in groups: dense,
//! sparse, or as sliding windows.

use std::sync::Arc;

use super::sparse::SparseCodes;
use super::{BinInfo, BinMapper, ENCODING_FOLDS};
use crate::kernels::bytes::{large_zeros, transpose};
use crate::parallel;

/// The columns of a [`BinnedMatrix`] that share one storage format.
#[derive(Debug)]
pub(crate) enum ColumnGroup {
    /// Column-major codes, and optionally a row-major copy: deep in a tree, a node's few rows stay
    /// in the cache if each row is contiguous.
    Dense {
        columns: Vec<u8>,
        row_major: Vec<u8>,
    },
    Sparse(SparseCodes),
    /// Column `c` of row `r` is `cells[starts[r] + offsets[c]]`.
    Windows {
        cells: Arc<Vec<u8>>,
        starts: Arc<Vec<u32>>,
        offsets: Vec<u32>,
    },
}

impl ColumnGroup {
    /// A dense group. If `with_row_major`, a row-major copy is made when the matrix is wide and
    /// large enough to gain by it, and takes at most 256 MiB.
    pub(crate) fn dense(rows: usize, columns: Vec<u8>, with_row_major: bool) -> Self {
        const TILE: usize = 64;
        let width = columns.len() / rows.max(1);
        let mut row_major = Vec::new();
        if with_row_major && width >= 48 && (1 << 19..=1 << 28).contains(&columns.len()) {
            row_major = large_zeros(columns.len());
            parallel::for_each(row_major.chunks_mut(TILE * width).enumerate(), |(tile, out)| {
                transpose(
                    &columns[tile * TILE..],
                    rows,
                    &mut out.chunks_mut(width).collect::<Vec<_>>(),
                );
            });
        }
        Self::Dense { columns, row_major }
    }
}

/// A feature's group, its column in that group, and the description of its bins.
#[derive(Clone, Debug)]
pub(crate) struct FeatureLocation {
    pub(crate) group: u32,
    pub(crate) column: u32,
    pub(crate) info: BinInfo,
}

/// A matrix of codes, with a column for each feature.
#[derive(Clone, Debug)]
pub(crate) struct BinnedMatrix {
    rows: usize,
    pub(crate) groups: Vec<Arc<ColumnGroup>>,
    /// For each group, the feature index of each of its columns.
    pub(crate) group_features: Vec<Vec<u32>>,
    pub(crate) locations: Vec<FeatureLocation>,
}

impl BinnedMatrix {
    /// `features` gives each feature's group and bins. A group's columns are its features, in
    /// order.
    pub(crate) fn new(
        rows: usize,
        groups: Vec<Arc<ColumnGroup>>,
        features: impl Iterator<Item = (u32, BinInfo)>,
    ) -> Self {
        let mut group_features = vec![Vec::new(); groups.len()];
        let location = |(feature, (group, info))| {
            let group_features: &mut Vec<u32> = &mut group_features[group as usize];
            group_features.push(feature as u32);
            FeatureLocation { group, column: group_features.len() as u32 - 1, info }
        };
        let locations = features.enumerate().map(location).collect();
        Self { rows, groups, group_features, locations }
    }

    pub(crate) fn from_codes(bins: &BinMapper, rows: usize, column_major: Vec<u8>) -> Self {
        assert_eq!(column_major.len(), rows * bins.width());
        let group = Arc::new(ColumnGroup::dense(rows, column_major, true));
        Self::new(rows, vec![group], bins.features.iter().map(|f| (0, f.info.clone())))
    }

    /// Windows read in place: feature `f` of row `r` is `cells[starts[r] + offsets[f]]`, a code of
    /// feature `channels[f]` of `bins`.
    pub(crate) fn windows(
        bins: &BinMapper,
        channels: &[u32],
        cells: Arc<Vec<u8>>,
        starts: Vec<u32>,
        offsets: Vec<u32>,
    ) -> Self {
        assert_eq!(channels.len(), offsets.len());
        let rows = starts.len();
        let group = Arc::new(ColumnGroup::Windows { cells, starts: Arc::new(starts), offsets });
        let infos = channels.iter().map(|&c| (0, bins.features[c as usize].info.clone()));
        Self::new(rows, vec![group], infos)
    }

    pub(crate) fn rows(&self) -> usize {
        self.rows
    }

    pub(crate) fn width(&self) -> usize {
        self.locations.len()
    }

    pub(crate) fn has_sparse(&self) -> bool {
        self.groups.iter().any(|group| matches!(**group, ColumnGroup::Sparse(_)))
    }

    /// A typical raw value for each code; empty for categories.
    pub(crate) fn centres(&self, feature: usize) -> &[f64] {
        &self.locations[feature].info.centres
    }

    /// A copy of some features, given in ascending order.
    pub(crate) fn select(&self, features: &[u32]) -> Self {
        let locations = || features.iter().map(|&feature| &self.locations[feature as usize]);
        let group = |(index, group): (usize, &Arc<ColumnGroup>)| {
            let kept = locations().filter(|location| location.group as usize == index);
            let kept: Vec<_> = kept.map(|location| location.column as usize).collect();
            Arc::new(match &**group {
                ColumnGroup::Dense { columns, row_major } => {
                    let kept = kept.iter().map(|c| &columns[c * self.rows..][..self.rows]);
                    ColumnGroup::dense(
                        self.rows,
                        kept.collect::<Vec<_>>().concat(),
                        !row_major.is_empty(),
                    )
                }
                ColumnGroup::Sparse(sparse) => ColumnGroup::Sparse(sparse.select(&kept)),
                ColumnGroup::Windows { cells, starts, offsets } => ColumnGroup::Windows {
                    cells: cells.clone(),
                    starts: starts.clone(),
                    offsets: kept.iter().map(|&column| offsets[column]).collect(),
                },
            })
        };
        let groups = self.groups.iter().enumerate().map(group).collect();
        Self::new(
            self.rows,
            groups,
            locations().map(|location| (location.group, location.info.clone())),
        )
    }

    /// Concatenates the features of `self` and `right`. No code is copied.
    pub(crate) fn join(&self, right: &Self) -> Self {
        assert_eq!(self.rows, right.rows);
        let shift = self.groups.len() as u32;
        let ours = self.locations.iter().map(|location| (location.group, location.info.clone()));
        let theirs =
            right.locations.iter().map(|location| (location.group + shift, location.info.clone()));
        Self::new(self.rows, [&self.groups[..], &right.groups].concat(), ours.chain(theirs))
    }

    /// The target-encoded features.
    pub(crate) fn encoded_features(&self) -> impl Iterator<Item = usize> {
        (0..self.width()).filter(|&feature| self.locations[feature].info.encoding.is_some())
    }

    /// This matrix with its target encodings computed anew, given each row's fold. No code depends
    /// on the target of a row whose fold is [`ENCODING_FOLDS`]. Other features are shared.
    pub(crate) fn reencoded(&self, folds: &[u8]) -> Self {
        let features: Vec<u32> = self.encoded_features().map(|feature| feature as u32).collect();
        let used = folds.iter().filter(|&&fold| fold < ENCODING_FOLDS).count().max(1);
        let share = used as f64 / self.rows as f64;
        let (mut matrix, mut columns) = (self.clone(), vec![0; features.len() * self.rows]);
        for ((column, &feature), codes) in (0..).zip(&features).zip(columns.chunks_mut(self.rows)) {
            self.column(feature as usize, codes);
            let location = &mut matrix.locations[feature as usize];
            location.info.encoding.iter().for_each(|encoding| encoding.encode(folds, share, codes));
            (location.group, location.column) = (self.groups.len() as u32, column);
        }
        // The new group is read last, so it also hides the former columns from `copy_rows`.
        matrix.groups.push(Arc::new(ColumnGroup::dense(self.rows, columns, false)));
        matrix.group_features.push(features);
        matrix
    }

    /// Writes one feature's code for every row.
    pub(crate) fn column(&self, feature: usize, out: &mut [u8]) {
        let location = &self.locations[feature];
        let column = location.column as usize;
        match &*self.groups[location.group as usize] {
            ColumnGroup::Dense { columns, .. } => {
                out.copy_from_slice(&columns[column * self.rows..][..self.rows]);
            }
            ColumnGroup::Sparse(sparse) => {
                out.fill(sparse.default_codes[column]);
                let (rows, codes) = sparse.column(column);
                rows.iter().zip(codes).for_each(|(&row, &code)| out[row as usize] = code);
            }
            ColumnGroup::Windows { cells, starts, offsets } => {
                let cells = &cells[offsets[column] as usize..];
                out.iter_mut().zip(&**starts).for_each(|(out, &at)| *out = cells[at as usize]);
            }
        }
    }

    /// Copies `rows` to `out`, row-major.
    pub(crate) fn copy_rows(&self, rows: &[u32], out: &mut [u8]) {
        let width = self.width().max(1);
        for (group, group_features) in self.groups.iter().zip(&self.group_features) {
            let put = |out: &mut [u8], codes: &[u8]| match group_features[..] {
                [first, .., last] if (last - first) as usize + 1 == codes.len() => {
                    out[first as usize..=last as usize].copy_from_slice(codes);
                }
                _ => {
                    group_features.iter().zip(codes).for_each(|(&f, &code)| out[f as usize] = code)
                }
            };
            if let ColumnGroup::Dense { columns, row_major } = &**group
                && row_major.is_empty()
            {
                for (column, &feature) in columns.chunks_exact(self.rows).zip(group_features) {
                    for (out, &row) in out.chunks_exact_mut(width).zip(rows) {
                        out[feature as usize] = column[row as usize];
                    }
                }
                continue;
            }
            for (out, &row) in out.chunks_exact_mut(width).zip(rows) {
                match &**group {
                    ColumnGroup::Dense { row_major, .. } => {
                        put(
                            out,
                            &row_major[row as usize * group_features.len()..]
                                [..group_features.len()],
                        );
                    }
                    ColumnGroup::Sparse(sparse) => {
                        put(out, &sparse.default_codes);
                        for &entry in sparse.row(row as usize) {
                            out[group_features[entry as usize >> 8] as usize] = entry as u8;
                        }
                    }
                    ColumnGroup::Windows { cells, starts, offsets } => {
                        let cells = &cells[starts[row as usize] as usize..];
                        for (&feature, &offset) in group_features.iter().zip(offsets) {
                            out[feature as usize] = cells[offset as usize];
                        }
                    }
                }
            }
        }
    }
}
