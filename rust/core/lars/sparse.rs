//! A sparse design matrix, stored as both CSR and CSC, so that a Gram column costs only the
//! nonzeros of the rows in which its feature occurs.

use super::design::Design;
use crate::{Control, Result, parallel};

/// A compressed sparse matrix: a list of (index, value) for each row (CSR) or each column (CSC).
#[derive(Debug)]
pub(crate) struct Compressed {
    starts: Vec<usize>,
    indices: Vec<u32>,
    values: Vec<f64>,
}

impl Compressed {
    fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub(super) fn get(&self, list: usize) -> impl Iterator<Item = (usize, f64)> {
        let span = self.starts[list]..self.starts[list + 1];
        let indices = self.indices[span.clone()].iter().map(|&index| index as usize);
        indices.zip(self.values[span].iter().copied())
    }

    fn transposed(&self, len: usize) -> Self {
        let mut starts = vec![0; len + 1];
        for &index in &self.indices {
            starts[index as usize + 1] += 1;
        }
        for index in 0..len {
            starts[index + 1] += starts[index];
        }
        let mut next = starts.clone();
        let (mut indices, mut values) = (vec![0; self.values.len()], vec![0.0; self.values.len()]);
        for list in 0..self.len() {
            for (index, value) in self.get(list) {
                (indices[next[index]], values[next[index]]) = (list as u32, value);
                next[index] += 1;
            }
        }
        Self { starts, indices, values }
    }

    /// The sum of the given lists, each times its factor, as a dense vector of `len` entries.
    fn sum(&self, terms: impl Iterator<Item = (usize, f64)>, len: usize) -> Vec<f64> {
        let mut sums = vec![0.0; len];
        for (list, factor) in terms.filter(|&(_, factor)| factor != 0.0) {
            self.get(list).for_each(|(index, value)| sums[index] += factor * value);
        }
        sums
    }
}

#[derive(Debug)]
pub(crate) struct SparseDesign {
    by_row: Compressed,
    by_column: Compressed,
}

impl SparseDesign {
    /// From each row's (feature, value) pairs. No feature may occur twice in a row.
    pub(crate) fn from_rows<I>(rows: impl Iterator<Item = I>, width: usize) -> Self
    where
        I: IntoIterator<Item = (u32, f64)>,
    {
        let by_row = compress(rows);
        Self { by_column: by_row.transposed(width), by_row }
    }

    /// From each column's (row, value) pairs.
    pub(crate) fn from_columns<I>(columns: impl Iterator<Item = I>, rows: usize) -> Self
    where
        I: IntoIterator<Item = (u32, f64)>,
    {
        let Self { by_row, by_column } = Self::from_rows(columns, rows);
        Self { by_row: by_column, by_column: by_row }
    }
}

fn compress<I: IntoIterator<Item = (u32, f64)>>(lists: impl Iterator<Item = I>) -> Compressed {
    let mut all = Compressed { starts: vec![0], indices: Vec::new(), values: Vec::new() };
    for list in lists {
        for (index, value) in list {
            all.indices.push(index);
            all.values.push(value);
        }
        all.starts.push(all.values.len());
    }
    all
}

impl Design for SparseDesign {
    fn rows(&self) -> usize {
        self.by_row.len()
    }

    fn width(&self) -> usize {
        self.by_column.len()
    }

    fn column(&self, feature: usize) -> Vec<f64> {
        self.by_column.sum(std::iter::once((feature, 1.0)), self.rows())
    }

    fn sparse_columns(&self) -> Option<&Compressed> {
        Some(&self.by_column)
    }

    fn squares(&self) -> Vec<f64> {
        (0..self.width()).map(|j| self.by_column.get(j).map(|(_, x)| x * x).sum()).collect()
    }

    fn correlate(&self, vectors: &[Vec<f64>], control: &Control) -> Result<Vec<Vec<f64>>> {
        let one = |vector: &Vec<f64>| {
            control.check()?;
            Ok(self.by_row.sum(vector.iter().copied().enumerate(), self.width()))
        };
        parallel::try_map(vectors, one)
    }

    fn combine(&self, features: &[usize], coefficients: &[Vec<f64>]) -> Vec<Vec<f64>> {
        let one = |coefficients: &Vec<f64>| {
            let terms = features.iter().copied().zip(coefficients.iter().copied());
            self.by_column.sum(terms, self.rows())
        };
        parallel::map(coefficients, one)
    }

    fn gram(&self, features: &[usize], control: &Control) -> Result<Vec<Vec<f64>>> {
        let one = |&feature: &usize| {
            control.check()?;
            Ok(self.by_row.sum(self.by_column.get(feature), self.width()))
        };
        parallel::try_map(features, one)
    }
}
