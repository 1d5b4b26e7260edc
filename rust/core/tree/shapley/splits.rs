//! The trees as lists of splits in preorder, with all that doesn't depend on the row.

use std::ops::Range;

use super::Players;
use super::quadrature::{Point, gauss_legendre, points_needed};
use crate::Result;
use crate::limits::check_memory;
use crate::tree::{Node, TreeEnsemble};

/// One side of a split on the current path: twice the split's level, plus 1 for its right side.
/// A root has level 1. Level 0 stands for a split above it, whose left side every row takes.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Branch(u32);

impl Branch {
    fn new(level: usize, side: usize) -> Self {
        Self((2 * level + side) as u32)
    }

    #[inline(always)]
    pub(super) fn level(self) -> usize {
        self.0 as usize / 2
    }

    #[inline(always)]
    pub(super) fn side(self) -> usize {
        self.0 as usize % 2
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Split {
    pub(super) node: Node,
    pub(super) player: u32,
    /// The branch that leads here, and the last one on the way that was taken by the same player.
    pub(super) parent: Branch,
    pub(super) previous: Branch,
    /// Whether each child is a leaf, and if so its value.
    pub(super) is_leaf: [bool; 2],
    pub(super) values: [f64; 2],
    /// The left child's share of the cover.
    pub(super) left_share: f64,
}

/// One output of some trees. A subtree whose leaves all have one value has become a leaf.
#[derive(Default)]
pub(super) struct PreparedTrees {
    splits: Vec<Split>,
    /// Each tree's splits, and its number of quadrature points.
    trees: Vec<(Range<usize>, usize)>,
    /// The quadrature rules that some tree needs, by their number of points.
    rules: Vec<Vec<Point>>,
    /// The most splits on a path.
    pub(super) depth: usize,
    /// The sum over the trees of their leaves' mean value, weighted by cover.
    pub(super) expected_sum: f64,
}

/// A subtree that has been visited.
#[derive(Clone, Copy)]
struct Subtree {
    cover: f64,
    mean: f64,
    is_leaf: bool,
}

/// A split whose children are being visited.
struct OpenSplit {
    /// Its index in `splits`, and that of its right child among the nodes.
    index: usize,
    right: u32,
    /// The number of distinct players on the path, its own included.
    players: usize,
    left: Option<Subtree>,
}

impl PreparedTrees {
    pub(super) fn new(trees: &TreeEnsemble, output: usize, players: &Players) -> Result<Self> {
        let splits = trees.nodes() / 2;
        check_memory("explaining these trees", splits as f64 * size_of::<Split>() as f64)?;
        let mut prepared = Self { splits: Vec::with_capacity(splits), ..Self::default() };
        let mut last_branches = vec![Branch::default(); players.len()];
        for &root in trees.root_indices() {
            let first = prepared.splits.len();
            let most_players =
                prepared.add_tree((trees, root, output), players, &mut last_branches);
            let points = points_needed(most_players);
            prepared.rules.resize(prepared.rules.len().max(points + 1), Vec::new());
            if prepared.rules[points].is_empty() {
                prepared.rules[points] = gauss_legendre(points);
            }
            prepared.trees.push((first..prepared.splits.len(), points));
        }
        Ok(prepared)
    }

    /// Each tree's splits and quadrature rule.
    pub(super) fn trees(&self) -> impl Iterator<Item = (&[Split], &[Point])> {
        self.trees.iter().map(|(splits, n)| (&self.splits[splits.clone()], &self.rules[*n][..]))
    }

    /// Appends a tree's splits, and returns the most players on a path. `last_branches` tracks each
    /// player's last branch on the path, and ends as it began. A tree may be too deep for recursion.
    fn add_tree(
        &mut self,
        (trees, root, output): (&TreeEnsemble, u32, usize),
        players: &Players,
        last_branches: &mut [Branch],
    ) -> usize {
        let (mut path, mut next, mut most_players) = (Vec::<OpenSplit>::new(), root, 0);
        loop {
            let node = trees.node(next);
            if let Some((_, left)) = trees.rule(node) {
                let player = players.of(node.feature());
                let own = Branch::new(path.len() + 1, 0);
                let previous = std::mem::replace(&mut last_branches[player as usize], own);
                let (side, above) =
                    path.last().map_or((0, 0), |open| (open.left.is_some().into(), open.players));
                let (parent, index) = (Branch::new(path.len(), side), self.splits.len());
                let (is_leaf, values, left_share) = Default::default();
                self.splits.push(Split {
                    node,
                    player,
                    parent,
                    previous,
                    is_leaf,
                    values,
                    left_share,
                });
                let players = above + usize::from(previous.level() == 0);
                path.push(OpenSplit { index, right: left + 1, players, left: None });
                next = left;
                continue;
            }
            let mean = trees.leaf_output(node, output);
            let mut visited = Subtree { cover: trees.cover(next), mean, is_leaf: true };
            while let Some(OpenSplit { index, players, left: Some(left), .. }) =
                path.pop_if(|open| open.left.is_some())
            {
                last_branches[self.splits[index].player as usize] = self.splits[index].previous;
                visited = self.finish_split(index, left, visited);
                if !visited.is_leaf {
                    most_players = most_players.max(players);
                    self.depth = self.depth.max(path.len() + 1);
                }
            }
            let level = path.len();
            let Some(open) = path.last_mut() else {
                self.expected_sum += visited.mean;
                return most_players;
            };
            last_branches[self.splits[open.index].player as usize] = Branch::new(level, 1);
            (open.left, next) = (Some(visited), open.right);
        }
    }

    /// Fills in a split from its children, or removes it if they are equal leaves.
    fn finish_split(&mut self, index: usize, left: Subtree, right: Subtree) -> Subtree {
        let cover = left.cover + right.cover;
        if left.is_leaf && right.is_leaf && left.mean == right.mean {
            self.splits.truncate(index);
            return Subtree { cover, ..left };
        }
        let split = &mut self.splits[index];
        split.left_share = if cover > 0.0 { left.cover / cover } else { 0.5 };
        (split.is_leaf, split.values) = ([left.is_leaf, right.is_leaf], [left.mean, right.mean]);
        let mean = right.mean + split.left_share * (left.mean - right.mean);
        Subtree { cover, mean, is_leaf: false }
    }
}
