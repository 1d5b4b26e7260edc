//! Scoring raw rows with the golden model of every kind: in a context, and with one `Scratch`.

use std::path::{Path, PathBuf};

use factorwood::{Error, Model, Result, Scratch, Value};
use serde_json::Value as Json;

use crate::allocations::ALLOCATIONS;

type Row = Vec<(&'static str, Value<'static>)>;

fn value(json: &'static Json) -> Value<'static> {
    match json {
        Json::Bool(truth) => Value::Bool(*truth),
        Json::String(text) => Value::Text(text),
        Json::Number(number) => number.as_i64().map_or(number.as_f64().into(), Value::Integer),
        Json::Array(items) => Value::List(Vec::from_iter(items.iter().map(value)).leak()),
        _ => Value::Missing,
    }
}

fn golden() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden")
}

fn example(path: &Path) -> (Model, Vec<Row>) {
    let text = std::fs::read(path.with_extension("json")).unwrap();
    let json: &Json = Box::leak(Box::new(serde_json::from_slice(&text).unwrap()));
    let row = |row: &'static Json| {
        row.as_object().unwrap().iter().map(|(name, cell)| (name.as_str(), value(cell))).collect()
    };
    (Model::load(path).unwrap(), json["rows"].as_array().unwrap().iter().map(row).collect())
}

fn examples() -> Vec<(Model, Vec<Row>)> {
    let paths = golden().read_dir().unwrap().map(|entry| entry.unwrap().path());
    let models = paths.filter(|path| path.extension().is_some_and(|ending| ending == "fw"));
    models.map(|path| example(&path)).collect()
}

/// Every `step`th cell of the first row as a context, and each row's other cells.
fn split(rows: &[Row], step: usize) -> (Row, Vec<Row>) {
    let context: Row = rows[0].iter().copied().step_by(step).collect();
    let is_own = |cell: &(&str, Value<'_>)| context.iter().all(|(name, _)| *name != cell.0);
    let own = rows.iter().map(|row| row.iter().copied().filter(is_own).collect()).collect();
    (context, own)
}

#[test]
fn candidates_score_as_whole_rows_do() -> Result<()> {
    let scratch = &mut Scratch::default();
    for ((model, rows), step) in examples().iter().flat_map(|one| [1, 2, 99].map(|n| (one, n))) {
        let (context, own) = split(rows, step);
        let own = Vec::from_iter(own.iter().cycle().take(600).cloned());
        let mut found = vec![0.0; own.len() * model.outputs()];
        model.score_candidates(&context, &own, scratch, &mut found)?;
        for (own, found) in own.iter().zip(found.chunks(model.outputs())) {
            let mut expected = vec![0.0; model.outputs()];
            model.score_row(&[&context[..], own].concat(), scratch, &mut expected)?;
            let is_close = |(a, b): (&f64, &f64)| (a - b).abs() <= 1e-5 * (1.0 + b.abs());
            assert!(found.iter().zip(&expected).all(is_close), "{}: {own:?}", model.kind());
        }
    }
    Ok(())
}

#[test]
fn one_scratch_serves_every_model_in_turn_without_allocating() -> Result<()> {
    let (examples, scratch, mut out) = (examples(), &mut Scratch::default(), [0.0; 1000]);
    let splits = Vec::from_iter(examples.iter().map(|(_, rows)| split(rows, 2)));
    for is_warm in [false, false, true] {
        for ((model, rows), (context, own)) in examples.iter().zip(&splits) {
            let before = ALLOCATIONS.get();
            for row in rows {
                model.score_row(row, scratch, &mut out[..model.outputs()])?;
            }
            model.score_candidates(
                context,
                own,
                scratch,
                &mut out[..own.len() * model.outputs()],
            )?;
            assert!(!is_warm || ALLOCATIONS.get() == before, "{}: {:?}", model.kind(), rows[0]);
        }
    }
    Ok(())
}

#[test]
fn mistakes_are_named_and_leave_the_scratch_usable() -> Result<()> {
    let ((model, rows), scratch) = (example(&golden().join("fm.fw")), &mut Scratch::default());
    let ((context, own), mut out) = (split(&rows[..2], 2), [0.0; 4]);
    model.score_candidates(&context, &own, scratch, &mut out)?;
    let expected = out;

    let twice = model.score_candidates(&context, &rows[..2], scratch, &mut out).unwrap_err();
    assert!(twice.to_string().contains("context"), "{twice}");
    let absent = model.score_candidates(&context, &[&own[0], &own[1][1..]], scratch, &mut out);
    assert!(absent.unwrap_err().to_string().contains(own[1][0].0));
    let short = model.score_candidates(&context, &own, scratch, &mut out[..3]);
    assert!(matches!(short, Err(Error::Parameter { .. })));

    model.score_candidates(&context, &own, scratch, &mut out)?;
    assert_eq!(out, expected);
    Ok(())
}
