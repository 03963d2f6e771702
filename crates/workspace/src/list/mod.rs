//! Lists: one child for each item, all made from one recipe.

mod again;
mod items;
mod size;

use std::collections::HashSet;

use homing_agent::definitions::Definition;
use homing_agent::{Items, Recipe};
use homing_domain::sha256;
use homing_runtime::{ErrorKind, Observer, Runner, Session, SessionId, Snapshot, Status};
use serde_json::json;

pub(crate) use self::again::{hand_in_again, stored_items};
pub use self::items::{Item, List, ListError};
pub(crate) use self::size::Size;
pub use self::size::is_list;
use crate::merge::has_own_worktree;
use crate::{Error, Followed, Result, Results, Runtime, Workspace};

/// What a caller wants done with a list.
#[derive(Clone, Debug)]
pub struct ListRequest {
    /// What is done with each item.
    pub recipe: Recipe,
    /// The items.
    pub list: List,
    /// The tree's id. By default it is made from the recipe and the items.
    pub id: Option<String>,
    /// How many children run at once. By default it is what the tree had, or else `max_running`.
    pub jobs: Option<u32>,
}

/// A request, held against what the store has.
#[derive(Debug)]
pub struct ListPlan {
    recipe: Recipe,
    list: List,
    id: String,
    size: Size,
    earlier: Earlier,
}

/// How the tree stood before this process could run it.
#[derive(Debug, Default)]
struct Earlier {
    had_ended: bool,
    completed: HashSet<SessionId>,
}

impl Earlier {
    fn of(tree: &Snapshot) -> Self {
        let completed = tree.sessions().filter(|it| it.status == Status::Completed);
        Self {
            had_ended: tree.root().status.is_finished(),
            completed: completed.map(|it| it.id).collect(),
        }
    }
}

/// A list whose items have been handed to its root.
#[derive(Debug)]
pub struct StartedList {
    /// The root.
    pub root: Followed,
    /// The items that were asked for. The tree may hold others, from earlier requests.
    pub list: List,
    /// Their children that had succeeded before.
    pub skipped: HashSet<SessionId>,
}

impl Workspace {
    /// Refuses a recipe with which no child could start. It needs no items, so a caller can ask
    /// before it waits for those.
    pub async fn check_recipe(&self, recipe: &Recipe) -> Result<()> {
        let root = self.runner.define(&recipe.root(), None).map_err(Error::Agent)?;
        let child =
            self.runner.define(&recipe.sample_child(), Some(&root)).map_err(Error::Agent)?;
        let child: Definition = child.definition()?;
        let needs_worktree = recipe.worktree || child.isolation.is_some();
        if needs_worktree && self.tools.head().await.map_err(Error::ToolSetup)?.is_none() {
            return Err(Error::NoRepository(self.setup.paths.workspace.clone()));
        }
        let Some(program) = child.kind.argv().and_then(<[_]>::first) else { return Ok(()) };
        // A path may be one that `worktree.setup` makes.
        if program.contains("{task}") || recipe.worktree && program.contains('/') {
            return Ok(());
        }
        self.tools.check_program(program, &child.env).map_err(Error::ToolSetup)
    }

    /// Finds the tree for a request, and makes room for it in this process. It stores nothing.
    pub async fn plan_list(&mut self, request: ListRequest) -> Result<ListPlan> {
        let items = request.list.items().iter().map(|item| item.text.as_str());
        request
            .recipe
            .check_size(items.clone())
            .map_err(|error| Error::Agent(error.to_string()))?;
        request.recipe.check_items(items).map_err(|error| Error::Agent(error.to_string()))?;
        let observer = self.observer().await?;
        let id = request.id.clone().unwrap_or_else(|| self.derive_id(&request));
        let before = match observer.snapshot(&id).await {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            found => Some(found?),
        };
        if before.is_none() && request.id.is_none() {
            self.refuse_if_interrupted(&observer, &request.recipe).await?;
        }
        let mut size = size_after(&request, before.as_ref());
        size.jobs = size.jobs.or_else(|| self.setup.acp_jobs(&request.recipe));
        self.add_slots_for(&size);
        let earlier = before.as_ref().map(Earlier::of).unwrap_or_default();
        Ok(ListPlan { recipe: request.recipe, list: request.list, id, size, earlier })
    }

    /// The order of the items is left out, since `find` and the like do not keep to one.
    fn derive_id(&self, request: &ListRequest) -> String {
        let mut items: Vec<&str> = request.list.items().iter().map(|it| it.text.as_str()).collect();
        items.sort_unstable();
        let work = json!([self.scope(), request.recipe.root().text(), items]);
        format!("each-{}", &sha256(work.to_string())[..10])
    }

    /// A list such as `grep -l` gives shrinks as the work goes on. After a crash it would name a
    /// second tree, and the first would later do the same items again.
    async fn refuse_if_interrupted(&self, observer: &Observer, recipe: &Recipe) -> Result<()> {
        for root in observer.unfinished().await? {
            let Ok(mut tree) = observer.snapshot(&root).await else { continue };
            if tree.scope() == self.scope()
                && !tree.root().status.is_finished()
                && tree.task(&root).await? == recipe.root().text()
            {
                return Err(Error::InterruptedList(root));
            }
        }
        Ok(())
    }
}

/// The size that the tree has once it holds this request's items too.
fn size_after(request: &ListRequest, before: Option<&Snapshot>) -> Size {
    let mut names: HashSet<String> =
        request.list.items().iter().map(|it| it.name.clone()).collect();
    let sessions = before.into_iter().flat_map(Snapshot::sessions);
    names.extend(sessions.filter(|it| it.id.depth() == 1).map(|it| it.id.name().to_owned()));
    let stored = before.and_then(Size::of).unwrap_or_default();
    Size { items: stored.items.max(names.len() as u32), jobs: request.jobs.or(stored.jobs) }
}

impl Runtime {
    /// Starts or continues the list's tree, and hands it the items that have not yet succeeded.
    pub async fn start_list(&self, plan: ListPlan) -> Result<StartedList> {
        let ListPlan { recipe, list, id, size, earlier } = plan;
        let labels = vec![(Size::LABEL, json!(size))];
        let limits = self.workspace.overrides.limits;
        // A root that ran before its items came would end with an outcome of its own, "0 of 0".
        let items = list.items().iter().map(|item| item.text.clone()).collect();
        let task = recipe
            .root()
            .with_message(json!(Items { items, retry: false, again: None }).to_string());
        let started = self.start_with_labels(Some(&id), task, limits, labels).await;
        let root = started.map_err(|error| match error {
            Error::Runtime(error) if error.kind() == ErrorKind::Conflict => Error::OtherWork(error),
            error => error,
        })?;
        let skipped = match root.session.is_new() {
            true => HashSet::new(),
            false => self.hand_in(&root.session, &list, &earlier).await?,
        };
        Ok(StartedList { root, list, skipped })
    }

    /// Sends the root the items that need starting, and gives the children that have succeeded before.
    async fn hand_in(
        &self,
        root: &Session,
        list: &List,
        earlier: &Earlier,
    ) -> Result<HashSet<SessionId>> {
        let mut tree = root.snapshot().await?;
        // To carry on is not to try again: a command that was cut off may have done half its work.
        // The tree is running by now, and may have just failed that command and ended. So what
        // counts is how it stood before.
        let retry = earlier.had_ended && tree.root().status.is_finished();
        let results = Results::of_items(&tree, list.items()).in_workspace(&self.workspace).await;
        let mut due = Vec::new();
        let mut lost = Vec::new();
        let mut skipped = HashSet::new();
        for (place, item) in list.items().iter().enumerate() {
            match item.child(&tree) {
                Some(child) if child.status == Status::Completed => {
                    let has_branch = has_own_worktree(&tree, &child.id);
                    if has_branch && results.row(&mut tree, place).await?.is_lost() {
                        lost.push(item.text.clone());
                    } else if earlier.completed.contains(&child.id) {
                        skipped.insert(child.id);
                    }
                }
                Some(_) if !retry => {}
                _ => due.push(item.text.clone()),
            }
        }
        if !due.is_empty() {
            root.send(json!(Items { items: due, retry, again: None }).to_string()).await?;
        }
        if !lost.is_empty() {
            self.start_afresh(root, lost).await?;
        }
        Ok(skipped)
    }
}
