//! Fitting the recommender, and making lists, on 300,000 synthetic events. If `FACTORWOOD_DATA`
//! names the folder of data sets, single lists are timed on Gowalla too.

use std::path::Path;

use criterion::{Criterion, criterion_group, criterion_main};
use factorwood::recommender::{RecommendOptions, Recommender, RecommenderParams};
use factorwood::text::ReadOptions;
use factorwood::{Column, Data};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

const EVENTS: usize = 300_000;
const USERS: f64 = 15_000.0;
const TOPICS: i64 = 100;
const TOPIC_ITEMS: f64 = 200.0;

fn recommender(criterion: &mut Criterion) {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut skewed = |size: f64| (size * rng.random::<f64>().powi(2)) as i64;
    let users: Vec<_> = (0..EVENTS).map(|_| skewed(USERS)).collect();
    let item = |user: &i64| (user + skewed(4.0)) % TOPICS + TOPICS * skewed(TOPIC_ITEMS);
    let (items, times) = (Vec::from_iter(users.iter().map(item)), Vec::from_iter(0..EVENTS as i64));
    let columns = [("user", &users), ("item", &items), ("time", &times)];
    let log = Data::table(columns.map(|(name, cells)| (name, Column::integers(cells)))).unwrap();
    let params = RecommenderParams::default();
    let events = params.events(log).unwrap();

    let mut group = criterion.benchmark_group("recommender");
    group.sample_size(10);
    group.bench_function("fit", |b| b.iter(|| params.fit(&events).unwrap()));
    let (model, options) = (params.fit(&events).unwrap(), RecommendOptions::default());
    let everyone: Vec<_> = model.users().collect();
    group.bench_function("all users", |b| b.iter(|| model.recommend(&everyone, &options).unwrap()));
    group.bench_function("a basket", |b| b.iter(|| model.recommend_for(&["3", "7"], &options)));
    group.bench_function("similar items", |b| b.iter(|| model.similar_items(&["3"], &options)));
    group.finish();
    one_user(criterion, "recommender/one user", &model);

    if let Some(folder) = std::env::var_os("FACTORWOOD_DATA") {
        let path = Path::new(&folder).join("events/gowalla-train.csv.gz");
        let events = params.read_events(&[path], &ReadOptions::default()).unwrap();
        one_user(criterion, "gowalla/one user", &params.fit(&events).unwrap());
    }
}

/// Each call is for another user, so that it finds nothing of theirs in the cache.
fn one_user(criterion: &mut Criterion, name: &str, model: &Recommender) {
    let (users, options) = (Vec::from_iter(model.users()), RecommendOptions::default().n(20));
    let mut turns = users.iter().step_by(14).take(2000).cycle();
    criterion.bench_function(name, |b| {
        b.iter(|| model.recommend(&[turns.next().unwrap()], &options).unwrap())
    });
}

criterion_group!(benches, recommender);
criterion_main!(benches);
