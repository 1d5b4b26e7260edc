//! Any bytes are read or refused, and a table that passes its check parses to the rows it counted.
#![no_main]

use factorwood::text::{ReadOptions, TextFile};
use factorwood::{Dataset, Encoding, Task};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&choice, content)) = bytes.split_first() else { return };
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    let options = ReadOptions::default();
    let options = match choice % 16 {
        0 => options.separator(Some("é;".into())),
        1 => options.separator(Some(" ".into())).comment("#".into()),
        2 => options.header(Some(false)).skip_lines(Some(1)),
        3 => options.decimal(Some(",".into())).missing(vec!["0".into()]),
        4 => options.quote("'".into()).header(Some(true)),
        5 => options.encoding(Some("shift_jis".into())),
        6 => options.numeric(vec!["column_1".into()]),
        _ => options,
    };
    let Ok(opened) = TextFile::open(&[&file], &options) else { return };
    let rows: Result<u64, _> = opened.batches().map(|batch| Ok(batch?.rows() as u64)).sum();
    if let Some(counted) = opened.rows() {
        assert_eq!(rows.map_err(|error: factorwood::Error| error.to_string()), Ok(counted));
    }
    let target = opened.columns().last().unwrap_or("label");
    let builder = Dataset::builder(Task::Classification, &Encoding::default());
    drop(builder.read(&[&file], target, None, &options).and_then(|builder| builder.finish()));
});
