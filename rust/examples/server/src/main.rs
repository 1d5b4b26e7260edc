//! Serves a model file over HTTP, on the loopback interface only.
//!
//!     cargo run --release -- clicks.fw 8080
//!     curl 127.0.0.1:8080/score --json '{"rows": [{"user": "u7", "price": 2.5}]}'

mod score;

use std::error::Error;
use std::net::Ipv4Addr;
use std::process::ExitCode;

use axum::extract::rejection::JsonRejection;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use factorwood::Model;
use serde::Deserialize;
use serde_json::json;

const MAX_BODY_BYTES: usize = 1 << 20;
const MAX_ROWS: usize = 10_000;

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let (path, port) = match &arguments[..] {
        [path] => (path, Some(8080)),
        [path, port] => (path, port.to_str().and_then(|port| port.parse().ok())),
        _ => return Err("usage: factorwood-server MODEL_FILE [PORT]".into()),
    };
    let port: u16 = port.ok_or("PORT must be from 0 (any free one) to 65535")?;
    let routes = Router::new()
        .route("/model", get(describe))
        .route("/score", post(score_rows))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state(Model::load(path)?);
    // Scoring keeps a core busy, so more threads than cores would only slow each request down.
    let cores = std::thread::available_parallelism()?.get();
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    runtime.max_blocking_threads(cores).enable_all().build()?.block_on(async {
        let listener = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        println!("listening on http://{}", listener.local_addr()?);
        Ok(axum::serve(listener, routes).await?)
    })
}

async fn describe(State(model): State<Model>) -> Json<serde_json::Value> {
    let columns = model.columns().map(|(name, kind)| json!({"name": name, "kind": kind}));
    let columns: Vec<_> = columns.collect();
    Json(json!({"kind": model.kind(), "classes": model.classes(), "columns": columns}))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    rows: Vec<score::Row>,
}

async fn score_rows(
    State(model): State<Model>,
    request: Result<Json<Request>, JsonRejection>,
) -> Response {
    let rows = match request {
        Ok(Json(request)) => request.rows,
        Err(rejection) => return refuse(rejection.status(), &rejection.body_text()),
    };
    if rows.len() > MAX_ROWS {
        let message = format!("{} rows; a request may hold {MAX_ROWS}", rows.len());
        return refuse(StatusCode::PAYLOAD_TOO_LARGE, &message);
    }
    let answer = tokio::task::spawn_blocking(move || match score::all(&model, rows) {
        Ok(scores) => Json(json!({"classes": model.classes(), "scores": scores})).into_response(),
        Err(message) => refuse(StatusCode::UNPROCESSABLE_ENTITY, &message),
    });
    answer.await.unwrap_or_else(|_| refuse(StatusCode::INTERNAL_SERVER_ERROR, "scoring failed"))
}

fn refuse(status: StatusCode, message: &str) -> Response {
    (status, Json(json!({"error": message}))).into_response()
}
