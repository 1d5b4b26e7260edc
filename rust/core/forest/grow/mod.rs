//! Grows trees on binned data, in parallel.
//!
//! Each tree draws its sample (`bootstrap`) and is grown node by node (`grower`). At a node, the
//! targets are quantised to integers (`node_stats`). Each drawn feature is summed by bin
//! (`histogram`) and searched for a split (`feature_split`), and the best split partitions the rows
//! (`splitter`). Splits that each take a few rows off a node are found together (`chain`).

mod bootstrap;
mod chain;
mod feature_split;
mod grower;
mod histogram;
mod kernels;
mod node_stats;
mod splitter;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

use rayon::prelude::*;

pub(crate) use bootstrap::{BootstrapSampler, RandomStream, uniform_below};

use super::ForestKind;
use crate::limits::check_memory;
use crate::tree::{BinnedMatrix, MAX_FEATURES, Packing, TreeEnsemble};
use crate::{Control, Error, Progress, Result};

/// The most rows, or bootstrap draws, of one tree. Their weights must sum within 31 bits.
pub(crate) const MAX_ROWS: usize = 500_000_000;
/// Each tree's importances are scaled to integers with this total, so that their sum over the trees
/// doesn't depend on the order.
const IMPORTANCE_SCALE: f64 = (1u64 << 36) as f64;

/// Borrowed targets, for every row of the binned matrix.
#[derive(Clone, Copy, Debug)]
pub(crate) enum TargetsRef<'a> {
    Classes {
        labels: &'a [u16],
        classes: usize,
    },
    /// Row-major, with `outputs` values a row.
    Values {
        values: &'a [f64],
        outputs: usize,
    },
}

impl TargetsRef<'_> {
    pub(crate) fn empty_ensemble(self) -> TreeEnsemble {
        match self {
            Self::Classes { classes, .. } => TreeEnsemble::new(true, classes),
            Self::Values { outputs, .. } => TreeEnsemble::new(false, outputs),
        }
    }
}

/// The resolved settings of tree growth. The limits are scikit-learn's, and count distinct rows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TreeParams {
    pub(crate) kind: ForestKind,
    pub(crate) max_features: usize,
    pub(crate) seed: u64,
    /// With a bootstrap, weights are sampling probabilities. Without one, they are sample weights.
    pub(crate) bootstrap: bool,
    /// Draws rows uniformly and applies their weights afterwards, so that heavy rows are out of bag
    /// as often as any.
    pub(crate) uniform_draws: bool,
    /// The size of a bootstrap sample, if not the number of rows.
    pub(crate) draws: Option<usize>,
    /// Gives the classes equal weight in each tree's sample.
    pub(crate) balanced: bool,
    /// Entropy in place of Gini.
    pub(crate) entropy: bool,
    pub(crate) max_depth: usize,
    pub(crate) max_leaf_nodes: Option<usize>,
    pub(crate) min_samples_split: usize,
    pub(crate) min_samples_leaf: usize,
    pub(crate) min_weight_fraction_leaf: f64,
    pub(crate) min_impurity_decrease: f64,
    /// Whether leaves keep their covers, for Shapley values.
    pub(crate) covers: bool,
}

impl TreeParams {
    /// Unpruned trees on bootstrap samples.
    pub(crate) fn new(kind: ForestKind, max_features: usize, seed: u64) -> Self {
        Self {
            kind,
            max_features,
            seed,
            bootstrap: true,
            uniform_draws: false,
            draws: None,
            balanced: false,
            entropy: false,
            max_depth: usize::MAX,
            max_leaf_nodes: None,
            min_samples_split: 2,
            min_samples_leaf: 1,
            min_weight_fraction_leaf: 0.0,
            min_impurity_decrease: 0.0,
            covers: false,
        }
    }
}

/// The binned features, targets and weights that trees are grown on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TrainingSet<'a> {
    pub(crate) binned: &'a BinnedMatrix,
    pub(crate) targets: TargetsRef<'a>,
    /// For every row of the binned data.
    pub(crate) weights: Option<&'a [f32]>,
    /// The rows to use, ascending. `None` is all of them.
    pub(crate) rows: Option<&'a [u32]>,
    /// For every row, the number of the group that a bootstrap draws as a whole. Empty: single rows.
    pub(crate) clusters: &'a [u32],
    /// Other rows that the trees will be scored on, whose targets must stay out of their features.
    pub(crate) held_out: &'a [u32],
}

/// Fitted trees, and their impurity-based feature importances.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct FittedTrees {
    pub(crate) trees: TreeEnsemble,
    /// For each feature, the sum over the trees of its share of the tree's impurity decrease.
    pub(crate) impurity_decreases: Vec<u64>,
}

impl FittedTrees {
    /// Impurity decrease by feature. It sums to one, unless no split decreased anything.
    pub(crate) fn importances(&self) -> Vec<f64> {
        let total = self.impurity_decreases.iter().map(|&sum| sum as f64).sum::<f64>().max(1.0);
        self.impurity_decreases.iter().map(|&sum| sum as f64 / total).collect()
    }

    fn add(&mut self, tree: &grower::Tree) -> Result<()> {
        let total: f64 = tree.impurity_decreases.iter().map(|(_, decrease)| decrease).sum();
        for &(feature, decrease) in &tree.impurity_decreases {
            self.impurity_decreases[feature as usize] +=
                (decrease / total * IMPORTANCE_SCALE) as u64;
        }
        self.trees.append(&tree.nodes)
    }
}

impl<'a> TrainingSet<'a> {
    /// All the rows, each alone and with equal weights.
    pub(crate) fn new(binned: &'a BinnedMatrix, targets: TargetsRef<'a>) -> Self {
        Self { binned, targets, weights: None, rows: None, clusters: &[], held_out: &[] }
    }

    pub(crate) fn len(&self) -> usize {
        self.rows.map_or(self.binned.rows(), <[u32]>::len)
    }

    /// The row of the binned data that is at `index` in the subset.
    #[inline]
    pub(crate) fn row(&self, index: usize) -> usize {
        self.rows.map_or(index, |rows| rows[index] as usize)
    }

    #[inline]
    pub(crate) fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row].into())
    }

    /// Grows some of a forest's trees. Each depends on the seed and its index alone.
    pub(crate) fn grow(
        &self,
        tree_params: &TreeParams,
        trees: Range<usize>,
        control: &Control,
    ) -> Result<FittedTrees> {
        self.check(tree_params)?;
        let (sampler, packing) =
            (BootstrapSampler::new(self, tree_params), self.packing(tree_params));
        let fitted = FittedTrees {
            trees: self.targets.empty_ensemble(),
            impurity_decreases: vec![0; self.binned.width()],
        };
        // Trees start in order and are appended as soon as all earlier ones are, so few are held.
        let joined = Mutex::new((fitted, BTreeMap::new()));
        trees.clone().par_bridge().try_for_each(|index| {
            let tree =
                grower::grow(self, tree_params, (&sampler, packing.as_ref()), index, control)?;
            if index == trees.start {
                let bytes = tree.nodes.bytes() as f64 * trees.len() as f64;
                check_memory(&format!("a forest of {} such trees", trees.len()), bytes)?;
            }
            let (fitted, waiting) = &mut *joined.lock().expect("joining trees doesn't panic");
            waiting.insert(index - trees.start, tree);
            while let Some(next) = waiting.remove(&fitted.trees.len()) {
                fitted.add(&next)?;
            }
            control.report(Progress::new("tree", fitted.trees.len() + waiting.len(), trees.len()))
        })?;
        Ok(joined.into_inner().expect("joining trees doesn't panic").0)
    }

    /// The packed rows, if packing pays. Best-first growth can't use them: it alternates between
    /// subtrees, and only one is packed at a time.
    fn packing(&self, tree_params: &TreeParams) -> Option<Packing> {
        if tree_params.max_leaf_nodes.is_some() {
            return None;
        }
        let single = tree_params.kind == ForestKind::CompletelyRandom;
        Packing::new(
            self.binned,
            if single { 1 } else { tree_params.max_features },
            tree_params.max_depth,
        )
    }

    fn check(&self, tree_params: &TreeParams) -> Result<()> {
        let (rows, width) = (self.len().max(tree_params.draws.unwrap_or(0)), self.binned.width());
        if rows > MAX_ROWS || width > MAX_FEATURES {
            return Err(Error::data(format!(
                "a forest takes up to {MAX_ROWS} rows and {MAX_FEATURES} features, got {rows} and {width}"
            )));
        }
        if !(0..self.len()).any(|index| self.weight(self.row(index)) > 0.0) {
            return Err(Error::data("a forest needs at least one row of positive weight"));
        }
        if let TargetsRef::Values { values, .. } = self.targets
            && let Some(value) = values.iter().find(|value| value.abs() > 1e100)
        {
            return Err(Error::data(format!(
                "a forest takes targets up to 1e100 in size, got {value:e}; rescale the target"
            )));
        }
        Ok(())
    }
}
