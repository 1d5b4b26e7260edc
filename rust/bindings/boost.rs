//! Boosted trees: fitting in one call or member by member, and a fitted model's records.

use factorwood::Task;
use factorwood::boost::{Boost, BoostJob, BoostParams, Member};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;

use crate::dataset::Dataset;
use crate::errors::raise;
use crate::model::Model;
use crate::params::parse;
use crate::run::Run;

/// Refuses bad parameters before any row is read.
#[pyfunction]
fn check_boost(params: &str, classify: bool) -> PyResult<()> {
    let task = if classify { Task::Classification } else { Task::Regression };
    parse::<BoostParams>(params)?.check(task).map_err(raise)
}

#[pyfunction]
fn fit_boost(py: Python<'_>, dataset: &Dataset, params: &str, run: &Run) -> PyResult<Model> {
    let (params, data): (BoostParams, _) = (parse(params)?, dataset.get());
    run.execute(py, |control| params.fit_with(data, control)).map(Model::new)
}

/// The number of folds, and of the settings to try on the first.
#[pyfunction]
fn boost_size(
    py: Python<'_>,
    dataset: &Dataset,
    params: &str,
    run: &Run,
) -> PyResult<(usize, usize)> {
    let (params, data): (BoostParams, _) = (parse(params)?, dataset.get());
    run.execute(py, |control| Ok(BoostJob::new(&params, data, control)?.size()))
}

/// Trains the member of a fold with a candidate setting.
#[pyfunction]
fn boost_member<'py>(
    py: Python<'py>,
    dataset: &Dataset,
    params: &str,
    fold: usize,
    candidate: usize,
    run: &Run,
) -> PyResult<Bound<'py, PyBytes>> {
    let (params, data): (BoostParams, _) = (parse(params)?, dataset.get());
    let member = run.execute(py, |control| {
        BoostJob::new(&params, data, control)?.train(fold, candidate, control)?.to_bytes()
    })?;
    Ok(PyBytes::new(py, &member))
}

fn members(all: &[PyBackedBytes]) -> PyResult<Vec<Member>> {
    all.iter().map(|bytes| Member::from_bytes(bytes).map_err(raise)).collect()
}

/// The setting of the best trial.
#[pyfunction]
fn boost_best(trials: Vec<PyBackedBytes>) -> PyResult<usize> {
    let best = Member::best(members(&trials)?);
    best.map(|best| best.candidate()).ok_or_else(|| PyValueError::new_err("there is no trial"))
}

#[pyfunction]
fn boost_join(
    py: Python<'_>,
    dataset: &Dataset,
    params: &str,
    folds: Vec<PyBackedBytes>,
    run: &Run,
) -> PyResult<Model> {
    let (params, data): (BoostParams, _) = (parse(params)?, dataset.get());
    let members = members(&folds)?;
    run.execute(py, |control| BoostJob::new(&params, data, control)?.join(members, control))
        .map(Model::new)
}

/// Each column's position in the input and its importance.
#[pyfunction]
fn boost_importances(model: &Model) -> PyResult<Vec<(usize, f64)>> {
    Ok(model.family::<Boost>()?.feature_importances())
}

#[pyfunction]
fn boost_rounds(model: &Model) -> PyResult<Vec<usize>> {
    Ok(model.family::<Boost>()?.rounds())
}

type Round = (usize, usize, f64, Option<f64>);

#[pyfunction]
fn boost_history(model: &Model) -> PyResult<Vec<Round>> {
    let history = model.family::<Boost>()?.history();
    Ok(history.map(|at| (at.fold, at.round, at.train_loss, at.valid_loss)).collect())
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(check_boost, module)?)?;
    module.add_function(wrap_pyfunction!(fit_boost, module)?)?;
    module.add_function(wrap_pyfunction!(boost_size, module)?)?;
    module.add_function(wrap_pyfunction!(boost_member, module)?)?;
    module.add_function(wrap_pyfunction!(boost_best, module)?)?;
    module.add_function(wrap_pyfunction!(boost_join, module)?)?;
    module.add_function(wrap_pyfunction!(boost_importances, module)?)?;
    module.add_function(wrap_pyfunction!(boost_rounds, module)?)?;
    module.add_function(wrap_pyfunction!(boost_history, module)?)
}
