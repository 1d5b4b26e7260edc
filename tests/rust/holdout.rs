//! `Encoding::validate_by` through the public interface.

use factorwood::fm::FmParams;
use factorwood::forest::{ForestJob, ForestParams};
use factorwood::ratings::RsvdParams;
use factorwood::{Column, Control, Data, Dataset, Encoding, Examples, Task};

const ROWS: i64 = 3000;

/// A log in which each user gives one rating to every item, and all give 3 more in the last tenth.
fn log(rows: std::ops::Range<i64>) -> Examples<'static> {
    let column = |of: fn(i64) -> i64| Column::integers(Vec::from_iter(rows.clone().map(of)));
    let data = Data::table([
        ("user", column(|row| row % 300)),
        ("item", column(|row| row % 7 + row / 300 % 3)),
        ("timestamp", column(|row| row / 10)),
    ]);
    Examples::new(data.unwrap(), column(|row| row % 300 * 7919 % 5 + 3 * (row / 2700)))
}

fn dataset(validate_by: Option<&str>, batch: i64) -> Dataset<'static> {
    let encoding = Encoding::default()
        .categorical(vec!["user".into(), "item".into()])
        .ignore(vec!["timestamp".into()])
        .validate_by(validate_by.map(Into::into));
    let mut builder = Dataset::builder(Task::Regression, &encoding);
    for first in (0..ROWS).step_by(batch as usize) {
        builder = builder.push(&log(first..ROWS.min(first + batch))).unwrap();
    }
    builder.finish().unwrap()
}

#[test]
fn early_stopping_validates_on_the_latest_rows_whatever_the_batches() {
    let fit = |batch| FmParams::default().rank(2).fit(&dataset(Some("timestamp"), batch)).unwrap();
    let (whole, in_batches) = (fit(ROWS), fit(77));
    assert_eq!(whole.history(), in_batches.history());
    assert!(whole.history().iter().all(|point| point.valid_loss.unwrap() > 2.5));

    let ratings = RsvdParams::default().fit(&dataset(Some("timestamp"), ROWS)).unwrap();
    assert!(ratings.history().iter().all(|point| point.valid_loss.unwrap() > 2.5));
}

#[test]
fn a_forest_leaves_whole_groups_out_of_bag_in_any_process() {
    let (params, control) =
        (ForestParams::default().n_estimators(20).oob_score(true), Control::default());
    let grouped = dataset(Some("user"), ROWS);
    let forest = params.fit(&grouped).unwrap();
    assert!(forest.oob_score().unwrap() < 0.1);
    assert!(params.fit(&dataset(None, ROWS)).unwrap().oob_score().unwrap() > 0.25);

    let bytes = ForestJob::new(&params, &grouped, &control).unwrap().to_bytes().unwrap();
    let job = ForestJob::from_bytes(&bytes).unwrap();
    let joined = job.join(&[&job.grow(0..20, &control).unwrap()], &control).unwrap();
    assert_eq!(joined.oob_predictions(), forest.oob_predictions());
}
