//! The entry points of training: they check the parameters, prepare the ratings and build the
//! model.

use super::awmf::{self, Settings};
use super::input::{fields, scale_of, triplets};
use super::model::{Kind, RatingModel};
use super::params::{AccamsParams, AwmfParams, MrmfParams, PmfParams, RsvdParams};
use super::stencils::MAX_CLUSTERS;
use super::training::{FitContext, Trained};
use super::triplets::{Triplets, USERS};
use super::{accams, pmf, rsvd};
use crate::data::Groups;
use crate::error::require;
use crate::retrieval::SeenItems;
use crate::{Control, Dataset, Error, Result};

/// The maximum number of stages of MRMF.
const MAX_STAGES: usize = 100;

macro_rules! fits {
    ($($params:ty => $kind:ident),*) => {$(
        impl $params {
            /// Fits a regression dataset of two category columns: the user and the item.
            ///
            /// A pair that occurs twice counts as two ratings. In a log that was duplicated or
            /// oversampled, the copies of a rating become one rating with their weight. Weights
            /// are relative: they are scaled to a mean of 1.
            pub fn fit(&self, dataset: &Dataset<'_>) -> Result<RatingModel> {
                self.fit_with(dataset, &Control::default())
            }

            /// [`fit`](Self::fit), with progress and cancellation.
            pub fn fit_with(&self, dataset: &Dataset<'_>, control: &Control<'_>) -> Result<RatingModel> {
                self.check()?;
                let params = serde_json::to_value(self).expect("parameters are plain data");
                let names = [self.user.as_deref(), self.item.as_deref()];
                fit(Kind::$kind, params, names, dataset, control, &|ratings, context| self.train(ratings, context))
            }
        }
    )*};
}
fits!(PmfParams => Pmf, RsvdParams => Rsvd, AccamsParams => Accams, AwmfParams => Awmf, MrmfParams => Mrmf);

fn fit(
    kind: Kind,
    params: serde_json::Value,
    names: [Option<&str>; 2],
    dataset: &Dataset<'_>,
    control: &Control<'_>,
    train: &dyn Fn(Triplets, &FitContext<'_>) -> Result<Trained>,
) -> Result<RatingModel> {
    let fields = fields(dataset.encoder(), names)?;
    let (scale, mean_weight) = scale_of(dataset, fields)?;
    let merged = dataset.without_copies(usize::MAX, control)?;
    let rows = merged.as_ref().unwrap_or(dataset);
    let ratings = triplets(rows, fields, &scale, mean_weight, control)?;
    let validation = dataset
        .validation()
        .map(|rows| triplets(rows, fields, &scale, mean_weight, control))
        .transpose()?;
    // The caller's validation ratings take the place of `validate_by`.
    let alone = Groups::alone(ratings.len());
    let groups = if validation.is_none() { rows.groups(control)? } else { &alone };
    let users = ratings.sizes[USERS];
    let mut seen = SeenItems::empty(users).with_pairs(users, ratings.known_pairs(), control)?;
    seen.complete = true;
    let context = FitContext {
        validation: validation.as_ref(),
        groups,
        range: scale.range(),
        deviation: scale.deviation,
        control,
    };
    let Trained { predictor, patterns, history, held_out } = train(ratings, &context)?;
    // An epoch's error is measured before its update, so it can't show that the last one diverged.
    if !predictor.is_bounded() {
        return Err(Error::diverged(history.len(), "lower learning_rate"));
    }
    Ok(RatingModel {
        kind,
        params,
        encoder: dataset.encoder().clone(),
        fields,
        scale,
        mean_weight,
        predictor,
        patterns,
        seen,
        history,
        held_out,
        indexes: Default::default(),
    })
}

fn at_least_one(name: &str, value: usize) -> Result<()> {
    require(value >= 1, name, value, "at least 1")
}

fn positive(name: &str, value: f64) -> Result<()> {
    require(value > 0.0 && value.is_finite(), name, value, "a positive number")
}

fn not_negative(name: &str, value: f64) -> Result<()> {
    require(value >= 0.0 && value.is_finite(), name, value, "a number of at least 0")
}

fn below_one(name: &str, value: f64) -> Result<()> {
    require((0.0..1.0).contains(&value), name, value, "at least 0 and below 1")
}

fn up_to_one(name: &str, value: f64) -> Result<()> {
    require(value > 0.0 && value <= 1.0, name, value, "above 0 and at most 1")
}

impl PmfParams {
    fn check(&self) -> Result<()> {
        at_least_one("rank", self.rank)?;
        at_least_one("max_epochs", self.max_epochs)?;
        positive("learning_rate", self.learning_rate)?;
        not_negative("l2", self.l2.unwrap_or(0.0))?;
        below_one("momentum", self.momentum)
    }

    fn train(&self, ratings: Triplets, context: &FitContext<'_>) -> Result<Trained> {
        pmf::train(self, &ratings, context)
    }
}

impl RsvdParams {
    fn check(&self) -> Result<()> {
        at_least_one("rank", self.rank)?;
        at_least_one("max_epochs", self.max_epochs)?;
        positive("learning_rate", self.learning_rate)?;
        up_to_one("decay", self.decay.unwrap_or(1.0))?;
        not_negative("l2", self.l2.unwrap_or(0.0))
    }

    fn train(&self, ratings: Triplets, context: &FitContext<'_>) -> Result<Trained> {
        rsvd::train(self, &ratings, context)
    }
}

impl AccamsParams {
    fn check(&self) -> Result<()> {
        at_least_one("n_stencils", self.n_stencils)?;
        require(
            (1..=MAX_CLUSTERS).contains(&self.n_clusters),
            "n_clusters",
            self.n_clusters,
            "from 1 to 255",
        )?;
        at_least_one("max_epochs", self.max_epochs)?;
        up_to_one("learning_rate", self.learning_rate)?;
        not_negative("l2", self.l2)
    }

    fn train(&self, ratings: Triplets, context: &FitContext<'_>) -> Result<Trained> {
        accams::train(self, &ratings, context)
    }
}

/// The [`Settings`] of either parameter type.
macro_rules! settings {
    ($params:ident, $ranks:expr, boosted: $boosted:expr, em: $em:expr) => {
        Settings {
            ranks: $ranks,
            epochs: $params.max_epochs,
            learning_rate: $params.learning_rate,
            decays: [$params.beta1, $params.beta2],
            scaled_steps: $params.scaled_steps,
            adaptive_weights: $params.adaptive_weights,
            covariates: $params.covariates,
            boosted: $boosted,
            em: $em,
            seed: $params.random_state,
        }
    };
}

fn check_adam(epochs: usize, learning_rate: f64, beta1: f64, beta2: f64) -> Result<()> {
    at_least_one("max_epochs", epochs)?;
    positive("learning_rate", learning_rate)?;
    below_one("beta1", beta1)?;
    below_one("beta2", beta2)
}

impl AwmfParams {
    fn check(&self) -> Result<()> {
        at_least_one("rank", self.rank)?;
        check_adam(self.max_epochs, self.learning_rate, self.beta1, self.beta2)
    }

    fn train(&self, ratings: Triplets, context: &FitContext<'_>) -> Result<Trained> {
        awmf::train(&settings!(self, &[self.rank], boosted: false, em: false), ratings, context)
    }
}

impl MrmfParams {
    fn check(&self) -> Result<()> {
        let stages = self.ranks.len();
        require(
            (1..=MAX_STAGES).contains(&stages),
            "the length of ranks",
            stages,
            "from 1 to 100",
        )?;
        self.ranks.iter().try_for_each(|&rank| at_least_one("each of ranks", rank))?;
        check_adam(self.max_epochs, self.learning_rate, self.beta1, self.beta2)
    }

    fn train(&self, ratings: Triplets, context: &FitContext<'_>) -> Result<Trained> {
        awmf::train(&settings!(self, &self.ranks, boosted: true, em: self.em), ratings, context)
    }
}
