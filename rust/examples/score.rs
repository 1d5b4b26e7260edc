//! Scores raw rows with any saved model. Each line of the input is a JSON object, and each line of
//! the output is that row's scores.
//!
//! ```sh
//! echo '{"user": 451, "item": 4149, "weekday": "monday"}' | cargo run --release --example score model.fw
//! ```

use std::error::Error;
use std::io::Write;

use factorwood::{Model, Scratch, Value};
use serde_json::{Map, Value as Json};

fn scalar(json: &Json) -> Result<Value<'_>, String> {
    Ok(match json {
        Json::Null => Value::Missing,
        Json::Bool(truth) => Value::Bool(*truth),
        Json::String(text) => Value::Text(text),
        Json::Number(number) => number.as_i64().map_or(number.as_f64().into(), Value::Integer),
        other => return Err(format!("{other} is not a single value")),
    })
}

fn run() -> Result<(), Box<dyn Error>> {
    let model = Model::load(std::env::args_os().nth(1).ok_or("usage: score MODEL < ROWS")?)?;
    // These two serve every row, so the model allocates nothing.
    let (mut scratch, mut scores) = (Scratch::default(), vec![0.0; model.outputs()]);
    let mut output = std::io::stdout().lock();
    for line in std::io::stdin().lines() {
        let object: Map<String, Json> = serde_json::from_str(&line?)?;
        let items = |json| Json::as_array(json).into_iter().flatten().map(scalar).collect();
        let lists: Vec<Vec<Value>> = object.values().map(items).collect::<Result<_, _>>()?;
        let mut row = Vec::new();
        for ((name, json), items) in object.iter().zip(&lists) {
            row.push((
                name.as_str(),
                if json.is_array() { Value::List(items) } else { scalar(json)? },
            ));
        }
        model.score_row(&row, &mut scratch, &mut scores)?;
        writeln!(output, "{}", serde_json::to_string(&scores)?)?;
    }
    Ok(())
}

fn main() {
    if let Err(error) = run() {
        eprintln!("{error}");
        std::process::exit(1);
    }
}
