//! Top-N lists for users.

use super::model::RatingModel;
use super::predictor::Interaction;
use super::triplets::{ITEMS, USERS};
use crate::params::params;
use crate::retrieval::{Request, Space, TopLists, codes_of, with_ids};
use crate::{Control, Result};

/// How much popularity counts beside a known user's own interest. It orders the items in which
/// the user shows none.
const POPULARITY: f32 = 0.01;

/// What items are ranked by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ranking {
    /// What a user would both pick and like: who rated what, together with the predicted rating.
    Interest,
    /// The predicted rating alone.
    Rating,
}

params! {
    /// How lists of items are made.
    pub struct RecommendOptions {
        /// The most items in a list.
        n: usize = 10,
        /// What they are ranked by.
        by: Ranking = Ranking::Interest,
        /// Whether to leave out what the user has rated, as far as the model
        /// [knows](RatingModel::knows_seen). It has no bearing on similar items.
        exclude_seen: bool = true,
        /// The items to choose from, instead of all. Unknown ones are passed over.
        candidates: Option<Vec<String>> = None,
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
        let users = codes_of(users, self.ids(USERS));
        let candidates = options.candidates.as_ref().map(|ids| codes_of(ids, self.ids(ITEMS)));
        let lists =
            self.recommend_codes(&users, candidates.as_deref(), options, &Control::default())?;
        Ok(with_ids(&lists, self.ids(ITEMS)))
    }

    /// [`recommend`](Self::recommend) by codes, with these candidates in place of the options'.
    #[doc(hidden)]
    pub fn recommend_codes(
        &self,
        users: &[u32],
        candidates: Option<&[u32]>,
        options: &RecommendOptions,
        control: &Control<'_>,
    ) -> Result<TopLists> {
        let rows: Vec<_> = users.iter().map(|&code| Some(self.row(USERS, code))).collect();
        let item_count = self.ids(ITEMS).len();
        let request = Request { queries: &rows, item_count, candidates, n: options.n, control };
        let (model, exclude_seen) = (self, options.exclude_seen);
        let cache = &self.indexes[0][options.by as usize];
        match options.by {
            Ranking::Interest => request.search(&ByInterest { model, exclude_seen }, cache),
            Ranking::Rating => {
                let mut lists = request.search(&ByRating::new(model, exclude_seen), cache)?;
                lists
                    .scores
                    .iter_mut()
                    .for_each(|score| *score = self.scale.restore(*score as f32));
                Ok(lists)
            }
        }
    }

    fn leaves_out(&self, exclude_seen: bool, user: usize, item: usize) -> bool {
        exclude_seen && self.seen.contains(user, item as u32)
    }
}

/// Interest times liking. Interest is the estimated chance that the user rates the item, and
/// liking is `1 / (1 + exp(-2 y - 1))` for the standardized predicted rating `y`.
struct ByInterest<'a> {
    model: &'a RatingModel,
    exclude_seen: bool,
}

impl Space for ByInterest<'_> {
    const FLOOR: f32 = 0.0;

    fn width(&self) -> usize {
        self.model.patterns.width()
    }

    fn item(&self, item: usize, vector: &mut [f32]) -> f32 {
        let patterns = &self.model.patterns;
        let size = patterns.size(ITEMS, item);
        vector.iter_mut().zip(patterns.vectors[ITEMS].row(item)).for_each(|(to, q)| *to = size * q);
        patterns.counts[ITEMS][item] / self.model.ids(USERS).len() as f32
    }

    fn query(&self, user: usize, vector: &mut [f32]) -> (f32, f32) {
        let patterns = &self.model.patterns;
        let size = patterns.size(USERS, user);
        for ((to, x), trust) in
            vector.iter_mut().zip(patterns.vectors[USERS].row(user)).zip(&patterns.trust)
        {
            *to = size * trust * x;
        }
        (if patterns.counts[USERS][user] > 0.0 { POPULARITY } else { 1.0 }, 0.0)
    }

    fn score(&self, user: usize, item: usize, interest: f32) -> Option<f32> {
        let dislike = || (-2.0 * self.model.predictor.predict(user, item) - 1.0).min(50.0).exp();
        (!self.model.leaves_out(self.exclude_seen, user, item))
            .then(|| interest / (1.0 + dislike()))
    }
}

/// The standardized rating, before it is cut to the scale, so that the top of a list has no ties.
struct ByRating<'a> {
    model: &'a RatingModel,
    exclude_seen: bool,
    /// For stencils, which have no vectors: the most that they can add to each item.
    ceilings: Vec<f32>,
}

impl<'a> ByRating<'a> {
    fn new(model: &'a RatingModel, exclude_seen: bool) -> Self {
        let ceilings = match &model.predictor.interaction {
            Interaction::Stencils(stencils) => stencils.ceilings(model.predictor.size(ITEMS)),
            Interaction::Factors(_) => Vec::new(),
        };
        Self { model, exclude_seen, ceilings }
    }
}

impl Space for ByRating<'_> {
    fn width(&self) -> usize {
        self.model.predictor.factors().map_or(1, |factors| factors.rank())
    }

    fn item(&self, item: usize, vector: &mut [f32]) -> f32 {
        if let Some(factors) = self.model.predictor.factors() {
            vector.copy_from_slice(factors.tables[ITEMS].row(item));
        }
        self.model.predictor.biases[ITEMS][item] + self.ceilings.get(item).unwrap_or(&0.0)
    }

    fn query(&self, user: usize, vector: &mut [f32]) -> (f32, f32) {
        if let Some(factors) = self.model.predictor.factors() {
            for ((to, u), gain) in
                vector.iter_mut().zip(factors.tables[USERS].row(user)).zip(&factors.gains)
            {
                *to = gain * u;
            }
        }
        // The margin is for the different order in which the score is summed.
        (1.0, self.model.predictor.biases[USERS][user] + 1e-4)
    }

    fn score(&self, user: usize, item: usize, _: f32) -> Option<f32> {
        (!self.model.leaves_out(self.exclude_seen, user, item))
            .then(|| self.model.predictor.predict(user, item))
    }
}
