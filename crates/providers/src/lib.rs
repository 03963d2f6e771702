//! Homing's clients for model APIs: chat completions, Anthropic Messages and OpenAI Responses.
//!
//! A call is made once. Whether and when to try again is for the runtime, which can wait durably.
//! Calls wait their turn where a provider has shown that it takes only so many.

mod api;
mod complaint;
mod config;
mod credentials;
mod draft;
mod endpoint;
mod error;
mod fault;
mod headers;
mod history;
mod json;
mod model;
mod providers;
mod rate;
mod retry_after;
mod secrets;
mod services;
mod sse;
mod vendor;
mod wording;

pub use config::{ProviderConfig, Variable};
pub use endpoint::http_client;
pub use providers::{Providers, Route};
