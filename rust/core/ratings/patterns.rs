//! Who rated what, as a low-rank approximation. It ignores the ratings' values.
//!
//! With `n` a row's number of ratings and `c = 1 / sqrt(n + mean n)`, let `A_ij = c_i c_j` for
//! each rating. Subspace iteration finds an orthonormal basis `Q` (items by `d`) of `A`'s leading
//! right singular vectors. With `X = A Q`, `X_i . Q_j / (c_i c_j)` estimates the chance that user
//! `i` rates item `j`.

use super::csr::Lists;
use super::storage::{read_matrix, read_sides, write_sides};
use super::triplets::{ITEMS, USERS, insert, insert_rows};
use crate::file::{Reader, Writer, check};
use crate::linalg::simd_rows::padded;
use crate::linalg::{Cholesky, DEPENDENT, Table, randomized_svd};
use crate::random::keyed;
use crate::{Control, Result};

pub(super) const MAX_WIDTH: usize = 64;

#[derive(Clone, Debug)]
pub(super) struct Patterns {
    /// `X` and `Q`.
    pub(super) vectors: [Table; 2],
    /// The summed weight of each row's ratings.
    pub(super) counts: [Vec<f32>; 2],
    /// The mean count of each side, in training.
    smoothing: [f32; 2],
    /// `(X' X)^-1`, which turns an item's `A' X` into its row of `Q`.
    to_basis: Table,
    /// How far each dimension is trusted, from 0 to 1.
    pub(super) trust: Vec<f32>,
}

impl Patterns {
    /// Finds at most `limit` dimensions. Lists need about 4 iterations, and covariates 8.
    pub(super) fn fit(
        lists: &[Lists; 2],
        limit: usize,
        iterations: usize,
        seed: u64,
        control: &Control<'_>,
    ) -> Result<Self> {
        let seen = [lists[USERS].seen(), lists[ITEMS].seen()];
        let dimensions = (seen[USERS].min(seen[ITEMS]) / 3).clamp(1, limit);
        let smoothing = [0, 1].map(|side| (lists[side].total() / seen[side] as f64) as f32);
        let scales = [0, 1].map(|side| scales(&lists[side].counts, smoothing[side]));
        let vectors = randomized_svd(
            lists.each_ref().map(Lists::weight_matrix),
            scales.each_ref().map(Vec::as_slice),
            dimensions,
            iterations,
            keyed(seed, 1),
            control,
        )?;

        // The pivots are close to the singular values. The last is taken for the level of noise,
        // and dimensions fade out as they come down to it.
        let factor = Cholesky::of(&vectors[USERS], DEPENDENT);
        let noise = 0.95 * (0..dimensions).map(|f| factor.pivot(f)).fold(f64::MAX, f64::min);
        let trust = |f| (1.0 - (noise / factor.pivot(f).max(1e-30)).powi(4)) as f32;
        Ok(Self {
            vectors,
            counts: [0, 1].map(|side| lists[side].counts.clone()),
            smoothing,
            to_basis: factor.inverse(),
            trust: (0..dimensions).map(trust).collect(),
        })
    }

    pub(super) fn width(&self) -> usize {
        self.trust.len()
    }

    /// `1 / c` for a row.
    pub(super) fn size(&self, side: usize, row: usize) -> f32 {
        (self.counts[side][row] + self.smoothing[side]).sqrt()
    }

    /// The vectors that rows with these ratings have on `side`.
    pub(super) fn project(
        &self,
        side: usize,
        lists: &Lists,
        control: &Control<'_>,
    ) -> Result<Table> {
        let (width, other) = (self.width(), 1 - side);
        let own = scales(&lists.counts, self.smoothing[side]);
        let partners = scales(&self.counts[other], self.smoothing[other]);
        let from = self.vectors[other].with_width(padded(width));
        let sums = lists.weight_matrix().scaled_product(&own, &partners, &from, control)?;
        let sums = sums.with_width(width);
        Ok(if side == ITEMS { sums.times(&self.to_basis) } else { sums })
    }

    pub(super) fn insert(&mut self, side: usize, vectors: &Table, counts: &[f32]) {
        insert_rows(&mut self.vectors[side], vectors);
        insert(&mut self.counts[side], counts.iter().copied());
    }

    pub(super) fn write(&self, writer: &mut Writer) {
        writer.array("trust", &self.trust);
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
        let sound = smoothing.iter().all(|&mean| mean > 0.0)
            && counts.iter().flatten().all(|&count| count >= 0.0);
        check(sound && width > 0, "the pattern of ratings")?;
        Ok(Self {
            vectors: read_sides(reader, |s, r| read_matrix("vectors", sizes[s], width, r))?,
            counts,
            smoothing: [smoothing[0], smoothing[1]],
            to_basis: read_matrix("to_basis", width, width, reader)?,
            trust: reader.floats("trust", width)?,
        })
    }
}

fn scales(counts: &[f32], smoothing: f32) -> Vec<f32> {
    counts.iter().map(|count| (count + smoothing).sqrt().recip()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ratings::testing::sample;

    #[test]
    fn the_sparse_product_agrees_with_a_plain_sum() {
        let triplets = sample(40, 30, 500, true);
        let lists = Lists::new(&triplets, USERS, &Control::default()).unwrap();
        let (own, partners) = (scales(&lists.counts, 2.0), scales(&triplets.counts(ITEMS), 3.0));
        for width in [8, 16, 64] {
            let from = Table::random(&[1.0; 31], width, width, 1.0, 0);
            let mut expected = Table::zeros(41, width);
            for (rating, weight) in triplets.iter() {
                let [i, j] = rating.rows.map(|row| row as usize);
                for f in 0..width {
                    expected.row_mut(i)[f] += own[i] * weight * partners[j] * from.row(j)[f];
                }
            }
            let found = lists
                .weight_matrix()
                .scaled_product(&own, &partners, &from, &Control::default())
                .unwrap();
            assert!(found.data.iter().zip(&*expected.data).all(|(a, b)| (a - b).abs() < 1e-5));
        }
    }

    #[test]
    fn projecting_a_training_user_gives_its_vector_back() {
        let control = Control::default();
        let lists = Lists::both(&sample(60, 90, 1500, false), &control).unwrap();
        let patterns = Patterns::fit(&lists, MAX_WIDTH, 2, 0, &control).unwrap();
        let again = patterns.project(USERS, &lists[USERS], &control).unwrap();
        assert_eq!(patterns.width(), 20);
        assert_eq!(*again.data, *patterns.vectors[USERS].data);
    }
}
