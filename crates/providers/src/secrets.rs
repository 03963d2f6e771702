//! Keeping keys and header values out of text.

use std::collections::HashSet;
use std::fmt;

/// Any run of this many bytes from a secret is hidden, since servers also echo keys in part.
const TELLTALE: usize = 8;

/// A shorter key is a placeholder for a local server, such as `not-needed`, and may be an ordinary word.
const SHORTEST_SECRET: usize = 16;

/// The longest first, so that one which holds another is hidden whole.
#[derive(Default)]
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    pub(crate) fn add(&mut self, value: &str) {
        // What follows a scheme is as good without it.
        let secret = match value.trim().split_once(' ') {
            Some((scheme, rest)) if is_scheme(scheme) => rest.trim(),
            _ => value.trim(),
        };
        if !self.0.iter().any(|known| known == secret) {
            let at = self.0.partition_point(|known| known.len() > secret.len());
            self.0.insert(at, secret.to_owned());
        }
    }

    /// Hides whole copies only, since an agent's text has to stay exact wherever it can.
    pub(crate) fn hide(&self, text: &mut String) {
        for secret in &self.0 {
            if secret.len() >= SHORTEST_SECRET && text.contains(secret) {
                *text = text.replace(secret, "[API key hidden]");
            }
        }
    }

    /// Text from a server, without any telling part of a secret.
    pub(crate) fn redact(&self, text: &str) -> String {
        let mut is_hidden = vec![false; text.len()];
        // Anything shorter is a placeholder for a local server, and would match ordinary words.
        for secret in self.0.iter().filter(|secret| secret.len() >= 4) {
            let width = secret.len().min(TELLTALE);
            let pieces: HashSet<_> = secret.as_bytes().windows(width).collect();
            for (at, piece) in text.as_bytes().windows(width).enumerate() {
                if pieces.contains(piece) {
                    is_hidden[at..at + width].fill(true);
                }
            }
        }
        let mut clean = String::new();
        let mut was_hidden = false;
        for (at, character) in text.char_indices() {
            match (is_hidden[at], was_hidden) {
                (false, _) => clean.push(character),
                (true, false) => clean.push_str("[key]"),
                (true, true) => {}
            }
            was_hidden = is_hidden[at];
        }
        clean
    }
}

fn is_scheme(word: &str) -> bool {
    ["basic", "bearer", "token"].iter().any(|scheme| scheme.eq_ignore_ascii_case(word))
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secrets").finish_non_exhaustive()
    }
}
