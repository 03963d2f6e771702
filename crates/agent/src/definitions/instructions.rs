//! A workspace's standing instructions for every agent.

use std::io;
use std::path::{Path, PathBuf};

use super::Warning;
use super::text::{read_start, with_plain_line_ends};
use crate::text::decode_lossy;

const MAX_BYTES: usize = 32 * 1024;

/// Text for the system prompt.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instructions {
    /// Where it is from.
    pub file: PathBuf,
    /// At most 32 KiB of it, then a note if there is more.
    pub text: String,
}

/// Reads the workspace's `AGENTS.md`, or its `CLAUDE.md` if that is missing or empty.
pub fn instructions(workspace: &Path) -> Result<Option<Instructions>, Warning> {
    for name in ["AGENTS.md", "CLAUDE.md"] {
        let file = workspace.join(name);
        match read(workspace, name) {
            Ok(text) if text.is_empty() => {}
            Ok(text) => return Ok(Some(Instructions { file, text })),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(Warning::skipped(&file, error)),
        }
    }
    Ok(None)
}

fn read(workspace: &Path, name: &str) -> io::Result<String> {
    let file = inside(workspace, &workspace.join(name))?;
    // Enough to fill the bound from UTF-16 with CRLF, so that a longer file is always seen to be.
    let bytes = read_start(&file, 5 * MAX_BYTES)?;
    let text = with_plain_line_ends(&decode_lossy(&bytes));
    if text.len() <= MAX_BYTES {
        return Ok(text.trim().to_owned());
    }
    let start = &text[..text.floor_char_boundary(MAX_BYTES)];
    Ok(format!("{start}\n\n[Cut here. Read {name} for the rest.]"))
}

/// Resolves a path whose text goes to a model, so that a stranger's link cannot send it a secret.
pub(super) fn inside(workspace: &Path, file: &Path) -> io::Result<PathBuf> {
    let file = file.canonicalize()?;
    if file.starts_with(workspace.canonicalize()?) {
        Ok(file)
    } else {
        Err(io::Error::other("it leads outside the workspace"))
    }
}
