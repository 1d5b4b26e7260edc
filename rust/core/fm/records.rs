//! The memory layout of the FM's parameters, and the SIMD kernels that score and train a row.
//!
//! A *record* holds up to 32 factors of one feature in one output, padded to `K` vectors of eight,
//! and then one more vector: the linear weight and the two AdaGrad sums. A higher rank is several
//! records, or *tiles*, since an FM of rank 64 is the sum of two of rank 32. A feature's records
//! are adjacent, so a row touches few cache lines.
//!
//! With `q = sum_i v_i x_i`, a record adds `sum_i w_i x_i + (|q|^2 - sum_i |v_i x_i|^2) / 2` to its
//! output, and the derivative by `v_i` is `x_i (q - v_i x_i)`.

use fearless_simd::{Simd, f32x8, prelude::*};

use super::sums::{forward, value};
use crate::kernels::{prefetch, simd};
use crate::sgd::{Objective, Rows, approx_rsqrt};

pub(super) type Lanes = [f32; 8];

/// Offsets in a record's last vector.
pub(super) const WEIGHT: usize = 0;
pub(super) const WEIGHT_SUM: usize = 1;
pub(super) const FACTOR_SUM: usize = 2;

/// How many rows ahead records are prefetched.
const PREFETCH_ROWS: usize = 3;
/// With several classes, a class whose gradient is smaller than this is not updated.
const NEGLIGIBLE: f32 = 1e-4;

/// The sizes that fix the layout of a feature's records.
#[derive(Clone, Copy, Debug)]
pub(super) struct Geometry {
    pub(super) rank: usize,
    pub(super) outputs: usize,
    /// Vectors of factors in a record: 0, 1, 2 or 4.
    pub(super) vectors: usize,
    pub(super) tiles: usize,
}

impl Geometry {
    pub(super) fn new(rank: usize, outputs: usize) -> Self {
        let vectors = if rank == 0 { 0 } else { rank.div_ceil(8).min(4).next_power_of_two() };
        Self { rank, outputs, vectors, tiles: rank.div_ceil(32).max(1) }
    }

    /// The number of vectors in all the records of one feature.
    pub(super) fn stride(&self) -> usize {
        self.outputs * self.tiles * (self.vectors + 1)
    }

    /// Where factor `f` of an output is among a feature's floats.
    pub(super) fn factor(&self, output: usize, f: usize) -> usize {
        (output * self.tiles + f / 32) * (self.vectors + 1) * 8 + f % 32
    }

    /// Where the last vector of a tile of an output starts among a feature's floats.
    pub(super) fn tail(&self, output: usize, tile: usize) -> usize {
        ((output * self.tiles + tile) * (self.vectors + 1) + self.vectors) * 8
    }
}

/// The learning rates of the factors and of the linear weights, and the L2 penalty.
#[derive(Clone, Copy, Debug)]
pub(super) struct StepSettings {
    pub(super) factors: f32,
    pub(super) linear: f32,
    pub(super) l2: f32,
}

/// Runs `$body` with the constants `K` (vectors in a record) and `ONES` (rows have no values).
macro_rules! specialised {
    ($vectors:expr, $rows:expr, $body:expr) => {
        match ($vectors, $rows.values.is_empty()) {
            (0, _) => specialised!(@ 0, false, $body),
            (1, _) => specialised!(@ 1, false, $body),
            (2, true) => specialised!(@ 2, true, $body),
            (2, false) => specialised!(@ 2, false, $body),
            (_, true) => specialised!(@ 4, true, $body),
            (_, false) => specialised!(@ 4, false, $body),
        }
    };
    (@ $k:literal, $ones:literal, $body:expr) => {{
        const K: usize = $k;
        const ONES: bool = $ones;
        $body
    }};
}

/// Each row's raw scores.
pub(super) fn score(table: &[Lanes], bias: &[f32], shape: Geometry, rows: &Rows, out: &mut [f32]) {
    specialised!(
        shape.vectors,
        rows,
        simd!(s => {
            let stride = shape.stride();
            for (row, scores) in out.chunks_exact_mut(shape.outputs).enumerate() {
                prefetch_row::<K>(table, stride, rows, row + PREFETCH_ROWS);
                for (output, score) in scores.iter_mut().enumerate() {
                    *score = bias[output];
                    for record in output * shape.tiles..(output + 1) * shape.tiles {
                        *score += forward::<_, K, ONES>(s, table, stride, record * (K + 1), rows.row(row)).0;
                    }
                }
            }
        })
    );
}

/// Buffers for training on a row.
#[derive(Default)]
pub(crate) struct Workspace {
    scores: Vec<f32>,
    sums: Vec<Lanes>,
}

/// One thread's view of the parameters. `bias` holds each output's bias, then their AdaGrad sums.
pub(super) struct RowTrainer<'a> {
    pub(super) table: &'a mut [Lanes],
    pub(super) bias: &'a mut [f32],
    pub(super) shape: Geometry,
    pub(super) steps: StepSettings,
    pub(super) objective: Objective,
}

impl RowTrainer<'_> {
    /// Takes one step for each row of `range`, and returns the sum of their losses.
    pub(super) fn train(
        &mut self,
        rows: &Rows,
        range: std::ops::Range<usize>,
        work: &mut Workspace,
    ) -> f64 {
        work.scores.resize(self.shape.outputs, 0.0);
        work.sums.resize(self.shape.stride(), [0.0; 8]);
        specialised!(
            self.shape.vectors,
            rows,
            simd!(s => {
                let mut total = 0.0;
                if self.shape.stride() == K + 1 {
                    for row in range {
                        total += f64::from(self.step_one_record::<_, K, ONES>(s, rows, row));
                    }
                } else {
                    for row in range {
                        total += f64::from(self.step_many_records::<_, K, ONES>(s, rows, row, work));
                    }
                }
                total
            })
        )
    }

    /// The step when each feature has one record, so that `q` stays in registers.
    #[inline(always)]
    fn step_one_record<S: Simd, const K: usize, const ONES: bool>(
        &mut self,
        s: S,
        rows: &Rows,
        row: usize,
    ) -> f32 {
        let entries = rows.row(row);
        let (sum, q) = forward::<S, K, ONES>(s, self.table, K + 1, 0, entries);
        let mut score = [self.bias[0] + sum];
        prefetch_row::<K>(self.table, K + 1, rows, row + PREFETCH_ROWS);
        let loss = self.objective.gradient(&mut score, rows.targets[row], rows.weights[row]);
        self.step_bias(0, score[0]);
        backward::<S, K, ONES>(s, self.table, K + 1, 0, entries, q, score[0], self.steps);
        loss
    }

    /// The step for several outputs or tiles.
    #[inline(always)]
    fn step_many_records<S: Simd, const K: usize, const ONES: bool>(
        &mut self,
        s: S,
        rows: &Rows,
        row: usize,
        work: &mut Workspace,
    ) -> f32 {
        let (entries, stride, Geometry { outputs, tiles, .. }) =
            (rows.row(row), self.shape.stride(), self.shape);
        work.scores.copy_from_slice(&self.bias[..outputs]);
        for record in 0..outputs * tiles {
            let (sum, q) = forward::<S, K, ONES>(s, self.table, stride, record * (K + 1), entries);
            work.scores[record / tiles] += sum;
            for (k, q) in q.iter().enumerate() {
                q.store_slice(&mut work.sums[record * K + k]);
            }
        }
        let loss = self.objective.gradient(&mut work.scores, rows.targets[row], rows.weights[row]);
        for (output, &gradient) in work.scores.iter().enumerate() {
            if outputs > 1 && gradient.abs() < NEGLIGIBLE {
                continue;
            }
            self.step_bias(output, gradient);
            for tile in 0..tiles {
                let record = output * tiles + tile;
                let mut q = [f32x8::splat(s, 0.0); K];
                for (k, q) in q.iter_mut().enumerate() {
                    *q = f32x8::from_slice(s, &work.sums[record * K + k]);
                }
                // Only the first tile has a linear weight.
                let steps = StepSettings {
                    linear: if tile == 0 { self.steps.linear } else { 0.0 },
                    ..self.steps
                };
                backward::<S, K, ONES>(
                    s,
                    self.table,
                    stride,
                    record * (K + 1),
                    entries,
                    q,
                    gradient,
                    steps,
                );
            }
        }
        loss
    }

    #[inline(always)]
    fn step_bias(&mut self, output: usize, gradient: f32) {
        let sum = &mut self.bias[self.shape.outputs + output];
        *sum += gradient * gradient;
        self.bias[output] -= self.steps.linear * gradient * approx_rsqrt(*sum);
    }
}

#[inline(always)]
pub(super) fn prefetch_row<const K: usize>(
    table: &[Lanes],
    stride: usize,
    rows: &Rows,
    row: usize,
) {
    if row < rows.len() {
        for &id in rows.row(row).0 {
            for k in (0..=K).step_by(2) {
                prefetch(table, id as usize * stride + k);
            }
        }
    }
}

/// One AdaGrad step on the records at `offset`, with one sum for all the factors of a record.
#[inline(always)]
#[allow(clippy::too_many_arguments)]
fn backward<S: Simd, const K: usize, const ONES: bool>(
    s: S,
    table: &mut [Lanes],
    stride: usize,
    offset: usize,
    (ids, values): (&[u32], Option<&[f32]>),
    q: [f32x8<S>; K],
    gradient: f32,
    steps: StepSettings,
) {
    for (at, &id) in ids.iter().enumerate() {
        let (record, x) =
            (&mut table[id as usize * stride + offset..][..=K], value::<ONES>(values, at));
        let (factors, tail) = record.split_at_mut(K);
        let (tail, scaled_gradient) = (&mut tail[0], gradient * x);
        // The gradient `g x (q - v x) + l2 |x| v`, rearranged as `g x q + v_coefficient v`.
        let v_coefficient = f32x8::splat(s, steps.l2 * x.abs() - scaled_gradient * x);
        let (mut v, mut gradients, mut squares) = (q, q, f32x8::splat(s, 0.0));
        for k in 0..K {
            v[k] = f32x8::from_slice(s, &factors[k]);
            gradients[k] = v[k].mul_add(v_coefficient, q[k] * scaled_gradient);
            squares = gradients[k].mul_add(gradients[k], squares);
        }
        if K > 0 {
            tail[FACTOR_SUM] += squares.reduce_sum();
            let step = f32x8::splat(s, -steps.factors * approx_rsqrt(tail[FACTOR_SUM]));
            for k in 0..K {
                gradients[k].mul_add(step, v[k]).store_slice(&mut factors[k]);
            }
        }
        let weight_gradient = scaled_gradient + steps.l2 * x.abs() * tail[WEIGHT];
        tail[WEIGHT_SUM] += weight_gradient * weight_gradient;
        tail[WEIGHT] -= steps.linear * weight_gradient * approx_rsqrt(tail[WEIGHT_SUM]);
    }
}
