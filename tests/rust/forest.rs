//! Forests through the public interface.

use std::ops::ControlFlow;

use factorwood::forest::{Forest, ForestJob, ForestKind, ForestParams, MaxFeatures, RowCount};
use factorwood::{
    Column, Control, Data, Dataset, Encoding, Error, Examples, Model, Progress, SaveOptions,
    Scratch, Task, Value,
};

const ROWS: usize = 1200;
const COLOURS: [&str; 3] = ["red", "green", "blue"];

fn size(row: usize) -> f64 {
    if row.is_multiple_of(11) { f64::NAN } else { (row * 37 % 101) as f64 }
}

/// A number with gaps, a small and a large category, and a list.
fn table() -> Data<'static> {
    let tags = Column::integers((0..2 * ROWS as i64).map(|at| at % 7).collect::<Vec<_>>());
    Data::table([
        ("size", Column::floats((0..ROWS).map(size).collect::<Vec<_>>())),
        ("colour", Column::texts((0..ROWS).map(|row| COLOURS[row % 3]))),
        (
            "shop_id",
            Column::integers((0..ROWS as i64).map(|row| row / 3 % 350).collect::<Vec<_>>()),
        ),
        ("tags", Column::lists((1..=ROWS).map(|row| 2 * row).collect(), tags).unwrap()),
    ])
    .unwrap()
}

fn dataset(task: Task) -> Dataset<'static> {
    let target = |row| f64::from(u8::from(size(row) > 50.0) + u8::from(row % 3 == 1));
    let examples =
        Examples::new(table(), Column::floats((0..ROWS).map(target).collect::<Vec<_>>()));
    let weights: Vec<_> = (0..ROWS).map(|row| 1.0 + (row % 4) as f64).collect();
    Dataset::new(examples.weights(weights), task, &Encoding::default()).unwrap()
}

fn bytes(forest: Forest) -> Vec<u8> {
    Model::from(forest).to_bytes(&SaveOptions::default().resumable(true)).unwrap()
}

#[test]
fn a_loaded_forest_scores_rows_as_the_fitted_one_scores_batches() {
    let forest =
        ForestParams::default().n_estimators(20).fit(&dataset(Task::Classification)).unwrap();
    let batch = forest.predict(&table()).unwrap();
    let model = Model::from_bytes(&bytes(forest)).unwrap();
    let (mut scratch, mut out) = (Scratch::default(), [0.0; 3]);
    for row in 0..ROWS {
        let tags = [0, 1].map(|at| Value::Integer((2 * row as i64 + at) % 7));
        let fields = [
            ("tags", Value::List(&tags)),
            ("size", Value::Number(size(row))),
            ("colour", Value::Text(COLOURS[row % 3])),
            ("shop_id", Value::Integer(row as i64 / 3 % 350)),
        ];
        model.score_row(&fields, &mut scratch, &mut out).unwrap();
        assert_eq!(out, batch[3 * row..][..3]);
    }
}

#[test]
fn contributions_add_up_to_each_score() {
    for (task, outputs) in [(Task::Classification, 3), (Task::Regression, 1)] {
        let forest = ForestParams::default().n_estimators(5).fit(&dataset(task)).unwrap();
        let model = Model::from_bytes(&bytes(forest)).unwrap();
        let scores = model.predict(&table()).unwrap();
        for output in 0..outputs {
            let found = model.contributions(&table(), output).unwrap();
            assert_eq!(found.rows().count(), ROWS);
            for (row, scores) in found.rows().zip(scores.chunks(outputs)) {
                let sum: f64 = row.iter().map(|(_, value)| value).sum();
                assert!((found.bias() + sum - scores[output]).abs() < 1e-7);
                assert!(row.is_sorted_by(|a, b| a.0 < b.0) && row.iter().all(|entry| entry.0 < 4));
            }
        }
        assert!(model.contributions(&table(), outputs).is_err());
    }
}

#[test]
fn threads_and_ranges_of_trees_change_nothing() {
    let control = Control::default();
    for (task, kind) in [
        (Task::Classification, ForestKind::Random),
        (Task::Regression, ForestKind::Extra),
        (Task::Classification, ForestKind::CompletelyRandom),
    ] {
        let data = dataset(task);
        let params =
            ForestParams::default().kind(kind).n_estimators(9).oob_score(true).oob_importance(true);
        let fit = |threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            bytes(pool.install(|| params.fit(&data)).unwrap())
        };
        assert_eq!(fit(1), fit(3));

        let sent = ForestJob::new(&params, &data, &control).unwrap().to_bytes().unwrap();
        let job = || ForestJob::from_bytes(&sent).unwrap();
        let [first, second] = [0..4, 4..9].map(|trees| job().grow(trees, &control).unwrap());
        assert_eq!(bytes(job().join(&[&first, &second], &control).unwrap()), fit(1));
        assert!(job().join(&[&second, &first], &control).is_err());
        assert!(job().join(&[&first], &control).is_err());
    }
}

#[test]
fn limits_bound_the_trees() {
    let data = dataset(Task::Classification);
    let one =
        ForestParams::default().n_estimators(1).max_features(Some(MaxFeatures::Fraction(1.0)));
    let nodes = |params: ForestParams| params.fit(&data).unwrap().nodes();
    assert_eq!(nodes(one.clone().max_depth(Some(1))), 3);
    assert_eq!(nodes(one.clone().max_leaf_nodes(Some(3))), 5);
    assert_eq!(nodes(one.clone().min_samples_split(RowCount::Fraction(1.0))), 1);
    assert_eq!(nodes(one.min_impurity_decrease(0.9)), 1);
}

#[test]
fn a_fit_can_be_cancelled() {
    let stop = |progress: Option<&Progress>| match progress {
        Some(progress) if progress.done >= 3 => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    };
    let params = ForestParams::default().n_estimators(10_000);
    let result = params.fit_with(&dataset(Task::Regression), &Control::new(&stop));
    assert!(matches!(result, Err(Error::Cancelled)));
}
