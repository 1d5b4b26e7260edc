//! A trainable MLP (a *tower*): the forward pass, backpropagation and the optimizer's update.
//!
//! A batch is split into chunks. Each runs forward and backward on any thread, and is normalised by
//! its own statistics (ghost batch norm; Hoffer et al., 2017). Then each band of rows of a weight
//! matrix sums its gradient in chunk order and is updated, so no result depends on the threads.

use std::ops::Range;

use rand::RngExt;

use super::activation::{Activations, BIAS, EPSILON, GAIN, MEAN, Norm, VARIANCE};
use super::first_layer::FirstLayer;
use super::mlp::Mlp;
use super::optimizer::UpdateRule;
use crate::kernels::{Matrix, multiply, multiply_add, simd, sparse_product};
use crate::parallel;
use crate::random::{Rng, keyed};

/// A chunk with fewer rows is normalised by the running statistics.
const MIN_NORM_ROWS: usize = 8;
/// The window of batch norm's running statistics, in rows.
pub(super) const STATISTICS_ROWS: f32 = 2048.0;

/// A matrix of parameters, with the optimizer's two moments.
#[derive(Clone, Debug)]
pub(super) struct Parameter {
    pub(super) values: Matrix,
    pub(super) moments: [Matrix; 2],
}

impl Parameter {
    fn zeros(rows: usize, columns: usize) -> Self {
        let zeros = || Matrix::zeros(rows, columns);
        Self { values: zeros(), moments: [zeros(), zeros()] }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Layer {
    pub(super) weights: Parameter,
    /// Each unit's bias and gain.
    pub(super) units: Parameter,
    /// Each unit's running mean and variance.
    pub(super) statistics: Matrix,
}

impl Layer {
    /// The number of [`matrices`](Self::matrices).
    pub(super) const MATRICES: usize = 7;

    pub(super) fn matrices(&self) -> [&Matrix; Self::MATRICES] {
        let (Parameter { values: a, moments: [b, c] }, units) = (&self.weights, &self.units);
        [a, b, c, &units.values, &units.moments[0], &units.moments[1], &self.statistics]
    }

    pub(super) fn matrices_mut(&mut self) -> [&mut Matrix; Self::MATRICES] {
        let Parameter { values: a, moments: [b, c] } = &mut self.weights;
        let Parameter { values: d, moments: [e, f] } = &mut self.units;
        [a, b, c, d, e, f, &mut self.statistics]
    }
}

/// With no layers, it adds nothing to a score and learns nothing.
#[derive(Clone, Debug, Default)]
pub(super) struct Tower {
    pub(super) layers: Vec<Layer>,
    pub(super) batch_norm: bool,
    pub(super) dropout: f32,
    /// The rows averaged into the running statistics, up to `STATISTICS_ROWS`.
    pub(super) rows_seen: f32,
}

/// The activations and gradients of one chunk.
#[derive(Debug, Default)]
pub(super) struct Pass {
    pub(super) input: Matrix,
    pub(super) input_gradient: Matrix,
    pub(super) first_layer: FirstLayer,
    hidden: Vec<Activations>,
    /// For each layer, the gradient at its sums, and at its units' parameters.
    gradients: Vec<Matrix>,
    unit_gradients: Vec<Matrix>,
}

/// A layer's buffers that all chunks share: its transposed weights and its summed gradients.
#[derive(Debug, Default)]
pub(super) struct LayerBuffers {
    transposed: Matrix,
    pub(super) weight_gradient: Matrix,
    pub(super) unit_gradient: Matrix,
}

impl Pass {
    fn source(&self, layer: usize) -> &Matrix {
        layer.checked_sub(1).map_or(&self.input, |below| &self.hidden[below].outputs)
    }

    /// Some rows of the gradient of a layer's weights, written to `out` or added to it.
    fn weight_gradient(&self, layer: usize, rows: Range<usize>, out: &mut [f32], add: bool) {
        let (source, gradient) = (self.source(layer), &self.gradients[layer]);
        if layer == 0 {
            return self.first_layer.weight_gradient((source, gradient), rows, out, add);
        }
        let inputs = source.view().columns(rows).transposed();
        sparse_product(inputs, gradient, out, gradient.stride(), add);
    }
}

impl Tower {
    /// `widths` runs from the inputs to the outputs. Weights start uniform within 1 / sqrt(inputs).
    pub(super) fn new(widths: &[usize], batch_norm: bool, dropout: f32, rng: &mut Rng) -> Self {
        let count = widths.len() - 1;
        let mut layer = |(index, w): (usize, &[usize])| {
            let (mut weights, mut units) =
                (Parameter::zeros(w[0], w[1]), Parameter::zeros(2, w[1]));
            // Small output weights keep the first scores near the prior.
            let bound = if index + 1 == count { 0.3 } else { 1.0 } / (w[0] as f32).sqrt();
            for row in 0..w[0] {
                weights.values.row_mut(row).fill_with(|| bound * (2.0 * rng.random::<f32>() - 1.0));
            }
            units.values.row_mut(GAIN).fill(1.0);
            let mut statistics = Matrix::zeros(2, w[1]);
            statistics.row_mut(VARIANCE).fill(1.0);
            Layer { weights, units, statistics }
        };
        let layers = widths.windows(2).enumerate().map(&mut layer).collect();
        Self { layers, batch_norm, dropout, rows_seen: 0.0 }
    }

    pub(super) fn set_output_bias(&mut self, bias: &[f32]) {
        let last = self.layers.len() - 1;
        self.layers[last].units.values.row_mut(BIAS).copy_from_slice(bias);
    }

    pub(super) fn is_finite(&self) -> bool {
        let finite = |m: &Matrix| {
            (0..m.rows()).all(|i| m.row(i).iter().fold(true, |all, x| all & x.is_finite()))
        };
        self.layers.iter().flat_map(Layer::matrices).all(finite)
    }

    /// Counts more rows into the window of the running statistics.
    pub(super) fn count_rows(&mut self, rows: usize) {
        self.rows_seen = STATISTICS_ROWS.min(self.rows_seen + rows as f32);
    }

    fn norm(&self, rows: usize) -> Norm {
        match (self.batch_norm, rows) {
            (false, _) => Norm::Off,
            (true, MIN_NORM_ROWS..) => Norm::Chunk,
            (true, _) => Norm::Running,
        }
    }

    /// Transposes the weights into `buffers`, for the backward passes of one step.
    pub(super) fn prepare(&self, buffers: &mut Vec<LayerBuffers>) {
        buffers.resize_with(self.layers.len(), LayerBuffers::default);
        parallel::for_each(self.layers.iter().zip(buffers), |(layer, buffers)| {
            buffers.transposed.assign(layer.weights.values.view().transposed());
        });
    }

    /// Adds the outputs for `pass.input` to `scores`, row after row.
    pub(super) fn forward(&self, pass: &mut Pass, seed: u64, scores: &mut [f32]) {
        let Some(last) = self.layers.len().checked_sub(1) else { return };
        let rows = pass.input.rows();
        let norm = self.norm(rows);
        pass.hidden.resize_with(last, Activations::default);
        for (index, layer) in self.layers[..last].iter().enumerate() {
            let (below, rest) = pass.hidden.split_at_mut(index);
            let (own, weights) = (&mut rest[0], &layer.weights.values);
            own.sums.reshape(rows, weights.columns());
            match below.last().map(|below| below.outputs.view()) {
                Some(source) => {
                    sparse_product(source, weights, own.sums.padded_mut(), weights.stride(), false);
                }
                None => pass.first_layer.forward(&pass.input, weights, &mut own.sums),
            }
            own.statistics.assign(layer.statistics.view());
            let seed = keyed(seed, index as u64);
            simd!(simd => own.forward(simd, &layer.units.values, norm, self.dropout, seed));
        }
        let top = &self.layers[last];
        let bias = top.units.values.row(BIAS);
        for row in scores.chunks_exact_mut(bias.len()) {
            row.iter_mut().zip(bias).for_each(|(score, bias)| *score += bias);
        }
        multiply_add(pass.source(last).view(), &top.weights.values, scores, bias.len());
    }

    /// Backpropagates `score_gradients` to `pass.input_gradient`.
    pub(super) fn backward(
        &self,
        pass: &mut Pass,
        buffers: &[LayerBuffers],
        score_gradients: &[f32],
    ) {
        let Some(last) = self.layers.len().checked_sub(1) else { return };
        let rows = pass.input.rows();
        let norm = self.norm(rows);
        pass.gradients.resize_with(last + 1, Matrix::default);
        pass.unit_gradients.resize_with(last + 1, Matrix::default);
        for (layer, gradient) in self.layers.iter().zip(&mut pass.unit_gradients) {
            gradient.reshape(2, layer.statistics.columns());
            gradient.padded_mut().fill(0.0);
        }
        let outputs = score_gradients.len() / rows;
        pass.gradients[last].reshape(rows, outputs);
        for (row, score_gradients) in score_gradients.chunks_exact(outputs).enumerate() {
            pass.gradients[last].row_mut(row).copy_from_slice(score_gradients);
            add(pass.unit_gradients[last].row_mut(BIAS), score_gradients);
        }
        for index in (0..=last).rev() {
            let (below, own) = pass.gradients.split_at_mut(index);
            let target = below.last_mut().unwrap_or(&mut pass.input_gradient);
            let transposed = &buffers[index].transposed;
            target.reshape(rows, transposed.columns());
            let Some(below) = index.checked_sub(1) else {
                return pass.first_layer.backward(&own[0], transposed, target);
            };
            multiply(own[0].view(), transposed, target.padded_mut(), transposed.stride());
            let (values, units) = (&pass.hidden[below], &self.layers[below].units.values);
            let unit_gradient = &mut pass.unit_gradients[below];
            simd!(simd => values.backward(simd, units, norm, self.dropout, target, unit_gradient));
        }
    }

    /// Sums the gradients of `passes` into `buffers`, and takes a step.
    pub(super) fn update<'a>(
        &mut self,
        passes: impl Iterator<Item = &'a Pass> + Clone + Sync,
        buffers: &mut [LayerBuffers],
        rule: UpdateRule,
    ) {
        for pass in passes.clone().filter(|pass| pass.input.rows() >= MIN_NORM_ROWS) {
            let rows = pass.input.rows() as f32;
            self.count_rows(pass.input.rows());
            for (layer, values) in self.layers.iter_mut().zip(&pass.hidden) {
                let running = layer.statistics.padded_mut();
                lerp(running, values.statistics.padded(), rows / self.rows_seen);
            }
        }
        let layers = self.layers.iter_mut().zip(buffers).enumerate();
        parallel::for_each(layers, |(index, (layer, buffers))| {
            let Parameter { values, moments: [first, second] } = &mut layer.units;
            let total = &mut buffers.unit_gradient;
            total.reshape(2, values.columns());
            total.padded_mut().fill(0.0);
            for pass in passes.clone() {
                add(total.padded_mut(), pass.unit_gradients[index].padded());
            }
            let state = [values.padded_mut(), first.padded_mut(), second.padded_mut()];
            simd!(simd => rule.apply(simd, total.padded(), state));

            let Parameter { values, moments: [first, second] } = &mut layer.weights;
            let (band, stride) = (band_rows(values.rows()), values.stride());
            buffers.weight_gradient.reshape(values.rows(), values.columns());
            let [a, b, c, d] = [&mut buffers.weight_gradient, values, first, second]
                .map(|matrix| matrix.padded_mut().chunks_mut(band * stride));
            let bands = a.zip(b).zip(c.zip(d)).enumerate();
            parallel::for_each(bands, |(number, ((gradient, values), (first, second)))| {
                let rows = number * band..number * band + gradient.len() / stride;
                for (order, pass) in passes.clone().enumerate() {
                    pass.weight_gradient(index, rows.clone(), gradient, order > 0);
                }
                simd!(simd => rule.apply(simd, gradient, [values, first, second]));
            });
        });
    }

    /// Interpolates `averaged` by `share` towards this network, with its batch norm folded in.
    pub(super) fn lerp_into(&self, averaged: &mut Mlp, share: f32) {
        for (index, (layer, dense)) in self.layers.iter().zip(&mut averaged.layers).enumerate() {
            let mut bias = layer.units.values.row(BIAS).to_vec();
            let mut scale = vec![1.0; bias.len()];
            if self.batch_norm && index + 1 < self.layers.len() {
                let (gain, statistics) = (layer.units.values.row(GAIN), &layer.statistics);
                for unit in 0..bias.len() {
                    scale[unit] = gain[unit] / (statistics.row(VARIANCE)[unit] + EPSILON).sqrt();
                    bias[unit] -= scale[unit] * statistics.row(MEAN)[unit];
                }
            }
            lerp(&mut dense.bias, &bias, share);
            for row in 0..dense.weights.rows() {
                let folded = layer.weights.values.row(row).iter().zip(&scale).map(|(w, s)| w * s);
                for (average, weight) in dense.weights.row_mut(row).iter_mut().zip(folded) {
                    *average += share * (weight - *average);
                }
            }
        }
    }
}

/// Rows of a weight matrix in one task. No sum depends on it, so it may depend on the thread count.
fn band_rows(rows: usize) -> usize {
    rows.div_ceil(rayon::current_num_threads()).next_multiple_of(48).min(144)
}

fn add(totals: &mut [f32], values: &[f32]) {
    totals.iter_mut().zip(values).for_each(|(total, value)| *total += value);
}

/// Linear interpolation in place: `average += share * (value - average)`.
fn lerp(averages: &mut [f32], values: &[f32], share: f32) {
    averages.iter_mut().zip(values).for_each(|(mean, value)| *mean += share * (value - *mean));
}
