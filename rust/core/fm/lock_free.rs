//! Training by several threads at once, without locks (Hogwild; Niu et al., 2011).
//!
//! A thread copies a row's records out of the shared table, learns the row, and writes them back.
//! Updates that cross are lost, which sparse rows seldom suffer, and no two runs are alike.

use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use super::records::{Learner, Workspace};
use crate::kernels::AlignedVec;
use crate::sgd::Rows;
use crate::{Control, Result};

/// Learns the rows with the settings of `shared`, and returns the sum of their losses.
pub(super) fn learn(
    table: &mut AlignedVec,
    shared: Learner<'_>,
    rows: &Rows,
    control: &Control<'_>,
) -> Result<f64> {
    let (words, table) = (4 * shared.shape.stride(), table.as_atomic_pairs());
    let Learner { shape, steps, link, .. } = shared;
    let each = rows.len().div_ceil(rayon::current_num_threads());
    let learn_from = |first: usize| {
        let (mut bias, mut loss) = (shared.bias.to_vec(), 0.0);
        let (mut own, mut one, mut work) =
            (Vec::<u64>::new(), Rows::default(), Workspace::default());
        for row in first..rows.len().min(first + each) {
            if row % 64 == 0 {
                control.check()?;
            }
            let (ids, values) = rows.row(row);
            let records = || ids.iter().map(|&id| &table[id as usize * words..][..words]);
            own.clear();
            records().for_each(|record| own.extend(record.iter().map(|pair| pair.load(Relaxed))));
            one.clear();
            one.ends.push(ids.len());
            one.ids.extend(0..ids.len() as u32);
            one.values.extend_from_slice(values.unwrap_or_default());
            one.targets.push(rows.targets[row]);
            one.weights.push(rows.weights[row]);
            let table = bytemuck::cast_slice_mut(&mut own);
            loss +=
                Learner { table, bias: &mut bias, shape, steps, link }.learn(&one, 0..1, &mut work);
            for (record, new) in records().zip(own.chunks_exact(words)) {
                record.iter().zip(new).for_each(|(pair, &bits)| pair.store(bits, Relaxed));
            }
        }
        Ok((bias, loss))
    };
    let parts: Vec<(Vec<f32>, f64)> =
        (0..rows.len()).into_par_iter().step_by(each).map(learn_from).collect::<Result<_>>()?;
    // Every row moves the bias, so each thread keeps its own, and they are averaged.
    for (at, bias) in shared.bias.iter_mut().enumerate() {
        *bias = parts.iter().map(|(own, _)| own[at]).sum::<f32>() / parts.len() as f32;
    }
    Ok(parts.iter().map(|(_, loss)| loss).sum())
}
