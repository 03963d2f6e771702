//! The set of providers, from the config and the environment, and the names of their models.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use homing_agent::model::{Model, Models, Unavailable};
use reqwest::Url;

use crate::api::Api;
use crate::config::{BaseUrl, ProviderConfig};
use crate::endpoint::Endpoint;
use crate::error::SetupError;
use crate::key::Key;
use crate::model::HttpModel;

/// A provider that needs no config.
struct Vendor {
    name: &'static str,
    key_variable: &'static str,
    url_variable: &'static str,
    url: &'static str,
    /// How the names of its models start.
    prefix: &'static str,
    default_model: &'static str,
    aliases: &'static [(&'static str, &'static str)],
}

const VENDORS: [Vendor; 2] = [
    Vendor {
        name: "anthropic",
        key_variable: "ANTHROPIC_API_KEY",
        url_variable: "ANTHROPIC_BASE_URL",
        url: "https://api.anthropic.com",
        prefix: "claude-",
        default_model: "claude-sonnet-5-6",
        aliases: &[
            ("haiku", "claude-haiku-5-5"),
            ("opus", "claude-opus-5-6"),
            ("sonnet", "claude-sonnet-5-6"),
        ],
    },
    Vendor {
        name: "openai",
        key_variable: "OPENAI_API_KEY",
        url_variable: "OPENAI_BASE_URL",
        url: "https://api.openai.com/v1",
        prefix: "gpt-",
        default_model: "gpt-6.2-sol",
        aliases: &[],
    },
];

impl Vendor {
    fn named(name: &str) -> Option<&'static Self> {
        VENDORS.iter().find(|vendor| vendor.name == name)
    }

    fn alias(&self, name: &str) -> Option<&'static str> {
        let found = self.aliases.iter().find(|(alias, _)| alias.eq_ignore_ascii_case(name));
        found.map(|(_, model)| *model)
    }
}

/// Every provider that can be named. Its models share their provider's cooldown.
#[derive(Debug)]
pub struct Providers {
    providers: BTreeMap<String, Provider>,
}

/// How a model is reached.
#[derive(Debug)]
pub struct Route {
    /// The API, by its name in the config.
    pub api: &'static str,
    /// Where calls go, without the query, which may hold a key.
    pub url: String,
}

#[derive(Debug)]
struct Provider {
    config: ProviderConfig,
    /// An error is reported when the provider is used, so that it stops no other.
    endpoint: Result<Arc<Endpoint>, SetupError>,
}

impl Providers {
    /// The configured providers, with `anthropic` and `openai` where their keys are set.
    ///
    /// `env` looks up an environment variable. Nothing is contacted before the first call.
    pub fn new(
        mut configs: BTreeMap<String, ProviderConfig>,
        env: impl Fn(&str) -> Option<String>,
    ) -> Self {
        let env = |name: &str| env(name).filter(|value| !value.trim().is_empty());
        for vendor in VENDORS.iter().filter(|vendor| env(vendor.key_variable).is_some()) {
            configs.entry(vendor.name.to_owned()).or_default();
        }
        let providers = configs.into_iter().map(|(name, config)| {
            let endpoint = endpoint(&name, &config, &env).map(Arc::new);
            (name, Provider { config, endpoint })
        });
        Self { providers: providers.collect() }
    }

    /// The model to use when no file names one.
    pub fn default_model(&self) -> Result<String, Unavailable> {
        let vendor = VENDORS.iter().find(|vendor| {
            let provider = self.providers.get(vendor.name);
            provider.is_some_and(|provider| provider.config.base_url.is_none())
        });
        match (vendor, self.providers.keys().next()) {
            (Some(vendor), _) => Ok(format!("{}/{}", vendor.name, vendor.default_model)),
            (None, Some(name)) => Err(Unavailable::NotChosen(name.clone())),
            (None, None) => Err(Unavailable::NoProvider),
        }
    }

    /// The full `provider/model` for a name, which may be an alias such as `sonnet`.
    ///
    /// Store this rather than the alias, whose meaning moves on with new releases.
    pub fn resolve(&self, name: &str) -> Result<String, Unavailable> {
        self.find(name).map(|(_, endpoint, model)| format!("{}/{model}", endpoint.name))
    }

    /// Where the calls of this model go.
    pub fn route(&self, name: &str) -> Result<Route, Unavailable> {
        let (_, endpoint, _) = self.find(name)?;
        Ok(Route { api: endpoint.api.name(), url: format!("{:?}", endpoint.url) })
    }

    /// The environment variables that hold keys, to be kept out of child processes.
    pub fn key_variables(&self) -> Vec<String> {
        let named = self.providers.values().filter_map(|p| p.config.api_key_env.as_ref());
        let usual = VENDORS.iter().map(|vendor| vendor.key_variable);
        let all: BTreeSet<_> = named.map(|variable| variable.0.as_str()).chain(usual).collect();
        all.into_iter().map(str::to_owned).collect()
    }

    /// What would stop a provider from being called, such as a key that is not set.
    pub fn problems(&self) -> Vec<String> {
        let problems = self.providers.values().filter_map(|provider| match &provider.endpoint {
            Ok(endpoint) => endpoint.key.header(&endpoint.name, "").err(),
            Err(problem) => Some(problem.clone()),
        });
        problems.map(|problem| problem.to_string()).collect()
    }

    fn find<'a>(
        &self,
        name: &'a str,
    ) -> Result<(&ProviderConfig, &Arc<Endpoint>, &'a str), Unavailable> {
        let name = name.trim();
        let by_vendor = || {
            let owns = |v: &&Vendor| name.starts_with(v.prefix) || v.alias(name).is_some();
            VENDORS.iter().find(owns).map(|vendor| (vendor.name, name))
        };
        let parts = name.split_once('/').or_else(by_vendor).filter(|(_, model)| !model.is_empty());
        let providers = || self.providers.keys().cloned().collect();
        let Some((provider, model)) = parts else {
            return Err(Unavailable::Malformed { name: name.to_owned(), providers: providers() });
        };
        let vendor = Vendor::named(provider);
        let found = self.providers.get(provider).ok_or_else(|| match vendor {
            Some(vendor) => {
                Unavailable::NoKey { name: name.to_owned(), variable: vendor.key_variable }
            }
            None => Unavailable::UnknownProvider {
                name: name.to_owned(),
                provider: provider.to_owned(),
                providers: providers(),
            },
        })?;
        let model = vendor.and_then(|vendor| vendor.alias(model)).unwrap_or(model);
        match &found.endpoint {
            Ok(endpoint) => Ok((&found.config, endpoint, model)),
            Err(error) => Err(Unavailable::Misconfigured(error.to_string())),
        }
    }
}

impl Models for Providers {
    fn resolve(&self, name: &str) -> Result<String, Unavailable> {
        Providers::resolve(self, name)
    }

    fn get(&self, name: &str) -> Result<Arc<dyn Model>, Unavailable> {
        let (config, endpoint, model) = self.find(name)?;
        let aliases = Vendor::named(&endpoint.name).map_or(&[][..], |vendor| vendor.aliases);
        let alias = aliases.iter().find(|(_, full)| *full == model).map_or(model, |pair| pair.0);
        let settings = config.settings(&[model, alias]);
        Ok(Arc::new(HttpModel { endpoint: endpoint.clone(), name: model.to_owned(), settings }))
    }

    fn hide_keys(&self, text: &mut String) {
        for endpoint in self.providers.values().flat_map(|provider| &provider.endpoint) {
            endpoint.key.hide(text);
        }
    }
}

fn endpoint(
    name: &str,
    config: &ProviderConfig,
    env: &impl Fn(&str) -> Option<String>,
) -> Result<Endpoint, SetupError> {
    if name.is_empty() || name.contains('/') {
        return Err(SetupError::Name(name.to_owned()));
    }
    // A vendor's key goes to another URL from a file only if that file asks for it by name.
    let (base, usual_variable) = match (&config.base_url, Vendor::named(name)) {
        (Some(base), _) => {
            let origin = |url: &str| Url::parse(url).map(|url| url.origin());
            let vendor = VENDORS.iter().find(|vendor| origin(vendor.url) == Ok(base.0.origin()));
            (base.clone(), vendor.map(|vendor| vendor.key_variable))
        }
        (None, Some(vendor)) => {
            let url = env(vendor.url_variable).unwrap_or_else(|| vendor.url.to_owned());
            let base = BaseUrl::try_from(url).map_err(|problem| SetupError::UrlVariable {
                variable: vendor.url_variable,
                problem,
            })?;
            (base, Some(vendor.key_variable))
        }
        (None, None) => return Err(SetupError::NoBaseUrl(name.to_owned())),
    };
    let api = config.api.unwrap_or(match (name, base.host()) {
        ("anthropic", _) | (_, "api.anthropic.com") => Api::Anthropic,
        (_, "api.openai.com") => Api::Responses,
        // What nearly every other server speaks.
        _ => Api::Chat,
    });
    let variable = config.api_key_env.as_ref().map(|name| name.0.as_str()).or(usual_variable);
    Ok(Endpoint::new(name, api, base, Key::new(variable, env), config.timeouts))
}
