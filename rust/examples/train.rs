//! Trains a factorization machine on synthetic clicks that arrive in batches, and saves it.
//!
//! ```sh
//! cargo run --release --example train clicks.fw
//! ```

use std::ops::ControlFlow;

use factorwood::fm::FmParams;
use factorwood::{Column, Control, Data, Dataset, Encoding, Examples, Progress, Task};

fn main() -> factorwood::Result<()> {
    let mut builder = Dataset::builder(Task::Classification, &Encoding::default());
    for batch in 0..10 {
        // A user clicks when the item's number has the parity of theirs, which no linear model can learn.
        let rows = batch * 1_000..(batch + 1) * 1_000;
        let (users, items): (Vec<i64>, Vec<i64>) = rows.map(|row| (row % 101, row % 97)).unzip();
        let clicked =
            Column::bools(users.iter().zip(&items).map(|(user, item)| user % 2 == item % 2));
        let data =
            Data::table([("user", Column::integers(&users)), ("item", Column::integers(&items))])?;
        builder = builder.push(&Examples::new(data, clicked).target_name("clicked"))?;
    }
    let dataset = builder.finish()?;

    let watch = |progress: Option<&Progress>| {
        if let Some(Progress { stage, done, .. }) = progress {
            eprint!("\r{stage} {done:<10}");
        }
        ControlFlow::Continue(())
    };
    let model = FmParams::default().rank(8).fit_with(&dataset, &Control::new(&watch))?;
    let losses = model.history().iter().filter_map(|checkpoint| checkpoint.valid_loss);
    eprintln!("\rlog loss on the rows held out: {:.4}", losses.fold(f64::NAN, f64::min));
    model.save(std::env::args_os().nth(1).unwrap_or("clicks.fw".into()))
}
