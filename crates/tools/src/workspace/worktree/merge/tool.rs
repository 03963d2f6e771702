//! The tool with which a parent lands a child's branch.

use homing_agent::definitions::MERGE_TOOL;
use homing_agent::tool::{Access, CallResult, Caller, ToolError};
use homing_domain::slug;
use schemars::JsonSchema;
use serde::Deserialize;

use super::request::{Branch, Check};
use super::{Landing, Verdict};
use crate::Tools;
use crate::built_in::BuiltIn;
use crate::error::{Result, for_model};
use crate::workspace::git::Git;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct MergeChild {
    child: String,
    /// The commit's message, which says what was done
    message: String,
    /// A command that the merged work must pass
    verify: Option<String>,
}

impl BuiltIn for MergeChild {
    const NAME: &str = MERGE_TOOL;
    const ACCESS: Access = Access::Write;
    const DESCRIPTION: &str = "Land the branch of a finished child that had a worktree, as one \
        commit on your branch. A conflict or a failed check leaves your branch as it is.";
}

impl MergeChild {
    pub(crate) async fn run(self, tools: Tools, parent: Caller) -> CallResult {
        if self.message.trim().is_empty() || self.message.contains('\0') {
            return Err(ToolError::Model("`message` must say what was done".to_owned()));
        }
        let name = slug(self.child.rsplit('.').next().unwrap_or_default().trim());
        let session = format!("{}.{name}", parent.session).parse().map_err(for_model)?;
        let command = self.verify.filter(|command| !command.trim().is_empty());
        let check = command.map(|command| Check { command, timeout: Check::TIMEOUT });
        let branch = Branch { session, message: self.message };
        let verdict = land(&tools, &parent, &branch, check).await?;
        let cause = verdict.cause().unwrap_or_default();
        match verdict {
            Verdict::Merged(commit) => Ok(format!("It landed as {commit:.12}.")),
            Verdict::MergedBefore => Ok("It had landed already.".to_owned()),
            Verdict::Empty => Ok("It has nothing to add.".to_owned()),
            _ if verdict.can_be_resolved() => Err(ToolError::Model(format!(
                "It was not merged: {cause}\nIts branch now has your latest commit, with any \
                 conflicts marked in the files. Send {name} a message to put that right, wait \
                 for it, and merge again."
            ))),
            _ => Err(ToolError::Model(format!("It was not merged: {cause}"))),
        }
    }
}

/// Lands a child's branch where its parent works, or readies it for a follow-up.
async fn land(
    tools: &Tools,
    parent: &Caller,
    branch: &Branch,
    check: Option<Check>,
) -> Result<Verdict> {
    let git = Git::outside(tools, &parent.incarnation);
    let mut landing = Landing::begin(git, parent.worktree.as_ref(), check, false).await?;
    let verdict = async {
        landing.prepare(std::slice::from_ref(branch)).await?;
        let verdict = landing.land(branch).await?;
        if verdict.can_be_resolved() && landing.bring_up_to_date(&branch.session).await?.is_none() {
            return Ok(Verdict::HasWorktree);
        }
        Ok(verdict)
    };
    let verdict = verdict.await;
    landing.finish().await?;
    verdict
}
