//! Eight-byte tree nodes, and the kernel that walks rows from root to leaf.
//!
//! One walk is a chain of dependent loads and unpredictable branches. So a group of walks advances
//! in lockstep, branch-free, for a few steps; those that have not reached a leaf are queued again.
#![allow(unsafe_code)]

use std::hint::select_unpredictable;

use super::row_set::RowSetScratch;

pub(crate) const MISSING_CODE: u8 = 255;
/// The most features: a node has 22 bits for the index.
pub(crate) const MAX_FEATURES: usize = 1 << 22;

/// A set of codes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct CodeSet([u64; 4]);

impl CodeSet {
    /// The set of `codes`, or of all the others if `inverted`.
    pub(crate) fn new(codes: &[u8], inverted: bool) -> Self {
        let mut words = [0; 4];
        codes.iter().for_each(|&code| words[code as usize / 64] |= 1 << (code % 64));
        Self(words.map(|word| if inverted { !word } else { word }))
    }

    #[inline(always)]
    pub(crate) fn contains(&self, code: u8) -> bool {
        self.0[code as usize / 64] >> (code % 64) & 1 == 1
    }

    pub(crate) fn len(&self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }
}

/// A split's rule: which codes go to the right child.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum SplitRule {
    /// The codes above `threshold`, and the missing code unless `missing_left`.
    Threshold {
        threshold: u8,
        missing_left: bool,
    },
    Categories(CodeSet),
}

impl SplitRule {
    /// Sends only the missing code to the right.
    pub(crate) const IS_MISSING: Self =
        Self::Threshold { threshold: MISSING_CODE - 1, missing_left: false };

    #[inline(always)]
    pub(crate) fn goes_right(&self, code: u8) -> bool {
        match *self {
            Self::Threshold { missing_left, .. } if code == MISSING_CODE => !missing_left,
            Self::Threshold { threshold, .. } => code > threshold,
            Self::Categories(right) => right.contains(code),
        }
    }
}

/// A split or a leaf. From the lowest bit up, `word` holds a threshold (8 bits), a kind (2) and a
/// feature (22).
///
/// An ordered split links to its left child, and the right one follows it. A split on categories
/// links to its set, and a leaf to its content.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Node {
    word: u32,
    link: u32,
}

/// The number of walks that advance in lockstep.
const GROUP: usize = 8;

const MISSING_LEFT: u32 = 1 << 8;
const LEAF: u32 = 2 << 8;
const SET: u32 = 3 << 8;

impl Node {
    /// A leaf. Its feature is 0, so that a walk can read a code without checking the node's kind.
    fn leaf(content: u32) -> Self {
        Self { word: LEAF, link: content }
    }

    #[inline(always)]
    pub(crate) fn feature(self) -> usize {
        self.word as usize >> 10
    }

    /// The integer that a leaf stores.
    #[inline(always)]
    pub(crate) fn content(self) -> u32 {
        self.link
    }

    #[inline(always)]
    pub(crate) fn is_leaf(self) -> bool {
        self.word & SET == LEAF
    }

    #[inline(always)]
    fn is_ordered(self) -> bool {
        self.word & LEAF == 0
    }

    #[inline(always)]
    fn is_set(self) -> bool {
        self.word & SET == SET
    }

    /// The child of an ordered split. Adding one wraps the missing code round to the left.
    #[inline(always)]
    fn child<const MISSING: bool>(self, code: u8) -> u32 {
        let shift = if MISSING { (self.word >> 8) as u8 & 1 } else { 0 };
        self.link
            .wrapping_add((code.wrapping_add(shift) > (self.word as u8).wrapping_add(shift)).into())
    }
}

/// The nodes of some trees. The unchecked reads in [`leaves`](Self::leaves) rely on two invariants:
/// every child is among the nodes, and every feature is at most `max_feature`.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Nodes {
    nodes: Vec<Node>,
    /// The codes that go right, and the left child.
    sets: Vec<(CodeSet, u32)>,
    max_feature: u32,
}

impl Nodes {
    pub(crate) fn as_slice(&self) -> &[Node] {
        &self.nodes
    }

    pub(crate) fn bytes(&self) -> usize {
        size_of_val(&self.nodes[..]) + size_of_val(&self.sets[..])
    }

    /// The codes that a row needs: one more than the highest feature.
    pub(crate) fn width(&self) -> usize {
        self.max_feature as usize + 1
    }

    /// Adds `N` leaves, and returns the first.
    #[inline]
    pub(crate) fn add<const N: usize>(&mut self) -> u32 {
        self.nodes.extend([Node::leaf(0); N]);
        u32::try_from(self.nodes.len()).expect("callers bound the nodes") - N as u32
    }

    #[inline]
    pub(crate) fn set_leaf(&mut self, node: u32, content: u32) {
        self.nodes[node as usize] = Node::leaf(content);
    }

    /// Splits a node, and returns its left child. The right one is the next.
    #[inline]
    pub(crate) fn split(&mut self, node: u32, feature: u32, rule: &SplitRule) -> u32 {
        assert!((feature as usize) < MAX_FEATURES);
        self.max_feature = self.max_feature.max(feature);
        let left = self.add::<2>();
        let (kind, link) = match *rule {
            SplitRule::Threshold { threshold, missing_left } => {
                (u32::from(threshold) | (u32::from(missing_left) * MISSING_LEFT), left)
            }
            SplitRule::Categories(right) => {
                self.sets.push((right, left));
                (SET, self.sets.len() as u32 - 1)
            }
        };
        self.nodes[node as usize] = Node { word: feature << 10 | kind, link };
        left
    }

    /// A split's rule and its left child; `None` for a leaf.
    #[inline(always)]
    pub(crate) fn rule(&self, node: Node) -> Option<(SplitRule, u32)> {
        if node.is_ordered() {
            let (threshold, missing_left) = (node.word as u8, node.word & MISSING_LEFT != 0);
            return Some((SplitRule::Threshold { threshold, missing_left }, node.link));
        }
        let set = node.is_set().then(|| self.sets[node.link as usize]);
        set.map(|(right, left)| (SplitRule::Categories(right), left))
    }

    /// The child that a split sends `code` to.
    #[inline]
    pub(crate) fn child(&self, split: Node, code: u8) -> u32 {
        if split.is_ordered() {
            return split.child::<true>(code);
        }
        let (right, left) = &self.sets[split.link as usize];
        left + u32::from(right.contains(code))
    }

    /// A split's other child.
    #[inline]
    pub(crate) fn sibling(&self, split: Node, child: u32) -> u32 {
        let left = if split.is_ordered() { split.link } else { self.sets[split.link as usize].1 };
        left + u32::from(child == left)
    }

    /// Appends `other`, mapping its leaves' contents through `content`.
    pub(crate) fn append(&mut self, other: &Self, content: impl Fn(u32) -> u32) {
        assert!(self.nodes.len() + other.nodes.len() <= u32::MAX as usize);
        let (nodes, sets) = (self.nodes.len() as u32, self.sets.len() as u32);
        self.nodes.extend(other.nodes.iter().map(|&node| {
            let link = node.link.wrapping_add(select_unpredictable(node.is_ordered(), nodes, sets));
            Node { link: select_unpredictable(node.is_leaf(), content(node.link), link), ..node }
        }));
        self.sets.extend(other.sets.iter().map(|&(right, left)| (right, left + nodes)));
        self.max_feature = self.max_feature.max(other.max_feature);
    }

    /// Renumbers every split's feature.
    pub(crate) fn remap(&mut self, feature: impl Fn(u32) -> u32) {
        // If `feature` panics, the bound must still hold.
        self.max_feature = MAX_FEATURES as u32;
        let mut max_feature = 0;
        for node in self.nodes.iter_mut().filter(|node| !node.is_leaf()) {
            let renamed = feature(node.feature() as u32);
            assert!((renamed as usize) < MAX_FEATURES);
            (node.word, max_feature) = (renamed << 10 | node.word & 1023, max_feature.max(renamed));
        }
        self.max_feature = max_feature;
    }

    /// The leaf that each row reaches from each root, root by root. Row `i`'s codes start at
    /// `codes[starts[i]]`; unless `missing`, none of them is the missing code.
    pub(crate) fn leaves<'a>(
        &self,
        roots: &[u32],
        (codes, missing): (&[u8], bool),
        starts: &[u32],
        walk: &'a mut WalkScratch,
    ) -> &'a [Node] {
        // With no features every tree is one leaf, and a walk still reads a code.
        let codes = if codes.is_empty() { &[0] } else { codes };
        let last = starts.iter().fold(0, |last, &start| start.max(last));
        assert!(u64::from(last) + u64::from(self.max_feature) < codes.len() as u64);
        assert!(roots.iter().all(|&root| (root as usize) < self.nodes.len()));
        let count = roots.len() * starts.len();
        assert!(count < u32::MAX as usize);
        walk.queue.clear();
        for &node in roots {
            let ids = starts.iter().zip(walk.queue.len() as u32..);
            walk.queue.extend(ids.map(|(&start, id)| WalkState { node, start, id }));
        }
        walk.queue.extend([WalkState::default(); GROUP]);
        walk.leaves.resize(count.max(walk.leaves.len()), Node::leaf(0));
        // SAFETY: the roots and the starts were just checked.
        unsafe { self.run_any((codes, missing), count, walk) };
        &walk.leaves[..count]
    }

    /// The leaf that each walk reaches, given its first node and the start of its row's codes.
    pub(crate) fn leaves_from<'a>(
        &self,
        walks: impl Iterator<Item = (u32, u32)>,
        count: usize,
        (codes, missing): (&[u8], bool),
        walk: &'a mut WalkScratch,
    ) -> &'a [Node] {
        assert!(count < u32::MAX as usize);
        walk.queue.resize(walk.queue.len().max(count + GROUP), WalkState::default());
        walk.leaves.resize(count.max(walk.leaves.len()), Node::leaf(0));
        let (mut live, mut last, mut id) = (0, 0, 0);
        let (queue, leaves) = (&mut walk.queue[..], &mut walk.leaves[..count]);
        walks.for_each(|(node, start)| {
            leaves[id as usize] = self.nodes[node as usize];
            queue[live] = WalkState { node, start, id };
            live += usize::from(!leaves[id as usize].is_leaf());
            (last, id) = (start.max(last), id + 1);
        });
        assert!(live == 0 || u64::from(last) + u64::from(self.max_feature) < codes.len() as u64);
        // SAFETY: the nodes and the starts were just checked.
        unsafe { self.run_any((codes, missing), live, walk) };
        &walk.leaves[..count]
    }

    /// # Safety
    ///
    /// As for [`run`](Self::run).
    #[inline(always)]
    unsafe fn run_any(&self, (codes, missing): (&[u8], bool), live: usize, walk: &mut WalkScratch) {
        // SAFETY: the caller's promise.
        unsafe {
            match (self.sets.is_empty(), missing) {
                (true, false) => self.run::<false, false, 8>(codes, live, walk),
                (true, true) => self.run::<true, false, 6>(codes, live, walk),
                (false, _) => self.run::<true, true, 4>(codes, live, walk),
            }
        }
    }

    /// # Safety
    ///
    /// The first `live` walks must be at nodes, and have a code for every feature and a place in
    /// `walk.leaves`.
    #[inline(never)]
    unsafe fn run<const MISSING: bool, const SETS: bool, const STEPS: usize>(
        &self,
        codes: &[u8],
        mut live: usize,
        walk: &mut WalkScratch,
    ) {
        let (nodes, sets) = (&self.nodes[..], &self.sets[..]);
        let (queue, leaves) = (&mut walk.queue[..], &mut walk.leaves[..]);
        while live > 0 {
            let last = queue[live - 1];
            queue[live..live + GROUP].fill(last);
            let mut unfinished = 0;
            for first in (0..live).step_by(GROUP) {
                let group: [WalkState; GROUP] =
                    *queue[first..].first_chunk().expect("it is padded");
                let mut at = group.map(|state| state.node);
                let rows = group.map(|state| codes.as_ptr().wrapping_add(state.start as usize));
                for _ in 0..STEPS {
                    for (at, row) in at.iter_mut().zip(rows) {
                        // SAFETY: `at` is a walk's node or a child, and the row has the feature.
                        let (node, code) = unsafe {
                            let node = nodes.get_unchecked(*at as usize);
                            // Two narrow loads are less work than taking a wide one apart.
                            let node = Node {
                                word: node.word,
                                link: (&raw const node.link).read_volatile(),
                            };
                            (node, *row.add(node.feature()))
                        };
                        let mut other = *at;
                        if SETS {
                            let set = select_unpredictable(node.is_set(), node.link, 0);
                            let (right, left) = &sets[set as usize];
                            let child = left + u32::from(right.contains(code));
                            other = select_unpredictable(node.is_set(), child, other);
                        }
                        *at = select_unpredictable(
                            node.is_ordered(),
                            node.child::<MISSING>(code),
                            other,
                        );
                    }
                }
                for (state, node) in group.into_iter().zip(at).take(live - first) {
                    // SAFETY: `node` is as above, ids are below the count, and `unfinished < live`.
                    let reached = unsafe {
                        let reached = *nodes.get_unchecked(node as usize);
                        *leaves.get_unchecked_mut(state.id as usize) = reached;
                        *queue.get_unchecked_mut(unfinished) = WalkState { node, ..state };
                        reached
                    };
                    unfinished += usize::from(!reached.is_leaf());
                }
            }
            live = unfinished;
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct WalkState {
    node: u32,
    /// Where its row's codes start.
    start: u32,
    id: u32,
}

/// Scratch space for walks.
#[derive(Clone, Debug, Default)]
pub(crate) struct WalkScratch {
    queue: Vec<WalkState>,
    leaves: Vec<Node>,
    pub(crate) row_sets: RowSetScratch,
}
