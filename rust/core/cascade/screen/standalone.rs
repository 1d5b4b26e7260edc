//! Feature screening as a step of its own, before any model.

use super::{Response, ScreeningMethod};
use crate::cascade::targets::Targets;
use crate::data::Dataset;
use crate::error::require;
use crate::params::params;
use crate::tree::BinMapper;
use crate::{Control, Result};

params! {
    /// Selects the useful columns, for classification or regression.
    pub struct ScreenerParams {
        /// How features are chosen.
        method: ScreeningMethod = ScreeningMethod::Reg,
        /// The most features to keep. `None`: the path may take half of them, but no more than half
        /// the number of rows or 3,000; FS-rank keeps half.
        max_features: Option<usize> = None,
        /// Trees in the random forest that measures importance.
        n_estimators: usize = 100,
        /// Folds on which the point on the path is chosen.
        cv: usize = 3,
        /// The seed.
        random_state: u64 = 0,
    }
}

/// The outcome of a screening. Columns are known by their position in the training input.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Screened {
    /// The columns that are kept, in ascending order.
    pub columns: Vec<usize>,
    /// Each column of some importance, with its share of the forest's decrease in impurity.
    /// FS-sparse grows no forest, and lists none.
    pub importances: Vec<(usize, f64)>,
}

impl ScreenerParams {
    /// Screens the columns of `data`.
    pub fn fit(&self, data: &Dataset<'_>) -> Result<Screened> {
        self.fit_with(data, &Control::default())
    }

    /// [`fit`](Self::fit), with progress and cancellation.
    pub fn fit_with(&self, data: &Dataset<'_>, control: &Control<'_>) -> Result<Screened> {
        require(self.max_features != Some(0), "max_features", 0, "at least 1")?;
        require(self.n_estimators >= 1, "n_estimators", self.n_estimators, "at least 1")?;
        require(self.cv >= 2, "cv", self.cv, "at least 2")?;
        let (bins, binned) = BinMapper::fit(data, self.random_state, control)?;
        let targets = Targets::new(data, control)?;
        let response = Response {
            targets: &targets,
            rows: &targets.all_rows(),
            residuals: None,
            with_vector: false,
        };
        let selection = self.select(&binned, response, control)?;

        let position = |feature: usize| data.encoder().position(bins.source(feature));
        let mut columns: Vec<usize> =
            selection.features.iter().map(|&j| position(j as usize)).collect();
        columns.sort_unstable();
        columns.dedup();
        let mut importances = std::collections::BTreeMap::new();
        for (feature, &share) in selection.importances.iter().enumerate().filter(|(_, s)| **s > 0.0)
        {
            *importances.entry(position(feature)).or_insert(0.0) += share;
        }
        Ok(Screened { columns, importances: importances.into_iter().collect() })
    }
}
