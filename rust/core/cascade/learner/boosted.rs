//! Boosted trees as a learner: one model for each fold, stopped on that fold.

use std::ops::Range;

use super::{FittedLearner, Learner, LearnerJob, Vectors};
use crate::boost::{BinnedBooster, BinnedRows, BoostParams};
use crate::random::keyed;
use crate::tree::{BinnedMatrix, ENCODING_FOLDS, TreeEnsemble, WalkScratch};
use crate::{Control, Result, parallel};

/// The number of folds, unless the learner or the cascade sets it.
const FOLDS: usize = 5;

/// A learner whose folds are trained one part at a time, so that it can be given up after the first.
pub(in crate::cascade) struct BoostedFolds<'a> {
    params: &'a BoostParams,
    job: LearnerJob<'a>,
    folds: Vec<Vec<u32>>,
    models: Vec<BinnedBooster>,
    vectors: Vectors,
    gains: Vec<f64>,
}

/// One fold's model, its gains, and its vectors for that fold and for the rows that are only predicted.
struct FoldModel {
    model: BinnedBooster,
    gains: Vec<f64>,
    held_out: Vec<f64>,
    others: Vec<f64>,
}

impl<'a> BoostedFolds<'a> {
    pub(in crate::cascade) fn new(params: &'a BoostParams, job: &LearnerJob<'a>) -> Self {
        let count = params.n_folds.or(job.params.cv).unwrap_or(FOLDS);
        Self {
            params,
            job: *job,
            folds: job.targets.folds(job.rows, count, job.seed),
            models: Vec::new(),
            vectors: Vectors::new(job.targets),
            gains: vec![0.0; job.binned.width()],
        }
    }

    /// Trains the first fold, and returns its rows and their vectors.
    pub(in crate::cascade) fn first(&mut self, control: &Control) -> Result<(&[u32], &Vectors)> {
        self.train(0..1, control)?;
        Ok((&self.folds[0], &self.vectors))
    }

    /// Trains the remaining folds.
    pub(in crate::cascade) fn finish(mut self, control: &Control) -> Result<FittedLearner> {
        self.train(self.models.len()..self.folds.len(), control)?;
        let total = self.gains.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        Ok(FittedLearner {
            learner: Learner::Boost(BinnedBooster::mean(&self.models)?),
            vectors: self.vectors,
            importances: self.gains.iter().map(|gain| gain / total).collect(),
        })
    }

    fn train(&mut self, folds: Range<usize>, control: &Control) -> Result<()> {
        let threads = rayon::current_num_threads().div_ceil(folds.len().max(1));
        let fitted = parallel::try_map(folds.clone(), |f| self.train_fold(f, threads, control))?;
        for (f, FoldModel { model, gains, held_out, others }) in folds.zip(fitted) {
            self.vectors.add(&self.folds[f], &held_out, 1.0);
            self.vectors.add(self.job.predict_only, &others, 1.0 / self.folds.len() as f64);
            self.gains.iter_mut().zip(gains).for_each(|(sum, gain)| *sum += gain);
            self.models.push(model);
        }
        Ok(())
    }

    fn train_fold(&self, f: usize, threads: usize, control: &Control) -> Result<FoldModel> {
        let (LearnerJob { targets, rows, predict_only, .. }, fold) = (self.job, &self.folds[f]);
        let seed = keyed(!self.job.seed, f as u64);
        let reencoded = self.job.binned.encoded_features().next().map(|_| {
            let numbers = targets.groups.fold_numbers(ENCODING_FOLDS.into(), seed);
            let mut numbers = Vec::from_iter(numbers.into_iter().map(|number| number as u8));
            fold.iter().chain(predict_only).for_each(|&row| numbers[row as usize] = ENCODING_FOLDS);
            self.job.binned.reencoded(&numbers)
        });
        let binned = reencoded.as_ref().unwrap_or(self.job.binned);
        let positions = fold.iter().filter_map(|row| rows.binary_search(row).ok());
        let held_out =
            Vec::from_iter(positions.map(|at| at as u32).filter(|_| self.folds.len() > 1));
        let (values, weights) = targets.values_and_weights(rows);
        let training = BinnedRows {
            binned,
            rows,
            targets: &values,
            weights: weights.as_deref(),
            held_out: &held_out,
            classes: targets.classes,
        };
        let (model, gains) = self.params.fit_binned(&training, (seed, threads), control)?;
        let predict = |rows| predict(&model, binned, rows, targets.outputs());
        Ok(FoldModel { held_out: predict(fold), others: predict(predict_only), model, gains })
    }
}

fn predict(model: &BinnedBooster, binned: &BinnedMatrix, rows: &[u32], outputs: usize) -> Vec<f64> {
    let (width, mut out) = (binned.width(), vec![0.0; rows.len() * outputs]);
    let block = TreeEnsemble::block_rows(width).min(rows.len()).max(1);
    let starts = Vec::from_iter((0..block).map(|row| (row * width) as u32));
    let (mut codes, mut walk, mut sums) = (vec![0; block * width], WalkScratch::default(), vec![]);
    for (rows, out) in rows.chunks(block).zip(out.chunks_mut(block * outputs)) {
        binned.copy_rows(rows, &mut codes);
        model.predict((&codes, &starts[..rows.len()]), (&mut walk, &mut sums), out);
    }
    out
}
