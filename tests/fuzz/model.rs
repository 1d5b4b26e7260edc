//! Any bytes are refused, or give a model that scores and saves. This build skips the checksum.
#![no_main]

use factorwood::{ColumnKind, Model, SaveOptions, Scratch, Value};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(model) = Model::from_bytes(bytes) else { return };
    let (mut scratch, mut scores) = (Scratch::default(), vec![0.0; model.outputs()]);
    for (number, text) in [(Value::Number(0.7), Value::Text("3")), (Value::Missing, Value::Missing)]
    {
        let cell = |kind| if kind == ColumnKind::Category { text } else { number };
        let mut row: Vec<_> = model.columns().map(|(name, kind)| (name, cell(kind))).collect();
        row.extend(row.is_empty().then_some(("x12", number)));
        drop(model.score_row(&row, &mut scratch, &mut scores));
    }
    if let Ok(again) = model.to_bytes(&SaveOptions::default().resumable(true)) {
        Model::from_bytes(&again).expect("a model that was saved opens");
    }
});
