#![allow(clippy::unwrap_used, missing_docs, unreachable_pub)]
#![cfg(feature = "cli")]

mod acting;
mod agents;
#[cfg(all(feature = "postgres", feature = "server"))]
mod doors;
mod format;
#[cfg(feature = "server")]
mod guides;
mod library;
mod manual;
mod run;
#[cfg(feature = "server")]
mod service;
mod setup;
mod snapshot;
mod store;
mod support;
#[cfg(all(feature = "postgres", feature = "server"))]
mod workers;
