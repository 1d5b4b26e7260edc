//! Fitting and inspecting the SGD models (FM, FFM, DeepFM, Wide & Deep), and the FM's pairs.

use std::collections::BTreeMap;

use factorwood::fm::{self, Fm, FmParams};
use factorwood::internal::Part;
use factorwood::internal::sgd::{self, AnySgdModel, FeatureKind, ToLearner};
use factorwood::neural::{DeepFmParams, FfmParams, WideDeepParams};
use numpy::{IntoPyArray, PyArray2, PyArrayMethods};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

use crate::dataset::Dataset;
use crate::input::OwnedData;
use crate::model::Model;
use crate::params::parse;
use crate::run::Run;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Learner>()?;
    module.add_class::<Pairs>()?;
    module.add_function(wrap_pyfunction!(sgd_importances, module)?)?;
    module.add_function(wrap_pyfunction!(sgd_partial_fit, module)?)?;
    module.add_function(wrap_pyfunction!(sgd_history, module)?)?;
    module.add_function(wrap_pyfunction!(sgd_features, module)?)?;
    module.add_function(wrap_pyfunction!(sgd_embeddings, module)?)?;
    module.add_function(wrap_pyfunction!(sgd_linear, module)?)
}

/// The parameters of one kind of model.
#[pyclass(frozen, module = "factorwood._core")]
pub struct Learner(pub Box<dyn sgd::Learner>);

#[pymethods]
impl Learner {
    #[new]
    fn new(kind: &str, params: &str) -> PyResult<Self> {
        Ok(Self(match kind {
            "fm" => parse::<FmParams>(params)?.learner(),
            "ffm" => parse::<FfmParams>(params)?.learner(),
            "deepfm" => parse::<DeepFmParams>(params)?.learner(),
            "wide-deep" => parse::<WideDeepParams>(params)?.learner(),
            _ => return Err(PyValueError::new_err(format!("no learner is of kind {kind}"))),
        }))
    }

    fn fit(
        &self,
        py: Python<'_>,
        dataset: &Dataset,
        streaming: bool,
        run: &Run,
    ) -> PyResult<Model> {
        let rows = dataset.get();
        run.execute(py, |control| self.0.fit(rows, streaming, control)).map(Model)
    }
}

pub fn as_sgd(model: &Model) -> PyResult<&dyn AnySgdModel> {
    let wrong =
        || PyTypeError::new_err(format!("a model of kind {} has no epochs", model.0.kind()));
    model.0.as_sgd().ok_or_else(wrong)
}

/// `params` has the `half_life`.
#[pyfunction]
fn sgd_partial_fit(
    py: Python<'_>,
    model: &Model,
    dataset: &Dataset,
    params: &str,
    run: &Run,
) -> PyResult<Model> {
    let (model, rows) = (as_sgd(model)?, dataset.get());
    let half_life = parse::<BTreeMap<String, Option<f64>>>(params)?.remove("half_life").flatten();
    run.execute(py, |control| model.partial_fit(rows, half_life, control)).map(Model)
}

#[pyfunction]
fn sgd_history(model: &Model) -> PyResult<Vec<(f64, f64, Option<f64>)>> {
    Ok(as_sgd(model)?.history().iter().map(|at| (at.epoch, at.train_loss, at.valid_loss)).collect())
}

type Features = (Vec<usize>, Vec<String>, Vec<&'static str>, Vec<Option<String>>);

/// Each feature's id, column, kind and value.
#[pyfunction]
fn sgd_features(model: &Model) -> PyResult<Features> {
    let encoder = model.0.encoder();
    let describe = |(id, field, feature_kind)| {
        let (kind, value) = match feature_kind {
            FeatureKind::Unseen => ("unseen", None),
            FeatureKind::Missing => ("missing", None),
            FeatureKind::Category(code) => {
                ("category", Some(encoder.vocabulary(field).key(code).into()))
            }
            FeatureKind::Knot(knot) if encoder.part(field) != Part::Whole => {
                ("knot", Some(knot.to_string()))
            }
            FeatureKind::Knot(knot) => ("knot", Some(format!("{knot:?}"))),
            FeatureKind::Slot => ("sparse", None),
        };
        // A derived feature is a category or a knot of one part of its column.
        let part = encoder.part(field).name().filter(|_| value.is_some());
        (id, encoder.column_name(field), part.unwrap_or(kind), value)
    };
    Ok(as_sgd(model)?.features().into_iter().map(describe).collect())
}

/// One row for each of `sgd_features`.
fn by_feature<'py, T: numpy::Element>(
    py: Python<'py>,
    model: &Model,
    values: impl FnOnce(&dyn AnySgdModel, &[usize]) -> Vec<T>,
) -> PyResult<Bound<'py, PyArray2<T>>> {
    let model = as_sgd(model)?;
    let ids: Vec<usize> = model.features().iter().map(|feature| feature.0).collect();
    let values = values(model, &ids);
    let width = values.len() / ids.len().max(1);
    values.into_pyarray(py).reshape([ids.len(), width])
}

#[pyfunction]
fn sgd_embeddings<'py>(py: Python<'py>, model: &Model) -> PyResult<Bound<'py, PyArray2<f32>>> {
    by_feature(py, model, |model, ids| model.embeddings(ids))
}

#[pyfunction]
fn sgd_linear<'py>(py: Python<'py>, model: &Model) -> PyResult<Bound<'py, PyArray2<f64>>> {
    by_feature(py, model, |model, ids| model.linear(ids))
}

/// Each column's position in the input and its importance, unless the model is of format 1.
#[pyfunction]
fn sgd_importances(model: &Model) -> PyResult<Option<Vec<(usize, f64)>>> {
    Ok(as_sgd(model)?.feature_importances())
}

/// The effects of feature pairs on the scores, summed over batches.
#[pyclass(module = "factorwood._core")]
struct Pairs(fm::Pairs);

#[pymethods]
impl Pairs {
    #[new]
    fn new() -> Self {
        Self(fm::Pairs::default())
    }

    fn add(
        &mut self,
        model: &Model,
        data: &Bound<'_, PyAny>,
        output: usize,
        run: &Run,
    ) -> PyResult<()> {
        let (py, model, owned) = (data.py(), model.family::<Fm>()?, OwnedData::new(data)?);
        let data = owned.view()?;
        run.execute(py, |control| model.add_pairs(&data, output, &mut self.0, control))
    }

    /// The two ids, the rows, the sum and the summed magnitude of each of the leading pairs.
    fn top(&self, count: usize) -> Vec<(u32, u32, u64, f64, f64)> {
        let flat = self.0.top(count).into_iter();
        flat.map(|((a, b), pair)| (a, b, pair.rows, pair.sum, pair.magnitude)).collect()
    }
}
