//! Least-angle paths on a dense and a sparse matrix.

use criterion::{Criterion, criterion_group, criterion_main};
use factorwood::Data;
use factorwood::lars::{LarsMethod, LarsParams};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

const ROWS: usize = 2000;
const COLUMNS: usize = 1000;

fn paths(criterion: &mut Criterion) {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let x: Vec<f64> = (0..ROWS * COLUMNS).map(|_| rng.random_range(-1.0..1.0)).collect();
    let y: Vec<f64> =
        x.chunks(COLUMNS).map(|row| row[..50].iter().sum::<f64>() + rng.random::<f64>()).collect();
    let many: Vec<f64> = x
        .chunks(COLUMNS)
        .flat_map(|row| row[..100].chunks(10).map(|x| x.iter().sum::<f64>()))
        .collect();
    let starts: Vec<i64> = (0..=ROWS as i64).map(|row| 20 * row).collect();
    let indices: Vec<i64> = (0..20 * ROWS).map(|_| rng.random_range(0..COLUMNS as i64)).collect();
    let sparse = Data::sparse(starts, indices, &x[..20 * ROWS], Some(COLUMNS)).unwrap();
    let dense = Data::dense(&x, COLUMNS).unwrap();

    let mut group = criterion.benchmark_group("lars");
    for (name, method, x, y) in [
        ("lar", LarsMethod::Lar, &dense, &y),
        ("lasso", LarsMethod::Lasso, &dense, &y),
        ("ten targets", LarsMethod::Lar, &dense, &many),
        ("sparse", LarsMethod::Lar, &sparse, &y),
    ] {
        let params = LarsParams::default().method(method).max_iter(200);
        group.bench_function(name, |bencher| bencher.iter(|| params.path(x, y).unwrap()));
    }
    group.finish();
}

criterion_group!(benches, paths);
criterion_main!(benches);
