//! Grown trees: their layout in memory, walking them, and their form in a file.

mod node;
mod storage;
mod walk;

pub(crate) use node::{CodeSet, MAX_FEATURES, Node, Test};
pub(crate) use walk::Walk;

use crate::{Error, Result};

/// A split on categories.
#[derive(Clone, Copy, Debug, PartialEq)]
struct SetSplit {
    right: CodeSet,
    left_child: u32,
}

/// One class's share of a mixed leaf.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Share {
    class: u16,
    last: bool,
    share: f32,
}

/// Trees whose nodes lie in one array.
///
/// A regression leaf links to its row of `values`. A pure leaf's link is its class, and a mixed
/// leaf's is `outputs` plus the index of its first share.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Trees {
    classifies: bool,
    outputs: usize,
    roots: Vec<u32>,
    nodes: Vec<Node>,
    sets: Vec<SetSplit>,
    shares: Vec<Share>,
    values: Vec<f64>,
}

impl Trees {
    /// No trees yet, for `outputs` classes or targets.
    pub(crate) fn new(classifies: bool, outputs: usize) -> Self {
        let (roots, nodes, sets, shares, values) = Default::default();
        Self { classifies, outputs, roots, nodes, sets, shares, values }
    }

    pub(crate) fn len(&self) -> usize {
        self.roots.len()
    }

    pub(crate) fn outputs(&self) -> usize {
        self.outputs
    }

    pub(crate) fn nodes(&self) -> usize {
        self.nodes.len()
    }

    pub(crate) fn classifies(&self) -> bool {
        self.classifies
    }

    /// The memory that the trees take.
    pub(crate) fn bytes(&self) -> usize {
        size_of_val(&self.nodes[..])
            + size_of_val(&self.sets[..])
            + size_of_val(&self.shares[..])
            + size_of_val(&self.values[..])
    }

    /// Starts a tree, and returns its root. That must then be made a split or a leaf.
    pub(crate) fn add_root(&mut self) -> u32 {
        self.roots.push(self.nodes.len() as u32);
        self.nodes.push(Node::leaf(0));
        self.nodes.len() as u32 - 1
    }

    /// Splits a node, and returns its left child. The right one is the next.
    #[inline]
    pub(crate) fn split(&mut self, node: u32, feature: u32, test: &Test) -> u32 {
        let left_child = self.nodes.len() as u32;
        self.nodes.extend([Node::leaf(0); 2]);
        self.nodes[node as usize] = match *test {
            Test::Above { cut, missing_left } => {
                Node::ordered(feature, cut, missing_left, left_child)
            }
            Test::Among(right) => {
                self.sets.push(SetSplit { right, left_child });
                Node::categorical(feature, self.sets.len() as u32 - 1)
            }
        };
        left_child
    }

    #[inline]
    pub(crate) fn set_class(&mut self, node: u32, class: u16) {
        self.nodes[node as usize] = Node::leaf(class.into());
    }

    /// Makes a leaf of one or more classes and their shares.
    pub(crate) fn set_shares(&mut self, node: u32, shares: impl Iterator<Item = (u16, f32)>) {
        self.nodes[node as usize] = Node::leaf((self.outputs + self.shares.len()) as u32);
        self.shares.extend(shares.map(|(class, share)| Share { class, last: false, share }));
        self.shares.last_mut().expect("a leaf has a class").last = true;
    }

    #[inline]
    pub(crate) fn set_values(&mut self, node: u32, values: &[f64]) {
        self.nodes[node as usize] = Node::leaf((self.values.len() / self.outputs) as u32);
        self.values.extend_from_slice(values);
    }

    /// Puts the trees of `other` after these.
    pub(crate) fn append(&mut self, other: &Self) -> Result<()> {
        let links = |trees: &Self| trees.nodes.len().max(trees.outputs + trees.shares.len());
        if links(self) + links(other) > u32::MAX as usize {
            return Err(Error::unsupported(
                "the forest would have over 4,294,967,295 nodes; lower n_estimators or max_depth, \
                 or raise min_samples_leaf",
            ));
        }
        let (nodes, sets) = (self.nodes.len() as u32, self.sets.len() as u32);
        let (inline, contents) = match self.classifies {
            true => (self.outputs as u32, self.shares.len() as u32),
            false => (0, (self.values.len() / self.outputs) as u32),
        };
        self.nodes.extend(other.nodes.iter().map(|&node| {
            let shift = u32::from(node.is_ordered()) * nodes
                + u32::from(node.is_categorical()) * sets
                + u32::from(node.is_leaf() & (node.link() >= inline)) * contents;
            node.with_link(node.link() + shift)
        }));
        let moved = |set: &SetSplit| SetSplit { left_child: set.left_child + nodes, ..*set };
        self.sets.extend(other.sets.iter().map(moved));
        self.roots.extend(other.roots.iter().map(|root| root + nodes));
        self.shares.extend_from_slice(&other.shares);
        self.values.extend_from_slice(&other.values);
        Ok(())
    }

    /// The features that some split reads, in order, out of `width`.
    pub(crate) fn features(&self, width: usize) -> Vec<u32> {
        let mut used = vec![false; width.max(1)];
        self.nodes.iter().for_each(|node| used[node.feature()] |= !node.is_leaf());
        (0..width as u32).filter(|&feature| used[feature as usize]).collect()
    }

    /// Renames every split's feature. The new names must be below [`MAX_FEATURES`].
    pub(crate) fn remap(&mut self, feature: impl Fn(u32) -> u32) {
        for node in self.nodes.iter_mut().filter(|node| !node.is_leaf()) {
            let renamed = feature(node.feature() as u32);
            assert!((renamed as usize) < MAX_FEATURES);
            *node = node.with_feature(renamed);
        }
    }

    pub(crate) fn root(&self, tree: usize) -> Node {
        self.nodes[self.roots[tree] as usize]
    }

    /// The child that a split sends `code` to, and its index.
    #[inline]
    pub(crate) fn descend(&self, split: Node, code: u8) -> (Node, u32) {
        let child = if split.is_ordered() {
            split.child(code)
        } else {
            let set = &self.sets[split.link() as usize];
            set.left_child + u32::from(set.right.contains(code))
        };
        (self.nodes[child as usize], child)
    }

    /// Adds what a leaf holds to one row of outputs.
    #[inline(always)]
    pub(crate) fn add_leaf(&self, leaf: Node, out: &mut [f64]) {
        let link = leaf.link() as usize;
        if !self.classifies {
            let values = &self.values[link * out.len()..];
            out.iter_mut().zip(values).for_each(|(out, value)| *out += value);
        } else if let Some(pure) = out.get_mut(link) {
            *pure += 1.0;
        } else {
            for share in &self.shares[link - out.len()..] {
                out[share.class as usize] += f64::from(share.share);
                if share.last {
                    break;
                }
            }
        }
    }
}
