//! Exact top-k search by maximum inner product, in working memory that doesn't grow with the number
//! of queries.
//!
//! A query has a vector `x`, an offset weight `w` and a constant `c`. Item `j` has a vector `v_j`
//! and an offset `o_j`. The score of the pair has the upper bound
//! `max(floor, x . v_j) + w o_j + c`.
//!
//! Items are stored in tiles, those with the highest typical bounds first. By Cauchy-Schwarz, a
//! query can skip a tile when `|x| max |v| + w max o + c` is below its k-th best score so far. The
//! queries that can't skip share one matrix product, and an item is scored exactly only if its
//! bound reaches that threshold.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use fearless_simd::{Simd, f32x8, prelude::*};
use rayon::slice::ParallelSliceMut;

use super::{Request, TopLists};
use crate::kernels::{Matrix, View, multiply, simd};
use crate::limits::check_memory;
use crate::linalg::dot;
use crate::{Result, parallel};

const TILE_ITEMS: usize = 128;
const BLOCK_QUERIES: usize = 96;
/// A relative margin, so that rounding in a bound never prunes an item that belongs in a list.
const MARGIN: f32 = 1e-4;

/// A scoring function with an inner-product upper bound, as in the module's documentation.
pub(crate) trait Scorer: Sync {
    /// The lower clamp on an inner product. It must not be positive.
    const FLOOR: f32 = f32::NEG_INFINITY;

    /// The length of the vectors.
    fn width(&self) -> usize;
    /// Writes an item's vector, and returns its offset.
    fn item(&self, item: usize, vector: &mut [f32]) -> f32;
    /// Writes a query's vector, and returns its offset weight, which is at least 0, and its
    /// constant.
    fn query(&self, query: usize, vector: &mut [f32]) -> (f32, f32);
    /// The exact score, which is at most `bound`; or `None` to exclude the item.
    fn score(&self, query: usize, item: usize, bound: f32) -> Option<f32>;
}

struct Tile {
    items: Vec<u32>,
    /// A column for each item.
    vectors: Matrix,
    /// Padded with zeros to `TILE_ITEMS`.
    offsets: Vec<f32>,
    max_norm: f32,
    max_offset: f32,
}

pub(crate) struct ItemIndex {
    tiles: Vec<Tile>,
}

/// Ordered best first, so that a max-heap has the worst on top.
#[derive(Clone, Copy, PartialEq)]
struct ScoredItem {
    score: f32,
    item: u32,
}

impl Eq for ScoredItem {}

impl Ord for ScoredItem {
    fn cmp(&self, other: &Self) -> Ordering {
        other.score.total_cmp(&self.score).then(self.item.cmp(&other.item))
    }
}

impl PartialOrd for ScoredItem {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// The state of one query's search.
struct TopKSearch {
    query: usize,
    norm: f32,
    offset_weight: f32,
    constant: f32,
    best: BinaryHeap<ScoredItem>,
    /// The k-th best score so far, less the margin. An item whose bound is lower is pruned.
    threshold: f32,
}

impl ItemIndex {
    /// Indexes `items`. They are sorted by `o + norm_ratio |v|`, where `norm_ratio` is the typical
    /// `|x| / w` of the queries. The order affects speed only.
    pub(crate) fn new(scorer: &impl Scorer, items: &[u32], norm_ratio: f32) -> Result<Self> {
        let width = scorer.width();
        check_memory("the index of items", 5.0 * items.len() as f64 * (width + 4) as f64)?;
        let mut order: Vec<_> = items.iter().map(|&item| ScoredItem { score: 0.0, item }).collect();
        parallel::for_each(order.chunks_mut(TILE_ITEMS), |chunk| {
            let mut vector = vec![0.0; width];
            for ScoredItem { score, item } in chunk {
                let offset = scorer.item(*item as usize, &mut vector);
                *score = offset + norm_ratio * dot(&vector, &vector).sqrt();
            }
        });
        order.par_sort_unstable();
        let tile = |hits: &[ScoredItem]| {
            let (mut vectors, mut offsets) = (vec![0.0; hits.len() * width], vec![0.0; TILE_ITEMS]);
            let (mut max_norm, mut max_offset) = (0.0f32, f32::MIN);
            for (at, hit) in hits.iter().enumerate() {
                let vector = &mut vectors[at * width..][..width];
                offsets[at] = scorer.item(hit.item as usize, vector);
                (max_norm, max_offset) =
                    (max_norm.max(dot(vector, vector).sqrt()), max_offset.max(offsets[at]));
            }
            let vectors =
                Matrix::from_view(View::new(&vectors, hits.len(), width, width).transposed());
            Tile {
                items: hits.iter().map(|hit| hit.item).collect(),
                vectors,
                offsets,
                max_norm,
                max_offset,
            }
        };
        Ok(Self { tiles: parallel::map(order.chunks(TILE_ITEMS), tile) })
    }

    /// The best items of the index for each query.
    pub(crate) fn search(&self, scorer: &impl Scorer, request: &Request<'_>) -> Result<TopLists> {
        let n = request.n.min(self.tiles.iter().map(|tile| tile.items.len()).sum());
        check_memory("the lists", 40.0 * request.queries.len() as f64 * n as f64)?;
        in_blocks(request, &|first, queries| self.search_block(scorer, request, first, queries, n))
    }

    /// `first` is the position of the block's first query in the request.
    fn search_block<P: Scorer>(
        &self,
        scorer: &P,
        Request { filter, control, .. }: &Request<'_>,
        first: usize,
        queries: &[Option<usize>],
        n: usize,
    ) -> Result<Lists> {
        let width = scorer.width();
        let mut vectors = vec![0.0; queries.len() * width];
        let start = |(&query, vector)| TopKSearch::new(scorer, query, vector, n);
        let mut searches: Vec<_> =
            queries.iter().zip(vectors.chunks_exact_mut(width)).map(start).collect();
        let (mut active, mut gathered, mut passed) = (Vec::new(), Vec::new(), Vec::new());
        let mut bounds = vec![0.0; queries.len() * TILE_ITEMS];
        for (number, tile) in self.tiles.iter().enumerate() {
            if number % 16 == 0 {
                control.check()?;
            }
            active.clear();
            gathered.clear();
            for (at, search) in searches.iter().enumerate() {
                let max_product = (1.0 + MARGIN) * search.norm * tile.max_norm;
                if max_product + search.offset_weight * tile.max_offset + search.constant
                    >= search.threshold
                {
                    active.push(at);
                    gathered.extend_from_slice(&vectors[at * width..][..width]);
                }
            }
            multiply(
                View::new(&gathered, active.len(), width, width),
                &tile.vectors,
                &mut bounds,
                TILE_ITEMS,
            );
            for (&at, bounds) in active.iter().zip(bounds.chunks_exact_mut(TILE_ITEMS)) {
                let search = &mut searches[at];
                filter_by_bound(bounds, &tile.offsets, P::FLOOR, search, &mut passed);
                for &column in passed.iter().take_while(|&&column| column < tile.items.len()) {
                    if !filter.excludes(first + at, tile.items[column]) {
                        search.offer(scorer, tile.items[column], bounds[column], n);
                    }
                }
            }
        }
        Ok(searches.into_iter().map(|search| search.best.into_sorted_vec()).collect())
    }
}

type Lists = Vec<Vec<ScoredItem>>;
type BlockSearch<'a> = dyn Fn(usize, &[Option<usize>]) -> Result<Lists> + Sync + 'a;

/// Joins the lists that `search(first position, queries)` gives for each block of queries.
fn in_blocks(request: &Request<'_>, search: &BlockSearch<'_>) -> Result<TopLists> {
    let blocks = request.queries.chunks(BLOCK_QUERIES).enumerate();
    let blocks = parallel::try_map(blocks, |(at, queries)| search(at * BLOCK_QUERIES, queries))?;
    let mut lists = TopLists::default();
    for hits in blocks.into_iter().flatten() {
        lists.push(hits.iter().map(|hit| (hit.item, f64::from(hit.score))));
    }
    Ok(lists)
}

/// The best of each query's own candidates. It needs no index.
pub(super) fn search_each<P: Scorer>(scorer: &P, request: &Request<'_>) -> Result<TopLists> {
    let Request { filter, control, .. } = request;
    let is_shared = |item| filter.candidates().is_none_or(|all| all.binary_search(&item).is_ok());
    in_blocks(request, &|first, queries| {
        let (mut x, mut v) = (vec![0.0; scorer.width()], vec![0.0; scorer.width()]);
        let list = |(position, &query): (usize, &Option<usize>)| {
            control.check()?;
            let candidates = filter.candidates_of(position).unwrap_or_default();
            let n = request.n.min(candidates.len());
            let mut search = TopKSearch::new(scorer, query, &mut x, n);
            for &item in candidates {
                if is_shared(item) && !filter.excludes(position, item) {
                    let offset = search.offset_weight * scorer.item(item as usize, &mut v);
                    let bound = dot(&x, &v).max(P::FLOOR) + offset + search.constant;
                    search.offer(scorer, item, bound, n);
                }
            }
            Ok(search.best.into_sorted_vec())
        };
        (first..).zip(queries).map(list).collect()
    })
}

/// Turns the inner products in `bounds` into upper bounds, and lists in `passed` the columns that
/// reach the search's threshold.
fn filter_by_bound(
    bounds: &mut [f32],
    offsets: &[f32],
    floor: f32,
    search: &TopKSearch,
    passed: &mut Vec<usize>,
) {
    #[inline(always)]
    fn kernel<S: Simd>(
        simd: S,
        bounds: &mut [f32],
        offsets: &[f32],
        floor: f32,
        search: &TopKSearch,
        passed: &mut Vec<usize>,
    ) {
        for (at, (bounds, offsets)) in
            bounds.chunks_exact_mut(8).zip(offsets.chunks_exact(8)).enumerate()
        {
            let product = f32x8::from_slice(simd, bounds).max(floor);
            let bound =
                product + f32x8::from_slice(simd, offsets) * search.offset_weight + search.constant;
            bound.store_slice(bounds);
            let mut bits = bound.simd_ge(search.threshold).to_bitmask();
            while bits != 0 {
                passed.push(8 * at + bits.trailing_zeros() as usize);
                bits &= bits - 1;
            }
        }
    }
    passed.clear();
    simd!(simd => kernel(simd, bounds, offsets, floor, search, passed));
}

impl TopKSearch {
    /// Starts a search for `n` items, and writes the query's vector.
    fn new(scorer: &impl Scorer, query: Option<usize>, vector: &mut [f32], n: usize) -> Self {
        let (offset_weight, constant) =
            query.map_or((0.0, 0.0), |query| scorer.query(query, vector));
        let threshold = if query.is_some() { f32::NEG_INFINITY } else { f32::INFINITY };
        let (query, norm) = (query.unwrap_or(0), dot(vector, vector).sqrt());
        Self { query, norm, offset_weight, constant, best: BinaryHeap::with_capacity(n), threshold }
    }

    /// Scores `item` unless its bound prunes it, and keeps it if it is among the best `n`.
    fn offer(&mut self, scorer: &impl Scorer, item: u32, bound: f32, n: usize) {
        let score =
            (bound >= self.threshold).then(|| scorer.score(self.query, item as usize, bound));
        let Some(hit) = score.flatten().map(|score| ScoredItem { score, item }) else { return };
        if self.best.len() < n {
            self.best.push(hit);
        } else if let Some(mut worst) = self.best.peek_mut().filter(|worst| hit < **worst) {
            *worst = hit;
        }
        if let Some(worst) = self.best.peek().filter(|_| self.best.len() == n) {
            self.threshold = worst.score - MARGIN * worst.score.abs();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::RowMatrix;

    /// Items of very different norms, so that most tiles are skipped.
    struct RandomScorer(RowMatrix, RowMatrix);

    impl Scorer for RandomScorer {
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

        fn score(&self, query: usize, item: usize, bound: f32) -> Option<f32> {
            (!(query + item).is_multiple_of(5)).then(|| bound * (1.0 - (item % 4) as f32 / 8.0))
        }
    }

    #[test]
    fn agrees_with_scoring_every_item() {
        let scorer = RandomScorer(
            RowMatrix::random(&[1.0; 100], 5, 5, 1.0, 1),
            RowMatrix::random(&[1.0; 700], 5, 5, 1.0, 2),
        );
        let index = ItemIndex::new(&scorer, &(0..700).collect::<Vec<_>>(), 1.0).unwrap();
        let queries: Vec<_> = (0..100).map(Some).chain([None]).collect();
        for n in [1, 10, 1000] {
            let (filter, control) = (&Default::default(), &Default::default());
            let request = Request { queries: &queries, item_count: 700, filter, n, control };
            let lists = index.search(&scorer, &request).unwrap();
            let (mut expected, mut x, mut v) = (Vec::new(), [0.0; 5], [0.0; 5]);
            for query in 0..100 {
                let (offset_weight, constant) = scorer.query(query, &mut x);
                let score = |item| {
                    let offset = scorer.item(item, &mut v);
                    scorer.score(
                        query,
                        item,
                        dot(&x, &v).max(0.0) + offset_weight * offset + constant,
                    )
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
