//! Adds a node's rows to a histogram.
//!
//! Rows are added in blocks. A block's codes are first copied, strip by strip. Each strip then stays
//! in the level 1 cache while the block is added to it, and the next block is prefetched meanwhile.

use fearless_simd::{prelude::*, u64x4};

use super::histogram::{Histogram, Line};
use super::matrix::{CodeMatrix, LANES, Strip};
use crate::kernels::{prefetch, simd};
use crate::tree::SparseCodes;

/// A block has at most this many rows, and its codes stay in the level 2 cache.
const BLOCK_ROWS: usize = 512;
const BLOCK_BYTES: usize = 1 << 17;
/// One row is prefetched for each run of this many that are added. A CPU drops a burst of prefetches.
const RUN_ROWS: usize = 4;
/// A matrix with fewer bytes of codes is in the cache anyway.
const MIN_PREFETCHED_BYTES: usize = 1 << 20;
/// A sparse row of up to this many entries is copied to a list, which takes no loop of its own.
const ENTRY_GROUP: usize = 4;
/// The most entries that are listed before they are added.
const MAX_LISTED: usize = 1024;

/// A row's codes in one strip.
type Codes = [u8; LANES];

/// Some rows of one shard.
#[derive(Clone, Copy, Default)]
pub(super) struct Block<'a> {
    /// The shard's first row in the matrix, from which `rows` and `cells` are counted.
    pub(super) first: usize,
    pub(super) rows: &'a [u32],
    pub(super) cells: &'a [u64],
}

#[derive(Default)]
pub(super) struct HistogramBuilder {
    pub(super) histogram: Histogram,
    /// A block's cells, and its codes in one group's dense strips.
    cells: Vec<u64>,
    codes: Vec<Codes>,
    /// Sparse entries, and the cell of each one's row.
    entries: Vec<u32>,
    entry_cells: Vec<u64>,
}

impl HistogramBuilder {
    /// Makes `histogram` that of these rows, but for the default codes of sparse features.
    pub(super) fn build<'a>(
        &mut self,
        matrix: &CodeMatrix,
        shards: impl Iterator<Item = Block<'a>>,
    ) {
        self.histogram.clear(matrix);
        let stride: usize = matrix.groups.iter().map(|group| group.layout.stride).sum();
        let size = (BLOCK_BYTES / stride.max(1)).clamp(128, BLOCK_ROWS);
        let prefetches = stride * matrix.groups[0].rows >= MIN_PREFETCHED_BYTES;
        let split =
            |shard: Block<'a>| shard.rows.chunks(size).map(move |rows| Block { rows, ..shard });
        let mut blocks = shards.flat_map(split).peekable();
        while let Some(block) = blocks.next() {
            let next = blocks.peek().filter(|_| prefetches).copied().unwrap_or_default();
            self.cells.clear();
            self.cells.extend(block.rows.iter().map(|&row| block.cells[row as usize]));
            for strips in matrix.strips.chunk_by(|a, b| a.group == b.group) {
                let (index, dense) =
                    (strips[0].group, strips.partition_point(|strip| strip.is_dense));
                let group = &matrix.groups[index];
                self.add_dense(
                    &strips[..dense],
                    (group.row_major(0), group.layout.stride),
                    block,
                    next,
                );
                if let Some(sparse) = &group.sparse {
                    self.add_sparse(sparse, &matrix.sparse_cells[index], block);
                }
            }
        }
    }

    /// Adds a block to the dense strips of a group, whose rows of `codes` are `stride` bytes long.
    fn add_dense(
        &mut self,
        strips: &[Strip],
        (codes, stride): (&[u8], usize),
        block: Block<'_>,
        next: Block<'_>,
    ) {
        // An odd number of cache lines between the strips' copies spreads them over the cache's sets.
        let (len, spacing) = (block.rows.len(), block.rows.len().next_multiple_of(16) + 8);
        self.codes.resize(self.codes.len().max(spacing * strips.len()), [0; LANES]);
        let own = &codes[block.first * stride..];
        for (at, copies) in self.codes[..spacing * strips.len()].chunks_mut(4 * spacing).enumerate()
        {
            COPY_STRIPS[copies.len() / spacing - 1](
                (&own[4 * LANES * at..], stride),
                block.rows,
                copies,
            );
        }
        for (at, (strip, copy)) in strips.iter().zip(self.codes.chunks(spacing)).enumerate() {
            // The strips of one cache line each prefetch a share of the next rows.
            let sharing = (strips.len() - at / 8 * 8).min(8);
            let [from, to] = [at % 8, at % 8 + 1].map(|part| next.rows.len() * part / sharing);
            let codes = (&codes[next.first * stride + LANES * at..], stride);
            let ahead = Prefetcher { codes, cells: next.cells, rows: next.rows[from..to].iter() };
            let lines = &mut self.histogram.lines_mut()[strip.first_line..];
            let Some(lines) = lines.first_chunk_mut() else { continue };
            match strip.lines {
                ..=3 => add_flags(lines, strip.lanes, &copy[..len], &self.cells),
                _ => ADD_STRIP[strip.lanes - 1](lines, &copy[..len], &self.cells, ahead),
            }
        }
    }

    /// Adds a block's sparse entries. `first_cells` has each feature's first cell in the histogram.
    fn add_sparse(&mut self, sparse: &SparseCodes, first_cells: &[usize], block: Block<'_>) {
        let all = self.histogram.lines_mut().as_flattened_mut();
        let mut add = |entry: u32, cell: u64| {
            let sum = &mut all[first_cells[entry as usize >> 8] + LANES * (entry as usize & 255)];
            *sum = sum.wrapping_add(cell);
        };
        self.entries.resize(MAX_LISTED + ENTRY_GROUP, 0);
        self.entry_cells.resize(MAX_LISTED + ENTRY_GROUP, 0);
        let (entries, cells, mut listed) = (&mut self.entries[..], &mut self.entry_cells[..], 0);
        let starts = &sparse.row_starts[block.first..];
        for (at, (&row, &cell)) in block.rows.iter().zip(&self.cells).enumerate() {
            let later = block.rows.get(at + 12).unwrap_or(&row);
            prefetch(&sparse.entries, starts[*later as usize]);
            let (start, end) = (starts[row as usize], starts[row as usize + 1]);
            match sparse.entries[start..].first_chunk::<ENTRY_GROUP>() {
                Some(own) if end - start <= own.len() => {
                    entries[listed..][..own.len()].copy_from_slice(own);
                    cells[listed..][..own.len()].fill(cell);
                    listed += end - start;
                }
                _ => sparse.entries[start..end].iter().for_each(|&entry| add(entry, cell)),
            }
            if listed > MAX_LISTED || at + 1 == block.rows.len() {
                entries[..listed].iter().zip(&*cells).for_each(|(&entry, &cell)| add(entry, cell));
                listed = 0;
            }
        }
    }
}

/// The rows whose codes and cells are still to be prefetched.
struct Prefetcher<'a> {
    codes: (&'a [u8], usize),
    cells: &'a [u64],
    rows: std::slice::Iter<'a, u32>,
}

impl Prefetcher<'_> {
    #[inline(always)]
    fn advance(&mut self) {
        if let Some(&row) = self.rows.next() {
            prefetch(self.codes.0, row as usize * self.codes.1);
            prefetch(self.cells, row as usize);
        }
    }
}

type CopyStrips = fn((&[u8], usize), &[u32], &mut [Codes]);
type AddStrip = fn(&mut [Line; 256], &[Codes], &[u64], Prefetcher<'_>);

/// By the number of strips, and by the number of lanes in use.
const COPY_STRIPS: [CopyStrips; 4] =
    [copy_strips::<1>, copy_strips::<2>, copy_strips::<3>, copy_strips::<4>];
const ADD_STRIP: [AddStrip; LANES] = [
    add_strip::<1>,
    add_strip::<2>,
    add_strip::<3>,
    add_strip::<4>,
    add_strip::<5>,
    add_strip::<6>,
    add_strip::<7>,
    add_strip::<8>,
];

/// Copies the rows' first `STRIPS` strips of codes to equal parts of `out`.
fn copy_strips<const STRIPS: usize>(
    (codes, stride): (&[u8], usize),
    rows: &[u32],
    out: &mut [Codes],
) {
    let mut parts = out.chunks_mut(out.len() / STRIPS).map(|part| &mut part[..rows.len()]);
    let mut parts: [_; STRIPS] = std::array::from_fn(|_| parts.next().unwrap_or_default());
    for (at, &row) in rows.iter().enumerate() {
        let own = codes[row as usize * stride..][..STRIPS * LANES].as_chunks().0;
        parts.iter_mut().zip(own).for_each(|(part, codes)| part[at] = *codes);
    }
}

fn add_strip<const USED: usize>(
    lines: &mut [Line; 256],
    codes: &[Codes],
    cells: &[u64],
    mut ahead: Prefetcher<'_>,
) {
    let mut add = |codes: &[Codes], cells: &[u64]| {
        for (codes, &cell) in codes.iter().zip(cells) {
            for (lane, &code) in codes[..USED].iter().enumerate() {
                let sum = &mut lines[usize::from(code)][lane];
                *sum = sum.wrapping_add(cell);
            }
        }
    };
    let ((codes, last_codes), (cells, last_cells)) =
        (codes.as_chunks::<RUN_ROWS>(), cells.as_chunks::<RUN_ROWS>());
    for (codes, cells) in codes.iter().zip(cells) {
        ahead.advance();
        add(codes, cells);
    }
    add(last_codes, last_cells);
}

/// [`add_strip`] for features of at most two bins, whose sums can stay in vector registers.
fn add_flags(lines: &mut [Line; 256], lanes: usize, codes: &[Codes], cells: &[u64]) {
    let used = 0x0101_0101_0101_0101u64 >> (8 * (LANES - lanes));
    let words = || codes.iter().map(|codes| u64::from_le_bytes(*codes));
    simd!(simd => {
        // The stored codes 1 and 2 each have one bit, and the missing code has none.
        let known = words().fold(used, |known, word| known & (word | word >> 1));
        let total = cells.iter().fold(0u64, |total, &cell| total.wrapping_add(cell));
        let (zero, mut sums) = (u64x4::splat(simd, 0), [[0; LANES]; 3]);
        for code in if known == used { 2..3 } else { 1..3 } {
            let low_bits = u64x4::from_fn(simd, |lane| (code as u64) << (8 * lane));
            let (high_bits, mut low, mut high) = (low_bits << 32, zero, zero);
            for (word, &cell) in words().zip(cells) {
                let cell = u64x4::splat(simd, cell);
                low += (low_bits & word).simd_eq(low_bits).select(cell, zero);
                high += (high_bits & word).simd_eq(high_bits).select(cell, zero);
            }
            low.store_slice(&mut sums[code][..4]);
            high.store_slice(&mut sums[code][4..]);
        }
        let rest = std::array::from_fn(|lane| total.wrapping_sub(sums[1][lane]).wrapping_sub(sums[2][lane]));
        sums[usize::from(known == used)] = rest;
        for (line, sums) in lines.iter_mut().zip(sums) {
            line[..lanes].iter_mut().zip(sums).for_each(|(cell, sum)| *cell = cell.wrapping_add(sum));
        }
    });
}
