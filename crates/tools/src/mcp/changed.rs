//! Servers run outside the sandbox, so a worktree's copy must not start from a file that an agent wrote.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::McpError;
use super::config::ServerConfig;
use crate::env::expand_env;
use crate::error::{Error, Result, blocking};

/// Fails if the command or an argument is a file in the worktree that the main checkout does not
/// have with the same content. Scripts cannot be told from data, so every file counts.
pub(super) async fn refuse_changed_files(
    entry: &ServerConfig,
    worktree: &Path,
    main: &Path,
) -> Result<()> {
    let cwd = PathBuf::from(expand_env(entry.cwd.as_deref().unwrap_or_default())?);
    let words: Vec<String> = entry.command_line().map(expand_env).collect::<Result<_>>()?;
    let worktree = worktree.join(&cwd);
    let main = main.join(&cwd);
    blocking(move || {
        for word in words {
            let copy = worktree.join(&word);
            let original = main.join(&word);
            if copy != original
                && copy.is_file()
                && !same_content(&copy, &original).unwrap_or(false)
            {
                return Err(McpError::ChangedInWorktree(word).into());
            }
        }
        Ok(())
    })
    .await
}

fn same_content(copy: &Path, original: &Path) -> io::Result<bool> {
    let same_size = fs::metadata(copy)?.len() == fs::metadata(original)?.len();
    Ok(same_size && fs::read(copy)? == fs::read(original)?)
}

/// The changed file, if that is why a copy did not start.
pub(super) fn changed_file(error: &Error) -> Option<&str> {
    match error {
        Error::Mcp(McpError::ChangedInWorktree(file)) => Some(file),
        Error::Mcp(McpError::Unavailable { cause, .. }) => changed_file(cause),
        Error::Remembered(cause) => changed_file(cause),
        _ => None,
    }
}
