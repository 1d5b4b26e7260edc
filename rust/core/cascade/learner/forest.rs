//! A forest as a learner. A training row's vector is out of bag, or out of fold with `cv`.

use super::{FittedLearner, Learner, LearnerJob, Vectors};
use crate::data::training_rows;
use crate::forest::{ForestKind, ForestParams, TrainingSet, TreeParams};
use crate::random::keyed;
use crate::{Control, Result};

/// Fits a forest with its own size and limits.
pub(super) fn fit_given(
    params: &ForestParams,
    job: &LearnerJob,
    control: &Control,
) -> Result<FittedLearner> {
    let tree_params = params.tree_params(job.targets.task(), job.rows.len(), job.binned.width());
    fit(tree_params, params.n_estimators, job, control)
}

/// Fits a forest of full trees, which draw the square root of the features at each node.
pub(super) fn fit_kind(
    kind: ForestKind,
    trees: usize,
    job: &LearnerJob,
    control: &Control,
) -> Result<FittedLearner> {
    let (bootstrap, features) = (kind == ForestKind::Random, job.binned.width().isqrt());
    fit(TreeParams { bootstrap, ..TreeParams::new(kind, features, 0) }, trees, job, control)
}

fn fit(
    mut tree_params: TreeParams,
    trees: usize,
    job: &LearnerJob,
    control: &Control,
) -> Result<FittedLearner> {
    let &LearnerJob { params, targets, binned, rows, predict_only, .. } = job;
    tree_params.bootstrap |= params.cv.is_none();
    // Drawn in proportion to its weight, a heavy row would never be out of bag.
    tree_params.uniform_draws = true;
    let trees = 0..(trees as f64 * job.size_factor) as usize;
    let folds = targets.folds(rows, params.cv.unwrap_or(1), job.seed);
    let refits = params.refit && folds.len() > 1;
    let share = if refits { 1.0 } else { 1.0 / folds.len() as f64 };
    let (mut forests, mut importances) = (Vec::new(), vec![0.0; binned.width()]);
    let mut vectors = Vectors::new(targets);
    // A refit is one more pass, whose fold has no row.
    let no_rows = Vec::new();
    for (f, fold) in folds.iter().chain(refits.then_some(&no_rows)).enumerate() {
        tree_params.seed = keyed(!job.seed, f as u64);
        let train_rows = training_rows(&folds, f);
        let held_out = &[if folds.len() > 1 { &fold[..] } else { &[] }, predict_only].concat();
        let training = TrainingSet { held_out, ..targets.training(binned, &train_rows) };
        let fitted = training.grow(&tree_params, trees.clone(), control)?;
        let held_out = match params.cv {
            None => training.out_of_bag(&tree_params, &fitted.trees, control)?.vectors,
            Some(_) => fitted.trees.predict_binned(binned, fold, control)?,
        };
        vectors.add(fold, &held_out, 1.0);
        if !refits || fold.is_empty() {
            importances.iter_mut().zip(fitted.importances()).for_each(|(sum, x)| *sum += share * x);
            let others = fitted.trees.predict_binned(binned, predict_only, control)?;
            vectors.add(predict_only, &others, share);
            forests.push(fitted.trees);
        }
    }
    Ok(FittedLearner { learner: Learner::Forest(forests), vectors, importances })
}
