//! A fit in three steps that can run in different processes: bin the rows, grow ranges of trees,
//! and join the ranges.

use std::ops::Range;
use std::sync::Arc;

use super::model::{Forest, TrainingMetrics};
use super::{FittedTrees, ForestParams, OutOfBag, TargetsRef, TrainingSet, TreeParams};
use crate::data::{Encoder, Groups, HeldOutScore};
use crate::file::{Archive, Writer, check};
use crate::limits::check_memory;
use crate::tree::{BinMapper, BinnedMatrix, TreeEnsemble};
use crate::{Control, Dataset, Error, Result};

const JOB: &str = "forest-job";
const RANGE: &str = "forest-trees";

/// Binned training rows, and the parameters to grow a forest on them with.
#[derive(Debug)]
pub struct ForestJob {
    encoder: Arc<Encoder>,
    params: ForestParams,
    bins: BinMapper,
    binned: BinnedMatrix,
    /// `labels` is empty for regression, and `values` for classification.
    labels: Vec<u16>,
    values: Vec<f64>,
    weights: Option<Vec<f32>>,
    /// What the bootstrap draws, as in [`TrainingSet`], and that in words.
    clusters: Vec<u32>,
    out_of_bag: String,
}

impl ForestJob {
    /// Bins the rows.
    pub fn new(params: &ForestParams, data: &Dataset<'_>, control: &Control<'_>) -> Result<Self> {
        let encoder = data.encoder().clone();
        params.check(encoder.task())?;
        let (mut values, weights) = data.targets()?;
        let (mut labels, mut factors) = (Vec::new(), None);
        if let Some(classes) = encoder.classes() {
            labels = std::mem::take(&mut values).iter().map(|&class| class as u16).collect();
            let by_class = params.class_weight.as_ref();
            factors = by_class.map(|w| w.resolve(classes, &data.totals().classes)).transpose()?;
        }
        let weights = relative_weights(weights, factors, &labels);
        let (bins, binned) = BinMapper::fit(data, params.random_state, control)?;
        let draws = params.tree_params(encoder.task(), data.rows(), binned.width()).bootstrap;
        let alone = Groups::alone(data.rows());
        let groups = if draws { data.groups(control)? } else { &alone };
        let (clusters, out_of_bag) =
            (groups.clusters().into(), groups.grouping.describe("out of bag"));
        let params = params.clone();
        Ok(Self { encoder, params, bins, binned, labels, values, weights, clusters, out_of_bag })
    }

    fn training(&self) -> TrainingSet<'_> {
        let targets = match self.encoder.classes() {
            Some(classes) => TargetsRef::Classes { labels: &self.labels, classes: classes.len() },
            None => TargetsRef::Values { values: &self.values, outputs: 1 },
        };
        let (weights, clusters) = (self.weights.as_deref(), &self.clusters);
        TrainingSet { weights, clusters, ..TrainingSet::new(&self.binned, targets) }
    }

    fn tree_params(&self) -> TreeParams {
        let (task, rows, width) = (self.encoder.task(), self.binned.rows(), self.binned.width());
        TreeParams { covers: true, ..self.params.tree_params(task, rows, width) }
    }

    pub(super) fn run(&self, control: &Control<'_>) -> Result<Forest> {
        let fitted =
            self.training().grow(&self.tree_params(), 0..self.params.n_estimators, control)?;
        self.finish(fitted, control)
    }

    /// Grows some of the trees, for [`join`](Self::join).
    pub fn grow(&self, trees: Range<usize>, control: &Control<'_>) -> Result<Vec<u8>> {
        if trees.is_empty() || trees.end > self.params.n_estimators {
            let expected = format!("a part of 0..{}", self.params.n_estimators);
            return Err(Error::parameter("the range of trees", format!("{trees:?}"), expected));
        }
        let fitted = self.training().grow(&self.tree_params(), trees.clone(), control)?;
        let mut w = Writer::default();
        w.entry("first", &trees.start);
        w.array("decreases", &fitted.impurity_decreases);
        fitted.trees.write(&mut w);
        w.finish(RANGE)
    }

    /// Joins ranges that cover all the trees, in order. The forest equals the one that `fit` gives.
    pub fn join(&self, ranges: &[&[u8]], control: &Control<'_>) -> Result<Forest> {
        let (width, trees) = (self.binned.width(), self.training().targets.empty_ensemble());
        let mut all = FittedTrees { trees, impurity_decreases: vec![0; width] };
        for bytes in ranges {
            control.check()?;
            let archive = Archive::open(bytes)?;
            let r = archive.reader();
            let follows = archive.kind() == RANGE && r.entry::<usize>("first")? == all.trees.len();
            let trees = TreeEnsemble::read(&r, width, all.trees.outputs())?;
            check(follows && trees.classifies() == all.trees.classifies(), "the ranges of trees")?;
            all.trees.append(&trees)?;
            for (sum, added) in
                all.impurity_decreases.iter_mut().zip(r.array_of("decreases", width)?)
            {
                *sum = sum.saturating_add(added);
            }
        }
        check(all.trees.len() == self.params.n_estimators, "the ranges of trees")?;
        self.finish(all, control)
    }

    fn finish(&self, fitted: FittedTrees, control: &Control<'_>) -> Result<Forest> {
        let (training, tree_params, columns) =
            (self.training(), self.tree_params(), self.encoder.width());
        // All the features of a column count as one, and are shuffled together.
        let source = |feature| self.encoder.primary_of(self.bins.source(feature)) as u32;
        let sources: Vec<_> = (0..self.bins.width()).map(source).collect();
        let mut metrics =
            TrainingMetrics { importances: vec![0.0; columns], ..TrainingMetrics::default() };
        for (&source, importance) in sources.iter().zip(fitted.importances()) {
            metrics.importances[source as usize] += importance;
        }
        let mut trees = fitted.trees;
        if self.params.oob_score {
            let size = 8.0 * self.binned.rows() as f64 * trees.outputs() as f64;
            check_memory("the out-of-bag predictions", size)?;
            let predicted = training.out_of_bag(&tree_params, &trees, control)?;
            let score = self.score(&predicted);
            let metric = if trees.classifies() { "accuracy" } else { "r2" };
            metrics.oob_score = Some(score);
            metrics.held_out = HeldOutScore::new(metric, score, self.out_of_bag.clone());
            metrics.oob_predictions = Some(predicted.vectors);
        }
        if self.params.oob_importance {
            let increases = training.permutation_importances(
                &tree_params,
                &trees,
                (&sources, columns),
                control,
            );
            metrics.oob_importances = Some(increases?);
        }
        // The model bins only the features that its trees read.
        let used = trees.features(self.bins.width());
        if used.len() < self.bins.width() {
            let mut new_index = vec![0; self.bins.width()];
            used.iter().zip(0..).for_each(|(&old, new)| new_index[old as usize] = new);
            trees.remap(|feature| new_index[feature as usize]);
        }
        let (encoder, params) = (self.encoder.clone(), self.params.clone());
        Ok(Forest { encoder, params, bins: self.bins.select(&used), trees, metrics })
    }

    /// Accuracy or R², over the rows that some tree left out; over all rows if there is none.
    fn score(&self, predicted: &OutOfBag) -> f64 {
        let any = predicted.tree_counts.iter().any(|&tree_counts| tree_counts > 0);
        let rows = || (0..self.binned.rows()).filter(|&row| predicted.tree_counts[row] > 0 || !any);
        let mean = |of: &dyn Fn(usize) -> f64| rows().map(of).sum::<f64>() / rows().count() as f64;
        if let Some(classes) = self.encoder.classes() {
            return mean(&|row| {
                let shares = &predicted.vectors[row * classes.len()..][..classes.len()];
                let most = shares.iter().copied().fold(0.0, f64::max);
                let chosen = shares.iter().position(|&share| share == most);
                f64::from(chosen == Some(self.labels[row].into()))
            });
        }
        let centre = self.values[0] + mean(&|row| self.values[row] - self.values[0]);
        let error = mean(&|row| (predicted.vectors[row] - self.values[row]).powi(2));
        match mean(&|row| (self.values[row] - centre).powi(2)) {
            0.0 => f64::from(error <= (1e-12 * centre).powi(2)),
            variance => (1.0 - error / variance).max(f64::MIN),
        }
    }

    /// The job as bytes, about one for each cell. They are not a model file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut w = Writer::default();
        w.entry("params", &self.params);
        w.scope("encoder", |w| self.encoder.write(w));
        w.scope("bins", |w| self.bins.write(w));
        w.scope("binned", |w| self.binned.write(w));
        w.array("labels", &self.labels);
        w.array("values", &self.values);
        self.weights.iter().for_each(|weights| w.array("weights", weights));
        w.array("clusters", &self.clusters);
        w.entry("out_of_bag", &self.out_of_bag);
        w.finish(JOB)
    }

    /// Opens what [`to_bytes`](Self::to_bytes) gave.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let archive = Archive::open(bytes)?;
        check(archive.kind() == JOB, "it holds no binned rows")?;
        let r = archive.reader();
        let encoder = Arc::new(Encoder::read(&r.scope("encoder"))?);
        let params: ForestParams = r.entry("params")?;
        params.check(encoder.task())?;
        let labels: Vec<u16> = r.array("labels")?;
        let values: Vec<f64> = r.array("values")?;
        let rows = if encoder.classes().is_some() { labels.len() } else { values.len() };
        let known = labels.iter().all(|&label| usize::from(label) < encoder.outputs());
        check(known && values.iter().all(|value| value.is_finite()), "the targets")?;
        let weights = r.has("weights").then(|| r.floats::<f32>("weights", rows)).transpose()?;
        check(weights.iter().flatten().all(|&weight| weight >= 0.0), "the weights")?;
        let bins = BinMapper::read(&r.scope("bins"), &encoder)?;
        let binned = BinnedMatrix::read(&r.scope("binned"), rows, bins.width())?;
        let (clusters, out_of_bag) = (r.array::<u32>("clusters")?, r.entry("out_of_bag")?);
        check([0, rows].contains(&clusters.len()), "the groups")?;
        Ok(Self { encoder, params, bins, binned, labels, values, weights, clusters, out_of_bag })
    }
}

/// Each row's sample weight times its class weight, scaled to a maximum of one. `None` if all are
/// equal.
pub(crate) fn relative_weights(
    rows: Option<Vec<f32>>,
    classes: Option<Vec<f64>>,
    labels: &[u16],
) -> Option<Vec<f32>> {
    let weight = |row: usize| {
        let of_class = classes.as_ref().map_or(1.0, |classes| classes[labels[row] as usize]);
        of_class * rows.as_ref().map_or(1.0, |rows| rows[row].into())
    };
    let weights = (0..rows.as_ref().map_or(labels.len(), Vec::len)).map(weight);
    let most = weights.clone().fold(0.0, f64::max);
    let differ = weights.clone().any(|weight| weight < most);
    differ.then(|| weights.map(|weight| (weight / most) as f32).collect())
}
