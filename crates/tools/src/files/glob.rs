//! `glob`.

use std::ops::ControlFlow;
use std::path::PathBuf;

use homing_agent::tool::{Access, CallResult};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::search::{Hits, matcher};
use super::walk::walk;
use super::{Guard, Reader};
use crate::built_in::BuiltIn;
use crate::error::for_model;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Glob {
    /// Such as `src/**/*.rs`. Without a slash it matches names at any depth
    pattern: String,
    /// The folder to search; the workspace by default
    #[serde(default)]
    path: String,
    /// The last path of a list that was cut short, to go on from there
    #[serde(default)]
    after: PathBuf,
}

impl BuiltIn for Glob {
    const NAME: &str = "glob";
    const ACCESS: Access = Access::Read;
    const DESCRIPTION: &str = "List the files that match a pattern, leaving out what git ignores.";
}

impl Reader for Glob {
    fn read(self, guard: &Guard, abandoned: &CancellationToken) -> CallResult {
        let root = guard.root();
        let start = root.locate(&self.path)?;
        let matches = matcher(root, &start, &self.pattern).map_err(for_model)?;
        let mut hits = Hits::default();
        walk(guard, &start, &self.after, abandoned, &mut |file, _| match matches(file) {
            true => Ok(hits.add(&file.to_string_lossy())),
            false => Ok(ControlFlow::Continue(())),
        })?;
        Ok(hits.finish())
    }
}
