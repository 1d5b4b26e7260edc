//! Reading data files: the block-level steps that `factorwood._files` strings together.

use std::sync::Arc;

use arrow_array::ffi::to_ffi;
use arrow_array::{
    Array, ArrayRef, BooleanArray, Date32Array, Float64Array, Int64Array, StringViewArray,
    Time64NanosecondArray, TimestampMicrosecondArray,
};
use factorwood::text::{self, Block, Dialect, Parsed, Type, Values};
use numpy::IntoPyArray;
use pyo3::exceptions::{PyUnicodeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyTuple};
use serde::de::DeserializeOwned;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("MAX_COLUMNS", text::MAX_COLUMNS)?;
    module.add_class::<TextReader>()?;
    module.add_class::<TextSurvey>()?;
    module.add_class::<TextColumn>()?;
    module.add_function(wrap_pyfunction!(describe_cells, module)?)?;
    module.add_function(wrap_pyfunction!(is_id_name, module)?)
}

fn refuse(error: impl ToString) -> PyErr {
    PyValueError::new_err(error.to_string())
}

fn from_json<T: DeserializeOwned>(json: &str) -> PyResult<T> {
    serde_json::from_str(json).map_err(refuse)
}

#[pyfunction]
fn is_id_name(name: &str) -> bool {
    text::is_id_name(name)
}

#[pyfunction]
fn describe_cells(cells: Vec<String>) -> String {
    cells.iter().map(|cell| text::describe(cell)).collect()
}

/// Handles the blocks of one file, on any number of threads at once.
#[pyclass(frozen, module = "factorwood._core")]
struct TextReader {
    dialect: Dialect,
    path: String,
    names: Vec<String>,
    header: Vec<String>,
}

impl TextReader {
    fn block<'a>(&'a self, bytes: &'a [u8], first_line: u64) -> PyResult<Block<'a>> {
        let text = str::from_utf8(bytes).map_err(|e| PyUnicodeError::new_err(e.to_string()))?;
        Ok(Block { text, path: &self.path, first_line })
    }
}

#[pymethods]
impl TextReader {
    #[new]
    fn new(dialect: &str, path: String, names: Vec<String>, header: Vec<String>) -> PyResult<Self> {
        let dialect: Dialect = from_json(dialect)?;
        if dialect.quote.is_some_and(|quote| !quote.is_ascii_punctuation() || quote == b'\\') {
            return Err(refuse("quote must be an ASCII punctuation mark other than a backslash"));
        }
        Ok(Self { dialect, path, names, header })
    }

    /// The length of the whole records at the start of `bytes`, and the lines in them.
    fn cut(&self, py: Python<'_>, bytes: &[u8]) -> (usize, u64) {
        py.detach(|| {
            let end = text::cut(bytes, &self.dialect);
            (end, text::count_lines(&bytes[..end]))
        })
    }

    fn sample(&self, head: &str, limit: usize) -> Vec<text::Sample> {
        text::sample(head, &self.dialect, limit)
    }

    fn survey(&self, py: Python<'_>, bytes: &[u8], line: u64, part: usize) -> PyResult<TextSurvey> {
        py.detach(|| {
            let block = self.block(bytes, line)?;
            let survey = text::Survey::of(&block, &self.dialect, &self.names, &self.header, part);
            survey.map(TextSurvey).map_err(refuse)
        })
    }

    /// The count of rows, and the columns. `wanted` is JSON: pairs of a number and a type.
    fn parse(
        &self,
        py: Python<'_>,
        bytes: &[u8],
        line: u64,
        wanted: &str,
    ) -> PyResult<(usize, Vec<TextColumn>)> {
        py.detach(|| {
            let wanted: Vec<(usize, Type)> = from_json(wanted)?;
            let block = self.block(bytes, line)?;
            let (rows, columns) =
                text::parse_table(&block, &self.dialect, &self.names, &wanted).map_err(refuse)?;
            let columns = columns.into_iter().zip(wanted);
            let arrays = columns.map(|(column, (_, kind))| TextColumn(array(column, kind, rows)));
            Ok((rows, arrays.collect()))
        })
    }

    /// `indptr`, `indices`, `values`, `fields` and `target`.
    fn parse_sparse<'py>(
        &self,
        py: Python<'py>,
        bytes: &[u8],
        line: u64,
        with_fields: bool,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let parse = || text::parse_sparse(&self.block(bytes, line)?, with_fields).map_err(refuse);
        let rows = py.detach(parse)?;
        let arrays = (
            rows.indptr.into_pyarray(py),
            rows.indices.into_pyarray(py),
            rows.values.into_pyarray(py),
            with_fields.then(|| rows.fields.into_pyarray(py)),
            rows.target.into_pyarray(py),
        );
        arrays.into_pyobject(py)
    }

    /// `(True, the row's line)`, or `(False, the count of rows)` if the block has no such row.
    fn find_row(&self, bytes: &[u8], line: u64, row: u64) -> PyResult<(bool, u64)> {
        let found = text::line_of_row(&self.block(bytes, line)?, &self.dialect, row);
        Ok(found.map_or_else(|rows| (false, rows), |line| (true, line)))
    }
}

#[pyclass(module = "factorwood._core")]
struct TextSurvey(text::Survey);

#[pymethods]
impl TextSurvey {
    #[new]
    fn new(width: usize) -> Self {
        Self(text::Survey::new(width))
    }

    fn merge(&mut self, later: &Self) {
        self.0.merge(&later.0);
    }

    fn rows(&self) -> u64 {
        self.0.rows()
    }

    fn is_blank(&self, column: usize) -> bool {
        self.0.is_blank(column)
    }

    /// The types as JSON, and warnings. `roles` is JSON too.
    fn decide(
        &self,
        names: Vec<String>,
        roles: &str,
        separator: &str,
        decimal: Option<char>,
        paths: Vec<String>,
    ) -> PyResult<(String, Vec<String>)> {
        let roles: Vec<_> = from_json(roles)?;
        let (types, warnings) =
            self.0.decide(&names, &roles, separator, decimal, &paths).map_err(refuse)?;
        Ok((serde_json::to_string(&types).map_err(refuse)?, warnings))
    }
}

/// A parsed column, which polars takes over without a copy.
#[pyclass(frozen, module = "factorwood._core")]
struct TextColumn(ArrayRef);

#[pymethods]
impl TextColumn {
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<(Bound<'py, PyCapsule>, Bound<'py, PyCapsule>)> {
        // The protocol lets a producer ignore the request.
        drop(requested_schema);
        let (array, schema) = to_ffi(&self.0.to_data()).map_err(refuse)?;
        Ok((
            PyCapsule::new_with_value(py, schema, c"arrow_schema")?,
            PyCapsule::new_with_value(py, array, c"arrow_array")?,
        ))
    }
}

fn array(column: Parsed, kind: Type, rows: usize) -> ArrayRef {
    let nulls = (!column.missing.is_empty()).then(|| {
        let mut present = vec![true; rows];
        column.missing.iter().for_each(|&row| present[row as usize] = false);
        present.into()
    });
    match column.values {
        Values::Text { views, long } => {
            let buffers = vec![long.into()];
            // SAFETY: `parse_table` made one view for each row, of a whole cell of a `str`, inline
            // or within `long`. Checking them again would take as long as parsing did.
            Arc::new(unsafe { StringViewArray::new_unchecked(views.into(), buffers.into(), nulls) })
        }
        Values::Floats(values) => Arc::new(Float64Array::new(values.into(), nulls)),
        Values::Integers(values) => match kind {
            Type::Boolean => {
                Arc::new(BooleanArray::new(values.iter().map(|&v| v == 1).collect(), nulls))
            }
            Type::Date => {
                Arc::new(Date32Array::new(values.iter().map(|&v| v as i32).collect(), nulls))
            }
            Type::Time => Arc::new(Time64NanosecondArray::new(
                values.iter().map(|v| v * 1000).collect(),
                nulls,
            )),
            Type::Datetime | Type::Utc => Arc::new(
                TimestampMicrosecondArray::new(values.into(), nulls)
                    .with_timezone_opt((kind == Type::Utc).then_some("UTC")),
            ),
            _ => Arc::new(Int64Array::new(values.into(), nulls)),
        },
    }
}
