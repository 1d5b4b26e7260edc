//! Top-k retrieval of items, for any model that scores them by inner products.
//!
//! A model implements [`Scorer`] to recommend, or [`ItemVectors`] to find similar items, and runs a
//! [`Request`]. Users and items are numbered by their codes.

mod ids;
mod request;
mod seen;
mod sides;
mod similar;
mod top_k;

pub(crate) use ids::{codes_of, with_ids};
pub(crate) use request::Request;
pub(crate) use seen::SeenItems;
pub use sides::{items_come_first, side_of};
pub(crate) use similar::{CosineSimilarity, ItemVectors};
pub use top_k::TopLists;
pub(crate) use top_k::{ItemIndex, Scorer};
