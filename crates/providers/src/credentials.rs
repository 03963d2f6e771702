//! A provider's key and extra headers, which leave this module only as headers marked sensitive.

use homing_agent::variables;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};

use crate::api::Api;
use crate::error::SetupError;
use crate::headers::{self, Headers};
use crate::secrets::Secrets;

/// A header that stands in for the vendor's usual key.
const KEY_HEADERS: [&str; 3] = ["api-key", "authorization", "x-api-key"];

/// Looks up an environment variable. A blank one counts as not set.
pub(crate) type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Where one provider's credentials come from.
pub(crate) struct Sources<'a> {
    pub(crate) key: Option<KeySource<'a>>,
    /// A variable with one header on each line.
    pub(crate) headers_variable: Option<&'static str>,
    pub(crate) headers: &'a Headers,
}

/// Where a key is: in a variable, unless a program gave it.
#[derive(Clone, Copy)]
pub(crate) enum KeySource<'a> {
    /// The config names it.
    Named(&'a str),
    /// The vendor's usual one.
    Usual(&'static str),
    /// The vendor's for a bearer token, whatever header the API has for keys.
    Token(&'static str),
    /// The key itself.
    Given(&'a str),
}

#[derive(Debug)]
pub(crate) struct Credentials {
    /// An error is reported at each call, which pauses the session until it is mended.
    pub(crate) headers: Result<HeaderMap, SetupError>,
    /// What a server could repeat of them.
    pub(crate) secrets: Secrets,
    /// What to do if the server rejects them.
    pub(crate) advice: String,
    /// What to do if the server objects to a header, or misses one.
    pub(crate) header_advice: String,
}

impl Credentials {
    pub(crate) fn read(provider: &str, api: Api, sources: &Sources<'_>, env: Env<'_>) -> Self {
        let mut secrets = Secrets::default();
        sources.add_secrets(&mut secrets, env);
        Self {
            headers: sources.header_map(provider, api, env),
            secrets,
            advice: sources.advice(provider, env),
            header_advice: format!(
                "check `headers` in [providers.{provider}], which adds headers to each request{}",
                sources.braces_advice(env)
            ),
        }
    }
}

impl<'a> KeySource<'a> {
    /// What the operator knows it by.
    fn place(self) -> &'a str {
        match self {
            Self::Named(variable) => variable,
            Self::Usual(variable) | Self::Token(variable) => variable,
            Self::Given(_) => "`with_key`",
        }
    }

    fn read(self, env: Env<'_>) -> Option<String> {
        match self {
            Self::Given(key) => Some(key.to_owned()),
            Self::Named(variable) => env(variable),
            Self::Usual(variable) | Self::Token(variable) => env(variable),
        }
    }
}

impl Sources<'_> {
    /// Adds every secret that can be read, also where a mistake keeps it from being sent.
    pub(crate) fn add_secrets(&self, secrets: &mut Secrets, env: Env<'_>) {
        let key = self.key.and_then(|key| key.read(env));
        for value in self.headers.variables().filter_map(|name| env(&name)).chain(key) {
            secrets.add(&value);
        }
        let lines = self.headers_variable.and_then(env).unwrap_or_default();
        for (name, value) in headers::parse_lines(&lines).flatten() {
            if headers::is_secret(&name) {
                secrets.add(value);
            }
        }
        for (_, text) in self.headers.0.iter().filter(|(name, _)| headers::is_secret(name)) {
            secrets.add(&variables::expand(text, env).unwrap_or_default());
        }
    }

    /// The config's headers over the environment's, and both over the key.
    fn header_map(&self, provider: &str, api: Api, env: Env<'_>) -> Result<HeaderMap, SetupError> {
        let mut map = self.extra_headers(provider, env)?;
        let Some(source) = self.key else { return Ok(map) };
        let variable = source.place().to_owned();
        let Some(key) = source.read(env) else {
            let has_stand_in = KEY_HEADERS.iter().any(|name| map.contains_key(*name));
            if has_stand_in && matches!(source, KeySource::Usual(_)) {
                return Ok(map);
            }
            return Err(SetupError::NoKey { provider: provider.to_owned(), variable });
        };
        let (name, scheme) = match source {
            KeySource::Token(_) => (AUTHORIZATION, "Bearer "),
            KeySource::Named(_) | KeySource::Usual(_) | KeySource::Given(_) => api.key_header(),
        };
        let value = sensitive(&format!("{scheme}{}", key.trim()));
        map.entry(name).or_insert(value.ok_or(SetupError::GarbledKey { variable })?);
        Ok(map)
    }

    fn extra_headers(&self, provider: &str, env: Env<'_>) -> Result<HeaderMap, SetupError> {
        let mut map = HeaderMap::new();
        let mut insert = |name: HeaderName, value: &str| {
            let garbled =
                || SetupError::GarbledHeader { provider: provider.to_owned(), name: name.clone() };
            let value = sensitive(value.trim()).ok_or_else(garbled)?;
            map.try_insert(name, value).map_err(|_| SetupError::TooManyHeaders(provider.to_owned()))
        };
        if let Some(variable) = self.headers_variable {
            for line in headers::parse_lines(&env(variable).unwrap_or_default()) {
                let (name, value) = line
                    .map_err(|why| SetupError::Variable { variable, problem: why.to_string() })?;
                insert(name, value)?;
            }
        }
        for (name, text) in &self.headers.0 {
            let value =
                variables::expand(text, env).map_err(|unset| SetupError::UnsetInHeader {
                    provider: provider.to_owned(),
                    name: name.clone(),
                    variable: unset.0,
                })?;
            insert(name.clone(), &value)?;
        }
        Ok(map)
    }

    fn advice(&self, provider: &str, env: Env<'_>) -> String {
        let mut places = Vec::new();
        if let Some(key) = self.key.filter(|key| key.read(env).is_some()) {
            places.push(format!("the key in {}", key.place()));
        }
        if let Some(variable) = self.headers_variable.filter(|it| env(it).is_some()) {
            places.push(format!("the headers in {variable}"));
        }
        if !self.headers.0.is_empty() {
            places.push(format!("the headers in [providers.{provider}]"));
        }
        if places.is_empty() {
            return format!("name a key with api_key_env in [providers.{provider}]");
        }
        format!("check {}{}", places.join(" and "), self.braces_advice(env))
    }

    /// A clause to follow other advice, or nothing if no header has a `$NAME`.
    fn braces_advice(&self, env: Env<'_>) -> String {
        for (header, text) in &self.headers.0 {
            let Some(name) = headers::name_without_braces(text) else { continue };
            // Unless there is such a variable, the text may be part of a password.
            let name = if env(name).is_some() { name } else { "NAME" };
            return format!(
                "; a variable in the header {header} needs braces, as in ${{{name}}}, or it is sent as written"
            );
        }
        String::new()
    }
}

fn sensitive(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::try_from(text).ok().filter(|_| text.is_ascii())?;
    value.set_sensitive(true);
    Some(value)
}
