//! A tree's node in eight bytes.

use crate::forest::bins::MISSING_CODE;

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

/// From the lowest bit up: a link (32 bits), a cut (8), a kind (2) and a feature (22).
///
/// An ordered split links to its left child, and the right one follows it. Its kind, 0 or 1, is
/// added to the code and to the cut, which wraps the missing code round to the left. A split on
/// categories links to its set, and a leaf to its content.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Node(u64);

impl Node {
    const LEAF: u64 = 2;
    const SET: u64 = 3;

    fn new(feature: u32, kind: u64, cut: u8, link: u32) -> Self {
        Self(u64::from(feature) << 42 | kind << 40 | u64::from(cut) << 32 | u64::from(link))
    }

    pub(super) fn ordered(feature: u32, cut: u8, missing_left: bool, left: u32) -> Self {
        Self::new(feature, missing_left.into(), cut + u8::from(missing_left), left)
    }

    pub(super) fn categorical(feature: u32, set: u32) -> Self {
        Self::new(feature, Self::SET, 0, set)
    }

    /// Its feature is 0, so that a walk may read a code for it without asking what it is.
    pub(super) fn leaf(content: u32) -> Self {
        Self::new(0, Self::LEAF, 0, content)
    }

    #[inline(always)]
    pub(crate) fn feature(self) -> usize {
        (self.0 >> 42) as usize
    }

    #[inline(always)]
    pub(super) fn link(self) -> u32 {
        self.0 as u32
    }

    #[inline(always)]
    pub(super) fn is_ordered(self) -> bool {
        self.0 >> 41 & 1 == 0
    }

    #[inline(always)]
    pub(crate) fn is_leaf(self) -> bool {
        self.0 >> 40 & 3 == Self::LEAF
    }

    #[inline(always)]
    pub(super) fn is_categorical(self) -> bool {
        self.0 >> 40 & 3 == Self::SET
    }

    /// The child of an ordered split.
    #[inline(always)]
    pub(super) fn child(self, code: u8) -> u32 {
        let right = code.wrapping_add((self.0 >> 40) as u8 & 1) > (self.0 >> 32) as u8;
        self.link().wrapping_add(right.into())
    }

    /// The cut of an ordered split, and whether missing values go left.
    pub(super) fn cut(self) -> (u8, bool) {
        let turn = (self.0 >> 40) as u8 & 1;
        ((self.0 >> 32) as u8 - turn, turn == 1)
    }

    pub(super) fn with_link(self, link: u32) -> Self {
        Self(self.0 >> 32 << 32 | u64::from(link))
    }

    pub(super) fn with_feature(self, feature: u32) -> Self {
        Self(self.0 << 22 >> 22 | u64::from(feature) << 42)
    }
}
