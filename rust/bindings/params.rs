//! Parameters, which cross from Python as a JSON object.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use serde::de::DeserializeOwned;
use serde::de::value::MapDeserializer;
use serde_json::{Map, Value};

/// A wrong type or value is reported with the parameter's name.
pub fn parse<T: DeserializeOwned>(json: &str) -> PyResult<T> {
    let mut parsed = None;
    parse_with(json, &mut |all| {
        parsed = Some(T::deserialize(MapDeserializer::new(all.iter().map(entry)))?);
        Ok(())
    })?;
    Ok(parsed.expect("parsing succeeded"))
}

fn entry<'a>((name, value): (&'a String, &'a Value)) -> (&'a str, &'a Value) {
    (name, value)
}

/// Not generic, so that it is compiled once for all types of parameters.
fn parse_with(
    json: &str,
    read: &mut dyn FnMut(&Map<String, Value>) -> serde_json::Result<()>,
) -> PyResult<()> {
    let invalid = |cause: serde_json::Error| PyValueError::new_err(cause.to_string());
    let all: Map<String, Value> = serde_json::from_str(json).map_err(invalid)?;
    read(&all).map_err(|cause| {
        let alone = |(name, value): (&String, &Value)| {
            let cause = read(&Map::from_iter([(name.clone(), value.clone())])).err()?;
            Some(explain(name, value, &cause.to_string()))
        };
        all.iter().find_map(alone).unwrap_or_else(|| invalid(cause))
    })
}

fn explain(name: &str, value: &Value, cause: &str) -> PyErr {
    let expected = match cause.rsplit_once(", expected ").map_or(cause, |(_, expected)| expected) {
        "usize" | "u64" => "a non-negative integer",
        "u32" => "an integer from 0 to 4294967295",
        "f32" | "f64" => "a number",
        "a boolean" => "True or False",
        "a sequence" => "a list",
        other => other,
    }
    .replace('`', "\"");
    let found = match value {
        Value::Null => "None".into(),
        Value::Bool(truth) => if *truth { "True" } else { "False" }.into(),
        other => other.to_string(),
    };
    let message = format!("{name} must be {expected}, got {found}");
    if cause.starts_with("invalid type") {
        PyTypeError::new_err(message)
    } else {
        PyValueError::new_err(message)
    }
}
