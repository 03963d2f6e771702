//! What keeps a provider from being called at all.

/// A mistake in a provider's settings or environment. The operator can fix it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum SetupError {
    #[error("rename the provider {0:?}: a name is not empty and has no slash")]
    Name(String),
    #[error("[providers.{0}] needs a base_url, like \"http://127.0.0.1:8080/v1\"")]
    NoBaseUrl(String),
    #[error("{variable}: {problem}")]
    UrlVariable { variable: &'static str, problem: &'static str },
    #[error("provider {provider} has no key: set {variable}")]
    NoKey { provider: String, variable: String },
    #[error("{variable} holds a character that no key has: copy the key again")]
    GarbledKey { variable: String },
}
