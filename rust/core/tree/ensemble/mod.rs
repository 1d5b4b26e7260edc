//! Fitted trees: their nodes and leaf values, prediction, and their form in the model file.

mod covers;
mod inspect;
mod predict;
mod row_sets;
mod sparse;
mod storage;

pub(crate) use sparse::SparseScratch;

use super::kernels::nodes::Nodes;
use super::{Node, SplitRule};
use crate::{Error, Result};

/// One class's probability in a leaf of several classes. `last` marks the leaf's final entry.
#[derive(Clone, Copy, Debug, PartialEq)]
struct ClassShare {
    class: u16,
    last: bool,
    share: f32,
}

/// A set of trees, whose nodes share one array.
///
/// Each leaf stores one integer, its *content*. For regression that is the leaf's row of `values`.
/// For a pure leaf it is the class, and for a mixed one `outputs` plus its first index in `shares`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TreeEnsemble {
    classifies: bool,
    outputs: usize,
    roots: Vec<u32>,
    nodes: Nodes,
    shares: Vec<ClassShare>,
    values: Vec<f64>,
    /// By node: a leaf's cover, which is its training weight. Empty if the trees have no covers.
    covers: Vec<f32>,
}

impl TreeEnsemble {
    /// An empty ensemble, for `outputs` classes or regression targets.
    pub(crate) fn new(classifies: bool, outputs: usize) -> Self {
        let (roots, nodes, shares, values, covers) = Default::default();
        Self { classifies, outputs, roots, nodes, shares, values, covers }
    }

    pub(crate) fn len(&self) -> usize {
        self.roots.len()
    }

    pub(crate) fn outputs(&self) -> usize {
        self.outputs
    }

    pub(crate) fn nodes(&self) -> usize {
        self.nodes.as_slice().len()
    }

    pub(crate) fn classifies(&self) -> bool {
        self.classifies
    }

    /// The memory that the trees take.
    pub(crate) fn bytes(&self) -> usize {
        let leaves = size_of_val(&self.shares[..]) + size_of_val(&self.values[..]);
        self.nodes.bytes() + leaves + size_of_val(&self.covers[..])
    }

    /// Starts a tree, and returns its root. That must then be made a split or a leaf.
    pub(crate) fn add_root(&mut self) -> u32 {
        let root = self.nodes.add::<1>();
        self.roots.push(root);
        root
    }

    /// Splits a node, and returns its left child. The right one is the next.
    #[inline]
    pub(crate) fn split(&mut self, node: u32, feature: u32, rule: &SplitRule) -> u32 {
        self.nodes.split(node, feature, rule)
    }

    #[inline]
    pub(crate) fn set_class(&mut self, node: u32, class: u16) {
        self.nodes.set_leaf(node, class.into());
    }

    /// Makes a leaf of one or more classes and their shares.
    pub(crate) fn set_shares(&mut self, node: u32, shares: impl Iterator<Item = (u16, f32)>) {
        self.nodes.set_leaf(node, (self.outputs + self.shares.len()) as u32);
        self.shares.extend(shares.map(|(class, share)| ClassShare { class, last: false, share }));
        self.shares.last_mut().expect("a leaf has a class").last = true;
    }

    #[inline]
    pub(crate) fn set_values(&mut self, node: u32, values: &[f64]) {
        self.nodes.set_leaf(node, (self.values.len() / self.outputs) as u32);
        self.values.extend_from_slice(values);
    }

    /// Sets a leaf's cover: its training weight, finite and not negative, in any one unit for a
    /// tree. Set that of every leaf or of none. A split's cover is the sum of its children's.
    #[inline]
    pub(crate) fn set_cover(&mut self, leaf: u32, weight: f32) {
        self.covers.resize(self.nodes(), 0.0);
        self.covers[leaf as usize] = weight;
    }

    /// Whether the leaves have covers, which Shapley values need. True if there is no tree.
    pub(crate) fn has_covers(&self) -> bool {
        self.covers.len() == self.nodes()
    }

    /// Multiplies the values of regression leaves.
    pub(crate) fn scale(&mut self, factor: f64) {
        self.values.iter_mut().for_each(|value| *value *= factor);
    }

    /// Keeps only the first `trees` trees. It copies them, so it takes time by their size.
    pub(crate) fn truncate(&mut self, trees: usize) {
        if trees < self.len() {
            *self = self.rewritten(trees, &|feature, rule| (feature, rule));
        }
    }

    /// A copy of the first `trees` trees, with each split's feature and rule mapped by `rewrite`.
    pub(crate) fn rewritten(
        &self,
        trees: usize,
        rewrite: &dyn Fn(u32, SplitRule) -> (u32, SplitRule),
    ) -> Self {
        let (mut kept, mut pending) = (Self::new(self.classifies, self.outputs), Vec::new());
        for &root in &self.roots[..trees] {
            pending.push((root, kept.add_root()));
            while let Some((from, to)) = pending.pop() {
                let node = self.nodes.as_slice()[from as usize];
                if let Some((rule, left)) = self.nodes.rule(node) {
                    let (feature, rule) = rewrite(node.feature() as u32, rule);
                    let copy = kept.split(to, feature, &rule);
                    pending.extend([(left + 1, copy + 1), (left, copy)]);
                    continue;
                }
                let content = node.content() as usize;
                if !self.classifies {
                    kept.set_values(to, &self.values[content * self.outputs..][..self.outputs]);
                } else if content < self.outputs {
                    kept.set_class(to, content as u16);
                } else {
                    kept.set_shares(to, self.mixed(content).iter().map(|s| (s.class, s.share)));
                }
                if self.has_covers() {
                    kept.set_cover(to, self.covers[from as usize]);
                }
            }
        }
        kept
    }

    /// The classes of the mixed leaf that has this content.
    fn mixed(&self, content: usize) -> &[ClassShare] {
        let rest = &self.shares[content - self.outputs..];
        &rest[..=rest.iter().take_while(|share| !share.last).count()]
    }

    /// Appends the trees of `other`. Covers are kept if both have them.
    pub(crate) fn append(&mut self, other: &Self) -> Result<()> {
        let index_range = |trees: &Self| trees.nodes().max(trees.outputs + trees.shares.len());
        if index_range(self) + index_range(other) > u32::MAX as usize {
            return Err(Error::unsupported(
                "the forest would have over 4,294,967,295 nodes; lower n_estimators or max_depth, \
                 or raise min_samples_leaf",
            ));
        }
        match self.has_covers() && other.has_covers() {
            true => self.covers.extend_from_slice(&other.covers),
            false => self.covers = Vec::new(),
        }
        let nodes = self.nodes() as u32;
        let (inline, contents) = match self.classifies {
            true => (self.outputs as u32, self.shares.len() as u32),
            false => (0, (self.values.len() / self.outputs) as u32),
        };
        let moved = |content: u32| content.wrapping_add(u32::from(content >= inline) * contents);
        self.nodes.append(&other.nodes, moved);
        self.roots.extend(other.roots.iter().map(|root| root + nodes));
        self.shares.extend_from_slice(&other.shares);
        self.values.extend_from_slice(&other.values);
        Ok(())
    }

    /// The features that some split reads, in order, out of `width`.
    pub(crate) fn features(&self, width: usize) -> Vec<u32> {
        let mut used = vec![false; width.max(1)];
        self.nodes.as_slice().iter().for_each(|node| used[node.feature()] |= !node.is_leaf());
        (0..width as u32).filter(|&feature| used[feature as usize]).collect()
    }

    /// Renumbers every split's feature. The new indices must be below [`super::MAX_FEATURES`].
    pub(crate) fn remap(&mut self, feature: impl Fn(u32) -> u32) {
        self.nodes.remap(feature);
    }

    pub(crate) fn root(&self, tree: usize) -> Node {
        self.nodes.as_slice()[self.roots[tree] as usize]
    }

    /// The child that a split sends `code` to, and its index.
    #[inline]
    pub(crate) fn child_of(&self, split: Node, code: u8) -> (Node, u32) {
        let child = self.nodes.child(split, code);
        (self.nodes.as_slice()[child as usize], child)
    }

    /// Adds a leaf's values or class probabilities to one row of outputs.
    #[inline(always)]
    pub(crate) fn add_leaf(&self, leaf: Node, out: &mut [f64]) {
        let content = leaf.content() as usize;
        if !self.classifies {
            let values = &self.values[content * out.len()..];
            out.iter_mut().zip(values).for_each(|(out, value)| *out += value);
        } else if let Some(pure) = out.get_mut(content) {
            *pure += 1.0;
        } else {
            for share in &self.shares[content - out.len()..] {
                out[share.class as usize] += f64::from(share.share);
                if share.last {
                    break;
                }
            }
        }
    }
}
