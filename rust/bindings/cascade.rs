//! Deep forests, window scanners and feature screening.

use factorwood::cascade::{
    DeepForest, DeepForestParams, LearnerParams, ScannerParams, ScreenerParams,
};
use numpy::{IntoPyArray, PyArray2, PyArrayMethods};
use pyo3::prelude::*;

use crate::dataset::Dataset;
use crate::errors::raise;
use crate::model::Model;
use crate::params::parse;
use crate::run::Run;

/// Each nested set of parameters is parsed alone, so that an error names the right one.
fn scanner(kind: &str, params: &str) -> PyResult<ScannerParams> {
    match kind {
        "crf" => parse(params).map(ScannerParams::Crf),
        _ => parse(params).map(ScannerParams::MultiGrained),
    }
}

/// A scanner is its kind and parameters; so is a learner, or the name of a forest's kind.
#[pyfunction]
fn fit_deep_forest(
    py: Python<'_>,
    dataset: &Dataset,
    params: &str,
    scanners: Vec<(String, String)>,
    learners: Vec<(String, String)>,
    run: &Run,
) -> PyResult<Model> {
    #[derive(serde::Deserialize)]
    struct Named {
        learners: factorwood::forest::ForestKind,
    }
    let learner = |(kind, json): &(String, String)| match kind.as_str() {
        "forest" => parse(json).map(LearnerParams::Forest),
        "boost" => parse(json).map(LearnerParams::Boost),
        _ => parse(json).map(|Named { learners }| LearnerParams::Kind(learners)),
    };
    let params = parse::<DeepForestParams>(params)?
        .scanner(scanners.iter().map(|(kind, json)| scanner(kind, json)).collect::<PyResult<_>>()?)
        .learners(learners.iter().map(learner).collect::<PyResult<_>>()?);
    run.execute(py, |control| params.fit_with(dataset.get(), control)).map(Model::new)
}

/// A paper's parameters, as JSON.
#[pyfunction]
fn paper_params(name: &str, shape: Option<Vec<usize>>) -> PyResult<String> {
    let params = DeepForestParams::from_paper(name, shape.as_deref()).map_err(raise)?;
    Ok(serde_json::json!(params).to_string())
}

type Level = (usize, usize, usize, Option<f32>, usize, f64, f64);

/// Each level's rows, features, trees, threshold, rows leaving, score and loss.
#[pyfunction]
fn cascade_levels(model: &Model) -> PyResult<Vec<Level>> {
    let levels = model.family::<DeepForest>()?.levels();
    Ok(levels
        .map(|l| (l.rows, l.features, l.trees, l.threshold, l.leaving, l.score, l.loss))
        .collect())
}

/// The kind and the weight of each level's learners.
#[pyfunction]
fn cascade_learners(model: &Model) -> PyResult<Vec<Vec<(&'static str, f32)>>> {
    Ok(model.family::<DeepForest>()?.learner_weights())
}

#[pyfunction]
fn cascade_importances(model: &Model) -> PyResult<Vec<(usize, f64)>> {
    Ok(model.family::<DeepForest>()?.feature_importances())
}

/// The scanner, and with `held_out` the features of its training rows.
#[pyfunction]
fn fit_scanner<'py>(
    py: Python<'py>,
    dataset: &Dataset,
    params: (String, String),
    seed: u64,
    held_out: bool,
    run: &Run,
) -> PyResult<(Model, Option<Bound<'py, PyArray2<f32>>>)> {
    let (params, data) = (scanner(&params.0, &params.1)?, dataset.get());
    if !held_out {
        return Ok((
            Model::new(run.execute(py, |control| params.fit_with(data, seed, control))?),
            None,
        ));
    }
    let (fitted, features) =
        run.execute(py, |control| params.fit_transform(data, seed, control))?;
    let features = features.into_pyarray(py).reshape([data.rows(), fitted.outputs()])?;
    Ok((Model::new(fitted), Some(features)))
}

type Screened = (usize, Vec<usize>, Vec<(usize, f64)>);

/// The width of the input, the columns that are kept, and the importances.
#[pyfunction]
fn screen_features(
    py: Python<'_>,
    dataset: &Dataset,
    params: &str,
    run: &Run,
) -> PyResult<Screened> {
    let params: ScreenerParams = parse(params)?;
    let screened = run.execute(py, |control| params.fit_with(dataset.get(), control))?;
    Ok((dataset.get().encoder().input_width(), screened.columns, screened.importances))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(fit_deep_forest, module)?)?;
    module.add_function(wrap_pyfunction!(paper_params, module)?)?;
    module.add_function(wrap_pyfunction!(cascade_levels, module)?)?;
    module.add_function(wrap_pyfunction!(cascade_learners, module)?)?;
    module.add_function(wrap_pyfunction!(cascade_importances, module)?)?;
    module.add_function(wrap_pyfunction!(fit_scanner, module)?)?;
    module.add_function(wrap_pyfunction!(screen_features, module)?)
}
