//! An error in a server's own words, and what those words mean for the caller.

use std::time::Duration;

use homing_agent::model::ModelError;
use serde_json::Value;

use crate::api::Api;
use crate::endpoint::Endpoint;
use crate::wording::{BRIEF_COOLDOWN, check_url, quote};
use crate::{json, retry_after, services};

/// From a response, or from the middle of a stream.
#[derive(Default)]
pub(crate) struct Complaint {
    status: Option<u16>,
    /// Its codes and types, in lower case.
    code: String,
    message: String,
    /// What the model wrote, where that is what the server objects to.
    generation: String,
    /// How long until a usage limit is lifted.
    resets_in: Option<Duration>,
    pub(crate) retry_after: Option<Duration>,
}

impl Complaint {
    /// The error that an event or a body reports, if it reports one.
    pub(crate) fn find(value: &Value) -> Option<Self> {
        let is_error = |value: &&Value| {
            !value["error"].is_null() || value["type"] == "error" || value["object"] == "error"
        };
        let inner = services::INNER_ERRORS.iter().filter_map(|place| value.pointer(place));
        let found = std::iter::once(value).chain(inner).find(is_error)?;
        Some(Self::from_json(None, found))
    }

    pub(crate) fn from_body(status: Option<u16>, body: &str) -> Self {
        match json::parse(body) {
            Some((value, _)) => Self::from_json(status, value.get(0).unwrap_or(&value)),
            None => {
                let is_page = body.trim_start().starts_with('<');
                let message = if is_page { "a web page" } else { body }.to_owned();
                Self { status, message, ..Self::default() }
            }
        }
    }

    pub(crate) fn from_json(status: Option<u16>, value: &Value) -> Self {
        let error = value.get("error").filter(|error| !error.is_null()).unwrap_or(value);
        let places = [&error["message"], &value["message"], &error["detail"], error];
        let message = places.into_iter().find_map(Value::as_str).map(str::to_owned);
        let codes = services::CODES.iter().filter_map(|place| error.pointer(place)?.as_str());
        let number = error["code"].as_u64().and_then(|code| u16::try_from(code).ok());
        let complaint = Self {
            status: status.or(number.filter(|code| (400..600).contains(code))),
            code: codes.collect::<Vec<_>>().join(" ").to_lowercase(),
            message: message.unwrap_or_else(|| error.to_string()),
            generation: json::text(&error["failed_generation"]).to_owned(),
            resets_in: retry_after::from_reset(error),
            retry_after: None,
        };
        // A router says only that its provider failed, and puts that provider's error here.
        match &error["metadata"]["raw"] {
            Value::Null => complaint,
            Value::String(body) => complaint.caused_by(Self::from_body(None, body)),
            body => complaint.caused_by(Self::from_json(None, body)),
        }
    }

    fn caused_by(self, cause: Self) -> Self {
        Self {
            code: format!("{} {}", self.code, cause.code),
            message: format!("{}: {}", self.message, cause.message),
            generation: cause.generation,
            resets_in: self.resets_in.or(cause.resets_in),
            ..self
        }
    }

    /// The status that an error in mid-stream would have had at the start.
    fn effective_status(&self) -> u16 {
        let has = |words: &[&str]| words.iter().any(|word| self.code.contains(word));
        match self.status {
            Some(status) => status,
            None if has(&["rate_limit", "usage_limit"]) => 429,
            None if has(&["overloaded"]) => 529,
            None if has(&["permission"]) => 403,
            None if has(&["invalid_", "policy", "context_", "content_filter"]) => 400,
            None => 500,
        }
    }

    /// Any other server error may be about this one request.
    pub(crate) fn busy_status(&self) -> Option<u16> {
        Some(self.effective_status()).filter(|status| matches!(status, 429 | 503 | 529))
    }

    /// Starts the provider's cooldown if others should stay away too.
    pub(crate) fn explain(self, endpoint: &Endpoint, model: &str) -> ModelError {
        let Endpoint { name, url, credentials, .. } = endpoint;
        let words = format!("{} {}", self.code, self.message.to_lowercase());
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
        let said = match (self.status, quote(endpoint, &self.message)) {
            (Some(status), message) if message.is_empty() => format!("HTTP {status}"),
            (Some(status), message) => format!("HTTP {status}: {message}"),
            (None, message) => message,
        };
        let status = self.effective_status();
        let overflows = match status {
            413 => true,
            // One request that is larger than a minute's allowance will never pass.
            429 => says(&["request too large"]),
            _ => says(services::OVERFLOW),
        };
        match status {
            // First, because its message may quote the model, which could have written anything.
            _ if says(services::REJECTED_CALL) => self.rejected_call(endpoint, &said),
            _ if let Some(wait) = self.usage_limit(status).filter(|_| !overflows) => {
                let reason = format!(
                    "provider {name} has reached a usage limit, and work goes on when that resets \
                     ({said})"
                );
                endpoint.throttle.cool_down(wait, &reason);
                ModelError::CoolingDown { reason, remaining: wait }
            }
            _ if status == 402 || says(services::NO_CREDIT) => ModelError::NeedsOperator(format!(
                "provider {name} is out of credit ({said}): add credit or raise the account's limit"
            )),
            400..=403 if says(&[services::WORKSPACE_HEADER]) => ModelError::NeedsOperator(format!(
                "provider {name} needs the id of a workspace ({said}): set headers = {{ {} = \
                 \"ID\" }} in [providers.{name}]",
                services::WORKSPACE_HEADER
            )),
            _ if matches!(status, 401 | 403) || says(services::BAD_KEY) => {
                let advice = &credentials.advice;
                ModelError::NeedsOperator(format!(
                    "provider {name} denied access ({said}): {advice}"
                ))
            }
            _ if overflows => {
                ModelError::Overflow(format!("the prompt is too long for {name}/{model} ({said})"))
            }
            400 | 404 if endpoint.api == Api::Chat && says(services::NEEDS_RESPONSES) => {
                ModelError::NeedsOperator(format!(
                    "{name}/{model} needs another API ({said}): set api = \"{}\" in \
                     [providers.{name}]",
                    Api::Responses.name()
                ))
            }
            _ if says(services::NO_TOOLS) => ModelError::Refused(format!(
                "{name}/{model} takes no tools ({said}): choose a model that supports tools, and \
                 check that its server has tool calls turned on"
            )),
            400 | 404
                if says(services::UNKNOWN_MODEL) || (status == 404 && names_a_model(&words)) =>
            {
                ModelError::Refused(format!(
                    "provider {name} has no model {model:?} ({said}): check the model's name"
                ))
            }
            300..400 => ModelError::NeedsOperator(format!(
                "{url:?} redirects (HTTP {status}), which is never followed: {}",
                check_url(endpoint)
            )),
            404 | 405 | 407 => ModelError::NeedsOperator(format!(
                "{url:?} did not take the request ({said}): {}",
                check_url(endpoint)
            )),
            408 | 409 | 425 | 429 | 498..=500 | 502.. => self.passing(endpoint, status, &said),
            400 if says(&["header"]) => ModelError::Refused(format!(
                "provider {name} refused the request ({said}): {}",
                credentials.header_advice
            )),
            _ if self.status == Some(400) => ModelError::Refused(format!(
                "provider {name} refused the request ({said}): if it refuses every request, check \
                 the model's name, and `api`, `headers` and `max_output_tokens` in \
                 [providers.{name}]"
            )),
            _ => ModelError::Refused(format!("provider {name} refused the request ({said})")),
        }
    }

    fn rejected_call(&self, endpoint: &Endpoint, said: &str) -> ModelError {
        let mut reason = format!("provider {} rejected a tool call ({said})", endpoint.name);
        if !self.generation.trim().is_empty() {
            reason += &format!(", written as: {}", quote(endpoint, &self.generation));
        }
        ModelError::RejectedCall(reason)
    }

    fn requested_wait(&self) -> Option<Duration> {
        self.resets_in.or(self.retry_after).or_else(|| retry_after::from_message(&self.message))
    }

    /// The wait, if this is an allowance that is used up rather than a passing rush.
    fn usage_limit(&self, status: u16) -> Option<Duration> {
        let shortest = match self.resets_in {
            Some(_) => retry_after::SHORTEST_RESET,
            None if status == 429 => retry_after::LONGEST + Duration::from_secs(1),
            None => return None,
        };
        self.requested_wait().filter(|wait| (shortest..=retry_after::LONGEST_RESET).contains(wait))
    }

    fn passing(&self, endpoint: &Endpoint, status: u16, said: &str) -> ModelError {
        let what = if status == 429 { "is rate limited" } else { "failed" };
        let reason = format!("provider {} {what} ({said})", endpoint.name);
        let retry_after = self.requested_wait().map(|wait| wait.min(retry_after::LONGEST));
        if let Some(wait) = retry_after.or(self.busy_status().map(|_| BRIEF_COOLDOWN)) {
            endpoint.throttle.cool_down(wait, &reason);
        }
        ModelError::Transient { reason, retry_after }
    }
}

fn names_a_model(words: &str) -> bool {
    words.split([' ', ':']).any(|word| word == "model")
}
