//! `[[notify]]`

use homing_providers::Variable;
use homing_runtime::feed::NotificationKind;
use reqwest::Url;
use serde::Deserialize;

/// One place that is told of outcomes, requests and pauses.
#[derive(Clone, Deserialize)]
#[serde(try_from = "Written")]
pub(crate) struct NotifyConfig {
    pub(super) target: Target,
    /// `None` is every kind.
    pub(super) on: Option<Vec<NotificationKind>>,
}

#[derive(Clone)]
pub(super) enum Target {
    Webhook { url: Url, secret: Option<Variable> },
    Command(Vec<String>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    url: Option<String>,
    secret_env: Option<Variable>,
    command: Option<Vec<String>>,
    on: Option<Vec<NotificationKind>>,
}

impl TryFrom<Written> for NotifyConfig {
    type Error = &'static str;

    fn try_from(Written { url, secret_env, command, on }: Written) -> Result<Self, Self::Error> {
        let target = match (url, command) {
            (Some(url), None) => {
                let url =
                    Url::parse(&url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
                let url = url.ok_or("`url` must begin with https:// or http://")?;
                Target::Webhook { url, secret: secret_env }
            }
            (None, Some(_)) if secret_env.is_some() => {
                return Err("`secret_env` signs a webhook, so it needs a `url`");
            }
            (None, Some(argv)) if argv.first().is_some_and(|program| !program.is_empty()) => {
                Target::Command(argv)
            }
            (None, Some(_)) => return Err("`command` needs a program, as in [\"notify-send\"]"),
            _ => return Err("give each [[notify]] either a `url` or a `command`"),
        };
        if on.as_ref().is_some_and(Vec::is_empty) {
            return Err("`on` names nothing; leave it out to be told of everything");
        }
        Ok(Self { target, on })
    }
}

impl NotifyConfig {
    /// The store keeps a position for each of these.
    pub(crate) fn identity(&self) -> String {
        match &self.target {
            Target::Webhook { url, .. } => url.to_string(),
            Target::Command(argv) => argv.join("\0"),
        }
    }

    /// For messages. The path of a webhook may be its secret.
    pub(crate) fn label(&self) -> String {
        match &self.target {
            Target::Webhook { url, .. } => url.origin().ascii_serialization(),
            Target::Command(argv) => format!("`{}`", argv[0]),
        }
    }

    pub(crate) fn secret_variable(&self) -> Option<&str> {
        match &self.target {
            Target::Webhook { secret, .. } => secret.as_ref().map(Variable::name),
            Target::Command(_) => None,
        }
    }
}
