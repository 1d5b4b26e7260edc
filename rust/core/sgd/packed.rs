//! Training rows, packed once and then fed to a network in a new order each epoch.
//!
//! The rows lie on a tape in their original order, cut into *segments* of about 16 kB. An epoch
//! reads them in *groups*, each of which takes one random segment from every part of the tape and
//! is shuffled in memory. So a file sorted by label feeds as well as a shuffled one, and the
//! order is the same whether the tape is in memory or on disk.

use rand::seq::SliceRandom;
use rand::{Rng as _, RngExt};

use super::layout::Layout;
use super::rows::Rows;
use crate::Result;
use crate::data::{Tape, span};
use crate::file::{Reader, Writer};
use crate::kernels::prefetch;
use crate::random::{Rng, stream};

const SEGMENT_WORDS: usize = 4096;
const GROUP_SEGMENTS: usize = 128;
/// A row is its length, target and weight, then its ids, and then their values if there are any.
const HEAD: usize = 3;

#[derive(Debug, Default)]
pub(super) struct Packed {
    pub(super) tape: Tape,
    pub(super) has_values: bool,
    /// Where each segment ends: in words, and in rows.
    pub(super) word_ends: Vec<usize>,
    pub(super) row_ends: Vec<usize>,
    open: Vec<u32>,
    rows: usize,
}

impl Packed {
    pub(super) fn new(budget: usize, has_values: bool) -> Self {
        Self { tape: Tape::new(budget), has_values, ..Self::default() }
    }

    pub(super) fn rows(&self) -> usize {
        self.row_ends.last().copied().unwrap_or(0)
    }

    /// The mean size of a row, in words.
    pub(super) fn row_words(&self) -> usize {
        self.word_ends.last().map_or(HEAD, |words| words / self.rows())
    }

    #[inline]
    pub(super) fn push(
        &mut self,
        (ids, values): (&[u32], Option<&[f32]>),
        target: f32,
        weight: f32,
    ) -> Result<()> {
        self.open.extend([ids.len() as u32, target.to_bits(), weight.to_bits()]);
        self.open.extend_from_slice(ids);
        self.open.extend_from_slice(bytemuck::cast_slice(values.unwrap_or_default()));
        self.rows += 1;
        if self.open.len() >= SEGMENT_WORDS { self.close() } else { Ok(()) }
    }

    /// Ends the open segment. Its rows count from then on.
    pub(super) fn close(&mut self) -> Result<()> {
        if !self.open.is_empty() {
            self.tape.append(bytemuck::cast_slice(&self.open))?;
            self.word_ends.push(self.tape.len() as usize / 4);
            self.row_ends.push(self.rows);
            self.open.clear();
        }
        Ok(())
    }

    /// Appends the rows of another.
    pub(super) fn absorb(&mut self, other: &Self) -> Result<()> {
        let mut rows = Rows::default();
        for segment in 0..other.row_ends.len() {
            other.read(&[segment], &mut rows)?;
            (0..rows.len())
                .try_for_each(|at| self.push(rows.row(at), rows.targets[at], rows.weights[at]))?;
        }
        self.close()
    }

    pub(super) fn write(&self, writer: &mut Writer) -> Result<()> {
        let mut bytes = vec![0; self.tape.len() as usize];
        self.tape.read(0, &mut bytes)?;
        writer.array("bytes", &bytes);
        let ends =
            self.word_ends.iter().zip(&self.row_ends).flat_map(|(&a, &b)| [a as u64, b as u64]);
        writer.array("ends", &ends.collect::<Vec<u64>>());
        Ok(())
    }

    pub(super) fn read_from(reader: &Reader<'_>, has_values: bool) -> Result<Self> {
        let mut packed = Self::new(usize::MAX, has_values);
        packed.tape.append(&reader.array::<u8>("bytes")?)?;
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
        self.tape.read(4 * range.start as u64, bytemuck::cast_slice_mut(&mut words[at..]))?;
        while at < words.len() {
            starts.push(at);
            at += HEAD + (words[at] as usize) * (1 + usize::from(self.has_values));
        }
        Ok(())
    }

    #[inline(always)]
    fn unpack(&self, words: &[u32], out: &mut Rows) {
        let len = words[0] as usize;
        out.targets.push(f32::from_bits(words[1]));
        out.weights.push(f32::from_bits(words[2]));
        out.ids.extend_from_slice(&words[HEAD..][..len]);
        if self.has_values {
            out.values.extend_from_slice(bytemuck::cast_slice(&words[HEAD + len..][..len]));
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

/// Trains each field's fallback by putting it in the place of rare categories, which are the ones
/// that resemble the unseen.
#[derive(Clone, Copy)]
pub(super) struct Dropout<'a> {
    pub(super) layout: &'a Layout,
    /// Each feature's chance of being replaced, in 65,536ths; none for a sparse model.
    pub(super) chances: &'a [u16],
}

impl Dropout<'_> {
    fn apply(&self, ids: &mut [u32], rng: &mut Rng) {
        for four in ids.chunks_mut(4).filter(|_| !self.chances.is_empty()) {
            let mut bits = rng.next_u64();
            for id in four {
                if (bits as u16) < self.chances[*id as usize] {
                    *id = self.layout.starts[self.layout.field_of(*id)];
                }
                bits >>= 16;
            }
        }
    }
}

/// The rows of some segments, epoch after epoch.
pub(super) struct Feed<'a> {
    packed: &'a Packed,
    segments: &'a [usize],
    dropout: Dropout<'a>,
    rng: Rng,
    groups: Vec<Vec<usize>>,
    words: Vec<u32>,
    /// The rows of the present group that are yet to come, from the last to the first.
    starts: Vec<usize>,
}

impl<'a> Feed<'a> {
    pub(super) fn new(
        packed: &'a Packed,
        segments: &'a [usize],
        dropout: Dropout<'a>,
        seed: u64,
    ) -> Self {
        let rng = stream(seed, 0, 0);
        Self {
            packed,
            segments,
            dropout,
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
        self.dropout.apply(&mut out.ids, &mut self.rng);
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
