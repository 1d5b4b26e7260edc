//! The steps of training a model of the FM's family in shards.

use factorwood::internal::sgd::{self, Report, Stretch};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;

use crate::dataset::Dataset;
use crate::fm::{Learner, iterative};
use crate::model::Model;
use crate::params::parse;
use crate::run::{Run, serially};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Plan>()?;
    module.add_class::<Shard>()?;
    module.add_class::<Referee>()?;
    module.add_function(wrap_pyfunction!(fm_survey, module)?)?;
    module.add_function(wrap_pyfunction!(fm_plan, module)?)?;
    module.add_function(wrap_pyfunction!(fm_merged, module)?)?;
    module.add_function(wrap_pyfunction!(fm_slowed, module)?)?;
    module.add_function(wrap_pyfunction!(fm_with_history, module)?)
}

/// Reports cross as JSON, which keeps their floats exactly.
fn report(json: &str) -> PyResult<Report> {
    serde_json::from_str(json).map_err(|cause| PyValueError::new_err(cause.to_string()))
}

fn json(report: Report) -> String {
    serde_json::json!(report).to_string()
}

#[pyfunction]
fn fm_survey(py: Python<'_>, dataset: &Dataset, run: &Run) -> PyResult<Vec<u8>> {
    let rows = dataset.get();
    run.execute(py, |control| sgd::survey(rows, control))
}

#[pyfunction]
fn fm_plan(
    py: Python<'_>,
    learner: &Learner,
    surveys: Vec<PyBackedBytes>,
    encoding: &str,
    run: &Run,
) -> PyResult<(Plan, Vec<String>)> {
    let (surveys, encoding): (Vec<&[u8]>, _) =
        (surveys.iter().map(|bytes| &bytes[..]).collect(), parse(encoding)?);
    let (plan, warnings) = run.execute(py, |_| learner.0.plan(&surveys, &encoding))?;
    Ok((Plan(plan), warnings))
}

#[pyfunction]
fn fm_merged(
    py: Python<'_>,
    model: &Model,
    learned: Vec<(Py<Model>, String)>,
    run: &Run,
) -> PyResult<Model> {
    let learned: Vec<_> = learned
        .iter()
        .map(|(copy, json)| Ok((&copy.get().0, report(json)?)))
        .collect::<PyResult<_>>()?;
    let model = iterative(model)?;
    run.execute(py, |_| model.merged(&learned)).map(Model)
}

#[pyfunction]
fn fm_slowed(model: &Model) -> PyResult<Option<Model>> {
    Ok(iterative(model)?.slowed().map(Model))
}

#[pyfunction]
fn fm_with_history(model: &Model, referee: &Referee) -> PyResult<Model> {
    Ok(Model(iterative(model)?.with_history(&referee.0.points)))
}

#[pyclass(frozen, module = "factorwood._core")]
struct Plan(sgd::Plan);

#[pymethods]
impl Plan {
    #[new]
    fn from_bytes(py: Python<'_>, bytes: &[u8]) -> PyResult<Self> {
        serially(py, || sgd::Plan::from_bytes(bytes)).map(Self)
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyBytes>,)> {
        Ok((PyBytes::new(py, &serially(py, || self.0.to_bytes())?),))
    }

    /// A dataset with no rows yet, to which a shard's are appended.
    fn dataset(&self) -> Dataset {
        Dataset::new(factorwood::Dataset::frozen(self.0.encoder().clone()))
    }

    fn pack(&self, py: Python<'_>, dataset: &Dataset, index: u64, run: &Run) -> PyResult<Shard> {
        let rows = dataset.get();
        run.execute(py, |control| self.0.pack(rows, index, control)).map(Shard)
    }
}

#[pyclass(frozen, module = "factorwood._core")]
struct Shard(sgd::Shard);

#[pymethods]
impl Shard {
    #[new]
    fn from_bytes(py: Python<'_>, bytes: &[u8]) -> PyResult<Self> {
        serially(py, || sgd::Shard::from_bytes(bytes)).map(Self)
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyBytes>,)> {
        Ok((PyBytes::new(py, &serially(py, || self.0.to_bytes())?),))
    }

    fn __sizeof__(&self) -> usize {
        self.0.memory()
    }

    #[getter]
    fn rows(&self) -> (usize, usize) {
        self.0.rows()
    }

    fn begin(&self, py: Python<'_>, learner: &Learner, run: &Run) -> PyResult<Model> {
        run.execute(py, |control| learner.0.begin(&self.0, control)).map(Model)
    }

    /// `round` is its number and the rounds in an epoch, or `None` for the rows held out.
    fn learn(
        &self,
        py: Python<'_>,
        model: &Model,
        round: Option<(usize, usize)>,
        run: &Run,
    ) -> PyResult<(Model, String)> {
        let model = iterative(model)?;
        let stretch = round
            .map_or(Stretch::HeldOut, |(round, per_epoch)| Stretch::Training { round, per_epoch });
        let (learned, report) =
            run.execute(py, |control| model.learn(&self.0, stretch, control))?;
        Ok((Model(learned), json(report)))
    }

    fn validate(&self, py: Python<'_>, model: &Model, run: &Run) -> PyResult<String> {
        let model = iterative(model)?;
        run.execute(py, |control| model.validate(&self.0, control)).map(json)
    }
}

#[pyclass(module = "factorwood._core")]
struct Referee(sgd::Referee);

#[pymethods]
impl Referee {
    #[new]
    fn new(rows: usize) -> Self {
        Self(sgd::Referee::new(rows))
    }

    /// Whether this round's model is the best so far, and whether validation has stalled.
    fn observe(
        &mut self,
        epoch: f64,
        trained: Vec<String>,
        validated: Vec<String>,
    ) -> PyResult<(bool, bool)> {
        let reports =
            |all: Vec<String>| all.iter().map(|json| report(json)).collect::<PyResult<Vec<_>>>();
        let verdict = self.0.observe(epoch, &reports(trained)?, &reports(validated)?);
        Ok((verdict.is_best, verdict.stalled))
    }
}
