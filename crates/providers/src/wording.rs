//! What faults and complaints share: quoting a server, advice on its URL, and the default cooldown.

use std::time::Duration;

use crate::endpoint::Endpoint;

/// The cooldown when a provider is busy or down and does not say for how long.
pub(crate) const BRIEF_COOLDOWN: Duration = Duration::from_secs(1);

/// How many characters of a server's words are repeated.
const MAX_QUOTE: usize = 600;

pub(crate) fn check_url(endpoint: &Endpoint) -> String {
    format!(
        "check the base_url of provider {} (most end in /v1), and that it speaks api = \"{}\"",
        endpoint.name,
        endpoint.api.name()
    )
}

/// A server's words, fit to show and to store: no secret, one line, bounded.
pub(crate) fn quote(endpoint: &Endpoint, text: &str) -> String {
    let text =
        endpoint.credentials.secrets.redact(&text[..text.floor_char_boundary(MAX_QUOTE * 16)]);
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|w| !w.is_empty());
    words.collect::<Vec<_>>().join(" ").chars().take(MAX_QUOTE).collect()
}
