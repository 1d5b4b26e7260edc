//! The core's errors as Python exceptions.

use factorwood::Error;
use pyo3::exceptions::{PyKeyboardInterrupt, PyOSError, PyValueError};
use pyo3::{PyErr, import_exception};

import_exception!(factorwood._errors, CellError);
import_exception!(factorwood._errors, TooLargeError);

pub fn raise(error: Error) -> PyErr {
    match error {
        Error::Cell { column, row, message, .. } => CellError::new_err((column, row, message)),
        Error::TooLarge { .. } => TooLargeError::new_err(error.to_string()),
        Error::Cancelled => PyKeyboardInterrupt::new_err(()),
        Error::Io { ref path, ref source, .. } => match source.raw_os_error() {
            // Python picks the subclass, such as FileNotFoundError, from the number.
            Some(number) if cfg!(unix) => {
                let text = source.to_string();
                let reason = text.split(" (os error").next().unwrap_or_default().to_owned();
                PyOSError::new_err((number, reason, path.clone().into_os_string()))
            }
            _ => std::io::Error::new(source.kind(), error.to_string()).into(),
        },
        _ => PyValueError::new_err(error.to_string()),
    }
}
