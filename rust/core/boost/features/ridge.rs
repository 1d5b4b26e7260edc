//! A ridge regression of the target on the items of a list or the terms of a text.
//!
//! Each of a row's `n` items has the value `1 / sqrt(n)`. One regression for each inner fold and one
//! on all of them are solved side by side, as the lanes of a vector, by conjugate gradients.

use super::response::Response;
use super::{INNER_FOLDS, fit_edges};
use crate::data::{Cells, ColumnKind, Features, span};
use crate::kernels::simd;
use crate::limits::check_memory;
use crate::tree::Edges;
use crate::{Control, Dataset, Result, parallel};

const PENALTY: f32 = 1.25;
const ITERATIONS: usize = 12;

/// Lane `f` belongs to the regression without fold `f`, and so the last to that on all folds.
const LANES: usize = INNER_FOLDS as usize + 1;
type Lanes = [f32; LANES];

#[inline(always)]
fn lanes(of: impl FnMut(usize) -> f32) -> Lanes {
    std::array::from_fn(of)
}

#[inline(always)]
fn dot(a: &[Lanes], b: &[Lanes]) -> Lanes {
    a.iter().zip(b).fold([0.0; LANES], |sum, (a, b)| lanes(|l| sum[l] + a[l] * b[l]))
}

/// The value of each item of a row that has this many.
#[inline(always)]
fn item_value(items: usize) -> f32 {
    (items.max(1) as f32).sqrt().recip()
}

/// One target's regression on all training rows: the feature of a new row.
#[derive(Clone, Debug)]
pub(super) struct ItemScore {
    pub(super) field: usize,
    pub(super) weights: Vec<f32>,
    pub(super) edges: Edges,
}

impl ItemScore {
    #[inline]
    pub(super) fn code(&self, all: &[Cells], row: usize) -> u8 {
        let Cells::Lists { ends, codes } = &all[self.field] else { return 0 };
        let known =
            codes[span(ends, row)].iter().filter_map(|&item| self.weights.get(item as usize));
        let (sum, items) = known.fold((0.0, 0), |(sum, items), weight| (sum + weight, items + 1));
        self.edges.code((sum * item_value(items)).into())
    }
}

/// The known items of each training row in one field.
pub(super) struct Items {
    field: usize,
    distinct: usize,
    ends: Vec<usize>,
    items: Vec<u32>,
}

impl Items {
    pub(super) fn of_fields(data: &Dataset<'_>, control: &Control<'_>) -> Result<Vec<Self>> {
        let (mut lists, mut bytes) = (Vec::new(), 0.0);
        for (field, own) in data.encoder().fields().iter().enumerate() {
            let distinct = own.vocabulary.len();
            if own.kind == ColumnKind::List && distinct > 0 {
                lists.push(Self { field, distinct, ends: Vec::new(), items: Vec::new() });
                bytes += 4.0 * data.counts(field).iter().sum::<u64>() as f64;
            }
        }
        if lists.is_empty() {
            return Ok(lists);
        }
        check_memory("the items of the lists and texts", bytes)?;
        data.for_each_block(|_, block| {
            let Features::Columns(all) = &block.features else { return Ok(()) };
            for list in &mut lists {
                let Cells::Lists { ends, codes } = &all[list.field] else { continue };
                for row in 0..ends.len() {
                    let row = codes[span(ends, row)].iter();
                    list.items.extend(row.filter(|&&item| (item as usize) < list.distinct));
                    list.ends.push(list.items.len());
                }
            }
            control.check()
        })?;
        Ok(lists)
    }

    /// Each target's feature for new rows, with bins for the training rows in these `folds`.
    pub(super) fn fit(
        &self,
        response: &Response<'_>,
        folds: &[u8],
        max_bins: usize,
        control: &Control<'_>,
    ) -> Result<Vec<ItemScore>> {
        parallel::try_map(0..response.len(), |target| {
            let (weights, values) = self.solve(response, target, folds, control)?;
            let edges = fit_edges(values.len(), |row| values[row], max_bins);
            Ok(ItemScore { field: self.field, weights, edges })
        })
    }

    /// The training rows' codes in these `folds`, target after target.
    pub(super) fn encode(
        &self,
        scores: &[ItemScore],
        response: &Response<'_>,
        folds: &[u8],
        control: &Control<'_>,
    ) -> Result<Vec<u8>> {
        let codes = |(target, score): (usize, &ItemScore)| {
            let (_, values) = self.solve(response, target, folds, control)?;
            Ok(Vec::from_iter(values.iter().map(|&x| score.edges.code(x.into()))))
        };
        Ok(parallel::try_map(scores.iter().enumerate(), codes)?.concat())
    }

    #[inline(always)]
    fn predict(&self, row: usize, weights: &[Lanes]) -> Lanes {
        let items = &self.items[span(&self.ends, row)];
        let add = |sum: Lanes, &item: &u32| lanes(|l| sum[l] + weights[item as usize][l]);
        items.iter().fold([0.0; LANES], add).map(|sum| sum * item_value(items.len()))
    }

    /// Adds to each item the sum over its rows of their weight, the item's value and `of(row)`, in
    /// the lanes that learn from the row.
    #[inline(always)]
    fn accumulate(
        &self,
        (response, folds): (&Response<'_>, &[u8]),
        of: impl Fn(usize) -> Lanes,
        out: &mut [Lanes],
    ) {
        for (row, &fold) in folds.iter().enumerate().filter(|(_, fold)| **fold < INNER_FOLDS) {
            let (items, own) = (&self.items[span(&self.ends, row)], of(row));
            let factor = response.weight(row) as f32 * item_value(items.len());
            let term = lanes(|l| if l == usize::from(fold) { 0.0 } else { factor * own[l] });
            for &item in items {
                out[item as usize] = lanes(|l| out[item as usize][l] + term[l]);
            }
        }
    }

    /// The weights from all folds, and each row's prediction from the other folds.
    fn solve(
        &self,
        response: &Response<'_>,
        target: usize,
        folds: &[u8],
        control: &Control<'_>,
    ) -> Result<(Vec<f32>, Vec<f32>)> {
        let (rows, zeros) = ((response, folds), vec![[0.0; LANES]; self.distinct]);
        let (mut weights, mut residual, mut direction) = (zeros.clone(), zeros.clone(), zeros);
        let (mut diagonal, mut last) = (vec![[PENALTY; LANES]; self.distinct], [f32::MAX; LANES]);
        self.accumulate(rows, |row| [response.value(target, row) as f32; LANES], &mut residual);
        self.accumulate(
            rows,
            |row| [item_value(span(&self.ends, row).len()); LANES],
            &mut diagonal,
        );
        let ratio = |a: Lanes, b: Lanes| lanes(|l| if b[l] > 1e-20 { a[l] / b[l] } else { 0.0 });
        for _ in 0..ITERATIONS {
            control.check()?;
            let scaled = Vec::from_iter(residual.iter().zip(&diagonal).map(|(&r, &d)| ratio(r, d)));
            let size = dot(&residual, &scaled);
            let kept = ratio(size, std::mem::replace(&mut last, size));
            direction
                .iter_mut()
                .zip(&scaled)
                .for_each(|(d, z)| *d = lanes(|l| z[l] + kept[l] * d[l]));
            let mut product = Vec::from_iter(direction.iter().map(|d| d.map(|d| PENALTY * d)));
            simd!(_ => self.accumulate(rows, #[inline(always)] |row| self.predict(row, &direction), &mut product));
            let step = ratio(size, dot(&direction, &product));
            weights
                .iter_mut()
                .zip(&direction)
                .for_each(|(w, d)| *w = lanes(|l| w[l] + step[l] * d[l]));
            residual
                .iter_mut()
                .zip(&product)
                .for_each(|(r, p)| *r = lanes(|l| r[l] - step[l] * p[l]));
        }
        let values =
            folds.iter().enumerate().map(|(row, &f)| self.predict(row, &weights)[usize::from(f)]);
        Ok((weights.iter().map(|lanes| lanes[LANES - 1]).collect(), values.collect()))
    }
}
