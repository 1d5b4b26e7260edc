//! The recommender, through the public interface.

use std::collections::HashSet;
use std::ops::ControlFlow;

use factorwood::recommender::{RecommendOptions, Recommender, RecommenderParams};
use factorwood::text::ReadOptions;
use factorwood::{Column, Control, Data, Error, Model, Progress, SaveOptions, Scratch};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

const TOPICS: i64 = 10;

/// 500 users take 12 of 600 items each, all of their own topic: `item % 10 == user % 10`.
fn log() -> Data<'static> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let users = Vec::from_iter((0..6000).map(|event| event % 500));
    let item = |user: &i64| user % TOPICS + TOPICS * rng.random_range(0..60);
    let items = users.iter().map(item).collect();
    let columns = [("time", (0..6000).collect()), ("item", items), ("user", users)];
    Data::table(columns.map(|(name, cells): (_, Vec<i64>)| (name, Column::integers(cells))))
        .unwrap()
}

fn fit(params: &RecommenderParams) -> Recommender {
    params.fit(&params.events(log()).unwrap()).unwrap()
}

fn bytes(model: Recommender) -> Vec<u8> {
    Model::from(model).to_bytes(&SaveOptions::default()).unwrap()
}

fn ids(list: &[(&str, f64)]) -> Vec<i64> {
    list.iter().map(|(item, _)| item.parse().unwrap()).collect()
}

#[test]
fn any_number_of_threads_gives_the_same_file() {
    let file = |threads, seed| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| bytes(fit(&RecommenderParams::default().random_state(seed))))
    };
    assert!(file(1, 0) == file(3, 0));
    assert!(file(1, 0) != file(1, 1));
}

#[test]
fn a_loaded_model_lists_and_scores() {
    let (fitted, options) = (fit(&RecommenderParams::default()), RecommendOptions::default());
    let expected = format!("{:?}", fitted.recommend(&["13"], &options).unwrap());
    let loaded = Model::from_bytes(&bytes(fitted)).unwrap();
    let model: &Recommender = loaded.downcast().unwrap();
    let lists = model.recommend(&["13"], &options).unwrap();
    assert_eq!(format!("{lists:?}"), expected);

    let basket = model.recommend_for(&["3", "unknown", "43"], &options).unwrap();
    let similar = model.similar_items(&["3", "unknown"], &options).unwrap();
    for list in [&lists[0], &basket, &similar[0]] {
        assert!(list.len() == 10 && list.is_sorted_by(|a, b| a.1 >= b.1));
        assert!(ids(list).iter().all(|item| item % TOPICS == 3), "{list:?}");
    }
    assert!(similar[1].is_empty() && !ids(&basket).contains(&43));

    let (row, mut out) = ([("user", "13".into()), ("item", lists[0][0].0.into())], [0.0]);
    loaded.score_row(&row, &mut Scratch::default(), &mut out).unwrap();
    assert_eq!(out[0], lists[0][0].1);
    let validation = model.validation().unwrap();
    assert!(validation.model.recall > 4.0 * validation.popularity.recall, "{validation:?}");
}

#[test]
fn filters_apply_before_the_cut() {
    let model = fit(&RecommenderParams::default());
    let texts = |items: &[i64]| Vec::from_iter(items.iter().map(i64::to_string));
    let options = (RecommendOptions::default().n(2))
        .candidates_each(Some(vec![texts(&[1, 2, 4]), texts(&[1, 2, 4]), texts(&[5])]))
        .exclude(texts(&[2]))
        .exclude_each(Some(vec![vec![], texts(&[4]), vec![]]));
    let lists = model.recommend(&["13", "13", "stranger"], &options).unwrap();
    let sets = Vec::from_iter(lists.iter().map(|list| HashSet::from_iter(ids(list))));
    assert_eq!(sets, [HashSet::from([1, 4]), HashSet::from([1]), HashSet::from([5])]);
    let error = model.recommend(&["13"], &options).unwrap_err().to_string();
    assert!(error.contains("candidates_each") && error.contains("3 sets"), "{error}");
    assert!(model.knows_user("13") && !model.knows_user("stranger"));
}

#[test]
fn files_give_a_log_and_items_that_have_no_events() {
    let folder = tempfile::tempdir().unwrap();
    let paths = ["log.csv", "items.csv"].map(|name| folder.path().join(name));
    let log = "day;note;product;customer\n2024-01-02;x;tea;ann\n2024-01-03;;jam;bob\n";
    std::fs::write(&paths[0], log).unwrap();
    std::fs::write(&paths[1], "aisle,product\ndrinks,tea\nfood,jam\ndrinks,mate\nfood,rye\n")
        .unwrap();
    let (params, read) = (RecommenderParams::default(), ReadOptions::default());
    let events = params.read_events(&paths[..1], &read).unwrap();
    let items = params.read_items(&events, &paths[1..], &read).unwrap();
    let model = params.fit_with(&events, Some(&items), &Control::default()).unwrap();
    let lists = model.recommend(&["ann", "bob"], &RecommendOptions::default().n(1)).unwrap();
    assert_eq!([lists[0][0].0, lists[1][0].0], ["mate", "rye"]);
    assert!(model.items().eq(["tea", "jam", "mate", "rye"]));
}

#[test]
fn a_fit_can_be_cancelled() {
    let (params, stop) =
        (RecommenderParams::default(), |_: Option<&Progress>| ControlFlow::Break(()));
    let control = Control::new(&stop);
    let fitted = params.fit_with(&params.events(log()).unwrap(), None, &control);
    assert!(matches!(fitted, Err(Error::Cancelled)));
}
