//! Data files as text.

mod names;

pub use names::is_id_name;
