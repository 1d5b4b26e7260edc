//! Boosted trees through the public interface.

use std::sync::LazyLock;

use factorwood::boost::{Boost, BoostJob, BoostParams, Member};
use factorwood::{
    Column, Control, Data, Dataset, Encoding, Examples, Model, SaveOptions, Scratch, Task, Value,
};

use crate::allocations::ALLOCATIONS;

const ROWS: usize = 900;
const WORDS: [&str; 7] = ["red", "old", "big", "new", "flat", "tall", "thin"];

/// The cells of a row: a number with gaps, two categories, a date and a text.
fn cells(row: usize) -> (f64, [String; 4]) {
    let size = if row.is_multiple_of(11) { f64::NAN } else { (row * 37 % 101) as f64 };
    let day = format!("2024-{:02}-{:02}", 1 + row % 12, 1 + row * 5 % 28);
    let note = format!("{} {} house", WORDS[row % 7], WORDS[row / 7 % 7]);
    (size, [format!("s{}", row % 40), format!("t{}", row / 3 % 5), day, note])
}

const TEXTS: [&str; 4] = ["shop", "town", "day", "note"];

fn table() -> Data<'static> {
    static CELLS: LazyLock<Vec<(f64, [String; 4])>> =
        LazyLock::new(|| (0..ROWS).map(cells).collect());
    let rows: &[_] = &CELLS;
    let sizes = ("size", Column::floats(Vec::from_iter(rows.iter().map(|row| row.0))));
    let texts =
        (0..4).map(|at| (TEXTS[at], Column::texts(rows.iter().map(|row| row.1[at].as_str()))));
    Data::table(texts.chain([sizes])).unwrap()
}

pub fn dataset() -> Dataset<'static> {
    let class = |row: usize| {
        let is_odd_pair = (row % 40 + row / 3 % 5) % 2 == 1;
        f64::from(u8::from(cells(row).0 > 50.0 || row.is_multiple_of(7)) + u8::from(is_odd_pair))
    };
    let examples = Examples::new(table(), Column::floats(Vec::from_iter((0..ROWS).map(class))));
    let encoding = Encoding::default().text(vec!["note".into()]);
    Dataset::new(examples, Task::Classification, &encoding).unwrap()
}

fn bytes(model: Boost) -> Vec<u8> {
    Model::from(model).to_bytes(&SaveOptions::default()).unwrap()
}

#[test]
fn a_loaded_model_scores_a_row_as_a_batch_does_and_without_allocating() {
    let fitted = BoostParams::default().n_estimators(Some(30)).fit(&dataset()).unwrap();
    assert_rows_score_as_a_batch_without_allocating(fitted.into());
}

/// For a model of [`dataset`], once it has been saved and loaded.
pub fn assert_rows_score_as_a_batch_without_allocating(fitted: Model) {
    let batch = fitted.predict(&table()).unwrap();
    let model = Model::from_bytes(&fitted.to_bytes(&SaveOptions::default()).unwrap()).unwrap();
    let (mut scratch, mut out) = (Scratch::default(), [0.0; 3]);
    for (pass, row) in (0..2).flat_map(|pass| (0..ROWS).map(move |row| (pass, row))) {
        let (size, texts) = cells(row);
        let mut fields = Vec::from_iter((0..4).map(|at| (TEXTS[at], Value::Text(&texts[at]))));
        fields.push(("size", Value::Number(size)));
        let before = ALLOCATIONS.get();
        model.score_row(&fields, &mut scratch, &mut out).unwrap();
        assert!(pass == 0 || ALLOCATIONS.get() == before);
        assert_eq!(out, batch[3 * row..][..3]);
    }
}

#[test]
fn members_that_travel_as_bytes_make_the_model_of_one_fit() {
    let (params, data) = (BoostParams::default().n_estimators(Some(20)), dataset());
    let control = Control::default();
    let job = BoostJob::new(&params, &data, &control).unwrap();
    let (folds, candidates) = job.size();
    let train = |fold, candidate| {
        let member = job.train(fold, candidate, &control).unwrap();
        Member::from_bytes(&member.to_bytes().unwrap()).unwrap()
    };
    let best = Member::best((0..candidates).map(|candidate| train(0, candidate)).collect());
    let chosen = best.unwrap().candidate();
    let members = (0..folds).map(|fold| train(fold, chosen)).collect();
    assert_eq!(bytes(job.join(members, &control).unwrap()), bytes(params.fit(&data).unwrap()));
    assert!(job.join(vec![train(0, 0)], &control).is_err());
}
