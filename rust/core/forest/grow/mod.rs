//! Grows trees on binned data, in parallel.
//!
//! A tree draws its rows (`bag`). At each node their targets become integers (`moments`); each
//! drawn feature's codes are read (`gather`), summed by code (`histogram`) and cut (`cut`); the
//! best cut partitions the rows (`split`, `samples`); and `tree` goes on to the children.

mod bootstrap;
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

pub(crate) use bootstrap::{Bagger, Purpose, below};

use super::ForestKind;
use crate::limits::check_memory;
use crate::tree::{Binned, MAX_FEATURES, Packing, Trees};
use crate::{Control, Error, Progress, Result};

/// Rows, or draws, of one tree. Their weights must sum within 31 bits.
pub(crate) const MAX_ROWS: usize = 500_000_000;
/// The importance that each tree shares out. Integers add up alike in any order.
const TREE_IMPORTANCE: f64 = (1u64 << 36) as f64;

/// What is to be predicted, for every row of the binned data.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Targets<'a> {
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

impl Targets<'_> {
    pub(crate) fn no_trees(self) -> Trees {
        match self {
            Self::Classes { classes, .. } => Trees::new(true, classes),
            Self::Values { outputs, .. } => Trees::new(false, outputs),
        }
    }
}

/// How trees grow. The limits mean what scikit-learn's do, and count distinct rows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Growth {
    pub(crate) kind: ForestKind,
    pub(crate) max_features: usize,
    pub(crate) seed: u64,
    /// With a bootstrap, weights are the chances of being drawn. Without, they weigh the rows.
    pub(crate) bootstrap: bool,
    /// Draws all rows alike and then weighs them, so that heavy rows too are left out of bags.
    pub(crate) even_draws: bool,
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
}

impl Growth {
    /// Full trees on bootstrap samples.
    pub(crate) fn new(kind: ForestKind, max_features: usize, seed: u64) -> Self {
        Self {
            kind,
            max_features,
            seed,
            bootstrap: true,
            even_draws: false,
            draws: None,
            balanced: false,
            entropy: false,
            max_depth: usize::MAX,
            max_leaf_nodes: None,
            min_samples_split: 2,
            min_samples_leaf: 1,
            min_weight_fraction_leaf: 0.0,
            min_impurity_decrease: 0.0,
        }
    }
}

/// The rows to grow on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Training<'a> {
    pub(crate) binned: &'a Binned,
    pub(crate) targets: Targets<'a>,
    /// For every row of the binned data.
    pub(crate) weights: Option<&'a [f32]>,
    /// A subset, in ascending order.
    pub(crate) rows: Option<&'a [u32]>,
}

/// Trees, and what their splits achieved.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Grown {
    pub(crate) trees: Trees,
    /// For each feature, the sum over the trees of its share of the tree's impurity decrease.
    pub(crate) decreases: Vec<u64>,
}

impl Grown {
    /// Impurity decrease by feature. It sums to one, unless no split decreased anything.
    pub(crate) fn importances(&self) -> Vec<f64> {
        let total = self.decreases.iter().map(|&sum| sum as f64).sum::<f64>().max(1.0);
        self.decreases.iter().map(|&sum| sum as f64 / total).collect()
    }

    fn add(&mut self, tree: &grower::Tree) -> Result<()> {
        let total: f64 = tree.decreases.iter().map(|(_, decrease)| decrease).sum();
        for &(feature, decrease) in &tree.decreases {
            self.decreases[feature as usize] += (decrease / total * TREE_IMPORTANCE) as u64;
        }
        self.trees.append(&tree.nodes)
    }
}

impl Training<'_> {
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
        growth: &Growth,
        trees: Range<usize>,
        control: &Control,
    ) -> Result<Grown> {
        self.check(growth)?;
        let (bagger, packing) = (Bagger::new(self, growth), self.packing(growth));
        let grown =
            Grown { trees: self.targets.no_trees(), decreases: vec![0; self.binned.width()] };
        // Trees are handed out in order and joined as soon as their turn comes, so few wait.
        let joined = Mutex::new((grown, BTreeMap::new()));
        trees.clone().par_bridge().try_for_each(|index| {
            let tree = grower::grow(self, growth, (&bagger, packing.as_ref()), index, control)?;
            if index == trees.start {
                let bytes = tree.nodes.bytes() as f64 * trees.len() as f64;
                check_memory(&format!("a forest of {} such trees", trees.len()), bytes)?;
            }
            let (grown, waiting) = &mut *joined.lock().expect("joining trees doesn't panic");
            waiting.insert(index - trees.start, tree);
            while let Some(next) = waiting.remove(&grown.trees.len()) {
                grown.add(&next)?;
            }
            control.report(Progress::new("tree", grown.trees.len() + waiting.len(), trees.len()))
        })?;
        Ok(joined.into_inner().expect("joining trees doesn't panic").0)
    }

    /// The packed rows, if packing pays. Best-first growth can't use them: it alternates between
    /// subtrees, and only one is packed at a time.
    fn packing(&self, growth: &Growth) -> Option<Packing> {
        if growth.max_leaf_nodes.is_some() {
            return None;
        }
        let single = growth.kind == ForestKind::CompletelyRandom;
        Packing::new(self.binned, if single { 1 } else { growth.max_features }, growth.max_depth)
    }

    fn check(&self, growth: &Growth) -> Result<()> {
        let (rows, width) = (self.len().max(growth.draws.unwrap_or(0)), self.binned.width());
        if rows > MAX_ROWS || width > MAX_FEATURES {
            return Err(Error::data(format!(
                "a forest takes up to {MAX_ROWS} rows and {MAX_FEATURES} features, got {rows} and {width}"
            )));
        }
        if !(0..self.len()).any(|index| self.weight(self.row(index)) > 0.0) {
            return Err(Error::data("a forest needs at least one row of positive weight"));
        }
        if let Targets::Values { values, .. } = self.targets
            && let Some(value) = values.iter().find(|value| value.abs() > 1e100)
        {
            return Err(Error::data(format!(
                "a forest takes targets up to 1e100 in size, got {value:e}; rescale the target"
            )));
        }
        Ok(())
    }
}
