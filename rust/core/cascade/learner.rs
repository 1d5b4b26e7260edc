//! The learners of a level. A level asks each for held-out vectors and for predictions, no more.

use serde::{Deserialize, Serialize};

use super::params::DeepForestParams;
use super::targets::{Lesson, outside};
use crate::error::require;
use crate::file::{Reader, Writer, check};
use crate::forest::{ForestKind, ForestParams, Growth};
use crate::random::keyed;
use crate::tree::{Binned, Trees, Walk};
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

/// What a level asks a learner to learn.
pub(super) struct Assignment<'a> {
    pub(super) params: &'a DeepForestParams,
    pub(super) lesson: &'a Lesson,
    pub(super) binned: &'a Binned,
    /// The rows to learn from, and others that need only be predicted.
    pub(super) rows: &'a [u32],
    pub(super) others: &'a [u32],
    /// How many times its first size the learner may be.
    pub(super) growth: f64,
    pub(super) seed: u64,
}

impl LearnerParams {
    pub(super) fn check(&self, cascade: &DeepForestParams, task: Task) -> Result<()> {
        let Self::Forest(forest) = self else { return Ok(()) };
        forest.check(task)?;
        let bags = cascade.cv.is_some() || forest.bootstrap != Some(false);
        require(bags, "a learner's bootstrap", "false", "on for out-of-bag vectors (or set cv)")?;
        let unset = forest.class_weight.is_none();
        require(unset, "a learner's class_weight", "weights", "unset (set the deep forest's)")
    }

    /// How the trees grow, and how many there are at the first level.
    fn growth(&self, work: &Assignment) -> (Growth, usize) {
        let (rows, width) = (work.rows.len(), work.binned.width());
        let (mut growth, trees) = match self {
            Self::Forest(forest) => {
                (forest.growth(work.lesson.task(), rows, width), forest.n_estimators)
            }
            &Self::Kind(kind) => {
                let bootstrap = kind == ForestKind::Random;
                (
                    Growth { bootstrap, ..Growth::new(kind, width.isqrt(), 0) },
                    work.params.n_estimators,
                )
            }
        };
        growth.bootstrap |= work.params.cv.is_none();
        // Drawn in proportion to its weight, a heavy row would never be out of bag.
        growth.even_draws = true;
        (growth, trees)
    }

    /// Gives `store` a vector for each row of the assignment, from trees that never saw that row.
    /// Returns the learner, and the importance of each column.
    pub(super) fn fit(
        &self,
        work: &Assignment,
        control: &Control,
        mut store: impl FnMut(u32, &[f64]),
    ) -> Result<(Learner, Vec<f64>)> {
        let &Assignment { lesson, binned, rows, others, .. } = work;
        let mut store = |rows: &[u32], vectors: &[f64]| {
            rows.iter()
                .zip(vectors.chunks_exact(lesson.outputs()))
                .for_each(|(&row, vector)| store(row, vector));
        };
        let (mut growth, trees) = self.growth(work);
        let trees = (trees as f64 * work.growth) as usize;
        let folds = lesson.folds(rows, work.params.cv.unwrap_or(1), work.seed);
        let (mut forests, mut importances) = (Vec::new(), vec![0.0; binned.width()]);
        let mut of_others = vec![0.0; others.len() * lesson.outputs()];
        for (f, fold) in folds.iter().enumerate() {
            growth.seed = keyed(!work.seed, f as u64);
            let seen = outside(&folds, f);
            let training = lesson.training(binned, &seen);
            let grown = training.grow(&growth, 0..trees, control)?;
            let held_out = match work.params.cv {
                None => training.out_of_bag(&growth, &grown.trees, control)?.vectors,
                Some(_) => grown.trees.predict_binned(binned, fold, control)?,
            };
            store(fold, &held_out);
            let add = |sums: &mut [f64], part: Vec<f64>| {
                sums.iter_mut().zip(part).for_each(|(sum, x)| *sum += x / folds.len() as f64);
            };
            add(&mut importances, grown.importances());
            if !others.is_empty() {
                add(&mut of_others, grown.trees.predict_binned(binned, others, control)?);
            }
            forests.push(grown.trees);
        }
        store(others, &of_others);
        Ok((Learner::Forest(forests), importances))
    }
}

#[derive(Clone)]
pub(super) enum Learner {
    /// One forest for each fold. A new row gets their mean.
    Forest(Vec<Trees>),
}

#[derive(Default)]
pub(super) struct Scratch {
    walk: Walk,
    part: Vec<f64>,
}

impl Learner {
    pub(super) fn trees(&self) -> usize {
        let Self::Forest(forests) = self;
        forests.iter().map(Trees::len).sum()
    }

    /// Makes it read `positions[j]` in place of its column `j`.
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
        let fold = |index| Trees::read(&reader.scope(&format!("fold{index}")), positions, outputs);
        (0..folds).map(fold).collect::<Result<_>>().map(Self::Forest)
    }
}
