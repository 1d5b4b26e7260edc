//! Answers, and refusals with their reason.

use factorwood::Error;
use http_body_util::Full;
use hyper::body::Bytes;
use hyper::header::{CONTENT_TYPE, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE};
use hyper::{Response, StatusCode};
use serde::Serialize;

/// The most scores, contributions or listed items in one answer.
pub const MAX_VALUES: usize = 1_000_000;

pub type Answer = Response<Full<Bytes>>;

pub fn answer(content_type: &'static str, body: impl Into<Bytes>) -> Answer {
    let mut answer = Response::new(Full::new(body.into()));
    answer.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    answer
}

pub fn json(value: &impl Serialize) -> Answer {
    answer("application/json", serde_json::to_vec(value).expect("answers are plain data"))
}

#[derive(Debug, Serialize)]
pub struct Refusal {
    #[serde(skip)]
    pub status: StatusCode,
    error: String,
}

impl Refusal {
    pub fn new(status: StatusCode, reason: impl Into<String>) -> Self {
        Self { status, error: reason.into() }
    }

    pub fn unprocessable(reason: impl Into<String>) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, reason)
    }

    /// Refuses a request of `found` things, such as rows, if it may hold fewer.
    pub fn check_count(found: usize, things: &str, limit: usize) -> Result<(), Self> {
        let reason = || format!("{found} {things}; a request may hold {limit}");
        if found > limit { Err(Self::new(StatusCode::PAYLOAD_TOO_LARGE, reason())) } else { Ok(()) }
    }

    /// Refuses a request for `each` values for each of `count` things, if they are too many.
    pub fn check_answer(count: usize, each: usize) -> Result<(), Self> {
        let reason = || {
            format!(
                "the answer would hold {count} times {each} values, and the limit is {MAX_VALUES}"
            )
        };
        match count.saturating_mul(each) > MAX_VALUES {
            true => Err(Self::new(StatusCode::PAYLOAD_TOO_LARGE, reason())),
            false => Ok(()),
        }
    }

    pub fn into_answer(self) -> Answer {
        let mut answer = json(&self);
        *answer.status_mut() = self.status;
        let (name, value) = match self.status {
            StatusCode::UNAUTHORIZED => (WWW_AUTHENTICATE, "Bearer"),
            StatusCode::SERVICE_UNAVAILABLE => (RETRY_AFTER, "1"),
            _ => return answer,
        };
        answer.headers_mut().insert(name, HeaderValue::from_static(value));
        answer
    }

    /// The last bytes of a connection on which there is no whole request for hyper to answer.
    pub fn to_bytes(&self) -> Vec<u8> {
        let (status, body) = (self.status, serde_json::json!(self).to_string());
        let head = "content-type: application/json\r\nconnection: close\r\ncontent-length";
        format!("HTTP/1.1 {status}\r\n{head}: {}\r\n\r\n{body}", body.len()).into_bytes()
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            Error::Cell { column, row, message, .. } => {
                Self::unprocessable(format!("row {row}: {column}: {message}"))
            }
            Error::Cancelled => Self::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "the request could not be done within the time limit; send less at once, or later",
            ),
            Error::TooLarge { .. } => Self::new(StatusCode::SERVICE_UNAVAILABLE, error.to_string()),
            _ => Self::unprocessable(error.to_string()),
        }
    }
}

impl From<serde_json::Error> for Refusal {
    fn from(error: serde_json::Error) -> Self {
        match error.is_data() {
            true => Self::unprocessable(format!("the JSON has another shape: {error}")),
            false => Self::new(StatusCode::BAD_REQUEST, format!("the body is not JSON: {error}")),
        }
    }
}
