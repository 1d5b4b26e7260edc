//! A set of a block's rows, with a bit for each.

const WORDS: usize = 4;
/// The most rows of a set.
pub(crate) const SET_ROWS: usize = 64 * WORDS;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct RowSet([u64; WORDS]);

impl RowSet {
    pub(crate) fn first(rows: usize) -> Self {
        let missing = |word: usize| (64 * word + 64).saturating_sub(rows) as u32;
        Self(std::array::from_fn(|word| u64::MAX.unbounded_shr(missing(word))))
    }

    #[inline(always)]
    pub(crate) fn zip(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self(std::array::from_fn(|word| combine(self.0[word], other.0[word])))
    }

    #[inline(always)]
    pub(crate) fn is_empty(self) -> bool {
        self.0.iter().fold(0, |any, word| any | word) == 0
    }

    #[inline(always)]
    pub(crate) fn for_each(self, mut visit: impl FnMut(usize)) {
        for (at, mut word) in self.0.into_iter().enumerate() {
            while word != 0 {
                visit(64 * at + word.trailing_zeros() as usize);
                word &= word - 1;
            }
        }
    }

    /// The rows that pass a test, and their number.
    #[inline(always)]
    pub(crate) fn filter(self, passes: impl Fn(usize) -> bool) -> (Self, u32) {
        let (mut kept, mut count) = (self, 0);
        for (at, kept) in kept.0.iter_mut().enumerate() {
            let mut word = std::mem::take(kept);
            while word != 0 {
                let bit = word.trailing_zeros();
                let passed = passes(64 * at + bit as usize);
                *kept |= u64::from(passed) << bit;
                count += u32::from(passed);
                word &= word - 1;
            }
        }
        (kept, count)
    }
}

/// Replaces `sets` by the rows whose code is not zero, for each of `width` features.
pub(crate) fn nonzero_rows((codes, starts): (&[u8], &[u32]), width: usize, sets: &mut Vec<RowSet>) {
    sets.clear();
    sets.resize(width, RowSet::default());
    for (row, &start) in starts.iter().enumerate() {
        let mut mark = |feature: usize| sets[feature].0[row / 64] |= 1 << (row % 64);
        let (words, rest) = codes[start as usize..][..width].as_chunks::<8>();
        for (at, word) in words.iter().enumerate() {
            let mut word = u64::from_le_bytes(*word);
            while word != 0 {
                let byte = word.trailing_zeros() / 8;
                mark(8 * at + byte as usize);
                word &= !(0xff << (8 * byte));
            }
        }
        (8 * words.len()..).zip(rest).filter(|(_, code)| **code != 0).for_each(|(at, _)| mark(at));
    }
}

/// Scratch space for the descent of sets.
#[derive(Clone, Debug, Default)]
pub(crate) struct RowSetScratch {
    pub(crate) nonzero: Vec<RowSet>,
    /// The sets that are still to descend, each with its node and its size.
    pub(crate) stack: Vec<(u32, RowSet, u32)>,
    /// For each tree and row, the node at which its set stopped.
    pub(crate) places: Vec<u32>,
}
