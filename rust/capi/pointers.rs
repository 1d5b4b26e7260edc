//! The caller's pointers as references, after the checks that can be made.
//!
//! Each function needs its pointer to be null, or valid for what it is taken for during the call.

use std::ffi::{CStr, c_char};

use crate::status::{Failure, bad_argument};

fn null(what: &str) -> Failure {
    bad_argument(format!("{what} is a null pointer"))
}

/// Checks where a result is to be written. That memory need not be initialised.
pub(crate) fn writable<T>(pointer: *mut T, what: &str) -> Result<*mut T, Failure> {
    if pointer.is_null() { Err(null(what)) } else { Ok(pointer) }
}

pub(crate) unsafe fn one<'a, T>(pointer: *const T, what: &str) -> Result<&'a T, Failure> {
    // SAFETY: the caller's promise.
    unsafe { pointer.as_ref() }.ok_or_else(|| null(what))
}

/// An array, whose pointer may be null if it is empty.
pub(crate) unsafe fn array<'a, T>(
    first: *const T,
    len: usize,
    what: &str,
) -> Result<&'a [T], Failure> {
    match len {
        0 => Ok(&[]),
        _ if first.is_null() => Err(null(what)),
        _ if len > isize::MAX as usize / size_of::<T>() => {
            Err(bad_argument(format!("{what} cannot have the length {len}")))
        }
        // SAFETY: the caller's promise.
        _ => Ok(unsafe { std::slice::from_raw_parts(first, len) }),
    }
}

pub(crate) unsafe fn bytes<'a>(start: *const c_char, what: &str) -> Result<&'a CStr, Failure> {
    // SAFETY: the caller's promise.
    if start.is_null() { Err(null(what)) } else { Ok(unsafe { CStr::from_ptr(start) }) }
}

pub(crate) unsafe fn text<'a>(start: *const c_char, what: &str) -> Result<&'a str, Failure> {
    // SAFETY: the caller's promise.
    unsafe { bytes(start, what) }?
        .to_str()
        .map_err(|_| bad_argument(format!("{what} is not UTF-8")))
}
