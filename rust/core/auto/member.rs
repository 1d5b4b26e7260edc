//! The members: which suit a dataset, and how each is fitted and read.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::params::{AutoParams, Effort};
use crate::boost::{Boost, BoostJob, BoostParams};
use crate::cascade::{DeepForest, DeepForestParams, FeatureScreening, ScreenerParams};
use crate::data::Encoder;
use crate::file::Reader;
use crate::fm::{Fm, FmParams};
use crate::forest::{Forest, ForestKind, ForestParams, MaxFeatures, RowCount};
use crate::neural::{DeepFm, DeepFmParams, Ffm, FfmParams, WideDeep, WideDeepParams};
use crate::sgd::ToLearner;
use crate::{Control, Dataset, Error, Model, Result};

/// A table with this many columns may hide a few that matter among many that don't.
const WIDE_COLUMNS: usize = 64;
/// With more classes a deep forest is often the best member, and much faster than boosted trees.
const MANY_CLASSES: usize = 10;
/// The most fields of a network or an FM, and of an FFM, whose size grows with their square.
const MAX_FIELDS: usize = 256;
const MAX_FFM_FIELDS: usize = 40;
/// The most classes of a factorization machine, which has its own factors for each.
const MAX_FM_CLASSES: usize = 32;
/// Up to this many rows, a network of a tenth of the default size is as good in a blend.
const SMALL_NETWORK_ROWS: usize = 50_000;
/// The most rows of a forest, whose file grows with them.
const MAX_FOREST_ROWS: usize = 100_000;
/// A text with this many distinct terms in a row gives a forest thousands of features.
const LONG_TEXT_TERMS: u64 = 32;
/// A forest's probability is often zero, so this much is spread over the classes before the logarithm.
const FOREST_FLOOR: f64 = 0.01;

/// A kind of model with its settings. The names are keys in the model file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Member {
    Boost,
    /// Boosted trees on the columns that feature screening keeps.
    ScreenedBoost,
    DeepForest,
    /// A DeepFM with three knots for a number, so that it is nearly linear in each.
    SmoothDeepfm,
    LargeDeepfm,
    WideDeep,
    Deepfm,
    ExtraTrees,
    Ffm,
    Fm,
    /// An FM of rank 0: a piecewise linear effect for each column.
    Linear,
}

impl Member {
    /// The members to try, the slowest first.
    pub(super) fn for_data(data: &Dataset<'_>, effort: Effort) -> Vec<Self> {
        use Member::*;
        let (encoder, rows) = (data.encoder(), data.rows());
        let (is_normal, is_high) = (effort >= Effort::Normal, effort == Effort::High);
        // Sparse input has fields only if it is from a libffm file.
        let fields = match encoder.slots() {
            Some(slots) => slots.fields.iter().flatten().max().map_or(0, |&last| last as usize + 1),
            None => encoder.fields().len(),
        };
        let numbers = encoder.fields().iter().filter(|field| field.kind.is_numeric()).count();
        let (is_table, has_network) = (!encoder.is_sparse(), (1..=MAX_FIELDS).contains(&fields));
        let (is_wide, has_forest) = (
            is_table && encoder.primary_width() >= WIDE_COLUMNS,
            is_table && rows <= MAX_FOREST_ROWS,
        );
        let has_many_classes = encoder.outputs() > MANY_CLASSES;
        let has_factors = encoder.outputs() <= MAX_FM_CLASSES;
        let has_ffm = has_factors && (2..=MAX_FFM_FIELDS).contains(&fields);
        let suited = [
            (Boost, true),
            (ScreenedBoost, is_wide),
            (DeepForest, has_forest && (is_high || (is_normal && (is_wide || has_many_classes)))),
            (SmoothDeepfm, is_normal && has_network && numbers > 1),
            (LargeDeepfm, is_high && has_network && rows <= SMALL_NETWORK_ROWS),
            (WideDeep, is_high && has_network),
            (Deepfm, has_network),
            (ExtraTrees, is_normal && has_forest),
            (Ffm, has_ffm && (is_high || (is_normal && !is_table))),
            (Fm, has_factors && (!is_table || (is_normal && has_network && fields > 1))),
            (Linear, true),
        ];
        suited.into_iter().filter(|pair| pair.1).map(|pair| pair.0).collect()
    }

    pub(super) fn name(self) -> String {
        serde_json::json!(self).as_str().unwrap_or_default().into()
    }

    /// What is spread over the classes before the logarithm of its probabilities is taken.
    pub(super) fn floor(self) -> f64 {
        if self == Self::ExtraTrees { FOREST_FLOOR } else { 0.0 }
    }

    /// Whether its own contributions add up to its raw score.
    pub(super) fn is_explained_exactly(self) -> bool {
        matches!(self, Self::Boost | Self::ScreenedBoost | Self::Fm | Self::Linear)
    }

    /// Fits one model, as one of `folds`. `searched` are the parameters that an earlier fit has
    /// resolved, or null. [`Member::Boost`] is better fitted by a [`BoostJob`] for all folds.
    pub(super) fn fit(
        self,
        (params, searched): (&AutoParams, &Value),
        (data, folds): (&Dataset<'_>, usize),
        control: &Control<'_>,
    ) -> Result<Model> {
        let (seed, is_small) = (params.random_state, data.rows() <= SMALL_NETWORK_ROWS);
        let found = |name: &str| searched[name].as_f64();
        let fm = FmParams::default()
            .learning_rate(found("learning_rate"))
            .l2(found("l2"))
            .random_state(seed);
        let deep = DeepFmParams::default().random_state(seed);
        let network = match self {
            Self::Boost | Self::ScreenedBoost => {
                let screened =
                    ScreenerParams::default().random_state(seed).fit_with(data, control)?;
                let job =
                    BoostJob::of_columns(&params.boost(data), data, &screened.columns, control)?;
                return job.run(control).map(Model::new);
            }
            Self::DeepForest => {
                let is_wide = data.encoder().primary_width() >= WIDE_COLUMNS;
                let screening =
                    if is_wide { FeatureScreening::Once } else { FeatureScreening::Auto };
                let cascade =
                    DeepForestParams::default().feature_screening(screening).random_state(seed);
                return cascade.n_estimators(trees(folds)).fit_with(data, control).map(Model::new);
            }
            Self::ExtraTrees => {
                return extra_trees(data, folds, seed).fit_with(data, control).map(Model::new);
            }
            Self::SmoothDeepfm => deep.rank(8).hidden_layers(vec![128, 64]).bins(Some(3)).learner(),
            Self::Deepfm if is_small => deep.rank(8).hidden_layers(vec![64, 32]).learner(),
            Self::Deepfm => deep.learner(),
            Self::LargeDeepfm => deep.dropout(0.25).bins(Some(12)).learner(),
            Self::WideDeep => WideDeepParams::default()
                .rank(8)
                .hidden_layers(vec![64, 32])
                .random_state(seed)
                .learner(),
            Self::Ffm => FfmParams::default()
                .learning_rate(found("learning_rate"))
                .random_state(seed)
                .learner(),
            Self::Fm => fm.rank(if is_small { 16 } else { 32 }).learner(),
            Self::Linear => fm.rank(0).learner(),
        };
        network.fit(data, false, control)
    }

    pub(super) fn read(self, encoder: Arc<Encoder>, r: &Reader<'_>) -> Result<Model> {
        match self {
            Self::Boost | Self::ScreenedBoost => Boost::read(encoder, r).map(Model::new),
            Self::DeepForest => DeepForest::read(encoder, r).map(Model::new),
            Self::SmoothDeepfm | Self::LargeDeepfm | Self::Deepfm => {
                DeepFm::read(encoder, r).map(Model::new)
            }
            Self::WideDeep => WideDeep::read(encoder, r).map(Model::new),
            Self::ExtraTrees => Forest::read(encoder, r).map(Model::new),
            Self::Ffm => Ffm::read(encoder, r).map(Model::new),
            Self::Fm | Self::Linear => Fm::read(encoder, r).map(Model::new),
        }
    }
}

/// The importance of each column that a member's model reads, in their order.
pub(super) fn importances(model: &Model) -> Result<Vec<(usize, f64)>> {
    let of_network = |network: &dyn crate::sgd::AnySgdModel| network.feature_importances();
    (model.downcast().map(Boost::feature_importances))
        .or_else(|| model.downcast().map(DeepForest::feature_importances))
        .or_else(|| model.downcast().map(Forest::feature_importances))
        .or_else(|| of_network(&model.downcast::<DeepFm>()?.0))
        .or_else(|| of_network(&model.downcast::<WideDeep>()?.0))
        .or_else(|| of_network(&model.downcast::<Ffm>()?.0))
        .or_else(|| of_network(&model.downcast::<Fm>()?.0))
        .ok_or_else(|| Error::data("a member has no importances"))
}

/// The trees of a forest, such that those of all folds are about 200.
fn trees(folds: usize) -> usize {
    (200 / folds).clamp(30, 100)
}

fn extra_trees(data: &Dataset<'_>, folds: usize, seed: u64) -> ForestParams {
    let terms = |field| data.counts(field).iter().sum::<u64>() / data.rows() as u64;
    let is_wide = data.encoder().primary_width() > MAX_FIELDS
        || (0..data.encoder().fields().len()).any(|field| terms(field) >= LONG_TEXT_TERMS);
    ForestParams::default()
        .kind(ForestKind::Extra)
        .n_estimators(trees(folds))
        .min_samples_leaf(RowCount::Count((data.rows() / 8000).max(2)))
        .max_features(Some(if is_wide { MaxFeatures::Sqrt } else { MaxFeatures::Fraction(0.4) }))
        .random_state(seed)
}

impl AutoParams {
    /// The parameters of the boosted trees.
    pub(super) fn boost(&self, data: &Dataset<'_>) -> BoostParams {
        let is_cheap = data.rows() * data.encoder().outputs() <= 200_000;
        let learning_rate = match self.effort {
            Effort::Low => Some(0.1),
            Effort::High if is_cheap => Some(0.03),
            _ => None,
        };
        BoostParams::default().learning_rate(learning_rate).random_state(self.random_state)
    }
}
