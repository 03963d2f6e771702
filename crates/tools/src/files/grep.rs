//! `grep`.

use std::io;
use std::ops::ControlFlow;
use std::path::Path;

use homing_agent::permissions::Permission;
use homing_agent::tool::{Access, CallResult};
use regex::bytes::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::abandon::UntilAbandoned;
use super::encoding::text_reader;
use super::read::next_line;
use super::search::{Hits, PatternError, bounded, matcher};
use super::walk::walk;
use super::{Guard, Reader, Root};
use crate::built_in::BuiltIn;
use crate::error::{Context, for_model};
use crate::shortage::if_readable;
use crate::text;

/// How much of one line is searched, and how much is shown.
const SEARCHED: usize = 4 << 20;
const SHOWN: usize = 400;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Grep {
    /// A regular expression, matched against each line
    pattern: String,
    /// The file or folder to search; the workspace by default
    #[serde(default)]
    path: String,
    /// Only files that match this, such as `*.rs`
    #[serde(default)]
    glob: String,
    /// Match letters of either case
    #[serde(default)]
    ignore_case: bool,
}

impl BuiltIn for Grep {
    const NAME: &str = "grep";
    const ACCESS: Access = Access::Read;
    const DESCRIPTION: &str =
        "Search text files, leaving out what git ignores. Gives path:line:text.";
}

impl Reader for Grep {
    fn read(self, guard: &Guard, abandoned: &CancellationToken) -> CallResult {
        let root = guard.root();
        let regex = self.regex().map_err(for_model)?;
        let start = root.locate(&self.path)?;
        let glob = if self.glob.is_empty() { "*" } else { &self.glob };
        let matches = matcher(root, &start, glob).map_err(for_model)?;
        let mut hits = Hits::default();
        let is_approved = guard.is_approved_for(&self.path).cannot("search", &start)?;
        let mut unapproved = 0;
        walk(guard, &start, Path::new(""), abandoned, &mut |file, by_name| {
            // A link's target is searched under its own name, if it may be at all.
            if !matches(file) || root.path().join(file).is_symlink() {
                return Ok(ControlFlow::Continue(()));
            }
            match by_name.max(guard.judge_other_names(file)?) {
                Permission::Allow => {}
                Permission::Ask if is_approved => {}
                Permission::Ask => {
                    unapproved += 1;
                    return Ok(ControlFlow::Continue(()));
                }
                Permission::Deny => return Ok(ControlFlow::Continue(())),
            }
            let searched = if_readable(search_file(root, file, &regex, abandoned, &mut hits))?;
            Ok(searched.unwrap_or(ControlFlow::Continue(())))
        })?;
        let hits = hits.finish();
        if unapproved == 0 {
            return Ok(hits);
        }
        Ok(format!(
            "{}\n[files that need approval were not searched ({unapproved}); to ask, give one as `path`]",
            hits.trim_end()
        ))
    }
}

impl Grep {
    fn regex(&self) -> Result<Regex, PatternError> {
        Ok(RegexBuilder::new(bounded(&self.pattern)?).case_insensitive(self.ignore_case).build()?)
    }
}

fn search_file(
    root: &Root,
    path: &Path,
    regex: &Regex,
    abandoned: &CancellationToken,
    hits: &mut Hits,
) -> io::Result<ControlFlow<()>> {
    let file = UntilAbandoned { inner: root.file(path)?, abandoned };
    let Some(mut reader) = text_reader(file)? else {
        return Ok(ControlFlow::Continue(()));
    };
    let mut line = Vec::new();
    let mut number = 0_u64;
    while next_line(&mut reader, &mut line, SEARCHED)? {
        number += 1;
        let Some(found) = regex.find(&line) else { continue };
        let from = if found.end() > SHOWN { found.start().saturating_sub(SHOWN / 4) } else { 0 };
        let shown = text::lossy(&line[from..line.len().min(from + SHOWN + 4)]);
        let lead = if from > 0 { "…" } else { "" };
        let hit = format!("{}:{number}:{lead}{}", path.display(), text::clip(&shown, SHOWN));
        if hits.add(&hit).is_break() {
            return Ok(ControlFlow::Break(()));
        }
    }
    Ok(ControlFlow::Continue(()))
}
