//! Top-k lists of items: their ids and filters, and their retrieval by inner products.
//!
//! A model that scores by inner products implements [`Scorer`] to recommend, or [`ItemVectors`] to
//! find similar items, and runs a [`Request`]. Users and items are numbered by their codes.

mod best;
mod filter;
mod ids;
mod lists;
mod request;
mod seen;
mod sides;
mod similar;
mod top_k;

pub(crate) use best::{Scored, keep_best, sort_best};
pub use filter::{Filter, FilterSets};
pub(crate) use ids::{check_ids, codes, codes_of, with_ids};
pub use lists::TopLists;
pub(crate) use request::Request;
pub(crate) use seen::SeenItems;
pub use sides::{items_come_first, side_of};
pub(crate) use similar::{CosineSimilarity, ItemVectors, SHRINKAGE};
pub(crate) use top_k::{ItemIndex, Scorer};
