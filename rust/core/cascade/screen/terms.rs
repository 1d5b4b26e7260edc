//! Binned features as the columns of a linear model.
//!
//! A *term* maps each code of one feature to a number: a typical value of the bin, standardised,
//! or the indicator of one category. A missing number counts as the mean. So the path runs on a
//! byte per cell, and the model that comes of it reads the same codes as the trees.

use std::ops::Range;

use crate::cascade::targets::Targets;
use crate::kernels::double::TILE_WIDTH;
use crate::lars::{DenseDesign, Design, SparseDesign, Tiles};
use crate::limits::check_memory;
use crate::sort::sort_descending;
use crate::tree::BinnedMatrix;
use crate::{Control, Result, parallel};

/// The most frequent categories of a feature that get a term each.
const MAX_CATEGORIES: usize = 32;
/// Terms are held sparse if fewer than this share of the cells differ from their feature's mode.
const MAX_SPARSE_DENSITY: f64 = 0.1;

pub(super) type Table = [f32; 256];

pub(super) struct Term {
    pub(super) feature: u32,
    pub(super) table: Box<Table>,
    /// The standard deviation of its values.
    pub(super) std_dev: f64,
    /// The code with the most weight, and the share of the weight whose value differs from that
    /// code's.
    mode: usize,
    density: f64,
}

impl Term {
    /// Centres `values` and scales them to the standard deviation `std_dev`. `None` if constant.
    fn new(feature: u32, values: &[f64], shares: &[f64; 256], std_dev: f64) -> Option<Self> {
        let known =
            || values.iter().zip(shares).filter(|(x, share)| x.is_finite() && **share > 0.0);
        let unit = known().fold(f64::MIN_POSITIVE, |unit, (x, _)| unit.max(x.abs()));
        let total: f64 = known().map(|(_, share)| share).sum();
        let mean = known().map(|(x, share)| x / unit * share).sum::<f64>() / total;
        let deviation =
            known().map(|(x, share)| (x / unit - mean).powi(2) * share).sum::<f64>().sqrt();
        if deviation.is_nan() || deviation <= 1e-14 {
            return None;
        }
        let mut table = Box::new([0.0; 256]);
        for (entry, x) in table.iter_mut().zip(values).filter(|(_, x)| x.is_finite()) {
            *entry = (((x / unit - mean) / deviation).clamp(-1e6, 1e6) * std_dev) as f32;
        }
        let mode =
            (0..256).fold(0, |mode, code| if shares[code] > shares[mode] { code } else { mode });
        let others = table.iter().zip(shares).filter(|(value, _)| **value != table[mode]);
        let density = others.map(|(_, share)| share).sum();
        Some(Self { feature, table, std_dev, mode, density })
    }
}

pub(super) struct Terms {
    pub(super) terms: Vec<Term>,
    pub(super) sparse: bool,
}

impl Terms {
    /// The terms of each `(feature, standard deviation)`, except those that are constant on `rows`.
    pub(super) fn new(
        binned: &BinnedMatrix,
        (targets, rows): (&Targets, &[u32]),
        features: &[(u32, f64)],
        control: &Control,
    ) -> Result<Self> {
        check_memory("feature screening", 1100.0 * features.len() as f64)?;
        let total: f64 = rows.iter().map(|&row| targets.weight(row as usize)).sum();
        let of_feature = |codes: &mut Vec<u8>, &(feature, std_dev): &(u32, f64)| {
            control.check()?;
            binned.column(feature as usize, codes);
            let mut shares = [0.0; 256];
            for &row in rows {
                shares[usize::from(codes[row as usize])] += targets.weight(row as usize);
            }
            shares.iter_mut().for_each(|share| *share /= total);
            let centres = binned.centres(feature as usize);
            if !centres.is_empty() {
                let centres = &centres[..centres.len().min(255)];
                return Ok(Vec::from_iter(Term::new(feature, centres, &shares, std_dev)));
            }
            let mut present: Vec<usize> = (0..256).filter(|&code| shares[code] > 0.0).collect();
            sort_descending(&mut present, |&code| shares[code]);
            present.truncate(if present.len() == 2 { 1 } else { MAX_CATEGORIES });
            let indicator = |&code: &usize| {
                let values: [f64; 256] = std::array::from_fn(|other| f64::from(other == code));
                Term::new(feature, &values, &shares, std_dev)
            };
            Ok(present.iter().filter_map(indicator).collect())
        };
        let terms = parallel::try_map_init(features, || vec![0; binned.rows()], of_feature)?;
        let mut terms: Vec<Term> = terms.into_iter().flatten().collect();
        let density = terms.iter().map(|term| term.density).sum::<f64>() / terms.len() as f64;
        let sparse = density < MAX_SPARSE_DENSITY;
        if sparse {
            for term in &mut terms {
                let at_mode = term.table[term.mode];
                term.table.iter_mut().for_each(|value| *value -= at_mode);
            }
        }
        let bytes = if sparse { 40.0 * density } else { 1.0 };
        check_memory("feature screening", bytes * rows.len() as f64 * terms.len() as f64)?;
        Ok(Self { terms, sparse })
    }

    /// The terms' values on `rows`, each row multiplied by its entry of `roots`.
    pub(super) fn design(
        &self,
        binned: &BinnedMatrix,
        rows: &[u32],
        roots: &[f64],
        control: &Control,
    ) -> Result<Box<dyn Design + '_>> {
        let column = || vec![0; binned.rows()];
        if self.sparse {
            let non_zeros = |codes: &mut Vec<u8>, term: &Term| {
                control.check()?;
                binned.column(term.feature as usize, codes);
                let values = rows.iter().map(|&row| term.table[usize::from(codes[row as usize])]);
                let values = (0u32..).zip(values).filter(|&(_, value)| value != 0.0);
                Ok(values.map(|(i, value)| (i, f64::from(value) * roots[i as usize])).collect())
            };
            let columns: Vec<Vec<_>> = parallel::try_map_init(&self.terms, column, non_zeros)?;
            return Ok(Box::new(SparseDesign::from_columns(columns.into_iter(), rows.len())));
        }
        let mut picked = vec![0; rows.len() * self.terms.len()];
        let pick = |codes: &mut Vec<u8>, (picked, term): (&mut [u8], &Term)| {
            binned.column(term.feature as usize, codes);
            picked.iter_mut().zip(rows).for_each(|(code, &row)| *code = codes[row as usize]);
            control.check()
        };
        parallel::try_map_init(picked.chunks_mut(rows.len()).zip(&self.terms), column, pick)?;
        Ok(Box::new(DenseDesign::new(BinnedTiles {
            terms: &self.terms,
            codes: picked,
            roots: roots.to_vec(),
        })))
    }
}

/// A dense design, as a column of codes for each term.
struct BinnedTiles<'a> {
    terms: &'a [Term],
    codes: Vec<u8>,
    roots: Vec<f64>,
}

impl BinnedTiles<'_> {
    fn values(&self, column: usize, rows: Range<usize>) -> impl Iterator<Item = f64> {
        let (table, codes) = (&self.terms[column].table, &self.codes[column * self.roots.len()..]);
        let cells = codes[rows.clone()].iter().zip(&self.roots[rows]);
        cells.map(|(&code, root)| f64::from(table[usize::from(code)]) * root)
    }
}

impl Tiles for BinnedTiles<'_> {
    fn shape(&self) -> (usize, usize) {
        (self.roots.len(), self.terms.len())
    }

    fn read_tile(&self, rows: Range<usize>, columns: Range<usize>, out: &mut [f64]) {
        let out = out.as_chunks_mut::<TILE_WIDTH>().0;
        for (j, column) in (0..TILE_WIDTH).zip(columns) {
            out.iter_mut().zip(self.values(column, rows.clone())).for_each(|(out, x)| out[j] = x);
        }
    }

    fn read_column(&self, column: usize, first: usize, out: &mut [f64]) {
        let values = self.values(column, first..first + out.len());
        out.iter_mut().zip(values).for_each(|(out, x)| *out = x);
    }
}
