//! What is wrong with a call of a configured tool, or with what the tool printed.

use crate::process::Output;
use crate::text::{self, MAX_RESULT};

#[derive(Debug, thiserror::Error)]
pub(super) enum CommandError {
    #[error("{0}")]
    Schema(Box<jsonschema::ValidationError<'static>>),
    #[error("invalid arguments: {}", .0.join(";").trim())]
    Arguments(Vec<String>),
    #[error("{0} may not begin with `-`, as it would be an option")]
    WouldBeOption(String),
    #[error(
        "the tool was not run: in its script, {0}. For any other value, the user must make that a \
         word after the script, which reads it as \"$1\""
    )]
    Unfillable(homing_agent::fill::Refusal),
    #[error("{}", .output.describe(.tool))]
    Failed { tool: String, output: Output },
    #[error("{}", text::clip(&.output.describe(.tool), MAX_RESULT))]
    FailedInJson { tool: String, output: Output },
    /// The `error` of its reply.
    #[error("{0}")]
    Reported(String),
    #[error("{0} printed more than the limit of 1 MiB")]
    LongReply(String),
    #[error(
        "expected a JSON object with `output` or `error`, but {}",
        text::clip(&.output.describe(.tool), MAX_RESULT)
    )]
    NoReply { tool: String, output: Output },
}
