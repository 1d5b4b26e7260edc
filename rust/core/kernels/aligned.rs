//! A vector of `f32` that is aligned to a cache line.
#![allow(unsafe_code)]

use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicU64;

#[derive(Clone, Copy, Debug)]
#[repr(C, align(64))]
struct Line([f32; 16]);

// SAFETY: sixteen floats fill the 64 bytes with no padding, and any bits are a valid float.
unsafe impl bytemuck::Zeroable for Line {}
// SAFETY: as above.
unsafe impl bytemuck::Pod for Line {}

/// A run of `f32` aligned to 64 bytes, so that a record padded to the SIMD width never straddles
/// more cache lines than it must.
#[derive(Debug, Default)]
pub(crate) struct AlignedVec {
    lines: Vec<Line>,
    len: usize,
}

impl AlignedVec {
    fn with_capacity(len: usize) -> Self {
        let mut lines = Vec::with_capacity(len.div_ceil(16));
        super::pages::prefer_huge(lines.spare_capacity_mut());
        Self { lines, len: 0 }
    }

    pub(crate) fn zeros(len: usize) -> Self {
        let mut zeros = Self::with_capacity(len);
        zeros.reset(len);
        zeros
    }

    pub(crate) fn from_slice(values: &[f32]) -> Self {
        let mut copy = Self::zeros(values.len());
        copy.copy_from_slice(values);
        copy
    }

    /// The bits of each pair of floats, for threads to read and write at once.
    pub(crate) fn as_atomic_pairs(&mut self) -> &[AtomicU64] {
        // SAFETY: the lines are borrowed exclusively and aligned beyond an atomic's need, and any
        // bits are valid both as an integer and as floats.
        unsafe { std::slice::from_raw_parts(self.lines.as_mut_ptr().cast(), 8 * self.lines.len()) }
    }

    /// Makes this `len` zeros, allocating only if it has never been that long.
    pub(crate) fn reset(&mut self, len: usize) {
        self.lines.clear();
        self.lines.resize(len.div_ceil(16), Line([0.0; 16]));
        self.len = len;
    }
}

impl Clone for AlignedVec {
    fn clone(&self) -> Self {
        let mut copy = Self::with_capacity(self.len);
        copy.clone_from(self);
        copy
    }

    fn clone_from(&mut self, source: &Self) {
        self.lines.clone_from(&source.lines);
        self.len = source.len;
    }
}

impl Deref for AlignedVec {
    type Target = [f32];

    #[inline(always)]
    fn deref(&self) -> &[f32] {
        &bytemuck::cast_slice(&self.lines)[..self.len]
    }
}

impl DerefMut for AlignedVec {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut bytemuck::cast_slice_mut(&mut self.lines)[..self.len]
    }
}
