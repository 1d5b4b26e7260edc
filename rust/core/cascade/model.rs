//! The fitted deep forest: how it is put together, saved and opened.

use std::sync::Arc;

use super::grow::{Draft, grow};
use super::level::{Bounds, Level, LevelSummary};
use super::params::DeepForestParams;
use super::predict::Scratch;
use super::scan::{Scaler, Scan};
use super::targets::Lesson;
use super::views::{View, Views};
use crate::data::{Dataset, Dense, Encoder, Features};
use crate::file::{Reader, Writer, check};
use crate::model::{Family, fitted};
use crate::tree::Trees;
use crate::{Control, Error, Result, SaveOptions};

/// The most positions that a tree's node can name.
const MOST_POSITIONS: usize = crate::tree::MAX_FEATURES;

/// A fitted cascade of forests, with its scanners.
#[derive(Clone)]
pub struct DeepForest {
    pub(super) encoder: Arc<Encoder>,
    params: DeepForestParams,
    /// Present if the views are scans.
    pub(super) scaler: Option<Scaler>,
    /// With only the features that some level reads.
    pub(super) views: Vec<View>,
    pub(super) levels: Vec<Level>,
    /// A predicted value is `centre + radius * answer`.
    pub(super) centre: f64,
    pub(super) radius: f64,
    /// Of each field or slot of the encoder.
    importances: Vec<f64>,
    /// Factors on the classes' probabilities, or none.
    class_weights: Vec<f64>,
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
        self.level().iter().try_for_each(|learner| learner.check(self, data.encoder().task()))?;
        let class_weights = match (&self.class_weight, data.encoder().classes()) {
            (Some(weights), Some(classes)) => weights.resolve(classes, &data.totals().classes)?,
            (Some(_), None) => {
                return Err(Error::parameter("class_weight", "weights", "unset for regression"));
            }
            (None, _) => Vec::new(),
        };
        let lesson = Lesson::new(data)?;
        let mut views = Views::new(self, data, &lesson, control)?;
        let mut drafts = grow(self, &lesson, &mut views, control)?;
        views.views.truncate(drafts.iter().map(|draft| draft.level.views.end).max().unwrap_or(0));
        let importances = credit(&drafts, &views, data.encoder());
        compact(&mut drafts, &mut views)?;
        drafts.iter_mut().for_each(|draft| draft.level.summary.loss *= lesson.radius.powi(2));
        Ok(DeepForest {
            encoder: data.encoder().clone(),
            params: self.clone(),
            scaler: views.scaler,
            views: views.views,
            levels: drafts.into_iter().map(|draft| draft.level).collect(),
            centre: lesson.centre,
            radius: lesson.radius,
            importances,
            class_weights,
        })
    }
}

/// The importance of each field or slot. A level counts by the rows that get their answer there.
fn credit(drafts: &[Draft], views: &Views, encoder: &Encoder) -> Vec<f64> {
    let mut by_position = vec![0.0; views.start(views.views.len())];
    for draft in drafts {
        let rows = draft.level.summary.leaving as f64;
        by_position
            .iter_mut()
            .zip(&draft.importances)
            .for_each(|(sum, share)| *sum += rows * share);
    }
    let mut importances = vec![0.0; encoder.width()];
    for (index, view) in views.views.iter().enumerate() {
        view.credit(
            &by_position[views.start(index)..views.start(index + 1)],
            encoder,
            &mut importances,
        );
    }
    let total = importances.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    importances.iter().map(|share| share / total).collect()
}

/// Drops the features that no level reads, and points every learner at what remains.
fn compact(drafts: &mut [Draft], views: &mut Views) -> Result<()> {
    let starts: Vec<usize> = (0..=views.views.len()).map(|view| views.start(view)).collect();
    let mut used: Vec<bool> = (0..starts[starts.len() - 1]).map(|at| at < starts[0]).collect();
    for draft in &*drafts {
        let terms = draft.level.linear.iter().flat_map(|(vector, _)| &vector.features);
        draft.positions.iter().chain(terms).for_each(|&at| used[at as usize] = true);
    }
    for (view, span) in views.views.iter_mut().zip(starts.windows(2)) {
        let used = &mut used[span[0]..span[1]];
        used[0] |= !used.contains(&true);
        let kept: Vec<u32> = (0..).zip(used).filter(|(_, used)| **used).map(|(j, _)| j).collect();
        view.bins = view.bins.select(&kept);
    }
    if views.start(views.views.len()) > MOST_POSITIONS {
        return Err(Error::data(format!(
            "the levels read over {MOST_POSITIONS} features; turn feature_screening on"
        )));
    }
    let count =
        |before: &mut u32, &used: &bool| Some(std::mem::replace(before, *before + u32::from(used)));
    let moved: Vec<u32> = used.iter().scan(0, count).collect();
    for Draft { level, positions, .. } in drafts {
        let terms = level.linear.iter_mut().flat_map(|(vector, _)| &mut vector.features);
        positions.iter_mut().chain(terms).for_each(|at| *at = moved[*at as usize]);
        level.learners.iter_mut().for_each(|learner| learner.remap(positions));
    }
    Ok(())
}

impl DeepForest {
    /// What happened at each level in training.
    pub fn levels(&self) -> impl ExactSizeIterator<Item = &LevelSummary> {
        self.levels.iter().map(|level| &level.summary)
    }

    /// Each column that the model reads, by its position in the training input, with its share of
    /// the decrease in impurity. That of a class vector or a scan goes to the columns behind it.
    pub fn feature_importances(&self) -> Vec<(usize, f64)> {
        self.importances
            .iter()
            .enumerate()
            .map(|(index, &share)| (self.encoder.position(index), share))
            .collect()
    }

    /// Trees grown to pure leaves barely heed weights on their rows, so a class's weight multiplies
    /// its probability, which is where a weighted log loss has its minimum.
    fn weigh(&self, scores: &mut [f64]) {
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
        check(levels > 0 && (1..MOST_POSITIONS).contains(&learners), "the levels")?;
        let scaler = || Scaler::read(&reader.scope("signal"), &encoder);
        let scaler = reader.has("signal.factors").then(scaler).transpose()?;
        let view =
            |index| View::read(&reader.scope(&format!("view{index}")), &encoder, scaler.as_ref());
        let views: Vec<View> = (0..views).map(view).collect::<Result<_>>()?;
        let outputs = encoder.outputs();
        let positions =
            (1 + learners) * outputs + views.iter().map(|view| view.bins.width()).sum::<usize>();
        let filled = views.iter().all(|view| view.bins.width() > 0);
        check(filled && positions <= MOST_POSITIONS, "the features")?;
        let bounds = Bounds { views: views.len(), positions, learners, outputs };
        let level =
            |index| Level::read(&reader.scope(&format!("level{index}")), index == 0, bounds);
        let target: Vec<f64> = reader.floats("target", 2)?;
        let weighted = if reader.has("class_weights") {
            reader.floats("class_weights", outputs)?
        } else {
            Vec::new()
        };
        check(weighted.iter().all(|weight| (0.0..=1e300).contains(weight)), "the class weights")?;
        Ok(Self {
            class_weights: weighted,
            params: reader.entry("params")?,
            levels: (0..levels).map(level).collect::<Result<_>>()?,
            importances: reader.floats("importances", encoder.width())?,
            centre: target[0],
            radius: target[1],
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
            Some(Scan::Grain(_)) => 32,
        };
        let fitting = ((8 << 20) / self.stride()).max(1);
        self.views.iter().map(rows).fold(fitting, usize::min)
    }

    fn longest_block(&self) -> usize {
        if self.scaler.is_some() {
            return self.block_rows();
        }
        // A block can't be cancelled, so it is shorter where there are many trees.
        let trees: usize = self.levels.iter().map(|level| level.summary.trees).sum();
        Trees::block_rows(self.stride()).min((1 << 23) / trees.max(1))
    }

    fn score(&self, features: &Features, scratch: &mut Scratch, out: &mut [f64]) {
        self.serve(features, scratch, out);
        self.weigh(out);
    }

    fn score_dense(&self, rows: &Dense<'_>, scratch: &mut Scratch, out: &mut [f64]) -> bool {
        self.serve_dense(rows, scratch, out).then(|| self.weigh(out)).is_some()
    }

    fn write(&self, writer: &mut Writer, _: &SaveOptions) {
        writer.entry("params", &self.params);
        writer
            .entry("counts", &[self.views.len(), self.levels.len(), self.levels[0].learners.len()]);
        writer.array("target", &[self.centre, self.radius]);
        writer.array("importances", &self.importances);
        if !self.class_weights.is_empty() {
            writer.array("class_weights", &self.class_weights);
        }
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
