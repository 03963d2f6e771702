//! What a person sees and types: the screen, the live tree, prompts and formatting.

pub(crate) mod ask;
pub(crate) mod format;
pub(crate) mod inventory;
pub(crate) mod live;
pub(crate) mod logs;
pub(crate) mod merging;
mod output;
pub(crate) mod progress;
pub(crate) mod report;
pub(crate) mod results;
pub(crate) mod screen;
pub(crate) mod stdin;
pub(crate) mod transcript;

pub(crate) use self::output::{note, print, print_part, print_while_read, warn};
