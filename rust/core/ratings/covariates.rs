//! The covariates on which a row's prior mean is regressed.
//!
//! They are `z = (1, ln(1 + n), direction of the row's pattern vector)` for a row with `n` ratings,
//! whitened so that `mean(z z') = I` over the training rows.
//!
//! An unknown id gets default covariates, the *centre*. A new id may become as popular as any, so
//! it resembles the mean of `z` over the ratings. A rare id that training missed resembles the mean
//! over the rows, `(1, 0, ..., 0)`. The centre mixes the two by their expected frequencies. With
//! the second alone, new items are predicted worse than by the global mean.

use super::storage::read_matrix;
use crate::Result;
use crate::file::{Reader, Writer, check};
use crate::linalg::{Cholesky, RowMatrix, scale_to_norm};

/// The assumed share of future ratings that come from new ids. The share from rare ids is the
/// Good-Turing estimate: the share of training ratings that are their row's only one.
const NEW_ID_SHARE: f64 = 0.05;

/// The map from a row's count and pattern vector to its covariates.
#[derive(Clone, Debug)]
pub(super) struct CovariateMap {
    /// Whitens the leading dimensions of the training rows' pattern vectors.
    pattern_whitening: RowMatrix,
    /// Whitens the raw covariates (`mixing` in the model file). With one column, `z = (1)`.
    covariate_whitening: RowMatrix,
    /// The minimum and the maximum count in training.
    counts: [f32; 2],
    /// The median count in training.
    median: f32,
    /// The covariates of an unknown id.
    centre: Vec<f32>,
}

impl CovariateMap {
    /// `z = (1)`.
    pub(super) fn constant() -> Self {
        let covariate_whitening = RowMatrix::build(1, 1, |_, row| row[0] = 1.0);
        Self {
            pattern_whitening: RowMatrix::default(),
            covariate_whitening,
            counts: [1.0; 2],
            median: 1.0,
            centre: vec![1.0],
        }
    }

    /// Fits the map to the counts and every column of `patterns`. Also returns the rows'
    /// covariates.
    pub(super) fn fit(counts: &[f32], patterns: &RowMatrix) -> (Self, RowMatrix) {
        let seen = || counts.iter().copied().filter(|&count| count > 0.0);
        let pattern_whitening = match patterns.width() {
            0 => RowMatrix::default(),
            _ => Cholesky::of_gram(patterns, 1e-10).whitening(1.0),
        };
        let mut sorted: Vec<_> = seen().collect();
        sorted.sort_unstable_by(f32::total_cmp);
        let mut map = Self {
            covariate_whitening: RowMatrix::zeros(0, 2 + pattern_whitening.width()),
            pattern_whitening,
            counts: [sorted[0], sorted[sorted.len() - 1]],
            median: sorted[sorted.len() / 2],
            centre: Vec::new(),
        };
        let raw = map.raw_covariates(counts, patterns);
        map.covariate_whitening =
            Cholesky::of_gram(&raw, 1e-6).whitening((sorted.len() as f64).sqrt());
        let mut z = raw.matmul(&map.covariate_whitening);
        let (mut sums, total) = (vec![0.0; z.width()], seen().map(f64::from).sum::<f64>());
        for (i, &count) in counts.iter().enumerate() {
            sums.iter_mut().zip(z.row(i)).for_each(|(sum, z)| *sum += f64::from(count * z));
        }
        let rare_id_share = seen().filter(|&count| count <= 1.0).count() as f64 / total;
        map.centre = sums
            .iter()
            .map(|sum| (NEW_ID_SHARE / (NEW_ID_SHARE + rare_id_share) * sum / total) as f32)
            .collect();
        map.centre[0] = 1.0;
        for i in (0..counts.len()).filter(|&i| counts[i] == 0.0) {
            z.row_mut(i).copy_from_slice(&map.centre);
        }
        (map, z)
    }

    pub(super) fn width(&self) -> usize {
        self.covariate_whitening.width()
    }

    /// The covariates before whitening. They are zero for a row without ratings.
    fn raw_covariates(&self, counts: &[f32], patterns: &RowMatrix) -> RowMatrix {
        let directions =
            patterns.with_width(self.pattern_whitening.rows()).matmul(&self.pattern_whitening);
        RowMatrix::build(counts.len(), self.width(), |i, row| {
            if counts[i] > 0.0 {
                row[0] = 1.0;
                if let [_, count, direction @ ..] = row {
                    *count = counts[i].clamp(self.counts[0], self.counts[1]).ln_1p();
                    direction.copy_from_slice(directions.row(i));
                    scale_to_norm(direction, 1.0);
                }
            }
        })
    }

    /// The reliability, from 0 to 1, of a covariate of a new row with `count` ratings:
    /// `count / (count + c)`, where `c` is a multiple of the median count. A new row's ratings are
    /// a small sample of those to come, so its covariates are noisier than a training row's.
    pub(super) fn reliability(&self, count: f32, column: usize) -> f32 {
        let half_point = self.median * [0.0, 1.0, 0.3][column.min(2)];
        if count > 0.0 { count / (count + half_point) } else { 0.0 }
    }

    /// The covariates of new rows, shrunk towards the centre by their reliability.
    pub(super) fn apply(&self, counts: &[f32], patterns: &RowMatrix) -> RowMatrix {
        let mut z = self.raw_covariates(counts, patterns).matmul(&self.covariate_whitening);
        for (i, &count) in counts.iter().enumerate() {
            for (column, (z, centre)) in z.row_mut(i).iter_mut().zip(&self.centre).enumerate() {
                *z = centre + self.reliability(count, column) * (*z - centre);
            }
        }
        z
    }

    pub(super) fn write(&self, writer: &mut Writer) {
        writer.array("centre", &self.centre);
        writer.array("counts", &[self.counts[0], self.median, self.counts[1]]);
        writer.array("whitening", &self.pattern_whitening.data);
        writer.array("mixing", &self.covariate_whitening.data);
    }

    pub(super) fn read(reader: &Reader<'_>) -> Result<Self> {
        let width = reader.array::<f32>("centre")?.len();
        let counts = reader.floats::<f32>("counts", 3)?;
        check(width > 0 && counts[0] > 0.0 && counts.is_sorted(), "the covariates")?;
        let dimensions = width.saturating_sub(2);
        Ok(Self {
            pattern_whitening: read_matrix("whitening", dimensions, dimensions, reader)?,
            covariate_whitening: read_matrix("mixing", width, width, reader)?,
            counts: [counts[0], counts[2]],
            median: counts[1],
            centre: reader.floats("centre", width)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn covariates_are_orthonormal_and_unseen_rows_are_the_centre() {
        let counts: Vec<f32> = (0..300).map(|i| (i % 7) as f32).collect();
        let patterns = RowMatrix::random(&counts, 5, 5, 0.01, 3);
        let (map, z) = CovariateMap::fit(&counts, &patterns);
        let seen: Vec<_> = (0..300).filter(|i| i % 7 > 0).map(|i| z.row(i)).collect();
        for (a, b) in (0..7).flat_map(|a| (0..7).map(move |b| (a, b))) {
            let mean = seen.iter().map(|z| z[a] * z[b]).sum::<f32>() / seen.len() as f32;
            assert!((mean - f32::from(a == b)).abs() < 1e-4, "({a}, {b}): {mean}");
        }
        let weighted =
            (0..300).map(|i| counts[i] * z.row(i)[1]).sum::<f32>() / counts.iter().sum::<f32>();
        assert!(0.0 < z.row(7)[1] && z.row(7)[1] < weighted);

        // Folding in a training row gives its own covariates, shrunk by their reliability.
        let again = map.apply(&counts, &patterns);
        for (i, column) in (0..14).flat_map(|i| (0..7).map(move |column| (i, column))) {
            let (centre, reliability) = (z.row(7)[column], map.reliability(counts[i], column));
            assert!(
                (again.row(i)[column] - centre - reliability * (z.row(i)[column] - centre)).abs()
                    < 1e-5
            );
        }
    }
}
