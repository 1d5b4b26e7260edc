//! Encoded training rows, and their builder.

use std::collections::BTreeMap;

use factorwood::{DatasetBuilder, Examples, Task};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::errors::raise;
use crate::input::{OwnedColumn, OwnedData, OwnedExamples};
use crate::params::parse;
use crate::run::Run;

fn task(classify: bool) -> Task {
    if classify { Task::Classification } else { Task::Regression }
}

/// Whether each row of a column has a target.
#[pyfunction]
pub fn has_targets<'py>(
    target: &Bound<'py, PyAny>,
    classify: bool,
) -> PyResult<Bound<'py, PyArray1<bool>>> {
    Ok(OwnedColumn::new(target)?.view()?.has_targets(task(classify)).into_pyarray(target.py()))
}

/// The examples, without the rows that the flags at the end of `spec` leave out.
fn chosen<'a>(owned: &'a OwnedExamples<'_>, spec: &Bound<'_, PyAny>) -> PyResult<Examples<'a>> {
    Ok(match spec.get_item(4)?.extract::<Option<PyReadonlyArray1<'_, bool>>>()? {
        Some(flags) => owned.view()?.only(flags.as_slice()?.to_vec()),
        None => owned.view()?,
    })
}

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
    fn warnings(&self) -> Vec<String> {
        self.rows.warnings().iter().cloned().chain(self.rows.unlabelled_warning()).collect()
    }

    fn count_unlabelled(&mut self, rows: u64) {
        self.rows.count_unlabelled(rows);
    }

    #[getter]
    fn labels(&self) -> &[String] {
        self.rows.encoder().labels()
    }

    #[getter]
    fn counts_from_one(&self) -> bool {
        self.rows.encoder().counts_from_one()
    }

    fn index_warning(&self, data: &Bound<'_, PyAny>) -> PyResult<Option<String>> {
        Ok(self.rows.encoder().index_warning(&OwnedData::new(data)?.view()?))
    }

    #[getter]
    fn is_named(&self) -> bool {
        self.rows.encoder().is_named()
    }

    #[getter]
    fn classes<'py>(&self, py: Python<'py>) -> PyResult<Option<Vec<Bound<'py, PyAny>>>> {
        crate::keys::classes(py, self.rows.encoder())
    }

    fn split_keys<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<u64>>> {
        Ok(self.rows.split_keys().map_err(raise)?.into_pyarray(py))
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
        let view = chosen(&owned, examples)?;
        run.execute(examples.py(), |_| self.rows.append(&view))
    }

    fn add_validation(&mut self, examples: &Bound<'_, PyAny>, run: &Run) -> PyResult<()> {
        let owned = OwnedExamples::new(examples)?;
        let view = chosen(&owned, examples)?;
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
        let extent = serde_json::from_value(extent.into())
            .map_err(|cause| PyValueError::new_err(cause.to_string()))?;
        Ok(Self(Some(
            factorwood::Dataset::builder(task(classify), &parse(encoding)?).extent(extent),
        )))
    }

    fn set_labels(&mut self, labels: Vec<String>) -> PyResult<()> {
        self.0 = Some(self.take()?.labels(labels));
        Ok(())
    }

    fn set_weight_name(&mut self, name: &str) -> PyResult<()> {
        self.0 = Some(self.take()?.weight_name(name));
        Ok(())
    }

    /// Changes `min_count` or `max_categories`, whichever `limits` has.
    fn set_limits(&mut self, limits: &str) -> PyResult<()> {
        for (name, limit) in parse::<BTreeMap<String, Option<usize>>>(limits)? {
            let changed = match name.as_str() {
                "min_count" => self.take()?.min_count(limit.unwrap_or(0) as u64),
                _ => self.take()?.max_categories(limit),
            };
            self.0 = Some(changed.map_err(raise)?);
        }
        Ok(())
    }

    fn set_classes(&mut self, labels: &Bound<'_, PyAny>) -> PyResult<()> {
        self.0 = Some(self.take()?.classes(&OwnedColumn::new(labels)?.view()?).map_err(raise)?);
        Ok(())
    }

    fn push(&mut self, examples: &Bound<'_, PyAny>, run: &Run) -> PyResult<()> {
        let (builder, owned) = (self.take()?, OwnedExamples::new(examples)?);
        let view = chosen(&owned, examples)?;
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
        let view = chosen(&owned, examples)?;
        let rows = run.execute(examples.py(), |control| builder.finish_with(view, control))?;
        // SAFETY: a dataset borrows nothing but the cells of a dense matrix. They belong to a numpy
        // array, which the immutable tuple keeps alive for as long as the dataset.
        let rows = unsafe {
            std::mem::transmute::<factorwood::Dataset<'_>, factorwood::Dataset<'static>>(rows)
        };
        Ok(Dataset { rows, _examples: Some(examples.clone().unbind()) })
    }
}
