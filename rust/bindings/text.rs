//! The text reader. Its batches reach a model as they are, and polars through Arrow.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use factorwood::Encoding;
use factorwood::text::{self, Batches, Blocking, Decoder, Source, Statistics};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::arrow;
use crate::input::OwnedData;
use crate::params::parse;
use crate::run::{Run, serially};

/// Options and hints cross as JSON.
#[pyclass(frozen, module = "factorwood._core")]
pub struct TextFile(text::TextFile, Blocking);

/// The core's decoder for a Python codec: `make()` gives a function from bytes to text.
fn decoder(make: &Py<PyAny>) -> Decoder {
    let decode = Python::attach(|py| make.call0(py));
    Box::new(move |bytes| {
        let text =
            Python::attach(|py| decode.as_ref().ok()?.call1(py, (bytes,)).ok()?.extract(py).ok());
        text.unwrap_or("\0".into())
    })
}

#[pymethods]
impl TextFile {
    /// Each of `files` is a name and a path. `blocking` is the threads and the bytes of a block.
    #[new]
    fn new(
        py: Python<'_>,
        files: Vec<(String, PathBuf)>,
        options: &str,
        encoding: Option<(String, Py<PyAny>)>,
        hints: &str,
        blocking: (usize, usize),
    ) -> PyResult<Self> {
        let encoding = encoding.map(|(name, make)| (name, Arc::new(move || decoder(&make)) as _));
        let source = |(name, path)| Source::new(name, path, encoding.clone());
        let (sources, options, hints) =
            (files.into_iter().map(source).collect(), parse(options)?, parse(hints)?);
        let blocking = Blocking { threads: blocking.0, bytes: blocking.1 };
        let file = Run::new(1, None).execute(py, |control| {
            text::TextFile::open_with(sources, &options, &hints, blocking, control)
        });
        Ok(Self(file?, blocking))
    }

    fn with_hints(&self, py: Python<'_>, hints: &str, threads: usize) -> PyResult<Self> {
        let (hints, blocking) = (parse(hints)?, Blocking { threads, ..self.1 });
        let file =
            Run::new(1, None).execute(py, |control| self.0.with_hints(&hints, blocking, control));
        Ok(Self(file?, blocking))
    }

    /// The format, the rows, the columns, their types and the warnings, as JSON.
    fn describe(&self) -> String {
        let (file, columns) = (&self.0, Vec::from_iter(self.0.columns()));
        serde_json::json!([file.format(), file.rows(), columns, file.types(), file.warnings()])
            .to_string()
    }

    fn non_iso_columns(&self) -> Vec<&str> {
        self.0.non_iso_columns()
    }

    fn batches(&self, columns: Vec<usize>, verbatim: bool) -> TextBatches {
        TextBatches(self.0.batches_of(&columns, verbatim, self.1))
    }

    fn locate(&self, py: Python<'_>, row: u64) -> PyResult<Option<String>> {
        serially(py, || Ok(self.0.locate(row)))
    }
}

#[pyclass(module = "factorwood._core")]
struct TextBatches(Batches);

#[pymethods]
impl TextBatches {
    fn __iter__(this: PyRef<'_, Self>) -> PyRef<'_, Self> {
        this
    }

    fn __next__(&mut self, py: Python<'_>) -> PyResult<Option<TextBatch>> {
        Ok(serially(py, || self.0.next().transpose())?.map(|batch| TextBatch(batch.into(), 0)))
    }
}

/// What the columns of a stream of frames hold, gathered before a first fit.
#[pyclass(module = "factorwood._core")]
pub struct FrameSurvey {
    encoding: Encoding,
    rows: u64,
    pub columns: HashMap<String, Statistics>,
}

#[pymethods]
impl FrameSurvey {
    #[new]
    fn new(encoding: &str) -> PyResult<Self> {
        Ok(Self { encoding: parse(encoding)?, rows: 0, columns: HashMap::new() })
    }

    /// Adds the next batch, and returns the columns whose types later ones could still change.
    fn add(&mut self, py: Python<'_>, data: &Bound<'_, PyAny>) -> PyResult<Vec<String>> {
        let owned = OwnedData::new(data)?;
        let data = owned.view()?;
        let first_row = self.rows;
        self.rows += data.rows() as u64;
        serially(py, || data.survey(&self.encoding, first_row, &mut self.columns))
    }
}

/// A batch, and the index of the column that it stands for as an Arrow array.
#[pyclass(frozen, module = "factorwood._core")]
#[derive(Clone)]
pub struct TextBatch(pub Arc<text::Batch>, pub usize);

#[pymethods]
impl TextBatch {
    fn __len__(&self) -> usize {
        self.0.rows()
    }

    fn column(&self, index: usize) -> Self {
        Self(self.0.clone(), index)
    }

    /// The protocol lets a producer ignore the requested schema.
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        #[allow(unused)] requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<(Bound<'py, PyCapsule>, Bound<'py, PyCapsule>)> {
        let column = py.detach(|| arrow::export(&self.0, self.1));
        let (schema, array) =
            column.ok_or_else(|| PyValueError::new_err("there is no such column"))?;
        let schema = PyCapsule::new_with_value(py, schema, c"arrow_schema")?;
        Ok((schema, PyCapsule::new_with_value(py, array, c"arrow_array")?))
    }
}
