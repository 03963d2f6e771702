//! What the wire formats have in common.

use std::borrow::Cow;

use homing_agent::model::Stop;
use serde_json::Value;

use crate::config::Settings;
use crate::draft::Draft;
use crate::fault::Fault;
use crate::json::count;
use crate::services::Dialect;

pub(super) const FILTERED: &str = "the provider's content filter stopped the reply";

/// Whom a request is for.
pub(crate) struct Target<'a> {
    pub(crate) model: &'a str,
    pub(crate) dialect: Dialect,
    pub(crate) settings: Settings,
}

impl Target<'_> {
    /// OpenAI's `prompt_cache_key`, which has at most 64 characters.
    pub(super) fn cache_key<'k>(&self, key: &'k str) -> Option<Cow<'k, str>> {
        if self.dialect != Dialect::OpenAi || key.is_empty() {
            return None;
        }
        if key.len() <= 64 {
            return Some(key.into());
        }
        Some(homing_domain::sha256(key).into())
    }
}

/// Reads the events of one reply. Unknown events and fields are skipped, since APIs add them.
pub(crate) trait Decoder: Send {
    /// Takes the token counts of an event that has any, even of one that reports an error.
    fn count_tokens(&mut self, event: &Value, draft: &mut Draft<'_>);

    /// Takes an event, parsed and as text.
    fn event(&mut self, event: &Value, text: &str, draft: &mut Draft<'_>) -> Result<(), Fault>;

    /// Takes the `[DONE]` marker.
    fn done(&mut self, _draft: &mut Draft<'_>) {}

    /// Adds what was held back until the end.
    fn finish(&mut self, _draft: &mut Draft<'_>) -> Result<(), Fault> {
        Ok(())
    }
}

pub(super) fn refusal(reason: &str) -> Stop {
    let reason = if reason.trim().is_empty() { "the provider gave no reason" } else { reason };
    Stop::Refusal(reason.to_owned())
}

/// The output tokens. Some services count reasoning only in the total, and charge for it as output.
pub(super) fn output_tokens(usage: &Value, input: u64, output_key: &str) -> u64 {
    count(&usage[output_key]).max(count(&usage["total_tokens"]).saturating_sub(input))
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn non_blank(text: &str) -> Option<&str> {
    (!text.trim().is_empty()).then_some(text)
}
