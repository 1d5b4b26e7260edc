//! One fitted level of a cascade, and how it is saved.

use super::learner::Learner;
use super::screen::LinearVector;
use crate::Result;
use crate::file::{Reader, Writer, check};
use crate::tree::BinMapper;

/// Training statistics of one level.
///
/// The score and the loss are those of the cascade up to this level, on the held-out predictions of
/// all training rows. From the second level on they are a little optimistic, so they don't estimate
/// the error on new rows.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LevelSummary {
    /// Training rows that reached the level.
    pub rows: usize,
    /// Those of them that got their final prediction here.
    pub leaving: usize,
    /// Features that the level reads, class vectors included.
    pub features: usize,
    /// Trees, over all learners and folds.
    pub trees: usize,
    /// A row leaves if its highest raw probability is this or more. `None`: no row leaves early.
    pub threshold: Option<f32>,
    /// Accuracy, or R².
    pub score: f64,
    /// The Brier score, or the mean squared error.
    pub loss: f64,
}

#[derive(Clone)]
pub(super) struct Level {
    /// The views that it reads.
    pub(super) views: std::ops::Range<usize>,
    /// A refitted linear vector. `None` keeps that of an earlier level.
    pub(super) linear: Option<(LinearVector, BinMapper)>,
    /// The bins of the class vectors of the level before.
    pub(super) previous: Option<BinMapper>,
    pub(super) learners: Vec<Learner>,
    /// Each learner's weight in the level's prediction. Empty if they are equal.
    pub(super) shares: Vec<f32>,
    /// This level's weight in the prediction. The rest goes to the prediction of the earlier
    /// levels.
    pub(super) weight: f32,
    /// The power that calibrates the probabilities.
    pub(super) power: Option<f64>,
    pub(super) summary: LevelSummary,
}

/// The bounds against which a level's indices are checked when it is read.
#[derive(Clone, Copy)]
pub(super) struct LevelBounds {
    pub(super) views: usize,
    pub(super) positions: usize,
    pub(super) learners: usize,
    pub(super) classes: Option<usize>,
    pub(super) linear_width: usize,
}

impl Level {
    pub(super) fn write(&self, writer: &mut Writer) {
        let LevelSummary { rows, leaving, features, trees, threshold, score, loss } = self.summary;
        let counts = [self.views.start, self.views.end, rows, leaving, features, trees];
        writer.array("counts", &counts.map(|count| count as u64));
        writer.array("measures", &[score, loss]);
        writer.array("weight", &[self.weight]);
        writer.array("threshold", threshold.as_slice());
        writer.array("power", self.power.as_slice());
        if !self.shares.is_empty() {
            writer.array("shares", &self.shares);
        }
        if let Some((vector, bins)) = &self.linear {
            writer.scope("linear", |writer| vector.write(writer));
            writer.scope("linear_bins", |writer| bins.write(writer));
        }
        if let Some(bins) = &self.previous {
            writer.scope("previous", |writer| bins.write(writer));
        }
        for (index, learner) in self.learners.iter().enumerate() {
            writer.scope(&format!("learner{index}"), |writer| learner.write(writer));
        }
    }

    pub(super) fn read(reader: &Reader, is_first: bool, bounds: LevelBounds) -> Result<Self> {
        let counts: Vec<usize> =
            reader.array_of::<u64>("counts", 6)?.iter().map(|&n| n as usize).collect();
        let measures: Vec<f64> = reader.array_of("measures", 2)?;
        let weight: f32 = reader.floats("weight", 1)?[0];
        let threshold = reader.array::<f32>("threshold")?.first().copied();
        let power = reader.array::<f64>("power")?.first().copied();
        check(counts[0] < counts[1] && counts[1] <= bounds.views, "a level's views")?;
        let valid_weight = (0.0..=1.0).contains(&weight) && (weight == 1.0 || !is_first);
        check(
            valid_weight && power.is_none_or(|power| (0.0..=16.0).contains(&power)),
            "a level's weights",
        )?;

        let shares = reader.has("shares").then(|| reader.floats::<f32>("shares", bounds.learners));
        let shares = shares.transpose()?.unwrap_or_default();
        let is_whole = shares.is_empty() || (shares.iter().sum::<f32>() - 1.0).abs() < 1e-3;
        check(is_whole && shares.iter().all(|&share| share >= 0.0), "the learners' weights")?;

        let bins = |name: &str, width: usize| {
            let bins = BinMapper::read_numbers(&reader.scope(name), width)?;
            check(bins.width() == width, "the bins of a class vector").map(|()| bins)
        };
        let linear = || -> Result<_> {
            let vector =
                LinearVector::read(&reader.scope("linear"), bounds.positions, bounds.linear_width)?;
            let bins = bins("linear_bins", vector.outputs())?;
            Ok((vector, bins))
        };
        let learner = |index: usize| {
            Learner::read(
                &reader.scope(&format!("learner{index}")),
                bounds.positions,
                bounds.classes,
            )
        };
        Ok(Self {
            views: counts[0]..counts[1],
            learners: (0..bounds.learners).map(learner).collect::<Result<_>>()?,
            linear: reader.has("linear.features").then(linear).transpose()?,
            previous: (!is_first)
                .then(|| bins("previous", bounds.learners * bounds.classes.unwrap_or(1)))
                .transpose()?,
            shares,
            weight,
            power,
            summary: LevelSummary {
                rows: counts[2],
                leaving: counts[3],
                features: counts[4],
                trees: counts[5],
                threshold,
                score: measures[0],
                loss: measures[1],
            },
        })
    }
}
