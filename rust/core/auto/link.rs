//! Between a model's scores and the raw scores that are blended.
//!
//! A row has one raw score for a value, one for two classes (the log odds of the second), and one
//! for each of more classes (the logarithm of its probability, up to a constant).

use crate::data::Encoder;
use crate::linalg::softmax;

/// The number of raw scores of a row.
pub(super) fn raw_width(encoder: &Encoder) -> usize {
    if encoder.outputs() == 2 { 1 } else { encoder.outputs() }
}

/// Adds `weight` times the raw scores of some rows to `raw`. `floor` is first spread over the classes.
pub(super) fn add_raw(
    encoder: &Encoder,
    scores: &[f64],
    (weight, floor): (f64, f64),
    raw: &mut [f64],
) {
    let floor = floor / encoder.outputs() as f64;
    match encoder.classes().map(|classes| classes.len()) {
        None => raw.iter_mut().zip(scores).for_each(|(sum, value)| *sum += weight * value),
        Some(2) => {
            // One of the two probabilities is 1 less the other, so it can't resolve less than this.
            let odds = |pair: &[f64]| pair[1].max(1e-16) + floor;
            let against = |pair: &[f64]| pair[0].max(1e-16) + floor;
            for (sum, pair) in raw.iter_mut().zip(scores.chunks_exact(2)) {
                *sum += weight * (odds(pair) / against(pair)).ln();
            }
        }
        Some(_) => {
            raw.iter_mut()
                .zip(scores)
                .for_each(|(sum, p)| *sum += weight * (p.max(1e-300) + floor).ln());
        }
    }
}

/// Writes the values or the probabilities of some rows' raw scores.
pub(super) fn write_scores(encoder: &Encoder, raw: &[f64], out: &mut [f64]) {
    for (raw, out) in
        raw.chunks_exact(raw_width(encoder)).zip(out.chunks_exact_mut(encoder.outputs()))
    {
        let first = out.len() - raw.len();
        out[0] = 0.0;
        out[first..]
            .iter_mut()
            .zip(raw)
            .for_each(|(out, raw)| *out = raw.clamp(f64::MIN, f64::MAX));
        if encoder.classes().is_some() {
            softmax(out);
        }
    }
}

/// The raw scores of probabilities that are in proportion to these weights of the classes.
pub(super) fn raw_of_weights(encoder: &Encoder, weights: &[f64]) -> Vec<f64> {
    let (total, mut raw) = (weights.iter().sum::<f64>(), vec![0.0; raw_width(encoder)]);
    add_raw(encoder, &Vec::from_iter(weights.iter().map(|w| w / total)), (1.0, 0.0), &mut raw);
    raw
}
