//! Fitting the rating models, and making lists, on 300,000 synthetic ratings.

use criterion::{Criterion, criterion_group, criterion_main};
use factorwood::ratings::{
    AccamsParams, AwmfParams, MrmfParams, PmfParams, Ranking, RecommendOptions, RsvdParams,
};
use factorwood::{Column, Data, Dataset, Encoding, Examples, Task};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

const RATINGS: usize = 300_000;
const USERS: usize = 3000;
const ITEMS: usize = 5000;

fn ratings(criterion: &mut Criterion) {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut skewed = |size: usize| -> Vec<i64> {
        (0..RATINGS).map(|_| (size as f64 * rng.random::<f64>().powi(2)) as i64).collect()
    };
    let (users, items) = (skewed(USERS), skewed(ITEMS));
    let rate = |(&user, &item): (&i64, &i64)| {
        3.0 + ((user + item) as f64).cos() + rng.random_range(-1.0..1.0)
    };
    let values: Vec<_> = users.iter().zip(&items).map(rate).collect();
    let pairs =
        Data::table([("user", Column::integers(&users)), ("item", Column::integers(&items))])
            .unwrap();
    let examples = Examples::new(pairs.clone(), Column::floats(&values));
    let rows = Dataset::new(examples, Task::Regression, &Encoding::default()).unwrap();

    let mut group = criterion.benchmark_group("ratings");
    group.sample_size(10);
    let pmf = PmfParams::default().max_epochs(20).early_stopping(false);
    group.bench_function("fit PMF", |b| b.iter(|| pmf.fit(&rows).unwrap()));
    let rsvd = RsvdParams::default().max_epochs(20).early_stopping(false);
    group.bench_function("fit RSVD", |b| b.iter(|| rsvd.fit(&rows).unwrap()));
    let accams = AccamsParams::default().n_stencils(5).early_stopping(false);
    group.bench_function("fit ACCAMS", |b| b.iter(|| accams.fit(&rows).unwrap()));
    group.bench_function("fit AWMF", |b| b.iter(|| AwmfParams::default().fit(&rows).unwrap()));
    group.bench_function("fit MRMF", |b| b.iter(|| MrmfParams::default().fit(&rows).unwrap()));

    let model = MrmfParams::default().fit(&rows).unwrap();
    let everyone: Vec<_> = (0..USERS).map(|user| user.to_string()).collect();
    group.bench_function("predict", |b| b.iter(|| model.predict(&pairs).unwrap()));
    for (name, users, by) in [
        ("recommend to all", &everyone[..], Ranking::Interest),
        ("recommend to all by rating", &everyone[..], Ranking::Rating),
        ("recommend to one", &everyone[..1], Ranking::Interest),
    ] {
        let options = RecommendOptions::default().by(by);
        group.bench_function(name, |b| b.iter(|| model.recommend(users, &options).unwrap()));
    }
    group.finish();
}

criterion_group!(benches, ratings);
criterion_main!(benches);
