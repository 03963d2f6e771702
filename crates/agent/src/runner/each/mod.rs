//! Lists: one child for each item, under a supervisor with no model.

mod size;
mod supervisor;

use homing_runtime::Task;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub use self::size::TooMuchWork;
pub(super) use self::supervisor::{is_supervisor, supervise};
use super::Verify;
use super::template::{CommandTemplate, ScriptTemplate, TASK_PLACEHOLDER, Unfillable};
use crate::definitions::Kind;

/// Where the item goes.
pub(super) const MARK: &str = "{}";

/// The supervisor's agent.
const AGENT: &str = "each";

/// What the supervisor's task begins with.
const ROOT_TASK: &str = "For each item: ";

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
    /// What else is to be done with those that have ended, even if they succeeded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub again: Option<Again>,
}

/// More work on an item that has ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Again {
    /// A new child does it, which knows nothing of the last.
    Afresh {
        /// The commit that its worktree starts from.
        base: Option<String>,
    },
    /// Its child gets this message.
    FollowUp(String),
}

impl Again {
    /// The first format whose readers know of it. An older one would go by an item's first child.
    pub const FORMAT: u32 = 2;
}

impl Recipe {
    /// The root's task. Its text holds the whole recipe, so an id is refused for another recipe.
    pub fn root(&self) -> Task {
        let text = format!("{ROOT_TASK}{}", serde_json::to_string(self).unwrap_or_default());
        Task::new(text).with_agent(AGENT).with_option("each", json!(self))
    }

    /// The name of an item's child. It depends on the item alone, and differs for different items.
    pub fn child_name(item: &str) -> String {
        match homing_domain::slug(item) {
            name if name == item && name != "parent" => name,
            // A letter that slugs drop has the slug end in a hash of the whole.
            _ => homing_domain::slug(&format!("{item} é")),
        }
    }

    /// The names of an item's children, without end. It gets the next each time it is done afresh.
    pub fn child_names(item: &str) -> impl Iterator<Item = String> {
        // This letter is not the one of `child_name`, so no other item's child has such a name.
        let later = (2..).map(move |number| homing_domain::slug(&format!("{item} {number} ü")));
        std::iter::once_with(|| Self::child_name(item)).chain(later)
    }

    /// The recipe of the list whose root has this task.
    pub fn of_root(task: &str) -> Option<Self> {
        serde_json::from_str(task.strip_prefix(ROOT_TASK)?).ok()
    }

    /// What is done with an item, in words. Given `{}`, it is the task or command as it was typed.
    pub fn describe(&self, item: &str) -> String {
        let work = self.task.clone().unwrap_or_else(|| self.command.join(" "));
        if work.contains(MARK) { work.replace(MARK, item) } else { format!("{item}: {work}") }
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
        task.with_name(Self::child_name(item)).with_title(item)
    }

    fn command_child(&self, item: &str) -> Task {
        let mut command = self.command.clone();
        if !command.iter().any(|word| word.contains(MARK)) {
            command.push(MARK.to_owned());
        }
        let argv = command.iter().map(|word| word.replace(MARK, TASK_PLACEHOLDER)).collect();
        let kind = Kind::Command { argv, repeatable: self.repeatable };
        Task::new(item)
            .with_agent("command")
            .with_option("kind", json!(kind))
            .with_option("item_command", command)
    }
}
