//! Pickles of the classes whose constructor takes their bytes.

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyType};

use crate::run::serially;

/// What `__reduce__` returns: a class and its constructor's arguments. Every protocol takes that.
pub type Pickled<'py> = (Bound<'py, PyType>, (Bound<'py, PyBytes>,));

pub fn pickled<'py>(
    object: &Bound<'py, PyAny>,
    to_bytes: impl FnOnce() -> factorwood::Result<Vec<u8>> + Send,
) -> PyResult<Pickled<'py>> {
    let bytes = serially(object.py(), to_bytes)?;
    // Unlike `PyBytes::new`, this raises MemoryError if the copy doesn't fit.
    let copy = PyBytes::new_with(object.py(), bytes.len(), |out| {
        out.copy_from_slice(&bytes);
        Ok(())
    });
    Ok((object.get_type(), (copy?,)))
}
