//! Serialises a `BinMapper` for the model file, and a `BinnedMatrix` for distributed training.
//!
//! Each feature has a source, a rule and a size. The size is its number of `edges`, its number of
//! `lookups` (the last is for unseen categories), or its item.

use std::sync::Arc;

use super::target_encoding::{TargetEncoding, Targets};
use super::{
    BinInfo, BinMapper, BinRule, BinnedMatrix, ColumnGroup, Edges, Feature, MAX_BINS, MISSING_CODE,
    SparseCodes,
};
use crate::data::{ColumnKind, Encoder};
use crate::file::{Reader, Writer, check};
use crate::{Error, Result};

const NUMBER: u8 = 0;
const LOOKUP: u8 = 1;
const ITEM: u8 = 2;

impl BinMapper {
    pub(crate) fn write(&self, w: &mut Writer) {
        let (mut all_edges, mut lookups) = (Vec::new(), Vec::new());
        let describe = |feature: &Feature| match &feature.rule {
            BinRule::Number(edges) => {
                all_edges.extend_from_slice(edges.as_slice());
                (NUMBER, edges.as_slice().len() as u32)
            }
            BinRule::Lookup { codes, unseen } => {
                lookups.extend(codes.iter().chain([unseen]));
                (LOOKUP, codes.len() as u32 + 1)
            }
            BinRule::Item(item) => (ITEM, *item),
        };
        let (rules, sizes): (Vec<u8>, Vec<u32>) = self.features.iter().map(describe).unzip();
        w.array("sources", &self.features.iter().map(|f| f.source).collect::<Vec<_>>());
        w.array("rules", &rules);
        w.array("sizes", &sizes);
        w.array("edges", &all_edges);
        w.array::<u8>("lookups", &lookups);
    }

    pub(crate) fn read(r: &Reader, encoder: &Encoder) -> Result<Self> {
        let rule = |source: usize| match encoder.fields().get(source).map(|field| field.kind) {
            Some(ColumnKind::Category) => LOOKUP,
            Some(ColumnKind::List) => ITEM,
            _ => NUMBER,
        };
        Self::read_rules(r, encoder.width(), rule)
    }

    /// Reads the mapper of `columns` numeric columns.
    pub(crate) fn read_numbers(r: &Reader, columns: usize) -> Result<Self> {
        Self::read_rules(r, columns, |_| NUMBER)
    }

    fn read_rules(r: &Reader, width: usize, expected: impl Fn(usize) -> u8) -> Result<Self> {
        let sources: Vec<u32> = r.array("sources")?;
        let rules: Vec<u8> = r.array_of("rules", sources.len())?;
        let sizes: Vec<u32> = r.array_of("sizes", sources.len())?;
        let (edges, lookups) = (r.array::<f64>("edges")?, r.array::<u8>("lookups")?);
        check(sources.is_sorted() && edges.iter().all(|edge| edge.is_finite()), "the bins")?;
        let (mut edges, mut lookups, info) = (&edges[..], &lookups[..], BinInfo::default());
        let mut features: Vec<Feature> = Vec::with_capacity(sources.len());
        for ((source, rule), size) in sources.into_iter().zip(rules).zip(sizes) {
            check((source as usize) < width && rule == expected(source as usize), "the bins")?;
            let previous = features.last().map(|feature| (feature.source, &feature.rule));
            let rule = match rule {
                NUMBER => {
                    let edges = take(&mut edges, size)?;
                    check(edges.len() < MAX_BINS && edges.is_sorted_by(|a, b| a < b), "the edges")?;
                    match previous {
                        Some((_, same @ BinRule::Number(e))) if e.as_slice() == edges => {
                            same.clone()
                        }
                        _ => BinRule::Number(Edges::new(edges).into()),
                    }
                }
                LOOKUP => {
                    let (&unseen, codes) =
                        take(&mut lookups, size)?.split_last().ok_or_else(damaged)?;
                    BinRule::Lookup { codes: codes.to_vec(), unseen }
                }
                _ => {
                    let out_of_order = matches!(previous, Some((s, &BinRule::Item(i))) if s == source && i >= size);
                    check(!out_of_order, "the items of a list")?;
                    BinRule::Item(size)
                }
            };
            features.push(Feature { source, rule, info: info.clone() });
        }
        check(edges.is_empty() && lookups.is_empty(), "the bins")?;
        Ok(Self::new(features))
    }
}

impl BinnedMatrix {
    /// Writes what [`BinMapper::fit`] gave: a dense group, and optionally a sparse one.
    pub(crate) fn write(&self, w: &mut Writer) {
        let mut centres = Vec::new();
        let describe = |location: &super::matrix::FeatureLocation| {
            let info = &location.info;
            centres.extend_from_slice(&info.centres);
            [location.group as u8, info.centres.len() as u8, info.mode, info.skewed.into()]
        };
        w.array("features", &self.locations.iter().flat_map(describe).collect::<Vec<_>>());
        w.array("centres", &centres);
        let encodings = self.locations.iter().map(|location| &location.info.encoding).enumerate();
        let encodings =
            encodings.filter_map(|(feature, encoding)| Some((feature, encoding.as_ref()?)));
        for (index, (feature, encoding)) in encodings.enumerate() {
            w.scope(&format!("encoding{feature}"), |w| encoding.write(w));
            if index == 0 {
                w.scope("targets", |w| encoding.targets.write(w));
            }
        }
        for group in &self.groups {
            match &**group {
                ColumnGroup::Dense { columns, row_major } => {
                    w.array("columns", columns);
                    w.entry("mirrored", &!row_major.is_empty());
                }
                ColumnGroup::Sparse(sparse) => {
                    let starts: Vec<_> = sparse.row_starts.iter().map(|&at| at as u64).collect();
                    w.array("blank", &sparse.default_codes);
                    w.array("row_starts", &starts);
                    w.array("entries", &sparse.entries);
                }
                ColumnGroup::Windows { .. } => unreachable!("a dataset is never binned as windows"),
            }
        }
    }

    pub(crate) fn read(r: &Reader, rows: usize, width: usize) -> Result<Self> {
        let (described, centres) = (r.array_of::<u8>("features", 4 * width)?, r.array("centres")?);
        let (mut centres, mut features) = (&centres[..], Vec::new());
        // For each column of each group, the exclusive bound on its codes other than the missing
        // one.
        let mut limits = [Vec::new(), Vec::new()];
        let targets = r.has("targets.values").then(|| Targets::read(&r.scope("targets"), rows));
        let targets = targets.transpose()?.map(Arc::new);
        for &[group, bins, mode, skewed] in described.as_chunks().0 {
            let limit = if bins == 0 { MISSING_CODE } else { bins };
            check(group < 2 && is_valid_code(limit, mode), "the binned data")?;
            limits[group as usize].push(limit);
            let mut info = BinInfo::new(take(&mut centres, bins.into())?, mode, skewed == 1);
            let scope = r.scope(&format!("encoding{}", features.len()));
            if let Some(targets) = targets.clone().filter(|_| scope.has("rows")) {
                info.encoding = Some(Arc::new(TargetEncoding::read(&scope, targets, bins.into())?));
            }
            features.push((u32::from(group), info));
        }
        let columns: Vec<u8> = r.array_of("columns", rows.saturating_mul(limits[0].len()))?;
        let fits = |(codes, &limit): (&[u8], _)| {
            codes.iter().fold(true, |all, &c| all & is_valid_code(limit, c))
        };
        check(rows > 0 && columns.chunks(rows).zip(&limits[0]).all(fits), "the binned data")?;
        let mut groups = vec![Arc::new(ColumnGroup::dense(rows, columns, r.entry("mirrored")?))];
        if !limits[1].is_empty() {
            groups.push(Arc::new(ColumnGroup::Sparse(read_sparse(r, rows, &limits[1])?)));
        }
        Ok(Self::new(rows, groups, features.into_iter()))
    }
}

fn read_sparse(r: &Reader, rows: usize, limits: &[u8]) -> Result<SparseCodes> {
    let (default_codes, entries) =
        (r.array_of::<u8>("blank", limits.len())?, r.array::<u32>("entries")?);
    let starts = r.array_of::<u64>("row_starts", rows + 1)?;
    let starts: Vec<_> = starts.into_iter().map(|at| at as usize).collect();
    check(
        starts.is_sorted() && (starts[0], starts[rows]) == (0, entries.len()),
        "the sparse rows",
    )?;
    let fits = |&entry: &u32| {
        let (column, code) = (entry as usize >> 8, entry as u8);
        limits
            .get(column)
            .is_some_and(|&limit| is_valid_code(limit, code) && code != default_codes[column])
    };
    let ascending = |row: &[usize]| entries[row[0]..row[1]].is_sorted_by(|a, b| a >> 8 < b >> 8);
    let valid_defaults =
        default_codes.iter().zip(limits).all(|(&code, &limit)| is_valid_code(limit, code));
    check(
        valid_defaults && entries.iter().all(fits) && starts.windows(2).all(ascending),
        "the sparse rows",
    )?;
    Ok(SparseCodes::new(default_codes, starts, entries))
}

fn is_valid_code(limit: u8, code: u8) -> bool {
    (code < limit) | (code == MISSING_CODE)
}

fn damaged() -> Error {
    Error::model_file("the file is damaged (the bins)")
}

fn take<'a, T>(items: &mut &'a [T], count: u32) -> Result<&'a [T]> {
    items.split_off(..count as usize).ok_or_else(damaged)
}
