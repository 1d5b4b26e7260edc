//! Rating models. A `side` is 0 for the users and 1 for the items.

use factorwood::ratings::{
    AccamsParams, AwmfParams, MrmfParams, PmfParams, RatingModel, RsvdParams,
};
use numpy::{IntoPyArray, PyArray1};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::dataset::Dataset;
use crate::model::Model;
use crate::params::parse;
use crate::run::{Run, serially};

#[pyfunction]
fn fit_ratings(
    py: Python<'_>,
    kind: &str,
    params: &str,
    dataset: &Dataset,
    run: &Run,
) -> PyResult<Model> {
    macro_rules! fit {
        ($type:ty) => {{
            let params: $type = parse(params)?;
            run.execute(py, |control| params.fit_with(dataset.get(), control)).map(Model::new)
        }};
    }
    match kind {
        "pmf" => fit!(PmfParams),
        "rsvd" => fit!(RsvdParams),
        "accams" => fit!(AccamsParams),
        "awmf" => fit!(AwmfParams),
        "mrmf" => fit!(MrmfParams),
        _ => Err(PyValueError::new_err(format!("there is no rating model {kind}"))),
    }
}

/// The methods that are specific to rating models.
#[pyclass(frozen, module = "factorwood._core")]
struct Ratings(Model);

impl Ratings {
    fn get(&self) -> PyResult<&RatingModel> {
        self.0.family()
    }
}

#[pymethods]
impl Ratings {
    #[new]
    fn new(model: &Model) -> Self {
        Self(Model(model.0.clone()))
    }

    #[getter]
    fn mean(&self) -> PyResult<f64> {
        Ok(self.get()?.mean())
    }

    #[getter]
    fn knows_seen(&self) -> PyResult<bool> {
        Ok(self.get()?.knows_seen())
    }

    #[getter]
    fn stage_weights(&self) -> PyResult<Vec<f64>> {
        Ok(self.get()?.stage_weights())
    }

    /// Each step's stage, epoch, training error and validation error.
    #[getter]
    #[allow(clippy::type_complexity)]
    fn history(&self) -> PyResult<Vec<(usize, usize, f64, Option<f64>)>> {
        let steps = self.get()?.history().iter();
        Ok(steps.map(|step| (step.stage, step.epoch, step.train_loss, step.valid_loss)).collect())
    }

    /// The array `biases`, `weights`, `factors` or `clusters`, flattened with one row for each id.
    fn values<'py>(&self, py: Python<'py>, side: usize, name: &str) -> PyResult<Bound<'py, PyAny>> {
        let (model, side) = (self.get()?, side.min(1));
        match name {
            "biases" => model.biases(side).into_pyarray(py).into_bound_py_any(py),
            "weights" => PyArray1::from_slice(py, model.weights(side)).into_bound_py_any(py),
            "factors" => model.factors(side).into_pyarray(py).into_bound_py_any(py),
            _ => model.clusters(side).into_pyarray(py).into_bound_py_any(py),
        }
    }

    fn fold_in(&self, py: Python<'_>, rows: &Dataset, run: &Run) -> PyResult<Model> {
        let model = self.get()?;
        run.execute(py, |control| model.fold_in_rows(rows.get(), control)).map(Model::new)
    }

    fn after_stages(&self, py: Python<'_>, stages: usize) -> PyResult<Model> {
        let model = self.get()?;
        serially(py, || model.after_stages(stages)).map(Model::new)
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(fit_ratings, module)?)?;
    module.add_class::<Ratings>()
}
