//! `${VAR}` in configured text.

use std::collections::BTreeMap;

use crate::error::{Error, Result};

/// Replaces `${VAR}` and `${VAR:-default}` from this process's environment. It is how a secret is
/// given to one program on purpose. An unset variable with no default is an error.
pub fn expand_env(text: &str) -> Result<String> {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("${") {
        let Some((inside, after)) = after.split_once('}') else { break };
        let value = match inside.split_once(":-") {
            Some((name, default)) => {
                let value = std::env::var(name).ok().filter(|value| !value.is_empty());
                value.unwrap_or_else(|| default.to_owned())
            }
            None => std::env::var(inside).map_err(|_| Error::UnsetVariable(inside.to_owned()))?,
        };
        expanded.extend([before, &value]);
        rest = after;
    }
    Ok(expanded + rest)
}

pub(crate) fn expand_all(env: &BTreeMap<String, String>) -> Result<Vec<(String, String)>> {
    env.iter().map(|(name, value)| Ok((name.clone(), expand_env(value)?))).collect()
}
