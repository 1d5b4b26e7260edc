//! What 0.2.0 added to the crate's public interface, which every later release must keep.
//!
//! It uses the macros of `4012998.rs`, and is a check in the same way: when it fails to compile,
//! change the crate and not this file.
#![allow(dead_code, reason = "the functions are only type-checked")]
#![allow(clippy::extra_unused_lifetimes, reason = "the macros declare `'a` for every function")]

use std::fmt::Debug;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::Path;

use factorwood::auto::{Auto, AutoParams, Effort, LeaderboardEntry};
use factorwood::boost::{Boost, BoostParams, Loss, Round};
use factorwood::cascade::{DeepForest, DeepForestParams, FeatureScreening, LearnerParams, Scanner};
use factorwood::fm::{Fm, FmParams};
use factorwood::forest::Forest;
use factorwood::neural::{DeepFm, DeepFmParams, Ffm, FfmParams, WideDeep, WideDeepParams};
use factorwood::ratings::{RatingModel, RecommendOptions as RatingOptions};
use factorwood::recommender::{
    RankingScores, RecommendOptions, Recommender, RecommenderParams, Validation,
};
use factorwood::text::{Batch, Format, ReadOptions, TextFile};
use factorwood::{
    ClassWeight, Column, ColumnKind, Contributions, Control, Data, Dataset, DatasetBuilder,
    Encoding, Model, Result, SaveOptions, Scratch, Value,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

trait AutoTraits: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe {}
impl<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe> AutoTraits for T {}

trait Serde: Serialize + DeserializeOwned {}
impl<T: Serialize + DeserializeOwned> Serde for T {}

implemented! {
    [Clone + Debug + Default + PartialEq + Serde + AutoTraits] for
        AutoParams, BoostParams, RecommenderParams, RecommendOptions, ReadOptions;
    [Clone + Copy + Debug + PartialEq + Eq + Serde + AutoTraits] for Effort, Format, Loss;
    [Clone + Debug + PartialEq + Serde + AutoTraits] for LeaderboardEntry, Validation;
    [Clone + Copy + Debug + Default + PartialEq + Serde + AutoTraits] for RankingScores;
    [Clone + Copy + Debug + PartialEq + AutoTraits] for Round;
    [Clone + Debug + AutoTraits] for Boost, Contributions;
    [Debug + AutoTraits] for Recommender, Batch;
    [Clone + Debug + Send + Sync + Unpin] for TextFile;
    [Debug + Send + Sync + Unpin] for Auto;
    [PartialOrd] for Effort;
    [From<Auto> + From<Boost> + From<Recommender>] for Model;
    [From<BoostParams>] for LearnerParams;
}

fields! {
    LeaderboardEntry {
        member: String, loss: Option<f64>, weight: f64, seconds: Option<f64>, folds: usize,
    }
    Round { fold: usize, round: usize, train_loss: f64, valid_loss: Option<f64> }
    RankingScores { ndcg: f64, recall: f64 }
    Validation { model: RankingScores, popularity: RankingScores, users: usize, events: String }
}

variants! {
    ColumnKind { Text }
    Effort { Low, Normal, High }
    FeatureScreening { AutoEveryLevel }
    Format { Csv, Libsvm, Libffm }
    LearnerParams { Boost(BoostParams) }
    Loss { SquaredError, AbsoluteError, Huber, Quantile, Poisson, Gamma, Tweedie }
}

setters! {
    AutoParams { effort: Effort, class_weight: Option<ClassWeight>, random_state: u64 }
    BoostParams {
        n_estimators: Option<usize>, learning_rate: Option<f64>, max_leaf_nodes: Option<usize>,
        max_depth: Option<usize>, min_samples_leaf: Option<usize>, l2: Option<f64>,
        max_features: Option<f64>, subsample: Option<f64>, max_bins: usize, n_folds: Option<usize>,
        early_stopping: bool, monotone: Vec<(String, i8)>, loss: Loss, quantile: f64,
        variance_power: f64, class_weight: Option<ClassWeight>, random_state: u64,
    }
    DeepForestParams { whitening: bool, refit: bool }
    FmParams { half_life: Option<f64> }
    FfmParams { half_life: Option<f64> }
    DeepFmParams { half_life: Option<f64> }
    WideDeepParams { half_life: Option<f64> }
    RecommenderParams {
        user: Option<String>, item: Option<String>, time: Option<String>, use_time: bool,
        repeats: bool, random_state: u64,
    }
    RecommendOptions {
        n: usize, exclude_seen: Option<bool>, candidates: Option<Vec<String>>, exclude: Vec<String>,
        candidates_each: Option<Vec<Vec<String>>>, exclude_each: Option<Vec<Vec<String>>>,
    }
    RatingOptions {
        exclude: Vec<String>, candidates_each: Option<Vec<Vec<String>>>,
        exclude_each: Option<Vec<Vec<String>>>,
    }
    Encoding {
        text: Vec<String>, derived_features: bool, date_format: Option<String>,
        validate_by: Option<String>, max_categories: Option<usize>,
    }
    ReadOptions {
        format: Option<Format>, separator: Option<String>, header: Option<bool>,
        skip_lines: Option<u64>, encoding: Option<String>, decimal: Option<String>, quote: String,
        comment: String, missing: Vec<String>, text: Vec<String>, numeric: Vec<String>,
        date_format: Option<String>,
    }
}

fits! { AutoParams => Auto, BoostParams => Boost }

methods! { for Auto, Boost, Recommender => {
    fn classes(this: &This) -> Vec<&str>;
    fn outputs(this: &This) -> usize;
    fn predict(this: &This, data: &Data) -> Result<Vec<f64>>;
    fn score_row(
        this: &This, row: &[(&str, Value)], scratch: &mut Scratch, out: &mut [f64],
    ) -> Result<()>;
    fn save(this: &This, path: impl AsRef<Path>) -> Result<()>;
    fn save_with(this: &This, path: impl AsRef<Path>, options: &SaveOptions) -> Result<()>;
}}

methods! {
    for Model, Fm, Ffm, WideDeep, DeepFm, RatingModel, Forest, DeepForest, Scanner, Auto, Boost,
        Recommender => {
        fn score_candidates(
            this: &This,
            context: &[(&str, Value)],
            candidates: &[impl AsRef<[(&'a str, Value<'a>)]>],
            scratch: &mut Scratch,
            out: &mut [f64],
        ) -> Result<()>;
        fn contributions(this: &This, data: &Data, output: usize) -> Result<Contributions>;
    }
}

methods! { for Model => {
    fn predict_file(
        this: &This, paths: &[impl AsRef<Path>], options: &ReadOptions,
    ) -> Result<Vec<f64>>;
}}

methods! { for Contributions => {
    fn bias(this: &This) -> f64;
    fn rows(this: &This) -> impl Iterator<Item = &[(usize, f64)]>;
}}

methods! { for Fm, Ffm, WideDeep, DeepFm => {
    fn with_half_life(this: This, half_life: Option<f64>) -> This;
    fn feature_importances(this: &This) -> Option<Vec<(usize, f64)>>;
}}

methods! { for Auto => {
    fn leaderboard(this: &This) -> &[LeaderboardEntry];
    fn warnings(this: &This) -> &[String];
    fn feature_importances(this: &This) -> Vec<(usize, f64)>;
}}

methods! { for Boost => {
    fn feature_importances(this: &This) -> Vec<(usize, f64)>;
    fn rounds(this: &This) -> Vec<usize>;
    fn history(this: &This) -> impl Iterator<Item = Round>;
}}

methods! { for DeepForest => {
    fn learner_weights(this: &This) -> Vec<Vec<(&'static str, f32)>>;
}}

methods! { for RecommenderParams => {
    fn fit(this: &This, events: &Dataset) -> Result<Recommender>;
    fn fit_with(
        this: &This, events: &Dataset, items: Option<&Dataset>, control: &Control,
    ) -> Result<Recommender>;
    fn events(this: &This, log: Data<'a>) -> Result<Dataset<'a>>;
    fn items(this: &This, events: &Dataset, table: Data<'a>) -> Result<Dataset<'a>>;
    fn read_events(
        this: &This, paths: &[impl AsRef<Path>], options: &ReadOptions,
    ) -> Result<Dataset<'static>>;
    fn read_items(
        this: &This, events: &Dataset, paths: &[impl AsRef<Path>], options: &ReadOptions,
    ) -> Result<Dataset<'static>>;
}}

methods! { for Recommender => {
    fn users(this: &This) -> impl ExactSizeIterator<Item = &str>;
    fn items(this: &This) -> impl ExactSizeIterator<Item = &str>;
    fn knows_user(this: &This, user: &str) -> bool;
    fn validation(this: &This) -> Option<&Validation>;
    fn recommend(
        this: &'a This, users: &[impl AsRef<str>], options: &RecommendOptions,
    ) -> Result<Vec<Vec<(&'a str, f64)>>>;
    fn recommend_for(
        this: &'a This, history: &[impl AsRef<str>], options: &RecommendOptions,
    ) -> Result<Vec<(&'a str, f64)>>;
    fn similar_items(
        this: &'a This, items: &[impl AsRef<str>], options: &RecommendOptions,
    ) -> Result<Vec<Vec<(&'a str, f64)>>>;
}}

methods! { for Column => {
    fn value(this: &'a Column, row: usize) -> Value<'a>;
}}

methods! { for DatasetBuilder => {
    fn read(
        this: This,
        paths: &[impl AsRef<Path>],
        target: &str,
        weight: Option<&str>,
        options: &ReadOptions,
    ) -> Result<This>;
    fn min_count(this: This, min_count: u64) -> Result<This>;
    fn max_categories(this: This, max_categories: Option<usize>) -> Result<This>;
}}

methods! { for TextFile => {
    fn open(paths: &[impl AsRef<Path>], options: &ReadOptions) -> Result<This>;
    fn format(this: &This) -> Format;
    fn columns(this: &This) -> impl ExactSizeIterator<Item = &str>;
    fn rows(this: &This) -> Option<u64>;
    fn warnings(this: &This) -> &[String];
    fn batches(this: &This) -> impl Iterator<Item = Result<Batch>> + Send + use<>;
}}

methods! { for Batch => {
    fn column(this: &'a This, name: &str) -> Result<Column<'a>>;
    fn data(this: &'a This, without: &[&str]) -> Result<Data<'a>>;
    fn rows(this: &This) -> usize;
    fn columns(this: &This) -> impl ExactSizeIterator<Item = &str>;
}}
