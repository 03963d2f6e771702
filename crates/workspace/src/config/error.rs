//! Mistakes in the config, told so that a person can mend them.

use std::fmt;
use std::path::{Path, PathBuf};

use homing_agent::definitions::closest;

use super::claim::Claim;
use super::printable::printable;

/// A quoted line is cut to this many characters.
const MAX_QUOTE: usize = 160;

/// Why there is no [`Setup`](super::Setup).
#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    /// A file or folder cannot be used.
    #[error("cannot {verb} {}: {cause}", path.display())]
    Io {
        /// What was tried, such as "read".
        verb: &'static str,
        /// What it was tried on.
        path: PathBuf,
        /// The system's answer.
        cause: std::io::Error,
    },
    /// A mistake at a known place in a file.
    #[error("{0}")]
    Mistake(Mistake),
    /// Parts of the workspace's own files need trust, and do not have it.
    #[error(
        "this workspace's files may be a stranger's, and these parts of them need your trust:\n{}\
         Read them, then run `homing trust` in {}",
        claims.iter().map(|claim| format!("  {claim}\n")).collect::<String>(),
        workspace.display()
    )]
    Untrusted {
        /// The workspace.
        workspace: PathBuf,
        /// The parts.
        claims: Vec<Claim>,
    },
    /// A mistake that has no place in a file.
    #[error("{0}")]
    Other(String),
}

impl ConfigError {
    pub(super) fn io(verb: &'static str, path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |cause| Self::Io { verb, path: path.to_owned(), cause }
    }
}

/// What is wrong at one place in a file.
#[derive(Debug)]
pub struct Mistake {
    file: PathBuf,
    line: usize,
    column: usize,
    quote: String,
    message: String,
}

impl Mistake {
    /// `offset` counts bytes of `text`.
    pub(super) fn new(file: &Path, text: &str, offset: usize, message: String) -> Self {
        let before = &text[..text.floor_char_boundary(offset)];
        let start = before.rfind('\n').map_or(0, |at| at + 1);
        Self {
            file: file.to_owned(),
            line: before.matches('\n').count() + 1,
            column: before[start..].chars().count() + 1,
            quote: quote(text[start..].lines().next().unwrap_or_default(), &text[..start]),
            message,
        }
    }
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { file, line, column, quote, message } = self;
        write!(f, "{}:{line}:{column}: {}\n  {line} | {quote}", file.display(), printable(message))
    }
}

/// A key pasted into the file by mistake must not go on to a log.
fn quote(line: &str, above: &str) -> String {
    let table = above.lines().rfind(|line| line.trim_start().starts_with('[')).unwrap_or_default();
    let has_headers = line.contains("headers") || table.contains(".headers");
    let has_password = line.split_once("://").is_some_and(|(_, rest)| rest.contains('@'));
    let has_key = line.split(['"', '\'', ' ']).any(|word| word.starts_with("sk-"));
    match line.find(['=', ':']) {
        Some(at) if has_password || has_key || has_headers || names_a_secret(line) => {
            format!("{} …", printable(&line[..=at]))
        }
        _ if line.chars().count() > MAX_QUOTE => {
            printable(&line.chars().take(MAX_QUOTE).chain(['…']).collect::<String>())
        }
        _ => printable(line),
    }
}

pub(super) fn names_a_secret(text: &str) -> bool {
    let text = text.to_lowercase().replace("tokens", "");
    ["key", "token", "secret", "password", "authorization"].iter().any(|word| text.contains(word))
}

/// Puts one of serde's messages in the words of a config file.
pub(super) fn reword(message: &str) -> String {
    for (prefix, noun) in [("unknown field `", "key"), ("unknown variant `", "value")] {
        let Some((word, expected)) = message.strip_prefix(prefix).and_then(|m| m.split_once('`'))
        else {
            continue;
        };
        let known: Vec<&str> = expected.split('`').skip(1).step_by(2).collect();
        let mut longer = known.iter().copied().filter(|name| name.starts_with(word));
        let only_longer = longer.next().filter(|_| longer.next().is_none());
        return match closest(word, known.iter().copied()).or(only_longer) {
            Some(meant) => format!("unknown {noun} `{word}`; did you mean `{meant}`?"),
            None => format!("unknown {noun} `{word}`; use one of {}", known.join(", ")),
        };
    }
    let words = [
        ("missing field", "missing key"),
        ("invalid type:", "found"),
        ("invalid value:", "found"),
        ("a nonzero u32", "a whole number above 0"),
        ("a nonzero usize", "a whole number above 0"),
        ("expected u32", "expected a whole number from 0 to 4294967295"),
        ("expected u64", "expected a whole number from 0 up"),
        ("expected f64", "expected a number"),
        ("expected a sequence", "expected a list, as [\"a\", \"b\"]"),
        ("expected a map", "expected a table"),
        ("expected a duration", "expected a duration with its unit, as \"30s\" or \"2h\""),
    ];
    let message = message
        .split_once("expected struct ")
        .map_or_else(|| message.to_owned(), |(start, _)| format!("{start}expected a table"));
    words.iter().fold(message, |message, (from, to)| message.replace(from, to))
}
