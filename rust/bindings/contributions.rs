//! Contributions as arrays, with the bias as one more column.

use factorwood::Contributions;
use numpy::{IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::input::OwnedData;
use crate::model::Model;
use crate::run::Run;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(dense_contributions, module)?)?;
    module.add_function(wrap_pyfunction!(sparse_contributions, module)?)
}

/// The rows to explain.
type Listed<'py> = PyReadonlyArray1<'py, usize>;

fn explain(
    model: &Model,
    (data, rows): (&Bound<'_, PyAny>, Listed<'_>),
    output: usize,
    run: &Run,
) -> PyResult<Contributions> {
    let (py, owned) = (data.py(), OwnedData::new(data)?);
    let (data, rows) = (owned.view()?, Some(rows.as_slice()?));
    run.execute(py, |control| model.0.contributions_with((&data, rows), output, control))
}

/// For a model of a table: a row of the array for each column that is read, and one for the bias.
#[pyfunction]
fn dense_contributions<'py>(
    model: &Model,
    data: &Bound<'py, PyAny>,
    rows: Listed<'py>,
    output: usize,
    run: &Run,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let encoder = model.0.encoder();
    if encoder.is_sparse() {
        return Err(PyValueError::new_err("the contributions of a sparse model are sparse"));
    }
    let found = explain(model, (data, rows), output, run)?;
    let (rows, columns) = (found.rows().count(), encoder.primary_width());
    let mut starts = vec![0; encoder.input_width()];
    (0..columns).for_each(|column| starts[encoder.position(column)] = column * rows);
    let mut values = vec![0.0; (columns + 1) * rows];
    values[columns * rows..].fill(found.bias());
    for (row, entries) in found.rows().enumerate() {
        entries.iter().for_each(|&(position, value)| values[starts[position] + row] = value);
    }
    values.into_pyarray(data.py()).reshape([columns + 1, rows])
}

type Csr<'py> = (Bound<'py, PyArray1<f64>>, Bound<'py, PyArray1<i64>>, Bound<'py, PyArray1<i64>>);

/// The values, columns and row starts of a CSR matrix. The bias follows the input's last column.
#[pyfunction]
fn sparse_contributions<'py>(
    model: &Model,
    data: &Bound<'py, PyAny>,
    rows: Listed<'py>,
    output: usize,
    run: &Run,
) -> PyResult<Csr<'py>> {
    let (py, found) = (data.py(), explain(model, (data, rows), output, run)?);
    let bias = [(model.0.encoder().positions(), found.bias())];
    let len = found.rows().map(|row| row.len() + 1).sum();
    let (mut values, mut columns) = (Vec::with_capacity(len), Vec::with_capacity(len));
    let mut starts = vec![0];
    for row in found.rows() {
        values.extend(row.iter().chain(&bias).map(|entry| entry.1));
        columns.extend(row.iter().chain(&bias).map(|entry| entry.0 as i64));
        starts.push(values.len() as i64);
    }
    Ok((values.into_pyarray(py), columns.into_pyarray(py), starts.into_pyarray(py)))
}
