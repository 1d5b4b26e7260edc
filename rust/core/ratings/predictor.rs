//! The form that all rating models share: user bias + item bias + interaction, on the standardized
//! scale.

use super::factors::Factors;
use super::stencils::Stencils;
use super::storage::{read_sides, write_sides};
use super::triplets::{ITEMS, Triplets, USERS};
use crate::file::{Reader, Writer};
use crate::{Result, parallel};

#[derive(Clone, Debug)]
pub(super) struct Predictor {
    pub(super) biases: [Vec<f32>; 2],
    pub(super) interaction: Interaction,
}

#[derive(Clone, Debug)]
pub(super) enum Interaction {
    Factors(Box<Factors>),
    Stencils(Stencils),
}

impl Predictor {
    /// The number of rows of a side, including the one for unknown ids.
    pub(super) fn size(&self, side: usize) -> usize {
        self.biases[side].len()
    }

    #[inline]
    pub(super) fn predict(&self, user: usize, item: usize) -> f32 {
        let interaction = match &self.interaction {
            Interaction::Factors(factors) => factors.product(user, item),
            Interaction::Stencils(stencils) => stencils.sum(user, item),
        };
        self.biases[USERS][user] + self.biases[ITEMS][item] + interaction
    }

    /// Whether every bias and factor is small enough for a prediction to be finite.
    pub(super) fn is_bounded(&self) -> bool {
        let factors = self.factors().into_iter().flat_map(|factors| &factors.matrices);
        let all = self.biases.iter().flatten().chain(factors.flat_map(|side| side.data.iter()));
        all.into_iter().all(|value| value.abs() < 1e12)
    }

    pub(super) fn factors(&self) -> Option<&Factors> {
        match &self.interaction {
            Interaction::Factors(factors) => Some(factors),
            Interaction::Stencils(_) => None,
        }
    }

    pub(super) fn write(&self, writer: &mut Writer) {
        write_sides(writer, |side, writer| writer.array("biases", &self.biases[side]));
        match &self.interaction {
            Interaction::Factors(factors) => writer.scope("factors", |w| factors.write(w)),
            Interaction::Stencils(stencils) => writer.scope("stencils", |w| stencils.write(w)),
        }
    }

    pub(super) fn read(reader: &Reader<'_>, sizes: [usize; 2]) -> Result<Self> {
        let interaction = if reader.has("factors.gains") {
            Interaction::Factors(Box::new(Factors::read(&reader.scope("factors"), sizes)?))
        } else {
            Interaction::Stencils(Stencils::read(&reader.scope("stencils"), sizes)?)
        };
        let biases = read_sides(reader, |side, r| r.floats("biases", sizes[side]))?;
        Ok(Self { biases, interaction })
    }
}

/// The weighted squared error of each rating, with predictions clamped to `range`.
pub(super) fn squared_errors(
    triplets: &Triplets,
    range: (f32, f32),
    predict: impl Fn(usize, usize) -> f32 + Sync,
) -> Vec<f32> {
    const CHUNK: usize = 4096;
    let mut errors = vec![0.0; triplets.len()];
    let chunks = errors.chunks_mut(CHUNK).zip(triplets.ratings.chunks(CHUNK)).enumerate();
    parallel::for_each(chunks, |(chunk, (errors, ratings))| {
        for (at, (error, rating)) in errors.iter_mut().zip(ratings).enumerate() {
            let predicted = predict(rating.rows[USERS] as usize, rating.rows[ITEMS] as usize);
            let residual = rating.value - predicted.clamp(range.0, range.1);
            *error = triplets.weight(chunk * CHUNK + at) * residual.powi(2);
        }
    });
    errors
}

/// The weighted mean of [`squared_errors`].
pub(super) fn mean_squared_error(
    triplets: &Triplets,
    range: (f32, f32),
    predict: impl Fn(usize, usize) -> f32 + Sync,
) -> f64 {
    let sum: f64 = squared_errors(triplets, range, predict).into_iter().map(f64::from).sum();
    sum / triplets.iter().map(|(_, weight)| f64::from(weight)).sum::<f64>()
}
