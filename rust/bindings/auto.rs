//! Automatic model choice: fitting in one call or trial by trial, and a fitted blend's records.

use factorwood::Control;
use factorwood::auto::{Auto, AutoJob, AutoParams, Outcome, Trial};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;

use crate::dataset::Dataset;
use crate::model::Model;
use crate::params::parse;
use crate::run::Run;

/// Refuses bad parameters before any row is read.
#[pyfunction]
fn check_auto(params: &str) -> PyResult<()> {
    parse::<AutoParams>(params).map(drop)
}

#[pyfunction]
fn fit_auto(py: Python<'_>, dataset: &Dataset, params: &str, run: &Run) -> PyResult<Model> {
    let (params, data): (AutoParams, _) = (parse(params)?, dataset.get());
    run.execute(py, |control| params.fit_with(data, control)).map(Model::new)
}

/// Runs one step of a fit, given the outcomes so far.
fn step<T: Send>(
    py: Python<'_>,
    (dataset, params, done): (&Dataset, &str, &[PyBackedBytes]),
    run: &Run,
    work: impl FnOnce(&AutoJob, &[Outcome], &Control) -> factorwood::Result<T> + Send,
) -> PyResult<T> {
    let (params, data): (AutoParams, _) = (parse(params)?, dataset.get());
    run.execute(py, |control| {
        let done = done.iter().map(|bytes| Outcome::from_bytes(bytes, data.encoder()));
        let done = done.collect::<factorwood::Result<Vec<_>>>()?;
        work(&AutoJob::new(&params, data, control)?, &done, control)
    })
}

/// The next trials, each as JSON.
#[pyfunction]
fn auto_trials(
    py: Python<'_>,
    dataset: &Dataset,
    params: &str,
    done: Vec<PyBackedBytes>,
    run: &Run,
) -> PyResult<Vec<String>> {
    let trials = step(py, (dataset, params, &done), run, |job, done, _| Ok(job.next_trials(done)))?;
    Ok(trials.iter().map(|trial| serde_json::json!(trial).to_string()).collect())
}

#[pyfunction]
fn auto_outcome<'py>(
    py: Python<'py>,
    dataset: &Dataset,
    params: &str,
    trial: &str,
    run: &Run,
) -> PyResult<Bound<'py, PyBytes>> {
    let trial: Trial = parse(trial)?;
    let outcome = step(py, (dataset, params, &[]), run, |job, _, control| {
        job.run_trial(&trial, control)?.to_bytes()
    })?;
    Ok(PyBytes::new(py, &outcome))
}

#[pyfunction]
fn auto_join(
    py: Python<'_>,
    dataset: &Dataset,
    params: &str,
    done: Vec<PyBackedBytes>,
    run: &Run,
) -> PyResult<Model> {
    step(py, (dataset, params, &done), run, |job, done, control| job.join(done, control))
        .map(Model::new)
}

/// The leaderboard, as a JSON list of objects.
#[pyfunction]
fn auto_leaderboard(model: &Model) -> PyResult<String> {
    Ok(serde_json::json!(model.family::<Auto>()?.leaderboard()).to_string())
}

#[pyfunction]
fn auto_warnings(model: &Model) -> PyResult<Vec<String>> {
    Ok(model.family::<Auto>()?.warnings().to_vec())
}

/// Each column's position in the input and its importance.
#[pyfunction]
fn auto_importances(model: &Model) -> PyResult<Vec<(usize, f64)>> {
    Ok(model.family::<Auto>()?.feature_importances())
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(check_auto, module)?)?;
    module.add_function(wrap_pyfunction!(fit_auto, module)?)?;
    module.add_function(wrap_pyfunction!(auto_trials, module)?)?;
    module.add_function(wrap_pyfunction!(auto_outcome, module)?)?;
    module.add_function(wrap_pyfunction!(auto_join, module)?)?;
    module.add_function(wrap_pyfunction!(auto_leaderboard, module)?)?;
    module.add_function(wrap_pyfunction!(auto_warnings, module)?)?;
    module.add_function(wrap_pyfunction!(auto_importances, module)?)
}
