//! Who may ask: the token, and the checks that keep other sites' pages out.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, CACHE_CONTROL, HOST, ORIGIN, X_CONTENT_TYPE_OPTIONS};
use axum::http::uri::Authority;
use axum::http::{HeaderName, HeaderValue, StatusCode, Uri};
use axum::middleware::Next;
use axum::response::Response;

use crate::Token;
use crate::problem::Problem;

/// Whose token a request carries. The guard puts it among the request's extensions.
#[derive(Clone, Debug)]
pub(crate) struct Caller {
    pub(crate) name: String,
    pub(crate) is_read_only: bool,
}

pub(crate) struct Guard {
    pub(crate) tokens: Vec<(Token, Caller)>,
    /// The names that the server goes by, besides `localhost` and any IP address.
    pub(crate) hosts: Vec<String>,
}

impl Guard {
    fn is_listed(&self, host: &str) -> bool {
        self.hosts.iter().any(|listed| listed.eq_ignore_ascii_case(host))
    }

    /// A site can point its own name at this address, but it cannot send an address as its name.
    fn is_ours(&self, host: &str) -> bool {
        let is_address = host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
        is_address || host.eq_ignore_ascii_case("localhost") || self.is_listed(host)
    }
}

fn header(request: &Request, name: HeaderName) -> Option<&str> {
    request.headers().get(name).map(|value| value.to_str().unwrap_or_default())
}

pub(crate) async fn check_site(
    State(guard): State<Arc<Guard>>,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let host = header(&request, HOST).and_then(|host| host.parse::<Authority>().ok());
    let Some(host) = host.filter(|host| guard.is_ours(host.host())) else {
        let detail = "the server does not go by the name in Host; start it with --allow-host NAME";
        return Err(Problem::new(StatusCode::FORBIDDEN, "forbidden_host", detail));
    };
    if let Some(origin) = header(&request, ORIGIN) {
        let origin = origin.parse::<Uri>().ok().and_then(|uri| uri.into_parts().authority);
        if !origin.is_some_and(|origin| origin == host || guard.is_listed(origin.host())) {
            let detail = "pages of other origins may not call this server";
            return Err(Problem::new(StatusCode::FORBIDDEN, "forbidden_origin", detail));
        }
    }
    let mut response = next.run(request).await;
    let headers = response.headers_mut();
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    Ok(response)
}

pub(crate) async fn check_token(
    State(guard): State<Arc<Guard>>,
    mut request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let offered = header(&request, AUTHORIZATION).and_then(|value| value.split_once(' '));
    let offered = offered.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let offered = offered.map(|(_, token)| token.trim());
    let known = guard.tokens.iter().find(|(token, _)| offered.is_some_and(|it| token.matches(it)));
    let method = request.method();
    let path = request.uri().path();
    let Some((_, caller)) = known else {
        tracing::info!(%method, path, has_token = offered.is_some(), "token refused");
        let detail = match offered {
            Some(_) => "that is none of this server's tokens",
            None => "send the server's token as `Authorization: Bearer TOKEN`",
        };
        return Err(Problem::new(StatusCode::UNAUTHORIZED, "unauthorized", detail));
    };
    if caller.is_read_only
        && !method.is_safe()
        && request.uri().path() != crate::api::markdown::PATH
    {
        tracing::info!(%method, path, token = caller.name, "token refused");
        let detail = format!("the token `{}` is read-only; use one that is not", caller.name);
        return Err(Problem::new(StatusCode::FORBIDDEN, "read_only", detail));
    }
    request.extensions_mut().insert(caller.clone());
    Ok(next.run(request).await)
}
