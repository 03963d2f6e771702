//! The parts of a request, each refused with a problem if it is not as it should be.

use std::time::Duration;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::http::request::Parts;
use homing_runtime::SessionId;
use serde::de::DeserializeOwned;
use utoipa::IntoParams;

use crate::problem::{Problem, Result};

/// Room for the longest task, 8 MiB, and what JSON adds to it.
pub(crate) const MAX_BODY: usize = 10 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_KEY: usize = 256;

/// The session that the path names.
#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct Id {
    /// The root's id, then the names of the children down to the session, joined by dots.
    #[param(value_type = String, pattern = r"^[a-z0-9_-]{1,64}(\.[a-z0-9_-]{1,64})*$")]
    pub(super) id: SessionId,
}

impl<S: Send + Sync> FromRequestParts<S> for Id {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let path = Path::<String>::from_request_parts(parts, state).await;
        let Path(id) = path.map_err(|rejection| Problem::invalid(rejection.body_text()))?;
        Ok(Self { id: id.parse().map_err(Problem::invalid)? })
    }
}

#[derive(IntoParams)]
#[into_params(parameter_in = Header)]
pub(super) struct Key {
    /// Makes the request safe to repeat: it takes effect once, also across restarts and workers.
    #[param(rename = "Idempotency-Key", nullable = false, pattern = "^[ -~]{1,256}$")]
    pub(super) key: Option<String>,
}

impl<S: Send + Sync> FromRequestParts<S> for Key {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let Some(key) = parts.headers.get("idempotency-key") else { return Ok(Self { key: None }) };
        match key.to_str() {
            Ok(key) if (1..=MAX_KEY).contains(&key.len()) => Ok(Self { key: Some(key.to_owned()) }),
            _ => Err(Problem::invalid(format!(
                "an Idempotency-Key has 1 to {MAX_KEY} ASCII characters"
            ))),
        }
    }
}

/// The query string.
pub(super) struct Params<T>(pub(super) T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequestParts<S> for Params<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let query = Query::try_from_uri(&parts.uri);
        Ok(Self(query.map_err(|rejection| refused("the query", &rejection))?.0))
    }
}

/// The size of a page: `default` if none is asked for, and at most `max`.
pub(super) fn limit(asked: Option<usize>, default: usize, max: usize) -> Result<usize> {
    let limit = Some(asked.unwrap_or(default)).filter(|limit| (1..=max).contains(limit));
    limit.ok_or_else(|| Problem::invalid(format!("limit must be from 1 to {max}")))
}

pub(super) fn patience(wait_seconds: Option<u32>) -> Duration {
    Duration::from_secs(wait_seconds.unwrap_or(0).into())
}

/// A JSON object. No body at all counts as `{}`.
pub(super) struct Body<T>(pub(super) T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let headers = request.headers();
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let media_type = header(CONTENT_TYPE).and_then(|value| value.split(';').next());
        let is_json = media_type.is_some_and(|t| t.trim().eq_ignore_ascii_case("application/json"));
        let length = header(CONTENT_LENGTH).and_then(|length| length.parse::<usize>().ok());
        if length.is_some_and(|length| length > MAX_BODY) {
            return Err(too_large());
        }
        let bytes = read(request, state).await?;
        if !bytes.is_empty() && !is_json {
            let detail = "send the body with `Content-Type: application/json`";
            return Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "not_json", detail));
        }
        let bytes = if bytes.is_empty() { b"{}" } else { bytes.trim_ascii_start() };
        // Serde would also take an array for a struct.
        if !bytes.starts_with(b"{") {
            return Err(Problem::invalid("the body must be a JSON object"));
        }
        Ok(Self(Json::from_bytes(bytes).map_err(|no| refused("the body", &no))?.0))
    }
}

/// The cause alone, without axum's words about Rust types.
fn refused(what: &str, rejection: &dyn std::error::Error) -> Problem {
    Problem::invalid(format!("{what} is not valid: {}", rejection.source().unwrap_or(rejection)))
}

async fn read(request: Request, state: &(impl Send + Sync)) -> Result<Bytes> {
    match tokio::time::timeout(BODY_TIMEOUT, Bytes::from_request(request, state)).await {
        Ok(Ok(bytes)) => Ok(bytes),
        Ok(Err(no)) if no.status() == StatusCode::PAYLOAD_TOO_LARGE => Err(too_large()),
        Ok(Err(no)) => Err(Problem::invalid(no.body_text())),
        Err(_) => {
            let detail = format!("the body did not arrive within {BODY_TIMEOUT:?}");
            Err(Problem::new(StatusCode::REQUEST_TIMEOUT, "timeout", detail).retryable())
        }
    }
}

fn too_large() -> Problem {
    let detail = format!("the body is over the limit of {} MiB", MAX_BODY >> 20);
    Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", detail)
}
