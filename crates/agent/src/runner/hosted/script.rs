//! The `script` flavour of hosted agent.

use homing_runtime::RunError;

use super::Link;
use crate::runner::Work;

pub(super) async fn run(_work: Work<'_>, _link: Link) -> Result<(), RunError> {
    Err(RunError::pause("this build cannot run an agent of this kind"))
}
