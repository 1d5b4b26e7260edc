//! Linear weights trained by FTRL-Proximal (McMahan et al., 2013), a batch at a time.
//!
//! With `g` a weight's gradient summed over the batch,
//!
//! ```text
//! n' = n + g^2        z += g - w (sqrt(n') - sqrt(n)) / rate
//! w  = 0 if |z| <= l1, else -(z - sign(z) l1) rate / (1 + sqrt(n'))
//! ```

use super::terms::{INTERCEPT, Terms};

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

    /// Adds the gradient of some rows, given the loss's slope at each of their scores.
    pub(super) fn gather(&mut self, terms: &Terms, slopes: &[f32], scale: f32) {
        for (row, slopes) in terms.rows().zip(slopes.chunks_exact(self.outputs)) {
            if let [slope] = slopes {
                row.iter()
                    .for_each(|&(slot, x)| self.records[slot as usize][3] += scale * slope * x);
                continue;
            }
            for &(slot, x) in row {
                let own = self.records[slot as usize * self.outputs..].iter_mut();
                own.zip(slopes).for_each(|(record, slope)| record[3] += scale * slope * x);
            }
        }
    }

    /// Steps each weight of `terms` that has a gradient waiting.
    pub(super) fn update(&mut self, terms: &Terms) {
        for &(slot, _) in terms.all() {
            for record in &mut self.records[slot as usize * self.outputs..][..self.outputs] {
                let [w, z, root, g] = *record;
                if g != 0.0 {
                    let grown = (root * root + g * g).sqrt();
                    let z = z + g - w * (grown - root) / self.rate;
                    *record = [weight(z, grown, self.rate, self.l1, slot), z, grown, 0.0];
                }
            }
        }
    }

    /// Moves by `share` of the way to `other`.
    pub(super) fn mix(&mut self, other: &Self, share: f32) {
        for (index, ([w, z, root, _], other)) in
            self.records.iter_mut().zip(&other.records).enumerate()
        {
            *z += share * (other[1] - *z);
            *root += share * (other[2] - *root);
            *w = weight(*z, *root, self.rate, self.l1, (index / self.outputs) as u32);
        }
    }

    /// Moves `averages` by `share` of the way to the weights, and keeps their exact zeros.
    pub(super) fn blend_into(&self, averages: &mut [f32], share: f32) {
        for (mean, &[w, ..]) in averages.iter_mut().zip(&self.records) {
            *mean = if w == 0.0 { 0.0 } else { *mean + share * (w - *mean) };
        }
    }
}

#[inline(always)]
fn weight(z: f32, root: f32, rate: f32, l1: f32, slot: u32) -> f32 {
    let l1 = if slot == INTERCEPT { 0.0 } else { l1 };
    (z.clamp(-l1, l1) - z) * rate / (1.0 + root)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::neural::{batch::Batch, fields::Fields, terms::Crosses};
    use crate::sgd::Rows;

    #[test]
    fn it_follows_the_formula_through_zero() {
        let rows = Rows { ends: vec![1, 2], ids: vec![0, 0], ..Rows::default() };
        let (mut terms, mut ftrl) = (Terms::default(), Ftrl::new(2, &[0.3], 0.5, 1.0));
        terms.fill(Batch::new(&rows), &Fields::of(vec![0]), &Crosses::default());
        let (mut w, mut z, mut n, mut zeros) = (0.0f32, 0.0f32, 0.0f32, 0);
        for g in [0.6f32, 0.8, 0.4, -1.5, -2.0, -0.3] {
            ftrl.gather(&terms, &[0.25 * g, 0.75 * g], 1.0);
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
