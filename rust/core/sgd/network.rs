//! The interface between the trainer and a model: the FM, the FFM, DeepFM or Wide & Deep.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::adagrad::Forgetting;
use super::changes::Records;
use super::fitted::SgdModel;
use super::importances::{RowPair, rescored_changes};
use super::layout::Layout;
use super::objective::Objective;
use super::patience::StoppingRule;
use super::rows::Rows;
use crate::data::Encoder;
use crate::error::require;
use crate::file::{Reader, Writer};
use crate::model::{Explainer, no_contributions};
use crate::{ClassWeight, Control, Result};

/// The trainer's own parameters. `network_params!` adds them to each network's.
#[derive(Clone, Debug)]
pub(crate) struct TrainerParams {
    pub(crate) max_epochs: usize,
    pub(crate) early_stopping: bool,
    pub(crate) validation_fraction: f64,
    pub(crate) bins: Option<usize>,
    pub(crate) class_weight: Option<ClassWeight>,
    pub(crate) random_state: u64,
    pub(crate) half_life: Option<f64>,
}

impl TrainerParams {
    pub(super) fn check(&self) -> Result<()> {
        let fraction = self.validation_fraction;
        require(self.max_epochs >= 1, "max_epochs", self.max_epochs, "at least 1")?;
        require(
            fraction > 0.0 && fraction <= 0.5,
            "validation_fraction",
            fraction,
            "above 0 and at most 0.5",
        )?;
        let half_life = self.half_life.unwrap_or(1.0);
        require((1.0..1e18).contains(&half_life), "half_life", half_life, "from 1 to 1e18 rows")?;
        let bins = self.bins.unwrap_or(2);
        require((2..=10_000).contains(&bins), "bins", bins, "from 2 to 10000")
    }
}

pub(crate) trait NetworkParams:
    Clone + std::fmt::Debug + Send + Sync + Serialize + DeserializeOwned
{
    fn trainer_params(&self) -> TrainerParams;
    fn with_half_life(self, half_life: Option<f64>) -> Self;
}

/// Declares a network's parameter struct, with the fields of [`TrainerParams`] appended.
macro_rules! network_params {
    (
        $(#[$meta:meta])*
        pub struct $name:ident { $($(#[doc = $doc:literal])* $field:ident: $type:ty = $default:expr,)* }
    ) => {
        $crate::params::params! {
            $(#[$meta])*
            pub struct $name {
                $($(#[doc = $doc])* $field: $type = $default,)*
                /// The maximum number of epochs.
                max_epochs: usize = 100,
                /// Whether to keep the model at its lowest validation loss, and stop once that
                /// no longer falls.
                early_stopping: bool = true,
                /// The fraction of rows held out for validation, up to 50,000 rows, unless the
                /// dataset has validation rows of its own.
                validation_fraction: f64 = 0.1,
                /// The maximum number of features for a numeric column. `None` takes 4 to 32,
                /// depending on the number of rows.
                bins: Option<usize> = None,
                /// Weights for the classes.
                class_weight: Option<$crate::ClassWeight> = None,
                /// The seed of the initial values, the holdout and the shuffles.
                random_state: u64 = 0,
                /// For `partial_fit`: the number of new rows after which earlier ones count half.
                /// `None` never forgets.
                half_life: Option<f64> = None,
            }
        }

        impl $crate::sgd::NetworkParams for $name {
            fn trainer_params(&self) -> $crate::sgd::TrainerParams {
                $crate::sgd::TrainerParams {
                    max_epochs: self.max_epochs,
                    early_stopping: self.early_stopping,
                    validation_fraction: self.validation_fraction,
                    bins: self.bins,
                    class_weight: self.class_weight.clone(),
                    random_state: self.random_state,
                    half_life: self.half_life,
                }
            }

            fn with_half_life(self, half_life: Option<f64>) -> Self {
                self.half_life(half_life)
            }
        }
    };
}
pub(crate) use network_params;

/// The features and outputs that a network must have.
#[derive(Clone, Copy)]
pub(crate) struct Shape<'a> {
    pub(crate) encoder: &'a Encoder,
    pub(crate) layout: &'a Layout,
    pub(crate) objective: Objective,
}

impl Shape<'_> {
    pub(crate) fn features(&self) -> usize {
        self.layout.features()
    }

    /// Each feature's field: its column in a table, or the field that a libffm file gave it.
    /// Other sparse input has none, and there feature `i` is column `encoder.position(i)`.
    pub(crate) fn fields(&self) -> Option<Vec<u32>> {
        let runs = (0..).zip(self.layout.starts.windows(2));
        let table = || runs.flat_map(|(field, run)| (run[0]..run[1]).map(move |_| field)).collect();
        self.encoder.slots().map_or_else(|| Some(table()), |slots| slots.fields.clone())
    }
}

/// The data that initialises a network and its default hyperparameters.
#[derive(Clone, Copy)]
pub(crate) struct InitContext<'a> {
    pub(crate) shape: Shape<'a>,
    /// Training rows in an epoch.
    pub(crate) rows: usize,
    /// A shuffled sample of up to about 20,000 training rows.
    pub(crate) sample: &'a Rows,
    /// The best constant raw scores, for the bias.
    pub(crate) base_scores: &'a [f32],
}

/// See [`Network::SCORE_IN_CONTEXT`].
pub(crate) type InContext<N> = fn(&N, &Rows, &Rows, &mut [f32]);

/// A model that is trained by stochastic gradient descent on [`Rows`].
pub(crate) trait Network: Records + Clone + Send + Sync + 'static {
    const KIND: &'static str;
    const STOPPING: StoppingRule = StoppingRule { tolerance: 2e-4, many_rows: 1_000_000 };
    /// Fills the last argument with the raw scores of each row together with the one row of a
    /// context, which comes first. `None` if the network must be given whole rows.
    const SCORE_IN_CONTEXT: Option<InContext<Self>> = None;
    type Params: NetworkParams;
    /// Buffers for scoring, and for training. They may be reused by networks of other sizes.
    type Scratch: Default + Send + 'static;
    type Workspace: Default + Send;

    /// Validates the parameters, and lists candidates with every unset value filled in, safest
    /// first. If there are several, the search compares them on validation rows.
    fn candidates(params: &Self::Params, init: &InitContext<'_>) -> Result<Vec<Self::Params>>;

    /// Rows in an epoch of one trial of the search.
    fn trial_rows(_params: &Self::Params, _init: &InitContext<'_>) -> usize {
        50_000
    }

    /// An untrained network for one of the `candidates`. It fails if memory is too small.
    fn new(params: &Self::Params, init: &InitContext<'_>) -> Result<Self>;

    /// `train` gets a multiple of this many rows, except at the end of an epoch.
    fn batch_rows(&self) -> usize {
        1
    }

    /// Trains on the rows in order, and returns the sum of their weighted losses. It may use rayon.
    fn train(
        &mut self,
        rows: &Rows,
        objective: Objective,
        work: &mut Self::Workspace,
        control: &Control<'_>,
    ) -> Result<f64>;

    /// Updates the weights that `score` reads. It is called at each checkpoint, the last included.
    fn prepare_to_score(&mut self) {}

    /// Discounts the optimizer's state, so that new rows move the parameters more. Those stay as
    /// they are.
    fn forget(&mut self, forgetting: Forgetting);

    /// Fills `out` with each row's raw scores, on this thread, without allocating once warm.
    fn score(&self, rows: &Rows, scratch: &mut Self::Scratch, out: &mut [f32]);

    /// Fills `out` with the change of a row's raw scores if it takes one column from another row,
    /// for each of the pair's columns.
    fn score_changes(&self, pair: &RowPair, scratch: &mut Self::Scratch, out: &mut [f32]) {
        rescored_changes(pair, &mut |rows, out| self.score(rows, scratch, out), out);
    }

    /// How many rows could be scored in the time that `score_changes` takes for so many columns.
    fn cost_of_changes(columns: usize) -> usize {
        columns + 1
    }

    /// What splits an output of a model among its columns, if the network has a way.
    fn explainer(_model: &SgdModel<Self>, _output: usize) -> Result<Box<dyn Explainer + '_>> {
        Err(no_contributions(Self::KIND))
    }

    /// A copy with the features of `shape`, in which feature `i` has the id `new_ids[i]`, unless
    /// that is `UNSEEN`. The other features are untrained.
    fn grown(&self, new_ids: &[u32], shape: &Shape<'_>) -> Result<Self>;

    /// Appends a feature's embedding, which has the same length for every feature.
    fn embedding(&self, feature: usize, out: &mut Vec<f32>);

    /// A feature's linear weight in one output.
    fn linear(&self, feature: usize, output: usize) -> f32;

    /// Writes the optimizer's state too if `resumable`.
    fn write(&self, writer: &mut Writer, resumable: bool);

    /// Reads what `write` wrote. `params` come from the file too, so they must be validated.
    fn read(
        params: &Self::Params,
        shape: &Shape<'_>,
        reader: &Reader<'_>,
        resumable: bool,
    ) -> Result<Self>;
}
