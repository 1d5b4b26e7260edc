//! An MLP for inference: weights and biases, with any batch norm folded in.

use crate::kernels::{Matrix, multiply_add, sparse_product};

#[derive(Clone, Debug)]
pub(super) struct Dense {
    /// One row for each input.
    pub(super) weights: Matrix,
    pub(super) bias: Vec<f32>,
}

/// With no layers, it adds nothing to a score.
#[derive(Clone, Debug, Default)]
pub(super) struct Mlp {
    pub(super) layers: Vec<Dense>,
}

impl Mlp {
    /// A network of zeros. `widths` runs from the inputs to the outputs.
    pub(super) fn zeros(widths: &[usize]) -> Self {
        let layer =
            |w: &[usize]| Dense { weights: Matrix::zeros(w[0], w[1]), bias: vec![0.0; w[1]] };
        Self { layers: widths.windows(2).map(layer).collect() }
    }

    /// Adds the outputs for the rows of `input` to `scores`, row after row.
    pub(super) fn add_scores(&self, input: &Matrix, buffers: &mut [Matrix; 2], scores: &mut [f32]) {
        let [current, next] = buffers;
        let (mut current, mut next) = (current, next);
        for (index, Dense { weights, bias }) in self.layers.iter().enumerate() {
            let source = if index == 0 { input.view() } else { current.view() };
            if index + 1 == self.layers.len() {
                for row in scores.chunks_exact_mut(bias.len()) {
                    row.iter_mut().zip(bias).for_each(|(score, bias)| *score += bias);
                }
                multiply_add(source, weights, scores, bias.len());
                break;
            }
            next.reshape(input.rows(), bias.len());
            for row in 0..input.rows() {
                next.row_mut(row).copy_from_slice(bias);
            }
            match index {
                0 => multiply_add(source, weights, next.padded_mut(), weights.stride()),
                _ => sparse_product(source, weights, next.padded_mut(), weights.stride(), true),
            }
            next.padded_mut().iter_mut().for_each(|sum| *sum = sum.max(0.0));
            std::mem::swap(&mut current, &mut next);
        }
    }
}
