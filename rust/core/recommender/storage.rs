//! Sparse matrices and packed numbers in a model file.

use crate::Result;
use crate::file::{Element, Reader, Writer, check};
use crate::linalg::{Csr, unpack};

/// Writes where the entries are, without their values.
pub(super) fn write_pattern<T>(matrix: &Csr<T>, writer: &mut Writer) {
    writer.array_from("starts", matrix.starts.len(), matrix.starts.iter().map(|&at| at as u64));
    writer.array("indices", &matrix.indices);
}

pub(super) fn read_pattern(reader: &Reader<'_>, [rows, columns]: [usize; 2]) -> Result<Csr<()>> {
    let starts = reader.array_of::<u64>("starts", rows + 1)?;
    let indices = reader.array::<u32>("indices")?;
    let has_rows = starts.is_sorted() && starts[0] == 0 && starts[rows] == indices.len() as u64;
    check(has_rows && indices.iter().all(|&at| (at as usize) < columns), "a sparse matrix")?;
    let starts = starts.into_iter().map(|start| start as usize).collect();
    Ok(Csr { starts, values: vec![(); indices.len()], indices })
}

pub(super) fn write_matrix<T: Element>(name: &str, matrix: &Csr<T>, writer: &mut Writer) {
    writer.scope(name, |writer| {
        write_pattern(matrix, writer);
        writer.array("values", &matrix.values);
    });
}

/// `read_values` reads an array of a name and a length.
pub(super) fn read_matrix<T>(
    reader: &Reader<'_>,
    shape: [usize; 2],
    read_values: fn(&Reader<'_>, &str, usize) -> Result<Vec<T>>,
) -> Result<Csr<T>> {
    let Csr { starts, indices, .. } = read_pattern(reader, shape)?;
    Ok(Csr { values: read_values(reader, "values", indices.len())?, starts, indices })
}

/// An array of `len` floats that are not negative.
pub(super) fn read_sizes(reader: &Reader<'_>, name: &str, len: usize) -> Result<Vec<f32>> {
    let values = reader.floats::<f32>(name, len)?;
    check(values.iter().all(|&value| value >= 0.0), "a negative weight").map(|()| values)
}

/// An array of `len` pairs of finite bfloat16 numbers.
pub(super) fn read_pairs(reader: &Reader<'_>, name: &str, len: usize) -> Result<Vec<u32>> {
    let words = reader.array_of::<u32>(name, len)?;
    let are_finite = words.iter().all(|&word| unpack(word).iter().all(|x| x.is_finite()));
    check(are_finite, "a weight is not finite").map(|()| words)
}
