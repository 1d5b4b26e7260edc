//! The learners of a level. Each gives held-out class vectors in training, and predicts new rows.

use serde::{Deserialize, Serialize};

use super::params::DeepForestParams;
use super::targets::Targets;
use crate::data::training_rows;
use crate::error::require;
use crate::file::{Reader, Writer, check};
use crate::forest::{ForestKind, ForestParams, TrainingSet, TreeParams};
use crate::random::keyed;
use crate::tree::{BinnedMatrix, TreeEnsemble, WalkScratch};
use crate::{Control, Error, Result, Task};

/// One learner of a level. Its seed comes from the cascade's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LearnerParams {
    /// A forest with its own size and limits.
    Forest(ForestParams),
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

/// The data and settings for fitting one learner.
pub(super) struct LearnerJob<'a> {
    pub(super) params: &'a DeepForestParams,
    pub(super) targets: &'a Targets,
    pub(super) binned: &'a BinnedMatrix,
    /// The rows to train on, and those that are only predicted.
    pub(super) rows: &'a [u32],
    pub(super) predict_only: &'a [u32],
    /// The factor on the learner's number of trees.
    pub(super) size_factor: f64,
    pub(super) seed: u64,
}

impl LearnerParams {
    pub(super) fn check(&self, cascade: &DeepForestParams, task: Task) -> Result<()> {
        let Self::Forest(forest) = self else { return Ok(()) };
        forest.check(task)?;
        let has_held_out = cascade.cv.is_some() || forest.bootstrap != Some(false);
        require(
            has_held_out,
            "a learner's bootstrap",
            "false",
            "on for out-of-bag vectors (or set cv)",
        )?;
        let unset = forest.class_weight.is_none();
        require(unset, "a learner's class_weight", "weights", "unset (set the deep forest's)")
    }

    /// The tree settings, and the number of trees at the first level.
    fn tree_params(&self, job: &LearnerJob) -> (TreeParams, usize) {
        let (rows, width) = (job.rows.len(), job.binned.width());
        let (mut tree_params, trees) = match self {
            Self::Forest(forest) => {
                (forest.tree_params(job.targets.task(), rows, width), forest.n_estimators)
            }
            &Self::Kind(kind) => {
                let bootstrap = kind == ForestKind::Random;
                (
                    TreeParams { bootstrap, ..TreeParams::new(kind, width.isqrt(), 0) },
                    job.params.n_estimators,
                )
            }
        };
        tree_params.bootstrap |= job.params.cv.is_none();
        // Drawn in proportion to its weight, a heavy row would never be out of bag.
        tree_params.uniform_draws = true;
        (tree_params, trees)
    }

    /// Gives `store` a vector for each row of the job, from trees that never saw that row. Returns
    /// the learner, and the importance of each column.
    pub(super) fn fit(
        &self,
        job: &LearnerJob,
        control: &Control,
        mut store: impl FnMut(u32, &[f64]),
    ) -> Result<(Learner, Vec<f64>)> {
        let &LearnerJob { targets, binned, rows, predict_only, .. } = job;
        let mut store = |rows: &[u32], vectors: &[f64]| {
            rows.iter()
                .zip(vectors.chunks_exact(targets.outputs()))
                .for_each(|(&row, vector)| store(row, vector));
        };
        let (mut tree_params, trees) = self.tree_params(job);
        let trees = (trees as f64 * job.size_factor) as usize;
        let folds = targets.folds(rows, job.params.cv.unwrap_or(1), job.seed);
        let (mut forests, mut importances) = (Vec::new(), vec![0.0; binned.width()]);
        let mut other_vectors = vec![0.0; predict_only.len() * targets.outputs()];
        for (f, fold) in folds.iter().enumerate() {
            tree_params.seed = keyed(!job.seed, f as u64);
            let train_rows = training_rows(&folds, f);
            let held_out = &[if folds.len() > 1 { &fold[..] } else { &[] }, predict_only].concat();
            let training = TrainingSet { held_out, ..targets.training(binned, &train_rows) };
            let fitted = training.grow(&tree_params, 0..trees, control)?;
            let held_out = match job.params.cv {
                None => training.out_of_bag(&tree_params, &fitted.trees, control)?.vectors,
                Some(_) => fitted.trees.predict_binned(binned, fold, control)?,
            };
            store(fold, &held_out);
            let add = |sums: &mut [f64], part: Vec<f64>| {
                sums.iter_mut().zip(part).for_each(|(sum, x)| *sum += x / folds.len() as f64);
            };
            add(&mut importances, fitted.importances());
            if !predict_only.is_empty() {
                add(
                    &mut other_vectors,
                    fitted.trees.predict_binned(binned, predict_only, control)?,
                );
            }
            forests.push(fitted.trees);
        }
        store(predict_only, &other_vectors);
        Ok((Learner::Forest(forests), importances))
    }
}

#[derive(Clone)]
pub(super) enum Learner {
    /// One forest for each fold. A new row gets their mean.
    Forest(Vec<TreeEnsemble>),
}

#[derive(Default)]
pub(super) struct Scratch {
    walk: WalkScratch,
    part: Vec<f64>,
}

impl Learner {
    pub(super) fn trees(&self) -> usize {
        let Self::Forest(forests) = self;
        forests.iter().map(TreeEnsemble::len).sum()
    }

    /// Makes the learner read `positions[j]` in place of its column `j`.
    pub(super) fn remap(&mut self, positions: &[u32]) {
        let Self::Forest(forests) = self;
        forests.iter_mut().for_each(|trees| trees.remap(|column| positions[column as usize]));
    }

    /// Writes a vector for each row, whose codes start at its entry of `starts`.
    pub(super) fn predict(
        &self,
        codes: &[u8],
        starts: &[u32],
        scratch: &mut Scratch,
        out: &mut [f64],
    ) {
        let Self::Forest(forests) = self;
        forests[0].predict(codes, starts, &mut scratch.walk, out);
        for trees in &forests[1..] {
            scratch.part.resize(out.len(), 0.0);
            trees.predict(codes, starts, &mut scratch.walk, &mut scratch.part);
            out.iter_mut().zip(&scratch.part).for_each(|(sum, part)| *sum += part);
        }
        out.iter_mut().for_each(|sum| *sum /= forests.len() as f64);
    }

    pub(super) fn write(&self, writer: &mut Writer) {
        let Self::Forest(forests) = self;
        writer.entry("kind", &"forest");
        writer.entry("folds", &forests.len());
        for (index, trees) in forests.iter().enumerate() {
            writer.scope(&format!("fold{index}"), |writer| trees.write(writer));
        }
    }

    pub(super) fn read(reader: &Reader, positions: usize, outputs: usize) -> Result<Self> {
        let kind: String = reader.entry("kind")?;
        if kind != "forest" {
            return Err(Error::model_file(format!(
                "it has a learner of the unknown kind {kind:?}; upgrade factorwood"
            )));
        }
        let folds: usize = reader.entry("folds")?;
        check(folds > 0, "a learner's folds")?;
        let fold =
            |index| TreeEnsemble::read(&reader.scope(&format!("fold{index}")), positions, outputs);
        (0..folds).map(fold).collect::<Result<_>>().map(Self::Forest)
    }
}
