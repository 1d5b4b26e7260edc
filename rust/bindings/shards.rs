//! The steps of training an SGD model in shards.

use std::num::NonZeroUsize;

use factorwood::internal::sgd::{self, Report, RoundRows};
use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::dataset::Dataset;
use crate::fm::{Learner, as_sgd};
use crate::model::Model;
use crate::params::parse;
use crate::pickle::{Pickled, pickled};
use crate::run::{Run, serially};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Plan>()?;
    module.add_class::<Shard>()?;
    module.add_class::<EarlyStopping>()?;
    module.add_function(wrap_pyfunction!(sgd_summarize, module)?)?;
    module.add_function(wrap_pyfunction!(sgd_plan, module)?)?;
    module.add_function(wrap_pyfunction!(sgd_merge, module)?)?;
    module.add_function(wrap_pyfunction!(sgd_with_changes, module)?)?;
    module.add_function(wrap_pyfunction!(sgd_state_bytes, module)?)?;
    module.add_function(wrap_pyfunction!(sgd_with_history, module)?)
}

/// Reports pass through Python as JSON, which round-trips their floats exactly.
fn reports(all: &[String]) -> PyResult<Vec<Report>> {
    let parsed = all.iter().map(|json| serde_json::from_str(json)).collect::<Result<_, _>>();
    parsed.map_err(|cause| PyValueError::new_err(cause.to_string()))
}

fn slices(all: &[PyBackedBytes]) -> Vec<&[u8]> {
    all.iter().map(|bytes| &bytes[..]).collect()
}

fn json(report: Report) -> String {
    serde_json::json!(report).to_string()
}

#[pyfunction]
fn sgd_summarize(py: Python<'_>, dataset: &Dataset, run: &Run) -> PyResult<Vec<u8>> {
    let rows = dataset.get();
    run.execute(py, |control| sgd::summarize(rows, control))
}

#[pyfunction]
fn sgd_plan(
    py: Python<'_>,
    learner: &Learner,
    summaries: Vec<PyBackedBytes>,
    encoding: &str,
    run: &Run,
) -> PyResult<(Plan, Vec<String>)> {
    let (summaries, encoding) = (slices(&summaries), parse(encoding)?);
    let (plan, warnings) = run.execute(py, |_| learner.0.plan(&summaries, &encoding))?;
    Ok((Plan(plan), warnings))
}

#[pyfunction]
fn sgd_merge(
    py: Python<'_>,
    model: &Model,
    changes: Vec<PyBackedBytes>,
    trained: Vec<String>,
) -> PyResult<Vec<u8>> {
    let (model, changes, trained) = (as_sgd(model)?, slices(&changes), reports(&trained)?);
    serially(py, || model.merge_changes(&changes, &trained))
}

#[pyfunction]
fn sgd_with_changes(
    py: Python<'_>,
    model: &Model,
    merged: Vec<PyBackedBytes>,
    trained: Vec<String>,
) -> PyResult<Model> {
    let (model, merged, trained) = (as_sgd(model)?, slices(&merged), reports(&trained)?);
    serially(py, || model.with_changes(&merged, &trained)).map(Model)
}

#[pyfunction]
fn sgd_state_bytes(py: Python<'_>, model: &Model) -> PyResult<usize> {
    let model = as_sgd(model)?;
    serially(py, || Ok(model.state_bytes()))
}

#[pyfunction]
fn sgd_with_history(
    model: &Model,
    early_stopping: &EarlyStopping,
    rows: String,
) -> PyResult<Model> {
    Ok(Model(as_sgd(model)?.with_history(&early_stopping.0.points, rows)))
}

#[pyclass(frozen, module = "factorwood._core")]
struct Plan(sgd::Plan);

#[pymethods]
impl Plan {
    #[new]
    fn from_bytes(py: Python<'_>, bytes: &[u8]) -> PyResult<Self> {
        serially(py, || sgd::Plan::from_bytes(bytes)).map(Self)
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<Pickled<'py>> {
        let own = &this.get().0;
        pickled(this, || own.to_bytes())
    }

    /// A dataset with no rows yet, to which a shard's are appended. They have these `split_keys`.
    fn dataset(&self, split_keys: PyReadonlyArray1<'_, u64>) -> PyResult<Dataset> {
        let empty = factorwood::Dataset::frozen(self.0.encoder().clone());
        Ok(Dataset::new(empty.with_split_keys(split_keys.as_slice()?.to_vec())))
    }

    #[getter]
    fn last_steps(&self) -> (bool, bool) {
        self.0.last_steps()
    }

    /// What an `EarlyStopping` is made from.
    fn early_stopping(&self, rows: usize) -> String {
        serde_json::json!(self.0.early_stopping(rows)).to_string()
    }

    fn describe_holdout(&self, share: f64) -> String {
        self.0.describe_holdout(share)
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

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<Pickled<'py>> {
        let own = &this.get().0;
        pickled(this, || own.to_bytes())
    }

    fn __sizeof__(&self) -> usize {
        self.0.memory()
    }

    #[getter]
    fn rows(&self) -> (usize, usize) {
        self.0.rows()
    }

    #[getter]
    fn trained_features(&self) -> &[u8] {
        self.0.trained_features()
    }

    fn without_holdout(&self, py: Python<'_>) -> PyResult<Self> {
        serially(py, || self.0.without_holdout()).map(Self)
    }

    fn initial_model(&self, py: Python<'_>, learner: &Learner, run: &Run) -> PyResult<Model> {
        run.execute(py, |control| learner.0.initial_model(&self.0, control)).map(Model)
    }

    /// `round` is (round number, rounds in an epoch), or `None` for the last pass on the holdout.
    fn train_round(
        &self,
        py: Python<'_>,
        model: &Model,
        round: Option<(usize, usize)>,
        partitions: NonZeroUsize,
        run: &Run,
    ) -> PyResult<(Vec<Vec<u8>>, String)> {
        let model = as_sgd(model)?;
        let round_rows = round.map_or(RoundRows::HeldOut, |(round, per_epoch)| {
            RoundRows::Training { round, per_epoch }
        });
        let round = (round_rows, partitions.get());
        let (changes, report) =
            run.execute(py, |control| model.train_round(&self.0, round, control))?;
        Ok((changes, json(report)))
    }

    fn with_importances(&self, py: Python<'_>, model: &Model, run: &Run) -> PyResult<Model> {
        let model = as_sgd(model)?;
        run.execute(py, |control| model.with_importances(&self.0, control)).map(Model)
    }

    fn validate(
        &self,
        py: Python<'_>,
        model: &Model,
        trained: &[u8],
        run: &Run,
    ) -> PyResult<String> {
        let model = as_sgd(model)?;
        run.execute(py, |control| model.validate(&self.0, trained, control)).map(json)
    }
}

#[pyclass(module = "factorwood._core")]
struct EarlyStopping(sgd::EarlyStopping);

#[pymethods]
impl EarlyStopping {
    #[new]
    fn new(json: &str) -> PyResult<Self> {
        parse(json).map(Self)
    }

    fn epochs_within_drift(&self) -> f64 {
        self.0.epochs_within_drift()
    }

    /// Whether this round's model is the best so far, and whether validation has stalled.
    fn observe(
        &mut self,
        epoch: f64,
        trained: Vec<String>,
        validated: Vec<String>,
    ) -> PyResult<(bool, bool)> {
        let outcome = self.0.observe(epoch, &reports(&trained)?, &reports(&validated)?);
        Ok((outcome.is_best, outcome.stalled))
    }
}
