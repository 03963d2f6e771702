//! Homing's clients for model APIs: chat completions, Anthropic Messages and OpenAI Responses.
//!
//! A call is made once. Whether and when to try again is for the runtime, which can wait durably.

mod api;
mod config;
mod draft;
mod endpoint;
mod error;
mod fault;
mod history;
mod json;
mod key;
mod model;
mod providers;
mod retry_after;
mod sse;

pub use config::ProviderConfig;
pub use providers::{Providers, Route};
