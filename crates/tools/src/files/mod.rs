//! The tools that read, search and change files.

mod abandon;
mod edit;
mod encoding;
mod error;
mod glob;
mod grep;
mod guard;
mod read;
mod replace;
mod root;
mod search;
mod stand_ins;
mod walk;
mod write;

use homing_agent::tool::{CallResult, ToolError};
use memchr::{memchr_iter, memmem};
use tokio_util::sync::CancellationToken;

pub(crate) use self::edit::EditFile;
pub(crate) use self::encoding::TextFile;
use self::error::MAX_FILE;
pub use self::error::PathError;
pub(crate) use self::glob::Glob;
pub(crate) use self::grep::Grep;
pub(crate) use self::guard::Guard;
pub(crate) use self::read::ReadFile;
pub(crate) use self::replace::Losses;
pub(crate) use self::root::{Content, Root, resolve};
pub(crate) use self::write::WriteFile;
use crate::built_in::BuiltIn;
use crate::error::for_model;

/// A tool that searches.
pub(crate) trait Reader: BuiltIn {
    /// It blocks, and gives up once `abandoned` is cancelled.
    fn read(self, guard: &Guard, abandoned: &CancellationToken) -> CallResult;
}

/// A tool that gives one file new bytes.
pub(crate) trait Change: BuiltIn {
    /// Whether it replaces the whole file, and not just text that it names.
    const OVERWRITES: bool;

    fn path(&self) -> &str;

    /// The new bytes, and what to tell the model.
    fn apply(&self, before: Option<&[u8]>) -> Result<(Vec<u8>, String), ToolError>;
}

#[derive(Debug, thiserror::Error)]
#[error("the file would be larger than {} MiB", MAX_FILE >> 20)]
struct TooLarge;

fn check_size(size: usize) -> Result<(), ToolError> {
    if size > MAX_FILE { Err(for_model(TooLarge)) } else { Ok(()) }
}

fn mostly_crlf(bytes: &[u8]) -> bool {
    memmem::find_iter(bytes, b"\r\n").count() * 2 > memchr_iter(b'\n', bytes).count()
}
