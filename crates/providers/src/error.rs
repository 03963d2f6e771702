//! What keeps a provider from being called at all.

use reqwest::header::HeaderName;

/// A mistake in a provider's settings or environment. The operator can fix it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum SetupError {
    #[error("rename the provider {0:?}: a name is not empty and has no slash")]
    Name(String),
    #[error("[providers.{0}] needs a base_url, like \"http://127.0.0.1:8080/v1\"")]
    NoBaseUrl(String),
    #[error("{variable}: {problem}")]
    Variable { variable: &'static str, problem: String },
    #[error("provider {provider} has no key: set {variable}")]
    NoKey { provider: String, variable: String },
    #[error("{variable} holds a character that no key has: copy the key again")]
    GarbledKey { variable: String },
    #[error("provider {provider} has no value for its header {name}: set {variable}")]
    UnsetInHeader { provider: String, name: HeaderName, variable: String },
    #[error("the header {name} of provider {provider} must be one line of ASCII: copy it again")]
    GarbledHeader { provider: String, name: HeaderName },
    #[error("provider {0} has more headers than a request can hold")]
    TooManyHeaders(String),
}
