//! The crate's public interface at commit 4012998, which every later release must keep.
//!
//! Nothing here runs: the check is that it compiles. It stands for programs written against that
//! release, so when it fails, change the crate and not this file.
#![allow(dead_code, reason = "the functions are only type-checked")]
#![allow(clippy::extra_unused_lifetimes, reason = "the macros declare `'a` for every function")]

use std::any::Any;
use std::borrow::Cow;
use std::fmt::{Debug, Display};
use std::ops::ControlFlow;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};

use factorwood::cascade::{
    CrfScannerParams, DeepForest, DeepForestParams, FeatureScreening, LearnerParams, LevelSummary,
    MultiGrainedScannerParams, ScanSchedule, Scanner, ScannerParams, Screened, ScreenerParams,
    ScreeningMethod, StopOn,
};
use factorwood::fm::{self, Fm, FmParams};
use factorwood::forest::{Criterion, Forest, ForestKind, ForestParams, MaxFeatures, RowCount};
use factorwood::lars::{Knot, LarsMethod, LarsParams};
use factorwood::neural::{
    DeepFm, DeepFmParams, Ffm, FfmParams, Optimizer, WideDeep, WideDeepParams,
};
use factorwood::ratings::{
    self, AccamsParams, AwmfParams, Covariates, MrmfParams, PmfParams, Ranking, RatingModel,
    RecommendOptions, RsvdParams,
};
use factorwood::{
    ClassWeight, Column, ColumnKind, Control, Data, Dataset, DatasetBuilder, DenseValue, Encoding,
    Error, Examples, Model, Progress, Result, SaveOptions, Scratch, Task, Value,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

// Traits

trait AutoTraits: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe {}
impl<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe> AutoTraits for T {}

trait Serde: Serialize + DeserializeOwned {}
impl<T: Serialize + DeserializeOwned> Serde for T {}

/// Each type meets the bounds in the brackets before it.
macro_rules! implemented {
    ($([$($bounds:tt)+] for $($type:ty),+;)+) => {$(
        const _: () = {
            fn meets<T: $($bounds)+>() {}
            fn check<'a>() {
                $(meets::<$type>();)+
            }
        };
    )+};
}

implemented! {
    [Clone + Debug + PartialEq + Serde + AutoTraits] for LearnerParams, ScannerParams, ClassWeight;
    [Clone + Debug + PartialEq + AutoTraits] for LevelSummary;
    [Clone + Debug + AutoTraits] for
        DeepForest, Scanner, Screened, Fm, Forest, Knot, DeepFm, Ffm, WideDeep, Column<'a>,
        Data<'a>, Examples<'a>;
    [Clone + Debug + Default + PartialEq + Serde + AutoTraits] for
        DeepForestParams, CrfScannerParams, MultiGrainedScannerParams, ScreenerParams, FmParams,
        ForestParams, LarsParams, DeepFmParams, FfmParams, WideDeepParams, AccamsParams, AwmfParams,
        MrmfParams, PmfParams, RsvdParams, RecommendOptions, Encoding;
    [Clone + Copy + Debug + PartialEq + Eq + Serde + AutoTraits] for
        FeatureScreening, ScanSchedule, StopOn, ScreeningMethod, Criterion, ForestKind, LarsMethod,
        Covariates, Ranking, Task;
    [Clone + Copy + Debug + PartialEq + AutoTraits] for
        fm::Checkpoint, ratings::Checkpoint, Progress, Value<'a>;
    [Clone + Copy + Debug + PartialEq + Serde + AutoTraits] for MaxFeatures, RowCount;
    [Clone + Copy + Debug + Default + PartialEq + Eq + Serde + AutoTraits] for Optimizer;
    [Debug + AutoTraits] for RatingModel, Dataset<'a>, DatasetBuilder;
    [Clone + Copy + Debug + Default + Send + Sync + Unpin] for Control<'a>;
    [Clone + Copy + Debug + PartialEq + Eq + Serialize + AutoTraits] for ColumnKind;
    [Debug + Display + std::error::Error + Send + Sync + Unpin] for Error;
    [Clone + Debug + Send + Sync + Unpin] for Model;
    [Clone + Copy + Debug + Default + AutoTraits] for SaveOptions;
    [Debug + Default + Send + Unpin] for Scratch;
    [From<ForestKind> + From<ForestParams>] for LearnerParams;
    [From<DeepFm> + From<DeepForest> + From<Ffm> + From<Fm>] for Model;
    [From<Forest> + From<RatingModel> + From<Scanner> + From<WideDeep>] for Model;
    [From<CrfScannerParams> + From<MultiGrainedScannerParams>] for ScannerParams;
    [From<f64> + From<f32> + From<i64> + From<i32> + From<u32> + From<bool>] for Value<'a>;
    [DenseValue] for f32, f64, u8;
}

fn value_conversions<'a, T: Into<Value<'a>>>(text: &'a str, optional: Option<T>) -> [Value<'a>; 2] {
    [Value::from(text), Value::from(optional)]
}

fn dense_value_supertraits(
    value: impl DenseValue,
) -> impl Copy + Into<f64> + Send + Sync + 'static {
    value
}

// Fields and variants. Every one of these types is non-exhaustive.

macro_rules! fields {
    ($($type:ty { $($field:ident: $field_type:ty),+ $(,)? })+) => {$(
        const _: () = {
            fn check(value: $type) {
                $(let _: $field_type = value.$field;)+
            }
        };
    )+};
}

fields! {
    LevelSummary {
        rows: usize, leaving: usize, features: usize, trees: usize, threshold: Option<f32>,
        score: f64, loss: f64,
    }
    Screened { columns: Vec<usize>, importances: Vec<(usize, f64)> }
    fm::Checkpoint { epoch: f64, train_loss: f64, valid_loss: Option<f64> }
    Knot { alpha: f64, active: Vec<usize>, coefficients: Vec<Vec<f64>> }
    ratings::Checkpoint { stage: usize, epoch: usize, train_loss: f64, valid_loss: Option<f64> }
    Progress { stage: &'static str, done: u64, total: Option<u64>, loss: Option<f64> }
}

macro_rules! variants {
    ($($type:ident { $($variant:ident $(($inner:ty))?),+ $(,)? })+) => {$($(
        const _: $(fn($inner) ->)? $type = $type::$variant;
    )+)+};
}

variants! {
    LearnerParams { Forest(ForestParams), Kind(ForestKind) }
    FeatureScreening { Auto, Off, Once, EveryLevel }
    ScanSchedule { All, Cycle, Fresh }
    StopOn { Loss, Score }
    ScannerParams { Crf(CrfScannerParams), MultiGrained(MultiGrainedScannerParams) }
    ScreeningMethod { Reg, Rank, Sparse }
    Criterion { Gini, Entropy, SquaredError }
    ForestKind { Random, Extra, CompletelyRandom }
    MaxFeatures { Sqrt, Log2, Count(usize), Fraction(f64) }
    RowCount { Count(usize), Fraction(f64) }
    LarsMethod { Lar, Lasso }
    Optimizer { Adam, AdaGrad }
    Covariates { Auto, Patterns, Counts, None }
    Ranking { Interest, Rating }
    ClassWeight { Balanced, ByLabel(Vec<(String, f64)>) }
    ColumnKind { Number, Time, Category, List, Ignored, RowId }
    Task { Classification, Regression }
    Error { Cancelled }
}

fn values<'a>(number: f64, integer: i64, text: &'a str, list: &'a [Value<'a>]) -> [Value<'a>; 6] {
    use Value::{Bool, Integer, List, Missing, Number, Text};
    [Missing, Number(number), Integer(integer), Bool(true), Text(text), List(list)]
}

macro_rules! errors {
    ($($variant:ident { $($field:ident: $type:ty),+ })+) => {
        fn error_fields(error: Error) {
            match error {
                $(Error::$variant { $($field,)+ .. } => {
                    $(let _: $type = $field;)+
                })+
                _ => {}
            }
        }
    };
}

errors! {
    Parameter { name: String, found: String, expected: String }
    Data { message: String }
    Cell { column: String, row: u64, message: String }
    TooLarge { what: String, bytes: u64, limit: u64 }
    Diverged { epoch: usize, remedy: String }
    ModelFile { message: String }
    Unsupported { message: String }
    Io { path: PathBuf, source: std::io::Error }
}

fn result_alias<T, E>(results: (Result<T>, Result<T, E>)) {
    let _: (std::result::Result<T, Error>, std::result::Result<T, E>) = results;
}

// Methods

/// Each of the types has these methods. `This` is the type, and `'a` is any lifetime.
macro_rules! methods {
    (for $($type:ident),+ => $methods:tt) => {
        $(methods!(@one $type, $methods);)+
    };
    (@one $type:ident, {$(fn $name:ident($($arg:ident: $input:ty),* $(,)?) -> $output:ty;)+}) => {
        const _: () = {
            use $type as This;
            $(fn $name<'a>($($arg: $input),*) -> $output {
                This::$name($($arg),*)
            })+
        };
    };
}

/// Methods that take `self` and one value, and return `Self`.
macro_rules! setters {
    ($($type:ident { $($name:ident: $value:ty),+ $(,)? })+) => {$(
        methods!(for $type => { $(fn $name(this: This, value: $value) -> This;)+ });
    )+};
}

/// `fit` and `fit_with` of parameter types, with what each returns.
macro_rules! fits {
    ($($type:ident => $fitted:ty),+ $(,)?) => {$(
        methods!(for $type => {
            fn fit(this: &This, data: &Dataset) -> Result<$fitted>;
            fn fit_with(this: &This, data: &Dataset, control: &Control) -> Result<$fitted>;
        });
    )+};
}

setters! {
    DeepForestParams {
        n_estimators: usize, learners: Vec<LearnerParams>, max_levels: usize, cv: Option<usize>,
        stop_on: StopOn, validation_fraction: Option<f64>, confidence_screening: bool,
        error_fraction: Option<f64>, max_growth: f64, calibrate: bool,
        feature_screening: FeatureScreening, average_levels: bool, scanner: Vec<ScannerParams>,
        scan_schedule: ScanSchedule, class_weight: Option<ClassWeight>, random_state: u64,
    }
    CrfScannerParams {
        shape: Vec<usize>, channels: usize, window: Vec<usize>, stride: usize, pooling: Vec<usize>,
        n_centers: Option<usize>, paper_form: bool,
    }
    MultiGrainedScannerParams {
        shape: Vec<usize>, channels: usize, windows: Vec<Vec<usize>>, stride: Option<usize>,
        pooling: Vec<usize>, max_windows: usize, n_estimators: usize, max_depth: Option<usize>,
        min_samples_leaf: usize, cv: usize,
    }
    ScreenerParams {
        method: ScreeningMethod, max_features: Option<usize>, n_estimators: usize, cv: usize,
        random_state: u64,
    }
    FmParams {
        rank: usize, learning_rate: Option<f64>, l2: Option<f64>, lock_free: bool,
        max_epochs: usize, early_stopping: bool, validation_fraction: f64, bins: Option<usize>,
        class_weight: Option<ClassWeight>, random_state: u64,
    }
    ForestParams {
        n_estimators: usize, kind: ForestKind, criterion: Option<Criterion>,
        max_depth: Option<usize>, min_samples_split: RowCount, min_samples_leaf: RowCount,
        min_weight_fraction_leaf: f64, max_features: Option<MaxFeatures>,
        max_leaf_nodes: Option<usize>, min_impurity_decrease: f64, bootstrap: Option<bool>,
        max_samples: Option<RowCount>, oob_score: bool, oob_importance: bool,
        class_weight: Option<ClassWeight>, balanced_subsample: bool, random_state: u64,
    }
    LarsParams {
        method: LarsMethod, max_iter: usize, alpha_min: f64, max_features: Option<usize>,
        penalty_weights: Vec<f64>,
    }
    DeepFmParams {
        rank: usize, hidden_layers: Vec<usize>, dropout: f64, batch_norm: bool,
        batch_size: Option<usize>, optimizer: Optimizer, learning_rate: Option<f64>,
        l2: Option<f64>, fields: Option<Vec<u32>>, linear_learning_rate: Option<f64>,
        max_epochs: usize, early_stopping: bool, validation_fraction: f64, bins: Option<usize>,
        class_weight: Option<ClassWeight>, random_state: u64,
    }
    FfmParams {
        rank: usize, learning_rate: Option<f64>, l2: Option<f64>, fields: Option<Vec<u32>>,
        max_epochs: usize, early_stopping: bool, validation_fraction: f64, bins: Option<usize>,
        class_weight: Option<ClassWeight>, random_state: u64,
    }
    WideDeepParams {
        rank: usize, hidden_layers: Vec<usize>, dropout: f64, batch_norm: bool,
        batch_size: Option<usize>, optimizer: Optimizer, learning_rate: Option<f64>,
        l2: Option<f64>, fields: Option<Vec<u32>>, wide: bool, deep: bool,
        crosses: Option<Vec<Vec<String>>>, cross_buckets: Option<u32>,
        linear_learning_rate: Option<f64>, l1: f64, max_epochs: usize, early_stopping: bool,
        validation_fraction: f64, bins: Option<usize>, class_weight: Option<ClassWeight>,
        random_state: u64,
    }
    AccamsParams {
        n_stencils: usize, n_clusters: usize, max_epochs: usize, learning_rate: f64, l2: f64,
        biases: bool, early_stopping: bool, user: Option<String>, item: Option<String>,
        random_state: u64,
    }
    AwmfParams {
        rank: usize, max_epochs: usize, learning_rate: f64, beta1: f64, beta2: f64,
        scaled_steps: bool, adaptive_weights: bool, covariates: Covariates, user: Option<String>,
        item: Option<String>, random_state: u64,
    }
    MrmfParams {
        ranks: Vec<usize>, max_epochs: usize, em: bool, learning_rate: f64, beta1: f64, beta2: f64,
        scaled_steps: bool, adaptive_weights: bool, covariates: Covariates, user: Option<String>,
        item: Option<String>, random_state: u64,
    }
    PmfParams {
        rank: usize, max_epochs: usize, learning_rate: f64, l2: Option<f64>, momentum: f64,
        biases: bool, early_stopping: bool, user: Option<String>, item: Option<String>,
        random_state: u64,
    }
    RsvdParams {
        rank: usize, max_epochs: usize, learning_rate: f64, decay: Option<f64>, l2: Option<f64>,
        biases: bool, early_stopping: bool, user: Option<String>, item: Option<String>,
        random_state: u64,
    }
    RecommendOptions { n: usize, by: Ranking, exclude_seen: bool, candidates: Option<Vec<String>> }
    Encoding {
        categorical: Vec<String>, numeric: Vec<String>, ignore: Vec<String>, min_count: u64,
        hash_buckets: Option<u32>, drop_row_ids: bool,
    }
    SaveOptions { resumable: bool, seen: bool }
}

fits! {
    FmParams => Fm, FfmParams => Ffm, WideDeepParams => WideDeep, DeepFmParams => DeepFm,
    PmfParams => RatingModel, RsvdParams => RatingModel, AccamsParams => RatingModel,
    AwmfParams => RatingModel, MrmfParams => RatingModel,
    ForestParams => Forest, DeepForestParams => DeepForest, ScreenerParams => Screened,
}

methods! { for Model, Fm, Ffm, WideDeep, DeepFm, RatingModel, Forest, DeepForest, Scanner => {
    fn classes(this: &This) -> Vec<&str>;
    fn outputs(this: &This) -> usize;
    fn predict(this: &This, data: &Data) -> Result<Vec<f64>>;
    fn score_row(
        this: &This, row: &[(&str, Value)], scratch: &mut Scratch, out: &mut [f64],
    ) -> Result<()>;
    fn save(this: &This, path: impl AsRef<Path>) -> Result<()>;
    fn save_with(this: &This, path: impl AsRef<Path>, options: &SaveOptions) -> Result<()>;
}}

methods! { for Model => {
    fn load(path: impl AsRef<Path>) -> Result<This>;
    fn from_bytes(bytes: &[u8]) -> Result<This>;
    fn to_bytes(this: &This, options: &SaveOptions) -> Result<Vec<u8>>;
    fn kind(this: &This) -> &'static str;
    fn task(this: &This) -> Task;
    fn columns(this: &This) -> impl ExactSizeIterator<Item = (&str, ColumnKind)>;
}}

methods! { for Fm, Ffm, WideDeep, DeepFm => {
    fn more_rows(this: &This) -> DatasetBuilder;
    fn partial_fit(this: &This, data: &Dataset) -> Result<This>;
    fn history(this: &This) -> &[fm::Checkpoint];
}}

methods! { for WideDeep => {
    fn crosses(this: &This) -> &[Vec<String>];
}}

methods! { for RatingModel => {
    fn fold_in(this: &This, examples: Examples) -> Result<This>;
    fn history(this: &This) -> &[ratings::Checkpoint];
    fn stage_weights(this: &This) -> Vec<f64>;
    fn after_stages(this: &This, stages: usize) -> Result<This>;
    fn knows_seen(this: &This) -> bool;
    fn recommend(
        this: &'a This, users: &[impl AsRef<str>], options: &RecommendOptions,
    ) -> Result<Vec<Vec<(&'a str, f64)>>>;
    fn similar_items(
        this: &'a This, items: &[impl AsRef<str>], options: &RecommendOptions,
    ) -> Result<Vec<Vec<(&'a str, f64)>>>;
}}

methods! { for Forest => {
    fn feature_importances(this: &This) -> Vec<(usize, f64)>;
    fn oob_importances(this: &This) -> Option<Vec<(usize, f64)>>;
    fn oob_score(this: &This) -> Option<f64>;
    fn oob_predictions(this: &This) -> Option<&[f64]>;
    fn nodes(this: &This) -> usize;
}}

methods! { for DeepForest => {
    fn levels(this: &This) -> impl ExactSizeIterator<Item = &LevelSummary>;
    fn feature_importances(this: &This) -> Vec<(usize, f64)>;
}}

methods! { for DeepForestParams => {
    fn from_paper(name: &str, shape: Option<&[usize]>) -> Result<This>;
}}

methods! { for ScannerParams => {
    fn fit(this: &This, data: &Dataset, seed: u64) -> Result<Scanner>;
    fn fit_with(this: &This, data: &Dataset, seed: u64, control: &Control) -> Result<Scanner>;
    fn fit_transform(
        this: &This, data: &Dataset, seed: u64, control: &Control,
    ) -> Result<(Scanner, Vec<f32>)>;
}}

methods! { for LarsParams => {
    fn path(this: &This, data: &Data, targets: &[f64]) -> Result<Vec<Knot>>;
    fn path_with(this: &This, data: &Data, targets: &[f64], control: &Control) -> Result<Vec<Knot>>;
}}

methods! { for Control => {
    fn new(callback: &'a (impl Fn(Option<&Progress>) -> ControlFlow<()> + Sync)) -> Control<'a>;
}}

methods! { for Column => {
    fn floats(values: impl Into<Cow<'a, [f64]>>) -> Column<'a>;
    fn times(values: impl Into<Cow<'a, [f64]>>) -> Column<'a>;
    fn integers(values: impl Into<Cow<'a, [i64]>>) -> Column<'a>;
    fn texts(values: impl IntoIterator<Item = &'a str>) -> Column<'a>;
    fn bools(values: impl IntoIterator<Item = bool>) -> Column<'a>;
    fn lists(offsets: Vec<usize>, items: Column<'a>) -> Result<Column<'a>>;
    fn masked(this: Column<'a>, mask: impl IntoIterator<Item = bool>) -> Result<Column<'a>>;
    fn len(this: &Column<'a>) -> usize;
    fn is_empty(this: &Column<'a>) -> bool;
}}

methods! { for Data => {
    fn sparse(
        offsets: impl Into<Cow<'a, [i64]>>,
        indices: impl Into<Cow<'a, [i64]>>,
        values: impl Into<Cow<'a, [f64]>>,
        width: Option<usize>,
    ) -> Result<Data<'a>>;
    fn with_fields(this: Data<'a>, fields: impl Into<Cow<'a, [i64]>>) -> Result<Data<'a>>;
    fn rows(this: &Data<'a>) -> usize;
}}

methods! { for Examples => {
    fn new(data: Data<'a>, target: Column<'a>) -> Examples<'a>;
    fn weights(this: Examples<'a>, weights: impl Into<Cow<'a, [f64]>>) -> Examples<'a>;
    fn target_name(this: Examples<'a>, name: impl Into<String>) -> Examples<'a>;
}}

methods! { for Dataset => {
    fn new(examples: Examples<'a>, task: Task, encoding: &Encoding) -> Result<Dataset<'a>>;
    fn builder(task: Task, encoding: &Encoding) -> DatasetBuilder;
    fn add_validation(this: &mut Dataset<'a>, examples: &Examples) -> Result<()>;
    fn rows(this: &Dataset<'a>) -> usize;
    fn warnings(this: &'a Dataset) -> &'a [String];
}}

methods! { for DatasetBuilder => {
    fn classes(this: This, labels: &Column) -> Result<This>;
    fn push(this: This, examples: &Examples) -> Result<This>;
    fn finish(this: This) -> Result<Dataset<'static>>;
}}

// These have type parameters that a caller may spell out.

fn table<'a, N: AsRef<str>>(
    columns: impl IntoIterator<Item = (N, Column<'a>)>,
) -> Result<Data<'a>> {
    Data::table::<N>(columns)
}

fn dense<T: DenseValue>(values: &[T], width: usize) -> Result<Data<'_>> {
    Data::dense::<T>(values, width)
}

fn downcast<T: Any>(model: &Model) -> Option<&T> {
    Model::downcast::<T>(model)
}
