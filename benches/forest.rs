//! Tree growth and prediction, on synthetic rows.

use criterion::{Criterion, criterion_group, criterion_main};
use factorwood::forest::{ForestKind, ForestParams};
use factorwood::{Column, Data, Dataset, Encoding, Examples, Scratch, Task, Value};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

const ROWS: usize = 10_000;
const COLUMNS: usize = 40;

fn dataset(data: Data<'_>, y: Vec<f64>, task: Task) -> Dataset<'_> {
    Dataset::new(Examples::new(data, Column::floats(y)), task, &Encoding::default()).unwrap()
}

fn forests(criterion: &mut Criterion) {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let x: Vec<f64> = (0..ROWS * COLUMNS).map(|_| rng.random()).collect();
    let signal = || x.chunks(COLUMNS).map(|row| (row[0] * row[1] + row[2] + row[3]) / 3.0);
    let labels = |classes: f64| signal().map(|value| (value * classes).floor()).collect();
    let dense = || Data::dense(&x, COLUMNS).unwrap();
    let starts: Vec<_> = (0..=ROWS).map(|row| (row * COLUMNS) as i64).collect();
    let words: Vec<_> = x.iter().map(|value| (value.powi(3) * 5000.0) as i64).collect();
    let sparse = Data::sparse(starts, words, vec![1.0; x.len()], None).unwrap();
    let two = dataset(dense(), labels(2.0), Task::Classification);
    let ten = dataset(dense(), labels(10.0), Task::Classification);
    let values = dataset(dense(), signal().collect(), Task::Regression);
    let sparse = dataset(sparse, labels(2.0), Task::Classification);

    let mut group = criterion.benchmark_group("grow ten trees");
    group.sample_size(10);
    for (name, kind, data) in [
        ("random, two classes", ForestKind::Random, &two),
        ("random, ten classes", ForestKind::Random, &ten),
        ("random, regression", ForestKind::Random, &values),
        ("random, sparse", ForestKind::Random, &sparse),
        ("extra", ForestKind::Extra, &ten),
        ("completely random", ForestKind::CompletelyRandom, &ten),
    ] {
        let params = ForestParams::default().kind(kind).n_estimators(10);
        group.bench_function(name, |bencher| bencher.iter(|| params.fit(data).unwrap()));
    }
    group.finish();

    let forest = ForestParams::default().fit(&ten).unwrap();
    let names: Vec<_> = (0..COLUMNS).map(|column| format!("x{column}")).collect();
    let row: Vec<_> =
        names.iter().zip(&x).map(|(name, &x)| (&name[..], Value::Number(x))).collect();
    let (mut scratch, mut out) = (Scratch::default(), vec![0.0; forest.outputs()]);
    let mut group = criterion.benchmark_group("predict with 100 trees");
    group.bench_function("batch", |bencher| bencher.iter(|| forest.predict(&dense()).unwrap()));
    group.bench_function("one row", |bencher| {
        bencher.iter(|| forest.score_row(&row, &mut scratch, &mut out).unwrap());
    });
    group.finish();
}

criterion_group!(benches, forests);
criterion_main!(benches);
