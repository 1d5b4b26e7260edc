//! The parameters of a fit, and the options of a list.

use crate::params::params;

params! {
    /// The parameters of a [`Recommender`](super::Recommender). None needs tuning.
    pub struct RecommenderParams {
        /// The column of the users. By default it is found by its name.
        user: Option<String> = None,
        /// The column of the items. By default it is found by its name.
        item: Option<String> = None,
        /// The column of the events' dates or positions. By default it is found by its name or its
        /// type, and a log may have none.
        time: Option<String> = None,
        /// Whether to read a time at all.
        use_time: bool = true,
        /// Whether people come back to the same items, so that lists should include seen ones.
        repeats: bool = false,
        /// The seed. Equal seeds give equal models on any number of threads.
        random_state: u64 = 0,
    }
}

params! {
    /// Options for top-N lists. An item must pass all the filters, and a list is cut after them.
    pub struct RecommendOptions {
        /// The maximum number of items in a list.
        n: usize = 10,
        /// Whether to leave out the items of the history. By default they are left out unless the
        /// model was fitted with `repeats`. It doesn't affect similar items.
        exclude_seen: Option<bool> = None,
        /// The items to choose from, instead of all. Unknown ones are ignored.
        candidates: Option<Vec<String>> = None,
        /// Items that no list may hold.
        exclude: Vec<String> = Vec::new(),
        /// For each list, in order, the items to choose from.
        candidates_each: Option<Vec<Vec<String>>> = None,
        /// For each list, in order, the items that it may not hold.
        exclude_each: Option<Vec<Vec<String>>> = None,
    }
}
