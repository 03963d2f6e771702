//! An API key, which leaves this module only as a header marked sensitive.

use std::collections::HashSet;
use std::fmt;

use reqwest::header::HeaderValue;

use crate::error::SetupError;

/// Any run of this many bytes from the key is hidden, since servers also echo keys in part.
const TELLTALE: usize = 8;

/// A shorter key is a placeholder for a local server, such as `not-needed`, and may be an ordinary word.
const SHORTEST_SECRET: usize = 16;

pub(crate) struct Key {
    /// `None` if the provider takes no key.
    pub(crate) variable: Option<String>,
    secret: String,
}

impl Key {
    pub(crate) fn new(variable: Option<&str>, env: impl Fn(&str) -> Option<String>) -> Self {
        let secret = variable.and_then(env).unwrap_or_default().trim().to_owned();
        Self { variable: variable.map(str::to_owned), secret }
    }

    /// The key after `scheme`, if there is one to send.
    pub(crate) fn header(
        &self,
        provider: &str,
        scheme: &str,
    ) -> Result<Option<HeaderValue>, SetupError> {
        let Some(variable) = &self.variable else { return Ok(None) };
        if self.secret.is_empty() {
            return Err(SetupError::NoKey {
                provider: provider.to_owned(),
                variable: variable.clone(),
            });
        }
        let value = HeaderValue::try_from(format!("{scheme}{}", self.secret)).ok();
        let mut value = value
            .filter(|_| self.secret.is_ascii())
            .ok_or_else(|| SetupError::GarbledKey { variable: variable.clone() })?;
        value.set_sensitive(true);
        Ok(Some(value))
    }

    /// Hides whole copies only, since an agent's text has to stay exact wherever it can.
    pub(crate) fn hide(&self, text: &mut String) {
        if self.secret.len() >= SHORTEST_SECRET && text.contains(&self.secret) {
            *text = text.replace(&self.secret, "[API key hidden]");
        }
    }

    /// Text from a server, without the key.
    pub(crate) fn redact(&self, text: &str) -> String {
        let width = self.secret.len().min(TELLTALE);
        // Anything shorter is a placeholder for a local server, and would match ordinary words.
        if width < 4 {
            return text.to_owned();
        }
        let pieces: HashSet<_> = self.secret.as_bytes().windows(width).collect();
        let mut clean = String::new();
        let mut hidden_until = None;
        for (at, character) in text.char_indices() {
            if text.as_bytes().get(at..at + width).is_some_and(|piece| pieces.contains(piece)) {
                if hidden_until.is_none_or(|end| at > end) {
                    clean.push_str("[key]");
                }
                hidden_until = Some(at + width);
            } else if hidden_until.is_none_or(|end| at >= end) {
                clean.push(character);
            }
        }
        clean
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Key").field("variable", &self.variable).finish_non_exhaustive()
    }
}
