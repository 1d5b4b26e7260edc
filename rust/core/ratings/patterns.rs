//! Who rated what, as a low-rank approximation. It ignores the ratings' values.
//!
//! With `n` a row's number of ratings and `c = 1 / sqrt(n + mean n)`, let `A_ij = c_i c_j` for
//! each rating. Subspace iteration finds an orthonormal basis `Q` (items by `d`) of `A`'s leading
//! right singular vectors. With `X = A Q`, `X_i . Q_j / (c_i c_j)` estimates the chance that user
//! `i` rates item `j`.

use fearless_simd::{Simd, f32x8, prelude::*};
use rayon::prelude::*;

use super::lanes::{AHEAD, fetch, known, load, store};
use super::linalg::Cholesky;
use super::lists::{Lists, check_at};
use super::table::{Table, by_width, insert, padded};
use super::triplets::{ITEMS, USERS};
use crate::file::{Reader, Writer, check};
use crate::kernels::simd;
use crate::random::keyed;
use crate::{Control, Result};

pub(super) const MAX_WIDTH: usize = 64;
const DEPENDENT: f64 = 1e-10;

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
        let step = |to: usize, from: &Table| {
            spread(&lists[to], &scales[to], from, &scales[1 - to], control)
        };
        let orthonormal =
            |table: Table| table.times(&Cholesky::of(&table, DEPENDENT).whitening(1.0));

        // Only the side with fewer rows is made orthonormal on the way.
        let small = usize::from(seen[ITEMS] <= seen[USERS]);
        let counts = &lists[small].counts;
        let mut basis = Table::random(counts, dimensions, padded(dimensions), 1.0, keyed(seed, 1));
        for _ in 0..iterations {
            basis = orthonormal(step(small, &step(1 - small, &basis)?)?);
        }
        if small == USERS {
            basis = orthonormal(step(ITEMS, &basis)?);
        }
        let vectors = [step(USERS, &basis)?.with_width(dimensions), basis.with_width(dimensions)];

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
        let sums = spread(lists, &own, &from, &partners, control)?.with_width(width);
        Ok(if side == ITEMS { sums.times(&self.to_basis) } else { sums })
    }

    pub(super) fn insert(&mut self, side: usize, vectors: &Table, counts: &[f32]) {
        self.vectors[side].insert(vectors);
        insert(&mut self.counts[side], counts.iter().copied());
    }

    pub(super) fn write(&self, writer: &mut Writer) {
        writer.array("trust", &self.trust);
        writer.array("smoothing", &self.smoothing);
        self.to_basis.write("to_basis", writer);
        super::write_sides(writer, |side, writer| {
            self.vectors[side].write("vectors", writer);
            writer.array("counts", &self.counts[side]);
        });
    }

    pub(super) fn read(reader: &Reader<'_>, sizes: [usize; 2]) -> Result<Self> {
        let width = reader.array::<f32>("trust")?.len();
        let smoothing = reader.floats::<f32>("smoothing", 2)?;
        let counts = super::read_sides(reader, |side, r| r.floats::<f32>("counts", sizes[side]))?;
        let sound = smoothing.iter().all(|&mean| mean > 0.0)
            && counts.iter().flatten().all(|&count| count >= 0.0);
        check(sound && width > 0, "the pattern of ratings")?;
        Ok(Self {
            vectors: super::read_sides(reader, |s, r| Table::read("vectors", sizes[s], width, r))?,
            counts,
            smoothing: [smoothing[0], smoothing[1]],
            to_basis: Table::read("to_basis", width, width, reader)?,
            trust: reader.floats("trust", width)?,
        })
    }
}

fn scales(counts: &[f32], smoothing: f32) -> Vec<f32> {
    counts.iter().map(|count| (count + smoothing).sqrt().recip()).collect()
}

/// `out_i = own_i sum_j weight_ij partners_j from_j`, for a table of padded width.
fn spread(
    lists: &Lists,
    own: &[f32],
    from: &Table,
    partners: &[f32],
    control: &Control<'_>,
) -> Result<Table> {
    let mut out = Table::zeros(lists.rows(), from.width());
    let pieces = lists.cut_rows(&mut out.data, from.width());
    pieces.into_par_iter().enumerate().try_for_each(|(chunk, out)| {
        let first = lists.chunks[chunk].start;
        match from.width() {
            64 => simd!(simd => spread_rows::<_, 8>(simd, lists, first, own, from, partners, out)),
            width => by_width!(width, spread_rows(lists, first, own, from, partners, out)),
        }
        check_at(chunk, control)
    })?;
    Ok(out)
}

#[inline(always)]
fn spread_rows<S: Simd, const V: usize>(
    simd: S,
    lists: &Lists,
    first: usize,
    own: &[f32],
    from: &Table,
    partners: &[f32],
    out: &mut [f32],
) {
    let (width, from) = (known::<V>(from.width()), &from.data[..]);
    let coming = &lists.partners[..];
    for (row, out) in (first..).zip(out.chunks_exact_mut(width)) {
        for group in (0..width).step_by(8 * V) {
            let mut sums = [f32x8::splat(simd, 0.0); V];
            for k in lists.span(row) {
                if let Some(&next) = coming.get(k + 2 * AHEAD) {
                    fetch(from, next as usize * width + group, 8 * V);
                }
                let j = lists.partners[k] as usize;
                let factor = f32x8::splat(simd, lists.weight(k) * partners[j]);
                let vector = load::<S, V>(simd, from, j * width + group);
                for v in 0..V {
                    sums[v] = factor.mul_add(vector[v], sums[v]);
                }
            }
            for sum in &mut sums {
                *sum *= own[row];
            }
            store(sums, out, group);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ratings::testing::sample;

    #[test]
    fn spread_agrees_with_a_plain_sum() {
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
            let found = spread(&lists, &own, &from, &partners, &Control::default()).unwrap();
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
