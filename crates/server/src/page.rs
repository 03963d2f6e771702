//! The web page. Its files are part of the binary and hold nothing of the workspace, so they need
//! no token; the page sends one with each call to the API.

use axum::Router;
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY};
use axum::routing::{MethodRouter, get};

/// Only the page's own files may load, and no string may become markup or script.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! files {
    ($($name:literal),* $(,)?) => {
        &[$((concat!("/page/", $name), include_str!(concat!("../web/page/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = files![
    "api.js",
    "approvals.js",
    "base.css",
    "commands.js",
    "changes.js",
    "dialog.js",
    "diff.js",
    "dom.js",
    "entries.js",
    "format.js",
    "forms.js",
    "grid.js",
    "history.js",
    "icon.svg",
    "icons.js",
    "inbox.js",
    "list.js",
    "live.js",
    "main.js",
    "markdown.js",
    "merge.js",
    "pace.js",
    "results.js",
    "review.css",
    "route.js",
    "rows.js",
    "session.css",
    "session.js",
    "shell.css",
    "tabs.js",
    "text.js",
    "timeline.js",
    "transcript.js",
    "tree.css",
    "tree.js",
];

pub(crate) fn routes() -> Router {
    let index =
        Router::new().route("/", file("index.html", include_str!("../web/page/index.html")));
    FILES.iter().fold(index, |router, (path, text)| router.route(path, file(path, text)))
}

fn file(name: &str, text: &'static str) -> MethodRouter {
    let media_type = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    let headers = [
        (CONTENT_TYPE, media_type),
        (CONTENT_SECURITY_POLICY, POLICY),
        (REFERRER_POLICY, "no-referrer"),
    ];
    get((headers, text))
}
