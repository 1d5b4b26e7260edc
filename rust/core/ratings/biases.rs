//! The model `y = p_user + q_item`, with each side's shrinkage estimated from the data.

use super::triplets::Triplets;
use crate::{Control, Result};

const SWEEPS: usize = 4;

pub(super) struct Biases {
    pub(super) values: [Vec<f32>; 2],
    /// For each side, the noise variance over the biases' variance: how many ratings of zero a
    /// row is deemed to have beside its own.
    pub(super) shrinkage: [f32; 2],
}

impl Biases {
    /// All zeros unless `wanted`.
    pub(super) fn fit(
        triplets: &Triplets,
        counts: &[impl AsRef<[f32]>; 2],
        wanted: bool,
        control: &Control<'_>,
    ) -> Result<Self> {
        let mut values = triplets.sizes.map(|rows| vec![0.0f32; rows]);
        let mut shrinkage = [5.0; 2];
        if !wanted {
            return Ok(Self { values, shrinkage });
        }
        let counts = counts.each_ref().map(AsRef::as_ref);
        let total: f64 = counts[0].iter().copied().map(f64::from).sum();
        let mut freedom = [0.0; 2];
        for side in [1, 0].repeat(SWEEPS) {
            control.check()?;
            let (mut sums, mut squares) = (vec![0.0f32; counts[side].len()], 0.0);
            for (rating, weight) in triplets.iter() {
                let rest = rating.value - values[1 - side][rating.rows[1 - side] as usize];
                sums[rating.rows[side] as usize] += weight * rest;
                squares += f64::from(weight * rest * rest);
            }
            let mut spread = 0.0;
            freedom[side] = 0.0;
            for ((bias, sum), count) in values[side].iter_mut().zip(sums).zip(counts[side]) {
                *bias = sum / (count + shrinkage[side]);
                squares += f64::from(*bias * (count * *bias - 2.0 * sum));
                spread += f64::from(*bias * *bias);
                freedom[side] += f64::from(count / (count + shrinkage[side]));
            }
            // MacKay's update: each variance is a sum of squares over its degrees of freedom.
            let noise = squares / (total - freedom[0] - freedom[1]).max(1.0);
            shrinkage[side] = (noise * freedom[side] / spread.max(1e-12)).clamp(0.5, 1e3) as f32;
        }
        Ok(Self { values, shrinkage })
    }
}
