//! `${VAR}` in configured text.

use std::collections::BTreeMap;

use homing_agent::variables;

use crate::error::{Error, Result};

/// Replaces `${VAR}` and `${VAR:-default}` from this process's environment. It is how a secret is
/// given to one program on purpose. An unset variable with no default is an error.
pub fn expand_env(text: &str) -> Result<String> {
    variables::expand(text, |name| std::env::var(name).ok())
        .map_err(|unset| Error::UnsetVariable(unset.0))
}

pub(crate) fn expand_all(env: &BTreeMap<String, String>) -> Result<Vec<(String, String)>> {
    env.iter().map(|(name, value)| Ok((name.clone(), expand_env(value)?))).collect()
}
