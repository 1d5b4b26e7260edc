//! Recommendations from a log of who bought, played or clicked what, and perhaps when.
//!
//! A few *signals* score items for a history: ridge regressions of each item on others,
//! a truncated SVD, transitions between baskets, item features, trends and repeats. Their sum picks a
//! *shortlist*, and a small network, the *ranker*, orders it. The ranker learns on events that are
//! held out, and the signals are then built again from all events. A list depends on a history
//! alone, so new users and baskets need no refit.
//!
//! ```
//! use factorwood::recommender::{RecommendOptions, RecommenderParams};
//! use factorwood::{Column, Data};
//!
//! let log = Data::table([
//!     ("customer", Column::texts(["ann", "ann", "bob", "bob", "bob", "eve"])),
//!     ("product", Column::texts(["tea", "jam", "tea", "jam", "rye", "oil"])),
//! ])?;
//! let params = RecommenderParams::default();
//! let model = params.fit(&params.events(log)?)?;
//!
//! let options = RecommendOptions::default();
//! assert_eq!(model.recommend(&["ann"], &options)?[0][0].0, "rye");
//! assert_eq!(model.recommend_for(&["tea"], &options)?[0].0, "jam");
//! # Ok::<(), factorwood::Error>(())
//! ```

mod columns;
mod content;
mod ease;
mod events;
mod features;
mod fit;
mod input;
mod lister;
mod low_rank;
mod model;
mod neighbors;
mod params;
mod popularity;
mod ranker;
mod recommend;
mod ridge;
mod search;
mod signals;
mod similar;
mod storage;
mod training;
mod transitions;
mod validation;

#[doc(hidden)]
pub use columns::LogColumns;
pub use model::Recommender;
pub use params::{RecommendOptions, RecommenderParams};
pub use validation::{RankingScores, Validation};
