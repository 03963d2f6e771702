//! The `[providers.NAME]` table. Each value checks itself, so that a mistake is shown with its line.
//! Numbers and durations start as any [`Value`], so that a wrong type gets the same advice.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use reqwest::Url;
use serde::Deserialize;
use serde_json::Value;

use crate::api::Api;
use crate::headers::Headers;

/// One `[providers.NAME]` table of `homing.toml`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table with `api` and `base_url`")]
pub struct ProviderConfig {
    pub(crate) api: Option<Api>,
    pub(crate) base_url: Option<BaseUrl>,
    pub(crate) api_key_env: Option<Variable>,
    /// Only a program can give one, so that no key is written in a file.
    #[serde(skip)]
    pub(crate) key: Option<GivenKey>,
    pub(crate) headers: Headers,
    context_window: Option<TokenCount>,
    max_output_tokens: Option<TokenCount>,
    price: Option<Price>,
    pub(crate) timeouts: Timeouts,
    pub(crate) max_concurrent: Option<CallCount>,
    models: BTreeMap<String, ModelConfig>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table of one model's settings")]
struct ModelConfig {
    context_window: Option<TokenCount>,
    max_output_tokens: Option<TokenCount>,
    price: Option<Price>,
}

/// A model's own settings over those of its provider.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub(crate) context_window: Option<u64>,
    pub(crate) max_output_tokens: Option<u64>,
    pub(crate) price: Option<Price>,
}

impl ProviderConfig {
    /// Gives it its key, in place of any from the environment.
    #[must_use]
    pub fn with_key(self, key: &str) -> Self {
        Self { key: Some(GivenKey(key.to_owned())), ..self }
    }

    /// Whether this provider is on this machine and is sent no key or header, so that naming it
    /// needs no trust.
    pub fn is_keyless_loopback(&self) -> bool {
        self.api_key_env.is_none()
            && self.headers.0.is_empty()
            && self.base_url.as_ref().is_some_and(BaseUrl::is_loopback)
    }

    /// The settings of the first of a model's names that has a table.
    pub(crate) fn settings(&self, names: &[&str]) -> Settings {
        let own = names.iter().find_map(|name| self.models.get(*name)).copied().unwrap_or_default();
        Settings {
            context_window: own.context_window.or(self.context_window).map(|count| count.0),
            max_output_tokens: own.max_output_tokens.or(self.max_output_tokens).map(|n| n.0),
            price: own.price.or(self.price),
        }
    }
}

/// Dollars per million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "dollars per million, like { input = 3, output = 15 }")]
pub(crate) struct Price {
    pub(crate) input: Dollars,
    pub(crate) output: Dollars,
    pub(crate) cached: Option<Dollars>,
    pub(crate) cache_write: Option<Dollars>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table like { stall = \"5m\" }")]
pub(crate) struct Timeouts {
    /// The longest silence before the first token. A local server may queue and read for minutes.
    pub(crate) first_token: Timeout,
    /// The longest silence after it. Some servers send nothing while they write a tool call.
    pub(crate) stall: Timeout,
    /// The whole call, since a server can send keep-alives for ever.
    pub(crate) reply: Timeout,
}

impl Default for Timeouts {
    fn default() -> Self {
        let minutes = |count| Timeout(Duration::from_mins(count));
        Self { first_token: minutes(15), stall: minutes(10), reply: minutes(120) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct Timeout(pub(crate) Duration);

impl TryFrom<Value> for Timeout {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let text = crate::json::text(&value);
        let range = Duration::from_millis(1)..=Duration::from_hours(7 * 24);
        let duration = humantime::parse_duration(text.trim()).ok().filter(|d| range.contains(d));
        duration.map(Self).ok_or("expected a duration from 1ms to 7d, like \"90s\" or \"10m\"")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
struct TokenCount(u64);

impl TryFrom<Value> for TokenCount {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let count = value.as_u64().filter(|count| *count > 0);
        count.map(Self).ok_or("expected a number of tokens above zero")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct CallCount(pub(crate) usize);

impl TryFrom<Value> for CallCount {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let count = value.as_u64().and_then(|count| usize::try_from(count).ok());
        count.filter(|count| *count > 0).map(Self).ok_or("expected a number of calls above zero")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct Dollars(pub(crate) f64);

impl TryFrom<Value> for Dollars {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let amount = value.as_f64().filter(|amount| *amount >= 0.0);
        amount.map(Self).ok_or("expected dollars per million tokens, zero or more")
    }
}

/// A key that a program gave.
#[derive(Clone, PartialEq)]
pub(crate) struct GivenKey(pub(crate) String);

impl std::fmt::Debug for GivenKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("GivenKey").finish_non_exhaustive()
    }
}

/// The name of an environment variable.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Variable(pub(crate) String);

impl Variable {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Variable {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let name = text.trim();
        let valid = name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        // Some keys are valid names, and a name is shown in messages.
        let looks_like_a_key = name.len() > 30
            && name.contains(|c: char| c.is_ascii_lowercase())
            && name.contains(|c: char| c.is_ascii_digit());
        (valid && !looks_like_a_key).then(|| Self(name.to_owned())).ok_or(
            "expected the name of the environment variable that holds the key, like \"MY_API_KEY\"",
        )
    }
}

/// An `http` or `https` URL with no password.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct BaseUrl(pub(crate) Url);

impl TryFrom<String> for BaseUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let url =
            Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("expected an http or https URL, like \"http://127.0.0.1:8080/v1\"")?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err("the URL must not hold a user or password; name a key with `api_key_env`");
        }
        Ok(Self(url))
    }
}

impl BaseUrl {
    pub(crate) fn host(&self) -> &str {
        self.0.host_str().unwrap_or_default()
    }

    pub(crate) fn is_loopback(&self) -> bool {
        match self.host().trim_matches(['[', ']']).parse::<IpAddr>() {
            // People copy 0.0.0.0 from a server's log, and it does reach this machine.
            Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
            Err(_) => self.host() == "localhost",
        }
    }
}

/// Leaves out the query, where some gateways take a key.
impl std::fmt::Debug for BaseUrl {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}", self.0.origin().ascii_serialization(), self.0.path())
    }
}
