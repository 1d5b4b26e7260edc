//! The FM: encoding rows, an epoch, a batch of predictions, one raw row, and candidates.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use factorwood::fm::FmParams;
use factorwood::{Column, Data, Dataset, Encoding, Examples, Scratch, Task, Value};
use rand::{RngExt, SeedableRng};

const ROWS: usize = 100_000;
const CANDIDATES: usize = 500;
const SIZES: [f64; 12] = [5e4, 2e4, 5e3, 1e3, 300.0, 100.0, 50.0, 24.0, 12.0, 7.0, 3.0, 2.0];

fn bench(criterion: &mut Criterion) {
    let mut rng = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(0);
    let mut ids = |size: f64| {
        (0..ROWS).map(|_| format!("v{}", (size * rng.random::<f64>().powi(3)) as u32)).collect()
    };
    let columns: Vec<(String, Vec<String>)> =
        SIZES.iter().map(|&size| (format!("of{size}"), ids(size))).collect();
    let table =
        columns.iter().map(|(name, ids)| (name, Column::texts(ids.iter().map(String::as_str))));
    let data = Data::table(table).unwrap();
    let examples = Examples::new(data.clone(), Column::bools((0..ROWS).map(|_| rng.random())));
    let encode =
        || Dataset::new(examples.clone(), Task::Classification, &Encoding::default()).unwrap();
    let params = FmParams::default()
        .learning_rate(Some(0.1))
        .l2(Some(0.01))
        .max_epochs(1)
        .early_stopping(false);
    let dataset = encode();
    let model = params.fit(&dataset).unwrap();

    let mut group = criterion.benchmark_group("fm");
    group.sample_size(20).throughput(Throughput::Elements(ROWS as u64));
    group.bench_function("encode", |bencher| bencher.iter(encode));
    for rank in [16, 32] {
        let params = params.clone().rank(rank);
        group.bench_function(format!("one epoch at rank {rank}"), |bencher| {
            bencher.iter(|| params.fit(&dataset))
        });
    }
    group.bench_function("predict", |bencher| bencher.iter(|| model.predict(&data)));
    let row: Vec<_> =
        columns.iter().map(|(name, ids)| (name.as_str(), Value::Text(&ids[0]))).collect();
    let (mut scratch, mut scores) = (Scratch::default(), [0.0; 2]);
    group.throughput(Throughput::Elements(1));
    group.bench_function("one raw row", |bencher| {
        bencher.iter(|| model.score_row(&row, &mut scratch, &mut scores))
    });

    // The candidates have the largest columns but the first, which stands for the user.
    group.throughput(Throughput::Elements(CANDIDATES as u64));
    let mut scores = [0.0; 2 * CANDIDATES];
    for own in [1..2, 1..4, 1..7] {
        let cells = |row: usize| {
            own.clone()
                .map(|at| &columns[at])
                .map(move |(name, ids)| (name.as_str(), Value::Text(&ids[row])))
        };
        let context = [&row[..own.start], &row[own.end..]].concat();
        let candidates = Vec::from_iter((0..CANDIDATES).map(|row| Vec::from_iter(cells(row))));
        let rows = Vec::from_iter(candidates.iter().map(|own| [&context[..], own].concat()));
        group.bench_function(format!("candidates of {} columns, as rows", own.len()), |bencher| {
            bencher.iter(|| {
                let mut pairs = rows.iter().zip(scores.chunks_mut(2));
                pairs.try_for_each(|(row, out)| model.score_row(row, &mut scratch, out)).unwrap()
            })
        });
        group.bench_function(
            format!("candidates of {} columns, in context", own.len()),
            |bencher| {
                bencher.iter(|| {
                    model
                        .score_candidates(&context, &candidates, &mut scratch, &mut scores)
                        .unwrap()
                })
            },
        );
    }
    group.finish();
}

criterion_group!(benches, bench);
criterion_main!(benches);
