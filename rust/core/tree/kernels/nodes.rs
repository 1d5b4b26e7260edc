//! Trees' nodes, in eight bytes each, and many walks down them at once.
//!
//! One walk is a chain of dependent loads and unpredictable turns. So several go down side by
//! side, without a branch, for a few steps; those that have not reached a leaf then queue again.
#![allow(unsafe_code)]

use std::hint::select_unpredictable;

pub(crate) const MISSING_CODE: u8 = 255;
/// Features that a node can name.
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

/// Which codes go to the right child.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Test {
    /// Those above `cut`, and the missing code unless `missing_left`.
    Above {
        cut: u8,
        missing_left: bool,
    },
    Among(CodeSet),
}

impl Test {
    /// Parts the missing code from all the others.
    pub(crate) const IS_MISSING: Self = Self::Above { cut: MISSING_CODE - 1, missing_left: false };
}

/// `word` is, from the lowest bit up, a cut (8 bits), a kind (2) and a feature (22).
///
/// An ordered split links to its left child, and the right one follows it. A split on categories
/// links to its set, and a leaf to its content.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Node {
    word: u32,
    link: u32,
}

/// Walks that go side by side.
const ABREAST: usize = 8;

const MISSING_LEFT: u32 = 1 << 8;
const LEAF: u32 = 2 << 8;
const SET: u32 = 3 << 8;

impl Node {
    /// Its feature is 0, so that a walk may read a code for it without asking what it is.
    fn leaf(content: u32) -> Self {
        Self { word: LEAF, link: content }
    }

    #[inline(always)]
    pub(crate) fn feature(self) -> usize {
        self.word as usize >> 10
    }

    /// What a leaf holds.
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
        let turn = if MISSING { (self.word >> 8) as u8 & 1 } else { 0 };
        self.link
            .wrapping_add((code.wrapping_add(turn) > (self.word as u8).wrapping_add(turn)).into())
    }
}

/// The nodes of some trees. Every child is among them, and every feature is at most `highest`.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Nodes {
    nodes: Vec<Node>,
    /// The codes that go right, and the left child.
    sets: Vec<(CodeSet, u32)>,
    highest: u32,
}

impl Nodes {
    pub(crate) fn as_slice(&self) -> &[Node] {
        &self.nodes
    }

    pub(crate) fn bytes(&self) -> usize {
        size_of_val(&self.nodes[..]) + size_of_val(&self.sets[..])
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
    pub(crate) fn split(&mut self, node: u32, feature: u32, test: &Test) -> u32 {
        assert!((feature as usize) < MAX_FEATURES);
        self.highest = self.highest.max(feature);
        let left = self.add::<2>();
        let (kind, link) = match *test {
            Test::Above { cut, missing_left } => {
                (u32::from(cut) | (u32::from(missing_left) * MISSING_LEFT), left)
            }
            Test::Among(right) => {
                self.sets.push((right, left));
                (SET, self.sets.len() as u32 - 1)
            }
        };
        self.nodes[node as usize] = Node { word: feature << 10 | kind, link };
        left
    }

    /// A split's test and its left child; none for a leaf.
    pub(crate) fn test(&self, node: Node) -> Option<(Test, u32)> {
        if node.is_ordered() {
            let (cut, missing_left) = (node.word as u8, node.word & MISSING_LEFT != 0);
            return Some((Test::Above { cut, missing_left }, node.link));
        }
        let set = node.is_set().then(|| self.sets[node.link as usize]);
        set.map(|(right, left)| (Test::Among(right), left))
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

    /// Puts `other` after these nodes, with new contents for its leaves.
    pub(crate) fn append(&mut self, other: &Self, content: impl Fn(u32) -> u32) {
        assert!(self.nodes.len() + other.nodes.len() <= u32::MAX as usize);
        let (nodes, sets) = (self.nodes.len() as u32, self.sets.len() as u32);
        self.nodes.extend(other.nodes.iter().map(|&node| {
            let link = node.link.wrapping_add(select_unpredictable(node.is_ordered(), nodes, sets));
            Node { link: select_unpredictable(node.is_leaf(), content(node.link), link), ..node }
        }));
        self.sets.extend(other.sets.iter().map(|&(right, left)| (right, left + nodes)));
        self.highest = self.highest.max(other.highest);
    }

    /// Renames every split's feature.
    pub(crate) fn remap(&mut self, feature: impl Fn(u32) -> u32) {
        // If `feature` panics, the bound must still hold.
        self.highest = MAX_FEATURES as u32;
        let mut highest = 0;
        for node in self.nodes.iter_mut().filter(|node| !node.is_leaf()) {
            let renamed = feature(node.feature() as u32);
            assert!((renamed as usize) < MAX_FEATURES);
            (node.word, highest) = (renamed << 10 | node.word & 1023, highest.max(renamed));
        }
        self.highest = highest;
    }

    /// The leaf that each row reaches from each root, root by root. Row `i`'s codes start at
    /// `codes[starts[i]]`; unless `missing`, none of them is the missing code.
    pub(crate) fn leaves<'a>(
        &self,
        roots: &[u32],
        (codes, missing): (&[u8], bool),
        starts: &[u32],
        walk: &'a mut Walk,
    ) -> &'a [Node] {
        // With no features every tree is one leaf, and a walk still reads a code.
        let codes = if codes.is_empty() { &[0] } else { codes };
        let last = starts.iter().fold(0, |last, &start| start.max(last));
        assert!(u64::from(last) + u64::from(self.highest) < codes.len() as u64);
        assert!(roots.iter().all(|&root| (root as usize) < self.nodes.len()));
        let count = roots.len() * starts.len();
        assert!(count < u32::MAX as usize);
        walk.queue.clear();
        for &node in roots {
            let ids = starts.iter().zip(walk.queue.len() as u32..);
            walk.queue.extend(ids.map(|(&start, id)| Walker { node, start, id }));
        }
        walk.queue.extend([Walker::default(); ABREAST]);
        walk.leaves.resize(count.max(walk.leaves.len()), Node::leaf(0));
        // SAFETY: the roots and the starts were just checked.
        unsafe {
            match (self.sets.is_empty(), missing) {
                (true, false) => self.run::<false, false, 8>(codes, count, walk),
                (true, true) => self.run::<true, false, 6>(codes, count, walk),
                (false, _) => self.run::<true, true, 4>(codes, count, walk),
            }
        }
        &walk.leaves[..count]
    }

    /// # Safety
    ///
    /// The first `live` walkers must be at nodes, and have a code for every feature and a place
    /// in `walk.leaves`.
    #[inline(never)]
    unsafe fn run<const MISSING: bool, const SETS: bool, const STEPS: usize>(
        &self,
        codes: &[u8],
        mut live: usize,
        walk: &mut Walk,
    ) {
        let (nodes, sets) = (&self.nodes[..], &self.sets[..]);
        let (queue, leaves) = (&mut walk.queue[..], &mut walk.leaves[..]);
        while live > 0 {
            let last = queue[live - 1];
            queue[live..live + ABREAST].fill(last);
            let mut kept = 0;
            for first in (0..live).step_by(ABREAST) {
                let group: [Walker; ABREAST] = *queue[first..].first_chunk().expect("it is padded");
                let mut at = group.map(|walker| walker.node);
                let rows = group.map(|walker| codes.as_ptr().wrapping_add(walker.start as usize));
                for _ in 0..STEPS {
                    for (at, row) in at.iter_mut().zip(rows) {
                        // SAFETY: `at` is a walker's node or a child, and the row has the feature.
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
                for (walker, node) in group.into_iter().zip(at).take(live - first) {
                    // SAFETY: `node` is as above, ids are below the count, and `kept < live`.
                    let reached = unsafe {
                        let reached = *nodes.get_unchecked(node as usize);
                        *leaves.get_unchecked_mut(walker.id as usize) = reached;
                        *queue.get_unchecked_mut(kept) = Walker { node, ..walker };
                        reached
                    };
                    kept += usize::from(!reached.is_leaf());
                }
            }
            live = kept;
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Walker {
    node: u32,
    /// Where its row's codes start.
    start: u32,
    id: u32,
}

/// Scratch space for walks.
#[derive(Clone, Debug, Default)]
pub(crate) struct Walk {
    queue: Vec<Walker>,
    leaves: Vec<Node>,
}
