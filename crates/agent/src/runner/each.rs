//! A supervisor with no model: one child for each item of a list.

use std::collections::{BTreeMap, BTreeSet};

use homing_runtime::{Action, EnvelopeKind, Run, RunError, Status, Task, Until};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::command::PLACEHOLDER;
use super::item::{Item, Source};
use super::{Verify, fill};
use crate::definitions::Kind;

/// What to do with each item. It is stored with the root, and its JSON is how a tree is found
/// again, so every field is left out where it has its default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Recipe {
    /// The task of a model or other agent, with `{}` for the item.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    /// That agent, if not the default worker.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// Its model, if not the agent's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Or else a command, with `{}` for the item. With no `{}`, the item is its last argument.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    /// Whether the command may be run again after a crash.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub repeatable: bool,
    /// Whether each child gets a git worktree.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub worktree: bool,
    /// A check of each child's work, with `{}` for the item.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verify: Option<Verify>,
}

/// A message to the root: the items to see to. It may be sent any number of times.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Items {
    /// The items. One that has a child already is not started again.
    pub items: Vec<String>,
    /// Whether those that ended without success get another try.
    pub retry: bool,
}

impl Recipe {
    /// The root's task. Its text holds the whole recipe, so an id is refused for another recipe.
    pub fn root(&self) -> Task {
        let text = format!("For each item: {}", serde_json::to_string(self).unwrap_or_default());
        Task::new(text).with_agent("each").with_option("each", json!(self))
    }

    /// The name of an item's child. It depends on the item alone, and differs for different items.
    pub fn child_name(item: &str) -> String {
        match homing_domain::slug(item) {
            name if name == item && name != "parent" => name,
            // A letter that slugs drop has the slug end in a hash of the whole.
            _ => homing_domain::slug(&format!("{item} é")),
        }
    }

    /// The task of an item's child.
    pub fn child(&self, item: &str) -> Task {
        let mut task = match &self.task {
            Some(text) if text.contains("{}") => Task::new(text.replace("{}", item)),
            Some(text) => Task::new(format!("{text}\n\n{item}")),
            None => Task::new(item).with_agent("command").with_option("kind", json!(self.kind())),
        };
        task = self.agent.iter().fold(task, Task::with_agent).with_name(Self::child_name(item));
        task = self.model.iter().fold(task, |task, model| task.with_option("model", &**model));
        if self.worktree {
            task = task.with_option("isolation", "worktree");
        }
        if let Some(verify) = &self.verify {
            let command = fill::script(&verify.command, "{}", item);
            task = task.with_option("verify", json!(Verify { command, ..*verify }));
        }
        task
    }

    fn kind(&self) -> Kind {
        let mut argv: Vec<String> =
            self.command.iter().map(|word| word.replace("{}", PLACEHOLDER)).collect();
        if argv == self.command {
            argv.push(PLACEHOLDER.to_owned());
        }
        Kind::Command { argv, repeatable: self.repeatable }
    }
}

fn lists(history: &[Item]) -> impl Iterator<Item = Items> {
    history.iter().filter_map(|item| match &item.source {
        Source::Mail(mail) if mail.kind == EnvelopeKind::User => {
            serde_json::from_str(&mail.text).ok()
        }
        _ => None,
    })
}

/// What starts each item that is new or is to be tried again, once.
fn starts(recipe: &Recipe, lists: &[Items], states: &BTreeMap<String, Status>) -> Vec<Action> {
    let mut seen = BTreeSet::new();
    let start = |(item, retry): (&String, bool)| {
        let (name, task) = (Recipe::child_name(item), recipe.child(item));
        let action = match states.get(&name) {
            None => Action::Spawn(task),
            Some(status) if retry && status.is_finished() && *status != Status::Completed => {
                Action::Send { to: name.clone(), text: task.text().to_owned() }
            }
            Some(_) => return None,
        };
        seen.insert(name).then_some(action)
    };
    let items = lists.iter().flat_map(|list| list.items.iter().map(|item| (item, list.retry)));
    items.filter_map(start).collect()
}

/// How a list has ended.
#[derive(Clone, Copy)]
struct Summary {
    succeeded: usize,
    total: usize,
}

/// The outcome, once no child is live. An item that could not be started has not succeeded.
fn summary(history: &[Item], states: &BTreeMap<String, Status>) -> Summary {
    let items = lists(history).flat_map(|list| list.items);
    let names: BTreeSet<String> = items.map(|item| Recipe::child_name(&item)).collect();
    let has_succeeded = |name: &&String| states.get(*name) == Some(&Status::Completed);
    Summary { succeeded: names.iter().filter(has_succeeded).count(), total: names.len() }
}

/// It takes no turns, so no list is too long for `max_turns`.
pub(super) async fn supervise(run: &mut Run<Item>, recipe: &Recipe) -> Result<(), RunError> {
    while run.safe_point().await? {
        let children = run.children().await?.into_iter();
        let states: BTreeMap<String, Status> =
            children.map(|c| (c.id.name().to_owned(), c.status)).collect();
        // A reminder marks the lists before it as seen to.
        let history = run.history();
        let mark = history.iter().rposition(|item| matches!(item.source, Source::Reminder(_)));
        let new: Vec<Items> = lists(&history[mark.unwrap_or(0)..]).collect();
        let starts = starts(recipe, &new, &states);
        let is_over = starts.is_empty() && states.values().all(|status| status.is_finished());
        let summary = is_over.then(|| summary(history, &states));
        let mut step = run.record();
        if !new.is_empty() {
            step.append(Item::reminder(&format!("Items to start: {}.", starts.len())));
        }
        for action in starts {
            step.act(action);
        }
        match summary {
            None => step.wait(Until::All),
            Some(Summary { succeeded, total }) if succeeded == total => {
                step.answer(format!("{total} of {total} succeeded"))
            }
            Some(Summary { succeeded, total }) => {
                step.fail(format!("{} of {total} did not succeed", total - succeeded), None)
            }
        };
        if let Some(Err(refusal)) = step.commit().await?.into_iter().find(Result::is_err) {
            tracing::warn!("an item was not started: {refusal}");
        }
    }
    Ok(())
}
