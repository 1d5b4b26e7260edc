//! Training by several threads at once, without locks (Hogwild; Niu et al., 2011).
//!
//! A thread copies a row's records out of the shared table, updates them, and writes them back.
//! Concurrent updates of one record can be lost, which is rare with sparse rows. The result is not
//! reproducible.

use std::sync::atomic::Ordering::Relaxed;

use super::step::{RowTrainer, Workspace};
use crate::kernels::AlignedVec;
use crate::sgd::Rows;
use crate::{Control, Result, parallel};

/// Trains on the rows with the settings of `shared`, and returns the sum of their losses.
pub(super) fn train(
    table: &mut AlignedVec,
    shared: RowTrainer<'_>,
    rows: &Rows,
    control: &Control<'_>,
) -> Result<f64> {
    let (words, table) = (4 * shared.shape.stride(), table.as_atomic_pairs());
    let RowTrainer { shape, steps, objective, .. } = shared;
    let rows_per_thread = rows.len().div_ceil(rayon::current_num_threads());
    let train_from = |first: usize| {
        let (mut bias, mut loss) = (shared.bias.to_vec(), 0.0);
        let (mut local, mut single_row, mut work) =
            (Vec::<u64>::new(), Rows::default(), Workspace::default());
        for row in first..rows.len().min(first + rows_per_thread) {
            if row % 64 == 0 {
                control.check()?;
            }
            let (ids, values) = rows.row(row);
            let records = || ids.iter().map(|&id| &table[id as usize * words..][..words]);
            local.clear();
            records().for_each(|record| local.extend(record.iter().map(|pair| pair.load(Relaxed))));
            single_row.clear();
            single_row.ends.push(ids.len());
            single_row.ids.extend(0..ids.len() as u32);
            single_row.values.extend_from_slice(values.unwrap_or_default());
            single_row.targets.push(rows.targets[row]);
            single_row.weights.push(rows.weights[row]);
            let table = bytemuck::cast_slice_mut(&mut local);
            loss += RowTrainer { table, bias: &mut bias, shape, steps, objective }.train(
                &single_row,
                0..1,
                &mut work,
            );
            for (record, new) in records().zip(local.chunks_exact(words)) {
                record.iter().zip(new).for_each(|(pair, &bits)| pair.store(bits, Relaxed));
            }
        }
        Ok((bias, loss))
    };
    let parts: Vec<(Vec<f32>, f64)> =
        parallel::try_map((0..rows.len()).step_by(rows_per_thread), train_from)?;
    // Every row updates the bias, so each thread keeps a copy, and the copies are averaged.
    for (at, bias) in shared.bias.iter_mut().enumerate() {
        *bias = parts.iter().map(|(local, _)| local[at]).sum::<f32>() / parts.len() as f32;
    }
    Ok(parts.iter().map(|(_, loss)| loss).sum())
}
