//! The encoder and the dataset, through the FM.

use factorwood::fm::{Fm, FmParams};
use factorwood::{
    Column, Data, Dataset, Encoding, Error, Examples, Model, SaveOptions, Scratch, Task, Value,
};
use proptest::prelude::*;

fn quick() -> FmParams {
    FmParams::default().rank(2).max_epochs(1).learning_rate(Some(0.1)).l2(Some(0.0))
}

fn bytes(model: Fm) -> Vec<u8> {
    Model::from(model).to_bytes(&SaveOptions::default().resumable(true)).unwrap()
}

type Row = (String, Option<f64>, i64, f64);

fn data(rows: &[Row]) -> Data<'_> {
    let words = Column::texts(rows.iter().map(|row| row.0.as_str()));
    let numbers =
        Column::floats(rows.iter().map(|row| row.1.unwrap_or(f64::NAN)).collect::<Vec<_>>());
    Data::table([("word", words), ("number", numbers)]).unwrap()
}

fn examples(rows: &[Row]) -> Examples<'_> {
    let classes = Column::integers(rows.iter().map(|row| row.2).collect::<Vec<_>>());
    Examples::new(data(rows), classes).weights(rows.iter().map(|row| row.3).collect::<Vec<_>>())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: proptest::test_runner::RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn batches_do_not_show_and_rows_score_as_batches(
        mut rows in prop::collection::vec(
            ("[ab\u{e9}]{0,10}", prop::option::of(-1e300..1e300f64), 8..12i64, prop::sample::select(vec![0.0, 1.0, 2.5])),
            1..90,
        ),
        batch in 1..40usize,
        min_count in 1..3u64,
        hash_buckets in prop::option::of(1..9u32),
    ) {
        rows[0].3 = 1.0;
        let encoding = Encoding::default().min_count(min_count).hash_buckets(hash_buckets);
        let whole = Dataset::new(examples(&rows), Task::Classification, &encoding)?;
        let builder = Dataset::builder(Task::Classification, &encoding);
        let cut = rows.chunks(batch).try_fold(builder, |builder, rows| builder.push(&examples(rows)))?;
        let saved = bytes(quick().fit(&whole)?);
        prop_assert!(saved == bytes(quick().fit(&cut.finish()?)?));

        let model = Model::from_bytes(&saved)?;
        prop_assert!(model.classes().is_sorted_by_key(|class| class.parse::<i64>().unwrap()));
        let (mut scratch, mut scores) = (Scratch::default(), vec![0.0; model.outputs()]);
        for (row, expected) in rows.iter().zip(model.predict(&data(&rows))?.chunks(model.outputs())) {
            let fields = [("extra", Value::Bool(true)), ("number", row.1.into()), ("word", Value::Text(&row.0))];
            model.score_row(&fields, &mut scratch, &mut scores)?;
            prop_assert_eq!(&scores[..], expected);
        }
    }
}

#[test]
fn spilling_to_disk_changes_nothing() {
    const ROWS: i64 = 1_300_000;
    let column = |modulus: i64| (0..ROWS).map(|row| row * row % modulus).collect::<Vec<_>>();
    let (ids, users, sizes, labels) =
        ((0..ROWS).collect::<Vec<_>>(), column(1009), column(53), column(7));
    let examples = |rows: std::ops::Range<usize>| {
        let columns = [("id", &ids), ("user", &users), ("a", &sizes), ("b", &users)];
        let data =
            Data::table(columns.map(|(name, all)| (name, Column::integers(&all[rows.clone()]))));
        Examples::new(data.unwrap(), Column::bools(labels[rows].iter().map(|&label| label != 1)))
    };
    let (task, encoding) = (Task::Classification, Encoding::default());
    let whole = Dataset::new(examples(0..ROWS as usize), task, &encoding).unwrap();
    let push = |builder: factorwood::DatasetBuilder, first| {
        builder.push(&examples(first..first + 100_000))
    };
    let builder =
        (0..ROWS as usize).step_by(100_000).try_fold(Dataset::builder(task, &encoding), push);
    let streamed = builder.unwrap().finish().unwrap();
    assert!(streamed.warnings()[0].contains("\"id\" is left out as a row id"));
    assert!(bytes(quick().fit(&whole).unwrap()) == bytes(quick().fit(&streamed).unwrap()));
}

#[test]
fn a_bad_cell_is_counted_over_all_batches() {
    let row = |number| ("a".to_owned(), Some(number), 0, 1.0);
    let builder = Dataset::builder(Task::Regression, &Encoding::default());
    let builder = builder.push(&examples(&[row(1.0), row(2.0)])).unwrap();
    let error = builder.push(&examples(&[row(3.0), row(f64::INFINITY)])).unwrap_err();
    assert!(
        matches!(error, Error::Cell { ref column, row: 3, .. } if column == "column \"number\"")
    );
}

#[test]
fn partial_fit_takes_only_rows_that_its_model_encoded() {
    let rows =
        |word: &str| vec![(word.to_owned(), Some(1.0), 0, 1.0), ("b".to_owned(), None, 1, 1.0)];
    let (first, later) = (rows("a"), rows("c"));
    let dataset =
        |rows| Dataset::new(examples(rows), Task::Classification, &Encoding::default()).unwrap();
    let model = quick().fit(&dataset(&first)).unwrap();
    assert!(model.partial_fit(&dataset(&later)).is_err());
    let more = model.more_rows().push(&examples(&later)).unwrap().finish().unwrap();
    let grown = model.partial_fit(&more).unwrap();
    assert!(grown.predict(&data(&later)).unwrap()[0] > model.predict(&data(&later)).unwrap()[0]);
}
