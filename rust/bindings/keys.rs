//! Categories, given back in the type that they had in training.

use factorwood::internal::{Encoder, KeyType, Vocabulary};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyInt;

/// The keys of these codes, as `str`, `int`, `float` or `bool`.
pub fn to_python<'py>(
    py: Python<'py>,
    vocabulary: &Vocabulary,
    codes: impl IntoIterator<Item = usize>,
) -> PyResult<Vec<Bound<'py, PyAny>>> {
    let convert = |key: &str| match vocabulary.key_type() {
        KeyType::Text => key.into_bound_py_any(py),
        KeyType::Bool => (key == "true").into_bound_py_any(py),
        KeyType::Float => key.parse::<f64>()?.into_bound_py_any(py),
        KeyType::Integer => match key.parse::<i64>() {
            Ok(integer) => integer.into_bound_py_any(py),
            Err(_) => py.get_type::<PyInt>().call1((key,)),
        },
    };
    codes.into_iter().map(|code| convert(vocabulary.key(code))).collect()
}

pub fn classes<'py>(
    py: Python<'py>,
    encoder: &Encoder,
) -> PyResult<Option<Vec<Bound<'py, PyAny>>>> {
    encoder.classes().map(|classes| to_python(py, classes, 0..classes.len())).transpose()
}
