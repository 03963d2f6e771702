//! Which version of the stored format each event and command needs.
//!
//! The matches here name every kind, so that a new one cannot be added without a version.

use serde::Serialize;

use crate::{Command, Event, Op};

/// The format that every release reads.
pub const FIRST_FORMAT: u32 = 1;

/// The latest format that this release reads and writes.
pub const LATEST_FORMAT: u32 = 2;

/// The format that a stored line declares by starting with `{"format":N`, or else the first.
///
/// Every release keeps to this, so that a store can tell without knowing what the line means.
pub fn declared_format(line: &[u8]) -> u32 {
    let Some(rest) = line.strip_prefix(br#"{"format":"#) else { return FIRST_FORMAT };
    let digits = rest.iter().take_while(|byte| byte.is_ascii_digit());
    let append =
        |number: u32, digit: &u8| number.saturating_mul(10).saturating_add(u32::from(digit - b'0'));
    digits.fold(0, append).max(FIRST_FORMAT)
}

impl Event {
    /// The lowest format that can hold it.
    pub fn format(&self) -> u32 {
        match self {
            Self::Format(version) => *version,
            Self::Defined(agent) => agent.format.unwrap_or(FIRST_FORMAT),
            Self::LimitsSet(_)
            | Self::TimerSet { .. }
            | Self::TimerCancelled { .. }
            | Self::Claimed { .. }
            | Self::Appended { progress: true, .. }
            | Self::WaitArmed { once: true, .. } => 2,
            Self::Created { .. }
            | Self::LabelSet { .. }
            | Self::Spawned { .. }
            | Self::Assigned { .. }
            | Self::CountsRestarted
            | Self::DeadlineSet { .. }
            | Self::Delivered { .. }
            | Self::Admitted { .. }
            | Self::Reserved { .. }
            | Self::RunStarted { .. }
            | Self::Closed { .. }
            | Self::RunEnded { .. }
            | Self::Replied { .. }
            | Self::Spent { .. }
            | Self::CallStarted { .. }
            | Self::Returned { .. }
            | Self::CallLost { .. }
            | Self::Requested { .. }
            | Self::Resolved { .. }
            | Self::Appended { .. }
            | Self::Compacted { .. }
            | Self::WaitArmed { .. }
            | Self::Asked { .. }
            | Self::WaitReleased { .. }
            | Self::Answered { .. }
            | Self::ReviewAsked { .. }
            | Self::Reviewed { .. }
            | Self::Slept { .. }
            | Self::Paused { .. }
            | Self::Opened { .. }
            | Self::DetailSet { .. }
            | Self::Stopping { .. }
            | Self::Cleaning { .. }
            | Self::Published { .. }
            | Self::Acknowledged { .. }
            | Self::CommandDone { .. } => FIRST_FORMAT,
        }
    }
}

impl Op {
    /// The lowest format that can hold it.
    pub fn format(&self) -> u32 {
        match self {
            Self::SetLimits(_) | Self::Claim { .. } | Self::RequireFormat(_) => 2,
            Self::Send(_)
            | Self::Cancel(_)
            | Self::Resume { .. }
            | Self::Decide { .. }
            | Self::Complete { .. }
            | Self::Label(..)
            | Self::Acknowledge(_) => FIRST_FORMAT,
        }
    }
}

/// A command as it is posted. The format comes first, where a store looks for it.
#[derive(Serialize)]
struct Posted<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    format: Option<u32>,
    #[serde(flatten)]
    command: &'a Command,
}

impl Command {
    /// The line to post, which declares its format unless that is the first.
    pub fn to_mail(&self) -> serde_json::Result<Vec<u8>> {
        let format = Some(self.op.format()).filter(|format| *format > FIRST_FORMAT);
        serde_json::to_vec(&Posted { format, command: self })
    }
}
