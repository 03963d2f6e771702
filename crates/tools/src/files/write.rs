//! `write_file`.

use homing_agent::tool::{Access, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Change, check_size, mostly_crlf};
use crate::built_in::BuiltIn;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct WriteFile {
    /// Relative to the workspace
    path: String,
    /// The whole new content
    content: String,
}

impl BuiltIn for WriteFile {
    const NAME: &str = "write_file";
    const ACCESS: Access = Access::Write;
    const DESCRIPTION: &str = "Create a file, with its folders, or replace all of it.";
}

impl Change for WriteFile {
    fn path(&self) -> &str {
        &self.path
    }

    fn apply(&self, before: Option<&[u8]>) -> Result<(Vec<u8>, String), ToolError> {
        let content = match before.is_some_and(mostly_crlf) && !self.content.contains('\r') {
            true => self.content.replace('\n', "\r\n"),
            false => self.content.clone(),
        };
        check_size(content.len())?;
        let verb = if before.is_some() { "Replaced" } else { "Created" };
        let report = format!("{verb} {} ({} bytes).", self.path, content.len());
        Ok((content.into_bytes(), report))
    }
}
