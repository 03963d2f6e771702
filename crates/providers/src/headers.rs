//! Extra request headers, as the config or the environment writes them. No error repeats a value.

use std::fmt;

use homing_agent::variables;
use reqwest::header::HeaderName;
use serde::Deserialize;
use serde_json::Value;

/// These describe the request itself, which would break if they said anything else.
const RESERVED: &[&str] = &[
    "accept",
    "accept-encoding",
    "connection",
    "content-encoding",
    "content-length",
    "content-type",
    "host",
    "transfer-encoding",
];

/// These hold no secret, and what they do hold, such as a project's URL, turns up in honest text.
const PUBLIC: &[&str] =
    &["anthropic-beta", "anthropic-version", "http-referer", "user-agent", "x-title"];

#[derive(Debug, thiserror::Error)]
pub(crate) enum HeaderError {
    #[error("expected a table of strings, like {{ x-team = \"${{TEAM}}\" }}")]
    NotATable,
    #[error("each line must be written as Name: value")]
    NotALine,
    #[error("a header's name has only letters, digits and hyphens")]
    Name,
    #[error("the header {0} is set by Homing, and cannot be replaced")]
    Reserved(HeaderName),
    #[error("the header {0} is given twice; names are the same in any case")]
    Repeated(HeaderName),
}

/// The `headers` table. Its values may name variables.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct Headers(pub(crate) Vec<(HeaderName, String)>);

impl TryFrom<Value> for Headers {
    type Error = HeaderError;

    fn try_from(table: Value) -> Result<Self, HeaderError> {
        let mut headers = Vec::new();
        for (name, value) in table.as_object().ok_or(HeaderError::NotATable)? {
            let name = parse_name(name)?;
            if headers.iter().any(|(earlier, _)| *earlier == name) {
                return Err(HeaderError::Repeated(name));
            }
            headers.push((name, value.as_str().ok_or(HeaderError::NotATable)?.to_owned()));
        }
        Ok(Self(headers))
    }
}

impl Headers {
    pub(crate) fn variables(&self) -> impl Iterator<Item = String> {
        self.0.iter().flat_map(|(_, value)| variables::names(value))
    }
}

impl fmt::Debug for Headers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.iter().map(|(name, _)| name)).finish()
    }
}

/// Reads one `Name: value` from each line that is not blank.
pub(crate) fn parse_lines(
    text: &str,
) -> impl Iterator<Item = Result<(HeaderName, &str), HeaderError>> {
    text.lines().filter(|line| !line.trim().is_empty()).map(|line| {
        let (name, value) = line.split_once(':').ok_or(HeaderError::NotALine)?;
        Ok((parse_name(name)?, value.trim()))
    })
}

/// The first name that is written as `$NAME`, which is not expanded.
pub(crate) fn name_without_braces(text: &str) -> Option<&str> {
    let ends_name = |c: char| !c.is_ascii_alphanumeric() && c != '_';
    let mut names = text.split('$').skip(1).filter_map(|rest| rest.split(ends_name).next());
    names.find(|name| name.starts_with(|c: char| !c.is_ascii_digit()))
}

pub(crate) fn is_secret(name: &HeaderName) -> bool {
    !PUBLIC.contains(&name.as_str())
}

fn parse_name(text: &str) -> Result<HeaderName, HeaderError> {
    let name = HeaderName::try_from(text.trim()).map_err(|_| HeaderError::Name)?;
    if RESERVED.contains(&name.as_str()) {
        return Err(HeaderError::Reserved(name));
    }
    Ok(name)
}
