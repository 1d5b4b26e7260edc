//! Forests: fitting in one call or in steps, and a fitted forest's importances and out-of-bag results.

use factorwood::Task;
use factorwood::forest::{Forest, ForestJob, ForestParams};
use numpy::{PyArray1, ToPyArray};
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
fn check_forest(params: &str, classify: bool) -> PyResult<()> {
    let task = if classify { Task::Classification } else { Task::Regression };
    parse::<ForestParams>(params)?.check(task).map_err(raise)
}

#[pyfunction]
fn fit_forest(py: Python<'_>, dataset: &Dataset, params: &str, run: &Run) -> PyResult<Model> {
    let (params, data): (ForestParams, _) = (parse(params)?, dataset.get());
    run.execute(py, |control| params.fit_with(data, control)).map(Model::new)
}

/// The binned rows and the parameters, serialised for distributed training.
#[pyfunction]
fn forest_job<'py>(
    py: Python<'py>,
    dataset: &Dataset,
    params: &str,
    run: &Run,
) -> PyResult<Bound<'py, PyBytes>> {
    let (params, data): (ForestParams, _) = (parse(params)?, dataset.get());
    let job = run.execute(py, |control| ForestJob::new(&params, data, control)?.to_bytes())?;
    Ok(PyBytes::new(py, &job))
}

#[pyfunction]
fn grow_trees<'py>(
    py: Python<'py>,
    job: &[u8],
    first: usize,
    end: usize,
    run: &Run,
) -> PyResult<Bound<'py, PyBytes>> {
    let trees = run.execute(py, |control| ForestJob::from_bytes(job)?.grow(first..end, control))?;
    Ok(PyBytes::new(py, &trees))
}

#[pyfunction]
fn join_trees(
    py: Python<'_>,
    job: &[u8],
    ranges: Vec<PyBackedBytes>,
    run: &Run,
) -> PyResult<Model> {
    let ranges: Vec<&[u8]> = ranges.iter().map(|range| &range[..]).collect();
    run.execute(py, |control| ForestJob::from_bytes(job)?.join(&ranges, control)).map(Model::new)
}

/// Each field's position in the input and its importance, if that was measured.
#[pyfunction]
fn forest_importances(model: &Model, out_of_bag: bool) -> PyResult<Option<Vec<(usize, f64)>>> {
    let forest: &Forest = model.family()?;
    Ok(if out_of_bag { forest.oob_importances() } else { Some(forest.feature_importances()) })
}

#[pyfunction]
fn forest_oob_score(model: &Model) -> PyResult<Option<f64>> {
    Ok(model.family::<Forest>()?.oob_score())
}

#[pyfunction]
fn forest_oob_predictions<'py>(
    py: Python<'py>,
    model: &Model,
) -> PyResult<Option<Bound<'py, PyArray1<f64>>>> {
    Ok(model.family::<Forest>()?.oob_predictions().map(|scores| scores.to_pyarray(py)))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(check_forest, module)?)?;
    module.add_function(wrap_pyfunction!(fit_forest, module)?)?;
    module.add_function(wrap_pyfunction!(forest_job, module)?)?;
    module.add_function(wrap_pyfunction!(grow_trees, module)?)?;
    module.add_function(wrap_pyfunction!(join_trees, module)?)?;
    module.add_function(wrap_pyfunction!(forest_importances, module)?)?;
    module.add_function(wrap_pyfunction!(forest_oob_score, module)?)?;
    module.add_function(wrap_pyfunction!(forest_oob_predictions, module)?)
}
