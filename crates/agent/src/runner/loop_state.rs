//! What the model loop holds during one run. The loop itself is in `turns.rs`.

use super::interrupt::Listener;
use super::offer::Offers;
use super::work::Work;
use crate::definitions::Permissions;
use crate::tool::Workbench;

/// A run of an agent that takes turns: a model, or a program in its place.
pub(super) struct Loop<'a> {
    pub(super) work: Work<'a>,
    pub(super) system: String,
    pub(super) offers: Offers,
    pub(super) grant: Permissions,
    pub(super) bench: Box<dyn Workbench>,
    /// Whether this run has recorded that the toolbox will have something to close.
    pub(super) is_toolbox_open: bool,
    pub(super) listener: Listener,
}
