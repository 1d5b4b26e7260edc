//! Boosting and its prediction, on synthetic rows.

use criterion::{Criterion, criterion_group, criterion_main};
use factorwood::boost::BoostParams;
use factorwood::{Column, Data, Dataset, Encoding, Examples, Scratch, Task, Value};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

const COLUMNS: usize = 30;

fn boosting(criterion: &mut Criterion) {
    let params = BoostParams::default()
        .n_estimators(Some(100))
        .max_leaf_nodes(Some(31))
        .early_stopping(false);
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    for rows in [2000, 100_000] {
        let x: Vec<f64> = (0..rows * COLUMNS).map(|_| rng.random()).collect();
        let label = |row: &[f64]| f64::from(row[0] * row[1] + row[2] > 2.0 * rng.random::<f64>());
        let y = Column::floats(Vec::from_iter(x.chunks(COLUMNS).map(label)));
        let dense = || Data::dense(&x, COLUMNS).unwrap();
        let examples = Examples::new(dense(), y);
        let data = Dataset::new(examples, Task::Classification, &Encoding::default()).unwrap();
        let mut group = criterion.benchmark_group(format!("100 rounds on {rows} rows"));
        group.sample_size(10);
        group.bench_function("fit", |bencher| bencher.iter(|| params.fit(&data).unwrap()));

        let model = params.fit(&data).unwrap();
        group.bench_function("batch", |bencher| bencher.iter(|| model.predict(&dense()).unwrap()));
        let names = Vec::from_iter((0..COLUMNS).map(|column| format!("x{column}")));
        let row = Vec::from_iter(names.iter().zip(&x).map(|(n, &x)| (&n[..], Value::Number(x))));
        let (mut scratch, mut out) = (Scratch::default(), [0.0; 2]);
        group.bench_function("one row", |bencher| {
            bencher.iter(|| model.score_row(&row, &mut scratch, &mut out).unwrap());
        });
    }
}

criterion_group!(benches, boosting);
criterion_main!(benches);
