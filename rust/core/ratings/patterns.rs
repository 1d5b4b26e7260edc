//! A truncated SVD of the sparsity pattern: who rated what, whatever the rating's value.
//!
//! With `n` a row's number of ratings and `c = 1 / sqrt(n + mean n)`, let `A_ij = c_i c_j` for each
//! rating. A randomized SVD finds an orthonormal basis `Q` (items by `d`) of `A`'s leading right
//! singular vectors. With `X = A Q`, `X_i . Q_j / (c_i c_j)` estimates the probability that user
//! `i` rates item `j`. The rows of `X` and `Q` are the *pattern vectors*.

use super::csr::CsrRatings;
use super::storage::{read_matrix, read_sides, write_sides};
use super::triplets::{ITEMS, USERS, insert, insert_rows};
use crate::file::{Reader, Writer, check};
use crate::linalg::simd_rows::padded_width;
use crate::linalg::{Cholesky, RANK_TOLERANCE, RowMatrix, randomized_svd};
use crate::random::keyed;
use crate::{Control, Result};

pub(super) const MAX_PATTERN_RANK: usize = 64;

#[derive(Clone, Debug)]
pub(super) struct PatternSvd {
    /// `X` and `Q`.
    pub(super) vectors: [RowMatrix; 2],
    /// The summed weight of each row's ratings.
    pub(super) counts: [Vec<f32>; 2],
    /// The mean count of each side, in training.
    smoothing: [f32; 2],
    /// `(X' X)^-1`, which turns an item's `A' X` into its row of `Q`.
    to_basis: RowMatrix,
    /// For each component, `1 - (noise level / singular value)^4` (`trust` in the model file).
    pub(super) component_weights: Vec<f32>,
}

impl PatternSvd {
    /// Finds at most `max_rank` components. Top-N lists need about 4 iterations, and covariates 8.
    pub(super) fn fit(
        csr: &[CsrRatings; 2],
        max_rank: usize,
        iterations: usize,
        seed: u64,
        control: &Control<'_>,
    ) -> Result<Self> {
        let nonempty = [csr[USERS].nonempty_rows(), csr[ITEMS].nonempty_rows()];
        let dimensions = (nonempty[USERS].min(nonempty[ITEMS]) / 3).clamp(1, max_rank);
        let smoothing =
            [0, 1].map(|side| (csr[side].total_weight() / nonempty[side] as f64) as f32);
        let scales = [0, 1].map(|side| degree_scales(&csr[side].counts, smoothing[side]));
        let vectors = randomized_svd(
            csr.each_ref().map(CsrRatings::weight_matrix),
            scales.each_ref().map(Vec::as_slice),
            dimensions,
            iterations,
            keyed(seed, 1),
            control,
        )?;

        // The Cholesky pivots approximate the singular values. The smallest sets the noise level,
        // and a component's weight falls as it nears that level.
        let factor = Cholesky::of_gram(&vectors[USERS], RANK_TOLERANCE);
        let noise = 0.95 * (0..dimensions).map(|f| factor.pivot(f)).fold(f64::MAX, f64::min);
        let weight = |f| (1.0 - (noise / factor.pivot(f).max(1e-30)).powi(4)) as f32;
        Ok(Self {
            vectors,
            counts: [0, 1].map(|side| csr[side].counts.clone()),
            smoothing,
            to_basis: factor.inverse(),
            component_weights: (0..dimensions).map(weight).collect(),
        })
    }

    pub(super) fn width(&self) -> usize {
        self.component_weights.len()
    }

    /// `1 / c` for a row.
    pub(super) fn inverse_scale(&self, side: usize, row: usize) -> f32 {
        (self.counts[side][row] + self.smoothing[side]).sqrt()
    }

    /// The pattern vectors of new rows of `side` with these ratings.
    pub(super) fn project(
        &self,
        side: usize,
        csr: &CsrRatings,
        control: &Control<'_>,
    ) -> Result<RowMatrix> {
        let (width, other) = (self.width(), 1 - side);
        let row_scales = degree_scales(&csr.counts, self.smoothing[side]);
        let column_scales = degree_scales(&self.counts[other], self.smoothing[other]);
        let dense = self.vectors[other].with_width(padded_width(width));
        let sums =
            csr.weight_matrix().scaled_product(&row_scales, &column_scales, &dense, control)?;
        let sums = sums.with_width(width);
        Ok(if side == ITEMS { sums.matmul(&self.to_basis) } else { sums })
    }

    /// Adds rows that were folded in.
    pub(super) fn insert(&mut self, side: usize, vectors: &RowMatrix, counts: &[f32]) {
        insert_rows(&mut self.vectors[side], vectors);
        insert(&mut self.counts[side], counts.iter().copied());
    }

    pub(super) fn write(&self, writer: &mut Writer) {
        writer.array("trust", &self.component_weights);
        writer.array("smoothing", &self.smoothing);
        writer.array("to_basis", &self.to_basis.data);
        write_sides(writer, |side, writer| {
            writer.array("vectors", &self.vectors[side].data);
            writer.array("counts", &self.counts[side]);
        });
    }

    pub(super) fn read(reader: &Reader<'_>, sizes: [usize; 2]) -> Result<Self> {
        let width = reader.array::<f32>("trust")?.len();
        let smoothing = reader.floats::<f32>("smoothing", 2)?;
        let counts = read_sides(reader, |side, r| r.floats::<f32>("counts", sizes[side]))?;
        let valid = smoothing.iter().all(|&mean| mean > 0.0)
            && counts.iter().flatten().all(|&count| count >= 0.0);
        check(valid && width > 0, "the pattern of ratings")?;
        Ok(Self {
            vectors: read_sides(reader, |s, r| read_matrix("vectors", sizes[s], width, r))?,
            counts,
            smoothing: [smoothing[0], smoothing[1]],
            to_basis: read_matrix("to_basis", width, width, reader)?,
            component_weights: reader.floats("trust", width)?,
        })
    }
}

/// `c` for each row.
fn degree_scales(counts: &[f32], smoothing: f32) -> Vec<f32> {
    counts.iter().map(|count| (count + smoothing).sqrt().recip()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ratings::testing::sample;

    #[test]
    fn the_sparse_product_agrees_with_a_plain_sum() {
        let triplets = sample(40, 30, 500, true);
        let csr = CsrRatings::new(&triplets, USERS, &Control::default()).unwrap();
        let (row_scales, column_scales) =
            (degree_scales(&csr.counts, 2.0), degree_scales(&triplets.counts(ITEMS), 3.0));
        for width in [8, 16, 64] {
            let dense = RowMatrix::random(&[1.0; 31], width, width, 1.0, 0);
            let mut expected = RowMatrix::zeros(41, width);
            for (rating, weight) in triplets.iter() {
                let [i, j] = rating.rows.map(|row| row as usize);
                for f in 0..width {
                    expected.row_mut(i)[f] +=
                        row_scales[i] * weight * column_scales[j] * dense.row(j)[f];
                }
            }
            let found = csr
                .weight_matrix()
                .scaled_product(&row_scales, &column_scales, &dense, &Control::default())
                .unwrap();
            assert!(found.data.iter().zip(&*expected.data).all(|(a, b)| (a - b).abs() < 1e-5));
        }
    }

    #[test]
    fn projecting_a_training_user_gives_its_vector_back() {
        let control = Control::default();
        let csr = CsrRatings::by_user_and_item(&sample(60, 90, 1500, false), &control).unwrap();
        let patterns = PatternSvd::fit(&csr, MAX_PATTERN_RANK, 2, 0, &control).unwrap();
        let again = patterns.project(USERS, &csr[USERS], &control).unwrap();
        assert_eq!(patterns.width(), 20);
        assert_eq!(*again.data, *patterns.vectors[USERS].data);
    }
}
