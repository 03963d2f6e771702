#![allow(clippy::unwrap_used, missing_docs, unreachable_pub)]

mod config;
mod failures;
mod headers;
mod keys;
mod mock;
mod rate;
mod real_model;
mod replies;
mod requests;
mod services;
mod streams;
mod support;
