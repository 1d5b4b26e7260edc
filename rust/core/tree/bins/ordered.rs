//! Bins only what has an order: numbers, categories of two levels, and frequent list items.
//!
//! It is for trees that split on thresholds alone, and read other categories through statistics.

use super::categorical::most_frequent;
use super::fit::DENSE_ONE_IN;
use super::{BinInfo, BinMapper, BinRule, Feature, numeric};
use crate::data::{ColumnKind, Dataset, with_cells};
use crate::tree::{MAX_FEATURES, MISSING_CODE};
use crate::{Control, Result};

/// A sparse column gets a bin for about this many entries, and at least this many bins.
const SPARSE_BIN_ENTRIES: u64 = 64;
const MIN_SPARSE_BINS: u64 = 4;

/// What decides how a feature's codes are best stored.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FeatureShape {
    /// Its codes are below this, or missing.
    pub(crate) bins: usize,
    /// Its commonest code, or that of zero in sparse input.
    pub(crate) default: u8,
    /// About the share of the rows that have another code.
    pub(crate) density: f32,
}

pub(crate) struct OrderedLimits {
    pub(crate) max_bins: usize,
    /// The most items of one list that become features.
    pub(crate) max_items: usize,
    /// An item or a sparse column with fewer entries gives no feature.
    pub(crate) min_entries: u64,
}

impl BinMapper {
    /// The ordered features of the fields or slots for which `is_used`, without constant ones.
    pub(crate) fn fit_ordered(
        data: &Dataset,
        limits: &OrderedLimits,
        is_used: &dyn Fn(usize) -> bool,
        control: &Control,
    ) -> Result<(Self, Vec<FeatureShape>)> {
        let (rows, max_bins) = (data.rows() as u64, limits.max_bins);
        let frequent = |field: usize, limit: usize| {
            let mut kept = most_frequent(data.counts(field), limit);
            kept.retain(|&at| data.counts(field)[at as usize] >= limits.min_entries);
            kept
        };
        let mut features = Vec::new();
        if let Some(dense) = data.dense() {
            features = with_cells!(dense, values => {
                numeric::fit_matrix(values, dense.columns, max_bins, control)
            })?;
        } else if data.encoder().is_sparse() {
            let bins = |entries: u64| match entries * DENSE_ONE_IN < rows {
                true => max_bins.min(MIN_SPARSE_BINS.max(entries / SPARSE_BIN_ENTRIES) as usize),
                false => max_bins,
            };
            features = numeric::fit_sparse(data, &frequent(0, MAX_FEATURES), &bins, control)?;
        } else {
            let mut numbers = numeric::fit_table(data, max_bins, control)?.into_iter();
            for (index, field) in data.encoder().fields().iter().enumerate() {
                let (source, counts) = (index as u32, data.counts(index));
                let binary = |counts: &[f64], missing: u64| {
                    BinInfo::ordered(vec![0.0, 1.0], counts, missing as f64)
                };
                match field.kind {
                    ColumnKind::Category if field.vocabulary.len() > 2 => {}
                    ColumnKind::Category => {
                        let codes = (0..field.vocabulary.len() as u8).collect();
                        let counts = Vec::from_iter(counts.iter().map(|&count| count as f64));
                        let rule = BinRule::Lookup { codes, unseen: MISSING_CODE };
                        features.push(Feature {
                            source,
                            rule,
                            info: binary(&counts, data.missing(index)),
                        });
                    }
                    ColumnKind::List => {
                        for item in frequent(index, limits.max_items) {
                            let with = counts[item as usize] as f64;
                            let info = binary(&[rows as f64 - with, with], 0);
                            features.push(Feature { source, rule: BinRule::Item(item), info });
                        }
                    }
                    _ => features.extend(numbers.next()),
                }
            }
        }
        let is_sparse = data.encoder().is_sparse();
        features.retain(|feature| {
            let varies = feature.info.centres.len() > 1 || feature.info.mode_share < 1.0;
            varies && is_used(feature.source as usize)
        });
        let bins = Self::new(features);
        let shape = |(Feature { source, info, .. }, &zero): (&Feature, &u8)| {
            let (default, density) = match is_sparse {
                true => (zero, data.counts(0)[*source as usize] as f32 / rows as f32),
                false => (info.mode, 1.0 - info.mode_share),
            };
            FeatureShape { bins: info.centres.len(), default, density }
        };
        let shapes = bins.features.iter().zip(&bins.default_codes).map(shape).collect();
        Ok((bins, shapes))
    }
}
