//! An HTTP server for any factorwood model file. `docs/server.md` has its routes and options.
//!
//! - `listener` accepts connections and drains them, and `connections` limits their number and time.
//! - `routes` checks a request and reads its body, which `scores` or `lists` answers.
//! - `served` holds the model and replaces it when its file changes, and `metrics` reports on it.
#![deny(unsafe_code)]
#![warn(missing_docs)]

mod answer;
mod connections;
mod json;
mod listener;
mod lists;
mod metrics;
mod options;
mod routes;
mod scores;
mod served;
mod traffic;

use std::ffi::OsString;
use std::io::Write;

use clap::{CommandFactory, FromArgMatches};

use crate::options::Options;

/// Serves as the command-line `arguments` say until a signal ends it, and returns the exit status.
/// `name` is what the help calls the program.
pub fn run(name: &'static str, arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let command = Options::command().bin_name(name).no_binary_name(true);
    let parsed =
        command.try_get_matches_from(arguments).and_then(|m| Options::from_arg_matches(&m));
    match parsed.map(listener::serve) {
        Ok(Ok(status)) => status,
        Ok(Err(message)) => {
            log(format_args!("error: {message}"));
            1
        }
        Err(help) if !help.use_stderr() => help.print().map_or(1, |()| 0),
        Err(mistake) => {
            let text = mistake.to_string();
            let paragraph = text.lines().take_while(|line| !line.is_empty());
            log(Vec::from_iter(paragraph.map(str::trim)).join(" "));
            2
        }
    }
}

/// Writes a line to standard error. Serving goes on if that is closed or full.
fn log(message: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "{message}");
}
