//! `homing diff` and `rewind`.

use std::collections::HashMap;
use std::io::{self, IsTerminal};
use std::path::PathBuf;

use clap::Args;
use homing::{SessionId, Snapshot};
use homing_tools::EditedFile;
use homing_workspace::{Changes, Error, Overrides, Workspace, printable};
use serde_json::{Value, json};

use crate::cli::terminal::{format, note, print};
use crate::cli::{Explain, Failure, Global};

/// Lines in a list of remarks.
const SHOWN: usize = 10;

/// The session's tree, and that tree's workspace.
async fn open(global: &Global, session: &str) -> Result<(Workspace, Snapshot, SessionId), Failure> {
    let (tree, id) = global.read(session).await?;
    let workspace = global.for_session(id.as_str()).await?.load(Overrides::default())?;
    Ok((workspace, tree, id))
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
pub(super) struct Diff {
    /// The session, with its descendants
    session: String,
}

impl Diff {
    pub(super) async fn run(self, global: &Global) -> Result<(), Failure> {
        let (workspace, mut tree, id) = open(global, &self.session).await?;
        let changes = workspace.changes(&mut tree, &id).await.explain(global)?;
        let Changes { diff, branches, patches } = &changes;
        if global.json {
            let edit = |it: &EditedFile| json!({"turn": it.turn, "session": it.session, "path": it.path.to_string_lossy()});
            let patches: HashMap<_, _> = patches.iter().map(|(id, patch)| (id, patch)).collect();
            let branch = |(session, branch): &(SessionId, Value)| json!({"session": session, "branch": branch, "patch": patches.get(session)});
            return print(json!({
                "session": id,
                "patch": diff.patch,
                "edits": diff.edits.iter().map(edit).collect::<Vec<_>>(),
                "branches": branches.iter().map(branch).collect::<Vec<_>>(),
                "unrecorded": diff.unrecorded,
            }));
        }
        match changes.whole_patch(&tree).strip_suffix('\n') {
            Some(patch) if io::stdout().is_terminal() => print(format::patch(patch, false))?,
            Some(patch) => print(patch)?,
            None => {}
        }
        if !diff.edits.is_empty() || (diff.patch.is_empty() && branches.is_empty()) {
            show_turns(&diff.edits);
        }
        remark("Changes that these made are not shown:", &diff.unrecorded);
        Ok(())
    }
}

#[derive(Args)]
pub(super) struct Rewind {
    /// The session, with its descendants
    session: String,
    /// Keep the edits up to this turn and undo the later ones; 0 undoes all. Without it, the turns are listed
    #[arg(long, value_name = "TURN")]
    to: Option<u64>,
}

impl Rewind {
    pub(super) async fn run(self, global: &Global) -> Result<(), Failure> {
        let (workspace, mut tree, id) = open(global, &self.session).await?;
        let Some(to) = self.to.filter(|to| *to <= tree.turns()) else {
            show_turns(&workspace.changes(&mut tree, &id).await.explain(global)?.diff.edits);
            return Err(Error::NoSuchTurn(tree.turns())).explain(global);
        };
        let rewound = workspace.rewind(&tree, &id, to).await.explain(global)?;
        let restored = names(&rewound.restored);
        let removed = names(&rewound.removed);
        let unrecorded = rewound.unrecorded;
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

fn names(paths: &[PathBuf]) -> Vec<String> {
    paths.iter().map(|path| path.display().to_string()).collect()
}
