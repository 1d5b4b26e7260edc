//! The C interface: load a model file of any kind, describe it, score rows, and make lists.
//!
//! The comments on public items go into `factorwood.h`. Every pointer must be null or valid for
//! its type and length, and all text is UTF-8 that ends in a zero byte.
#![warn(missing_docs)]
#![allow(clippy::missing_safety_doc, reason = "all have the one rule above")]

mod lists;
mod pointers;
mod score;
mod status;

use std::ffi::{CString, c_char};

pub use lists::{
    Item, ListOptions, factorwood_recommend, factorwood_recommend_for, factorwood_similar,
};
pub use score::{Cell, Row, factorwood_score};
pub use status::{Error, Status};

use crate::status::guarded;

/// A loaded model. It never changes, so any number of threads may use it at once.
pub struct Model {
    model: factorwood::Model,
    description: CString,
}

/// Opens a model file into `*model`, which is null after a failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn factorwood_load(
    path: *const c_char,
    model: *mut *mut Model,
    error: *mut Error,
) -> Status {
    // SAFETY: the caller's pointers are null or valid.
    unsafe {
        guarded(error, || {
            pointers::writable(model, "model")?.write(std::ptr::null_mut());
            #[cfg(unix)]
            let path: &std::ffi::OsStr =
                std::os::unix::ffi::OsStrExt::from_bytes(pointers::bytes(path, "path")?.to_bytes());
            #[cfg(not(unix))]
            let path = pointers::text(path, "path")?;
            let loaded = factorwood::Model::load(path)?;
            let description =
                CString::new(loaded.describe().to_string()).expect("JSON escapes zeros");
            model.write(Box::into_raw(Box::new(Model { model: loaded, description })));
            Ok(())
        })
    }
}

/// Frees a model, once no thread uses it. A null pointer is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn factorwood_free(model: *mut Model) {
    // SAFETY: a pointer that isn't null came from `factorwood_load`, and is freed once.
    unsafe {
        guarded(std::ptr::null_mut(), || {
            drop((!model.is_null()).then(|| Box::from_raw(model)));
            Ok(())
        });
    }
}

/// The model's `kind`, `classes` and `columns` as a JSON object, or null for a null pointer. The
/// text belongs to the model.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn factorwood_describe(model: *const Model) -> *const c_char {
    // SAFETY: the caller's pointer is null or valid.
    unsafe { model.as_ref() }.map_or(std::ptr::null(), |model| model.description.as_ptr())
}

/// How many scores a row gets: one for each class, or one value. It is 0 for a null pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn factorwood_outputs(model: *const Model) -> usize {
    // SAFETY: the caller's pointer is null or valid.
    unsafe { model.as_ref() }.map_or(0, |model| model.model.outputs())
}
