//! Refusing a query on a route that takes none. Ignored, `approve?request=2` would decide whichever
//! call waits. A route that takes one refuses unknown names as it parses them.

use std::collections::HashSet;
use std::sync::Arc;

use axum::extract::{MatchedPath, Request, State};
use axum::http::Method;
use axum::middleware::Next;
use axum::response::Response;
use utoipa::openapi::path::{Operation, ParameterIn};
use utoipa::openapi::{OpenApi, RefOr};

use crate::problem::{Problem, Result};

/// The methods and paths for which the document lists no query parameter.
pub(super) type Plain = Arc<HashSet<(Method, String)>>;

pub(super) fn plain_routes(document: &OpenApi) -> Plain {
    let routes = document.paths.paths.iter().flat_map(|(path, item)| {
        [(Method::GET, &item.get), (Method::HEAD, &item.get), (Method::POST, &item.post)]
            .into_iter()
            .filter(|(_, operation)| operation.as_ref().is_some_and(|it| !takes_query(it)))
            .map(|(method, _)| (method, path.clone()))
    });
    Arc::new(routes.collect())
}

fn takes_query(operation: &Operation) -> bool {
    let mut parameters = operation.parameters.iter().flatten();
    parameters.any(|it| matches!(it, RefOr::T(it) if it.parameter_in == ParameterIn::Query))
}

pub(super) async fn refuse_query(
    State(plain): State<Plain>,
    path: MatchedPath,
    request: Request,
    next: Next,
) -> Result<Response> {
    let method = request.method();
    let path = path.as_str();
    if request.uri().query().is_some_and(|query| !query.is_empty())
        && plain.contains(&(method.clone(), path.to_owned()))
    {
        let advice = if method == Method::POST { "use the JSON body" } else { "leave it out" };
        return Err(Problem::invalid(format!("{method} {path} takes no query; {advice}")));
    }
    Ok(next.run(request).await)
}
