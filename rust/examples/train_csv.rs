//! Trains a factorization machine on a raw CSV, and saves it. With the same seed, this is the model
//! that Python's `FMClassifier().fit(path, target)` gives.
//!
//! ```sh
//! cargo run --release --example train_csv clicks.csv label clicks.fw
//! ```

use std::error::Error;

use factorwood::fm::FmParams;
use factorwood::text::ReadOptions;
use factorwood::{Dataset, Encoding, Task};

fn run() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [data, target, out] = &arguments[..] else { Err("usage: train_csv DATA TARGET MODEL")? };

    let builder = Dataset::builder(Task::Classification, &Encoding::default());
    let dataset = builder.read(&[data], target, None, &ReadOptions::default())?.finish()?;
    dataset.warnings().iter().for_each(|warning| eprintln!("warning: {warning}"));
    Ok(FmParams::default().random_state(0).fit(&dataset)?.save(out)?)
}

fn main() {
    if let Err(error) = run() {
        eprintln!("{error}");
        std::process::exit(1);
    }
}
