//! Fitting and serving a deep forest, and the CRF transform.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use factorwood::cascade::{CrfScannerParams, DeepForestParams, ScannerParams, ScreenerParams};
use factorwood::{Column, Data, Dataset, Encoding, Examples, Task};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

const ROWS: usize = 2000;
const SIDE: usize = 16;

fn cascade(criterion: &mut Criterion) {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let x: Vec<f32> = (0..ROWS * SIDE * SIDE).map(|_| rng.random_range(-1.0..1.0)).collect();
    let y: Vec<bool> = x.chunks(SIDE * SIDE).map(|row| row[0] * row[1] + row[2] > 0.0).collect();
    let rows = Data::dense(&x, SIDE * SIDE).unwrap();
    let examples = Examples::new(rows.clone(), Column::bools(y));
    let data = Dataset::new(examples, Task::Classification, &Encoding::default()).unwrap();
    let params = DeepForestParams::default();
    let model = params.fit(&data).unwrap();
    let scanner = ScannerParams::from(CrfScannerParams::default().shape(vec![SIDE, SIDE]));
    let scanner = scanner.fit(&data, 0).unwrap();

    let mut group = criterion.benchmark_group("cascade");
    group.sample_size(10).throughput(Throughput::Elements(ROWS as u64));
    group.bench_function("screen", |b| b.iter(|| ScreenerParams::default().fit(&data).unwrap()));
    group.bench_function("fit", |b| b.iter(|| params.fit(&data).unwrap()));
    group.bench_function("predict", |b| b.iter(|| model.predict(&rows).unwrap()));
    group.bench_function("crf transform", |b| b.iter(|| scanner.predict(&rows).unwrap()));
    group.finish();
}

criterion_group!(benches, cascade);
criterion_main!(benches);
