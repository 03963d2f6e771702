//! The providers that need no config, and the variables that their own clients read.

use crate::config::{BaseUrl, ProviderConfig};
use crate::credentials::{Env, KeySource, Sources};
use crate::error::SetupError;
use crate::headers::Headers;
use crate::secrets::Secrets;
use crate::services;

pub(crate) struct Vendor {
    pub(crate) name: &'static str,
    pub(crate) key_variable: &'static str,
    /// For a bearer token, which is used when there is no key.
    token_variable: Option<&'static str>,
    headers_variable: Option<&'static str>,
    url_variable: &'static str,
    url: &'static str,
    /// How the names of its models start.
    pub(crate) prefix: &'static str,
    pub(crate) default_model: &'static str,
    pub(crate) aliases: &'static [(&'static str, &'static str)],
}

pub(crate) const VENDORS: [Vendor; 2] = [
    Vendor {
        name: "anthropic",
        key_variable: "ANTHROPIC_API_KEY",
        token_variable: Some("ANTHROPIC_AUTH_TOKEN"),
        headers_variable: Some("ANTHROPIC_CUSTOM_HEADERS"),
        url_variable: "ANTHROPIC_BASE_URL",
        url: "https://api.anthropic.com",
        prefix: "claude-",
        default_model: "claude-sonnet-5-6",
        aliases: &[
            ("fable", "claude-fable-5-2"),
            ("haiku", "claude-haiku-5-5"),
            ("opus", "claude-opus-5-6"),
            ("sonnet", "claude-sonnet-5-6"),
        ],
    },
    Vendor {
        name: "openai",
        key_variable: "OPENAI_API_KEY",
        token_variable: None,
        headers_variable: None,
        url_variable: "OPENAI_BASE_URL",
        url: "https://api.openai.com/v1",
        prefix: "gpt-",
        default_model: "gpt-6.2-sol",
        aliases: &[],
    },
];

impl Vendor {
    pub(crate) fn named(name: &str) -> Option<&'static Self> {
        VENDORS.iter().find(|vendor| vendor.name == name)
    }

    pub(crate) fn alias(&self, name: &str) -> Option<&'static str> {
        let found = self.aliases.iter().find(|(alias, _)| alias.eq_ignore_ascii_case(name));
        found.map(|(_, model)| *model)
    }

    pub(crate) fn has_key(&self, env: Env<'_>) -> bool {
        env(self.key_variable).or_else(|| self.token_variable.and_then(env)).is_some()
    }

    pub(crate) fn secret_variables(&self) -> impl Iterator<Item = &'static str> {
        [Some(self.key_variable), self.token_variable, self.headers_variable].into_iter().flatten()
    }

    /// Adds what its variables hold, whether or not a provider sends it.
    pub(crate) fn add_secrets(&self, secrets: &mut Secrets, env: Env<'_>) {
        let sources = Sources {
            key: Some(KeySource::Usual(self.key_variable)),
            headers_variable: self.headers_variable,
            headers: &Headers::default(),
        };
        sources.add_secrets(secrets, env);
        if let Some(token) = self.token_variable.and_then(env) {
            secrets.add(&token);
        }
    }

    /// The address that the environment gives it, or else its own.
    pub(crate) fn base_url(&self, env: Env<'_>) -> Result<BaseUrl, SetupError> {
        let url = env(self.url_variable).unwrap_or_else(|| self.url.to_owned());
        BaseUrl::try_from(url).map_err(|problem| SetupError::Variable {
            variable: self.url_variable,
            problem: problem.to_owned(),
        })
    }
}

/// Where a provider's credentials come from.
pub(crate) fn sources<'a>(name: &str, config: &'a ProviderConfig, env: Env<'_>) -> Sources<'a> {
    // A vendor's key goes to another URL from a file only if that file asks for it by name.
    let vendor = match &config.base_url {
        Some(base) => services::vendor(base).and_then(Vendor::named),
        None => Vendor::named(name),
    };
    // A token and headers in the environment are for the address there, which may be a gateway's.
    let addressed = vendor.filter(|vendor| {
        config.base_url.as_ref().is_none_or(|base| {
            vendor.base_url(env).is_ok_and(|url| url.0.origin() == base.0.origin())
        })
    });
    let token = addressed.and_then(|vendor| vendor.token_variable).filter(|it| env(it).is_some());
    let key = match (&config.api_key_env, vendor.map(|vendor| vendor.key_variable), token) {
        (Some(variable), ..) => Some(KeySource::Named(&variable.0)),
        (None, Some(usual), Some(token)) if env(usual).is_none() => Some(KeySource::Token(token)),
        (None, usual, _) => usual.map(KeySource::Usual),
    };
    let key = config.key.as_ref().map(|given| KeySource::Given(&given.0)).or(key);
    let headers_variable = addressed.and_then(|vendor| vendor.headers_variable);
    Sources { key, headers_variable, headers: &config.headers }
}
