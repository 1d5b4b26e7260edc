//! Prediction with many walks in flight.
//!
//! One walk is a chain of dependent loads and unpredictable turns. So eight go down side by side,
//! without a branch, for a few steps; those that have not reached a leaf then queue again. A
//! batch walks many rows down one tree, and a lone row walks down many trees.

use std::hint::select_unpredictable;
use std::ops::Range;

use rayon::prelude::*;

use super::{Node, Trees};
use crate::forest::bins::Binned;
use crate::{Control, Result};

const ABREAST: usize = 8;
const STEPS: usize = 4;
/// Walks queued at once.
const QUEUE: usize = 512;

#[derive(Clone, Copy, Debug, Default)]
struct Walker {
    node: u32,
    /// Where its row's codes start.
    start: u32,
    id: u32,
}

/// Scratch space for predictions.
#[derive(Clone, Debug, Default)]
pub(crate) struct Walk {
    queue: Vec<Walker>,
    leaves: Vec<Node>,
}

impl Trees {
    /// Writes the mean over the trees for each row. Row `i`'s codes start at `codes[starts[i]]`.
    pub(crate) fn predict(&self, codes: &[u8], starts: &[u32], walk: &mut Walk, out: &mut [f64]) {
        out.fill(0.0);
        for (starts, out) in starts.chunks(QUEUE).zip(out.chunks_mut(QUEUE * self.outputs)) {
            let together = QUEUE / starts.len();
            for first in (0..self.len()).step_by(together) {
                let trees = first..self.len().min(first + together);
                for leaves in self.leaves(trees, codes, starts, walk).chunks_exact(starts.len()) {
                    for (&leaf, out) in leaves.iter().zip(out.chunks_exact_mut(self.outputs)) {
                        self.add_leaf(leaf, out);
                    }
                }
            }
        }
        out.chunks_exact_mut(self.outputs).for_each(|sums| self.average(sums, self.len()));
    }

    /// Turns sums over `trees` trees into means. Shares are rounded, so classes use their total.
    pub(crate) fn average(&self, sums: &mut [f64], trees: usize) {
        let total = if self.classifies { sums.iter().sum() } else { trees as f64 };
        sums.iter_mut().for_each(|sum| *sum /= total);
    }

    /// [`predict`](Self::predict) for some rows of training codes, in parallel.
    pub(crate) fn predict_binned(
        &self,
        binned: &Binned,
        rows: &[u32],
        control: &Control,
    ) -> Result<Vec<f64>> {
        let (block, width) = (Self::block_rows(binned.width()), binned.width());
        let starts: Vec<_> = (0..block).map(|row| (row * width) as u32).collect();
        let mut out = vec![0.0; rows.len() * self.outputs];
        rows.par_chunks(block).zip(out.par_chunks_mut(block * self.outputs)).try_for_each_init(
            || (vec![0; block * width], Walk::default()),
            |(codes, walk), (rows, out)| {
                binned.copy_rows(rows, codes);
                self.predict(codes, &starts[..rows.len()], walk, out);
                control.check()
            },
        )?;
        Ok(out)
    }

    /// How many rows of `width` codes to predict at a time.
    pub(crate) fn block_rows(width: usize) -> usize {
        ((1 << 21) / width.max(1)).clamp(1, QUEUE)
    }

    /// The leaf that each row reaches in each of `trees`, tree by tree.
    pub(crate) fn leaves<'a>(
        &self,
        trees: Range<usize>,
        codes: &[u8],
        starts: &[u32],
        walk: &'a mut Walk,
    ) -> &'a [Node] {
        let count = trees.len() * starts.len();
        walk.queue.clear();
        walk.queue.reserve(count.max(QUEUE) + ABREAST);
        for &node in &self.roots[trees] {
            let ids = starts.iter().zip(walk.queue.len() as u32..);
            walk.queue.extend(ids.map(|(&start, id)| Walker { node, start, id }));
        }
        walk.queue.extend([Walker::default(); ABREAST]);
        walk.leaves.resize(count.max(QUEUE), Node::leaf(0));
        // With no features every tree is one leaf, and a walk still reads a code.
        let codes = if codes.is_empty() { &[0] } else { codes };
        if self.sets.is_empty() {
            self.run::<false>(codes, count, walk);
        } else {
            self.run::<true>(codes, count, walk);
        }
        &walk.leaves[..count]
    }

    fn run<const SETS: bool>(&self, codes: &[u8], mut live: usize, walk: &mut Walk) {
        let (nodes, sets) = (&self.nodes[..], &self.sets[..]);
        let (queue, leaves) = (&mut walk.queue[..], &mut walk.leaves[..]);
        while live > 0 {
            let last = queue[live - 1];
            queue[live..live + ABREAST].fill(last);
            let mut kept = 0;
            for first in (0..live).step_by(ABREAST) {
                let group: [Walker; ABREAST] = std::array::from_fn(|lane| queue[first + lane]);
                let mut at = group.map(|walker| walker.node);
                for _ in 0..STEPS {
                    for (at, walker) in at.iter_mut().zip(&group) {
                        let node = nodes[*at as usize];
                        let code = codes[walker.start as usize + node.feature()];
                        let mut other = *at;
                        if SETS {
                            let is_set = node.is_categorical();
                            let set = &sets[select_unpredictable(is_set, node.link(), 0) as usize];
                            let child = set.left_child + u32::from(set.right.contains(code));
                            other = select_unpredictable(is_set, child, other);
                        }
                        *at = select_unpredictable(node.is_ordered(), node.child(code), other);
                    }
                }
                for (walker, node) in group.into_iter().zip(at).take(live - first) {
                    let reached = nodes[node as usize];
                    leaves[walker.id as usize] = reached;
                    queue[kept] = Walker { node, ..walker };
                    kept += usize::from(!reached.is_leaf());
                }
            }
            live = kept;
        }
    }
}
