//! The FM's state as the records that shards exchange: each one of the table, and then each bias.

use super::model::FmNetwork;
use super::records::{FACTOR_SUM, WEIGHT, WEIGHT_SUM};
use crate::sgd::{Merge, Records};

impl FmNetwork {
    /// The floats of a record's factors, and the number of records in the table.
    fn record_sizes(&self) -> (usize, usize) {
        (8 * self.shape.vectors, self.table.len() / (8 * self.shape.vectors + 8))
    }
}

impl Records for FmNetwork {
    fn records(&self) -> usize {
        self.record_sizes().1 + self.shape.outputs
    }

    fn get_record(&self, index: usize, out: &mut Vec<f32>) {
        let (factors, count) = self.record_sizes();
        match index.checked_sub(count) {
            None => out.extend(&self.table[index * (factors + 8)..][..=factors + FACTOR_SUM]),
            Some(output) => out.extend([self.bias[output], self.bias[self.shape.outputs + output]]),
        }
    }

    fn set_record(&mut self, index: usize, record: &[f32]) {
        let (factors, count) = self.record_sizes();
        match index.checked_sub(count) {
            None => self.table[index * (factors + 8)..][..record.len()].copy_from_slice(record),
            Some(output) => {
                (self.bias[output], self.bias[self.shape.outputs + output]) = (record[0], record[1])
            }
        }
    }

    fn merge_record(&self, index: usize, _rows: &[usize], merge: &mut Merge) {
        let (factors, count) = self.record_sizes();
        let tail = if index < count { factors } else { 0 };
        merge.parameters(0..tail);
        merge.parameters(tail + WEIGHT..tail + WEIGHT_SUM);
        merge.add(tail + WEIGHT_SUM..merge.record.len(), 1.0);
    }
}
