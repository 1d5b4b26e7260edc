//! How a call ends. No error and no panic crosses the interface as anything but a status.

use std::ffi::c_char;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// How a call ended.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// It succeeded.
    Ok = 0,
    /// A pointer is null, text is not UTF-8, or a length is wrong.
    BadArgument = 1,
    /// A column is absent, or a value doesn't fit its column.
    BadInput = 2,
    /// The file could not be read.
    Io = 3,
    /// The file is not a whole model that this release can open.
    BadModel = 4,
    /// This kind of model can't do that.
    Unsupported = 5,
    /// The work would not fit in memory.
    TooLarge = 6,
    /// A bug in factorwood stopped the call. The model can still be used.
    Bug = 7,
}

/// Receives the reason for a failure. Every function takes a null pointer in its place too.
#[repr(C)]
pub struct Error {
    /// UTF-8 that ends in a zero byte. It is empty after a success.
    pub message: [c_char; 512],
}

pub(crate) struct Failure(Status, String);

pub(crate) fn bad_argument(message: impl Into<String>) -> Failure {
    Failure(Status::BadArgument, message.into())
}

impl From<factorwood::Error> for Failure {
    fn from(error: factorwood::Error) -> Self {
        let status = match error {
            factorwood::Error::Parameter { .. } => Status::BadArgument,
            factorwood::Error::Io { .. } => Status::Io,
            factorwood::Error::ModelFile { .. } => Status::BadModel,
            factorwood::Error::Unsupported { .. } => Status::Unsupported,
            factorwood::Error::TooLarge { .. } => Status::TooLarge,
            _ => Status::BadInput,
        };
        Self(status, error.to_string())
    }
}

/// Runs the body of an exported function.
///
/// # Safety
///
/// `error` must be null or writable. It need not be initialised.
pub(crate) unsafe fn guarded(
    error: *mut Error,
    body: impl FnOnce() -> Result<(), Failure>,
) -> Status {
    let Failure(status, message) = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => Failure(Status::Ok, String::new()),
        Ok(Err(failure)) => failure,
        Err(_) => Failure(Status::Bug, "a bug in factorwood stopped the call".into()),
    };
    if !error.is_null() {
        let longest = message.len().min(size_of::<Error>() - 1);
        let len = (0..=longest).rfind(|&len| message.is_char_boundary(len)).unwrap_or(0);
        // SAFETY: the message and its zero byte fit in the caller's struct.
        unsafe {
            error.cast::<u8>().copy_from_nonoverlapping(message.as_ptr(), len);
            error.cast::<u8>().add(len).write(0);
        }
    }
    status
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use super::*;

    fn outcome(body: impl FnOnce() -> Result<(), Failure>) -> (Status, String) {
        let mut error = Error { message: [1; 512] };
        // SAFETY: the struct is writable, and `guarded` ends its message with a zero byte.
        unsafe {
            let status = guarded(&raw mut error, body);
            (status, CStr::from_ptr(error.message.as_ptr()).to_str().unwrap().into())
        }
    }

    #[test]
    fn a_panic_becomes_a_status() {
        assert_eq!(outcome(|| panic!("planted")).0, Status::Bug);
        assert_eq!(outcome(|| Ok(())), (Status::Ok, String::new()));
    }

    #[test]
    fn a_long_message_is_cut_between_letters() {
        let (status, message) = outcome(|| Err(bad_argument("é".repeat(400))));
        assert_eq!((status, message), (Status::BadArgument, "é".repeat(255)));
    }
}
