//! `write_file`.

use homing_agent::tool::{Access, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Change, TextFile, check_size, mostly_crlf, stand_ins};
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
    const OVERWRITES: bool = true;

    fn path(&self) -> &str {
        &self.path
    }

    fn apply(&self, before: Option<&[u8]>) -> Result<(Vec<u8>, String), ToolError> {
        let file = before.and_then(TextFile::decode);
        let after = match &file {
            Some(file) => self.in_style_of(file)?,
            None => self.content.clone().into_bytes(),
        };
        check_size(after.len())?;
        let verb = if before.is_some() { "Replaced" } else { "Created" };
        let mut report = format!("{verb} {} ({} bytes).", self.path, after.len());
        match file {
            Some(file) if file.is_malformed && !file.is_utf16() => {
                report.push_str(" It was not UTF-8 before, and now is.");
            }
            None if let Some(warning) = stand_ins::warning(&after) => {
                report.extend([" ", &warning]);
            }
            _ => {}
        }
        Ok((after, report))
    }
}

impl WriteFile {
    /// The content with the encoding, mark and line ends of the file that it replaces.
    fn in_style_of(&self, file: &TextFile<'_>) -> Result<Vec<u8>, ToolError> {
        let mut content = self.content.as_str();
        stand_ins::check(&self.path, file, &file.text, content.as_bytes())?;
        if file.has_mark() {
            content = content.strip_prefix('\u{feff}').unwrap_or(content);
        }
        if mostly_crlf(&file.text) && !content.contains('\r') {
            return Ok(file.encode(content.replace('\n', "\r\n").as_bytes()));
        }
        Ok(file.encode(content.as_bytes()))
    }
}
