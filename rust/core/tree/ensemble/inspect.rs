//! Reading trees node by node.

use super::TreeEnsemble;
use crate::tree::{Node, SplitRule};

impl TreeEnsemble {
    /// The index of each tree's root.
    pub(in crate::tree) fn root_indices(&self) -> &[u32] {
        &self.roots
    }

    pub(in crate::tree) fn node(&self, index: u32) -> Node {
        self.nodes.as_slice()[index as usize]
    }

    /// A split's rule and the index of its left child; `None` for a leaf.
    #[inline]
    pub(in crate::tree) fn rule(&self, node: Node) -> Option<(SplitRule, u32)> {
        self.nodes.rule(node)
    }

    /// A leaf's cover. The trees must [have covers](Self::has_covers).
    pub(in crate::tree) fn cover(&self, leaf: u32) -> f64 {
        self.covers[leaf as usize].into()
    }

    /// One of a leaf's values, or its probability of one class.
    pub(in crate::tree) fn leaf_output(&self, leaf: Node, output: usize) -> f64 {
        let content = leaf.content() as usize;
        if !self.classifies {
            return self.values[content * self.outputs + output];
        }
        if content < self.outputs {
            return f64::from(content == output);
        }
        let shares = self.mixed(content).iter().filter(|share| usize::from(share.class) == output);
        shares.map(|share| f64::from(share.share)).sum()
    }
}
