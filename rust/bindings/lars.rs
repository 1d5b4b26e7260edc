//! Least-angle paths.

use factorwood::lars::{Knot, LarsParams};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::input::OwnedData;
use crate::params::parse;
use crate::run::Run;

type Path<'py> = (Vec<f64>, Vec<usize>, Bound<'py, PyArray1<f64>>);

/// The alphas, the last knot's active features, and all coefficients by knot, target and feature.
#[pyfunction]
fn lars_path<'py>(
    x: &Bound<'py, PyAny>,
    width: usize,
    y: PyReadonlyArray1<'py, f64>,
    params: &str,
    penalty_weights: Vec<f64>,
    run: &Run,
) -> PyResult<Path<'py>> {
    let (py, owned, y) = (x.py(), OwnedData::new(x)?, y.as_slice()?);
    let (x, params) =
        (owned.view()?, parse::<LarsParams>(params)?.penalty_weights(penalty_weights));
    let (mut knots, coefficients) = run.execute(py, |control| {
        let knots = params.path_with(&x, y, control)?;
        Knot::dense_coefficients(&knots, width).map(|coefficients| (knots, coefficients))
    })?;
    let alphas = knots.iter().map(|knot| knot.alpha).collect();
    Ok((alphas, knots.pop().map_or(Vec::new(), |last| last.active), coefficients.into_pyarray(py)))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(lars_path, module)?)
}
