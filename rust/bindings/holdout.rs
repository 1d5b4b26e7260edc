//! The score that a fit measured on rows which it held out.

use pyo3::prelude::*;

use crate::model::Model;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(held_out_score, module)?)
}

/// The metric's name, its value, and how the rows were chosen.
#[pyfunction]
fn held_out_score(model: &Model) -> Option<(&str, f64, &str)> {
    model.0.held_out_score().map(|score| (&*score.metric, score.value, &*score.rows))
}
