#![allow(clippy::unwrap_used, missing_docs, unreachable_pub)]

mod guards;
mod jobs;
mod limits;
mod page;
mod probes;
mod script;
mod sessions;
mod streams;
mod support;
