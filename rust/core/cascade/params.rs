//! The parameters of a deep forest, and the papers' settings of them.

use serde::{Deserialize, Serialize};

use super::learner::LearnerParams;
use super::scan::{CrfScannerParams, MultiGrainedScannerParams, ScannerParams};
use crate::error::require;
use crate::forest::ForestKind;
use crate::params::params;
use crate::{ClassWeight, Error, Result};

/// With this many features or more, the automatic settings screen them.
const AUTO_SCREENING_FEATURES: usize = 200;

/// When features are screened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FeatureScreening {
    /// Once, if there is a scanner or there are 200 features or more.
    Auto,
    /// Never.
    Off,
    /// Once, against the target. The linear vector is fitted anew whenever half of the rows have left.
    Once,
    /// At every level; after the first, against the residuals of the one before.
    EveryLevel,
    /// At every level, if there is a scanner or there are 200 features or more. Otherwise all
    /// features are kept, and the levels gain the linear vector if that is shorter than they are.
    AutoEveryLevel,
}

/// Which scans a level reads. Each window size of each scanner gives one scan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ScanSchedule {
    /// All of them.
    All,
    /// One, in turn.
    Cycle,
    /// Each level fits the scanners anew on its rows, and reads the scans of the last three levels.
    Fresh,
}

/// What a level must improve in order to be kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StopOn {
    /// The squared error: for classes, the Brier score.
    Loss,
    /// Accuracy, or R² for regression.
    Score,
}

params! {
    /// A cascade of forests, in which each level reads the held-out predictions of the one before.
    pub struct DeepForestParams {
        /// Trees in each forest of the first level, and of each fold with `cv`.
        n_estimators: usize = 100,
        /// The learners of a level. Empty: a random forest and extra-trees, with boosted trees
        /// and the linear vector of feature screening where held-out rows favour them.
        learners: Vec<LearnerParams> = Vec::new(),
        /// The most levels.
        max_levels: usize = 10,
        /// Folds for the class vectors of training rows. `None`: they are taken out of bag.
        cv: Option<usize> = None,
        /// What a level must improve in order to be kept.
        stop_on: StopOn = StopOn::Loss,
        /// The share of rows that is set aside to choose the depth, before a refit on all rows.
        /// `None`: the depth is chosen on the held-out predictions of the training rows.
        validation_fraction: Option<f64> = None,
        /// Whether rows with a confident prediction leave early. It has no effect on regression.
        confidence_screening: bool = true,
        /// Rows may leave while their error rate is below this share of the level's. `None`: 1/10
        /// (1/20 with a scanner) if the first level's error rate is below 10 %, and 1/3 otherwise.
        error_fraction: Option<f64> = None,
        /// As rows leave, forests grow in proportion, up to this many times their first size.
        max_growth: f64 = 2.0,
        /// Whether probabilities are calibrated on held-out predictions. The class never changes.
        calibrate: bool = true,
        /// When features are screened.
        feature_screening: FeatureScreening = FeatureScreening::Auto,
        /// Whether the prediction is a weighted mean of the levels that a row passed, not the last
        /// alone.
        average_levels: bool = true,
        /// Window scanners. With any, the levels read their features in place of the columns.
        scanner: Vec<ScannerParams> = Vec::new(),
        /// Which scans a level reads.
        scan_schedule: ScanSchedule = ScanSchedule::All,
        /// Weights that multiply the classes' probabilities, which are then scaled to add up to 1.
        class_weight: Option<ClassWeight> = None,
        /// The seed.
        random_state: u64 = 0,
        /// Whether levels also read whitened numeric features, on 2,000 rows or more: from the second
        /// on, or with over ten classes from the first.
        whitening: bool = true,
        /// With `cv`, whether new rows get a forest of all the rows, and not the folds' mean.
        refit: bool = false,
    }
}

impl DeepForestParams {
    /// The configuration of a paper: `gcforest`, `gcforest-cs`, `gcforest-fs` or `gcforest-s`.
    /// With the `shape` of a sequence or an image, it has that paper's scanner.
    pub fn from_paper(name: &str, shape: Option<&[usize]>) -> Result<Self> {
        let pair = [ForestKind::Random, ForestKind::CompletelyRandom].map(LearnerParams::from);
        let pairs = |count: usize| pair.iter().cycle().take(2 * count).cloned().collect();
        let multi_grained =
            shape.map(|shape| MultiGrainedScannerParams::default().shape(shape.to_vec()));
        let base = Self {
            learners: pairs(1),
            cv: Some(3),
            stop_on: StopOn::Score,
            confidence_screening: false,
            max_growth: 5.0,
            calibrate: false,
            average_levels: false,
            whitening: false,
            feature_screening: FeatureScreening::Off,
            ..Self::default()
        };
        // The paper learns from every window and grows full trees. Memory forces these limits.
        let every_window = |multi_grained: MultiGrainedScannerParams| {
            multi_grained.stride(Some(1)).max_windows(500_000).min_samples_leaf(3).into()
        };
        let cycling = Self {
            scanner: Vec::from_iter(multi_grained.clone().map(every_window)),
            scan_schedule: if shape.is_some() { ScanSchedule::Cycle } else { ScanSchedule::All },
            ..base.clone()
        };
        Ok(match (name, multi_grained) {
            ("gcforest", _) => Self {
                n_estimators: 500,
                learners: pairs(4),
                validation_fraction: Some(0.2),
                ..cycling
            },
            ("gcforest-cs", None) => base.confidence_screening(true),
            ("gcforest-cs", Some(multi_grained)) => Self {
                learners: pairs(4),
                confidence_screening: true,
                error_fraction: Some(0.05),
                scanner: vec![multi_grained.smallest_window()?.into()],
                scan_schedule: ScanSchedule::Fresh,
                ..base
            },
            ("gcforest-fs", _) => cycling.feature_screening(FeatureScreening::EveryLevel),
            ("gcforest-s", _) => Self {
                confidence_screening: true,
                error_fraction: shape.map(|_| 0.05),
                feature_screening: FeatureScreening::AutoEveryLevel,
                refit: true,
                scanner: Vec::from_iter(
                    shape.map(CrfScannerParams::of_paper).transpose()?.map(Into::into),
                ),
                ..base
            },
            _ => {
                let expected = r#""gcforest", "gcforest-cs", "gcforest-fs" or "gcforest-s""#;
                return Err(Error::parameter("name", format!("{name:?}"), expected));
            }
        })
    }

    pub(super) fn check(&self) -> Result<()> {
        require(
            (1..=1_000_000).contains(&self.n_estimators),
            "n_estimators",
            self.n_estimators,
            "from 1 to 1,000,000",
        )?;
        require(self.max_levels >= 1, "max_levels", self.max_levels, "at least 1")?;
        require(
            (1.0..=100.0).contains(&self.max_growth),
            "max_growth",
            self.max_growth,
            "from 1 to 100",
        )?;
        if let Some(cv) = self.cv {
            require(cv >= 2, "cv", cv, "at least 2, or None for out-of-bag vectors")?;
        }
        for (name, share) in [
            ("validation_fraction", self.validation_fraction),
            ("error_fraction", self.error_fraction),
        ] {
            if let Some(share) = share {
                require(share > 0.0 && share < 1.0, name, share, "above 0 and below 1")?;
            }
        }
        Ok(())
    }

    /// Whether a level that has this many features screens them.
    pub(super) fn screens(&self, features: usize) -> bool {
        match self.feature_screening {
            FeatureScreening::Auto | FeatureScreening::AutoEveryLevel => {
                !self.scanner.is_empty() || features >= AUTO_SCREENING_FEATURES
            }
            chosen => chosen != FeatureScreening::Off,
        }
    }

    /// Whether a level that doesn't screen its features has a linear vector of them all the same.
    /// One that outnumbered them would crowd them out of the trees' draws.
    pub(super) fn has_unscreened_vector(&self, features: usize, outputs: usize) -> bool {
        self.feature_screening == FeatureScreening::AutoEveryLevel && outputs < features
    }

    /// Whether every level screens them anew.
    pub(super) fn rescreens(&self, features: usize) -> bool {
        use FeatureScreening::{AutoEveryLevel, EveryLevel};
        matches!(self.feature_screening, EveryLevel | AutoEveryLevel) && self.screens(features)
    }
}
