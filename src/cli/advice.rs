//! The next step after an error or a pause, as a command to type.

use homing::{SessionId, Snapshot};
use homing_runtime::HigherCap;
use homing_workspace::{Error, ListError};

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
        Error::NoSession(_) => format!("{error}; `{}` lists the sessions", command("ls")),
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

/// The command that goes on with a session. If its tree has spent a budget, it raises that.
pub(crate) fn resume_command(global: &Global, tree: &Snapshot, session: &SessionId) -> String {
    let raise = match HigherCap::for_tree(tree) {
        Some(HigherCap::Tokens(tokens)) => format!(" --max-tokens {tokens}"),
        Some(HigherCap::Dollars(usd)) => format!(" --max-cost {usd:.2}"),
        None => String::new(),
    };
    global.advising_on(tree).command_line(&format!("resume {session}{raise}"))
}
