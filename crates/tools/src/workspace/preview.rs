//! What a call that waits for approval would do to a file.

use std::path::Path;

use homing_agent::tool::Caller;
use serde::Serialize;
use serde_json::Value;

use super::diff::file_patch;
use crate::Tools;
use crate::built_in::BuiltIn;
use crate::files::{Change, EditFile, WriteFile};

/// A call that gives only the new text does not say whether the file is there.
const WRITTEN_WHOLE: &str = "created, or replaced whole";

/// An edit, as a person reviews it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Preview {
    /// The file, as the call names it.
    pub path: String,
    /// What happens to it, in a few words.
    pub effect: &'static str,
    /// The hunks of a unified diff.
    pub hunks: String,
}

impl Preview {
    /// From the call alone, if it is an edit.
    pub fn of_call(tool: &str, arguments: &Value) -> Option<Self> {
        let text = |key: &str| arguments[key].as_str();
        if tool != WriteFile::NAME && tool != EditFile::NAME {
            return None;
        }
        // An outside agent's call brings its own diff, and perhaps several paths.
        if let Some(lines) = arguments["diff"].as_array() {
            let path = text("path").map_or_else(|| arguments["paths"].to_string(), str::to_owned);
            // With one path, the two lines that name it say nothing more.
            let lines = lines.iter().skip(if text("path").is_some() { 2 } else { 0 });
            let hunks = lines.filter_map(Value::as_str).collect::<Vec<_>>().join("\n");
            let effect = if !arguments["input"].is_null() {
                "changed, perhaps in more places than this"
            } else if has_no_old_text(&hunks) {
                WRITTEN_WHOLE
            } else {
                "changed"
            };
            return Some(Self { path, effect, hunks });
        }
        let path = text("path")?;
        if tool == WriteFile::NAME {
            let content = text("content")?.as_bytes();
            return Some(Self::new(path, WRITTEN_WHOLE, None, content));
        }
        let [old, new] = [text("old")?, text("new")?].map(|text| format!("{text}\n"));
        let effect = match arguments["replace_all"] == true {
            true => "edited wherever this is found",
            false => "edited",
        };
        Some(Self::new(path, effect, Some(old.as_bytes()), new.as_bytes()))
    }

    fn new(path: &str, effect: &'static str, before: Option<&[u8]>, after: &[u8]) -> Self {
        let patch = file_patch(Path::new("file"), before, after);
        let hunks = patch.splitn(3, '\n').nth(2).unwrap_or_default().to_owned();
        Self { path: path.to_owned(), effect, hunks }
    }
}

fn has_no_old_text(hunks: &str) -> bool {
    let mut headers = hunks.lines().filter(|line| line.starts_with("@@ ")).peekable();
    headers.peek().is_some() && headers.all(|header| header.starts_with("@@ -0,0 "))
}

impl Tools {
    /// From the call and the file as it is now, if it is an edit that could be made. It changes
    /// nothing, so it is safe while another process runs the caller.
    pub async fn preview(&self, caller: &Caller, tool: &str, arguments: &Value) -> Option<Preview> {
        match tool {
            WriteFile::NAME => self.preview_of::<WriteFile>(caller, arguments).await,
            EditFile::NAME => self.preview_of::<EditFile>(caller, arguments).await,
            _ => None,
        }
    }

    async fn preview_of<C: Change>(&self, caller: &Caller, arguments: &Value) -> Option<Preview> {
        let change = C::deserialize(arguments).ok()?;
        let root = match &caller.worktree {
            Some(session) => self.find_worktree(caller, session).await.ok()?.into(),
            None => self.0.root.clone(),
        };
        let before = root.content(&root.locate(change.path()).ok()?).ok()?.map(|it| it.bytes);
        let (after, _) = change.apply(before.as_deref()).ok()?;
        let effect = match (&before, C::OVERWRITES) {
            (None, _) => "created",
            (Some(_), true) => "replaced whole",
            (Some(_), false) => "edited",
        };
        Some(Preview::new(change.path(), effect, before.as_deref(), &after))
    }
}
