//! Automatic model choice and the blend's prediction, on synthetic rows.

use criterion::{Criterion, criterion_group, criterion_main};
use factorwood::auto::{AutoParams, Effort};
use factorwood::{Column, Data, Dataset, Encoding, Examples, Task};

const ROWS: usize = 5000;
const PRIMES: [usize; 6] = [101, 103, 107, 109, 113, 127];

fn blends(criterion: &mut Criterion) {
    let cells = |row: usize| PRIMES.map(|prime| (row * row % prime) as f64 / prime as f64);
    let x = Vec::from_iter((0..ROWS).flat_map(cells));
    let y = Vec::from_iter(x.chunks(PRIMES.len()).map(|row| row[0] * row[1] + row[2].round()));
    let dense = || Data::dense(&x, PRIMES.len()).unwrap();
    let examples = Examples::new(dense(), Column::floats(y));
    let data = Dataset::new(examples, Task::Regression, &Encoding::default()).unwrap();
    for effort in [Effort::Low, Effort::Normal] {
        let params = AutoParams::default().effort(effort);
        let mut group = criterion.benchmark_group(format!("{effort:?} effort on {ROWS} rows"));
        group.sample_size(10);
        group.bench_function("fit", |bencher| bencher.iter(|| params.fit(&data).unwrap()));
        let model = params.fit(&data).unwrap();
        group.bench_function("batch", |bencher| bencher.iter(|| model.predict(&dense()).unwrap()));
    }
}

criterion_group!(benches, blends);
criterion_main!(benches);
