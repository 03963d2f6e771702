//! The set of providers, from the config and the environment, and the names of their models.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, PoisonError};

use homing_agent::model::{Model, Models, Unavailable};

use crate::api::Api;
use crate::config::ProviderConfig;
use crate::credentials::{Credentials, Env};
use crate::endpoint::Endpoint;
use crate::error::SetupError;
use crate::model::HttpModel;
use crate::secrets::Secrets;
use crate::services;
use crate::vendor::{self, VENDORS, Vendor};

/// Every provider that can be named. Its models share their provider's cooldown and its turns.
#[derive(Debug)]
pub struct Providers {
    providers: BTreeMap<String, Provider>,
    /// Those of every provider, also of one that cannot be used.
    secrets: Secrets,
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
        for vendor in VENDORS.iter().filter(|vendor| vendor.has_key(&env)) {
            configs.entry(vendor.name.to_owned()).or_default();
        }
        let mut secrets = Secrets::default();
        for vendor in &VENDORS {
            vendor.add_secrets(&mut secrets, &env);
        }
        for (name, config) in &configs {
            vendor::sources(name, config, &env).add_secrets(&mut secrets, &env);
        }
        let providers = configs.into_iter().map(|(name, config)| {
            let endpoint = endpoint(&name, &config, &env).map(Arc::new);
            (name, Provider { config, endpoint })
        });
        Self { providers: providers.collect(), secrets }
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

    /// The environment variables that hold keys or headers, to be kept out of child processes.
    pub fn key_variables(&self) -> Vec<String> {
        let usual = VENDORS.iter().flat_map(Vendor::secret_variables);
        let mut all: BTreeSet<_> = usual.map(str::to_owned).collect();
        for Provider { config, .. } in self.providers.values() {
            all.extend(config.api_key_env.iter().map(|variable| variable.0.clone()));
            all.extend(config.headers.variables());
        }
        all.into_iter().collect()
    }

    /// What would stop a provider from being called, such as a key that is not set.
    pub fn problems(&self) -> Vec<String> {
        let problems = self.providers.values().filter_map(|provider| match &provider.endpoint {
            Ok(endpoint) => endpoint.credentials.headers.as_ref().err(),
            Err(problem) => Some(problem),
        });
        problems.map(ToString::to_string).collect()
    }

    /// How many calls have failed so far, for each provider and kind of error.
    pub fn error_counts(&self) -> Vec<(String, &'static str, u64)> {
        let mut counts = Vec::new();
        for endpoint in self.providers.values().filter_map(|it| it.endpoint.as_ref().ok()) {
            let errors = endpoint.errors.lock().unwrap_or_else(PoisonError::into_inner);
            counts
                .extend(errors.iter().map(|(kind, count)| (endpoint.name.clone(), *kind, *count)));
        }
        counts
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
        self.secrets.hide(text);
    }
}

fn endpoint(name: &str, config: &ProviderConfig, env: Env<'_>) -> Result<Endpoint, SetupError> {
    if name.is_empty() || name.contains('/') {
        return Err(SetupError::Name(name.to_owned()));
    }
    let base = match (&config.base_url, Vendor::named(name)) {
        (Some(base), _) => base.clone(),
        (None, Some(vendor)) => vendor.base_url(env)?,
        (None, None) => return Err(SetupError::NoBaseUrl(name.to_owned())),
    };
    let api = match config.api {
        Some(api) => api,
        None if name == "anthropic" => Api::Anthropic,
        None => services::api(&base),
    };
    let credentials = Credentials::read(name, api, &vendor::sources(name, config, env), env);
    Ok(Endpoint::new(name, api, base, credentials, config))
}
