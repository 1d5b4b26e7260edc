//! The learners of a level. Each gives held-out class vectors in training, and predicts new rows.

mod boosted;
mod forest;
mod linear;

use serde::{Deserialize, Serialize};

pub(super) use boosted::BoostedFolds;
pub(super) use linear::fit_linear;

use super::params::DeepForestParams;
use super::targets::Targets;
use crate::boost::{BinnedBooster, BoostParams, Loss};
use crate::error::require;
use crate::file::{Reader, Writer, check};
use crate::forest::{ForestKind, ForestParams};
use crate::tree::{BinnedMatrix, TreeEnsemble, WalkScratch};
use crate::{Control, Error, Result, Task};

/// One learner of a level. Its seed comes from the cascade's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LearnerParams {
    /// A forest with its own size and limits.
    Forest(ForestParams),
    /// Boosted trees: the mean of one model for each fold, which is stopped on that fold.
    Boost(BoostParams),
    /// A forest of full trees, as many as the cascade's `n_estimators`, which draw the square root
    /// of the features at each node.
    #[serde(untagged)]
    Kind(ForestKind),
}

impl From<ForestKind> for LearnerParams {
    fn from(kind: ForestKind) -> Self {
        Self::Kind(kind)
    }
}

impl From<ForestParams> for LearnerParams {
    fn from(params: ForestParams) -> Self {
        Self::Forest(params)
    }
}

impl From<BoostParams> for LearnerParams {
    fn from(params: BoostParams) -> Self {
        Self::Boost(params)
    }
}

/// The data and settings for fitting one learner.
#[derive(Clone, Copy)]
pub(super) struct LearnerJob<'a> {
    pub(super) params: &'a DeepForestParams,
    pub(super) targets: &'a Targets,
    pub(super) binned: &'a BinnedMatrix,
    /// The rows to train on, and those that are only predicted.
    pub(super) rows: &'a [u32],
    pub(super) predict_only: &'a [u32],
    /// The factor on a forest's number of trees.
    pub(super) size_factor: f64,
    pub(super) seed: u64,
}

pub(super) struct FittedLearner {
    pub(super) learner: Learner,
    pub(super) vectors: Vectors,
    /// The importance of each column.
    pub(super) importances: Vec<f64>,
}

/// A learner's vector for each row of its job, from a model that never saw that row. The matrix has
/// room for all training rows.
pub(super) struct Vectors {
    values: Vec<f32>,
    outputs: usize,
}

impl Vectors {
    fn new(targets: &Targets) -> Self {
        Self { values: vec![0.0; targets.rows() * targets.outputs()], outputs: targets.outputs() }
    }

    pub(super) fn row(&self, row: u32) -> &[f32] {
        &self.values[row as usize * self.outputs..][..self.outputs]
    }

    /// Adds `share` times the `vectors` of `rows`.
    fn add(&mut self, rows: &[u32], vectors: &[f64], share: f64) {
        for (&row, vector) in rows.iter().zip(vectors.chunks_exact(self.outputs)) {
            let sums = &mut self.values[row as usize * self.outputs..];
            sums.iter_mut().zip(vector).for_each(|(sum, p)| *sum += (share * p) as f32);
        }
    }
}

impl LearnerParams {
    pub(super) fn check(&self, cascade: &DeepForestParams, task: Task) -> Result<()> {
        let class_weight = match self {
            Self::Kind(_) => return Ok(()),
            Self::Forest(forest) => {
                forest.check(task)?;
                let has_held_out = cascade.cv.is_some() || forest.bootstrap != Some(false);
                let expected = "on for out-of-bag vectors (or set cv)";
                require(has_held_out, "a learner's bootstrap", "false", expected)?;
                &forest.class_weight
            }
            Self::Boost(boost) => {
                boost.check(task)?;
                let (loss, is_squared) =
                    (serde_json::json!(boost.loss), boost.loss == Loss::SquaredError);
                require(is_squared, "a learner's loss", loss, "the default")?;
                require(boost.monotone.is_empty(), "a learner's monotone", "signs", "unset")?;
                let expected = "at least 2, for out-of-fold vectors";
                require(boost.n_folds != Some(1), "a learner's n_folds", 1, expected)?;
                &boost.class_weight
            }
        };
        let expected = "unset (set the deep forest's)";
        require(class_weight.is_none(), "a learner's class_weight", "weights", expected)
    }

    pub(super) fn fit(&self, job: &LearnerJob, control: &Control) -> Result<FittedLearner> {
        match self {
            Self::Boost(params) => BoostedFolds::new(params, job).finish(control),
            Self::Forest(params) => forest::fit_given(params, job, control),
            &Self::Kind(kind) => forest::fit_kind(kind, job.params.n_estimators, job, control),
        }
    }
}

#[derive(Clone)]
pub(super) enum Learner {
    /// One forest, or one for each fold. A new row gets their mean.
    Forest(Vec<TreeEnsemble>),
    Boost(BinnedBooster),
    /// The linear vector as a prediction: for classes, the softmax of this factor times it.
    Linear(f32),
}

/// The rows that a learner predicts.
#[derive(Clone, Copy)]
pub(super) struct LearnerInput<'a> {
    /// Row `i`'s codes start at `codes[starts[i]]`.
    pub(super) codes: &'a [u8],
    pub(super) starts: &'a [u32],
    /// The unbinned linear vector of the row whose codes start here.
    pub(super) linear: &'a dyn Fn(u32) -> &'a [f32],
    pub(super) classes: Option<usize>,
}

#[derive(Default)]
pub(super) struct Scratch {
    walk: WalkScratch,
    part: Vec<f64>,
}

impl Learner {
    pub(super) fn trees(&self) -> usize {
        match self {
            Self::Forest(forests) => forests.iter().map(TreeEnsemble::len).sum(),
            Self::Boost(booster) => booster.trees(),
            Self::Linear(_) => 0,
        }
    }

    /// Its tag in the model file.
    pub(super) fn kind(&self) -> &'static str {
        match self {
            Self::Forest(_) => "forest",
            Self::Boost(_) => "boost",
            Self::Linear(_) => "linear",
        }
    }

    /// Makes the learner read `positions[j]` in place of its column `j`.
    pub(super) fn remap(&mut self, positions: &[u32]) {
        match self {
            Self::Forest(forests) => {
                forests.iter_mut().for_each(|trees| trees.remap(|j| positions[j as usize]));
            }
            Self::Boost(booster) => booster.remap(positions),
            Self::Linear(_) => {}
        }
    }

    /// Writes a vector for each row.
    pub(super) fn predict(&self, input: LearnerInput, scratch: &mut Scratch, out: &mut [f64]) {
        let (LearnerInput { codes, starts, .. }, Scratch { walk, part }) = (input, scratch);
        match self {
            Self::Forest(forests) => {
                forests[0].predict(codes, starts, walk, out);
                for trees in &forests[1..] {
                    part.resize(out.len(), 0.0);
                    trees.predict(codes, starts, walk, part);
                    out.iter_mut().zip(&*part).for_each(|(sum, part)| *sum += part);
                }
                out.iter_mut().for_each(|sum| *sum /= forests.len() as f64);
            }
            Self::Boost(booster) => booster.predict((codes, starts), (walk, part), out),
            &Self::Linear(factor) => {
                for (&start, out) in starts.iter().zip(out.chunks_mut(input.classes.unwrap_or(1))) {
                    linear::predict((input.linear)(start), factor, input.classes.is_some(), out);
                }
            }
        }
    }

    pub(super) fn write(&self, writer: &mut Writer) {
        writer.entry("kind", &self.kind());
        match self {
            Self::Forest(forests) => {
                writer.entry("folds", &forests.len());
                for (index, trees) in forests.iter().enumerate() {
                    writer.scope(&format!("fold{index}"), |writer| trees.write(writer));
                }
            }
            Self::Boost(booster) => booster.write(writer),
            &Self::Linear(factor) => writer.array("factor", &[factor]),
        }
    }

    pub(super) fn read(reader: &Reader, positions: usize, classes: Option<usize>) -> Result<Self> {
        match reader.entry::<String>("kind")?.as_str() {
            "forest" => {
                let (folds, outputs): (usize, _) = (reader.entry("folds")?, classes.unwrap_or(1));
                check(folds > 0, "a learner's folds")?;
                let fold = |index| {
                    TreeEnsemble::read(&reader.scope(&format!("fold{index}")), positions, outputs)
                };
                (0..folds).map(fold).collect::<Result<_>>().map(Self::Forest)
            }
            "boost" => BinnedBooster::read(reader, positions, classes).map(Self::Boost),
            "linear" => Ok(Self::Linear(reader.floats("factor", 1)?[0])),
            kind => Err(Error::model_file(format!(
                "it has a learner of the unknown kind {kind:?}; upgrade factorwood"
            ))),
        }
    }
}
