//! What went wrong with a call, and who can do something about it.

use std::error::Error;
use std::time::Duration;

use homing_agent::model::ModelError;

use crate::complaint::Complaint;
use crate::endpoint::Endpoint;
use crate::wording::{BRIEF_COOLDOWN, check_url, quote};

pub(crate) enum Fault {
    Unsendable(serde_json::Error),
    Connection(reqwest::Error),
    TimedOut {
        what: &'static str,
        key: &'static str,
        limit: Duration,
    },
    Complaint(Box<Complaint>),
    RejectedCall,
    NotAStream,
    /// The stream opened as those of another API do.
    OtherApi,
    /// The prompt fitted, and left too little room for the reply.
    WindowFull,
    Broken(&'static str),
    TooLarge(&'static str),
}

impl From<Complaint> for Fault {
    fn from(complaint: Complaint) -> Self {
        Self::Complaint(Box::new(complaint))
    }
}

impl Fault {
    /// The status, if it is one with which a server says that it is too busy.
    pub(crate) fn busy_status(&self) -> Option<u16> {
        match self {
            Self::Complaint(complaint) => complaint.busy_status(),
            _ => None,
        }
    }

    /// The error for the caller. Starts the provider's cooldown if others should stay away too.
    pub(crate) fn explain(self, endpoint: &Endpoint, model: &str) -> ModelError {
        let Endpoint { name, url, .. } = endpoint;
        let transient = |reason| ModelError::Transient { reason, retry_after: None };
        match self {
            Self::Unsendable(error) => ModelError::Refused(format!("invalid request: {error}")),
            Self::Connection(error) if error.is_connect() => unreachable_server(endpoint, error),
            Self::Connection(error) => {
                let cause = quote(endpoint, &root_cause(error));
                transient(format!("the connection to provider {name} was lost: {cause}"))
            }
            Self::TimedOut { what, key, limit } => transient(format!(
                "provider {name} {what} after {}; if it is only slow, raise timeouts.{key} in \
                 [providers.{name}]",
                humantime::format_duration(limit)
            )),
            Self::Complaint(complaint) => complaint.explain(endpoint, model),
            Self::NotAStream => ModelError::NeedsOperator(format!(
                "{url:?} did not answer with an event stream: {}",
                check_url(endpoint)
            )),
            Self::OtherApi => ModelError::NeedsOperator(format!(
                "{url:?} answered in another API's format: {}",
                check_url(endpoint)
            )),
            Self::RejectedCall => {
                ModelError::RejectedCall(format!("provider {name} found a tool call malformed"))
            }
            Self::WindowFull => ModelError::Overflow(format!(
                "the context window of {name}/{model} filled up during its reply"
            )),
            Self::Broken(what) => transient(format!("provider {name} {what}")),
            Self::TooLarge(what) => ModelError::Refused(format!(
                "provider {name} sent {what}: set max_output_tokens in [providers.{name}]"
            )),
        }
    }
}

fn unreachable_server(endpoint: &Endpoint, error: reqwest::Error) -> ModelError {
    let Endpoint { name, url, .. } = endpoint;
    let cause = quote(endpoint, &root_cause(error));
    let what = format!("cannot reach provider {name} at {url:?} ({cause})");
    if cause.contains("certificate") || cause.contains("corrupt message") {
        let advice = "check that base_url should be https, and that its certificate is trusted";
        return ModelError::NeedsOperator(format!("{what}: {advice}"));
    }
    let reason = format!("{what}: check that the server is running and that base_url is right");
    endpoint.throttle.cool_down(BRIEF_COOLDOWN, &reason);
    ModelError::Transient { reason, retry_after: None }
}

/// The innermost cause, which is the one that says what happened.
pub(crate) fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let chain = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
    chain.last().map(ToString::to_string).unwrap_or_default()
}
