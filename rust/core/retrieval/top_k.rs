//! Exact top-N search by inner product, in memory that doesn't grow with the queries.
//!
//! A query `(x, gain, base)` gives item `j` the *screen* `max(floor, x . v_j) + gain offset_j + base`,
//! which bounds its score from above. Items are stored in tiles, the most promising first. A query
//! skips a tile when `|x| max |v| + gain max offset + base` can't reach its N-th best score so far;
//! the others share one matrix product, and only items whose screen reaches it are scored.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use fearless_simd::{Simd, f32x8, prelude::*};
use rayon::prelude::*;

use crate::kernels::{Matrix, View, multiply, simd};
use crate::limits::check_memory;
use crate::linalg::dot;
use crate::{Control, Result};

const TILE_ITEMS: usize = 128;
const BLOCK_QUERIES: usize = 96;
/// Covers the rounding by which a bound might fall short, as a share of its size.
const SLACK: f32 = 1e-4;

/// A way to score items for queries.
pub(crate) trait Space: Sync {
    /// The least that an inner product counts for.
    const FLOOR: f32 = f32::NEG_INFINITY;

    fn width(&self) -> usize;
    /// Writes an item's vector, and returns its offset.
    fn item(&self, item: usize, vector: &mut [f32]) -> f32;
    /// Writes a query's vector, and returns its gain, which is at least 0, and its base.
    fn query(&self, query: usize, vector: &mut [f32]) -> (f32, f32);
    /// The score, which is at most `screen`; or `None` to leave the item out.
    fn score(&self, query: usize, item: usize, screen: f32) -> Option<f32>;
}

/// For each query, its best items by falling score. Equal scores come in the order of the codes.
#[derive(Debug, Default)]
pub struct TopLists {
    /// How many items each query has.
    pub lengths: Vec<u32>,
    /// Their codes, query after query.
    pub items: Vec<u32>,
    /// Their scores.
    pub scores: Vec<f64>,
}

struct Tile {
    items: Vec<u32>,
    /// A column for each item.
    vectors: Matrix,
    /// Padded with zeros to `TILE_ITEMS`.
    offsets: Vec<f32>,
    longest: f32,
    highest: f32,
}

pub(crate) struct Index {
    tiles: Vec<Tile>,
}

/// The greater of two is the worse, so a heap of them has the worst on top.
#[derive(Clone, Copy, PartialEq)]
struct Hit {
    score: f32,
    item: u32,
}

impl Eq for Hit {}

impl Ord for Hit {
    fn cmp(&self, other: &Self) -> Ordering {
        other.score.total_cmp(&self.score).then(self.item.cmp(&other.item))
    }
}

impl PartialOrd for Hit {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// One query's search.
struct Seeker {
    query: usize,
    length: f32,
    gain: f32,
    base: f32,
    best: BinaryHeap<Hit>,
    /// A screen below this can't make the list.
    bar: f32,
}

impl Index {
    /// Indexes `items` for queries whose vectors are about `reach` times as long as their gains.
    pub(crate) fn new(space: &impl Space, items: &[u32], reach: f32) -> Result<Self> {
        let width = space.width();
        check_memory("the index of items", 5.0 * items.len() as f64 * (width + 4) as f64)?;
        let measure = |vector: &mut Vec<f32>, &item: &u32| {
            let offset = space.item(item as usize, vector);
            Hit { score: offset + reach * dot(vector, vector).sqrt(), item }
        };
        let mut order: Vec<_> = items.par_iter().map_init(|| vec![0.0; width], measure).collect();
        order.par_sort_unstable();
        let tile = |hits: &[Hit]| {
            let (mut vectors, mut offsets) = (vec![0.0; hits.len() * width], vec![0.0; TILE_ITEMS]);
            let (mut longest, mut highest) = (0.0f32, f32::MIN);
            for (at, hit) in hits.iter().enumerate() {
                let vector = &mut vectors[at * width..][..width];
                offsets[at] = space.item(hit.item as usize, vector);
                (longest, highest) =
                    (longest.max(dot(vector, vector).sqrt()), highest.max(offsets[at]));
            }
            let vectors =
                Matrix::from_view(View::new(&vectors, hits.len(), width, width).transposed());
            Tile {
                items: hits.iter().map(|hit| hit.item).collect(),
                vectors,
                offsets,
                longest,
                highest,
            }
        };
        Ok(Self { tiles: order.par_chunks(TILE_ITEMS).map(tile).collect() })
    }

    /// The `n` best items for each of `queries`. `None` gets an empty list.
    pub(crate) fn search(
        &self,
        space: &impl Space,
        queries: &[Option<usize>],
        n: usize,
        control: &Control<'_>,
    ) -> Result<TopLists> {
        let n = n.min(self.tiles.iter().map(|tile| tile.items.len()).sum());
        check_memory("the lists", 40.0 * queries.len() as f64 * n as f64)?;
        let block = |queries| self.search_block(space, queries, n, control);
        let blocks: Vec<_> = queries.par_chunks(BLOCK_QUERIES).map(block).collect::<Result<_>>()?;
        let mut lists = TopLists::default();
        for hits in blocks.into_iter().flatten() {
            lists.lengths.push(hits.len() as u32);
            lists.items.extend(hits.iter().map(|hit| hit.item));
            lists.scores.extend(hits.iter().map(|hit| f64::from(hit.score)));
        }
        Ok(lists)
    }

    fn search_block<P: Space>(
        &self,
        space: &P,
        queries: &[Option<usize>],
        n: usize,
        control: &Control<'_>,
    ) -> Result<Vec<Vec<Hit>>> {
        let width = space.width();
        let mut vectors = vec![0.0; queries.len() * width];
        let start = |(&query, vector): (&Option<usize>, &mut [f32])| {
            let (gain, base) = query.map_or((0.0, 0.0), |query| space.query(query, vector));
            let bar = if query.is_some() { f32::NEG_INFINITY } else { f32::INFINITY };
            let (query, length) = (query.unwrap_or(0), dot(vector, vector).sqrt());
            Seeker { query, length, gain, base, best: BinaryHeap::with_capacity(n), bar }
        };
        let mut seekers: Vec<_> =
            queries.iter().zip(vectors.chunks_exact_mut(width)).map(start).collect();
        let (mut active, mut gathered, mut passed) = (Vec::new(), Vec::new(), Vec::new());
        let mut screens = vec![0.0; queries.len() * TILE_ITEMS];
        for (number, tile) in self.tiles.iter().enumerate() {
            if number % 16 == 0 {
                control.check()?;
            }
            active.clear();
            gathered.clear();
            for (at, seeker) in seekers.iter().enumerate() {
                let reach = (1.0 + SLACK) * seeker.length * tile.longest;
                if reach + seeker.gain * tile.highest + seeker.base >= seeker.bar {
                    active.push(at);
                    gathered.extend_from_slice(&vectors[at * width..][..width]);
                }
            }
            multiply(
                View::new(&gathered, active.len(), width, width),
                &tile.vectors,
                &mut screens,
                TILE_ITEMS,
            );
            for (&at, screens) in active.iter().zip(screens.chunks_exact_mut(TILE_ITEMS)) {
                let seeker = &mut seekers[at];
                sift(screens, &tile.offsets, P::FLOOR, seeker, &mut passed);
                for &column in passed.iter().take_while(|&&column| column < tile.items.len()) {
                    seeker.offer(space, tile.items[column], screens[column], n);
                }
            }
        }
        Ok(seekers.into_iter().map(|seeker| seeker.best.into_sorted_vec()).collect())
    }
}

/// Turns inner products into screens, and lists the columns that reach the bar.
fn sift(
    screens: &mut [f32],
    offsets: &[f32],
    floor: f32,
    seeker: &Seeker,
    passed: &mut Vec<usize>,
) {
    #[inline(always)]
    fn kernel<S: Simd>(
        simd: S,
        screens: &mut [f32],
        offsets: &[f32],
        floor: f32,
        seeker: &Seeker,
        passed: &mut Vec<usize>,
    ) {
        for (at, (screens, offsets)) in
            screens.chunks_exact_mut(8).zip(offsets.chunks_exact(8)).enumerate()
        {
            let product = f32x8::from_slice(simd, screens).max(floor);
            let screen = product + f32x8::from_slice(simd, offsets) * seeker.gain + seeker.base;
            screen.store_slice(screens);
            let mut bits = screen.simd_ge(seeker.bar).to_bitmask();
            while bits != 0 {
                passed.push(8 * at + bits.trailing_zeros() as usize);
                bits &= bits - 1;
            }
        }
    }
    passed.clear();
    simd!(simd => kernel(simd, screens, offsets, floor, seeker, passed));
}

impl Seeker {
    fn offer(&mut self, space: &impl Space, item: u32, screen: f32, n: usize) {
        let score = (screen >= self.bar).then(|| space.score(self.query, item as usize, screen));
        let Some(hit) = score.flatten().map(|score| Hit { score, item }) else { return };
        if self.best.len() < n {
            self.best.push(hit);
        } else if let Some(mut worst) = self.best.peek_mut().filter(|worst| hit < **worst) {
            *worst = hit;
        }
        if let Some(worst) = self.best.peek().filter(|_| self.best.len() == n) {
            self.bar = worst.score - SLACK * worst.score.abs();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::Table;

    /// Items of very different lengths, so that most tiles are skipped.
    struct Random(Table, Table);

    impl Space for Random {
        const FLOOR: f32 = 0.0;

        fn width(&self) -> usize {
            self.0.width()
        }

        fn item(&self, item: usize, vector: &mut [f32]) -> f32 {
            vector
                .iter_mut()
                .zip(self.1.row(item))
                .for_each(|(to, v)| *to = v / (1 + item % 37) as f32);
            (item % 11) as f32 / 11.0
        }

        fn query(&self, query: usize, vector: &mut [f32]) -> (f32, f32) {
            vector.copy_from_slice(self.0.row(query));
            ((query % 3) as f32, 0.5)
        }

        fn score(&self, query: usize, item: usize, screen: f32) -> Option<f32> {
            (!(query + item).is_multiple_of(5)).then(|| screen * (1.0 - (item % 4) as f32 / 8.0))
        }
    }

    #[test]
    fn agrees_with_scoring_every_item() {
        let space = Random(
            Table::random(&[1.0; 100], 5, 5, 1.0, 1),
            Table::random(&[1.0; 700], 5, 5, 1.0, 2),
        );
        let index = Index::new(&space, &(0..700).collect::<Vec<_>>(), 1.0).unwrap();
        let queries: Vec<_> = (0..100).map(Some).chain([None]).collect();
        for n in [1, 10, 1000] {
            let lists = index.search(&space, &queries, n, &Control::default()).unwrap();
            let (mut expected, mut x, mut v) = (Vec::new(), [0.0; 5], [0.0; 5]);
            for query in 0..100 {
                let (gain, base) = space.query(query, &mut x);
                let score = |item| {
                    let offset = space.item(item, &mut v);
                    space.score(query, item, dot(&x, &v).max(0.0) + gain * offset + base)
                };
                let mut scores: Vec<_> = (0..700).filter_map(score).collect();
                scores.sort_by(|a, b| b.total_cmp(a));
                expected.extend(scores.into_iter().take(n));
            }
            assert_eq!((lists.scores.len(), lists.lengths[100]), (expected.len(), 0));
            assert!(
                lists.scores.iter().zip(expected).all(|(&a, b)| (a - f64::from(b)).abs() < 1e-5)
            );
        }
    }
}
