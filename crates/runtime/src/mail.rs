//! Reading the commands that other processes have posted to a tree.

use homing_domain::{Command, LATEST_FORMAT, TreeId, declared_format};
use homing_storage::{Journal, Mail};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::{Error, Result};

/// A piece of mail that this release may remove once it is decided.
pub(crate) struct Posted {
    pub(crate) key: String,
    /// `None` for bytes that no release would take for a command.
    pub(crate) command: Option<Command>,
}

/// What the commands of every release have in common.
#[derive(Deserialize)]
struct AnyCommand {
    #[serde(rename = "op")]
    _op: IgnoredAny,
}

/// The tree's mail, oldest first.
///
/// Fails if any of it is for a later release. That piece may be a cap or a cancel, so neither later
/// mail nor the tree's runs may go ahead of it.
pub(crate) async fn read(tree: &TreeId, journal: &mut dyn Journal) -> Result<Vec<Posted>> {
    journal.mail().await?.into_iter().map(|mail| parse(tree, mail)).collect()
}

fn parse(tree: &TreeId, Mail { key, body }: Mail) -> Result<Posted> {
    let format = declared_format(&body);
    if format > LATEST_FORMAT {
        return Err(Error::newer(format!("mail {key} for tree `{tree}`"), format));
    }
    match serde_json::from_slice(&body) {
        Ok(command) => Ok(Posted { key, command: Some(command) }),
        Err(_) if serde_json::from_slice::<AnyCommand>(&body).is_ok() => {
            Err(Error::unknown_command(tree, &key))
        }
        Err(error) => {
            let body = String::from_utf8_lossy(&body);
            tracing::error!(key, %body, "dropping mail that is not a command: {error}");
            Ok(Posted { key, command: None })
        }
    }
}
