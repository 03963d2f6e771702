//! What became of a list's items, or of any tree's sessions.

use std::collections::HashMap;
use std::time::Duration;

use homing_runtime::{Outcome, SessionId, SessionView, Snapshot, Status, Usage};
use homing_tools::{BranchState, Branches, NO_CHANGES};
use serde_json::{Value, json};

use crate::list::stored_items;
use crate::{Item, Result, Workspace, is_list, is_question, subtree};

/// The rows of a table. Each holds an output, so they are read one at a time.
#[derive(Debug)]
pub struct Results {
    /// Each row's name, and its session unless that was never started.
    entries: Vec<(String, Option<SessionView>)>,
    /// For an item, what all its children and their descendants have spent.
    usage: Vec<Usage>,
    branches: Option<Branches>,
}

/// What became of one item or session.
#[derive(Debug)]
pub struct Row {
    /// The item, or else the session's name.
    pub name: String,
    /// `None` if it was never started.
    pub session: Option<SessionView>,
    /// `None` while it is unfinished.
    pub outcome: Option<Outcome>,
    /// How long it took, without its time in the queue.
    pub time: Option<Duration>,
    /// What it has spent.
    pub usage: Usage,
    /// Where its branch stands, if it has one with changes and the repository is at hand.
    pub branch_state: Option<BranchState>,
}

impl Results {
    /// A list's items, or else a session's descendants. With none, the one row is the session.
    pub async fn of(tree: &mut Snapshot, top: &SessionId) -> Result<Self> {
        if is_list(tree) && top.depth() == 0 {
            let items = stored_items(tree).await?;
            return Ok(Self::of_items(tree, &items));
        }
        let mut sessions = subtree(tree, top);
        if sessions.len() > 1 {
            sessions.remove(0);
        }
        let usage = sessions.iter().map(|session| session.usage).collect();
        let entries = sessions.into_iter().map(|it| (name_under(top, &it), Some(it))).collect();
        Ok(Self { entries, usage, branches: None })
    }

    /// These items of a list.
    pub fn of_items(tree: &Snapshot, items: &[Item]) -> Self {
        let mut spent: HashMap<String, Usage> = HashMap::new();
        for session in tree.sessions() {
            if let Some(child) = session.id.as_str().split('.').nth(1) {
                *spent.entry(child.to_owned()).or_default() += session.usage;
            }
        }
        let mut results = Self { entries: Vec::new(), usage: Vec::new(), branches: None };
        for item in items {
            let mut children = item.children(tree);
            let mut usage = Usage::default();
            for child in &children {
                usage += spent.remove(child.id.name()).unwrap_or_default();
            }
            results.usage.push(usage);
            results.entries.push((item.text.clone(), children.pop()));
        }
        results
    }

    /// Has the rows say where their branches stand. A git that cannot work here hides no result.
    pub async fn in_workspace(self, workspace: &Workspace) -> Self {
        Self { branches: workspace.tools.branches().await.ok().flatten(), ..self }
    }

    /// The places of the rows.
    pub fn places(&self) -> std::ops::Range<usize> {
        0..self.entries.len()
    }

    /// Reads the row at one of [`Results::places`].
    pub async fn row(&self, tree: &mut Snapshot, place: usize) -> Result<Row> {
        let (name, session) = self.entries[place].clone();
        let usage = self.usage[place];
        let mut row = Row { name, session, outcome: None, time: None, usage, branch_state: None };
        let Some(session) = row.session.as_ref().filter(|it| it.status.is_finished()) else {
            return Ok(row);
        };
        row.outcome = tree.outcome(&session.id).await?;
        row.time = tree.started(&session.id)?.map(|start| session.changed.since(start));
        if let Some((branches, branch)) = self.branches.as_ref().zip(row.branch())
            && !row.changed_nothing()
        {
            let incarnation = tree.incarnation();
            let state = branches.state(&incarnation, &session.id, branch, row.detail("commit"));
            row.branch_state = Some(state.await?);
        }
        Ok(row)
    }
}

/// The name that was asked for, or else its path from `top`.
pub(crate) fn name_under(top: &SessionId, session: &SessionView) -> String {
    let path = session.id.as_str().get(top.as_str().len() + 1..);
    let label = session.label.as_deref().filter(|_| session.id.depth() <= top.depth() + 1);
    label.or(path).unwrap_or(top.as_str()).to_owned()
}

/// Why an unfinished session is not running. For one that has asked a person, that is its question.
pub(crate) fn waits_for(session: &SessionView) -> Option<String> {
    let asked = session.requests.iter().find(|request| is_question(request));
    let question = asked.and_then(|request| request.arguments["question"].as_str());
    question.map(|question| format!("it asks: {question}")).or_else(|| session.reason.clone())
}

impl Row {
    /// Work whose branch was deleted unmerged counts as failed.
    pub fn status(&self) -> Option<Status> {
        let status = self.session.as_ref()?.status;
        Some(if self.is_lost() { Status::Failed } else { status })
    }

    /// Whether it succeeded, and its branch was then deleted unmerged.
    pub fn is_lost(&self) -> bool {
        self.branch_state == Some(BranchState::Lost)
            && self.session.as_ref().is_some_and(|it| it.status == Status::Completed)
    }

    /// Its answer.
    pub fn output(&self) -> Option<&str> {
        self.outcome.as_ref()?.output.as_deref()
    }

    /// Why it has not succeeded, or what it waits for.
    pub fn error(&self) -> Option<String> {
        match (&self.outcome, &self.session) {
            _ if self.is_lost() => Some("its branch was deleted unmerged".to_owned()),
            (Some(outcome), _) => outcome.error(),
            (None, Some(session)) => waits_for(session),
            (None, None) => Some("it has not been started".to_owned()),
        }
    }

    /// A fact of its outcome, if that is a text.
    pub fn detail(&self, name: &str) -> Option<&str> {
        self.outcome.as_ref()?.details.get(name)?.as_str()
    }

    /// The branch that it left its work on.
    pub fn branch(&self) -> Option<&str> {
        self.detail("branch")
    }

    /// Whether it had a worktree, and left it as it was.
    pub fn changed_nothing(&self) -> bool {
        self.detail("diffstat") == Some(NO_CHANGES)
    }

    /// As `--json` and the web page have it.
    pub fn json(&self) -> Value {
        json!({
            "item": self.name,
            "session": self.session.as_ref().map(|session| &session.id),
            "status": self.status(),
            "output": self.output(),
            "error": self.error(),
            "elapsed_ms": self.time.map(|time| time.as_millis() as u64),
            "usage": self.usage,
            "branch": self.branch(),
            "branch_state": self.branch_state,
            "details": self.outcome.as_ref().map(|outcome| &outcome.details),
        })
    }
}
