//! Scores many rows that share a context, whose sums are taken once.

use super::model::FmNetwork;
use super::records::{Lanes, prefetch_row};
use super::sums::Sums;
use crate::kernels::simd;
use crate::sgd::Rows;

/// How many rows ahead records are prefetched. These rows are short, so it is further than usual.
const PREFETCH_ROWS: usize = 8;

impl FmNetwork {
    /// The raw scores of each of `rows` together with the one row of `context`.
    pub(super) fn score_in_context(&self, context: &Rows, rows: &Rows, out: &mut [f32]) {
        match self.shape.vectors {
            0 => self.score_records::<0>(context, rows, out),
            1 => self.score_records::<1>(context, rows, out),
            2 => self.score_records::<2>(context, rows, out),
            _ => self.score_records::<4>(context, rows, out),
        }
    }

    fn score_records<const K: usize>(&self, context: &Rows, rows: &Rows, out: &mut [f32]) {
        let (table, shape): (&[Lanes], _) = (self.table.as_chunks().0, self.shape);
        let (stride, outputs) = (shape.stride(), shape.outputs);
        out.chunks_exact_mut(outputs).for_each(|row| row.copy_from_slice(&self.bias[..outputs]));
        simd!(s => {
            for record in 0..outputs * shape.tiles {
                let (offset, output) = (record * (K + 1), record / shape.tiles);
                let shared = Sums::<_, K>::zero(s).add::<false>(s, table, stride, offset, context.row(0));
                for (row, scores) in out.chunks_exact_mut(outputs).enumerate() {
                    prefetch_row::<K>(&table[offset.min(table.len())..], stride, rows, row + PREFETCH_ROWS);
                    scores[output] += shared.add::<false>(s, table, stride, offset, rows.row(row)).score(s);
                }
            }
        });
    }
}
