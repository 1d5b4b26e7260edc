//! Linear weights trained by FTRL-Proximal (McMahan et al., 2013), a batch at a time.
//!
//! With `g` a weight's gradient summed over the batch,
//!
//! ```text
//! n' = n + g^2        z += g - w (sqrt(n') - sqrt(n)) / rate
//! w  = 0 if |z| <= l1, else -(z - sign(z) l1) rate / (1 + sqrt(n'))
//! ```

use super::terms::{INTERCEPT, LinearTerms};
use crate::sgd::Forgetting;

/// A weight, its `z`, its `sqrt(n)`, and the gradient that the current batch has given it.
pub(super) type Record = [f32; 4];

#[derive(Clone, Debug, Default)]
pub(super) struct Ftrl {
    /// One for each output of each slot.
    pub(super) records: Vec<Record>,
    pub(super) outputs: usize,
    pub(super) rate: f32,
    pub(super) l1: f32,
}

impl Ftrl {
    /// All zeros, but for the intercepts.
    pub(super) fn new(slots: usize, intercepts: &[f32], rate: f32, l1: f32) -> Self {
        let outputs = intercepts.len();
        let mut records = vec![[0.0; 4]; slots * outputs];
        for (record, &w) in records[INTERCEPT as usize * outputs..].iter_mut().zip(intercepts) {
            *record = [w, -w / rate, 0.0, 0.0];
        }
        Self { records, outputs, rate, l1 }
    }

    /// Accumulates the gradient of some rows, given the loss's gradient at each of their scores.
    pub(super) fn accumulate(&mut self, terms: &LinearTerms, score_gradients: &[f32], scale: f32) {
        for (row, score_gradients) in terms.rows().zip(score_gradients.chunks_exact(self.outputs)) {
            if let [score_gradient] = score_gradients {
                row.iter().for_each(|&(slot, x)| {
                    self.records[slot as usize][3] += scale * score_gradient * x
                });
                continue;
            }
            for &(slot, x) in row {
                let own = self.records[slot as usize * self.outputs..].iter_mut();
                own.zip(score_gradients)
                    .for_each(|(record, score_gradient)| record[3] += scale * score_gradient * x);
            }
        }
    }

    /// Updates each weight of `terms` that has an accumulated gradient.
    pub(super) fn update(&mut self, terms: &LinearTerms) {
        for &(slot, _) in terms.all() {
            for record in &mut self.records[slot as usize * self.outputs..][..self.outputs] {
                let [w, z, sqrt_n, g] = *record;
                if g != 0.0 {
                    let new_sqrt_n = (sqrt_n * sqrt_n + g * g).sqrt();
                    let z = z + g - w * (new_sqrt_n - sqrt_n) / self.rate;
                    *record = [weight(z, new_sqrt_n, self.rate, self.l1, slot), z, new_sqrt_n, 0.0];
                }
            }
        }
    }

    /// Discounts each `n`, and moves `z` so that the weight stays. A `z` within the L1 penalty decays.
    pub(super) fn forget(&mut self, forgetting: Forgetting) {
        for [w, z, sqrt_n, _] in self.records.iter_mut().filter(|record| record[2] > 0.0) {
            let before = 1.0 + *sqrt_n;
            let after = forgetting.sum(before * before, 1.0).sqrt();
            *sqrt_n = after - 1.0;
            *z = if *w == 0.0 {
                *z * forgetting.kept
            } else {
                *z + *w * (before - after) / self.rate
            };
        }
    }

    /// Sets a record's `z` and `sqrt(n)`, and the weight that follows from them.
    pub(super) fn set(&mut self, index: usize, z: f32, sqrt_n: f32) {
        let slot = (index / self.outputs) as u32;
        self.records[index] = [weight(z, sqrt_n, self.rate, self.l1, slot), z, sqrt_n, 0.0];
    }

    /// Interpolates `averages` towards the weights by `share`. A weight of exactly zero stays zero.
    pub(super) fn lerp_into(&self, averages: &mut [f32], share: f32) {
        for (mean, &[w, ..]) in averages.iter_mut().zip(&self.records) {
            *mean = if w == 0.0 { 0.0 } else { *mean + share * (w - *mean) };
        }
    }
}

#[inline(always)]
fn weight(z: f32, sqrt_n: f32, rate: f32, l1: f32, slot: u32) -> f32 {
    let l1 = if slot == INTERCEPT { 0.0 } else { l1 };
    (z.clamp(-l1, l1) - z) * rate / (1.0 + sqrt_n)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::neural::{batch::Batch, fields::Fields, terms::Crosses};
    use crate::sgd::Rows;

    #[test]
    fn it_follows_the_formula_through_zero() {
        let rows = Rows { ends: vec![1, 2], ids: vec![0, 0], ..Rows::default() };
        let (mut terms, mut ftrl) = (LinearTerms::default(), Ftrl::new(2, &[0.3], 0.5, 1.0));
        terms.fill(Batch::new(&rows), &Fields::of(vec![0]), &Crosses::default());
        let (mut w, mut z, mut n, mut zeros) = (0.0f32, 0.0f32, 0.0f32, 0);
        for g in [0.6f32, 0.8, 0.4, -1.5, -2.0, -0.3] {
            ftrl.accumulate(&terms, &[0.25 * g, 0.75 * g], 1.0);
            ftrl.update(&terms);
            z += g - w * ((n + g * g).sqrt() - n.sqrt()) / 0.5;
            n += g * g;
            w = if z.abs() <= 1.0 { 0.0 } else { -(z - z.signum()) * 0.5 / (1.0 + n.sqrt()) };
            assert!((ftrl.records[1][0] - w).abs() < 1e-6);
            zeros += usize::from(ftrl.records[1][0] == 0.0);
        }
        assert_eq!(zeros, 2);
    }
}
