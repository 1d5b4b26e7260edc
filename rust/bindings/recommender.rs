//! The recommender for event logs. Its lists are made by [`Lists`](crate::lists::Lists).

use factorwood::recommender::{Recommender, RecommenderParams};
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

use crate::dataset::Dataset;
use crate::errors::raise;
use crate::input::OwnedColumn;
use crate::lists::Array;
use crate::model::Model;
use crate::params::parse;
use crate::run::Run;

/// The encoding, as JSON, of a log or, given its `events`, of a table of its items. `columns` has
/// each one's name, and whether it holds instants.
#[pyfunction]
fn log_encoding(
    params: &str,
    columns: Vec<(String, bool)>,
    events: Option<&Dataset>,
) -> PyResult<String> {
    let params: RecommenderParams = parse(params)?;
    let encoding = match events {
        Some(events) => params.item_encoding(events.get(), &columns),
        None => params.log_encoding(&columns),
    };
    Ok(serde_json::json!(encoding.map_err(raise)?).to_string())
}

#[pyfunction]
fn holds_instants(column: &Bound<'_, PyAny>) -> PyResult<bool> {
    Ok(OwnedColumn::new(column)?.view()?.holds_instants())
}

#[pyfunction]
fn fit_recommender(
    py: Python<'_>,
    params: &str,
    events: &Dataset,
    items: Option<&Dataset>,
    run: &Run,
) -> PyResult<Model> {
    let (params, items) = (parse::<RecommenderParams>(params)?, items.map(Dataset::get));
    run.execute(py, |control| params.fit_with(events.get(), items, control)).map(Model::new)
}

/// The names of its columns, its validation scores, and whether it has the users' histories, as JSON.
#[pyfunction]
fn recommender_facts(model: &Model) -> PyResult<String> {
    let model: &Recommender = model.family()?;
    let ([user, item], time) = model.column_names();
    let facts = serde_json::json!({
        "columns": { "user": user, "item": item, "time": time },
        "validation": model.validation(),
        "knows_seen": model.seen().0.len() > 1,
    });
    Ok(facts.to_string())
}

/// Where each user's events start, and their items.
#[pyfunction]
fn recommender_seen<'py>(
    py: Python<'py>,
    model: &Model,
) -> PyResult<(Array<'py, i64>, Array<'py, u32>)> {
    let (starts, items) = model.family::<Recommender>()?.seen();
    let starts = Vec::from_iter(starts.iter().map(|&start| start as i64));
    Ok((starts.into_pyarray(py), PyArray1::from_slice(py, items)))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(log_encoding, module)?)?;
    module.add_function(wrap_pyfunction!(holds_instants, module)?)?;
    module.add_function(wrap_pyfunction!(fit_recommender, module)?)?;
    module.add_function(wrap_pyfunction!(recommender_facts, module)?)?;
    module.add_function(wrap_pyfunction!(recommender_seen, module)?)
}
