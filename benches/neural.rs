//! The FFM, Wide & Deep and DeepFM at their default sizes, on a synthetic log of ten text fields:
//! the latency of one raw row, a batch's throughput, and an epoch.

use std::hint::black_box;

use criterion::{Criterion, criterion_group, criterion_main};
use factorwood::neural::{DeepFmParams, FfmParams, WideDeepParams};
use factorwood::{Column, Data, Dataset, Encoding, Examples, Model, Scratch, Task, Value};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

const ROWS: usize = 20_000;
const SIZES: [usize; 10] = [1000, 4000, 7, 7, 2, 3, 2, 9, 80, 230];

fn neural(criterion: &mut Criterion) {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut id =
        |size: usize| format!("id{}", (size as f64 * rng.random::<f64>().powi(3)) as usize);
    let cells = SIZES.map(|size| (0..ROWS).map(|_| id(size)).collect::<Vec<_>>());
    let names: Vec<String> = (0..SIZES.len()).map(|field| format!("field_{field}")).collect();
    let columns = cells.iter().map(|cells| Column::texts(cells.iter().map(String::as_str)));
    let data = Data::table(names.iter().zip(columns)).unwrap();
    let labels = cells[0].iter().zip(&cells[1]).map(|(user, item)| user.len() == item.len());
    let examples = Examples::new(data.clone(), Column::bools(labels));
    let dataset = Dataset::new(examples, Task::Classification, &Encoding::default()).unwrap();
    let raw_row = |row: usize| -> Vec<_> {
        names
            .iter()
            .zip(&cells)
            .map(|(name, cells)| (&name[..], Value::Text(&cells[row])))
            .collect()
    };
    let rows: Vec<_> = (0..ROWS).map(raw_row).collect();

    let ffm = FfmParams::default().learning_rate(Some(0.1)).max_epochs(1).early_stopping(false);
    let crosses = names[1..].iter().map(|name| vec![names[0].clone(), name.clone()]).collect();
    let wide = WideDeepParams::default().crosses(Some(crosses)).max_epochs(1).early_stopping(false);
    let deep = DeepFmParams::default().max_epochs(1).early_stopping(false);
    let fits: [(&str, &dyn Fn() -> Model); 3] = [
        ("ffm", &|| ffm.fit(&dataset).unwrap().into()),
        ("wide-deep", &|| wide.fit(&dataset).unwrap().into()),
        ("deepfm", &|| deep.fit(&dataset).unwrap().into()),
    ];
    for (name, fit) in fits {
        let (model, mut group) = (fit(), criterion.benchmark_group(name));
        let (mut scratch, mut scores, mut rows) =
            (Scratch::default(), [0.0; 2], rows.iter().cycle());
        group.bench_function("one raw row", |b| {
            b.iter(|| {
                model.score_row(rows.next().unwrap(), &mut scratch, &mut scores).unwrap();
                black_box(scores[1])
            });
        });
        group.sample_size(10);
        group.bench_function("predict", |b| b.iter(|| model.predict(&data).unwrap()));
        group.bench_function("epoch", |b| b.iter(fit));
    }
}

criterion_group!(benches, neural);
criterion_main!(benches);
