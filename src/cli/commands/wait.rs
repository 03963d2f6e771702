//! `homing wait`

use std::time::Duration;

use clap::Args;
use homing::{SessionId, Snapshot};
use homing_workspace::until_settled;

use crate::cli::terminal::note;
use crate::cli::terminal::report::{note_next_step, report};
use crate::cli::{Exit, Explain, Failure, Global};

/// How long it waits before it says why the tree may not go on.
const GRACE: Duration = Duration::from_secs(1);

#[derive(Args)]
pub(super) struct Wait {
    /// The session [default: every unfinished tree of this workspace]
    session: Option<String>,
    /// For an asyncRewake hook of Claude Code: exit 2 with the news on stderr once a job has ended
    /// or needs a person, or 0 at once if there is none to wait for
    #[arg(long, conflicts_with = "session")]
    hook: bool,
}

impl Wait {
    pub(super) async fn run(self, global: &Global) -> Result<(), Failure> {
        if self.hook {
            return wake(global).await;
        }
        let trees = match &self.session {
            Some(session) => vec![global.read(session).await?],
            None => {
                let trees = global.location().unfinished_trees().await.explain(global)?;
                trees.into_iter().map(with_root).collect()
            }
        };
        if trees.is_empty() {
            note("There is nothing to wait for in this workspace.");
        }
        let mut failures = Vec::new();
        for (tree, session) in trees {
            failures.extend(wait_for(global, tree, &session).await.err());
        }
        Failure::worst(failures)
    }
}

fn with_root(tree: Snapshot) -> (Snapshot, SessionId) {
    let root = tree.root().id;
    (tree, root)
}

async fn wait_for(global: &Global, mut tree: Snapshot, id: &SessionId) -> Result<(), Failure> {
    // A background process that has only just been started does not own the tree yet.
    match tokio::time::timeout(GRACE, until_settled(&mut tree, id)).await {
        Ok(settled) => settled.explain(global)?,
        Err(_) => {
            tree = global.read(id.as_str()).await?.0;
            note_next_step(global, &mut tree).await?;
            until_settled(&mut tree, id).await.explain(global)?;
        }
    }
    let outcome = tree.outcome(id).await?;
    report(global, &tree, id, outcome)
}

/// The editor shows its model stderr, and is woken by the exit code 2 alone. An output is another
/// agent's text, so it is left to the MCP tools, which mark it as that.
async fn wake(global: &Global) -> Result<(), Failure> {
    let news = global.location().next_news().await.explain(global);
    // A mistake that woke it would be met again after the turn, and so for ever.
    let news = news.map_err(|failure| Failure { exit: Exit::Failed, ..failure })?;
    for tree in &news {
        let root = tree.root();
        let state = match root.status.is_finished() {
            true => format!("has ended as {}", root.status),
            false => "needs a person".to_owned(),
        };
        note(format_args!("Homing's run `{}` {state}. Read it with check_run.", root.id));
    }
    if news.is_empty() { Ok(()) } else { Err(Failure::silent(Exit::Usage)) }
}
