//! Dot products and normalization of `f32` vectors.

/// `sum_f a_f b_f`. Eight running sums fix the order, so every CPU gives the same bits.
#[inline]
pub(crate) fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b[..a.len()].as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        sums = std::array::from_fn(|f| sums[f] + a[f] * b[f]);
    }
    a_rest.iter().zip(b_rest).fold(sum_lanes(sums), |sum, (a, b)| sum + a * b)
}

/// `sum_f a_f b_f c_f`, summed in the same order as [`dot`].
#[inline]
pub(crate) fn dot3(a: &[f32], b: &[f32], c: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest), (c, c_rest)) =
        (a.as_chunks::<8>(), b[..a.len()].as_chunks::<8>(), c[..a.len()].as_chunks::<8>());
    let mut sums = [0.0; 8];
    for ((a, b), c) in a.iter().zip(b).zip(c) {
        sums = std::array::from_fn(|f| sums[f] + a[f] * b[f] * c[f]);
    }
    let rest = a_rest.iter().zip(b_rest).zip(c_rest);
    rest.fold(sum_lanes(sums), |sum, ((a, b), c)| sum + a * b * c)
}

#[inline(always)]
fn sum_lanes(s: [f32; 8]) -> f32 {
    ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]))
}

/// Scales `vector` to the Euclidean norm `target`. A vector that is nearly zero becomes zero.
pub(crate) fn scale_to_norm(vector: &mut [f32], target: f32) {
    let norm = dot(vector, vector).sqrt();
    let factor = if norm > 1e-15 { target / norm } else { 0.0 };
    vector.iter_mut().for_each(|value| *value *= factor);
}

/// Turns scores into probabilities that are in proportion to their exponentials.
pub(crate) fn softmax(scores: &mut [f64]) {
    let top = scores.iter().copied().fold(f64::MIN, f64::max);
    scores.iter_mut().for_each(|score| *score = (*score - top).exp());
    let sum: f64 = scores.iter().sum();
    scores.iter_mut().for_each(|score| *score /= sum);
}

/// Adds `factor x x'` to a square matrix.
pub(crate) fn add_outer(matrix: &mut [f64], x: &[f64], factor: f64) {
    for (sums, first) in matrix.chunks_mut(x.len().max(1)).zip(x) {
        sums.iter_mut().zip(x).for_each(|(sum, second)| *sum += factor * first * second);
    }
}
