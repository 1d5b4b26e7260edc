//! Fits the bins of numeric columns.
//!
//! Edges come from a sample of the rows, which depends only on the row indices, and from each
//! column's minimum and maximum, so that a rare indicator which the sample misses still gets its
//! bin.

use super::{BinMapper, Edges, Feature};
use crate::data::{Cells, Dataset, Features};
use crate::kernels::{prefetch, simd};
use crate::random::keyed;
use crate::{Control, Result, parallel};

/// The size of the sample from which a sparse column's edges are fitted.
const SPARSE_SAMPLE: u64 = 4096;

/// Whether a row is in a sample of about `wanted` out of `rows`.
fn is_sampled(row: usize, wanted: u64, rows: u64) -> bool {
    rows <= wanted || (u128::from(keyed(0, row as u64)) * u128::from(rows)) >> 64 < wanted.into()
}

fn sampled_rows(rows: usize, columns: usize) -> Vec<usize> {
    let wanted = ((1 << 23) / columns.max(1)).clamp(1 << 12, 1 << 16);
    (0..rows).filter(|&row| is_sampled(row, wanted as u64, rows as u64)).collect()
}

#[derive(Clone)]
struct Sample {
    values: Vec<f64>,
    low: f64,
    high: f64,
}

impl Sample {
    const EMPTY: Self = Self { values: Vec::new(), low: f64::INFINITY, high: f64::NEG_INFINITY };

    #[inline(always)]
    fn update_range(&mut self, x: f64) {
        (self.low, self.high) = (fast_min(x, self.low), fast_max(x, self.high));
    }

    fn feature(mut self, source: usize, zeros: f64, max_bins: usize) -> Feature {
        for extreme in [self.low, self.high] {
            if extreme.is_finite() && !self.values.contains(&extreme) {
                self.values.push(extreme);
            }
        }
        Feature::number(source, Edges::fit_at_most(&self.values, zeros, max_bins))
    }
}

// These compile to one instruction each, and return the second argument if `x` is NaN.
#[inline(always)]
fn fast_min(x: f64, least: f64) -> f64 {
    if x < least { x } else { least }
}

#[inline(always)]
fn fast_max(x: f64, most: f64) -> f64 {
    if x > most { x } else { most }
}

/// A feature for each column of a row-major matrix.
pub(super) fn fit_matrix<T: Copy + Into<f64> + Sync>(
    values: &[T],
    columns: usize,
    max_bins: usize,
    control: &Control,
) -> Result<Vec<Feature>> {
    const STRIP: usize = 16;
    let none = || (vec![f64::INFINITY; columns], vec![f64::NEG_INFINITY; columns]);
    let extremes = |chunk: &[T]| {
        let (mut lows, mut highs) = none();
        simd!(_ => for row in chunk.chunks_exact(columns) {
            for ((low, high), &x) in lows.iter_mut().zip(&mut highs).zip(row) {
                (*low, *high) = (fast_min(x.into(), *low), fast_max(x.into(), *high));
            }
        });
        (lows, highs)
    };
    let (mut lows, mut highs) = none();
    for chunk in parallel::map(values.chunks(columns << 12), extremes) {
        lows.iter_mut().zip(chunk.0).for_each(|(low, x)| *low = low.min(x));
        highs.iter_mut().zip(chunk.1).for_each(|(high, x)| *high = high.max(x));
    }
    let rows = sampled_rows(values.len() / columns, columns);
    let width = STRIP.min(columns.div_ceil(2 * rayon::current_num_threads()));
    let strips: Vec<Vec<_>> = parallel::try_map((0..columns).step_by(width), |first| {
        control.check()?;
        let strip = first..columns.min(first + width);
        let sample =
            |c: usize| Sample { values: vec![0.0; rows.len()], low: lows[c], high: highs[c] };
        let mut samples: Vec<_> = strip.clone().map(sample).collect();
        for (at, row) in rows.iter().enumerate() {
            let ahead = rows.get(at + 16).unwrap_or(row) * columns + first;
            [ahead, ahead + width - 1].into_iter().for_each(|cell| prefetch(values, cell));
            for (sample, &x) in samples.iter_mut().zip(&values[row * columns + first..]) {
                sample.values[at] = x.into();
            }
        }
        Ok(samples
            .into_iter()
            .zip(strip)
            .map(|(sample, c)| sample.feature(c, 0.0, max_bins))
            .collect())
    })?;
    Ok(strips.concat())
}

/// A feature for each numeric field of a table.
pub(super) fn fit_table(
    data: &Dataset,
    max_bins: usize,
    control: &Control,
) -> Result<Vec<Feature>> {
    let fields = data.encoder().fields();
    if !fields.iter().any(|field| field.kind.is_numeric()) {
        return Ok(Vec::new());
    }
    let rows = sampled_rows(data.rows(), fields.len());
    let mut samples = vec![Sample::EMPTY; fields.len()];
    data.for_each_block(|first, block| {
        let Features::Columns(columns) = &block.features else { return Ok(()) };
        let [from, to] = [first, first + block.rows()].map(|at| rows.partition_point(|&r| r < at));
        for (sample, cells) in samples.iter_mut().zip(columns) {
            if let Cells::Numbers(numbers) = cells {
                numbers.iter().for_each(|&x| sample.update_range(x));
                sample.values.extend(rows[from..to].iter().map(|row| numbers[row - first]));
            }
        }
        control.check()
    })?;
    let numeric = samples.into_iter().enumerate().filter(|(f, _)| fields[*f].kind.is_numeric());
    parallel::try_map(numeric, |(field, sample)| {
        control.check().map(|()| sample.feature(field, 0.0, max_bins))
    })
}

/// A feature for each of `slots`, which ascend. `max_bins` takes a slot's number of entries.
pub(super) fn fit_sparse(
    data: &Dataset,
    slots: &[u32],
    max_bins: &(dyn Fn(u64) -> usize + Sync),
    control: &Control,
) -> Result<Vec<Feature>> {
    let (counts, rows) = (data.counts(0), data.rows() as u64);
    let mut samples = vec![Sample::EMPTY; counts.len()];
    data.for_each_block(|first, block| {
        let Features::Sparse(sparse) = &block.features else { return Ok(()) };
        for row in 0..block.rows() {
            let (slots, values) = sparse.row(row);
            for (&slot, &x) in slots.iter().zip(values) {
                let sample = &mut samples[slot as usize];
                sample.update_range(x);
                if is_sampled(first + row, SPARSE_SAMPLE, counts[slot as usize]) {
                    sample.values.push(x);
                }
            }
        }
        control.check()
    })?;
    // Wide data is mostly rare indicators, which can share one rule.
    let indicator = Feature::number(0, Edges::fit(&[1.0], 9.0));
    let take = |slot: usize| (slot, std::mem::replace(&mut samples[slot], Sample::EMPTY));
    let kept = slots.iter().map(|&slot| slot as usize).map(take);
    let feature = |(slot, sample): (usize, Sample)| {
        let count = counts[slot].max(1);
        if 2 * count < rows && (sample.low, sample.high) == (1.0, 1.0) {
            return Ok(Feature { source: slot as u32, ..indicator.clone() });
        }
        let zeros = rows.saturating_sub(count) as f64 * sample.values.len() as f64 / count as f64;
        control.check().map(|()| sample.feature(slot, zeros, max_bins(count)))
    };
    parallel::try_map(kept, feature)
}

impl BinMapper {
    /// Fits a mapper of numeric columns from a sample of each one's values.
    pub(crate) fn from_samples(columns: usize, sample: impl Fn(usize) -> Vec<f64> + Sync) -> Self {
        let feature = |column| Feature::number(column, Edges::fit(&sample(column), 0.0));
        Self::new(parallel::map(0..columns, feature))
    }
}
