//! The FFM's pairwise term for one row, and its gradient step.
//!
//! Feature `i` has a vector `v[i, g]` for each field `g`. For each field `f` of the row, let
//!
//! ```text
//! field_sums[f, g] = sum of x_j v[j, f] over the features j of field g
//! ```
//!
//! Then `field_sums[field(i)]` has the shape of feature `i`'s record, and apart from `i`'s pair
//! with itself it is the gradient of that record. So both the score and the step are plain loops
//! over records, and a row costs `features x fields x rank`, however many features share a field. A
//! row with exactly one feature in each field needs no such sums, and goes to [`Pairs`].

use fearless_simd::{Simd, f32x4, f32x8, prelude::*};

use super::pairs::Pairs;
use crate::kernels::AlignedVec;
use crate::neural::batch::Row;
use crate::neural::embedding::LANES;

const ABSENT: u32 = u32::MAX;

/// How records are laid out: `fields` vectors of `width` floats, then zeros up to `stride`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Geometry {
    pub(super) fields: usize,
    pub(super) rank: usize,
    /// The rank, padded with zeros.
    pub(super) width: usize,
    pub(super) stride: usize,
}

impl Geometry {
    pub(super) fn new(fields: usize, rank: usize) -> Self {
        let width = rank.next_multiple_of(4);
        Self { fields, rank, width, stride: (fields * width).next_multiple_of(LANES) }
    }
}

/// The intermediate sums of a row's forward pass, which its update reuses.
#[derive(Debug, Default)]
pub(crate) struct FieldSums {
    /// Whether the row has one feature of each field, in order. `pairs` then does the work.
    one_per_field: bool,
    pairs: Pairs,
    records: AlignedVec,
    /// For any other row: the fields that it contains, and each field's index among them.
    present: Vec<u32>,
    places: Vec<u32>,
    /// For each feature, the squared norm of its field sums, for AdaGrad.
    squares: Vec<f32>,
    /// Their mean over the row, which `pairs` gives instead, because that is much cheaper.
    mean_square: f32,
}

impl FieldSums {
    /// The sum of the row's pairs.
    #[inline(always)]
    pub(super) fn score<S: Simd>(
        &mut self,
        simd: S,
        row: Row<'_>,
        field_of: &[u32],
        geometry: Geometry,
        factors: &[f32],
    ) -> f32 {
        let Geometry { width, stride, .. } = geometry;
        self.one_per_field = self.pairs.take(row, field_of, geometry);
        if self.one_per_field {
            let score;
            (score, self.mean_square) = self.pairs.score(simd, width, factors);
            return score;
        }
        self.squares.resize(row.ids.len(), 0.0);
        // A constant width unrolls.
        if width == 8 {
            self.accumulate(simd, row, field_of, Geometry { width: 8, ..geometry }, factors);
        } else {
            self.accumulate(simd, row, field_of, geometry, factors);
        }

        let (mut total, mut own) = (f32x8::splat(simd, 0.0), 0.0);
        for (at, (id, x)) in row.entries().enumerate() {
            let (record, field) = (&factors[id * stride..][..stride], field_of[id] as usize);
            let field_sums = &self.records[self.places[field] as usize * stride..][..stride];
            let (mut dot, mut squares) = (f32x8::splat(simd, 0.0), f32x8::splat(simd, 0.0));
            for (v, p) in record.chunks_exact(LANES).zip(field_sums.chunks_exact(LANES)) {
                let p = f32x8::from_slice(simd, p);
                dot = p.mul_add(f32x8::from_slice(simd, v), dot);
                squares = p.mul_add(p, squares);
            }
            total = dot.mul_add(x, total);
            self.squares[at] = squares.reduce_sum();
            own += x * x * record[field * width..][..width].iter().map(|v| v * v).sum::<f32>();
        }
        0.5 * (total.reduce_sum() - own)
    }

    /// Updates the row that was just scored: `record = decay * record - step * gradient`.
    /// `coefficients` maps a feature's id, value and `squares` to a positive `decay` and `step`.
    #[inline(always)]
    pub(super) fn update<S: Simd>(
        &mut self,
        simd: S,
        row: Row<'_>,
        field_of: &[u32],
        geometry: Geometry,
        mut coefficients: impl FnMut(usize, f32, f32) -> (f32, f32),
        factors: &mut [f32],
    ) {
        let Geometry { width, stride, .. } = geometry;
        if self.one_per_field {
            let squares = self.mean_square;
            return self.pairs.update(
                simd,
                width,
                #[inline(always)]
                |at, x| coefficients(row.ids[at] as usize, x, squares),
                factors,
            );
        }
        for ((id, x), &squares) in row.entries().zip(&self.squares) {
            let ((decay, step), field) = (coefficients(id, x, squares), field_of[id] as usize);
            let record = &mut factors[id * stride..][..stride];
            // The field sums include the feature itself; this factor cancels that term.
            let undo = 1.0 + step * x * x / decay;
            record[field * width..][..width].iter_mut().for_each(|v| *v *= undo);
            let field_sums = &self.records[self.places[field] as usize * stride..][..stride];
            for (v, p) in record.chunks_exact_mut(LANES).zip(field_sums.chunks_exact(LANES)) {
                let decayed = f32x8::from_slice(simd, v) * decay;
                f32x8::from_slice(simd, p).mul_add(-step * x, decayed).store_slice(v);
            }
        }
    }

    #[inline(always)]
    fn accumulate<S: Simd>(
        &mut self,
        simd: S,
        row: Row<'_>,
        field_of: &[u32],
        geometry: Geometry,
        factors: &[f32],
    ) {
        let Geometry { fields, width, stride, .. } = geometry;
        self.present.clear();
        self.places.clear();
        self.places.resize(fields, ABSENT);
        for &id in row.ids {
            let field = field_of[id as usize];
            if self.places[field as usize] == ABSENT {
                self.places[field as usize] = self.present.len() as u32;
                self.present.push(field);
            }
        }
        self.records.reset(self.present.len() * stride);
        for (id, x) in row.entries() {
            let (record, own) = (&factors[id * stride..][..stride], field_of[id] as usize * width);
            for (field_sums, &field) in self.records.chunks_exact_mut(stride).zip(&self.present) {
                let (target, vector) =
                    (&mut field_sums[own..][..width], &record[field as usize * width..][..width]);
                if width == LANES {
                    let sum = f32x8::from_slice(simd, target);
                    f32x8::from_slice(simd, vector).mul_add(x, sum).store_slice(target);
                } else {
                    for (p, v) in target.chunks_exact_mut(4).zip(vector.chunks_exact(4)) {
                        f32x4::from_slice(simd, v)
                            .mul_add(x, f32x4::from_slice(simd, p))
                            .store_slice(p);
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::simd;
    use crate::neural::batch::Batch;
    use crate::neural::tests::{FIELD_OF, ragged_rows};
    use crate::sgd::Objective;

    fn pairs(row: Row<'_>, geometry: Geometry, factors: &[f32]) -> f64 {
        let v = |i: usize, j: usize, f: usize| {
            f64::from(factors[i * geometry.stride + FIELD_OF[j] as usize * geometry.width + f])
        };
        let mut sum = 0.0;
        for (at, (i, x)) in row.entries().enumerate() {
            for (j, y) in row.entries().take(at) {
                sum += f64::from(x * y)
                    * (0..geometry.width).map(|f| v(i, j, f) * v(j, i, f)).sum::<f64>();
            }
        }
        sum
    }

    #[test]
    fn scores_match_the_pairs_and_steps_match_finite_differences() {
        let mut rows = ragged_rows(12, Objective::Logistic);
        for (ids, values) in [([1, 3, 8], [1.0; 3]), ([0, 4, 5], [1.5, -0.5, 0.25])] {
            rows.ids.extend(ids);
            rows.values.extend(values);
            rows.ends.push(rows.ids.len());
        }
        let mut field_sums = FieldSums::default();
        for rank in [4, 8, 12, 16] {
            let geometry = Geometry::new(3, rank);
            let real = |at: usize| at % geometry.stride < 3 * rank;
            let value = |at: usize| if real(at) { (at * 37 % 23) as f32 / 11.0 - 1.0 } else { 0.0 };
            let factors: Vec<f32> = (0..FIELD_OF.len() * geometry.stride).map(value).collect();
            for row in Batch::new(&rows).iter() {
                let mut stepped = factors.clone();
                let score = simd!(simd => {
                    let score = field_sums.score(simd, row, &FIELD_OF, geometry, &factors);
                    field_sums.update(simd, row, &FIELD_OF, geometry, |_, _, _| (0.9, 0.5), &mut stepped);
                    score
                });
                let exact = pairs(row, geometry, &factors);
                assert!((f64::from(score) - exact).abs() < 1e-4);
                for at in (0..factors.len())
                    .filter(|at| row.ids.contains(&((at / geometry.stride) as u32)))
                {
                    // The score is linear in any one factor.
                    let mut moved = factors.clone();
                    moved[at] += 1.0;
                    let slope = (pairs(row, geometry, &moved) - exact) as f32;
                    assert!((stepped[at] - (0.9 * factors[at] - 0.5 * slope)).abs() < 1e-4);
                }
            }
        }
    }
}
