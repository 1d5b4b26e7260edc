//! Recommendations and similar items.

use std::ffi::c_char;

use factorwood::internal::{ListKind, ListRequest};
use factorwood::{Control, Value};

use crate::status::{Failure, guarded};
use crate::{Error, Model, Status, pointers};

/// An item of a list.
#[repr(C)]
pub struct Item {
    /// Its id as text, which belongs to the model. It does not end in a zero byte.
    pub id: *const c_char,
    /// The bytes of the id.
    pub id_length: usize,
    /// Its score.
    pub score: f64,
}

/// Which items a list may hold. All zeros, like a null pointer, give the defaults.
#[repr(C)]
pub struct ListOptions {
    /// The ids to choose from, or null for all.
    pub candidates: *const *const c_char,
    /// How many candidates there are.
    pub candidates_length: usize,
    /// The ids to leave out.
    pub exclude: *const *const c_char,
    /// How many of those there are.
    pub exclude_length: usize,
    /// Positive to list items that the user has had, negative to leave them out, and 0 for the
    /// model's default.
    pub include_seen: std::ffi::c_int,
}

unsafe fn ids<'a>(
    first: *const *const c_char,
    len: usize,
    what: &str,
) -> Result<Vec<Value<'a>>, Failure> {
    // SAFETY: the caller's pointers are null or valid.
    unsafe {
        let id = |&id| pointers::text(id, "an id").map(Value::Text);
        pointers::array(first, len, what)?.iter().map(id).collect()
    }
}

/// Where one list goes: its items, the room for them, and its length.
struct Output(*mut Item, usize, *mut usize);

unsafe fn list(
    model: *const Model,
    (kind, first, len): (ListKind, *const *const c_char, usize),
    options: *const ListOptions,
    Output(items, n, found): Output,
    error: *mut Error,
) -> Status {
    // SAFETY: the caller's pointers are null or valid, and a list has at most `n` items.
    unsafe {
        guarded(error, || {
            pointers::writable(found, "found")?.write(0);
            let (model, items) =
                (&pointers::one(model, "model")?.model, pointers::writable(items, "items")?);
            let (mut candidates, mut exclude, mut exclude_seen) = (None, Vec::new(), None);
            if let Some(options) = options.as_ref() {
                let listed = ids(options.candidates, options.candidates_length, "candidates")?;
                candidates = (!options.candidates.is_null()).then_some(listed);
                exclude = ids(options.exclude, options.exclude_length, "exclude")?;
                exclude_seen = (options.include_seen != 0).then_some(options.include_seen < 0);
            }
            let (ids, candidates) = (ids(first, len, "history")?, candidates.as_deref());
            let request = ListRequest {
                candidates,
                exclude: &exclude,
                exclude_seen,
                ..ListRequest::new(kind, &ids, n)
            };
            let list = model.lists(&request, &Control::default())?.lists.swap_remove(0);
            for (at, &(id, score)) in list.iter().take(n).enumerate() {
                items.add(at).write(Item { id: id.as_ptr().cast(), id_length: id.len(), score });
                found.write(at + 1);
            }
            Ok(())
        })
    }
}

/// Writes a user's best items to `items`, which has room for `n`, and their number to `*found`. The
/// model must be a rating model or a recommender. An unknown user gets popular items.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn factorwood_recommend(
    model: *const Model,
    user: *const c_char,
    options: *const ListOptions,
    items: *mut Item,
    n: usize,
    found: *mut usize,
    error: *mut Error,
) -> Status {
    // SAFETY: the caller's pointers are null or valid.
    unsafe { list(model, (ListKind::Users, &user, 1), options, Output(items, n, found), error) }
}

/// Like `factorwood_recommend`, for someone who has taken the items of `history`, oldest first. The
/// model must be a recommender.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn factorwood_recommend_for(
    model: *const Model,
    history: *const *const c_char,
    history_length: usize,
    options: *const ListOptions,
    items: *mut Item,
    n: usize,
    found: *mut usize,
    error: *mut Error,
) -> Status {
    let query = (ListKind::History, history, history_length);
    // SAFETY: the caller's pointers are null or valid.
    unsafe { list(model, query, options, Output(items, n, found), error) }
}

/// Like `factorwood_recommend`, for the items that are most like `item`. An unknown one has none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn factorwood_similar(
    model: *const Model,
    item: *const c_char,
    options: *const ListOptions,
    items: *mut Item,
    n: usize,
    found: *mut usize,
    error: *mut Error,
) -> Status {
    // SAFETY: the caller's pointers are null or valid.
    unsafe { list(model, (ListKind::Similar, &item, 1), options, Output(items, n, found), error) }
}
