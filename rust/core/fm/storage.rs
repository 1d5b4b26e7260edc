//! Reads and writes an FM's part of the model file, whose arrays have no padding.

use super::model::{FmNetwork, FmParams, MAX_RANK};
use super::records::{FACTOR_SUM, WEIGHT, WEIGHT_SUM};
use crate::Result;
use crate::file::{Reader, Writer, check};
use crate::sgd::Shape;

impl FmNetwork {
    /// For each saved array (factors, weights, AdaGrad sums), its offsets within a feature's
    /// floats.
    fn offsets(&self) -> [(&'static str, Vec<usize>); 3] {
        let shape = self.shape;
        let each = |offset: &dyn Fn(usize, usize) -> usize, count: usize| {
            (0..shape.outputs * count).map(|at| offset(at / count, at % count)).collect()
        };
        let sum = |output, at: usize| match at.checked_sub(1) {
            None => shape.tail(output, 0) + WEIGHT_SUM,
            Some(tile) => shape.tail(output, tile) + FACTOR_SUM,
        };
        [
            ("factors", each(&|output, f| shape.factor(output, f), shape.rank)),
            ("weights", each(&|output, _| shape.tail(output, 0) + WEIGHT, 1)),
            ("sums", each(&sum, 1 + shape.tiles)),
        ]
    }

    pub(super) fn write_arrays(&self, writer: &mut Writer, resumable: bool) {
        writer.array("bias", &self.bias);
        writer.array(
            "steps",
            &[self.steps.factors, self.steps.linear, self.steps.l2, self.init_range],
        );
        for (name, offsets) in self.offsets().iter().take(if resumable { 3 } else { 2 }) {
            let records = self.table.chunks_exact(self.floats());
            let len = records.len() * offsets.len();
            let values = records.flat_map(|record| offsets.iter().map(|&at| record[at]));
            writer.array_from(name, len, values);
        }
    }

    pub(super) fn read_arrays(
        params: &FmParams,
        shape: &Shape<'_>,
        reader: &Reader<'_>,
        resumable: bool,
    ) -> Result<Self> {
        let (features, outputs) = (shape.features(), shape.objective.outputs());
        // Read the factors first, so that their length in the file bounds every allocation.
        let expected = features.saturating_mul(outputs).saturating_mul(params.rank);
        let mut values: Vec<f32> = reader.floats("factors", expected)?;
        check(
            params.rank <= MAX_RANK && reader.array::<f32>("weights")?.len() == features * outputs,
            "the FM's size",
        )?;
        let steps: Vec<f32> = reader.floats("steps", 4)?;
        let mut network = Self::empty(params, outputs, [steps[0], steps[1], steps[2], steps[3]]);
        network.bias = reader.floats("bias", 2 * outputs)?;
        network.allocate(features)?;
        let floats = network.floats();
        for (name, offsets) in network.offsets().iter().take(if resumable { 3 } else { 2 }) {
            if *name != "factors" {
                values = reader.floats(name, features * offsets.len())?;
            }
            for (record, values) in
                network.table.chunks_exact_mut(floats).zip(values.chunks(offsets.len().max(1)))
            {
                offsets.iter().zip(values).for_each(|(&at, &value)| record[at] = value);
            }
        }
        Ok(network)
    }
}
