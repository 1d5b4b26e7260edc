//! What the trainer asks of a model that reads [`Rows`]: the FM, the FFM and the neural ones.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::layout::Layout;
use super::objective::Link;
use super::rows::Rows;
use crate::data::Encoder;
use crate::error::require;
use crate::file::{Reader, Writer};
use crate::{ClassWeight, Control, Result};

/// The parameters that the trainer reads. `network_params!` adds them to a network's own.
#[derive(Clone, Debug)]
pub(crate) struct Schedule {
    pub(crate) max_epochs: usize,
    pub(crate) early_stopping: bool,
    pub(crate) validation_fraction: f64,
    pub(crate) bins: Option<usize>,
    pub(crate) class_weight: Option<ClassWeight>,
    pub(crate) random_state: u64,
}

impl Schedule {
    pub(super) fn check(&self) -> Result<()> {
        let fraction = self.validation_fraction;
        require(self.max_epochs >= 1, "max_epochs", self.max_epochs, "at least 1")?;
        require(
            fraction > 0.0 && fraction <= 0.5,
            "validation_fraction",
            fraction,
            "above 0 and at most 0.5",
        )?;
        let bins = self.bins.unwrap_or(2);
        require((2..=10_000).contains(&bins), "bins", bins, "from 2 to 10000")
    }
}

pub(crate) trait NetworkParams:
    Clone + std::fmt::Debug + Send + Sync + Serialize + DeserializeOwned
{
    fn schedule(&self) -> Schedule;
}

/// Declares a network's parameters, with those of the [`Schedule`] after them.
macro_rules! network_params {
    (
        $(#[$meta:meta])*
        pub struct $name:ident { $($(#[doc = $doc:literal])* $field:ident: $type:ty = $default:expr,)* }
    ) => {
        $crate::params::params! {
            $(#[$meta])*
            pub struct $name {
                $($(#[doc = $doc])* $field: $type = $default,)*
                /// The most passes over the training rows.
                max_epochs: usize = 100,
                /// Whether to keep the model at its lowest validation loss, and stop once that
                /// no longer falls.
                early_stopping: bool = true,
                /// The share of rows held out for validation, up to 50,000 rows, unless the dataset
                /// has validation rows of its own.
                validation_fraction: f64 = 0.1,
                /// The most features for a numeric column. `None` takes 4 to 32, by the rows.
                bins: Option<usize> = None,
                /// Weights for the classes.
                class_weight: Option<$crate::ClassWeight> = None,
                /// The seed of the initial values, the holdout and the shuffles.
                random_state: u64 = 0,
            }
        }

        impl $crate::sgd::NetworkParams for $name {
            fn schedule(&self) -> $crate::sgd::Schedule {
                $crate::sgd::Schedule {
                    max_epochs: self.max_epochs,
                    early_stopping: self.early_stopping,
                    validation_fraction: self.validation_fraction,
                    bins: self.bins,
                    class_weight: self.class_weight.clone(),
                    random_state: self.random_state,
                }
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
    pub(crate) link: Link,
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

/// What is known of the training rows when a network starts.
#[derive(Clone, Copy)]
pub(crate) struct Start<'a> {
    pub(crate) shape: Shape<'a>,
    /// Training rows in an epoch.
    pub(crate) rows: usize,
    /// Some thousands of them, shuffled.
    pub(crate) sample: &'a Rows,
    /// The best constant raw scores, for the bias.
    pub(crate) priors: &'a [f32],
}

pub(crate) trait Network: Clone + Send + Sync + 'static {
    const KIND: &'static str;
    /// In a local fit, a validation loss must fall by this share to count as progress.
    const TOLERANCE: f64 = super::trainer::TOLERANCE;
    type Params: NetworkParams;
    /// Buffers for scoring, and for training. They may pass between networks of other sizes.
    type Scratch: Default + Send + 'static;
    type Workspace: Default + Send;

    /// Checks the parameters, and lists complete settings for those left to choose. The first is
    /// the safest. If there are several, they are raced on validation rows.
    fn candidates(params: &Self::Params, start: &Start<'_>) -> Result<Vec<Self::Params>>;

    /// The rows that each runner of a race learns, for four epochs. Fewer rows get more epochs.
    fn race_rows(_params: &Self::Params, _start: &Start<'_>) -> usize {
        50_000
    }

    /// An untrained network, for one of the `candidates`. It checks the memory that it needs.
    fn new(params: &Self::Params, start: &Start<'_>) -> Result<Self>;

    /// `train` gets a multiple of this many rows, except at the end of an epoch.
    fn batch_rows(&self) -> usize {
        1
    }

    /// Learns the rows in order, and returns the sum of their weighted losses. It may use rayon.
    fn train(
        &mut self,
        rows: &Rows,
        link: Link,
        work: &mut Self::Workspace,
        control: &Control<'_>,
    ) -> Result<f64>;

    /// Makes the network ready to score. It is called before each validation and at the end.
    fn settle(&mut self) {}

    /// Called on the best network so far when validation no longer improves. `true` trains on from
    /// it, presumably with a smaller step.
    fn slow_down(&mut self) -> bool {
        false
    }

    /// Fills `out` with each row's raw scores, on this thread, without allocating once warm.
    fn score(&self, rows: &Rows, scratch: &mut Self::Scratch, out: &mut [f32]);

    /// A copy with the features of `shape`, in which feature `i` has become `moves[i]`.
    fn grown(&self, moves: &[u32], shape: &Shape<'_>) -> Result<Self>;

    /// Takes in what copies of this network have learned, each from one shard's rows.
    fn merge(&mut self, shards: &[&Self], rows: &[usize]);

    /// Appends a feature's embedding, which has the same length for every feature.
    fn embedding(&self, feature: usize, out: &mut Vec<f32>);

    /// A feature's linear weight in one output.
    fn linear(&self, feature: usize, output: usize) -> f32;

    /// Writes the optimizer's state too if `resumable`.
    fn write(&self, writer: &mut Writer, resumable: bool);

    /// `params` are those that `new` got, but come from the file and must be checked.
    fn read(
        params: &Self::Params,
        shape: &Shape<'_>,
        reader: &Reader<'_>,
        resumable: bool,
    ) -> Result<Self>;
}
