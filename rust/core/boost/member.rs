//! One boosted model of a bag, and the bytes in which it travels between machines.

use super::engine::Booster;
use crate::Result;
use crate::file::{Archive, Writer, check};
use crate::tree::{MAX_FEATURES, TreeEnsemble};

const KIND: &str = "boost-member";

/// The model of one fold.
#[doc(hidden)]
#[derive(Clone)]
pub struct Member {
    /// The index of its settings among the fit's candidates.
    pub(super) candidate: usize,
    pub(super) base: Vec<f64>,
    /// One for each raw score.
    pub(super) trees: Vec<TreeEnsemble>,
    pub(super) gains: Vec<f64>,
    /// The training and the validation loss of each round. The latter is NaN without validation.
    pub(super) history: Vec<[f64; 2]>,
    /// The validation loss at the round where it was stopped.
    pub(super) loss: f64,
    /// The raw scores of its fold's rows, if they were asked for. They are not among its bytes.
    pub(crate) scores: Vec<f64>,
}

impl Member {
    pub(super) fn new(candidate: usize, booster: Booster) -> Self {
        let Booster { base, trees, gains, history, scores } = booster;
        let loss = history[trees[0].len() - 1][1];
        Self { candidate, base, trees, gains, history, loss, scores }
    }

    pub(super) fn rounds(&self) -> usize {
        self.trees.first().map_or(0, TreeEnsemble::len)
    }

    /// Gives its features these indices among `width`.
    pub(super) fn renumber(&mut self, indices: &[u32], width: usize) {
        self.trees.iter_mut().for_each(|trees| trees.remap(|feature| indices[feature as usize]));
        let gains = std::mem::replace(&mut self.gains, vec![0.0; width]);
        indices.iter().zip(gains).for_each(|(&index, gain)| self.gains[index as usize] = gain);
    }

    /// Takes the trees of a fit on all rows. The losses stay those of the validated fit.
    pub(super) fn refit(&mut self, booster: Booster) {
        (self.base, self.trees, self.gains) = (booster.base, booster.trees, booster.gains);
    }

    /// The trial with the lowest validation loss, or the earliest of equals.
    pub fn best(trials: Vec<Self>) -> Option<Self> {
        trials.into_iter().min_by(|a, b| a.loss.total_cmp(&b.loss))
    }

    pub fn candidate(&self) -> usize {
        self.candidate
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut w = Writer::default();
        w.entry("candidate", &self.candidate);
        w.array("base", &self.base);
        w.array("gains", &self.gains);
        w.array("history", self.history.as_flattened());
        w.array("loss", &[self.loss]);
        write_trees(&self.trees, &mut w);
        w.finish(KIND)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let archive = Archive::open(bytes)?;
        let r = archive.reader();
        check(archive.kind() == KIND, "a member of a bag")?;
        let base: Vec<f64> = r.array("base")?;
        Ok(Self {
            candidate: r.entry("candidate")?,
            trees: read_trees(&r, base.len(), MAX_FEATURES)?,
            base,
            gains: r.array("gains")?,
            history: r.array::<f64>("history")?.as_chunks().0.to_vec(),
            loss: r.array_of::<f64>("loss", 1)?[0],
            scores: Vec::new(),
        })
    }
}

/// Writes the trees of each raw score.
pub(super) fn write_trees(trees: &[TreeEnsemble], w: &mut Writer) {
    for (output, trees) in trees.iter().enumerate() {
        w.scope(&format!("trees{output}"), |w| trees.write(w));
    }
}

pub(super) fn read_trees(
    r: &crate::file::Reader<'_>,
    outputs: usize,
    width: usize,
) -> Result<Vec<TreeEnsemble>> {
    let read = |output: usize| {
        let trees = TreeEnsemble::read(&r.scope(&format!("trees{output}")), width, 1)?;
        check(!trees.classifies() && trees.has_covers(), "the trees' leaves").map(|()| trees)
    };
    (0..outputs).map(read).collect()
}
