//! What one run of a coding agent holds. Its methods are in the files beside this one.

use super::host::AcpHost;
use crate::runner::loop_state::Loop;

/// One run of such an agent. The built-in loop answers its calls of our tools, and judges its answer.
pub(super) struct Driver<'a> {
    pub(super) turns: Loop<'a>,
    pub(super) host: &'a AcpHost,
}
