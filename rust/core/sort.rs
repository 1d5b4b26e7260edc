//! Sorting by a score. Each `sort_by` compiles a whole sorting algorithm, so these calls share one.

/// Sorts `items` from the highest score to the lowest, as `f64::total_cmp` orders them. Items with
/// equal scores keep their order.
pub(crate) fn sort_descending<T: Copy>(items: &mut Vec<T>, score: impl Fn(&T) -> f64) {
    let order = descending_order(items.len(), &|index| score(&items[index]));
    *items = order.iter().map(|&(_, index)| items[index]).collect();
}

/// Each index with its sort key, in order.
#[inline(never)]
fn descending_order(len: usize, score: &dyn Fn(usize) -> f64) -> Vec<(u64, usize)> {
    // The bits of a negative float grow as it falls. Inverting all but the sign bit makes those of
    // a positive one do the same, and leaves them below every negative one's.
    let key = |x: f64| if x.is_sign_negative() { x.to_bits() } else { x.to_bits() ^ u64::MAX >> 1 };
    let mut order: Vec<_> = (0..len).map(|index| (key(score(index)), index)).collect();
    order.sort_unstable();
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_stable_sort() {
        let scores =
            [1.5, -0.0, f64::NAN, 0.0, -2.0, 1.5, f64::NEG_INFINITY, 1e-310, -2.0, 7.0, -0.5];
        let mut expected: Vec<_> = (0..scores.len()).collect();
        let mut found = expected.clone();
        expected.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
        sort_descending(&mut found, |&index| scores[index]);
        assert_eq!(found, expected);
    }
}
