//! What `glob` and `grep` share.

use std::ops::ControlFlow;
use std::path::Path;

use globset::{GlobBuilder, GlobSet};

use super::Root;
use crate::text::MAX_RESULT;

const MAX_HITS: usize = 1000;
const MAX_PATTERN: usize = 4096;

#[derive(Debug, thiserror::Error)]
pub(super) enum PatternError {
    #[error("a pattern may have at most {MAX_PATTERN} bytes")]
    TooLong,
    #[error("{0} is outside the workspace: use a relative pattern")]
    Outside(String),
    #[error("invalid pattern: {0}")]
    Glob(#[from] globset::Error),
    #[error("invalid pattern: {0}")]
    Regex(#[from] regex::Error),
}

#[derive(Default)]
pub(super) struct Hits {
    text: String,
    count: usize,
}

impl Hits {
    pub(super) fn add(&mut self, hit: &str) -> ControlFlow<()> {
        if self.count == MAX_HITS || self.text.len() + hit.len() > MAX_RESULT {
            self.text.push_str("[there are more: narrow the pattern or the path]");
            return ControlFlow::Break(());
        }
        self.count += 1;
        self.text.extend([hit, "\n"]);
        ControlFlow::Continue(())
    }

    pub(super) fn finish(self) -> String {
        if self.text.is_empty() { "[no matches]".to_owned() } else { self.text }
    }
}

pub(super) fn bounded(pattern: &str) -> Result<&str, PatternError> {
    if pattern.len() > MAX_PATTERN {
        return Err(PatternError::TooLong);
    }
    Ok(pattern)
}

/// Matches paths relative to the workspace or to `start`, since models write both.
pub(super) fn matcher<'a>(
    root: &Root,
    start: &'a Path,
    pattern: &str,
) -> Result<impl Fn(&Path) -> bool + use<'a>, PatternError> {
    let inside = format!("{}/", root.path().display());
    let pattern = bounded(pattern)?;
    let pattern = match pattern.strip_prefix(&inside).or(pattern.strip_prefix("./")) {
        Some(anchored) => anchored.to_owned(),
        None if pattern.contains('/') => pattern.to_owned(),
        None => format!("**/{pattern}"),
    };
    if pattern.starts_with('/') || pattern.starts_with("../") {
        return Err(PatternError::Outside(pattern));
    }
    let glob = GlobBuilder::new(&pattern).literal_separator(true).build()?;
    let set = GlobSet::builder().add(glob).build()?;
    Ok(move |path: &Path| {
        set.is_match(path) || path.strip_prefix(start).is_ok_and(|rest| set.is_match(rest))
    })
}
