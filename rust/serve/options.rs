//! The command line, and the token from the environment.

use std::env::VarError;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

const TOKEN_VARIABLE: &str = "FACTORWOOD_TOKEN";

/// Serve a model file over HTTP, and take it up again whenever it is replaced.
#[derive(Debug, clap::Parser)]
#[command(after_help = "If FACTORWOOD_TOKEN is set, every route but /health requires the header\n\
                        \"Authorization: Bearer TOKEN\".")]
pub struct Options {
    /// A model file of any kind
    pub file: PathBuf,
    /// The address to listen on; 0.0.0.0 is every interface
    #[arg(long, default_value = "127.0.0.1")]
    pub host: String,
    /// 0 picks a free port
    #[arg(long, default_value_t = 8080)]
    pub port: u16,
    /// The largest body of a request
    #[arg(long, value_name = "BYTES", default_value = "1048576")]
    pub max_body: NonZeroUsize,
    /// The most rows, users or items in a request
    #[arg(long, value_name = "N", default_value = "10000")]
    pub max_rows: NonZeroUsize,
    /// The most connections at once, each with one request at a time
    #[arg(long, value_name = "N", default_value = "1024")]
    pub max_connections: NonZeroUsize,
    /// The time for a request to arrive, for its work, and for its answer to be taken
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = seconds)]
    pub timeout: Duration,
    /// The threads that handle connections [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.001..=86_400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("it must be from 0.001 to 86400")
}

/// The bearer token, if one is required. An empty one is refused: it is usually a secret that failed
/// to arrive, and must not leave the server open.
pub fn token() -> Result<Option<String>, String> {
    match std::env::var(TOKEN_VARIABLE) {
        Err(VarError::NotPresent) => Ok(None),
        Ok(token) if !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()) => {
            Ok(Some(token))
        }
        _ => Err(format!("{TOKEN_VARIABLE} must be printable ASCII with no spaces, or be unset")),
    }
}
