//! Showing and undoing what agents have changed.

use std::collections::HashSet;

use homing_agent::definitions::{Definition, Kind};
use homing_agent::{caller_of, may_write};
use homing_runtime::{ErrorKind, ParkedCall, RequestView, SessionId, Snapshot};
use homing_tools::{Diff, Preview, Rewound, USED_WORKTREE};
use serde_json::Value;

use crate::merge::sessions_with_branches;
use crate::{Error, Result, Workspace, printable, subtree};

/// What a session and its descendants have changed.
#[derive(Debug)]
pub struct Changes {
    /// The edits and their patch.
    pub diff: Diff,
    /// The sessions that left their work on a branch, each with its branch.
    pub branches: Vec<(SessionId, Value)>,
    /// The patch of each descendant's branch. An item's earlier children are left out.
    pub patches: Vec<(SessionId, String)>,
}

impl Changes {
    /// The session's own patch, and then each descendant's under its name.
    pub fn whole_patch(&self, tree: &Snapshot) -> String {
        let mut whole = self.diff.patch.clone();
        for (session, patch) in &self.patches {
            let label = tree.session(session).ok().and_then(|session| session.label);
            let label = label.map(|label| format!(" ({})", printable(&label))).unwrap_or_default();
            whole += &format!("# {session}{label}\n{patch}");
        }
        whole
    }
}

impl Workspace {
    /// What a session of one of this workspace's trees has changed, with its descendants.
    pub async fn changes(&self, tree: &mut Snapshot, top: &SessionId) -> Result<Changes> {
        let mut diff = self.tools.diff(&tree.incarnation(), top).await?;
        diff.unrecorded.extend(programs_that_ran(tree, top));
        let mut branches = Vec::new();
        for session in subtree(tree, top) {
            let outcome = tree.outcome(&session.id).await?;
            if let Some(branch) = outcome.and_then(|mut outcome| outcome.details.remove("branch")) {
                branches.push((session.id, branch));
            }
        }
        let on_branch: HashSet<&str> = branches.iter().map(|(id, _)| id.as_str()).collect();
        diff.unrecorded.retain(|what| {
            !(what.ends_with(USED_WORKTREE)
                && what.split(' ').next().is_some_and(|id| on_branch.contains(id)))
        });
        Ok(Changes { diff, branches, patches: self.branch_patches(tree, top).await? })
    }

    async fn branch_patches(
        &self,
        tree: &mut Snapshot,
        top: &SessionId,
    ) -> Result<Vec<(SessionId, String)>> {
        let mut patches = Vec::new();
        for session in sessions_with_branches(tree, top).await?.into_iter().filter(|id| id != top) {
            let patch = self.tools.branch_patch(&tree.incarnation(), &session).await?;
            patches.extend(patch.filter(|patch| !patch.is_empty()).map(|patch| (session, patch)));
        }
        Ok(patches)
    }

    /// What a call that waits would do to a file, if it is an edit.
    pub fn preview<'a>(
        &'a self,
        tree: &Snapshot,
        call: &'a ParkedCall,
    ) -> impl Future<Output = Option<Preview>> + use<'a> {
        // Before the future, since one that held the snapshot could not move between threads.
        let assignment =
            tree.assignment(&call.session).ok().filter(|_| tree.scope() == self.scope());
        let caller = assignment.as_ref().and_then(caller_of);
        async move {
            let RequestView { tool, arguments, .. } = &call.request;
            let of_file = match caller {
                Some(caller) => self.tools.preview(&caller, tool, arguments).await,
                None => None,
            };
            of_file.or_else(|| Preview::of_call(tool, arguments))
        }
    }

    /// Undoes the edits that a session and its descendants made after a turn of their tree. It is
    /// refused while any session of the workspace may still write.
    pub async fn rewind(&self, tree: &Snapshot, top: &SessionId, turn: u64) -> Result<Rewound> {
        if turn > tree.turns() {
            return Err(Error::NoSuchTurn(tree.turns()));
        }
        if let Some(writer) = self.find_writer().await? {
            return Err(Error::MayStillWrite(writer));
        }
        // What a dead owner left running could write too.
        self.tools.recover().await;
        let mut rewound = self.tools.rewind(&tree.incarnation(), top, turn).await?;
        rewound.unrecorded.extend(programs_that_ran(tree, top));
        Ok(rewound)
    }

    /// An unfinished session that may write in the workspace, whether or not it is running.
    async fn find_writer(&self) -> Result<Option<SessionId>> {
        let observer = self.observer().await?;
        for root in observer.unfinished().await? {
            let tree = match observer.snapshot(&root).await {
                // A later release may be running it, and nothing can be known of it here.
                Err(error) if error.needs_upgrade() => return Err(error.into()),
                // Neither can run.
                Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Damaged) => {
                    continue;
                }
                tree => tree?,
            };
            if tree.scope() != self.scope() {
                continue;
            }
            for session in tree.sessions().filter(|session| !session.status.is_finished()) {
                if may_write(&tree.assignment(&session.id)?) {
                    return Ok(Some(session.id));
                }
            }
        }
        Ok(None)
    }
}

/// The agents that are programs themselves, whose writes no checkpoint follows.
fn programs_that_ran(tree: &Snapshot, top: &SessionId) -> Vec<String> {
    let sessions = subtree(tree, top).into_iter().filter(|session| session.runs > 0);
    let writers = sessions.filter_map(|it| tree.assignment(it.id).ok()).filter(may_write);
    let programs = writers.filter(|writer| {
        writer.agent().definition::<Definition>().is_ok_and(|agent| agent.kind != Kind::Model)
    });
    programs.map(|program| format!("{} is a program", program.session())).collect()
}
