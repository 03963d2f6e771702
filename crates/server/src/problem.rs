//! Errors as RFC 9457 problem details.

use std::fmt::Display;

use axum::Json;
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use homing_runtime::{Error, ErrorKind};
use serde::Serialize;
use utoipa::ToSchema;

pub(crate) type Result<T> = std::result::Result<T, Problem>;

pub(crate) const MEDIA_TYPE: &str = "application/problem+json";

/// Messages quote the input, which can be megabytes long.
const MAX_DETAIL: usize = 2000;

/// Why a request failed.
#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct Problem {
    /// The name of the HTTP status.
    title: &'static str,
    status: u16,
    /// A fixed word for programs to match; `docs/reference/service.md` lists them. Later releases may add more.
    code: &'static str,
    /// The cause and the next step, for people.
    detail: String,
    /// Whether the same request may succeed later. Repeat it with the same `Idempotency-Key`.
    retryable: bool,
}

impl Problem {
    pub(crate) fn new(status: StatusCode, code: &'static str, detail: impl Display) -> Self {
        let mut detail = detail.to_string();
        detail.truncate(detail.floor_char_boundary(MAX_DETAIL));
        let title = status.canonical_reason().unwrap_or_default();
        Self { title, status: status.as_u16(), code, detail, retryable: false }
    }

    pub(crate) fn invalid(detail: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid", detail)
    }

    pub(crate) fn retryable(self) -> Self {
        Self { retryable: true, ..self }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let (status, code) = match error.kind() {
            ErrorKind::Invalid => (StatusCode::BAD_REQUEST, "invalid"),
            ErrorKind::NotFound => (StatusCode::NOT_FOUND, "not_found"),
            ErrorKind::Conflict => (StatusCode::CONFLICT, "conflict"),
            ErrorKind::Limit => (StatusCode::CONFLICT, "limit"),
            ErrorKind::Stale => (StatusCode::GONE, "stale"),
            ErrorKind::Busy => (StatusCode::TOO_MANY_REQUESTS, "busy"),
            ErrorKind::Unavailable => (StatusCode::SERVICE_UNAVAILABLE, "unavailable"),
            ErrorKind::ShuttingDown => (StatusCode::SERVICE_UNAVAILABLE, "shutting_down"),
            _ => (StatusCode::INTERNAL_SERVER_ERROR, "damaged"),
        };
        Self { retryable: error.is_retryable(), ..Self::new(status, code, error) }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut response = (status, Json(&self)).into_response();
        let mut set =
            |name, value| response.headers_mut().insert(name, HeaderValue::from_static(value));
        set(CONTENT_TYPE, MEDIA_TYPE);
        if self.retryable {
            set(RETRY_AFTER, "1");
        }
        if status == StatusCode::UNAUTHORIZED {
            set(WWW_AUTHENTICATE, "Bearer");
        }
        response
    }
}
