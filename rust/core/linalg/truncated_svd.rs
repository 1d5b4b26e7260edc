//! Singular vectors of a sparse matrix at ranks in the hundreds, in order of their values.
//!
//! It is subspace iteration on the shorter axis, and then the Rayleigh-Ritz step (Halko, Martinsson
//! and Tropp, 2011). Unlike [`randomized_svd`](super::randomized_svd) it works in `f32` and by panels
//! of columns, so that it never holds more than a panel along the longer axis.

use std::ops::Range;

use super::eigen::symmetric_eigen;
use super::{Cholesky, CsrView, RowMatrix};
use crate::kernels::{Matrix, multiply_add};
use crate::random::keyed;
use crate::{Control, Result, parallel};

const PANEL: usize = 64;
/// A direction with at most this share of the leading squared norm is lost in the rounding of `f32`.
const TOLERANCE: f64 = 1e-5;

/// Gets the right singular vectors as the columns of a matrix: the first column of each panel, and
/// the panel.
type Visit<'a> = &'a mut dyn FnMut(usize, &RowMatrix);

/// The leading `rank` singular vectors of `A = diag(scales[0]) M diag(scales[1])`.
pub(crate) struct TruncatedSvd<'a> {
    /// `M` and its transpose.
    pub(crate) matrix: [CsrView<'a>; 2],
    pub(crate) scales: [&'a [f32]; 2],
    /// A power of two, at least 8. The vectors beyond the rank of `M` are zero.
    pub(crate) rank: usize,
    pub(crate) control: &'a Control<'a>,
}

impl TruncatedSvd<'_> {
    /// Approximates the right vectors from a random start.
    pub(crate) fn solve(&self, iterations: usize, seed: u64, visit: Visit<'_>) -> Result<()> {
        let (rank, width, short) = (self.rank, self.rank.min(PANEL), self.short_axis());
        let signs = |panel: usize| {
            RowMatrix::build(self.scales[short].len(), width, |index, row| {
                let bits = keyed(keyed(seed, panel as u64), index as u64);
                (0..width).for_each(|at| row[at] = (bits >> at & 1) as f32 - 0.5);
            })
        };
        let mut basis: Vec<_> = (0..rank / width).map(signs).collect();
        for _ in 0..iterations {
            for panel in &mut basis {
                *panel = self.squared(short, panel)?;
            }
            self.orthonormalize(&mut basis)?;
        }

        let mut projected = vec![0.0; rank * rank];
        for (at, panel) in basis.iter().enumerate() {
            fill_products(&basis[..=at], &self.squared(short, panel)?, &mut projected, rank);
        }
        let (pairs, mut rotation) =
            (symmetric_eigen(projected, rank), RowMatrix::zeros(rank, rank));
        for (j, (value, vector)) in pairs.iter().enumerate() {
            if *value > TOLERANCE * pairs[0].0 {
                (0..rank).for_each(|i| rotation.row_mut(i)[j] = vector[i] as f32);
            }
        }
        for first in (0..rank).step_by(width) {
            visit(first, &self.right_vectors(short, combination(&basis, &rotation, first))?);
        }
        Ok(())
    }

    /// Takes one step from the right vectors of a similar matrix, which `start(columns)` gives. They
    /// keep their order, so there is no Rayleigh-Ritz step.
    pub(crate) fn refine(
        &self,
        start: impl Fn(Range<usize>) -> RowMatrix,
        visit: Visit<'_>,
    ) -> Result<()> {
        let (width, short) = (self.rank.min(PANEL), self.short_axis());
        let step = |first: usize| match short {
            0 => self.product(0, &start(first..first + width)),
            _ => self.squared(1, &start(first..first + width)),
        };
        let mut basis = (0..self.rank).step_by(width).map(step).collect::<Result<Vec<_>>>()?;
        drop(start);
        self.orthonormalize(&mut basis)?;
        for (at, panel) in basis.into_iter().enumerate() {
            visit(at * width, &self.right_vectors(short, panel)?);
        }
        Ok(())
    }

    fn short_axis(&self) -> usize {
        usize::from(self.matrix[1].nonempty_rows() <= self.matrix[0].nonempty_rows())
    }

    /// `A dense` for axis 0, and `A' dense` for axis 1.
    fn product(&self, axis: usize, dense: &RowMatrix) -> Result<RowMatrix> {
        let [own, other] = [axis, 1 - axis].map(|axis| self.scales[axis]);
        self.matrix[axis].scaled_product(own, other, dense, self.control)
    }

    /// `A A' dense` for axis 0, and `A' A dense` for axis 1.
    fn squared(&self, axis: usize, dense: &RowMatrix) -> Result<RowMatrix> {
        self.product(axis, &self.product(1 - axis, dense)?)
    }

    /// Gram-Schmidt, by way of a Cholesky factor. A column that depends on earlier ones becomes zero.
    fn orthonormalize(&self, basis: &mut [RowMatrix]) -> Result<()> {
        let mut gram = vec![0.0; self.rank * self.rank];
        for (at, panel) in basis.iter().enumerate() {
            fill_products(&basis[..=at], panel, &mut gram, self.rank);
            self.control.check()?;
        }
        let whitening = Cholesky::new(gram, self.rank, TOLERANCE).whitening(1.0);
        // The whitening is upper triangular, so a panel depends on no later one.
        for at in (0..basis.len()).rev() {
            basis[at] = combination(&basis[..=at], &whitening, at * basis[at].width());
            self.control.check()?;
        }
        Ok(())
    }

    /// The right vectors, from those along `axis`. A left vector `u` gives `A' u`, of unit length.
    fn right_vectors(&self, axis: usize, panel: RowMatrix) -> Result<RowMatrix> {
        if axis == 1 {
            return self.control.check().map(|()| panel);
        }
        let (mut right, mut squares) = (self.product(1, &panel)?, [0.0f64; PANEL]);
        for row in right.data.chunks_exact(panel.width()) {
            squares.iter_mut().zip(row).for_each(|(sum, x)| *sum += f64::from(x * x));
        }
        let factors = squares.map(|sum| if sum > 1e-20 { sum.sqrt().recip() as f32 } else { 0.0 });
        for row in right.data.chunks_exact_mut(panel.width()) {
            row.iter_mut().zip(&factors).for_each(|(x, factor)| *x *= factor);
        }
        Ok(right)
    }
}

/// Writes `left' right` into the symmetric matrix `out`, in the columns of the last panel of `left`.
fn fill_products(left: &[RowMatrix], right: &RowMatrix, out: &mut [f64], rank: usize) {
    const BLOCK: usize = 256;
    let (rows, width) = (right.rows(), right.width());
    let step = rows.div_ceil(32).next_multiple_of(BLOCK);
    let parts = parallel::map((0..rows).step_by(step), |start| {
        let (mut sums, mut block) = (vec![0.0; left.len() * width * width], Matrix::default());
        for first in (start..rows.min(start + step)).step_by(BLOCK) {
            let range = first..rows.min(first + BLOCK);
            block.assign(right.view(range.clone()));
            for (panel, sums) in left.iter().zip(sums.chunks_exact_mut(width * width)) {
                multiply_add(panel.view(range.clone()).transposed(), &block, sums, width);
            }
        }
        sums
    });
    for cell in 0..left.len() * width * width {
        let (i, j) = (cell / width, (left.len() - 1) * width + cell % width);
        let sum = parts.iter().map(|part| f64::from(part[cell])).sum();
        (out[i * rank + j], out[j * rank + i]) = (sum, sum);
    }
}

/// One panel of the product of `panels`, side by side, with `weights`: its columns from `first` on.
fn combination(panels: &[RowMatrix], weights: &RowMatrix, first: usize) -> RowMatrix {
    const ROWS: usize = 252;
    let (rows, width) = (panels[0].rows(), panels[0].width());
    let block = |at: usize| {
        let mut block = Matrix::zeros(width, width);
        for i in 0..width {
            block.row_mut(i).copy_from_slice(&weights.row(at * width + i)[first..first + width]);
        }
        block
    };
    let blocks: Vec<_> = (0..panels.len()).map(block).collect();
    let mut result = RowMatrix::zeros(rows, width);
    parallel::for_each(result.data.chunks_mut(ROWS * width).enumerate(), |(chunk, out)| {
        for (panel, block) in panels.iter().zip(&blocks) {
            multiply_add(panel.view(chunk * ROWS..rows.min((chunk + 1) * ROWS)), block, out, width);
        }
    });
    result
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::row_chunks;

    /// Blocks of ones along a diagonal: block `b` has `b + 1` rows and `columns` columns. Its right
    /// singular vector is constant on those columns, and later blocks have higher values.
    #[test]
    fn finds_the_vectors_of_blocks_in_order() {
        for (columns, rank) in [(3, 16), (40, 16), (40, 128)] {
            let blocks: Vec<_> = (0..10).flat_map(|b| std::iter::repeat_n(b, b + 1)).collect();
            let owners = [blocks, (0..10 * columns).map(|j| j / columns).collect()];
            let parts = [0, 1].map(|axis| {
                let (mut starts, mut indices) = (vec![0], Vec::new());
                for block in &owners[axis] {
                    let others = (0..).zip(&owners[1 - axis]).filter(|other| other.1 == block);
                    indices.extend(others.map(|other| -> u32 { other.0 }));
                    starts.push(indices.len());
                }
                (row_chunks(&starts), starts, indices, vec![1.0; owners[axis].len()])
            });
            let matrix = parts.each_ref().map(|(chunks, starts, indices, row_sums)| CsrView {
                blocks: 1,
                starts,
                indices,
                values: None,
                row_sums,
                chunks,
            });
            let mut visited = 0;
            let mut check = |first: usize, panel: &RowMatrix| {
                for (j, &block) in owners[1].iter().enumerate() {
                    for (k, found) in (first..).zip(panel.row(j)) {
                        let expected = f32::from(block + k == 9) / (columns as f32).sqrt();
                        assert!((found.abs() - expected).abs() < 1e-3, "({j}, {k}): {found}");
                    }
                }
                visited += panel.width();
            };
            let (scales, control) = (matrix.map(|side| side.row_sums), Control::default());
            let svd = TruncatedSvd { matrix, scales, rank, control: &control };
            svd.solve(2, 0, &mut check).unwrap();
            // Noise within a block lies in the null space, so one step removes it.
            let noisy = |range: Range<usize>| {
                RowMatrix::build(10 * columns, range.len(), |j, row| {
                    let noise = [0.1, -0.1, 0.0][(j % columns).min(2)];
                    let cells = range.clone().zip(row).filter(|cell| cell.0 + j / columns == 9);
                    cells.for_each(|(_, x)| *x = 1.0 + noise);
                })
            };
            svd.refine(noisy, &mut check).unwrap();
            assert_eq!(visited, 2 * rank);
        }
    }
}
