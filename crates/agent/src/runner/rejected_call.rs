//! Tool calls that the provider itself rejects, so that no reply arrives.

use homing_runtime::RunError;

use super::conclude::Conclusion;
use super::item::RetryReason;
use super::loop_state::Loop;
use super::retries;

/// How many rejections in a row are handed back.
const MAX_RETRIES: u32 = 3;

impl Loop<'_> {
    /// Tells the model why its call was rejected, or fails the session if that has not helped.
    pub(super) async fn hand_back_rejected_call(&mut self, reason: &str) -> Result<(), RunError> {
        let history = self.work.run.history();
        // Only since the last reply: a long task may meet many, and get past each.
        let last_reply = history.iter().rposition(|item| item.blocks().is_some()).unwrap_or(0);
        if retries::count(&history[last_reply..], RetryReason::RejectedCall) >= MAX_RETRIES {
            return Err(RunError::fail(format!(
                "the model kept writing tool calls that are not valid; try another model: {reason}"
            )));
        }
        let why = format!(
            "Your last reply was discarded, and nothing in it was run: {reason}. Try again. Call \
             only the tools that you were given, with JSON arguments that fit their schemas."
        );
        let mut step = self.work.run.record();
        Conclusion::Again(RetryReason::RejectedCall, why).record(&mut step, None);
        step.commit().await?;
        Ok(())
    }
}
