//! A fitted forest.

use std::sync::Arc;

use super::ForestParams;
use crate::data::{Dense, Encoder, Features, HeldOutScore, with_cells};
use crate::file::{Reader, Writer, check};
use crate::model::{Explainer, Family, fitted};
use crate::tree::{
    BinMapper, Players, SparseScratch, TreeEnsemble, TreeExplainer, TreeScore, WalkScratch,
};
use crate::{Result, SaveOptions};

/// A fitted forest of any [kind](super::ForestKind). Its scores are the means of its trees' leaves.
#[derive(Clone, Debug)]
pub struct Forest {
    pub(super) encoder: Arc<Encoder>,
    pub(super) params: ForestParams,
    pub(super) bins: BinMapper,
    pub(super) trees: TreeEnsemble,
    pub(super) metrics: TrainingMetrics,
}

/// Importances and out-of-bag results. Importances are by field, or by slot for sparse input.
#[derive(Clone, Debug, Default)]
pub(super) struct TrainingMetrics {
    pub(super) importances: Vec<f64>,
    pub(super) oob_importances: Option<Vec<f64>>,
    pub(super) oob_score: Option<f64>,
    pub(super) oob_predictions: Option<Vec<f64>>,
    pub(super) held_out: Option<HeldOutScore>,
}

fitted!(Forest);

impl Forest {
    /// Impurity-based importances: each input column's position, and its share of the decrease of
    /// impurity. The measure favours columns with many values.
    pub fn feature_importances(&self) -> Vec<(usize, f64)> {
        self.by_position(&self.metrics.importances)
    }

    /// Permutation importances of the same columns, if
    /// [`oob_importance`](ForestParams::oob_importance) was set: how much a tree's out-of-bag error
    /// rate or squared error rises, on average, when it is shuffled.
    pub fn oob_importances(&self) -> Option<Vec<(usize, f64)>> {
        self.metrics.oob_importances.as_deref().map(|increases| self.by_position(increases))
    }

    /// Out-of-bag accuracy or R², if [`oob_score`](ForestParams::oob_score) was set.
    pub fn oob_score(&self) -> Option<f64> {
        self.metrics.oob_score
    }

    /// The out-of-bag scores of each training row of positive weight, row after row. A row that
    /// every tree drew has equal probabilities, or the mean target. Only a resumable file keeps them.
    pub fn oob_predictions(&self) -> Option<&[f64]> {
        self.metrics.oob_predictions.as_deref()
    }

    pub(crate) fn held_out_score(&self) -> Option<&HeldOutScore> {
        self.metrics.held_out.as_ref()
    }

    /// The number of splits and leaves in all the trees.
    pub fn nodes(&self) -> usize {
        self.trees.nodes()
    }

    fn by_position(&self, values: &[f64]) -> Vec<(usize, f64)> {
        self.encoder.sum_by_column(values)
    }

    pub(crate) fn read(encoder: Arc<Encoder>, r: &Reader<'_>) -> Result<Self> {
        let bins = BinMapper::read(&r.scope("bins"), &encoder)?;
        let trees = TreeEnsemble::read(&r.scope("trees"), bins.width(), encoder.outputs())?;
        check(trees.classifies() == encoder.classes().is_some(), "the trees' task")?;
        let optional = |name, len| r.has(name).then(|| r.floats::<f64>(name, len)).transpose();
        let predictions =
            r.has("oob_predictions").then(|| r.array("oob_predictions")).transpose()?;
        let whole = |scores: &Vec<f64>| scores.len().is_multiple_of(encoder.outputs());
        check(predictions.iter().all(whole), "the out-of-bag predictions")?;
        let metrics = TrainingMetrics {
            importances: r.floats("importances", encoder.width())?,
            oob_importances: optional("oob_importances", encoder.width())?,
            oob_score: optional("oob_score", 1)?.map(|score| score[0]),
            oob_predictions: predictions,
            held_out: HeldOutScore::read(r)?,
        };
        Ok(Self { encoder, params: r.entry("params")?, bins, trees, metrics })
    }

    /// Scores `out`'s rows a block at a time. `encode(first, rows, codes)` bins a block.
    fn score_blocks(
        &self,
        scratch: &mut ForestScratch,
        out: &mut [f64],
        encode: impl Fn(usize, usize, &mut [u8]),
    ) {
        let (width, outputs) = (self.bins.width(), self.trees.outputs());
        let block = TreeEnsemble::deep_block_rows(width);
        for (index, out) in out.chunks_mut(block * outputs).enumerate() {
            let rows = out.len() / outputs;
            scratch.codes.resize(rows * width, 0);
            encode(index * block, rows, &mut scratch.codes);
            scratch.starts.clear();
            scratch.starts.extend((0..rows).map(|row| (row * width) as u32));
            self.trees.predict(&scratch.codes, &scratch.starts, &mut scratch.walk, out);
        }
    }
}

#[derive(Default)]
pub(crate) struct ForestScratch {
    codes: Vec<u8>,
    starts: Vec<u32>,
    walk: WalkScratch,
    sparse: SparseScratch,
}

impl Family for Forest {
    type Scratch = ForestScratch;

    fn kind(&self) -> &'static str {
        "forest"
    }

    fn encoder(&self) -> &Encoder {
        &self.encoder
    }

    fn params(&self) -> serde_json::Value {
        // A parameter that is not given takes the estimator's default.
        let mut params = serde_json::json!(self.params);
        params.as_object_mut().into_iter().for_each(|all| all.retain(|_, value| !value.is_null()));
        if self.params.balanced_subsample {
            params["class_weight"] = "balanced_subsample".into();
        }
        params
    }

    fn block_rows(&self) -> usize {
        128
    }

    fn longest_block(&self) -> usize {
        let rows = match self.encoder.is_sparse() {
            true => self.trees.sparse_block_rows(),
            false => TreeEnsemble::deep_block_rows(self.bins.width()),
        };
        // A block can't be cancelled, so it is shorter where there are many trees.
        rows.min((1 << 21) / self.trees.len())
    }

    fn score(&self, features: &Features, scratch: &mut ForestScratch, out: &mut [f64]) {
        if let Features::Sparse(rows) = features
            && TreeEnsemble::suits_sparse(rows)
        {
            return self.trees.predict_sparse((&self.bins, rows), &mut scratch.sparse, out);
        }
        self.score_blocks(scratch, out, |first, rows, codes| {
            self.bins.encode(features, first..first + rows, self.bins.width(), codes);
        });
    }

    fn score_dense(&self, dense: &Dense<'_>, scratch: &mut ForestScratch, out: &mut [f64]) -> bool {
        self.score_blocks(scratch, out, |first, rows, codes| {
            with_cells!(dense.slice(first..first + rows), values => {
                self.bins.encode_numbers(values, dense.columns, self.bins.width(), codes);
            });
        });
        true
    }

    fn explainer(&self, output: usize) -> Result<Box<dyn Explainer + '_>> {
        let (bins, trees) = (&self.bins, &self.trees);
        let column = |feature| [self.encoder.position(bins.source(feature)); 2];
        let players = Players::new(&Vec::from_iter((0..bins.width()).map(column)));
        let score = TreeScore { trees, output, base: 0.0, scale: 1.0 / trees.len() as f64 };
        let encode = |features: &Features, rows, codes: &mut [u8]| {
            bins.encode(features, rows, bins.width(), codes);
        };
        Ok(Box::new(TreeExplainer::new(score, players, Box::new(encode))?))
    }

    fn write(&self, w: &mut Writer, options: &SaveOptions) {
        let TrainingMetrics { importances, oob_importances, oob_score, oob_predictions, held_out } =
            &self.metrics;
        w.entry("params", &self.params);
        w.scope("bins", |w| self.bins.write(w));
        w.scope("trees", |w| self.trees.write(w));
        w.array("importances", importances);
        oob_importances.iter().for_each(|increases| w.array("oob_importances", increases));
        oob_score.iter().for_each(|&score| w.array("oob_score", &[score]));
        HeldOutScore::write(held_out, w);
        if let Some(scores) = oob_predictions.as_ref().filter(|_| options.resumable) {
            w.array("oob_predictions", scores);
        }
    }
}
