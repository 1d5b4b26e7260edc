//! The fitted deep forest: fitting, saving and loading.

use std::sync::Arc;

use super::grow::{FittedLevel, grow};
use super::level::{Level, LevelBounds, LevelSummary};
use super::params::DeepForestParams;
use super::predict::Scratch;
use super::scan::{Scaler, Scan};
use super::targets::Targets;
use super::views::{View, Views};
use crate::data::{Dataset, Dense, Encoder, Features, HeldOutScore};
use crate::file::{Reader, Writer, check};
use crate::model::{Family, fitted};
use crate::tree::TreeEnsemble;
use crate::{Control, Error, Result, SaveOptions};

/// The most positions that a tree's node can index.
const MAX_POSITIONS: usize = crate::tree::MAX_FEATURES;

/// A fitted cascade of forests, with its scanners.
#[derive(Clone)]
pub struct DeepForest {
    pub(super) encoder: Arc<Encoder>,
    params: DeepForestParams,
    /// Present if the views are scans.
    pub(super) scaler: Option<Scaler>,
    /// The views, reduced to the features that some level reads.
    pub(super) views: Vec<View>,
    pub(super) levels: Vec<Level>,
    /// The positions that a row has for the linear vector.
    pub(super) linear_width: usize,
    /// A regression prediction is `centre + scale * output`.
    pub(super) centre: f64,
    pub(super) scale: f64,
    /// The importance of each field or slot of the encoder.
    importances: Vec<f64>,
    /// Factors on the class probabilities; empty if there are none.
    class_weights: Vec<f64>,
    pub(crate) held_out: Option<HeldOutScore>,
}

fitted!(DeepForest);

impl DeepForestParams {
    /// Fits a deep forest, on rayon's current pool.
    pub fn fit(&self, data: &Dataset<'_>) -> Result<DeepForest> {
        self.fit_with(data, &Control::default())
    }

    /// [`fit`](Self::fit), with progress and cancellation.
    pub fn fit_with(&self, data: &Dataset<'_>, control: &Control<'_>) -> Result<DeepForest> {
        self.check()?;
        self.learners.iter().try_for_each(|learner| learner.check(self, data.encoder().task()))?;
        let class_weights = match (&self.class_weight, data.encoder().classes()) {
            (Some(weights), Some(classes)) => weights.resolve(classes, &data.totals().classes)?,
            (Some(_), None) => {
                return Err(Error::parameter("class_weight", "weights", "unset for regression"));
            }
            (None, _) => Vec::new(),
        };
        let targets = Targets::new(data, control)?;
        let mut views = Views::new(self, data, &targets, control)?;
        let (mut levels, held_out) = grow(self, &targets, &mut views, control)?;
        views.views.truncate(
            levels.iter().map(|fitted_level| fitted_level.level.views.end).max().unwrap_or(0),
        );
        let importances = column_importances(&levels, &views, data.encoder());
        let linear_width = drop_unused_features(&mut levels, &mut views, targets.outputs())?;
        levels
            .iter_mut()
            .for_each(|fitted_level| fitted_level.level.summary.loss *= targets.scale.powi(2));
        Ok(DeepForest {
            encoder: data.encoder().clone(),
            params: self.clone(),
            scaler: views.scaler,
            views: views.views,
            levels: levels.into_iter().map(|fitted_level| fitted_level.level).collect(),
            linear_width,
            centre: targets.centre,
            scale: targets.scale,
            importances,
            class_weights,
            held_out,
        })
    }
}

/// The importance of each field or slot. A level is weighted by the rows that leave there.
fn column_importances(levels: &[FittedLevel], views: &Views, encoder: &Encoder) -> Vec<f64> {
    let mut by_position = vec![0.0; views.start(views.views.len())];
    for fitted_level in levels {
        let rows = fitted_level.level.summary.leaving as f64;
        by_position
            .iter_mut()
            .zip(&fitted_level.importances)
            .for_each(|(sum, share)| *sum += rows * share);
    }
    let mut importances = vec![0.0; encoder.width()];
    for (index, view) in views.views.iter().enumerate() {
        view.add_importances(
            &by_position[views.start(index)..views.start(index + 1)],
            encoder,
            &mut importances,
        );
    }
    let total = importances.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    importances.iter().map(|share| share / total).collect()
}

/// Drops the features that no level reads, and points every learner at what remains. Returns the
/// positions that stay for the linear vector.
fn drop_unused_features(
    levels: &mut [FittedLevel],
    views: &mut Views,
    outputs: usize,
) -> Result<usize> {
    let starts: Vec<usize> = (0..=views.views.len()).map(|view| views.start(view)).collect();
    let linear = levels.iter().filter_map(|fitted_level| fitted_level.level.linear.as_ref());
    let linear_width = linear.map(|(vector, _)| vector.outputs()).fold(outputs, usize::max);
    let mut used = vec![false; starts[starts.len() - 1]];
    used[..linear_width].fill(true);
    used[views.vector_positions().start..][..levels[0].level.learners.len() * outputs].fill(true);
    for fitted_level in &*levels {
        let terms = fitted_level.level.linear.iter().flat_map(|(vector, _)| &vector.features);
        fitted_level.positions.iter().chain(terms).for_each(|&at| used[at as usize] = true);
    }
    for (view, span) in views.views.iter_mut().zip(starts.windows(2)) {
        let used = &mut used[span[0]..span[1]];
        if !used.contains(&true) {
            used.iter_mut().take(1).for_each(|used| *used = true);
        }
        let kept: Vec<u32> = (0..).zip(used).filter(|(_, used)| **used).map(|(j, _)| j).collect();
        view.bins = view.bins.select(&kept);
    }
    if views.start(views.views.len()) > MAX_POSITIONS {
        return Err(Error::data(format!(
            "the levels read over {MAX_POSITIONS} features; turn feature_screening on"
        )));
    }
    let count =
        |before: &mut u32, &used: &bool| Some(std::mem::replace(before, *before + u32::from(used)));
    let new_positions: Vec<u32> = used.iter().scan(0, count).collect();
    for FittedLevel { level, positions, .. } in levels {
        let terms = level.linear.iter_mut().flat_map(|(vector, _)| &mut vector.features);
        positions.iter_mut().chain(terms).for_each(|at| *at = new_positions[*at as usize]);
        level.learners.iter_mut().for_each(|learner| learner.remap(positions));
    }
    Ok(linear_width)
}

impl DeepForest {
    /// The training statistics of each level.
    pub fn levels(&self) -> impl ExactSizeIterator<Item = &LevelSummary> {
        self.levels.iter().map(|level| &level.summary)
    }

    /// For each level, the kinds of its learners (`"forest"`, `"boost"` or `"linear"`), each with its
    /// weight in the level's prediction.
    pub fn learner_weights(&self) -> Vec<Vec<(&'static str, f32)>> {
        let of_level = |Level { learners, shares, .. }: &Level| {
            let share = |at: usize| shares.get(at).copied().unwrap_or(1.0 / learners.len() as f32);
            learners.iter().enumerate().map(|(at, learner)| (learner.kind(), share(at))).collect()
        };
        self.levels.iter().map(of_level).collect()
    }

    /// Each column that the model reads, by its position in the training input, with its share of
    /// the decrease in impurity. That of a class vector or a scan goes to the columns behind it.
    pub fn feature_importances(&self) -> Vec<(usize, f64)> {
        self.encoder.sum_by_column(&self.importances)
    }

    /// Multiplies each probability by its class weight and renormalises, which minimises the
    /// weighted log loss. Sample weights would barely change trees that are grown to pure leaves.
    fn apply_class_weights(&self, scores: &mut [f64]) {
        if self.class_weights.is_empty() {
            return;
        }
        for row in scores.chunks_exact_mut(self.class_weights.len()) {
            row.iter_mut()
                .zip(&self.class_weights)
                .for_each(|(p, weight)| *p = p.max(1e-12) * weight);
            let total = row.iter().sum::<f64>().max(f64::MIN_POSITIVE);
            row.iter_mut().for_each(|p| *p /= total);
        }
    }

    pub(crate) fn read(encoder: Arc<Encoder>, reader: &Reader<'_>) -> Result<Self> {
        let [views, levels, learners]: [usize; 3] = reader.entry("counts")?;
        check(levels > 0 && (1..MAX_POSITIONS).contains(&learners), "the levels")?;
        let scaler = || Scaler::read(&reader.scope("signal"), &encoder);
        let scaler = reader.has("signal.factors").then(scaler).transpose()?;
        let view =
            |index| View::read(&reader.scope(&format!("view{index}")), &encoder, scaler.as_ref());
        let views: Vec<View> = (0..views).map(view).collect::<Result<_>>()?;
        let outputs = encoder.outputs();
        let linear_width = reader.has("linear_width").then(|| reader.entry("linear_width"));
        let linear_width = linear_width.unwrap_or(Ok(outputs))?;
        check((outputs..MAX_POSITIONS).contains(&linear_width), "the linear vector")?;
        let positions = linear_width
            + learners * outputs
            + views.iter().map(|view| view.bins.width()).sum::<usize>();
        let filled = views.iter().all(|view| view.scan.is_none() || view.bins.width() > 0);
        check(filled && positions <= MAX_POSITIONS, "the features")?;
        let classes = encoder.classes().map(|classes| classes.len());
        let bounds = LevelBounds { views: views.len(), positions, learners, classes, linear_width };
        let level =
            |index| Level::read(&reader.scope(&format!("level{index}")), index == 0, bounds);
        let target: Vec<f64> = reader.floats("target", 2)?;
        let class_weights = if reader.has("class_weights") {
            reader.floats("class_weights", outputs)?
        } else {
            Vec::new()
        };
        check(
            class_weights.iter().all(|weight| (0.0..=1e300).contains(weight)),
            "the class weights",
        )?;
        Ok(Self {
            class_weights,
            held_out: HeldOutScore::read(reader)?,
            params: reader.entry("params")?,
            levels: (0..levels).map(level).collect::<Result<_>>()?,
            importances: reader.floats("importances", encoder.width())?,
            linear_width,
            centre: target[0],
            scale: target[1],
            encoder,
            scaler,
            views,
        })
    }
}

impl Family for DeepForest {
    type Scratch = Scratch;

    fn kind(&self) -> &'static str {
        "deep-forest"
    }

    fn encoder(&self) -> &Encoder {
        &self.encoder
    }

    fn params(&self) -> serde_json::Value {
        serde_json::to_value(&self.params).expect("parameters are plain data")
    }

    fn block_rows(&self) -> usize {
        let rows = |view: &View| match view.scan {
            None => 1024,
            Some(Scan::Crf(_)) => 256,
            Some(Scan::MultiGrainedScan(_)) => 32,
        };
        let rows_in_budget = ((8 << 20) / self.stride()).max(1);
        self.views.iter().map(rows).fold(rows_in_budget, usize::min)
    }

    fn longest_block(&self) -> usize {
        if self.scaler.is_some() {
            return self.block_rows();
        }
        // A block can't be cancelled, so it is shorter where there are many trees.
        let trees: usize = self.levels.iter().map(|level| level.summary.trees).sum();
        TreeEnsemble::deep_block_rows(self.stride()).min((1 << 23) / trees.max(1))
    }

    fn score(&self, features: &Features, scratch: &mut Scratch, out: &mut [f64]) {
        self.predict_block(features, scratch, out);
        self.apply_class_weights(out);
    }

    fn score_dense(&self, rows: &Dense<'_>, scratch: &mut Scratch, out: &mut [f64]) -> bool {
        self.predict_dense(rows, scratch, out).then(|| self.apply_class_weights(out)).is_some()
    }

    fn write(&self, writer: &mut Writer, _: &SaveOptions) {
        writer.entry("params", &self.params);
        writer
            .entry("counts", &[self.views.len(), self.levels.len(), self.levels[0].learners.len()]);
        if self.linear_width > self.outputs() {
            writer.entry("linear_width", &self.linear_width);
        }
        writer.array("target", &[self.centre, self.scale]);
        writer.array("importances", &self.importances);
        if !self.class_weights.is_empty() {
            writer.array("class_weights", &self.class_weights);
        }
        HeldOutScore::write(&self.held_out, writer);
        if let Some(scaler) = &self.scaler {
            writer.scope("signal", |writer| scaler.write(writer));
        }
        for (index, view) in self.views.iter().enumerate() {
            writer.scope(&format!("view{index}"), |writer| view.write(writer));
        }
        for (index, level) in self.levels.iter().enumerate() {
            writer.scope(&format!("level{index}"), |writer| level.write(writer));
        }
    }
}

impl std::fmt::Debug for DeepForest {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("DeepForest").field("levels", &self.levels.len()).finish_non_exhaustive()
    }
}
