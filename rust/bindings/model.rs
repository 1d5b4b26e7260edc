//! A fitted model of any kind.

use std::any::Any;
use std::path::PathBuf;

use factorwood::internal::{Encoder, Wanted};
use factorwood::{Control, SaveOptions};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

use crate::dataset::Builder;
use crate::errors::raise;
use crate::input::{OwnedColumn, OwnedData};
use crate::keys;
use crate::pickle::{Pickled, pickled};
use crate::run::{Run, serially};

#[pyclass(frozen, module = "factorwood._core")]
pub struct Model(pub factorwood::Model);

impl Model {
    pub fn new(family: impl Into<factorwood::Model>) -> Self {
        Self(family.into())
    }

    /// The model as its family's own type.
    pub fn family<T: Any>(&self) -> PyResult<&T> {
        let wrong =
            || PyTypeError::new_err(format!("a model of kind {} can't do this", self.0.kind()));
        self.0.downcast().ok_or_else(wrong)
    }
}

/// Each column of the training table: its name and its kind.
pub fn columns(encoder: &Encoder) -> Vec<(&str, String)> {
    let word = |kind| serde_json::json!(kind).as_str().unwrap_or_default().to_owned();
    encoder.columns().map(|(name, kind)| (name, word(kind))).collect()
}

/// The text reader's hints for the columns and for the target, as JSON.
pub fn hints(encoder: &Encoder) -> String {
    serde_json::json!([encoder.hints(), encoder.target_hint()]).to_string()
}

/// Each field or slot: its column's name and position, and its number of categories.
pub fn fields(encoder: &Encoder) -> Vec<(String, usize, usize)> {
    let categories = |field| if encoder.is_sparse() { 0 } else { encoder.vocabulary(field).len() };
    (0..encoder.width())
        .map(|at| (encoder.column_name(at), encoder.position(at), categories(at)))
        .collect()
}

type Scored<'py> = (Bound<'py, PyArray2<f64>>, Vec<(u64, u64)>, Vec<usize>);

#[pymethods]
impl Model {
    #[new]
    fn from_bytes(py: Python<'_>, bytes: &[u8]) -> PyResult<Self> {
        serially(py, || factorwood::Model::from_bytes(bytes)).map(Self)
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        serially(py, || factorwood::Model::load(path)).map(Self)
    }

    fn save(&self, py: Python<'_>, path: PathBuf, resumable: bool, seen: bool) -> PyResult<()> {
        let options = SaveOptions::default().resumable(resumable).seen(seen);
        serially(py, || self.0.save_with(path, &options))
    }

    /// A pickle holds the bytes of a resumable file.
    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<Pickled<'py>> {
        let (model, options) = (&this.get().0, SaveOptions::default().resumable(true));
        pickled(this, || model.to_bytes(&options))
    }

    /// The scores of a range of rows, or with `best_class` the index of each
    /// one's highest; for each field, how many categories were unseen, of how many; and the fields
    /// that are empty although training had them filled.
    fn predict<'py>(
        &self,
        data: &Bound<'py, PyAny>,
        rows: (usize, usize),
        best_class: bool,
        run: &Run,
    ) -> PyResult<Scored<'py>> {
        let (py, owned) = (data.py(), OwnedData::new(data)?);
        let (data, wanted) = (owned.view()?, Wanted { rows: rows.0..rows.1, best_class });
        let shape = [wanted.rows.len(), if best_class { 1 } else { self.0.outputs() }];
        let found = if wanted.rows.len() <= self.0.block_rows() {
            serially(py, || self.0.predict_part(&data, wanted, &Control::default()))
        } else {
            run.execute(py, |control| self.0.predict_part(&data, wanted, control))
        }?;
        Ok((found.scores.into_pyarray(py).reshape(shape)?, found.unseen, found.empty))
    }

    /// Each watched column's rows, missing values, categories and unseen categories in a batch.
    fn count_cells(&self, data: &Bound<'_, PyAny>, run: &Run) -> PyResult<Vec<[u64; 4]>> {
        let (py, owned) = (data.py(), OwnedData::new(data)?);
        let data = owned.view()?;
        let all = run.execute(py, |control| self.0.encoder().count_cells(&data, control))?;
        Ok(all.iter().map(|one| [one.rows, one.missing, one.categories, one.unseen]).collect())
    }

    /// Each one's name, and its shares of missing values and of unseen categories in training.
    fn watched_columns(&self) -> Vec<(&str, Option<f32>, Option<f32>)> {
        let columns = self.0.encoder().watched_columns().into_iter();
        columns.map(|column| (column.name, column.missing, column.unseen)).collect()
    }

    /// These rows' values, or their classes' positions; an unknown label gets the next one.
    fn targets<'py>(
        &self,
        target: &Bound<'py, PyAny>,
        rows: PyReadonlyArray1<'py, usize>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let owned = OwnedColumn::new(target)?;
        let (column, rows) = (owned.view()?, rows.as_slice()?);
        if rows.iter().any(|&row| row >= column.len()) {
            return Err(PyValueError::new_err("a row is beyond the target"));
        }
        Ok(self.0.encoder().targets(&column, rows).map_err(raise)?.into_pyarray(target.py()))
    }

    #[getter]
    fn labels(&self) -> &[String] {
        self.0.encoder().labels()
    }

    #[getter]
    fn counts_from_one(&self) -> bool {
        self.0.encoder().counts_from_one()
    }

    fn index_warning(&self, data: &Bound<'_, PyAny>) -> PyResult<Option<String>> {
        Ok(self.0.encoder().index_warning(&OwnedData::new(data)?.view()?))
    }

    /// A builder of further rows for `partial_fit`.
    fn more_rows(&self) -> Builder {
        Builder(Some(self.0.more_rows()))
    }

    #[getter]
    fn kind(&self) -> &'static str {
        self.0.kind()
    }

    /// The core's parameters, as JSON.
    #[getter]
    fn params(&self) -> String {
        self.0.params().to_string()
    }

    /// The estimator's constructor arguments as JSON, unless the model was fitted in Rust.
    #[getter]
    fn arguments(&self) -> Option<String> {
        self.0.arguments().map(ToString::to_string)
    }

    fn with_arguments(&self, arguments: &str) -> PyResult<Self> {
        let arguments = serde_json::from_str(arguments)
            .map_err(|cause| PyValueError::new_err(cause.to_string()))?;
        Ok(Self(self.0.with_arguments(arguments)))
    }

    #[getter]
    fn classes<'py>(&self, py: Python<'py>) -> PyResult<Option<Vec<Bound<'py, PyAny>>>> {
        keys::classes(py, self.0.encoder())
    }

    #[getter]
    fn outputs(&self) -> usize {
        self.0.outputs()
    }

    #[getter]
    fn target(&self) -> Option<&str> {
        self.0.encoder().target_name()
    }

    #[getter]
    fn weight(&self) -> Option<&str> {
        self.0.encoder().weight_name()
    }

    #[getter]
    fn is_sparse(&self) -> bool {
        self.0.encoder().is_sparse()
    }

    #[getter]
    fn is_named(&self) -> bool {
        self.0.encoder().is_named()
    }

    #[getter]
    fn input_width(&self) -> usize {
        self.0.encoder().input_width()
    }

    #[getter]
    fn positions(&self) -> usize {
        self.0.encoder().positions()
    }

    fn hints(&self) -> String {
        hints(self.0.encoder())
    }

    fn columns(&self) -> Vec<(&str, String)> {
        columns(self.0.encoder())
    }

    fn fields(&self) -> Vec<(String, usize, usize)> {
        fields(self.0.encoder())
    }

    /// The categories of a field, in the order of their codes.
    fn categories<'py>(&self, py: Python<'py>, field: usize) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let encoder = self.0.encoder();
        if encoder.is_sparse() || field >= encoder.width() {
            return Err(PyValueError::new_err(format!("the model has no field {field}")));
        }
        keys::to_python(py, encoder.vocabulary(field), 0..encoder.vocabulary(field).len())
    }
}
