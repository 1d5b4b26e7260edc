//! Folding in: fits new users and items to their ratings, with the rest of the model held fixed.

use super::csr::CsrRatings;
use super::input::triplets;
use super::model::RatingModel;
use super::predictor::Interaction;
use super::prior::{FixedSide, posterior_means};
use super::triplets::{ITEMS, Triplets, USERS, insert};
use crate::linalg::RowMatrix;
use crate::retrieval::check_ids;
use crate::{Control, Dataset, DatasetBuilder, Error, Examples, Result};

impl RatingModel {
    /// A copy of the model that also knows the new users and items among `examples`.
    ///
    /// New users are fitted to their ratings of known items; then new items to their ratings by
    /// all users. Predictions for known users and items don't change. Every pair counts as seen.
    pub fn fold_in(&self, examples: Examples<'_>) -> Result<Self> {
        let rows =
            DatasetBuilder::extending(&self.encoder).finish_with(examples, &Control::default())?;
        self.fold_in_rows(&rows, &Control::default())
    }

    /// [`fold_in`](Self::fold_in), for rows whose encoder extends this model's.
    #[doc(hidden)]
    pub fn fold_in_rows(&self, rows: &Dataset<'_>, control: &Control<'_>) -> Result<Self> {
        let encoder = rows.encoder();
        let extends = encoder.columns().eq(self.encoder.columns())
            && (0..2)
                .all(|side| encoder.vocabulary(self.fields[side]).len() >= self.ids(side).len());
        if !extends {
            return Err(Error::data("these rows were not encoded for this model"));
        }
        check_ids(rows, self.fields, "rating")?;
        let ratings = triplets(rows, self.fields, &self.scale, self.mean_weight, control)?;
        let seen = self.seen.with_pairs(ratings.sizes[USERS], ratings.known_pairs(), control)?;
        let mut model = self.copy(encoder.clone(), seen);
        model.add_rows(USERS, &ratings, control)?;
        model.add_rows(ITEMS, &ratings, control)?;
        Ok(model)
    }

    /// Adds the rows of `side` that `ratings` has and the model lacks.
    fn add_rows(&mut self, side: usize, ratings: &Triplets, control: &Control<'_>) -> Result<()> {
        let (other, known) = (1 - side, [0, 1].map(|side| self.predictor.size(side) as u32 - 1));
        let mut new_ratings =
            Triplets { sizes: ratings.sizes, ratings: Vec::new(), weights: Some(Vec::new()) };
        new_ratings.sizes[side] -= self.predictor.size(side);
        if new_ratings.sizes[side] == 0 {
            return Ok(());
        }
        for (mut rating, weight) in ratings.iter() {
            let new = (known[side]..ratings.sizes[side] as u32 - 1).contains(&rating.rows[side]);
            if new && rating.rows[other] < known[other] {
                rating.rows[side] -= known[side];
                new_ratings.ratings.push(rating);
                new_ratings.weights.get_or_insert_default().push(weight);
            }
        }
        let csr = CsrRatings::new(&new_ratings, side, control)?;
        let patterns = self.patterns.project(side, &csr, control)?;
        let fixed = FixedSide {
            biases: &self.predictor.biases[other],
            counts: &self.patterns.counts[other],
        };
        let biases = match &mut self.predictor.interaction {
            Interaction::Stencils(stencils) => {
                stencils.fold_in(side, &csr, fixed.biases, control)?
            }
            Interaction::Factors(factors) => {
                let means = posterior_means(factors, side, &csr, &patterns, &fixed, control)?;
                if !means.data.iter().all(|mean| mean.is_finite()) {
                    return Err(Error::data(
                        "these ratings or weights are too far from the training ones to be folded in",
                    ));
                }
                let biases: Vec<_> = (0..means.rows()).map(|row| means.row(row)[0]).collect();
                let copy = |row: usize, out: &mut [f32]| out.copy_from_slice(&means.row(row)[1..]);
                factors.insert(
                    side,
                    &biases,
                    &RowMatrix::build(means.rows(), factors.rank(), copy),
                );
                biases
            }
        };
        insert(&mut self.predictor.biases[side], biases);
        self.patterns.insert(side, &patterns, &csr.counts);
        Ok(())
    }
}
