//! Helpers for the parts of a rating model's file.

use crate::Result;
use crate::file::{Reader, Writer, check};
use crate::linalg::RowMatrix;

/// The scope of each side in a model file.
const SIDES: [&str; 2] = ["users", "items"];

pub(super) fn write_sides(writer: &mut Writer, write: impl Fn(usize, &mut Writer)) {
    for (side, name) in SIDES.into_iter().enumerate() {
        writer.scope(name, |writer| write(side, writer));
    }
}

pub(super) fn read_sides<T>(
    reader: &Reader<'_>,
    read: impl Fn(usize, &Reader<'_>) -> Result<T>,
) -> Result<[T; 2]> {
    Ok([read(0, &reader.scope(SIDES[0]))?, read(1, &reader.scope(SIDES[1]))?])
}

/// Reads a matrix that was written as one array, row after row.
pub(super) fn read_matrix(
    name: &str,
    rows: usize,
    width: usize,
    reader: &Reader<'_>,
) -> Result<RowMatrix> {
    check(rows.checked_mul(width).is_some(), name)?;
    Ok(RowMatrix::from_slice(&reader.floats::<f32>(name, rows * width)?, rows, width))
}
