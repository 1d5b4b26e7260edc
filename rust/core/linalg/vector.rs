//! Dot products and normalization of `f32` vectors.

/// `sum_f a_f b_f`, in eight running sums, with the same bits on every CPU.
#[inline]
pub(crate) fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b[..a.len()].as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        sums = std::array::from_fn(|f| sums[f] + a[f] * b[f]);
    }
    a_rest.iter().zip(b_rest).fold(total(sums), |sum, (a, b)| sum + a * b)
}

/// `sum_f a_f b_f c_f`, likewise.
#[inline]
pub(crate) fn dot3(a: &[f32], b: &[f32], c: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest), (c, c_rest)) =
        (a.as_chunks::<8>(), b[..a.len()].as_chunks::<8>(), c[..a.len()].as_chunks::<8>());
    let mut sums = [0.0; 8];
    for ((a, b), c) in a.iter().zip(b).zip(c) {
        sums = std::array::from_fn(|f| sums[f] + a[f] * b[f] * c[f]);
    }
    let rest = a_rest.iter().zip(b_rest).zip(c_rest);
    rest.fold(total(sums), |sum, ((a, b), c)| sum + a * b * c)
}

#[inline(always)]
fn total(s: [f32; 8]) -> f32 {
    ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]))
}

/// Scales `vector` to `length`, unless it is next to zero.
pub(crate) fn set_length(vector: &mut [f32], length: f32) {
    let norm = dot(vector, vector).sqrt();
    let factor = if norm > 1e-15 { length / norm } else { 0.0 };
    vector.iter_mut().for_each(|value| *value *= factor);
}
