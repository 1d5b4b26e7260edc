//! Which features stand for unseen ones: in training, so that each field's fallback is learned,
//! and in a holdout, whose features may not occur in any training row.

use super::layout::{Layout, RESERVED};
use super::packed::UnseenMasking;
use super::statistics::Statistics;

/// Each feature's [`UnseenMasking`] probability, in 65,536ths: `1 / (1 + 2 n)` for a category that
/// occurs in `n` rows.
pub(super) fn masking_probabilities(layout: &Layout, statistics: &Statistics) -> Vec<u16> {
    if layout.knots.is_empty() {
        return Vec::new();
    }
    let mut probabilities = vec![0; layout.features()];
    for (&start, column) in layout.starts.iter().zip(&statistics.columns) {
        for (probability, &rows) in
            probabilities[(start + RESERVED) as usize..].iter_mut().zip(&column.counts)
        {
            *probability = (65_536.0 / (1.0 + 2.0 * rows.max(1) as f64)).ceil() as u16;
        }
    }
    probabilities
}

impl UnseenMasking<'_> {
    /// The id by which a holdout reads each feature. One of groups tells which are trained. In one
    /// of single rows, a category of one row is untrained if that row is held out, and so is unseen.
    pub(super) fn stand_ins(&self, is_trained: Option<&[bool]>) -> Vec<u32> {
        if let Some(is_trained) = is_trained {
            return stand_ins_of_untrained(self.layout, is_trained);
        }
        let stand_in = |(id, &probability): (u32, &u16)| match probability >= u16::MAX / 3 {
            true => self.layout.starts[self.layout.field_of(id)],
            false => id,
        };
        (0..).zip(self.probabilities).map(stand_in).collect()
    }
}

/// The id by which a holdout of groups reads each feature. There a category of many rows may be
/// untrained too, and is read as unseen. An untrained knot is read as the nearest trained one, as a
/// number beyond the last knot would be.
fn stand_ins_of_untrained(layout: &Layout, is_trained: &[bool]) -> Vec<u32> {
    let mut stand_ins = Vec::from_iter(0..is_trained.len() as u32);
    for (ids, knots) in layout.starts.windows(2).zip(&layout.knots) {
        let (first, is_trained) = (ids[0] + RESERVED, |id: &u32| is_trained[*id as usize]);
        let trained = Vec::from_iter((first..first + knots.len() as u32).filter(is_trained));
        for id in (first..ids[1]).filter(|id| !is_trained(id)) {
            let nearest = trained.iter().min_by_key(|knot| knot.abs_diff(id));
            stand_ins[id as usize] = *nearest.unwrap_or(&ids[0]);
        }
    }
    stand_ins
}
