//! `homing diff` and `rewind`.

use std::io::{self, IsTerminal};

use clap::Args;
use homing::{ErrorKind, Observer, SessionId, Snapshot};
use homing_agent::definitions::{Definition, Kind};
use homing_agent::may_write;
use homing_tools::EditedFile;
use serde_json::{Value, json};

use crate::cli::app::Parts;
use crate::cli::{Failure, Global, format, live, note, print};
use homing_workspace::printable;

/// Lines in a list of remarks.
const SHOWN: usize = 10;

/// The session's tree, and the tools of that tree's workspace.
async fn open(global: &Global, session: &str) -> Result<(Parts, Snapshot, SessionId), Failure> {
    let parts = Parts::load(&global.for_session(session).await?, &[])?;
    let (tree, id) = global.read(session).await?;
    Ok((parts, tree, id))
}

/// Adds the agents that are programs themselves, whose writes no checkpoint follows either.
fn unrecorded(tree: &Snapshot, top: &SessionId, mut calls: Vec<String>) -> Vec<String> {
    let sessions = live::within(tree, top).into_iter().filter(|session| session.runs > 0);
    let writers = sessions.filter_map(|it| tree.assignment(it.id).ok()).filter(may_write);
    let programs = writers.filter(|writer| {
        writer.agent().definition::<Definition>().is_ok_and(|agent| agent.kind != Kind::Model)
    });
    calls.extend(programs.map(|program| format!("{} is a program", program.session())));
    calls
}

fn remark(title: &str, lines: &[String]) {
    if !lines.is_empty() {
        let more = lines.len().checked_sub(SHOWN + 1).map(|more| format!("and {} more", more + 1));
        let lines = lines.iter().take(SHOWN).map(|line| printable(line)).chain(more);
        note(format_args!("{title}\n  {}", lines.collect::<Vec<_>>().join("\n  ")));
    }
}

fn show_turns(edits: &[EditedFile]) {
    let row = |edit: &EditedFile| {
        let path = printable(&edit.path.to_string_lossy());
        vec![edit.turn.to_string(), edit.session.to_string(), path]
    };
    let header = ["TURN", "SESSION", "FILE"].map(String::from).to_vec();
    let rows: Vec<_> = [header].into_iter().chain(edits.iter().map(row)).collect();
    note(if edits.is_empty() {
        "No edit is on record.".into()
    } else {
        format::table(&rows).join("\n")
    });
}

#[derive(Args)]
pub(crate) struct Diff {
    /// The session, with its descendants
    session: String,
}

impl Diff {
    pub(crate) async fn run(self, global: &Global) -> Result<(), Failure> {
        let (parts, mut tree, id) = open(global, &self.session).await?;
        let diff = parts.tools.diff(&tree.incarnation(), &id).await.map_err(Failure::failed)?;
        let unrecorded = unrecorded(&tree, &id, diff.unrecorded);
        let mut branches = Vec::new();
        for session in live::within(&tree, &id) {
            let branch =
                tree.outcome(&session.id).await?.and_then(|mut it| it.details.remove("branch"));
            branches.extend(branch.map(|branch| (session.id, branch)));
        }
        if global.json {
            let edit = |it: &EditedFile| json!({"turn": it.turn, "session": it.session, "path": it.path.to_string_lossy()});
            let branch = |(session, branch): &(SessionId, Value)| json!({"session": session, "branch": branch});
            return print(json!({
                "session": id,
                "patch": diff.patch,
                "edits": diff.edits.iter().map(edit).collect::<Vec<_>>(),
                "branches": branches.iter().map(branch).collect::<Vec<_>>(),
                "unrecorded": unrecorded,
            }));
        }
        match diff.patch.strip_suffix('\n') {
            Some(patch) if io::stdout().is_terminal() => print(format::block(patch))?,
            Some(patch) => print(patch)?,
            None => {}
        }
        if !diff.edits.is_empty() || (diff.patch.is_empty() && branches.is_empty()) {
            show_turns(&diff.edits);
        }
        let others = branches.iter().filter(|(session, _)| *session != id);
        let commands = others.map(|(session, _)| global.command_line(&format!("diff {session}")));
        remark("These show the work on branches:", &commands.collect::<Vec<_>>());
        remark("Changes that these made are not shown:", &unrecorded);
        Ok(())
    }
}

#[derive(Args)]
pub(crate) struct Rewind {
    /// The session, with its descendants
    session: String,
    /// Keep the edits up to this turn and undo the later ones; 0 undoes all. Without it, the turns are listed
    #[arg(long, value_name = "TURN")]
    to: Option<u64>,
}

impl Rewind {
    pub(crate) async fn run(self, global: &Global) -> Result<(), Failure> {
        let (parts, tree, id) = open(global, &self.session).await?;
        let (tools, incarnation) = (&parts.tools, tree.incarnation());
        let Some(to) = self.to.filter(|to| *to <= tree.turns()) else {
            show_turns(&tools.diff(&incarnation, &id).await.map_err(Failure::failed)?.edits);
            let last = tree.turns();
            let message = format!("give --to the last turn to keep, from 0 (undo all) to {last}");
            return Err(Failure::usage(message));
        };
        if let Some(writer) = find_writer(&global.observer().await?, &parts.scope()).await? {
            let cancel = global.command_line(&format!("cancel {}", writer.root()));
            return Err(Failure::failed(format!(
                "nothing was rewound, because {writer} may still write here; let it finish, or stop it with `{cancel}`"
            )));
        }
        // What a dead owner left running could write too.
        tools.recover().await;
        let rewound = tools.rewind(&incarnation, &id, to).await.map_err(Failure::failed)?;
        let unrecorded = unrecorded(&tree, &id, rewound.unrecorded);
        let [restored, removed] = [rewound.restored, rewound.removed]
            .map(|paths| paths.iter().map(|it| it.display().to_string()).collect::<Vec<_>>());
        if global.json {
            return print(
                json!({"session": id, "restored": restored, "removed": removed, "unrecorded": unrecorded}),
            );
        }
        for (verb, paths) in [("restored", &restored), ("removed", &removed)] {
            paths.iter().try_for_each(|path| print(format_args!("{verb} {}", printable(path))))?;
        }
        if restored.is_empty() && removed.is_empty() {
            note(format_args!("There is no edit to undo after turn {to}."));
        }
        remark("Changes that these made are not undone:", &unrecorded);
        Ok(())
    }
}

/// An unfinished session that may write in the workspace, whether or not it is running.
async fn find_writer(observer: &Observer, scope: &str) -> homing::Result<Option<SessionId>> {
    for root in observer.unfinished().await? {
        let tree = match observer.snapshot(&root).await {
            // Neither can run.
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Damaged) => {
                continue;
            }
            tree => tree?,
        };
        let mut live =
            tree.sessions().filter(|it| tree.scope() == scope && !it.status.is_finished());
        if let Some(writer) = live.find(|it| tree.assignment(&it.id).is_ok_and(|it| may_write(&it)))
        {
            return Ok(Some(writer.id));
        }
    }
    Ok(None)
}
