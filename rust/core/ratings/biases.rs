//! The bias-only baseline `y = p_user + q_item`, fitted by alternating ridge regression. Each
//! side's penalty is estimated from the data by empirical Bayes.

use super::triplets::Triplets;
use crate::{Control, Result};

const SWEEPS: usize = 4;

pub(super) struct Biases {
    pub(super) values: [Vec<f32>; 2],
    /// Each side's ridge penalty: the noise variance over the biases' variance. It acts like that
    /// many extra ratings of zero in each row.
    pub(super) shrinkage: [f32; 2],
}

impl Biases {
    /// The biases are all zero unless `enabled`.
    pub(super) fn fit(
        triplets: &Triplets,
        counts: &[impl AsRef<[f32]>; 2],
        enabled: bool,
        control: &Control<'_>,
    ) -> Result<Self> {
        let mut values = triplets.sizes.map(|rows| vec![0.0f32; rows]);
        let mut shrinkage = [5.0; 2];
        if !enabled {
            return Ok(Self { values, shrinkage });
        }
        let counts = counts.each_ref().map(AsRef::as_ref);
        let total: f64 = counts[0].iter().copied().map(f64::from).sum();
        let mut degrees_of_freedom = [0.0; 2];
        for side in [1, 0].repeat(SWEEPS) {
            control.check()?;
            let (mut sums, mut squares) = (vec![0.0f32; counts[side].len()], 0.0);
            for (rating, weight) in triplets.iter() {
                let residual = rating.value - values[1 - side][rating.rows[1 - side] as usize];
                sums[rating.rows[side] as usize] += weight * residual;
                squares += f64::from(weight * residual * residual);
            }
            let mut bias_squares = 0.0;
            degrees_of_freedom[side] = 0.0;
            for ((bias, sum), count) in values[side].iter_mut().zip(sums).zip(counts[side]) {
                *bias = sum / (count + shrinkage[side]);
                squares += f64::from(*bias * (count * *bias - 2.0 * sum));
                bias_squares += f64::from(*bias * *bias);
                degrees_of_freedom[side] += f64::from(count / (count + shrinkage[side]));
            }
            // MacKay's update: each variance is a sum of squares over its degrees of freedom.
            let noise = squares / (total - degrees_of_freedom[0] - degrees_of_freedom[1]).max(1.0);
            shrinkage[side] =
                (noise * degrees_of_freedom[side] / bias_squares.max(1e-12)).clamp(0.5, 1e3) as f32;
        }
        Ok(Self { values, shrinkage })
    }
}
