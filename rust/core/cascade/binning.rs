//! Bins features that are computed row by row, without holding all their floats at once.

use crate::limits::check_memory;
use crate::tree::{BinMapper, BinnedMatrix};
use crate::{Control, Result, parallel};

/// The edges come from this many rows, or from fewer if they would hold too many values.
const SAMPLE_ROWS: usize = 8192;
const SAMPLE_VALUES: usize = 8 << 20;
/// Rows that one thread takes at a time.
const CHUNK: usize = 8;

/// Computes `width` values for each of `rows` in parallel, by `compute(row, scratch, out)`.
pub(super) fn compute_rows<S: Default>(
    rows: &[u32],
    width: usize,
    compute: &(impl Fn(usize, &mut S, &mut [f32]) + Sync),
    control: &Control,
) -> Result<Vec<f32>> {
    check_memory("the computed features", 4.0 * rows.len() as f64 * width as f64)?;
    let mut values = vec![0.0; rows.len() * width];
    let chunks = values.chunks_mut(CHUNK * width).zip(rows.chunks(CHUNK));
    parallel::try_map_init(chunks, S::default, |scratch, (values, rows)| {
        for (out, &row) in values.chunks_exact_mut(width).zip(rows) {
            compute(row as usize, scratch, out);
        }
        control.check()
    })?;
    Ok(values)
}

/// A binned matrix of `height` rows, of which only `rows` are computed. The others must not be
/// read.
pub(super) fn bin_rows<S: Default>(
    height: usize,
    rows: &[u32],
    width: usize,
    compute: impl Fn(usize, &mut S, &mut [f32]) + Sync,
    control: &Control,
) -> Result<(BinMapper, BinnedMatrix)> {
    check_memory("the computed features", height as f64 * width as f64)?;
    let size = (SAMPLE_VALUES / width).clamp(256, SAMPLE_ROWS).min(rows.len());
    let (mut sample, mut others) = (Vec::new(), Vec::new());
    for (i, &row) in rows.iter().enumerate() {
        let sampled = (i + 1) * size / rows.len() > i * size / rows.len();
        if sampled { sample.push(row) } else { others.push(row) }
    }
    let values = compute_rows(&sample, width, &compute, control)?;
    let column = |j: usize| values[j..].iter().step_by(width).map(|&x| f64::from(x)).collect();
    let bins = BinMapper::from_samples(width, column);

    let mut codes = vec![0; height * width];
    let mut store = |rows: &[u32], values: Vec<f32>| {
        // Sixteen columns share a cache line of each row, and their edges stay in the cache.
        parallel::for_each(codes.chunks_mut(16 * height).enumerate(), |(strip, codes)| {
            for (rows, values) in rows.chunks(256).zip(values.chunks(256 * width)) {
                for (j, codes) in (16 * strip..).zip(codes.chunks_exact_mut(height)) {
                    for (&row, values) in rows.iter().zip(values.chunks_exact(width)) {
                        codes[row as usize] = bins.code(j, values[j].into());
                    }
                }
            }
        });
    };
    store(&sample, values);
    for rows in others.chunks(size.min(2048)) {
        store(rows, compute_rows(rows, width, &compute, control)?);
    }
    let binned = BinnedMatrix::from_codes(&bins, height, codes);
    Ok((bins, binned))
}

/// Bins `rows` of a row-major matrix.
pub(super) fn bin_matrix(
    values: &[f32],
    width: usize,
    rows: &[u32],
    control: &Control,
) -> Result<(BinMapper, BinnedMatrix)> {
    let copy = |row: usize, _: &mut (), out: &mut [f32]| {
        out.copy_from_slice(&values[row * width..][..width]);
    };
    bin_rows(values.len() / width, rows, width, copy, control)
}
