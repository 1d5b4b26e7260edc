//! Encoded training rows, and their builder.

use factorwood::{DatasetBuilder, Task};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::errors::raise;
use crate::input::{OwnedColumn, OwnedExamples};
use crate::params::parse;
use crate::run::Run;

#[pyclass(module = "factorwood._core")]
pub struct Dataset {
    /// It may borrow a matrix from `_examples`, and is dropped first.
    rows: factorwood::Dataset<'static>,
    _examples: Option<Py<PyTuple>>,
}

impl Dataset {
    pub fn new(rows: factorwood::Dataset<'static>) -> Self {
        Self { rows, _examples: None }
    }

    pub fn get(&self) -> &factorwood::Dataset<'_> {
        &self.rows
    }
}

#[pymethods]
impl Dataset {
    #[getter]
    fn rows(&self) -> usize {
        self.rows.rows()
    }

    #[getter]
    fn warnings(&self) -> &[String] {
        self.rows.warnings()
    }

    #[getter]
    fn is_named(&self) -> bool {
        self.rows.encoder().is_named()
    }

    #[getter]
    fn classes<'py>(&self, py: Python<'py>) -> PyResult<Option<Vec<Bound<'py, PyAny>>>> {
        crate::keys::classes(py, self.rows.encoder())
    }

    fn hints(&self) -> String {
        crate::model::hints(self.rows.encoder())
    }

    fn columns(&self) -> Vec<(&str, String)> {
        crate::model::columns(self.rows.encoder())
    }

    fn fields(&self) -> Vec<(String, usize, usize)> {
        crate::model::fields(self.rows.encoder())
    }

    /// Adds rows to a dataset whose encoder is frozen.
    fn append(&mut self, examples: &Bound<'_, PyAny>, run: &Run) -> PyResult<()> {
        let owned = OwnedExamples::new(examples)?;
        let view = owned.view()?;
        run.execute(examples.py(), |_| self.rows.append(&view))
    }

    fn add_validation(&mut self, examples: &Bound<'_, PyAny>, run: &Run) -> PyResult<()> {
        let owned = OwnedExamples::new(examples)?;
        let view = owned.view()?;
        run.execute(examples.py(), |_| self.rows.add_validation(&view))
    }
}

/// It is consumed by `finish`, and by any error.
#[pyclass(module = "factorwood._core")]
pub struct Builder(pub Option<DatasetBuilder>);

impl Builder {
    fn take(&mut self) -> PyResult<DatasetBuilder> {
        self.0.take().ok_or_else(|| PyValueError::new_err("this builder is spent"))
    }
}

#[pymethods]
impl Builder {
    #[new]
    #[pyo3(signature = (classify, encoding, extent = "all"))]
    fn new(classify: bool, encoding: &str, extent: &str) -> PyResult<Self> {
        let task = if classify { Task::Classification } else { Task::Regression };
        let extent = serde_json::from_value(extent.into())
            .map_err(|cause| PyValueError::new_err(cause.to_string()))?;
        Ok(Self(Some(factorwood::Dataset::builder(task, &parse(encoding)?).extent(extent))))
    }

    fn set_classes(&mut self, labels: &Bound<'_, PyAny>) -> PyResult<()> {
        self.0 = Some(self.take()?.classes(&OwnedColumn::new(labels)?.view()?).map_err(raise)?);
        Ok(())
    }

    fn push(&mut self, examples: &Bound<'_, PyAny>, run: &Run) -> PyResult<()> {
        let (builder, owned) = (self.take()?, OwnedExamples::new(examples)?);
        let view = owned.view()?;
        self.0 = Some(run.execute(examples.py(), |control| builder.push_with(&view, control))?);
        Ok(())
    }

    fn finish(&mut self, py: Python<'_>, run: &Run) -> PyResult<Dataset> {
        let builder = self.take()?;
        run.execute(py, |control| builder.finish_watched(control)).map(Dataset::new)
    }

    /// Takes all the rows at once. A dense matrix is borrowed.
    fn finish_with(&mut self, examples: &Bound<'_, PyTuple>, run: &Run) -> PyResult<Dataset> {
        let (builder, owned) = (self.take()?, OwnedExamples::new(examples)?);
        let view = owned.view()?;
        let rows = run.execute(examples.py(), |control| builder.finish_with(view, control))?;
        // SAFETY: a dataset borrows nothing but the cells of a dense matrix. They belong to a numpy
        // array, which the immutable tuple keeps alive for as long as the dataset.
        let rows = unsafe {
            std::mem::transmute::<factorwood::Dataset<'_>, factorwood::Dataset<'static>>(rows)
        };
        Ok(Dataset { rows, _examples: Some(examples.clone().unbind()) })
    }
}
