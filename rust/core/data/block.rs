//! Encoded rows.

use std::ops::Range;

use bytemuck::Pod;

/// The code of a category that is not in the vocabulary.
pub(crate) const UNSEEN: u32 = u32::MAX;
/// The code of a missing category.
pub(crate) const MISSING: u32 = u32::MAX - 1;

/// One field of some rows.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Cells {
    /// A vocabulary code, `UNSEEN` or `MISSING` for each row.
    Codes(Vec<u32>),
    /// A finite number for each row, or NaN.
    Numbers(Vec<f64>),
    /// Row `i` holds `codes[span(ends, i)]`: distinct, ascending, and never `MISSING`.
    Lists { ends: Vec<usize>, codes: Vec<u32> },
}

/// Rows of non-zero values. Row `i` is the range `span(ends, i)`, with ascending slots.
/// NaN is a missing value.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct SparseRows {
    pub(crate) ends: Vec<usize>,
    pub(crate) slots: Vec<u32>,
    pub(crate) values: Vec<f64>,
}

/// The features of some rows: one [`Cells`] for each field of the encoder, or sparse rows.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Features {
    Columns(Vec<Cells>),
    Sparse(SparseRows),
}

/// Training rows.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Block {
    pub(crate) features: Features,
    /// Each row's value, or the index of its class.
    pub(crate) targets: Vec<f64>,
    /// Positive weights, if any were given.
    pub(crate) weights: Option<Vec<f32>>,
    /// Each row's key in the `validate_by` column, if there is one.
    pub(super) split_keys: Option<Vec<u64>>,
}

/// The index range of row `row`, given where each row ends.
#[inline(always)]
pub(crate) fn span(ends: &[usize], row: usize) -> Range<usize> {
    row.checked_sub(1).map_or(0, |before| ends[before])..ends[row]
}

impl Cells {
    pub(crate) fn rows(&self) -> usize {
        match self {
            Self::Codes(codes) => codes.len(),
            Self::Numbers(numbers) => numbers.len(),
            Self::Lists { ends, .. } => ends.len(),
        }
    }

    pub(super) fn clear(&mut self) {
        match self {
            Self::Codes(codes) => codes.clear(),
            Self::Numbers(numbers) => numbers.clear(),
            Self::Lists { ends, codes } => (ends.clear(), codes.clear()).0,
        }
    }

    /// The codes of all rows; none for numbers.
    pub(crate) fn codes(&self) -> &[u32] {
        match self {
            Self::Codes(codes) | Self::Lists { codes, .. } => codes,
            Self::Numbers(_) => &[],
        }
    }

    /// The numbers of all rows; none for categories.
    pub(super) fn numbers(&self) -> &[f64] {
        if let Self::Numbers(numbers) = self { numbers } else { &[] }
    }

    /// Replaces each vocabulary code `c` by `map[c]`.
    pub(super) fn recode(&mut self, map: &[u32]) {
        let new = |code: u32| map.get(code as usize).copied().unwrap_or(code);
        match self {
            Self::Numbers(_) => {}
            Self::Codes(codes) => codes.iter_mut().for_each(|code| *code = new(*code)),
            Self::Lists { ends, codes } => {
                let (old_ends, old) = (std::mem::take(ends), std::mem::take(codes));
                for row in 0..old_ends.len() {
                    codes.extend(old[span(&old_ends, row)].iter().map(|&code| new(code)));
                    end_list(ends, codes);
                }
            }
        }
    }
}

/// Ends a row of a list field: sorts the codes that follow the last end, and drops repeats.
pub(super) fn end_list(ends: &mut Vec<usize>, codes: &mut Vec<u32>) {
    let start = ends.last().copied().unwrap_or(0);
    codes[start..].sort_unstable();
    let mut end = start;
    for at in start..codes.len() {
        if codes[at] != MISSING && (end == start || codes[end - 1] != codes[at]) {
            codes[end] = codes[at];
            end += 1;
        }
    }
    codes.truncate(end);
    ends.push(end);
}

impl SparseRows {
    #[inline(always)]
    pub(crate) fn row(&self, row: usize) -> (&[u32], &[f64]) {
        let range = span(&self.ends, row);
        (&self.slots[range.clone()], &self.values[range])
    }

    pub(super) fn clear(&mut self) {
        self.ends.clear();
        self.slots.clear();
        self.values.clear();
    }

    /// Appends a row of distinct slots in any order, and leaves out the `UNSEEN` ones.
    pub(super) fn push_row(&mut self, entries: &mut [(u32, f64)]) {
        entries.sort_unstable_by_key(|entry| entry.0);
        let known = &entries[..entries.partition_point(|entry| entry.0 != UNSEEN)];
        self.slots.extend(known.iter().map(|entry| entry.0));
        self.values.extend(known.iter().map(|entry| entry.1));
        self.ends.push(self.slots.len());
    }

    /// Replaces each slot `s` by `map[s]`.
    pub(super) fn recode(&mut self, map: &[u32]) {
        let (old, mut entries) = (std::mem::take(self), Vec::new());
        self.slots.reserve(old.slots.len());
        self.values.reserve(old.slots.len());
        for row in 0..old.ends.len() {
            let (slots, values) = old.row(row);
            entries.clear();
            entries.extend(slots.iter().zip(values).map(|(&slot, &x)| (map[slot as usize], x)));
            self.push_row(&mut entries);
        }
    }
}

impl Default for Features {
    fn default() -> Self {
        Self::Columns(Vec::new())
    }
}

impl Features {
    pub(super) fn clear(&mut self) {
        match self {
            Self::Sparse(rows) => rows.clear(),
            Self::Columns(fields) => fields.iter_mut().for_each(Cells::clear),
        }
    }

    pub(crate) fn rows(&self) -> usize {
        match self {
            Self::Sparse(sparse) => sparse.ends.len(),
            Self::Columns(fields) => fields.first().map_or(0, Cells::rows),
        }
    }
}

/// A vector whose contents can be moved to 32-bit words and back.
pub(super) trait Words {
    fn words(&self) -> &[u32];
    /// Resizes to `len` words, and returns them to be filled.
    fn refill(&mut self, len: usize) -> &mut [u32];
    fn release(&mut self);
}

impl<T: Pod> Words for Vec<T> {
    fn words(&self) -> &[u32] {
        bytemuck::cast_slice(self)
    }

    fn refill(&mut self, len: usize) -> &mut [u32] {
        self.resize(4 * len / size_of::<T>(), T::zeroed());
        bytemuck::cast_slice_mut(self)
    }

    fn release(&mut self) {
        *self = Vec::new();
    }
}

impl Block {
    pub(crate) fn rows(&self) -> usize {
        self.targets.len()
    }

    #[inline(always)]
    pub(crate) fn weight(&self, row: usize) -> f32 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    /// Every vector of the block, in a fixed order.
    pub(super) fn parts(&mut self) -> Vec<&mut dyn Words> {
        let mut parts: Vec<&mut dyn Words> = vec![&mut self.targets];
        parts.extend(self.weights.as_mut().map(|weights| weights as &mut dyn Words));
        parts.extend(self.split_keys.as_mut().map(|keys| keys as &mut dyn Words));
        match &mut self.features {
            Features::Sparse(SparseRows { ends, slots, values }) => {
                parts.extend([ends as &mut dyn Words, slots, values]);
            }
            Features::Columns(fields) => fields.iter_mut().for_each(|cells| match cells {
                Cells::Codes(codes) => parts.push(codes),
                Cells::Numbers(numbers) => parts.push(numbers),
                Cells::Lists { ends, codes } => parts.extend([ends as &mut dyn Words, codes]),
            }),
        }
        parts
    }
}
