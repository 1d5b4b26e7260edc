//! The low-rank signals: `x D_i^-0.5 V_k V_k' D_i^0.5` for a history `x`, as in GF-CF (Shen et al., 2021).
//!
//! `V` has the leading right singular vectors of `D_u^-0.5 X D_i^-0.5`, and `k` is a sixteenth, a
//! quarter and all of them. An item's row of `V` is stored as bfloat16, in three bands of fixed widths
//! that end at those ranks. A small log has fewer vectors, and fills only the start of each band.

use fearless_simd::{Simd, f32x8, prelude::*, u32x8};

use super::neighbors::Interactions;
use super::storage::read_pairs;
use crate::file::{Reader, Writer};
use crate::kernels::{prefetch, simd};
use crate::linalg::{Csr, CsrView, RowMatrix, TruncatedSvd, dot, pack, row_chunks, unpack};
use crate::{Control, Result};

/// The words of a row, each with two numbers.
const WORDS: usize = 128;
/// Where each band starts, and the last one ends, in words.
const BANDS: [usize; 4] = [0, WORDS / 16, WORDS / 4, WORDS];
const POWER_ITERATIONS: usize = 3;

pub(super) struct LowRank {
    rows: Vec<[u32; WORDS]>,
    /// The number of vectors that were sought. A model file doesn't keep it.
    rank: usize,
}

/// A weighted sum of rows: the first numbers of their words, and the second ones.
#[derive(Clone, Copy)]
pub(super) struct Projection([[f32; WORDS]; 2]);

impl Default for Projection {
    fn default() -> Self {
        Self([[0.0; WORDS]; 2])
    }
}

fn row_sums<T>(matrix: &Csr<T>) -> Vec<f32> {
    matrix.starts.windows(2).map(|ends| (ends[1] - ends[0]) as f32).collect()
}

impl LowRank {
    /// The vectors of `earlier`, a log that lacked a few of the events, save most of the work.
    pub(super) fn new(
        interactions: &Interactions,
        earlier: Option<Self>,
        seed: u64,
        control: &Control<'_>,
    ) -> Result<Self> {
        let Interactions { by_user, by_item, .. } = interactions;
        let sides = [(&by_user.starts, &by_user.indices), (&by_item.starts, &by_item.indices)];
        let (sums, chunks) =
            ([row_sums(by_user), row_sums(by_item)], sides.map(|s| row_chunks(s.0)));
        let matrix = [0, 1].map(|axis| {
            let ((starts, indices), row_sums) = (sides[axis], &sums[axis]);
            CsrView { starts, blocks: 1, indices, values: None, row_sums, chunks: &chunks[axis] }
        });
        let scales = sums
            .each_ref()
            .map(|sums| Vec::from_iter(sums.iter().map(|sum| sum.max(1.0).sqrt().recip())));
        let shorter = matrix[0].nonempty_rows().min(matrix[1].nonempty_rows());
        let rank = 1 << (shorter / 2).clamp(32, 2 * WORDS).ilog2();
        let earlier = earlier.filter(|earlier| earlier.rank == rank);

        // The word of a row that holds each pair of vectors.
        let band = |band: usize| {
            (BANDS[band]..).take((BANDS[band + 1] - BANDS[band]) * rank / (2 * WORDS))
        };
        let words: Vec<_> = (0..3).flat_map(band).collect();
        let mut rows = Vec::new();
        let mut store = |first: usize, panel: &RowMatrix| {
            // By now the earlier rows are freed.
            rows.resize(interactions.items(), [0; WORDS]);
            for (item, row) in rows.iter_mut().enumerate() {
                for (&pair, &word) in panel.row(item).as_chunks().0.iter().zip(&words[first / 2..])
                {
                    row[word] = pack(pair);
                }
            }
        };
        let svd = TruncatedSvd { matrix, scales: [&scales[0], &scales[1]], rank, control };
        match earlier {
            Some(Self { rows, .. }) => {
                let words = &words;
                let start = move |columns: std::ops::Range<usize>| {
                    RowMatrix::build(rows.len(), columns.len(), |item, row| {
                        let pairs =
                            row.as_chunks_mut().0.iter_mut().zip(&words[columns.start / 2..]);
                        pairs.for_each(|(pair, &word)| *pair = unpack(rows[item][word]));
                    })
                };
                svd.refine(start, &mut store)?
            }
            None => svd.solve(POWER_ITERATIONS, seed, &mut store)?,
        }
        Ok(Self { rows, rank })
    }

    /// The sum of these items' rows, each times its weight.
    pub(super) fn project(&self, items: impl Iterator<Item = (u32, f32)>) -> Projection {
        let mut sum = Projection::default();
        let [first, second] = &mut sum.0;
        simd!(_ => {
            for (item, weight) in items {
                for (at, &word) in self.rows[item as usize].iter().enumerate() {
                    first[at] += weight * unpack(word)[0];
                    second[at] += weight * unpack(word)[1];
                }
            }
        });
        sum
    }

    /// Calls `visit(position, products)` for each item, with the products of its row and the
    /// projection up to the end of each band.
    #[inline(always)]
    pub(super) fn products(
        &self,
        projection: &Projection,
        items: &[u32],
        mut visit: impl FnMut(usize, [f32; 3]),
    ) {
        simd!(simd => {
            for (at, &item) in items.iter().enumerate() {
                if let Some(&later) = items.get(at + 4) {
                    let row = &self.rows[later as usize];
                    (0..=WORDS).step_by(16).for_each(|word| prefetch(row, word));
                }
                visit(at, band_products(simd, &self.rows[item as usize], projection));
            }
        });
    }

    /// The cosine of each item's row with that of `query`.
    pub(super) fn cosines(&self, query: u32, items: &[u32]) -> Vec<f32> {
        let length = |item: u32| {
            let numbers = self.rows[item as usize].map(unpack);
            dot(numbers.as_flattened(), numbers.as_flattened()).sqrt().max(1e-6)
        };
        let (projection, mut cosines) =
            (self.project([(query, length(query).recip())].into_iter()), vec![]);
        self.products(&projection, items, |at, products| {
            cosines.push(products[2] / length(items[at]))
        });
        cosines
    }

    pub(super) fn write(&self, writer: &mut Writer) {
        writer.array("low_rank", self.rows.as_flattened());
    }

    pub(super) fn read(reader: &Reader<'_>, items: usize) -> Result<Self> {
        let rows = read_pairs(reader, "low_rank", items * WORDS)?.as_chunks().0.to_vec();
        Ok(Self { rows, rank: 2 * WORDS })
    }
}

#[inline(always)]
fn band_products<S: Simd>(simd: S, row: &[u32; WORDS], projection: &Projection) -> [f32; 3] {
    let (mut sums, mut products) = ([f32x8::splat(simd, 0.0); 2], [0.0; 3]);
    for band in 0..3 {
        for at in (BANDS[band]..BANDS[band + 1]).step_by(8) {
            let words = u32x8::from_slice(simd, &row[at..at + 8]);
            let halves: [f32x8<S>; 2] = [(words & 0xffff_0000).bitcast(), (words << 16).bitcast()];
            for half in 0..2 {
                let factors = f32x8::from_slice(simd, &projection.0[half][at..at + 8]);
                sums[half] = halves[half].mul_add(factors, sums[half]);
            }
        }
        products[band] = (sums[0] + sums[1]).reduce_sum();
    }
    products
}
