//! Compact storage for training rows, and a loader that shuffles them each epoch.
//!
//! The rows are stored in their original order, in memory or on disk, in *segments* of about 16 kB.
//! An epoch reads them in *groups*. A group takes one random segment from each region of the data,
//! and its rows are shuffled in memory. So a file sorted by label trains as well as a shuffled one,
//! and the order doesn't depend on where the rows are stored.

use rand::seq::SliceRandom;
use rand::{Rng as _, RngExt};

use super::layout::Layout;
use super::rows::Rows;
use crate::Result;
use crate::data::{SpillBuffer, span};
use crate::file::{Reader, Writer};
use crate::kernels::prefetch;
use crate::random::{Rng, stream};

const SEGMENT_WORDS: usize = 4096;
const GROUP_SEGMENTS: usize = 128;
/// The 32-bit words of a row's header: length, target and weight. Its ids follow, and then their
/// values if there are any.
const HEADER_WORDS: usize = 3;

/// Rows as a sequence of 32-bit words.
#[derive(Debug, Default)]
pub(super) struct PackedRows {
    pub(super) spill: SpillBuffer,
    pub(super) has_values: bool,
    /// Where each segment ends: in words, and in rows.
    pub(super) word_ends: Vec<usize>,
    pub(super) row_ends: Vec<usize>,
    /// The words of the unfinished segment.
    pending: Vec<u32>,
    rows: usize,
}

impl PackedRows {
    pub(super) fn new(budget: usize, has_values: bool) -> Self {
        Self { spill: SpillBuffer::new(budget), has_values, ..Self::default() }
    }

    pub(super) fn rows(&self) -> usize {
        self.row_ends.last().copied().unwrap_or(0)
    }

    /// The mean size of a row, in words.
    pub(super) fn row_words(&self) -> usize {
        self.word_ends.last().map_or(HEADER_WORDS, |words| words / self.rows())
    }

    #[inline]
    pub(super) fn push(
        &mut self,
        (ids, values): (&[u32], Option<&[f32]>),
        target: f32,
        weight: f32,
    ) -> Result<()> {
        self.pending.extend([ids.len() as u32, target.to_bits(), weight.to_bits()]);
        self.pending.extend_from_slice(ids);
        self.pending.extend_from_slice(bytemuck::cast_slice(values.unwrap_or_default()));
        self.rows += 1;
        if self.pending.len() >= SEGMENT_WORDS { self.flush() } else { Ok(()) }
    }

    /// Finishes the pending segment. Its rows can't be read or counted until then.
    pub(super) fn flush(&mut self) -> Result<()> {
        if !self.pending.is_empty() {
            self.spill.append(bytemuck::cast_slice(&self.pending))?;
            self.word_ends.push(self.spill.len() as usize / 4);
            self.row_ends.push(self.rows);
            self.pending.clear();
        }
        Ok(())
    }

    /// Appends all the rows of `other`.
    pub(super) fn extend_from(&mut self, other: &Self) -> Result<()> {
        let mut rows = Rows::default();
        for segment in 0..other.row_ends.len() {
            other.read(&[segment], &mut rows)?;
            (0..rows.len())
                .try_for_each(|at| self.push(rows.row(at), rows.targets[at], rows.weights[at]))?;
        }
        self.flush()
    }

    pub(super) fn write(&self, writer: &mut Writer) -> Result<()> {
        let mut bytes = vec![0; self.spill.len() as usize];
        self.spill.read(0, &mut bytes)?;
        writer.array("bytes", &bytes);
        let ends =
            self.word_ends.iter().zip(&self.row_ends).flat_map(|(&a, &b)| [a as u64, b as u64]);
        writer.array("ends", &ends.collect::<Vec<u64>>());
        Ok(())
    }

    pub(super) fn read_from(reader: &Reader<'_>, has_values: bool) -> Result<Self> {
        let mut packed = Self::new(usize::MAX, has_values);
        packed.spill.append(&reader.array::<u8>("bytes")?)?;
        let ends: Vec<u64> = reader.array("ends")?;
        (packed.word_ends, packed.row_ends) =
            ends.as_chunks().0.iter().map(|&[a, b]| (a as usize, b as usize)).unzip();
        Ok(packed)
    }

    pub(super) fn rows_in(&self, segments: &[usize]) -> usize {
        segments.iter().map(|&segment| span(&self.row_ends, segment).len()).sum()
    }

    /// Appends a segment's words, and where each of its rows starts among them.
    fn load(&self, segment: usize, words: &mut Vec<u32>, starts: &mut Vec<usize>) -> Result<()> {
        let (range, mut at) = (span(&self.word_ends, segment), words.len());
        words.resize(at + range.len(), 0);
        self.spill.read(4 * range.start as u64, bytemuck::cast_slice_mut(&mut words[at..]))?;
        while at < words.len() {
            starts.push(at);
            at += HEADER_WORDS + (words[at] as usize) * (1 + usize::from(self.has_values));
        }
        Ok(())
    }

    #[inline(always)]
    fn unpack(&self, words: &[u32], out: &mut Rows) {
        let len = words[0] as usize;
        out.targets.push(f32::from_bits(words[1]));
        out.weights.push(f32::from_bits(words[2]));
        out.ids.extend_from_slice(&words[HEADER_WORDS..][..len]);
        if self.has_values {
            out.values.extend_from_slice(bytemuck::cast_slice(&words[HEADER_WORDS + len..][..len]));
        }
        out.ends.push(out.ids.len());
    }

    /// The rows of some segments, in order.
    pub(super) fn read(&self, segments: &[usize], out: &mut Rows) -> Result<()> {
        let (mut words, mut starts) = (Vec::new(), Vec::new());
        segments.iter().try_for_each(|&segment| self.load(segment, &mut words, &mut starts))?;
        out.clear();
        starts.iter().for_each(|&start| self.unpack(&words[start..], out));
        Ok(())
    }
}

/// Randomly replaces categories by their field's fallback id, so that the fallback is trained. Rare
/// categories are replaced most often, since they best resemble unseen ones.
#[derive(Clone, Copy)]
pub(super) struct UnseenMasking<'a> {
    pub(super) layout: &'a Layout,
    /// Each feature's probability of being replaced, in 65,536ths; empty for a sparse model.
    pub(super) probabilities: &'a [u16],
}

impl UnseenMasking<'_> {
    fn apply(&self, ids: &mut [u32], rng: &mut Rng) {
        for four in ids.chunks_mut(4).filter(|_| !self.probabilities.is_empty()) {
            let mut bits = rng.next_u64();
            for id in four {
                if (bits as u16) < self.probabilities[*id as usize] {
                    *id = self.layout.starts[self.layout.field_of(*id)];
                }
                bits >>= 16;
            }
        }
    }
}

/// Yields the rows of some segments, shuffled and masked, for any number of epochs.
pub(super) struct RowLoader<'a> {
    packed: &'a PackedRows,
    segments: &'a [usize],
    masking: UnseenMasking<'a>,
    rng: Rng,
    groups: Vec<Vec<usize>>,
    words: Vec<u32>,
    /// Offsets in `words` of the current group's remaining rows, taken from the end.
    starts: Vec<usize>,
}

impl<'a> RowLoader<'a> {
    pub(super) fn new(
        packed: &'a PackedRows,
        segments: &'a [usize],
        masking: UnseenMasking<'a>,
        seed: u64,
    ) -> Self {
        let rng = stream(seed, 0, 0);
        Self {
            packed,
            segments,
            masking,
            rng,
            groups: Vec::new(),
            words: Vec::new(),
            starts: Vec::new(),
        }
    }

    /// Replaces `out` by the next rows. After an epoch's last row, the next epoch begins.
    pub(super) fn fill(&mut self, rows: usize, out: &mut Rows) -> Result<()> {
        out.clear();
        while out.len() < rows {
            let Some(start) = self.starts.pop() else {
                self.next_group()?;
                continue;
            };
            if let Some(&later) = self.starts.get(self.starts.len().wrapping_sub(8)) {
                prefetch(&self.words, later);
                prefetch(&self.words, later + 15);
            }
            self.packed.unpack(&self.words[start..], out);
        }
        self.masking.apply(&mut out.ids, &mut self.rng);
        Ok(())
    }

    fn next_group(&mut self) -> Result<()> {
        if self.groups.is_empty() {
            let count = self.segments.len().div_ceil(GROUP_SEGMENTS);
            self.groups = vec![Vec::new(); count];
            for part in self.segments.chunks(count) {
                let mut part = part.to_vec();
                part.shuffle(&mut self.rng);
                self.groups.rotate_left(self.rng.random_range(0..count));
                self.groups.iter_mut().zip(part).for_each(|(group, segment)| group.push(segment));
            }
        }
        self.words.clear();
        for segment in self.groups.pop().unwrap_or_default() {
            self.packed.load(segment, &mut self.words, &mut self.starts)?;
        }
        self.starts.shuffle(&mut self.rng);
        Ok(())
    }
}
