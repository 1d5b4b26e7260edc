//! From a request to its answer: the route, the token, the body, and the thread that does the work.

use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use factorwood::{Control, Error, Progress};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body, Bytes, Incoming};
use hyper::header::{ALLOW, AUTHORIZATION, CONNECTION, CONTENT_TYPE, HeaderValue};
use hyper::{Method, Request, StatusCode};
use subtle::ConstantTimeEq;

use crate::answer::{Answer, Refusal, answer, json};
use crate::connections::{Connection, Connections, Phase};
use crate::metrics::Metrics;
use crate::options::Options;
use crate::served::{ModelFile, Served};
use crate::{lists, scores};

/// A request of at most this size and time is scored on the thread that read it. Handing it to
/// another would cost more, and anything longer would delay the thread's other connections.
const QUICK_BYTES: usize = 1 << 15;
const QUICK_TIME: Duration = Duration::from_micros(300);

/// The label in the metrics of a request that has no route.
pub const NO_ROUTE: &str = "other";

#[derive(Clone, Copy, PartialEq)]
enum Route {
    Health,
    Model,
    Metrics,
    Work(Work),
}

/// The routes that take a body.
#[derive(Clone, Copy, PartialEq)]
enum Work {
    Score,
    Explain,
    Recommend,
    Similar,
}

const ROUTES: [(&str, Route); 7] = [
    ("/score", Route::Work(Work::Score)),
    ("/explain", Route::Work(Work::Explain)),
    ("/recommend", Route::Work(Work::Recommend)),
    ("/similar", Route::Work(Work::Similar)),
    ("/model", Route::Model),
    ("/health", Route::Health),
    ("/metrics", Route::Metrics),
];

/// What all connections share.
pub struct Server {
    pub options: Options,
    pub token: Option<String>,
    pub file: Arc<ModelFile>,
    pub connections: Connections,
    pub metrics: Metrics,
}

fn failed() -> Refusal {
    Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "a bug in factorwood stopped the request")
}

impl Server {
    pub async fn respond(&self, request: Request<Incoming>, connection: &Connection) -> Answer {
        let started = Instant::now();
        connection.enter(Phase::Receiving);
        connection.has_unread.store(!request.body().is_end_stream(), Relaxed);
        let found = ROUTES.into_iter().find(|(path, _)| *path == request.uri().path());
        let answered = self.route(found.map(|(_, route)| route), request, connection).await;
        let mut answer = answered.unwrap_or_else(Refusal::into_answer);
        if connection.has_unread.load(Relaxed) || self.connections.is_draining.load(Relaxed) {
            answer.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        let label = found.map_or(NO_ROUTE, |(path, _)| path);
        self.metrics.count(label, answer.status(), Some(started.elapsed()));
        connection.enter(Phase::Sending);
        answer
    }

    async fn route(
        &self,
        route: Option<Route>,
        request: Request<Incoming>,
        connection: &Connection,
    ) -> Result<Answer, Refusal> {
        if route != Some(Route::Health) && !self.is_authorized(&request) {
            let reason = "this server requires the header \"Authorization: Bearer TOKEN\"";
            return Err(Refusal::new(StatusCode::UNAUTHORIZED, reason));
        }
        let route = route.ok_or_else(|| {
            let paths = ROUTES.map(|(path, _)| path).join(", ");
            Refusal::new(StatusCode::NOT_FOUND, format!("there is no such route; try {paths}"))
        })?;
        let is_get = matches!(*request.method(), Method::GET | Method::HEAD);
        match route {
            Route::Health if is_get => {
                let (version, is_stale) =
                    (self.file.current().version, self.file.is_stale.load(Relaxed));
                Ok(json(
                    &serde_json::json!({"status": "ok", "version": version, "stale": is_stale}),
                ))
            }
            Route::Model if is_get => {
                Ok(answer("application/json", self.file.current().description.clone()))
            }
            Route::Metrics if is_get => Ok(self.metrics.report(&self.file, self.connections.len())),
            Route::Work(work) if request.method() == Method::POST => {
                let body = self.body_of(request).await?;
                connection.has_unread.store(false, Relaxed);
                connection.enter(Phase::Working);
                self.run(work, body).await
            }
            _ => {
                let allowed = if let Route::Work(_) = route { "POST" } else { "GET, HEAD" };
                let reason = format!("this route takes only {allowed}");
                let mut answer = Refusal::new(StatusCode::METHOD_NOT_ALLOWED, reason).into_answer();
                answer.headers_mut().insert(ALLOW, HeaderValue::from_static(allowed));
                Ok(answer)
            }
        }
    }

    fn is_authorized(&self, request: &Request<Incoming>) -> bool {
        let Some(token) = &self.token else { return true };
        let header = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok());
        header.and_then(|header| header.split_once(' ')).is_some_and(|(scheme, given)| {
            scheme.eq_ignore_ascii_case("bearer")
                && given.trim().as_bytes().ct_eq(token.as_bytes()).into()
        })
    }

    async fn body_of(&self, request: Request<Incoming>) -> Result<Bytes, Refusal> {
        let is_json = |kind: &HeaderValue| {
            let parsed = || kind.to_str().ok()?.parse::<mime::Mime>().ok();
            kind == "application/json"
                || parsed().is_some_and(|kind| {
                    kind.type_() == mime::APPLICATION
                        && kind.suffix().unwrap_or(kind.subtype()) == mime::JSON
                })
        };
        if !request.headers().get(CONTENT_TYPE).is_some_and(is_json) {
            let reason = "the Content-Type must be application/json";
            return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, reason));
        }
        let limit = self.options.max_body.get();
        let too_large = || {
            let reason = format!("the body is over the limit of {limit} bytes");
            Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, reason)
        };
        if request.body().size_hint().lower() > limit as u64 {
            return Err(too_large());
        }
        match Limited::new(request.into_body(), limit).collect().await {
            Ok(body) => Ok(body.to_bytes()),
            Err(error) if error.is::<LengthLimitError>() => Err(too_large()),
            Err(_) => {
                Err(Refusal::new(StatusCode::BAD_REQUEST, "the body is cut short or badly framed"))
            }
        }
    }

    async fn run(&self, work: Work, body: Bytes) -> Result<Answer, Refusal> {
        let (served, max_rows) = (self.file.current(), self.options.max_rows.get());
        if work == Work::Score && body.len() <= QUICK_BYTES {
            let request = scores::Request::parse(&body, max_rows)?;
            if served.traffic.estimate(request.rows.len()) <= QUICK_TIME {
                let score = || scores::score(&served, &request, &Control::default());
                return catch_unwind(AssertUnwindSafe(score)).map_err(|_| failed())?;
            }
        }
        // The time in the queue counts, so no request waits for much longer than the limit.
        let deadline = Instant::now() + self.options.timeout;
        let task =
            tokio::task::spawn_blocking(move || work.run(&served, &body, max_rows, deadline));
        task.await.map_err(|_| failed())?
    }
}

impl Work {
    fn run(
        self,
        served: &Served,
        body: &[u8],
        max_rows: usize,
        deadline: Instant,
    ) -> Result<Answer, Refusal> {
        let in_time = |_: Option<&Progress>| match Instant::now() < deadline {
            true => ControlFlow::Continue(()),
            false => ControlFlow::Break(()),
        };
        if in_time(None).is_break() {
            return Err(Error::Cancelled.into());
        }
        let (control, rows) = (&Control::new(&in_time), || scores::Request::parse(body, max_rows));
        match self {
            Self::Score => scores::score(served, &rows()?, control),
            Self::Explain => scores::explain(served, &rows()?, control),
            Self::Recommend => lists::lists(served, body, false, max_rows, control),
            Self::Similar => lists::lists(served, body, true, max_rows, control),
        }
    }
}
