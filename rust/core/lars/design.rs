//! The design-matrix products that least-angle regression needs, and their tiled implementation for
//! dense matrices.

use std::ops::Range;

use super::sparse::Compressed;
use crate::kernels::AlignedVec;
use crate::kernels::double::{GROUP, TILE_WIDTH, add_scaled, add_tile_products};
use crate::{Control, Result, parallel};

/// The number of rows of a tile, chosen so that a strip of it stays in the L1 cache.
const TILE_HEIGHT: usize = 96;
/// The number of columns of the full Gram matrix that one pass over X computes.
const GRAM_BLOCK: usize = 288;

/// A design matrix X of rows by features. No result depends on the number of threads.
pub(crate) trait Design: Sync {
    fn rows(&self) -> usize;

    fn width(&self) -> usize;

    fn column(&self, feature: usize) -> Vec<f64>;

    /// The non-zeros of each column, if the matrix is stored so.
    fn sparse_columns(&self) -> Option<&Compressed> {
        None
    }

    /// Each column's sum of squares.
    fn squares(&self) -> Vec<f64>;

    /// X'v for each vector v.
    fn correlate(&self, vectors: &[Vec<f64>], control: &Control) -> Result<Vec<Vec<f64>>>;

    /// Xb for each b of `coefficients`, whose entries belong to `features`.
    fn combine(&self, features: &[usize], coefficients: &[Vec<f64>]) -> Vec<Vec<f64>>;

    /// The columns of X'X for `features`.
    fn gram(&self, features: &[usize], control: &Control) -> Result<Vec<Vec<f64>>> {
        // A tall matrix is processed a few columns at a time, to bound their memory.
        let batch_size = ((8 << 20) / self.rows().max(1)).max(GROUP);
        let mut gram = Vec::with_capacity(features.len());
        for features in features.chunks(batch_size) {
            let columns = parallel::map(features, |&j| self.column(j));
            gram.extend(self.correlate(&columns, control)?);
        }
        Ok(gram)
    }

    /// All of X'X.
    fn whole_gram(&self, control: &Control) -> Result<Vec<Vec<f64>>> {
        self.gram(&Vec::from_iter(0..self.width()), control)
    }
}

/// A dense matrix that is read a tile at a time as `f64`, whatever its storage.
pub(crate) trait Tiles: Sync {
    /// Rows and columns.
    fn shape(&self) -> (usize, usize);

    /// Writes a block to `out`, whose rows are [`TILE_WIDTH`] apart.
    fn read_tile(&self, rows: Range<usize>, columns: Range<usize>, out: &mut [f64]);

    /// Writes `out.len()` values of one column, from row `first` on.
    fn read_column(&self, column: usize, first: usize, out: &mut [f64]);
}

/// The columns of a matrix from `first` on.
struct TrailingColumns<'a> {
    matrix: &'a dyn Tiles,
    first: usize,
}

impl Tiles for TrailingColumns<'_> {
    fn shape(&self) -> (usize, usize) {
        let (rows, width) = self.matrix.shape();
        (rows, width - self.first)
    }

    fn read_tile(&self, rows: Range<usize>, columns: Range<usize>, out: &mut [f64]) {
        self.matrix.read_tile(rows, self.first + columns.start..self.first + columns.end, out);
    }

    fn read_column(&self, column: usize, first: usize, out: &mut [f64]) {
        self.matrix.read_column(self.first + column, first, out);
    }
}

/// Calls `visit` with the rows and the values of each tile of a strip of columns, from the top.
fn for_each_tile(
    matrix: &dyn Tiles,
    columns: &Range<usize>,
    mut visit: impl FnMut(Range<usize>, &[f64]) -> Result<()>,
) -> Result<()> {
    let (height, _) = matrix.shape();
    let mut buffer = AlignedVec::zeros(2 * TILE_HEIGHT.min(height) * TILE_WIDTH);
    let buffer: &mut [f64] = bytemuck::cast_slice_mut(&mut buffer);
    for rows in ranges(height, TILE_HEIGHT) {
        let tile = &mut buffer[..rows.len() * TILE_WIDTH];
        matrix.read_tile(rows.clone(), columns.clone(), tile);
        visit(rows, tile)?;
    }
    Ok(())
}

fn ranges(len: usize, step: usize) -> Vec<Range<usize>> {
    (0..len).step_by(step).map(|start| start..len.min(start + step)).collect()
}

/// Strips of columns, narrow enough that a few threads get an even share of them.
fn strips(width: usize) -> Vec<Range<usize>> {
    let count = width.div_ceil(TILE_WIDTH).next_multiple_of(4).max(1);
    ranges(width, width.div_ceil(count).next_multiple_of(24).max(48))
}

/// The [`Design`] of any [`Tiles`].
pub(crate) struct DenseDesign<'a>(Box<dyn Tiles + 'a>);

impl<'a> DenseDesign<'a> {
    pub(crate) fn new(tiles: impl Tiles + 'a) -> Self {
        Self(Box::new(tiles))
    }
}

impl Design for DenseDesign<'_> {
    fn rows(&self) -> usize {
        self.0.shape().0
    }

    fn width(&self) -> usize {
        self.0.shape().1
    }

    fn column(&self, feature: usize) -> Vec<f64> {
        let mut column = vec![0.0; self.rows()];
        self.0.read_column(feature, 0, &mut column);
        column
    }

    fn squares(&self) -> Vec<f64> {
        let of_strip = |columns: Range<usize>| {
            let mut sums = vec![0.0; columns.len()];
            let _ = for_each_tile(&*self.0, &columns, |_, tile| {
                for row in tile.chunks_exact(TILE_WIDTH) {
                    sums.iter_mut().zip(row).for_each(|(sum, x)| *sum += x * x);
                }
                Ok(())
            });
            sums
        };
        parallel::map(strips(self.width()), of_strip).concat()
    }

    fn correlate(&self, vectors: &[Vec<f64>], control: &Control) -> Result<Vec<Vec<f64>>> {
        let padded = vectors.len().next_multiple_of(GROUP);
        let strips = strips(self.width());
        let of_strip = |columns: &Range<usize>| {
            let mut sums = vec![0.0; padded * TILE_WIDTH];
            let mut pieces = Vec::with_capacity(padded);
            for_each_tile(&*self.0, columns, |rows, tile| {
                pieces.clear();
                pieces.extend(vectors.iter().cycle().take(padded).map(|v| &v[rows.clone()]));
                add_tile_products(&pieces, tile, columns.len(), &mut sums);
                if rows.start % (64 * TILE_HEIGHT) == 0 { control.check() } else { Ok(()) }
            })?;
            Ok(sums)
        };
        let sums = parallel::try_map(&strips, of_strip)?;
        let join = |v: usize| {
            let mut joined = Vec::with_capacity(self.width());
            for (columns, sums) in strips.iter().zip(&sums) {
                joined.extend_from_slice(&sums[v * TILE_WIDTH..][..columns.len()]);
            }
            joined
        };
        Ok((0..vectors.len()).map(join).collect())
    }

    /// Computes only the blocks on and below the diagonal, and mirrors them.
    fn whole_gram(&self, control: &Control) -> Result<Vec<Vec<f64>>> {
        let mut gram: Vec<Vec<f64>> = Vec::with_capacity(self.width());
        for block in ranges(self.width(), GRAM_BLOCK) {
            let trailing =
                DenseDesign::new(TrailingColumns { matrix: &*self.0, first: block.start });
            for below in trailing.gram(&Vec::from_iter(0..block.len()), control)? {
                let above = gram[..block.start].iter().map(|column| column[gram.len()]);
                gram.push(above.chain(below).collect());
            }
        }
        Ok(gram)
    }

    fn combine(&self, features: &[usize], coefficients: &[Vec<f64>]) -> Vec<Vec<f64>> {
        let of_rows = |rows: Range<usize>| {
            let mut column = vec![0.0; rows.len()];
            let mut sums = vec![column.clone(); coefficients.len()];
            for (k, &feature) in features.iter().enumerate() {
                self.0.read_column(feature, rows.start, &mut column);
                for (sums, coefficients) in sums.iter_mut().zip(coefficients) {
                    add_scaled(sums, coefficients[k], &column);
                }
            }
            sums
        };
        let parts = parallel::map(ranges(self.rows(), 512), of_rows);
        let join = |t: usize| parts.iter().flat_map(|part| &part[t]).copied().collect();
        (0..coefficients.len()).map(join).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lars::dense::RowMajor;

    #[test]
    fn the_whole_gram_matrix_matches_plain_sums() {
        let (rows, width) = (TILE_HEIGHT + 5, 2 * GRAM_BLOCK + 7);
        let values: Vec<f64> = (0..rows * width).map(|k| (k * k % 101) as f64 - 50.0).collect();
        let matrix = DenseDesign::new(RowMajor { values: &values, rows, width });
        let gram = matrix.whole_gram(&Control::default()).unwrap();
        let product = |i: usize, j: usize| values.chunks(width).map(|row| row[i] * row[j]).sum();
        let plain = |i| (0..width).map(|j| product(i, j)).collect::<Vec<f64>>();
        assert_eq!(gram, (0..width).map(plain).collect::<Vec<_>>());
    }
}
