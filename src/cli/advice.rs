//! The next step after an error or a pause, as a command to type.

use std::time::Duration;

use homing::{SessionId, SessionView, Snapshot, Status};
use homing_runtime::HigherCap;
use homing_workspace::{Error, ListError, is_list, where_to_continue};

use super::{Failure, Global};

/// Turns a workspace's error into a failure. There is no `From` for it, so none goes without advice.
pub(crate) trait Explain<T> {
    fn explain(self, global: &Global) -> Result<T, Failure>;
}

impl<T, E: Into<Error>> Explain<T> for Result<T, E> {
    fn explain(self, global: &Global) -> Result<T, Failure> {
        self.map_err(|error| {
            let error = error.into();
            Failure::new(error.fixed_by(), message(global, &error))
        })
    }
}

fn message(global: &Global, error: &Error) -> String {
    let command = |words: &str| global.command_line(words);
    match error {
        Error::Allow(_) => format!("--allow: {error}"),
        Error::NoSession(_) | Error::NoMatch(_) => format!(
            "{error}; `{}` lists the sessions{}",
            command("ls"),
            other_workspace(global).map(|it| format!(". {it}")).unwrap_or_default()
        ),
        Error::List(ListError::Empty) => {
            format!("{error} on stdin; pipe in one on each line, as in `ls | homing each ...`")
        }
        Error::List(ListError::Nul) => {
            format!("{error}; give one item on each line, without -print0 or -z")
        }
        Error::InterruptedList(root) => format!(
            "{error}; carry on there with `--id {root}`, or stop it with `{}`, or give a new --id",
            command(&format!("cancel {root}")),
        ),
        Error::OtherWork(_) => format!(
            "{error}\nTo carry on with it, give the same task or command, --agent, --model, --worktree, --repeatable and --verify."
        ),
        Error::SupervisorReplaced { old, .. } => format!(
            "{error}; talk to that with `{}`, or read the old one with `{}`",
            command("chat"),
            command(&format!("show {old}")),
        ),
        Error::SupervisorBusy(id) => format!(
            "{error}; see it through with `{}`, or stop it with `{}`",
            command("chat"),
            command(&format!("cancel {id}")),
        ),
        Error::SupervisorDiffers(_) => {
            format!("{error}; leave the flag out, or give it to `{}`", command("chat --new"))
        }
        Error::NoItem(id) => {
            format!(
                "{error}; give it more to do with `{}`",
                command(&format!("send {id} TEXT --wait"))
            )
        }
        Error::ItemUnfinished(id) => {
            format!(
                "{error}; let it finish, or stop it with `{}`",
                command(&format!("cancel {id}"))
            )
        }
        Error::NoSuchTurn(last) => {
            format!("give --to the last turn to keep, from 0 (undo all) to {last}")
        }
        Error::MayStillWrite(writer) => format!(
            "{error}; let it finish, or stop it with `{}`",
            command(&format!("cancel {}", writer.root())),
        ),
        _ => error.to_string(),
    }
}

/// For a user who has moved into a subfolder, and so sees none of their sessions.
pub(crate) fn other_workspace(global: &Global) -> Option<String> {
    let workspace = global.location().enclosing_workspace()?;
    let ls = Global { workspace, ..global.clone() }.command_line("ls");
    Some(format!("Each folder has its own, and `{ls}` lists those of one above this."))
}

/// The command that goes on with a session. If its tree has spent a budget, it raises that.
pub(crate) fn resume_command(global: &Global, tree: &Snapshot, session: &SessionId) -> String {
    let raise =
        HigherCap::for_tree(tree).map(|cap| format!(" {}", cap.flags())).unwrap_or_default();
    global.advising_on(tree).command_line(&format!("resume {session}{raise}"))
}

/// A sentence to append, if any branch waits to be merged.
pub(crate) fn how_to_merge(global: &Global, id: &SessionId, unmerged: usize) -> String {
    match unmerged {
        0 => String::new(),
        _ => format!(" Land the work with `{}`.", global.command_line(&format!("merge {id}"))),
    }
}

/// How to go on with a session that has failed, was cancelled or has timed out.
pub(crate) fn after_ending(global: &Global, tree: &Snapshot, id: &SessionId) -> Option<String> {
    let global = global.advising_on(tree);
    let top = where_to_continue(tree, id)?;
    let command = |words: String| global.command_line(&words);
    if top.status == Status::Failed {
        let retry = command(format!("resume {} --retry-failed", top.id));
        return Some(format!("Try again with `{retry}`."));
    }
    let longer = longer_timeout(tree, &top).map(humantime::format_duration);
    if top.parent.is_none() && is_list(tree) {
        let flag = longer.map(|time| format!(", with `--timeout {time}`")).unwrap_or_default();
        return Some(format!("To go on, give the same `each` command again{flag}."));
    }
    let send = command(format!("send {} continue --wait", top.id));
    Some(match longer {
        Some(time) => {
            let store = command(format!("resume {} --timeout {time}", top.id));
            format!("Give it longer with `{store}`, then continue it with `{send}`.")
        }
        None => format!("Continue it with a message, as in `{send}`."),
    })
}

/// For a root that the tree's timeout has ended, and would end again: twice that, in one unit.
pub(crate) fn longer_timeout(tree: &Snapshot, session: &SessionView) -> Option<Duration> {
    if session.status != Status::TimedOut || session.parent.is_some() {
        return None;
    }
    let took = session.changed.since(session.assigned);
    let timeout = tree.limits().timeout.unwrap_or(took);
    // One that is longer than the assignment took has been raised since.
    let is_raised = timeout > took;
    // No flag lifts the agent's own.
    let of_agent = tree.assignment(&session.id).ok()?.agent().timeout();
    if is_raised || of_agent.is_some_and(|of_agent| of_agent <= timeout) {
        return None;
    }
    let twice = timeout.as_secs().saturating_mul(2).max(1);
    let unit = [60, 3600].into_iter().find(|unit| twice <= unit * 24).unwrap_or(86_400);
    Some(Duration::from_secs(twice.div_ceil(unit).saturating_mul(unit)))
}
