//! Embeds the HTTP server in a program with a command line of its own.
//!
//!     cargo run --release -- clicks.fw 8080

use std::process::ExitCode;

fn main() -> ExitCode {
    let mut arguments = Vec::from_iter(std::env::args_os().skip(1));
    match arguments.len() {
        1 => {}
        2 => arguments.insert(1, "--port".into()),
        _ => {
            eprintln!("error: usage: factorwood-server MODEL_FILE [PORT]");
            return ExitCode::FAILURE;
        }
    }
    factorwood_serve::run("factorwood-server", arguments).into()
}
