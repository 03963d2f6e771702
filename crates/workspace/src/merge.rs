//! Landing the branches of a tree's successful sessions, and handing back those that do not fit.

use std::collections::HashSet;

use homing_agent::definitions::{Definition, Permission};
use homing_agent::permissions::judge_command;
use homing_agent::{Again, Recipe};
use homing_runtime::{ErrorKind, Session, SessionId, Snapshot, Status};
use homing_tools::{Branch, BranchState, Check, Landing, Verdict};
use serde::Serialize;

use crate::list::{hand_in_again, stored_items};
use crate::results::{name_under, waits_for};
use crate::{Error, Item, Result, Runtime, Workspace, is_list, printable, subtree};

const SUBJECT_CHARS: usize = 72;
const BODY_BYTES: usize = 2000;

/// How to merge.
#[derive(Clone, Debug, Default)]
pub struct MergeOptions {
    /// What each commit must pass.
    pub check: Option<Check>,
    /// Whether to leave the checkout and the branches as they are.
    pub dry_run: bool,
    /// How often a branch that does not fit may go back to its session.
    pub resolve: u32,
}

impl MergeOptions {
    /// The default for `resolve`, where it is asked for.
    pub const RETRIES: u32 = 2;
}

/// What became of one session's work.
#[derive(Clone, Debug, Serialize)]
pub struct Landed {
    /// The item, or else the session's name.
    pub item: String,
    /// The session.
    pub session: SessionId,
    /// `merged`, `merged_before`, `no_changes`, `conflict`, `failed_check` or `left_out`.
    pub result: &'static str,
    /// The commit that landed it, or would.
    pub commit: Option<String>,
    /// Why it was left out.
    pub error: Option<String>,
    /// How often it went back to its session.
    pub handed_back: u32,
    /// Whether its session could put it right.
    #[serde(skip)]
    pub can_be_resolved: bool,
}

/// The end of a merge.
#[derive(Clone, Debug, Serialize)]
pub struct Merge {
    /// The branch that got the work.
    pub branch: String,
    /// Whether it only said what would land, and changed nothing.
    pub dry_run: bool,
    /// Each session that has a branch, or would have had one.
    pub items: Vec<Landed>,
}

/// What a merge is doing.
#[derive(Clone, Copy, Debug)]
pub enum MergeProgress<'a> {
    /// It has this many sessions to see to.
    Began(usize),
    /// This one goes back to its session, for the reason in its `error`.
    HandingBack(&'a Landed),
    /// It has finished with this one.
    Done(&'a Landed),
}

/// A session with a worktree of its own.
struct Candidate {
    name: String,
    /// What it was started for, if it is a list's child.
    item: Option<Item>,
    session: SessionId,
}

/// One merge under way.
struct Merging<'a> {
    runtime: &'a Runtime,
    root: Session,
    tree: Snapshot,
    top: &'a SessionId,
    recipe: Option<Recipe>,
    options: &'a MergeOptions,
    landing: Landing<'a>,
    report: &'a mut (dyn FnMut(MergeProgress<'_>) + Send),
}

impl Workspace {
    /// Refuses a check that this workspace's agents could not run unasked. It is for a caller who
    /// may start agents, but has no shell of their own here.
    pub fn refuse_unless_allowed(&self, command: &str) -> Result<()> {
        match judge_command(&Definition::default(), &self.grant, command) {
            Permission::Allow => Ok(()),
            _ => Err(Error::CheckNotAllowed(printable(command))),
        }
    }
}

impl Runtime {
    /// Lands the work of a session and its descendants on the workspace's current branch, one
    /// commit for each. It can be repeated after a kill, and lands nothing twice.
    pub async fn merge(
        &self,
        top: &SessionId,
        options: &MergeOptions,
        report: &mut (dyn FnMut(MergeProgress<'_>) + Send),
    ) -> Result<Merge> {
        let root = self.homing.session(top.root())?;
        let mut tree = root.snapshot().await?;
        let incarnation = tree.incarnation();
        let root = root.in_incarnation(&incarnation)?;
        if candidates(&mut tree, top).await?.is_empty() && tree.root().status.is_finished() {
            return Err(Error::NoBranches(top.clone()));
        }
        let tools = &self.workspace.tools;
        let landing = tools.landing(&incarnation, options.check.clone(), options.dry_run).await?;
        let recipe = Recipe::of_root(&tree.task(root.id()).await?);
        let mut merging =
            Merging { runtime: self, root, tree, top, recipe, options, landing, report };
        let items = merging.land_all().await;
        let branch = merging.landing.target().to_owned();
        merging.landing.finish().await?;
        Ok(Merge { branch, dry_run: options.dry_run, items: items? })
    }
}

impl Merging<'_> {
    async fn land_all(&mut self) -> Result<Vec<Landed>> {
        // An earlier merge may have been killed while a branch was back with its session.
        if self.options.resolve > 0 {
            self.settle().await?;
        }
        let candidates = candidates(&mut self.tree, self.top).await?;
        let mut branches = Vec::new();
        for candidate in &candidates {
            if self.obstacle(&candidate.session).await?.is_none() {
                branches.push(self.branch_of(candidate).await?);
            }
        }
        self.landing.prepare(&branches).await?;
        (self.report)(MergeProgress::Began(candidates.len()));
        let mut all = Vec::new();
        for candidate in candidates {
            let landed = self.land(candidate).await?;
            (self.report)(MergeProgress::Done(&landed));
            all.push(landed);
        }
        Ok(all)
    }

    /// A branch goes back at once, and alone. Several that were put right on the same base would
    /// conflict with each other again.
    async fn land(&mut self, mut candidate: Candidate) -> Result<Landed> {
        let mut handed_back = 0;
        loop {
            if let Some(obstacle) = self.obstacle(&candidate.session).await? {
                return Ok(candidate.left_out(obstacle, handed_back));
            }
            let verdict = self.try_to_land(&candidate).await?;
            let landed = candidate.with_verdict(&verdict, handed_back);
            if !verdict.can_be_resolved() || handed_back >= self.options.resolve {
                return Ok(landed);
            }
            (self.report)(MergeProgress::HandingBack(&landed));
            match self.hand_back(&candidate, &verdict).await {
                Err(Error::Runtime(error)) if is_refusal(&error) => {
                    let cause = format!("it could not be handed back: {error}");
                    return Ok(candidate.left_out(cause, handed_back));
                }
                Ok(false) => return Ok(candidate.with_verdict(&Verdict::HasWorktree, handed_back)),
                Ok(true) => {}
                Err(error) => return Err(error),
            }
            handed_back += 1;
            self.settle().await?;
            if let Some(latest) = candidate.item.as_ref().and_then(|item| item.child(&self.tree)) {
                candidate.session = latest.id;
            }
        }
    }

    async fn try_to_land(&mut self, candidate: &Candidate) -> Result<Verdict> {
        let branch = self.branch_of(candidate).await?;
        let verdict = match self.landing.land(&branch).await? {
            Verdict::Missing if self.was_merged_by_hand(&branch.session).await? => {
                Verdict::MergedBefore
            }
            verdict => verdict,
        };
        if verdict.cause().is_none()
            && let Some(item) = &candidate.item
        {
            let children = item.children(&self.tree);
            for earlier in children.iter().take_while(|child| child.id != candidate.session) {
                self.landing.discard(&earlier.id).await?;
            }
        }
        Ok(verdict)
    }

    async fn was_merged_by_hand(&mut self, session: &SessionId) -> Result<bool> {
        let Some(outcome) = self.tree.outcome(session).await? else { return Ok(false) };
        let Some(branches) = self.runtime.workspace.tools.branches().await? else {
            return Ok(false);
        };
        let detail = |name| outcome.details.get(name).and_then(|value| value.as_str());
        let branch = detail("branch").unwrap_or_default();
        let state =
            branches.state(&self.tree.incarnation(), session, branch, detail("commit")).await?;
        Ok(state == BranchState::Merged)
    }

    /// Why a session's work is not to be landed, if it or a parent below the top has not succeeded.
    async fn obstacle(&mut self, session: &SessionId) -> Result<Option<String>> {
        let above = std::iter::successors(session.parent(), SessionId::parent);
        let above = above.take_while(|id| id.depth() > self.top.depth());
        for id in std::iter::once(session.clone()).chain(above) {
            let view = self.tree.session(&id)?;
            let status = view.status;
            if status != Status::Completed {
                let who = if id == *session { "it" } else { id.as_str() };
                let error = self.tree.outcome(&id).await?.and_then(|outcome| outcome.error());
                let why = error
                    .or_else(|| waits_for(&view))
                    .map(|why| format!(": {why}"))
                    .unwrap_or_default();
                let verb = if status.is_finished() { "ended as" } else { "is" };
                return Ok(Some(format!("{who} {verb} {status}{why}")));
            }
        }
        Ok(None)
    }

    async fn branch_of(&mut self, candidate: &Candidate) -> Result<Branch> {
        let session = candidate.session.clone();
        let task = self.tree.task(&session).await?;
        let task = match self.recipe.as_ref().zip(candidate.item.as_ref()) {
            Some((recipe, item)) => recipe.describe(&item.text),
            None => task,
        };
        let item = candidate.item.as_ref().map(|item| item.text.as_str());
        let mut message = subject(&task, item);
        if message != task {
            let body: Vec<_> =
                task[..task.floor_char_boundary(BODY_BYTES)].lines().map(printable).collect();
            message += &format!("\n\n{}", body.join("\n").trim());
        }
        Ok(Branch { session, message })
    }

    /// Asks the child to mend its branch. Gives false if another follow-up is working on it.
    async fn hand_back(&mut self, candidate: &Candidate, verdict: &Verdict) -> Result<bool> {
        let items: Vec<String> = candidate.item.iter().map(|item| item.text.clone()).collect();
        // A command cannot be told anything, but can be run again on the new base.
        if !items.is_empty() && self.recipe.as_ref().is_some_and(|it| !it.command.is_empty()) {
            return self.runtime.start_afresh(&self.root, items).await.map(|()| true);
        }
        let Some(conflicts) = self.landing.bring_up_to_date(&candidate.session).await? else {
            return Ok(false);
        };
        let text = follow_up(verdict, &conflicts, self.options.check.as_ref());
        if !items.is_empty() {
            return hand_in_again(&self.root, items, Again::FollowUp(text)).await.map(|()| true);
        }
        let child = self.runtime.homing.session(&candidate.session)?;
        child.in_incarnation(&self.tree.incarnation())?.send(text).await?;
        Ok(true)
    }

    /// Runs the tree until it has ended or needs a person.
    async fn settle(&mut self) -> Result<()> {
        self.root.settled().await?;
        self.tree.refresh().await?;
        Ok(())
    }
}

impl Candidate {
    fn with_verdict(&self, verdict: &Verdict, handed_back: u32) -> Landed {
        let (result, commit) = match verdict {
            Verdict::Merged(commit) => ("merged", Some(commit.clone())),
            Verdict::MergedBefore => ("merged_before", None),
            Verdict::Empty => ("no_changes", None),
            Verdict::Conflict(_) => ("conflict", None),
            Verdict::Failed { .. } => ("failed_check", None),
            Verdict::HasWorktree | Verdict::Missing => ("left_out", None),
        };
        Landed {
            result,
            commit,
            error: verdict.cause(),
            can_be_resolved: verdict.can_be_resolved(),
            ..self.left_out(String::new(), handed_back)
        }
    }

    fn left_out(&self, cause: String, handed_back: u32) -> Landed {
        Landed {
            item: self.name.clone(),
            session: self.session.clone(),
            result: "left_out",
            commit: None,
            error: Some(cause),
            can_be_resolved: false,
            handed_back,
        }
    }
}

fn is_refusal(error: &homing_runtime::Error) -> bool {
    matches!(error.kind(), ErrorKind::Conflict | ErrorKind::Limit)
}

/// The sessions with worktrees of their own. Of an item's children, only the latest counts.
async fn candidates(tree: &mut Snapshot, top: &SessionId) -> Result<Vec<Candidate>> {
    let mut found = Vec::new();
    let mut replaced = HashSet::new();
    let items = if is_list(tree) { stored_items(tree).await? } else { Vec::new() };
    for item in items {
        let mut children = item.children(tree);
        // One that is named is merged, whatever came after it.
        let place = children.iter().position(|child| child.id == *top);
        let chosen = place.map(|place| children.remove(place)).or_else(|| children.pop());
        replaced.extend(children.into_iter().map(|child| child.id));
        let Some(child) = chosen.filter(|child| child.id.is_within(top)) else { continue };
        found.push(Candidate { name: item.text.clone(), item: Some(item), session: child.id });
    }
    let listed: HashSet<SessionId> = found.iter().map(|it| it.session.clone()).collect();
    for session in subtree(tree, top) {
        let mut lineage = std::iter::successors(Some(session.id.clone()), SessionId::parent);
        if !listed.contains(&session.id) && !lineage.any(|id| replaced.contains(&id)) {
            found.push(Candidate {
                name: name_under(top, &session),
                item: None,
                session: session.id,
            });
        }
    }
    found.retain(|candidate| has_own_worktree(tree, &candidate.session));
    Ok(found)
}

/// The sessions whose branches a merge would look at.
pub(crate) async fn sessions_with_branches(
    tree: &mut Snapshot,
    top: &SessionId,
) -> Result<Vec<SessionId>> {
    Ok(candidates(tree, top).await?.into_iter().map(|candidate| candidate.session).collect())
}

pub(crate) fn has_own_worktree(tree: &Snapshot, session: &SessionId) -> bool {
    let caller = tree.assignment(session).ok().as_ref().and_then(homing_agent::caller_of);
    caller.is_some_and(|caller| caller.worktree.as_ref() == Some(session))
}

/// The task's first sentence. The item goes in front if it is not within that.
fn subject(task: &str, item: Option<&str>) -> String {
    let line = task.trim().lines().next().unwrap_or_default();
    let sentence = line.split_once(". ").map_or(line, |(first, _)| first).trim_end_matches('.');
    let shortened = |text: &str| match text.char_indices().nth(SUBJECT_CHARS) {
        Some((end, _)) => {
            format!("{}…", text[..end].rsplit_once(' ').map_or(&text[..end], |it| it.0))
        }
        None => text.to_owned(),
    };
    printable(&match item.filter(|item| !shortened(sentence).contains(item)) {
        Some(item) => shortened(&format!("{item}: {sentence}")),
        None => shortened(sentence),
    })
}

fn follow_up(verdict: &Verdict, conflicts: &[String], check: Option<&Check>) -> String {
    let mut text = "Your work could not be merged. Your files now have all that has landed since \
                    you began, so read them again."
        .to_owned();
    if !conflicts.is_empty() {
        text += &format!(
            "\n\nThese conflict. Edit each so that it keeps both your change and the other, and has \
             no conflict markers:\n{}",
            conflicts.join("\n")
        );
    }
    if let (Verdict::Failed { report, .. }, Some(check)) = (verdict, check) {
        text += &format!("\n\nMake this check pass: {}\nWith your work, {report}", check.command);
    }
    text
}
