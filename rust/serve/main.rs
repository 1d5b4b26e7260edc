//! The server as a program of its own, which needs no Python.

fn main() -> std::process::ExitCode {
    factorwood_serve::run("factorwood-serve", std::env::args_os().skip(1)).into()
}
