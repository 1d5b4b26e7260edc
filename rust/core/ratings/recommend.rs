//! Top-N lists for users.

use super::model::RatingModel;
use super::predictor::Interaction;
use super::triplets::{ITEMS, USERS};
use crate::params::params;
use crate::retrieval::{Filter, Request, Scorer, TopLists, codes_of, with_ids};
use crate::{Control, Result};

/// The weight of an item's popularity in a known user's interest. It orders the items for which the
/// SVD estimates no interest.
const POPULARITY_WEIGHT: f32 = 0.01;

/// The score by which items are ranked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ranking {
    /// The estimated chance that the user rates the item, from who rated what, combined with the
    /// predicted rating.
    Interest,
    /// The predicted rating alone.
    Rating,
}

params! {
    /// Options for top-N lists.
    pub struct RecommendOptions {
        /// The maximum number of items in a list.
        n: usize = 10,
        /// The score by which they are ranked.
        by: Ranking = Ranking::Interest,
        /// Whether to exclude the items that the user has rated, as far as the model
        /// [knows](RatingModel::knows_seen) them. It doesn't affect similar items.
        exclude_seen: bool = true,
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

impl RatingModel {
    /// For each user, the best items with their scores, best first.
    ///
    /// Ids are text, and an integer id is its decimal form. An unknown user gets popular, well-liked
    /// items. With [`Ranking::Rating`] the score is the predicted rating.
    pub fn recommend(
        &self,
        users: &[impl AsRef<str>],
        options: &RecommendOptions,
    ) -> Result<Vec<Vec<(&str, f64)>>> {
        let users = codes_of(users, self.finder(USERS));
        let filter = self.filter(options, users.len())?;
        let lists = self.recommend_codes(&users, &filter, options, &Control::default())?;
        Ok(with_ids(&lists, self.ids(ITEMS)))
    }

    /// [`recommend`](Self::recommend) by codes, with this filter in place of the options'.
    #[doc(hidden)]
    pub fn recommend_codes(
        &self,
        users: &[u32],
        filter: &Filter,
        options: &RecommendOptions,
        control: &Control<'_>,
    ) -> Result<TopLists> {
        let rows: Vec<_> = users.iter().map(|&code| Some(self.row(USERS, code))).collect();
        let item_count = self.ids(ITEMS).len();
        let request = Request { queries: &rows, item_count, filter, n: options.n, control };
        let (model, exclude_seen) = (self, options.exclude_seen);
        let cache = &self.indexes[0][options.by as usize];
        match options.by {
            Ranking::Interest => request.search(&InterestScorer { model, exclude_seen }, cache),
            Ranking::Rating => {
                let mut lists = request.search(&RatingScorer::new(model, exclude_seen), cache)?;
                lists
                    .scores
                    .iter_mut()
                    .for_each(|score| *score = self.scale.restore(*score as f32));
                Ok(lists)
            }
        }
    }

    /// The filter that the options give for that many lists.
    pub(super) fn filter(&self, options: &RecommendOptions, lists: usize) -> Result<Filter> {
        let shared = [options.candidates.as_ref(), Some(&options.exclude)];
        let each = [&options.candidates_each, &options.exclude_each];
        Filter::of_ids(shared, each, lists, (self.ids(ITEMS).len(), self.finder(ITEMS)))
    }

    fn is_excluded(&self, exclude_seen: bool, user: usize, item: usize) -> bool {
        exclude_seen && self.seen.contains(user, item as u32)
    }
}

/// Scores by interest times liking. Interest is the estimated probability that the user rates the
/// item, and liking is `1 / (1 + exp(-2 y - 1))` for the standardized predicted rating `y`. Liking
/// is below 1, so interest is the upper bound.
struct InterestScorer<'a> {
    model: &'a RatingModel,
    exclude_seen: bool,
}

impl Scorer for InterestScorer<'_> {
    const FLOOR: f32 = 0.0;

    fn width(&self) -> usize {
        self.model.patterns.width()
    }

    fn item(&self, item: usize, vector: &mut [f32]) -> f32 {
        let patterns = &self.model.patterns;
        let scale = patterns.inverse_scale(ITEMS, item);
        vector
            .iter_mut()
            .zip(patterns.vectors[ITEMS].row(item))
            .for_each(|(to, q)| *to = scale * q);
        patterns.counts[ITEMS][item] / self.model.ids(USERS).len() as f32
    }

    fn query(&self, user: usize, vector: &mut [f32]) -> (f32, f32) {
        let patterns = &self.model.patterns;
        let scale = patterns.inverse_scale(USERS, user);
        for ((to, x), weight) in vector
            .iter_mut()
            .zip(patterns.vectors[USERS].row(user))
            .zip(&patterns.component_weights)
        {
            *to = scale * weight * x;
        }
        (if patterns.counts[USERS][user] > 0.0 { POPULARITY_WEIGHT } else { 1.0 }, 0.0)
    }

    fn score(&self, user: usize, item: usize, interest: f32) -> Option<f32> {
        let odds_against =
            || (-2.0 * self.model.predictor.predict(user, item) - 1.0).min(50.0).exp();
        (!self.model.is_excluded(self.exclude_seen, user, item))
            .then(|| interest / (1.0 + odds_against()))
    }
}

/// Scores by the standardized predicted rating, unclamped, so that the top of a list has no ties.
struct RatingScorer<'a> {
    model: &'a RatingModel,
    exclude_seen: bool,
    /// For stencils, which have no vectors: an upper bound on each item's interaction term.
    upper_bounds: Vec<f32>,
}

impl<'a> RatingScorer<'a> {
    fn new(model: &'a RatingModel, exclude_seen: bool) -> Self {
        let upper_bounds = match &model.predictor.interaction {
            Interaction::Stencils(stencils) => stencils.upper_bounds(model.predictor.size(ITEMS)),
            Interaction::Factors(_) => Vec::new(),
        };
        Self { model, exclude_seen, upper_bounds }
    }
}

impl Scorer for RatingScorer<'_> {
    fn width(&self) -> usize {
        self.model.predictor.factors().map_or(1, |factors| factors.rank())
    }

    fn item(&self, item: usize, vector: &mut [f32]) -> f32 {
        if let Some(factors) = self.model.predictor.factors() {
            vector.copy_from_slice(factors.matrices[ITEMS].row(item));
        }
        self.model.predictor.biases[ITEMS][item] + self.upper_bounds.get(item).unwrap_or(&0.0)
    }

    fn query(&self, user: usize, vector: &mut [f32]) -> (f32, f32) {
        if let Some(factors) = self.model.predictor.factors() {
            for ((to, u), weight) in vector
                .iter_mut()
                .zip(factors.matrices[USERS].row(user))
                .zip(&factors.column_weights)
            {
                *to = weight * u;
            }
        }
        // The margin covers rounding, since the exact score is summed in another order.
        (1.0, self.model.predictor.biases[USERS][user] + 1e-4)
    }

    fn score(&self, user: usize, item: usize, _: f32) -> Option<f32> {
        (!self.model.is_excluded(self.exclude_seen, user, item))
            .then(|| self.model.predictor.predict(user, item))
    }
}
