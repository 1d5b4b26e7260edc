//! A network's training state as the records that shards exchange.
//!
//! The averaged model isn't among them: every worker derives it from the merged state. The clock
//! advances by the steps of all the shards, so the weight decay is that of a local fit.

use super::embedding::{OptimizerState, StepSettings};
use super::network::{Architecture, Net};
use super::tower::Layer;
use super::training::Clock;
use crate::sgd::{Merge, Records};

/// The floats of an embedding's record before its vector.
const STATE: usize = 3;

enum Part {
    /// A feature's optimizer state and vector.
    Embedding(usize),
    /// One of FTRL's records, without its gradient.
    Linear(usize),
    /// One of [`Layer::matrices`] of the tower's layers, and then of the pair head's.
    Matrix { layer: usize, matrix: usize },
}

fn optimizer_state(record: &[f32]) -> OptimizerState {
    OptimizerState {
        second_moment: record[0],
        bias_correction: record[1],
        step: record[2].to_bits(),
        slot: 0,
    }
}

impl<D: Architecture> Net<D> {
    fn part(&self, index: usize) -> Part {
        let (features, linear) = (self.state.table.records.len(), self.state.linear.records.len());
        match index.checked_sub(features + linear) {
            Some(at) => Part::Matrix { layer: at / Layer::MATRICES, matrix: at % Layer::MATRICES },
            None => index.checked_sub(features).map_or(Part::Embedding(index), Part::Linear),
        }
    }

    /// The clock after these shards' rows.
    fn clock_after(&self, rows: &[usize]) -> Clock {
        let clock = self.state.clock;
        let steps: usize = rows.iter().map(|rows| rows.div_ceil(self.config.batch_size)).sum();
        Clock {
            steps: clock.steps + steps as u64,
            rows: clock.rows + rows.iter().sum::<usize>() as u64,
            ..clock
        }
    }

    /// Brings the record and its copies to the step at which the longest shard ends, and merges them.
    fn merge_embedding(&self, rows: &[usize], merge: &mut Merge) {
        let Some(deep) = &self.config.deep else { return };
        let longest = [rows.iter().copied().max().unwrap_or(0)];
        let settings: StepSettings =
            self.clock_after(&longest).settings(deep, self.config.batch_size);
        let len = merge.record.len();
        for record in merge.copies.chunks_exact_mut(len).chain([&mut merge.record[..]]) {
            let decay = optimizer_state(record).decay(settings);
            record[STATE..].iter_mut().for_each(|v| *v *= decay);
        }
        merge.parameters(STATE..len);
        merge.add(0..2, merge.mean());
        merge.record[2] = f32::from_bits(settings.step);
    }
}

impl<D: Architecture> Records for Net<D> {
    fn records(&self) -> usize {
        let layers = self.state.tower.layers.len() + self.state.pair_head.layers.len();
        self.state.table.records.len() + self.state.linear.records.len() + layers * Layer::MATRICES
    }

    fn get_record(&self, index: usize, out: &mut Vec<f32>) {
        let state = &self.state;
        match self.part(index) {
            Part::Embedding(id) => {
                let OptimizerState { second_moment, bias_correction, step, .. } =
                    state.table.records[id];
                out.extend([second_moment, bias_correction, f32::from_bits(step)]);
                out.extend(&state.table.vectors[id * state.table.stride()..][..state.table.rank]);
            }
            Part::Linear(at) => out.extend(&state.linear.records[at][..3]),
            Part::Matrix { layer, matrix } => {
                let mut layers = state.tower.layers.iter().chain(&state.pair_head.layers);
                let matrix = layers.nth(layer).expect("it is a record's").matrices()[matrix];
                (0..matrix.rows()).for_each(|row| out.extend(matrix.row(row)));
            }
        }
    }

    fn set_record(&mut self, index: usize, record: &[f32]) {
        let (part, state) = (self.part(index), &mut self.state);
        match part {
            Part::Embedding(id) => {
                let (table, stride) = (
                    &mut state.table.vectors,
                    state.table.rank.next_multiple_of(super::embedding::LANES),
                );
                table[id * stride..][..record.len() - STATE].copy_from_slice(&record[STATE..]);
                state.table.records[id] = optimizer_state(record);
            }
            Part::Linear(at) => state.linear.set(at, record[1], record[2]),
            Part::Matrix { layer, matrix } => {
                let mut layers = state.tower.layers.iter_mut().chain(&mut state.pair_head.layers);
                let matrix =
                    &mut layers.nth(layer).expect("it is a record's").matrices_mut()[matrix];
                for (row, values) in record.chunks_exact(matrix.columns()).enumerate() {
                    matrix.row_mut(row).copy_from_slice(values);
                }
            }
        }
    }

    fn merge_record(&self, index: usize, rows: &[usize], merge: &mut Merge) {
        let all = 0..merge.record.len();
        match self.part(index) {
            Part::Embedding(_) => self.merge_embedding(rows, merge),
            Part::Linear(_) => merge.add(all, merge.factor(0..1)),
            // Anything more than the mean overshoots, since every row moves all of a layer.
            Part::Matrix { .. } => merge.add(all, merge.mean()),
        }
    }

    fn end_round(&mut self, rows: &[usize]) {
        self.state.clock = self.clock_after(rows);
        let longest = rows.iter().copied().max().unwrap_or(0);
        self.state.tower.count_rows(longest);
    }
}
