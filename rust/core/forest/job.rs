//! A fit in steps that can run in different processes: bin, grow ranges of trees, join.

use std::ops::Range;
use std::sync::Arc;

use super::model::{Estimates, Forest};
use super::{ForestParams, Grown, Growth, OutOfBag, Targets, Training};
use crate::data::Encoder;
use crate::file::{Archive, Writer, check};
use crate::limits::check_memory;
use crate::tree::{Binned, Bins, Trees};
use crate::{Control, Dataset, Error, Result};

const JOB: &str = "forest-job";
const RANGE: &str = "forest-trees";

/// Binned training rows, and the parameters to grow a forest on them with.
#[derive(Debug)]
pub struct ForestJob {
    encoder: Arc<Encoder>,
    params: ForestParams,
    bins: Bins,
    binned: Binned,
    /// One of these two is empty.
    labels: Vec<u16>,
    values: Vec<f64>,
    weights: Option<Vec<f32>>,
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
        let (bins, binned) = Bins::fit(data, params.random_state, control)?;
        Ok(Self { encoder, params: params.clone(), bins, binned, labels, values, weights })
    }

    fn training(&self) -> Training<'_> {
        let targets = match self.encoder.classes() {
            Some(classes) => Targets::Classes { labels: &self.labels, classes: classes.len() },
            None => Targets::Values { values: &self.values, outputs: 1 },
        };
        Training { binned: &self.binned, targets, weights: self.weights.as_deref(), rows: None }
    }

    fn growth(&self) -> Growth {
        self.params.growth(self.encoder.task(), self.binned.rows(), self.binned.width())
    }

    pub(super) fn run(&self, control: &Control<'_>) -> Result<Forest> {
        let grown = self.training().grow(&self.growth(), 0..self.params.n_estimators, control)?;
        self.finish(grown, control)
    }

    /// Grows some of the trees, for [`join`](Self::join).
    pub fn grow(&self, trees: Range<usize>, control: &Control<'_>) -> Result<Vec<u8>> {
        if trees.is_empty() || trees.end > self.params.n_estimators {
            let expected = format!("a part of 0..{}", self.params.n_estimators);
            return Err(Error::parameter("the range of trees", format!("{trees:?}"), expected));
        }
        let grown = self.training().grow(&self.growth(), trees.clone(), control)?;
        let mut w = Writer::default();
        w.entry("first", &trees.start);
        w.array("decreases", &grown.decreases);
        grown.trees.write(&mut w);
        w.finish(RANGE)
    }

    /// The forest of ranges that cover all the trees, in order. It equals the one that `fit` gives.
    pub fn join(&self, ranges: &[&[u8]], control: &Control<'_>) -> Result<Forest> {
        let (width, trees) = (self.binned.width(), self.training().targets.no_trees());
        let mut all = Grown { trees, decreases: vec![0; width] };
        for bytes in ranges {
            control.check()?;
            let archive = Archive::open(bytes)?;
            let r = archive.reader();
            let follows = archive.kind() == RANGE && r.entry::<usize>("first")? == all.trees.len();
            let trees = Trees::read(&r, width, all.trees.outputs())?;
            check(follows && trees.classifies() == all.trees.classifies(), "the ranges of trees")?;
            all.trees.append(&trees)?;
            for (sum, added) in all.decreases.iter_mut().zip(r.array_of("decreases", width)?) {
                *sum = sum.saturating_add(added);
            }
        }
        check(all.trees.len() == self.params.n_estimators, "the ranges of trees")?;
        self.finish(all, control)
    }

    fn finish(&self, grown: Grown, control: &Control<'_>) -> Result<Forest> {
        let (training, growth, columns) = (self.training(), self.growth(), self.encoder.width());
        let sources: Vec<_> = (0..self.bins.width()).map(|f| self.bins.source(f) as u32).collect();
        let mut estimates = Estimates { importances: vec![0.0; columns], ..Estimates::default() };
        for (&source, importance) in sources.iter().zip(grown.importances()) {
            estimates.importances[source as usize] += importance;
        }
        let mut trees = grown.trees;
        if self.params.oob_score {
            let size = 8.0 * self.binned.rows() as f64 * trees.outputs() as f64;
            check_memory("the out-of-bag predictions", size)?;
            let predicted = training.out_of_bag(&growth, &trees, control)?;
            estimates.oob_score = Some(self.score(&predicted));
            estimates.oob_predictions = Some(predicted.vectors);
        }
        if self.params.oob_importance {
            let rises =
                training.permutation_importances(&growth, &trees, (&sources, columns), control);
            estimates.oob_importances = Some(rises?);
        }
        // The model bins only the features that its trees read.
        let used = trees.features(self.bins.width());
        if used.len() < self.bins.width() {
            let mut renamed = vec![0; self.bins.width()];
            used.iter().zip(0..).for_each(|(&old, new)| renamed[old as usize] = new);
            trees.remap(|feature| renamed[feature as usize]);
        }
        let (encoder, params) = (self.encoder.clone(), self.params.clone());
        Ok(Forest { encoder, params, bins: self.bins.select(&used), trees, estimates })
    }

    /// Accuracy or R², over the rows that some tree left out; over all rows if there is none.
    fn score(&self, predicted: &OutOfBag) -> f64 {
        let any = predicted.votes.iter().any(|&votes| votes > 0);
        let rows = || (0..self.binned.rows()).filter(|&row| predicted.votes[row] > 0 || !any);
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
        let bins = Bins::read(&r.scope("bins"), &encoder)?;
        let binned = Binned::read(&r.scope("binned"), rows, bins.width())?;
        Ok(Self { encoder, params, bins, binned, labels, values, weights })
    }
}

/// Each row's weight times its class's, over the largest such product; none if all are equal.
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
