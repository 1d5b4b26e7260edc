//! Bins in a model file, and binned rows on their way to another process.
//!
//! Each feature has a source, a rule and a size. The size is its number of `edges`, its number of
//! `lookups` (the last is for unseen categories), or its item.

use std::sync::Arc;

use super::{Binned, Bins, Edges, Feature, MAX_BINS, MISSING_CODE, Part, Rule, Scale, SparseCodes};
use crate::data::{ColumnKind, Encoder};
use crate::file::{Reader, Writer, check};
use crate::{Error, Result};

const NUMBER: u8 = 0;
const LOOKUP: u8 = 1;
const ITEM: u8 = 2;

impl Bins {
    pub(crate) fn write(&self, w: &mut Writer) {
        let (mut all_edges, mut lookups) = (Vec::new(), Vec::new());
        let describe = |feature: &Feature| match &feature.rule {
            Rule::Number(edges) => {
                all_edges.extend_from_slice(edges.as_slice());
                (NUMBER, edges.as_slice().len() as u32)
            }
            Rule::Lookup { codes, unseen } => {
                lookups.extend(codes.iter().chain([unseen]));
                (LOOKUP, codes.len() as u32 + 1)
            }
            Rule::Item(item) => (ITEM, *item),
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

    /// Reads the bins of `columns` numbers.
    pub(crate) fn read_numbers(r: &Reader, columns: usize) -> Result<Self> {
        Self::read_rules(r, columns, |_| NUMBER)
    }

    fn read_rules(r: &Reader, width: usize, expected: impl Fn(usize) -> u8) -> Result<Self> {
        let sources: Vec<u32> = r.array("sources")?;
        let rules: Vec<u8> = r.array_of("rules", sources.len())?;
        let sizes: Vec<u32> = r.array_of("sizes", sources.len())?;
        let (edges, lookups) = (r.array::<f64>("edges")?, r.array::<u8>("lookups")?);
        check(sources.is_sorted() && edges.iter().all(|edge| edge.is_finite()), "the bins")?;
        let (mut edges, mut lookups, scale) = (&edges[..], &lookups[..], Scale::default());
        let mut features: Vec<Feature> = Vec::with_capacity(sources.len());
        for ((source, rule), size) in sources.into_iter().zip(rules).zip(sizes) {
            check((source as usize) < width && rule == expected(source as usize), "the bins")?;
            let previous = features.last().map(|feature| (feature.source, &feature.rule));
            let rule = match rule {
                NUMBER => {
                    let edges = take(&mut edges, size)?;
                    check(edges.len() < MAX_BINS && edges.is_sorted_by(|a, b| a < b), "the edges")?;
                    match previous {
                        Some((_, same @ Rule::Number(e))) if e.as_slice() == edges => same.clone(),
                        _ => Rule::Number(Edges::new(edges).into()),
                    }
                }
                LOOKUP => {
                    let (&unseen, codes) =
                        take(&mut lookups, size)?.split_last().ok_or_else(damaged)?;
                    Rule::Lookup { codes: codes.to_vec(), unseen }
                }
                _ => {
                    let late =
                        matches!(previous, Some((s, &Rule::Item(i))) if s == source && i >= size);
                    check(!late, "the items of a list")?;
                    Rule::Item(size)
                }
            };
            features.push(Feature { source, rule, scale: scale.clone() });
        }
        check(edges.is_empty() && lookups.is_empty(), "the bins")?;
        Ok(Self::new(features))
    }
}

impl Binned {
    /// Writes what [`Bins::fit`] gave: a dense part, and perhaps a sparse one.
    pub(crate) fn write(&self, w: &mut Writer) {
        let mut centres = Vec::new();
        let describe = |place: &super::matrix::Place| {
            let scale = &place.scale;
            centres.extend_from_slice(&scale.centres);
            [place.part as u8, scale.centres.len() as u8, scale.common, scale.skewed.into()]
        };
        w.array("features", &self.places.iter().flat_map(describe).collect::<Vec<_>>());
        w.array("centres", &centres);
        for part in &self.parts {
            match &**part {
                Part::Dense { columns, mirror } => {
                    w.array("columns", columns);
                    w.entry("mirrored", &!mirror.is_empty());
                }
                Part::Sparse(sparse) => {
                    let starts: Vec<_> = sparse.row_starts.iter().map(|&at| at as u64).collect();
                    w.array("blank", &sparse.blank);
                    w.array("row_starts", &starts);
                    w.array("entries", &sparse.entries);
                }
                Part::Windows { .. } => unreachable!("a dataset is never binned as windows"),
            }
        }
    }

    pub(crate) fn read(r: &Reader, rows: usize, width: usize) -> Result<Self> {
        let (described, centres) = (r.array_of::<u8>("features", 4 * width)?, r.array("centres")?);
        let (mut centres, mut features) = (&centres[..], Vec::new());
        // The first code that each column of each part can't hold, the missing one aside.
        let mut limits = [Vec::new(), Vec::new()];
        for &[part, bins, common, skewed] in described.as_chunks().0 {
            let limit = if bins == 0 { MISSING_CODE } else { bins };
            check(part < 2 && holds(limit, common), "the binned data")?;
            limits[part as usize].push(limit);
            let scale = Scale::new(take(&mut centres, bins.into())?, common, skewed == 1);
            features.push((u32::from(part), scale));
        }
        let columns: Vec<u8> = r.array_of("columns", rows.saturating_mul(limits[0].len()))?;
        let fits =
            |(codes, &limit): (&[u8], _)| codes.iter().fold(true, |all, &c| all & holds(limit, c));
        check(rows > 0 && columns.chunks(rows).zip(&limits[0]).all(fits), "the binned data")?;
        let mut parts = vec![Arc::new(Part::dense(rows, columns, r.entry("mirrored")?))];
        if !limits[1].is_empty() {
            parts.push(Arc::new(Part::Sparse(read_sparse(r, rows, &limits[1])?)));
        }
        Ok(Self::new(rows, parts, features.into_iter()))
    }
}

fn read_sparse(r: &Reader, rows: usize, limits: &[u8]) -> Result<SparseCodes> {
    let (blank, entries) = (r.array_of::<u8>("blank", limits.len())?, r.array::<u32>("entries")?);
    let starts = r.array_of::<u64>("row_starts", rows + 1)?;
    let starts: Vec<_> = starts.into_iter().map(|at| at as usize).collect();
    check(
        starts.is_sorted() && (starts[0], starts[rows]) == (0, entries.len()),
        "the sparse rows",
    )?;
    let fits = |&entry: &u32| {
        let (column, code) = (entry as usize >> 8, entry as u8);
        limits.get(column).is_some_and(|&limit| holds(limit, code) && code != blank[column])
    };
    let rising = |row: &[usize]| entries[row[0]..row[1]].is_sorted_by(|a, b| a >> 8 < b >> 8);
    let blanks = blank.iter().zip(limits).all(|(&code, &limit)| holds(limit, code));
    check(blanks && entries.iter().all(fits) && starts.windows(2).all(rising), "the sparse rows")?;
    Ok(SparseCodes::new(blank, starts, entries))
}

fn holds(limit: u8, code: u8) -> bool {
    (code < limit) | (code == MISSING_CODE)
}

fn damaged() -> Error {
    Error::model_file("the file is damaged (the bins)")
}

fn take<'a, T>(items: &mut &'a [T], count: u32) -> Result<&'a [T]> {
    items.split_off(..count as usize).ok_or_else(damaged)
}
