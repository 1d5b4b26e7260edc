//! A sparse accumulator: the sum of some sparse rows, in time that depends on their entries alone
//! (Gilbert, Moler and Schreiber, 1992).

use bytemuck::Zeroable;

/// A value for each index that was touched. Those indices have *slots*, numbered from 1 in the order
/// of their first touch. Slot 0 stands for all others, and its value is zero.
#[derive(Default)]
pub(crate) struct Accumulator<T> {
    slots: Vec<u32>,
    indices: Vec<u32>,
    values: Vec<T>,
    len: usize,
}

impl<T: Copy + Zeroable> Accumulator<T> {
    /// Forgets every index, and makes room for those below `size`.
    pub(crate) fn reset(&mut self, size: usize) {
        if self.slots.len() < size.max(1) {
            self.slots = vec![0; size.max(1)];
            self.indices = vec![0; size + 2];
            self.values = vec![T::zeroed(); size + 2];
        } else {
            self.indices[1..=self.len].iter().for_each(|&index| self.slots[index as usize] = 0);
            self.values[1..=self.len].fill(T::zeroed());
        }
        self.len = 0;
    }

    /// Touches each index of a row, and lets `add` change its value by that of the entry.
    #[inline(always)]
    pub(crate) fn add_row<V>(&mut self, row: (&[u32], &[V]), add: impl Fn(&mut T, &V)) {
        let (slots, indices, values) =
            (&mut self.slots[..], &mut self.indices[..], &mut self.values[..]);
        let mut len = self.len as u32;
        for (&index, entry) in row.0.iter().zip(row.1) {
            // A branch on whether the index is new would be mispredicted half of the time.
            let slot = &mut slots[index as usize];
            let is_new = *slot == 0;
            indices[len as usize + 1] = index;
            len += u32::from(is_new);
            *slot = std::hint::select_unpredictable(is_new, len, *slot);
            add(&mut values[*slot as usize], entry);
        }
        self.len = len as usize;
    }

    /// Touches an index, and gives its value.
    #[inline]
    pub(crate) fn entry(&mut self, index: u32) -> &mut T {
        self.add_row((&[index], &[()]), |_, ()| {});
        &mut self.values[self.slots[index as usize] as usize]
    }

    #[inline(always)]
    pub(crate) fn slot(&self, index: u32) -> usize {
        self.slots[index as usize] as usize
    }

    #[inline(always)]
    pub(crate) fn get(&self, index: u32) -> &T {
        &self.values[self.slot(index)]
    }

    /// The indices that were touched, in the order of their slots.
    pub(crate) fn indices(&self) -> &[u32] {
        &self.indices[1..=self.len]
    }

    /// Their values.
    pub(crate) fn values(&self) -> &[T] {
        &self.values[1..=self.len]
    }

    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = (u32, &T)> {
        self.indices().iter().copied().zip(self.values())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_rows_and_forgets_them() {
        let mut sums = Accumulator::<f32>::default();
        for size in [3, 3, 9, 3] {
            sums.reset(size);
            assert_eq!((sums.indices().len(), *sums.get(2)), (0, 0.0));
            sums.add_row((&[2, 0], &[1.0, 2.0]), |sum, x| *sum += x);
            sums.add_row((&[0, 1, 2], &[3.0, 4.0, 5.0]), |sum, x| *sum += x);
            *sums.entry(1) += 0.5;
            assert_eq!((sums.indices(), sums.values()), (&[2, 0, 1][..], &[6.0, 5.0, 4.5][..]));
        }
    }
}
