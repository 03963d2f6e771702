//! Matching a tool by its names.

/// What a tool is called. A rule that matches any of its names applies to it.
#[derive(Clone, Copy, Debug)]
pub struct ToolNames<'a> {
    /// The name that a model calls it by.
    pub own: &'a str,
    /// What other programs call it.
    pub others: &'a [String],
}

impl<'a, S: AsRef<str> + ?Sized> From<&'a S> for ToolNames<'a> {
    fn from(name: &'a S) -> Self {
        Self { own: name.as_ref(), others: &[] }
    }
}

impl ToolNames<'_> {
    /// Whether the pattern matches one of the names.
    pub(crate) fn match_pattern(self, pattern: &str) -> bool {
        matches(pattern, self.own) || self.others.iter().any(|name| matches(pattern, name))
    }
}

pub(crate) fn any_matches<'a>(patterns: &[String], tool: impl Into<ToolNames<'a>>) -> bool {
    let tool = tool.into();
    patterns.iter().any(|pattern| tool.match_pattern(pattern))
}

/// Whether `text` is `pattern` with any text in place of each `*`.
pub(crate) fn matches(pattern: &str, text: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = tail.rsplit_once('*').unwrap_or(("", tail));
    let between = text.strip_prefix(head).and_then(|rest| rest.strip_suffix(last));
    between
        .and_then(|text| {
            middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1))
        })
        .is_some()
}

/// Whether some tool could have a name that this matches.
pub(crate) fn is_pattern(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-*".contains(c))
}
