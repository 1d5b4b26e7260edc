//! The ranker: a network with one hidden layer, which gives each item of a shortlist a logit.
//!
//! Its first unit is linear, and the others are ReLUs. The constant among the inputs gives the biases.

use fearless_simd::{Simd, f32x16, prelude::*};

use super::features::{prior_weight, used_inputs};
use super::signals::Setting;
use crate::Result;
use crate::file::{Reader, Writer};
use crate::kernels::{Matrix, View, multiply, simd};

pub(super) const UNITS: usize = 32;
/// A unit's output is the greater of its input and this.
const FLOORS: [f32; UNITS] = {
    let mut floors = [0.0; UNITS];
    floors[0] = f32::MIN;
    floors
};

#[derive(Clone)]
pub(super) struct Ranker {
    /// Which of the possible inputs it has.
    pub(super) inputs: Vec<usize>,
    /// A row for each input, and then a row of the units' output weights.
    pub(super) weights: Vec<[f32; UNITS]>,
    hidden: Matrix,
}

#[inline(always)]
fn halves<S: Simd>(simd: S, row: &[f32]) -> [f32x16<S>; 2] {
    [f32x16::from_slice(simd, &row[..16]), f32x16::from_slice(simd, &row[16..UNITS])]
}

impl Ranker {
    /// A fixed weighted sum of the inputs, for logs that are too small to train on.
    pub(super) fn untrained(setting: &Setting) -> Self {
        let inputs = used_inputs(setting);
        let mut weights = vec![[0.0; UNITS]; inputs.len() + 1];
        let linear = inputs.iter().map(|&input| prior_weight(input)).chain([1.0]);
        weights.iter_mut().zip(linear).for_each(|(row, weight)| row[0] = weight);
        Self::new(inputs, weights)
    }

    pub(super) fn new(inputs: Vec<usize>, weights: Vec<[f32; UNITS]>) -> Self {
        let hidden =
            Matrix::from_view(View::new(weights.as_flattened(), inputs.len(), UNITS, UNITS));
        Self { inputs, weights, hidden }
    }

    /// The ranker whose logit is a `share` of that of `untrained`, and the rest of its own.
    pub(super) fn blended(mut self, untrained: &Self, share: f32) -> Self {
        let Some((outputs, rows)) = self.weights.split_last_mut() else { return self };
        for (row, fixed) in rows.iter_mut().zip(&untrained.weights) {
            row[0] = (1.0 - share) * outputs[0] * row[0] + share * fixed[0];
        }
        *outputs = outputs.map(|weight| (1.0 - share) * weight);
        outputs[0] = 1.0;
        Self::new(self.inputs, self.weights)
    }

    fn view<'a>(&self, rows: &'a [f32]) -> View<'a> {
        let width = self.inputs.len();
        View::new(rows, rows.len() / width, width, width)
    }

    /// Writes the logit of each row of inputs. `units` gets the inputs of the units.
    pub(super) fn forward(&self, rows: &[f32], units: &mut Matrix, logits: &mut Vec<f32>) {
        let width = self.inputs.len();
        units.reshape(rows.len() / width, UNITS);
        let stride = units.stride();
        multiply(self.view(rows), &self.hidden, units.padded_mut(), stride);
        logits.resize(units.rows(), 0.0);
        simd!(simd => {
            let (floors, outputs) = (halves(simd, &FLOORS), halves(simd, &self.weights[width]));
            for (logit, row) in logits.iter_mut().zip(units.padded().chunks_exact(stride)) {
                let row = halves(simd, row);
                let first = row[0].max(floors[0]) * outputs[0];
                *logit = row[1].max(floors[1]).mul_add(outputs[1], first).reduce_sum();
            }
        });
    }

    /// Writes the gradient of the weights, given that of the logits and the `units` of
    /// [`forward`](Self::forward), which it overwrites.
    pub(super) fn backward(
        &self,
        rows: &[f32],
        units: &mut Matrix,
        slopes: &[f32],
        gradient: &mut [[f32; UNITS]],
    ) {
        let (width, stride) = (self.inputs.len(), units.stride());
        simd!(simd => {
            let (floors, outputs) = (halves(simd, &FLOORS), halves(simd, &self.weights[width]));
            let zero = f32x16::splat(simd, 0.0);
            let mut sums = [zero; 2];
            for (&slope, row) in slopes.iter().zip(units.padded_mut().chunks_exact_mut(stride)) {
                let inputs = halves(simd, row);
                for k in 0..2 {
                    sums[k] = inputs[k].max(floors[k]).mul_add(slope, sums[k]);
                    let passed = inputs[k].simd_gt(floors[k]).select(outputs[k] * slope, zero);
                    passed.store_slice(&mut row[16 * k..][..16]);
                }
            }
            sums[0].store_slice(&mut gradient[width][..16]);
            sums[1].store_slice(&mut gradient[width][16..]);
        });
        multiply(self.view(rows).transposed(), &*units, gradient.as_flattened_mut(), UNITS);
    }

    pub(super) fn write(&self, writer: &mut Writer) {
        writer.array("ranker", self.weights.as_flattened());
    }

    pub(super) fn read(reader: &Reader<'_>, setting: &Setting) -> Result<Self> {
        let inputs = used_inputs(setting);
        let weights = reader.floats::<f32>("ranker", (inputs.len() + 1) * UNITS)?;
        Ok(Self::new(inputs, weights.as_chunks().0.to_vec()))
    }
}

/// Turns logits into probabilities.
pub(super) fn softmax(logits: &mut [f32]) {
    let highest = logits.iter().copied().fold(f32::MIN, f32::max);
    logits.iter_mut().for_each(|logit| *logit = (*logit - highest).max(-40.0).exp());
    let factor = logits.iter().sum::<f32>().recip();
    logits.iter_mut().for_each(|value| *value *= factor);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_blend_mixes_the_logits() {
        let weights = (0..3).map(|i| std::array::from_fn(|j| ((i * UNITS + j) as f32).cos()));
        let mut linear = vec![[0.0; UNITS]; 3];
        (linear[0][0], linear[1][0], linear[2][0]) = (2.0, -1.0, 1.0);
        let [own, fixed] = [weights.collect(), linear].map(|all| Ranker::new(vec![0, 1], all));
        let logit = |ranker: &Ranker| {
            let mut logits = Vec::new();
            ranker.forward(&[0.5, 3.0], &mut Matrix::default(), &mut logits);
            logits[0]
        };
        assert_eq!(logit(&fixed), -2.0);
        let expected = 0.75 * logit(&own) - 0.5;
        assert!((logit(&own.blended(&fixed, 0.25)) - expected).abs() < 1e-4);
    }

    #[test]
    fn the_gradient_agrees_with_finite_differences() {
        let number = |at: usize| (at as f32 * 1.7).sin();
        let weights: Vec<_> =
            (0..4).map(|i| std::array::from_fn(|j| number(i * UNITS + j))).collect();
        let rows: Vec<_> = (500..515).map(|at| number(at * at)).collect();
        let (slopes, mut units, mut logits) =
            ([0.5, -1.0, 2.0, 0.0, 1.0], Matrix::default(), vec![]);
        let mut gradient = weights.clone();
        let ranker = Ranker::new(vec![0, 1, 2], weights.clone());
        ranker.forward(&rows, &mut units, &mut logits);
        ranker.backward(&rows, &mut units, &slopes, &mut gradient);

        // The reference is in `f64`, so that the step can be too small to cross a ReLU's corner.
        let loss = |cell: usize, step: f64| -> f64 {
            let weight =
                |i: usize, j| f64::from(weights[i][j]) + step * f64::from(i * UNITS + j == cell);
            let logit = |row: &[f32]| -> f64 {
                let unit = |j| (0..3).map(|i| f64::from(row[i]) * weight(i, j)).sum::<f64>();
                (0..UNITS).map(|j| unit(j).max(FLOORS[j].into()) * weight(3, j)).sum()
            };
            rows.chunks(3).zip(slopes).map(|(row, slope)| logit(row) * f64::from(slope)).sum()
        };
        let found: f32 = logits.iter().zip(slopes).map(|(logit, slope)| logit * slope).sum();
        assert!((f64::from(found) - loss(0, 0.0)).abs() < 1e-4);
        for (cell, &found) in gradient.as_flattened().iter().enumerate() {
            let expected = (loss(cell, 1e-7) - loss(cell, -1e-7)) / 2e-7;
            assert!((f64::from(found) - expected).abs() < 1e-4, "{cell}: {found}, {expected}");
        }
    }
}
