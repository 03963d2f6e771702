//! Telling the user which agents do not get the model that they name.

use std::collections::BTreeMap;

use homing_agent::definitions::{Definitions, Kind};
use homing_providers::Providers;

/// A warning for each alias that no provider here has. An agent that names one still starts, since
/// files that are shared name models that not every user has.
pub(crate) fn replaced_models(agents: &Definitions, providers: &Providers) -> Vec<String> {
    let mut users: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for agent in agents.iter().map(|agent| &agent.definition) {
        let alias = agent.model.as_deref().filter(|model| !model.contains('/'));
        if let Some(alias) = alias.filter(|_| agent.kind == Kind::Model) {
            users.entry(alias).or_default().push(&agent.name);
        }
    }
    let mut warnings = Vec::new();
    for (alias, names) in users {
        let Err(why) = providers.resolve(alias) else { continue };
        let others = match names.len() - 1 {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        warnings.push(format!(
            "the agent `{}`{others} will run on the parent's or the default model, and not on \
             `{alias}`: {why}",
            names[0]
        ));
    }
    warnings
}
