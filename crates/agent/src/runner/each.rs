//! A supervisor with no model: one child for each item of a list.

use std::collections::{BTreeMap, BTreeSet};

use homing_runtime::{Action, EnvelopeKind, Run, RunError, Status, Task, Until};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Verify;
use super::command::PLACEHOLDER;
use super::item::{Item, Source};
use super::template::{CommandTemplate, ScriptTemplate, Unfillable};
use crate::definitions::Kind;

/// Where the item goes.
pub(super) const MARK: &str = "{}";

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

    /// A task like those of its children, to find out what they need.
    pub fn sample_child(&self) -> Task {
        self.child("item")
    }

    /// Refuses the first item that cannot go where the command or the check has its `{}`.
    pub fn check_items<'a>(
        &self,
        items: impl IntoIterator<Item = &'a str>,
    ) -> Result<(), Unfillable> {
        let command = CommandTemplate::new(&self.command, MARK);
        let check = self.check_template();
        for item in items {
            command.fill(item)?;
            if let Some(check) = &check {
                check.fill(item)?;
            }
        }
        Ok(())
    }

    fn check_template(&self) -> Option<ScriptTemplate> {
        self.verify.as_ref().map(|verify| ScriptTemplate::new(&verify.command, MARK))
    }

    /// The task of an item's child, still without its check.
    fn child(&self, item: &str) -> Task {
        let mut task = match &self.task {
            Some(text) if text.contains(MARK) => Task::new(text.replace(MARK, item)),
            Some(text) => Task::new(format!("{text}\n\n{item}")),
            None => self.command_child(item),
        };
        if let Some(agent) = &self.agent {
            task = task.with_agent(agent);
        }
        if let Some(model) = &self.model {
            task = task.with_option("model", model.as_str());
        }
        if self.worktree {
            task = task.with_option("isolation", "worktree");
        }
        task.with_name(Self::child_name(item))
    }

    fn command_child(&self, item: &str) -> Task {
        let mut command = self.command.clone();
        if !command.iter().any(|word| word.contains(MARK)) {
            command.push(MARK.to_owned());
        }
        let argv = command.iter().map(|word| word.replace(MARK, PLACEHOLDER)).collect();
        let kind = Kind::Command { argv, repeatable: self.repeatable };
        Task::new(item)
            .with_agent("command")
            .with_option("kind", json!(kind))
            .with_option("item_command", command)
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
fn starts(
    recipe: &Recipe,
    lists: &[Items],
    states: &BTreeMap<String, Status>,
) -> Result<Vec<Action>, Unfillable> {
    let check = recipe.check_template();
    let mut seen = BTreeSet::new();
    let mut actions = Vec::new();
    let items = lists.iter().flat_map(|list| list.items.iter().map(|item| (item, list.retry)));
    for (item, retry) in items {
        let name = Recipe::child_name(item);
        let status = states.get(&name);
        let is_due = status.is_none_or(|it| retry && it.is_finished() && *it != Status::Completed);
        if !is_due || !seen.insert(name.clone()) {
            continue;
        }
        let mut task = recipe.child(item);
        if status.is_some() {
            actions.push(Action::Send { to: name, text: task.text().to_owned() });
            continue;
        }
        if let Some((verify, check)) = recipe.verify.as_ref().zip(check.as_ref()) {
            let command = check.fill(item)?;
            task = task.with_option("verify", json!(Verify { command, ..*verify }));
        }
        actions.push(Action::Spawn(task));
    }
    Ok(actions)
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
        // Items are checked before they are handed in, but release 0.1 did not do that.
        let starts = starts(recipe, &new, &states)?;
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
