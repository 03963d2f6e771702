#![allow(clippy::unwrap_used, missing_docs, unreachable_pub)]

mod backends;
mod guards;
mod jobs;
mod limits;
mod operators;
mod page;
mod probes;
mod script;
mod sessions;
mod streams;
mod support;
