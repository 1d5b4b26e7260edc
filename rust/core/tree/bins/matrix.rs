//! The training codes, shared by all trees: columns stored densely, sparsely, or as windows.

use std::sync::Arc;

use rayon::prelude::*;

use super::sparse::SparseCodes;
use super::{Bins, Scale};
use crate::kernels::bytes::{large_zeros, transpose};

/// Some columns of a [`Binned`], stored in one way.
#[derive(Debug)]
pub(crate) enum Part {
    /// Column-major codes, and perhaps the same row-major: deep in a tree a node's few rows stay
    /// in the cache if each is contiguous.
    Dense {
        columns: Vec<u8>,
        mirror: Vec<u8>,
    },
    Sparse(SparseCodes),
    /// Column `c` of row `r` is `cells[starts[r] + offsets[c]]`.
    Windows {
        cells: Arc<Vec<u8>>,
        starts: Arc<Vec<u32>>,
        offsets: Vec<u32>,
    },
}

impl Part {
    /// `mirrored` allows a row-major copy, which is made where it pays and is of modest size.
    pub(crate) fn dense(rows: usize, columns: Vec<u8>, mirrored: bool) -> Self {
        const TILE: usize = 64;
        let width = columns.len() / rows.max(1);
        let mut mirror = Vec::new();
        if mirrored && width >= 48 && (1 << 19..=1 << 28).contains(&columns.len()) {
            mirror = large_zeros(columns.len());
            mirror.par_chunks_mut(TILE * width).enumerate().for_each(|(tile, out)| {
                transpose(
                    &columns[tile * TILE..],
                    rows,
                    &mut out.chunks_mut(width).collect::<Vec<_>>(),
                );
            });
        }
        Self::Dense { columns, mirror }
    }
}

/// Where a feature is stored.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub(crate) part: u32,
    pub(crate) column: u32,
    pub(crate) scale: Scale,
}

/// A matrix of codes, with a column for each feature.
#[derive(Clone, Debug)]
pub(crate) struct Binned {
    rows: usize,
    pub(crate) parts: Vec<Arc<Part>>,
    /// For each part, the feature that each of its columns is.
    pub(crate) members: Vec<Vec<u32>>,
    pub(crate) places: Vec<Place>,
}

impl Binned {
    /// `features` gives each one's part and scale. A part's columns are its features, in order.
    pub(crate) fn new(
        rows: usize,
        parts: Vec<Arc<Part>>,
        features: impl Iterator<Item = (u32, Scale)>,
    ) -> Self {
        let mut members = vec![Vec::new(); parts.len()];
        let place = |(feature, (part, scale))| {
            let members: &mut Vec<u32> = &mut members[part as usize];
            members.push(feature as u32);
            Place { part, column: members.len() as u32 - 1, scale }
        };
        let places = features.enumerate().map(place).collect();
        Self { rows, parts, members, places }
    }

    pub(crate) fn from_codes(bins: &Bins, rows: usize, column_major: Vec<u8>) -> Self {
        assert_eq!(column_major.len(), rows * bins.width());
        let part = Arc::new(Part::dense(rows, column_major, true));
        Self::new(rows, vec![part], bins.features.iter().map(|f| (0, f.scale.clone())))
    }

    /// Windows read in place: feature `f` of row `r` is `cells[starts[r] + offsets[f]]`, a code of
    /// feature `channels[f]` of `bins`.
    pub(crate) fn windows(
        bins: &Bins,
        channels: &[u32],
        cells: Arc<Vec<u8>>,
        starts: Vec<u32>,
        offsets: Vec<u32>,
    ) -> Self {
        assert_eq!(channels.len(), offsets.len());
        let rows = starts.len();
        let part = Arc::new(Part::Windows { cells, starts: Arc::new(starts), offsets });
        let scales = channels.iter().map(|&c| (0, bins.features[c as usize].scale.clone()));
        Self::new(rows, vec![part], scales)
    }

    pub(crate) fn rows(&self) -> usize {
        self.rows
    }

    pub(crate) fn width(&self) -> usize {
        self.places.len()
    }

    /// A typical raw value for each code; empty for categories.
    pub(crate) fn centres(&self, feature: usize) -> &[f64] {
        &self.places[feature].scale.centres
    }

    /// A copy of some features, given in ascending order.
    pub(crate) fn select(&self, features: &[u32]) -> Self {
        let places = || features.iter().map(|&feature| &self.places[feature as usize]);
        let part = |(index, part): (usize, &Arc<Part>)| {
            let kept = places().filter(|place| place.part as usize == index);
            let kept: Vec<_> = kept.map(|place| place.column as usize).collect();
            Arc::new(match &**part {
                Part::Dense { columns, mirror } => {
                    let kept = kept.iter().map(|c| &columns[c * self.rows..][..self.rows]);
                    Part::dense(self.rows, kept.collect::<Vec<_>>().concat(), !mirror.is_empty())
                }
                Part::Sparse(sparse) => Part::Sparse(sparse.select(&kept)),
                Part::Windows { cells, starts, offsets } => Part::Windows {
                    cells: cells.clone(),
                    starts: starts.clone(),
                    offsets: kept.iter().map(|&column| offsets[column]).collect(),
                },
            })
        };
        let parts = self.parts.iter().enumerate().map(part).collect();
        Self::new(self.rows, parts, places().map(|place| (place.part, place.scale.clone())))
    }

    /// These features, then those of `right`. No code is copied.
    pub(crate) fn join(&self, right: &Self) -> Self {
        assert_eq!(self.rows, right.rows);
        let shift = self.parts.len() as u32;
        let ours = self.places.iter().map(|place| (place.part, place.scale.clone()));
        let theirs = right.places.iter().map(|place| (place.part + shift, place.scale.clone()));
        Self::new(self.rows, [&self.parts[..], &right.parts].concat(), ours.chain(theirs))
    }

    /// Every row's code for one feature.
    pub(crate) fn column(&self, feature: usize, out: &mut [u8]) {
        let place = &self.places[feature];
        let column = place.column as usize;
        match &*self.parts[place.part as usize] {
            Part::Dense { columns, .. } => {
                out.copy_from_slice(&columns[column * self.rows..][..self.rows]);
            }
            Part::Sparse(sparse) => {
                out.fill(sparse.blank[column]);
                let (rows, codes) = sparse.column(column);
                rows.iter().zip(codes).for_each(|(&row, &code)| out[row as usize] = code);
            }
            Part::Windows { cells, starts, offsets } => {
                let cells = &cells[offsets[column] as usize..];
                out.iter_mut().zip(&**starts).for_each(|(out, &at)| *out = cells[at as usize]);
            }
        }
    }

    /// Some rows, row-major.
    pub(crate) fn copy_rows(&self, rows: &[u32], out: &mut [u8]) {
        let width = self.width().max(1);
        for (part, members) in self.parts.iter().zip(&self.members) {
            let put = |out: &mut [u8], codes: &[u8]| match members[..] {
                [first, .., last] if (last - first) as usize + 1 == codes.len() => {
                    out[first as usize..=last as usize].copy_from_slice(codes);
                }
                _ => members.iter().zip(codes).for_each(|(&f, &code)| out[f as usize] = code),
            };
            if let Part::Dense { columns, mirror } = &**part
                && mirror.is_empty()
            {
                for (column, &feature) in columns.chunks_exact(self.rows).zip(members) {
                    for (out, &row) in out.chunks_exact_mut(width).zip(rows) {
                        out[feature as usize] = column[row as usize];
                    }
                }
                continue;
            }
            for (out, &row) in out.chunks_exact_mut(width).zip(rows) {
                match &**part {
                    Part::Dense { mirror, .. } => {
                        put(out, &mirror[row as usize * members.len()..][..members.len()]);
                    }
                    Part::Sparse(sparse) => {
                        put(out, &sparse.blank);
                        for &entry in sparse.row(row as usize) {
                            out[members[entry as usize >> 8] as usize] = entry as u8;
                        }
                    }
                    Part::Windows { cells, starts, offsets } => {
                        let cells = &cells[starts[row as usize] as usize..];
                        for (&feature, &offset) in members.iter().zip(offsets) {
                            out[feature as usize] = cells[offset as usize];
                        }
                    }
                }
            }
        }
    }
}
