//! The routes under `/v1`, and the OpenAPI document that is made of them.

mod commands;
mod events;
mod extract;
mod feed;
mod jobs;
pub(crate) mod markdown;
mod reads;
pub(crate) mod review;
mod stray;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::middleware::from_fn_with_state;
use utoipa::OpenApi;
use utoipa::openapi::path::Operation;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{self, Content, Ref, ResponseBuilder};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub(crate) use self::extract::MAX_BODY;
use crate::Service;
use crate::problem::{self, Problem};

#[derive(OpenApi)]
#[openapi(
    info(
        title = "Homing",
        description = "Durable trees of agents. Times are milliseconds since the Unix epoch. Later releases may add routes, fields and event types."
    ),
    components(schemas(Problem)),
    security(("token" = []))
)]
struct Document;

pub(crate) fn routes() -> (Router<Service>, openapi::OpenApi) {
    let (router, mut document) = OpenApiRouter::with_openapi(Document::openapi())
        .routes(routes!(jobs::submit_job, jobs::list_jobs))
        .routes(routes!(jobs::get_job))
        .routes(routes!(jobs::acknowledge_job))
        .routes(routes!(jobs::collect_outcomes))
        .routes(routes!(reads::list_agents))
        .routes(routes!(reads::list_approvals))
        .routes(routes!(reads::get_session))
        .routes(routes!(reads::get_tree))
        .routes(routes!(reads::get_transcript))
        .routes(routes!(reads::get_inbox))
        .routes(routes!(reads::get_approvals))
        .routes(routes!(events::get_events))
        .routes(routes!(events::stream_events))
        .routes(routes!(commands::send))
        .routes(routes!(commands::cancel))
        .routes(routes!(commands::resume))
        .routes(routes!(commands::approve))
        .routes(routes!(commands::deny))
        .routes(routes!(commands::post_result))
        .routes(routes!(commands::claim))
        .routes(routes!(commands::complete))
        .routes(routes!(feed::stream_feed))
        .split_for_parts();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", bearer);
    for path in document.paths.paths.values_mut() {
        path.get.iter_mut().chain(&mut path.post).for_each(add_problems);
    }
    let queries = from_fn_with_state(stray::plain_routes(&document), stray::refuse_query);
    let for_page = review::routes().route(markdown::PATH, axum::routing::post(markdown::parse));
    (router.route_layer(queries).merge(for_page).layer(DefaultBodyLimit::max(MAX_BODY)), document)
}

fn add_problems(operation: &mut Operation) {
    for (range, description) in
        [("4XX", "Refused"), ("5XX", "The store or the server is in trouble")]
    {
        let content = Content::new(Some(Ref::from_schema_name("Problem")));
        let response = ResponseBuilder::new().description(description);
        let response = response.content(problem::MEDIA_TYPE, content).build();
        operation.responses.responses.insert(range.to_owned(), response.into());
    }
}
