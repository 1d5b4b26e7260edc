//! From JSON objects to scores.

use std::cell::RefCell;

use factorwood::{Error, Model, Scratch, Value};
use serde_json::Value as Json;

pub type Row = serde_json::Map<String, Json>;

thread_local! {
    static SCRATCH: RefCell<Scratch> = RefCell::default();
}

/// The scores of each row, or what is wrong with the first bad one.
pub fn all(model: &Model, rows: Vec<Row>) -> Result<Vec<Vec<f64>>, String> {
    let numbered = rows.into_iter().enumerate();
    numbered.map(|(i, row)| one(model, row).map_err(|why| format!("row {i}: {why}"))).collect()
}

fn one(model: &Model, mut row: Row) -> Result<Vec<f64>, String> {
    row.values_mut().for_each(spell_large_integers);
    // A list borrows its items, so they are gathered first.
    let lists = row.iter().map(|(name, value)| {
        let items = value.as_array().into_iter().flatten();
        items.map(|item| scalar(name, item)).collect()
    });
    let lists: Vec<Vec<Value>> = lists.collect::<Result<_, _>>()?;
    let fields = row.iter().zip(&lists).map(|((name, value), list)| {
        let value = if value.is_array() { Value::List(list) } else { scalar(name, value)? };
        Ok((name.as_str(), value))
    });
    let fields: Vec<_> = fields.collect::<Result<_, String>>()?;

    let mut scores = vec![0.0; model.outputs()];
    match SCRATCH.with_borrow_mut(|scratch| model.score_row(&fields, scratch, &mut scores)) {
        Ok(()) => Ok(scores),
        Err(Error::Cell { column, message, .. }) => Err(format!("{column}: {message}")),
        Err(error) => Err(error.to_string()),
    }
}

fn scalar<'a>(name: &str, value: &'a Json) -> Result<Value<'a>, String> {
    Ok(match value {
        Json::Null => Value::Missing,
        Json::Bool(truth) => Value::Bool(*truth),
        Json::Number(number) => number.as_i64().map_or(number.as_f64().into(), Value::Integer),
        Json::String(text) => Value::Text(text),
        _ => return Err(format!("column {name:?} must hold a value or a flat list of values")),
    })
}

/// An id from 2^63 to 2^64 would lose digits as a float, and as text it is the same id.
fn spell_large_integers(value: &mut Json) {
    match value {
        Json::Array(items) => items.iter_mut().for_each(spell_large_integers),
        Json::Number(number) if number.is_u64() && !number.is_i64() => {
            *value = Json::String(number.to_string());
        }
        _ => {}
    }
}
