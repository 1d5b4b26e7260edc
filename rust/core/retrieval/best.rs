//! Selecting the items with the highest scores.

/// An item and its score in one integer, ordered by descending score and then by code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Scored(u64);

/// Makes the bits of a float fall as it grows. It is its own inverse.
#[inline(always)]
fn descending(bits: u32) -> u32 {
    bits ^ (!(bits.cast_signed() >> 31).cast_unsigned() >> 1)
}

impl Scored {
    #[inline(always)]
    pub(crate) fn new(item: u32, score: f32) -> Self {
        Self(u64::from(descending(score.to_bits())) << 32 | u64::from(item))
    }

    #[inline(always)]
    pub(crate) fn item(self) -> u32 {
        self.0 as u32
    }

    #[inline(always)]
    pub(crate) fn score(self) -> f32 {
        f32::from_bits(descending((self.0 >> 32) as u32))
    }
}

/// Keeps the best `count`, in no particular order.
#[inline(never)]
pub(crate) fn keep_best(items: &mut Vec<Scored>, count: usize) {
    if items.len() > count {
        items.select_nth_unstable(count);
        items.truncate(count);
    }
}

/// Keeps the best `count`, best first.
#[inline(never)]
pub(crate) fn sort_best(items: &mut Vec<Scored>, count: usize) {
    keep_best(items, count);
    items.sort_unstable();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn orders_by_score_and_then_by_code() {
        let scores = [0.5, -2.0, 7.0, 0.0, -0.25, 7.0, f32::NEG_INFINITY];
        let mut items = (0..).zip(scores).map(|(item, score)| Scored::new(item, score)).collect();
        sort_best(&mut items, 6);
        assert!(items.iter().map(|hit| hit.item()).eq([2, 5, 0, 3, 4, 1]));
        assert!(items.iter().all(|hit| hit.score() == scores[hit.item() as usize]));
    }
}
