//! An owned sparse matrix in compressed sparse row form, with entries of any type.

use std::ops::Range;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Csr<T> {
    /// Row `i` has the entries `starts[i]..starts[i + 1]`.
    pub(crate) starts: Vec<usize>,
    /// The column of each entry.
    pub(crate) indices: Vec<u32>,
    pub(crate) values: Vec<T>,
}

impl<T> Default for Csr<T> {
    fn default() -> Self {
        Self { starts: vec![0], indices: Vec::new(), values: Vec::new() }
    }
}

impl<T: Copy + Default> Csr<T> {
    /// A matrix of `rows` rows from `(row, column, value)` entries, which it goes through twice.
    /// Those of a row keep their order.
    pub(crate) fn from_entries(
        rows: usize,
        entries: impl Iterator<Item = (u32, u32, T)> + Clone,
    ) -> Self {
        // While the entries are placed, `starts[row + 1]` is the next free position of the row.
        let mut starts = vec![0; rows + 2];
        entries.clone().for_each(|(row, ..)| starts[row as usize + 2] += 1);
        (2..rows + 2).for_each(|row| starts[row] += starts[row - 1]);
        let len = starts.pop().unwrap_or(0);
        let (mut indices, mut values) = (vec![0; len], vec![T::default(); len]);
        entries.for_each(|(row, column, value)| {
            let next = &mut starts[row as usize + 1];
            (indices[*next], values[*next]) = (column, value);
            *next += 1;
        });
        Self { starts, indices, values }
    }

    pub(crate) fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline(always)]
    pub(crate) fn span(&self, row: usize) -> Range<usize> {
        self.starts[row]..self.starts[row + 1]
    }

    #[inline(always)]
    pub(crate) fn row(&self, row: usize) -> (&[u32], &[T]) {
        (&self.indices[self.span(row)], &self.values[self.span(row)])
    }

    /// The `(column, value)` entries of a row.
    #[inline(always)]
    pub(crate) fn entries(&self, row: usize) -> impl ExactSizeIterator<Item = (u32, T)> + Clone {
        let (indices, values) = self.row(row);
        indices.iter().copied().zip(values.iter().copied())
    }

    pub(crate) fn push_row(&mut self, entries: impl Iterator<Item = (u32, T)>) {
        for (index, value) in entries {
            self.indices.push(index);
            self.values.push(value);
        }
        self.starts.push(self.indices.len());
    }

    /// The rows of all the parts, one after another.
    pub(crate) fn concat(parts: Vec<Self>) -> Self {
        let (mut all, len) = (Self::default(), parts.iter().map(|part| part.indices.len()).sum());
        all.indices.reserve_exact(len);
        all.values.reserve_exact(len);
        for part in parts {
            all.starts.extend(part.starts[1..].iter().map(|end| end + all.indices.len()));
            all.indices.extend(part.indices);
            all.values.extend(part.values);
        }
        all
    }

    /// The transpose of a matrix with that many columns. Its rows are sorted.
    pub(crate) fn transposed(&self, columns: usize) -> Self {
        let flipped = |row| self.entries(row).map(move |(column, x)| (column, row as u32, x));
        Self::from_entries(columns, (0..self.rows()).flat_map(flipped))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn transposes_and_joins() {
        let matrix = Csr::from_entries(3, [(2, 1, 'a'), (0, 3, 'b'), (2, 3, 'c')].into_iter());
        assert_eq!(matrix.starts, [0, 1, 1, 3]);
        assert_eq!(matrix.transposed(4).row(3), (&[0, 2][..], &['b', 'c'][..]));
        assert_eq!(matrix.transposed(4).transposed(3), matrix);
        let twice = Csr::concat(vec![matrix.clone(), matrix.clone()]);
        assert_eq!((twice.rows(), twice.row(5)), (6, matrix.row(2)));
    }
}
