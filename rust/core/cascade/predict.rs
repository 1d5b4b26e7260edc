//! Predicts a block of rows: each passes through the levels until its prediction is confident.
//!
//! Every row has one array of codes, which all learners read in place. A scan is computed only when
//! a level first reads it, and only for the rows that reach that level.

use super::confidence::{calibrate, most_likely};
use super::learner::{self, LearnerInput};
use super::level::Level;
use super::model::DeepForest;
use super::predictions::blend;
use super::scan::{self, Signals};
use crate::data::{Dense, Features, with_cells};

#[derive(Default)]
pub(crate) struct Scratch {
    codes: Vec<u8>,
    /// Where the codes of each row that is still active start.
    starts: Vec<u32>,
    signals: Signals,
    scan: scan::Scratch,
    numbers: Vec<f32>,
    learner: learner::Scratch,
    learner_output: Vec<f64>,
    /// By row: the linear vector, the learners' vectors at the last level, and the prediction so far.
    linear: Vec<f32>,
    vectors: Vec<f32>,
    predictions: Vec<f32>,
}

impl DeepForest {
    /// The length of a row's class vectors at one level.
    fn vectors_len(&self) -> usize {
        self.levels[0].learners.len() * self.outputs()
    }

    /// The position of a view's first feature.
    fn start(&self, view: usize) -> usize {
        let before: usize = self.views[..view].iter().map(|view| view.bins.width()).sum();
        self.linear_width + self.vectors_len() + before
    }

    /// The number of codes in a row.
    pub(super) fn stride(&self) -> usize {
        self.start(self.views.len())
    }

    /// Makes room for `rows` rows, and one more so that every view's last row has a whole stride.
    fn prepare(&self, rows: usize, scratch: &mut Scratch) {
        scratch.codes.resize((rows + 1) * self.stride(), 0);
        scratch.vectors.resize(rows * self.vectors_len(), 0.0);
        scratch.linear.clear();
        scratch.linear.resize(rows * self.linear_width, 0.0);
        scratch.predictions.clear();
        scratch.predictions.resize(rows * self.outputs(), 0.0);
        scratch.starts.clear();
        scratch.starts.extend((0..rows).map(|row| (row * self.stride()) as u32));
    }

    pub(super) fn predict_block(
        &self,
        features: &Features,
        scratch: &mut Scratch,
        out: &mut [f64],
    ) {
        let rows = features.rows();
        self.prepare(rows, scratch);
        match &self.scaler {
            Some(scaler) => scaler.load(&self.encoder, features, 0..rows, &mut scratch.signals),
            None => {
                let codes = &mut scratch.codes[self.start(0)..][..rows * self.stride()];
                self.views[0].bins.encode(features, 0..rows, self.stride(), codes);
            }
        }
        self.run_levels(scratch, out);
    }

    pub(super) fn predict_dense(
        &self,
        rows: &Dense,
        scratch: &mut Scratch,
        out: &mut [f64],
    ) -> bool {
        if self.scaler.is_some() {
            return false;
        }
        self.prepare(rows.rows, scratch);
        let (bins, stride) = (&self.views[0].bins, self.stride());
        let codes = &mut scratch.codes[self.start(0)..][..rows.rows * stride];
        with_cells!(rows, values => bins.encode_numbers(values, rows.columns, stride, codes));
        self.run_levels(scratch, out);
        true
    }

    fn run_levels(&self, scratch: &mut Scratch, out: &mut [f64]) {
        let (outputs, width, stride) = (self.outputs(), self.vectors_len(), self.stride());
        let mut scanned = 0;
        for (depth, level) in self.levels.iter().enumerate() {
            if scratch.starts.is_empty() {
                break;
            }
            (scanned..level.views.end).for_each(|view| self.scan(view, scratch));
            scanned = scanned.max(level.views.end);
            self.bin_vectors(level, scratch);

            let Scratch {
                codes,
                starts,
                learner: learner_scratch,
                learner_output,
                linear,
                vectors,
                predictions,
                ..
            } = scratch;
            learner_output.resize(starts.len() * outputs, 0.0);
            let (linear, len) = (&linear[..], self.linear_width);
            let linear = &|start: u32| &linear[start as usize / stride * len..][..len];
            let classes = self.encoder.classes().map(|classes| classes.len());
            for (index, learner) in level.learners.iter().enumerate() {
                learner.predict(
                    LearnerInput { codes, starts, linear, classes },
                    learner_scratch,
                    learner_output,
                );
                for (&start, vector) in starts.iter().zip(learner_output.chunks_exact(outputs)) {
                    let slot = &mut vectors[start as usize / stride * width + index * outputs..];
                    slot.iter_mut().zip(vector).for_each(|(slot, &p)| *slot = p as f32);
                }
            }
            let is_last = depth + 1 == self.levels.len();
            starts.retain(|&start| {
                let row = start as usize / stride;
                let prediction = &mut predictions[row * outputs..][..outputs];
                blend((&vectors[row * width..][..width], &level.shares), level.weight, prediction);
                let exits = is_last
                    || level
                        .summary
                        .threshold
                        .is_some_and(|threshold| most_likely(prediction).1 >= threshold);
                if exits {
                    self.write_scores(level, prediction, &mut out[row * outputs..][..outputs]);
                }
                !exits
            });
        }
    }

    fn scan(&self, view: usize, scratch: &mut Scratch) {
        let (Some(scan), bins) = (&self.views[view].scan, &self.views[view].bins) else { return };
        let (first, stride) = (self.start(view), self.stride());
        scratch.numbers.resize(scan.width(), 0.0);
        for start in scratch.starts.iter().map(|&start| start as usize) {
            scan.transform(
                scratch.signals.row(start / stride),
                &mut scratch.scan,
                &mut scratch.numbers,
            );
            let codes = &mut scratch.codes[start + first..][..bins.width()];
            bins.encode_numbers(&scratch.numbers, scan.width(), bins.width(), codes);
        }
    }

    /// Bins the linear vector and the class vectors of the level before.
    fn bin_vectors(&self, level: &Level, scratch: &mut Scratch) {
        let (first, width, stride) = (self.linear_width, self.vectors_len(), self.stride());
        for start in scratch.starts.iter().map(|&start| start as usize) {
            let codes = &mut scratch.codes[start..][..stride];
            if let Some((vector, bins)) = &level.linear {
                let len = vector.outputs();
                let values = &mut scratch.linear[start / stride * first..][..len];
                vector.apply(codes, values);
                bins.encode_numbers(values, len, len, &mut codes[..len]);
            }
            if let Some(bins) = &level.previous {
                let vectors = &scratch.vectors[start / stride * width..][..width];
                bins.encode_numbers(vectors, width, width, &mut codes[first..][..width]);
            }
        }
    }

    fn write_scores(&self, level: &Level, prediction: &[f32], out: &mut [f64]) {
        if self.encoder.classes().is_none() {
            out[0] =
                (self.centre + self.scale * f64::from(prediction[0])).clamp(f64::MIN, f64::MAX);
        } else if let Some(power) = level.power {
            calibrate(prediction, power, out);
        } else {
            let sum: f64 = prediction.iter().map(|&p| f64::from(p)).sum();
            out.iter_mut().zip(prediction).for_each(|(out, &p)| *out = f64::from(p) / sum);
        }
    }
}
