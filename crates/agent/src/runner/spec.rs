//! What a built-in agent's session is fixed to at spawn, and the rights that it inherits.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use homing_runtime::{Agent, Assignment, ExternalTool, Task};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::labels::{EXTERNAL_TOOLS, GRANT};
use super::settings::Settings;
use super::verify::Verify;
use super::{Recipe, external, hosted};
use crate::access::Access;
use crate::definitions::{
    Definition, Isolation, Kind, Permissions, SUPERVISOR, UnknownAgent, WORKER,
};
use crate::functions::FUNCTIONS_FORMAT;
use crate::model::{Model, Unavailable};
use crate::permissions::ARGUMENT_RULES_FORMAT;
use crate::tool::{Caller, ToolError};

/// The first format whose readers know of a child that runs a background `shell` call.
const BACKGROUND_FORMAT: u32 = 2;

/// The first format whose readers know of agents that speak ACP.
const ACP_FORMAT: u32 = 2;

/// The stored definition of a session. Fields may be added, with defaults, and none may change.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Spec {
    /// With its model resolved and its parent's bounds applied.
    #[serde(flatten)]
    pub(super) definition: Definition,
    /// How many levels up the session is whose worktree it works in.
    #[serde(skip_serializing_if = "Option::is_none")]
    worktree: Option<usize>,
    /// The commit that this worktree starts from or, for a list, those of all its items.
    #[serde(skip_serializing_if = "Option::is_none")]
    base: Option<String>,
    /// Whether it is a guardian.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) reviews: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) verify: Option<Verify>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) each: Option<Recipe>,
    /// The command of a list's child, with `{}` for the item. Its `kind` has `{task}` there instead,
    /// for release 0.1, and so cannot tell the item from a `{task}` that the user wrote.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) item_command: Option<Vec<String>>,
    /// The arguments of the `shell` call that it runs in the background.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) background: Option<Value>,
    /// Whether its questions go to a person, since its parent is a list and has no model.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) asks_person: bool,
}

/// Why a task gives no session. Whoever gave the task, be it a model or a person, is told.
#[derive(Debug, thiserror::Error)]
pub(super) enum DefineError {
    // These are for the giver of the task to fix.
    #[error("the task's options are not valid: {0}")]
    Options(serde_json::Error),
    #[error(transparent)]
    UnknownAgent(#[from] UnknownAgent),
    #[error("the write path {path:?} is outside those allowed here: {allowed:?}")]
    WritePathNotAllowed { path: PathBuf, allowed: Vec<PathBuf> },
    #[error(
        "the write path {0:?} must be a file or folder in the workspace, with no `..` or pattern"
    )]
    WritePathMalformed(PathBuf),
    #[error("a read-only agent cannot make a worktree; leave out `isolation`")]
    ReadOnlyWorktree,
    // These may need the operator.
    #[error(transparent)]
    Model(#[from] Unavailable),
    #[error("{0}")]
    Base(ToolError),
    #[error(transparent)]
    Stored(#[from] homing_runtime::Error),
}

/// What a task can ask of its agent. A model's `spawn_agent` can set only the first four.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Options {
    model: Option<String>,
    read_only: bool,
    write_paths: Option<Vec<PathBuf>>,
    isolation: Option<Isolation>,
    orchestration_only: bool,
    reviews: bool,
    verify: Option<Verify>,
    each: Option<Recipe>,
    /// A command agent that is in no catalog.
    kind: Option<Kind>,
    item_command: Option<Vec<String>>,
    background: Option<Value>,
    /// What the parent had committed at the spawn. A root's is ignored.
    base: Option<String>,
    /// Whether the tree has a dollar cap.
    needs_price: bool,
}

/// Who the session is to its tools, if it is one of these agents.
pub fn caller_of(assignment: &Assignment) -> Option<Caller> {
    Some(assignment.agent().definition::<Spec>().ok()?.caller(assignment))
}

/// Whether the session, under its tree's grant, could change the workspace itself.
pub fn may_write(assignment: &Assignment) -> bool {
    let Ok(spec) = assignment.agent().definition::<Spec>() else { return true };
    let grant = assignment.label::<Permissions>(GRANT).ok().flatten().unwrap_or_default();
    let definition = &spec.definition;
    let tools =
        [("write_file", Access::Write), ("edit_file", Access::Write), ("shell", Access::Execute)];
    let can = |&(tool, access)| {
        definition.decide(&grant, tool, access) != crate::definitions::Permission::Deny
    };
    let by_tool = spec.each.is_none() && tools.iter().any(can);
    spec.worktree.is_none() && !definition.read_only && (by_tool || definition.kind != Kind::Model)
}

impl Spec {
    pub(super) fn define(
        settings: &Settings,
        task: &Task,
        parent: Option<&Agent>,
    ) -> Result<Agent, DefineError> {
        let mut options: Options = serde_json::from_value(Value::Object(task.options().clone()))
            .map_err(DefineError::Options)?;
        if options.background.is_some() {
            // It is in no catalog, and needs no model.
            options.kind = Some(Kind::Command { argv: vec!["shell".into()], repeatable: false });
        }
        let parent = parent.map(Agent::definition::<Spec>).transpose()?;
        let name = task.agent().unwrap_or(if parent.is_some() { WORKER } else { SUPERVISOR });
        let definition = match (&options.each, &options.kind) {
            (None, None) => settings.definitions.get(name)?.clone(),
            (_, kind) => Definition {
                name: name.to_owned(),
                kind: kind.clone().unwrap_or_default(),
                ..Definition::default()
            },
        };
        let declared_paths = options.write_paths.is_some() || definition.write_paths.is_some();
        let mut spec = Self { definition, reviews: options.reviews, ..Self::default() };
        spec.bound(settings, &options, parent.as_ref())?;
        spec.verify = options.verify;
        spec.each = options.each;
        spec.item_command = options.item_command;
        spec.background = options.background;
        spec.asks_person = parent.as_ref().is_some_and(|parent| parent.each.is_some())
            && !matches!(spec.definition.kind, Kind::Command { .. });
        let has_own_cap = options.needs_price || task.limits().max_cost_usd.is_some();
        spec.choose_model(settings, options.model, parent.as_ref(), has_own_cap)?;
        spec.base = spec.choose_base(settings, options.base, parent.as_ref())?;
        let agent = spec.to_agent(declared_paths && parent.is_some())?;
        if parent.is_some() {
            return Ok(agent);
        }
        if let Some(recipe) = spec.each.as_ref().filter(|_| has_own_cap) {
            // Better than a whole list of items that each pause at their first turn.
            let item = recipe.sample_child().with_option("needs_price", true);
            Self::define(settings, &item, Some(&agent))?;
        }
        let tools: Vec<ExternalTool> = task.label(EXTERNAL_TOOLS)?.unwrap_or_default();
        if tools.iter().any(|tool| external::access(tool) != Access::Read) {
            // An older release would offer such a tool to a read-only agent, and never ask.
            return Ok(agent.require_format(external::SIDE_EFFECTS_FORMAT));
        }
        Ok(agent)
    }

    /// Narrows the definition by the task's options and the parent's own bounds. Nothing widens it.
    fn bound(
        &mut self,
        settings: &Settings,
        options: &Options,
        parent: Option<&Spec>,
    ) -> Result<(), DefineError> {
        let own = &mut self.definition;
        if options.read_only || self.reviews || parent.is_some_and(|p| p.definition.read_only) {
            own.read_only = true;
            own.external_side_effects = false;
        }
        own.orchestration_only |= options.orchestration_only;
        if let Some(parent) = parent {
            own.tools.arguments.inherit(&parent.definition.tools.arguments);
        }
        if self.reviews {
            own.guardian = None;
            own.report = None;
            own.isolation = None;
        }
        let bounds = [
            parent.and_then(|p| p.definition.write_paths.as_ref()),
            own.write_paths.as_ref(),
            options.write_paths.as_ref(),
        ];
        let mut allowed: Option<Vec<PathBuf>> = None;
        for paths in bounds.into_iter().flatten() {
            let paths = paths
                .iter()
                .map(|path| inside(&settings.workspace, path))
                .collect::<Result<Vec<_>, _>>()?;
            if let Some(outer) = &allowed
                && let Some(stray) = paths
                    .iter()
                    .find(|path| !outer.iter().any(|o| o == Path::new(".") || path.starts_with(o)))
            {
                return Err(DefineError::WritePathNotAllowed {
                    path: stray.clone(),
                    allowed: outer.clone(),
                });
            }
            allowed = Some(paths);
        }
        own.write_paths = allowed;
        let isolated = options.isolation.or(own.isolation).is_some();
        if isolated && own.read_only && parent.is_some_and(|p| p.definition.read_only) {
            return Err(DefineError::ReadOnlyWorktree);
        }
        self.worktree =
            if isolated { Some(0) } else { parent.and_then(|p| p.worktree).map(|up| up + 1) };
        Ok(())
    }

    fn choose_base(
        &self,
        settings: &Settings,
        given: Option<String>,
        parent: Option<&Spec>,
    ) -> Result<Option<String>, DefineError> {
        let is_isolated = self.worktree == Some(0);
        let isolates_items = || self.each.as_ref().is_some_and(|it| settings.isolates_items(it));
        Ok(match parent {
            None if is_isolated || isolates_items() => {
                settings.toolbox.workspace_head().map_err(DefineError::Base)?
            }
            None => None,
            Some(parent) if is_isolated && (parent.each.is_none() || given.is_some()) => given,
            Some(parent) => self.worktree.and(parent.base.clone()),
        })
    }

    fn choose_model(
        &mut self,
        settings: &Settings,
        asked: Option<String>,
        parent: Option<&Spec>,
        has_own_cap: bool,
    ) -> Result<(), DefineError> {
        let inherited = || match parent.and_then(|p| p.definition.model.clone()) {
            Some(model) => Ok(model),
            None => settings.default_model.clone(),
        };
        let model = match (asked, self.definition.model.take()) {
            (Some(asked), _) => Ok(settings.models.resolve(&asked)?),
            // Agent files name aliases such as `sonnet` that this user may have no provider for.
            (None, Some(own)) if !own.contains('/') => {
                settings.models.resolve(&own).or_else(|_| inherited())
            }
            (None, Some(own)) => settings.models.resolve(&own),
            (None, None) => inherited(),
        };
        if self.definition.kind == Kind::Model && self.each.is_none() {
            settings.model(&model.clone()?, has_own_cap || settings.needs_prices)?;
        }
        self.definition.model = model.ok();
        Ok(())
    }

    fn to_agent(&self, claims_paths: bool) -> Result<Agent, DefineError> {
        let own = &self.definition;
        let mut agent = Agent::new(&own.name).with_definition(self)?;
        if matches!(own.kind, Kind::Acp { .. }) {
            agent = agent.require_format(ACP_FORMAT);
        }
        if !own.tools.arguments.is_empty() {
            // An older release would ignore them, and give the agent the whole tool.
            agent = agent.require_format(ARGUMENT_RULES_FORMAT);
        }
        if !own.tools.functions.is_empty() {
            // An older release would run the agent without them.
            agent = agent.require_format(FUNCTIONS_FORMAT);
        }
        if self.background.is_some() {
            agent = agent.require_format(BACKGROUND_FORMAT);
        }
        if matches!(own.kind, Kind::Hosted(_)) {
            agent = agent.require_format(hosted::FORMAT);
        }
        if let Some(turns) = own.max_turns {
            agent = agent.with_max_turns(turns);
        }
        if let Some(timeout) = own.timeout {
            agent = agent.with_timeout(timeout);
        }
        // Writers in worktrees of their own cannot get in each other's way.
        let claims = claims_paths && !own.read_only && self.worktree != Some(0);
        Ok(agent.with_write_paths(own.write_paths.iter().flatten().filter(|_| claims)))
    }

    pub(super) fn caller(&self, assignment: &Assignment) -> Caller {
        let session = assignment.session().clone();
        let mut lineage = std::iter::successors(Some(session.clone()), |id| id.parent());
        let own = &self.definition;
        Caller {
            worktree: self.worktree.and_then(|up| lineage.nth(up)),
            base: self.base.clone(),
            session,
            incarnation: assignment.incarnation(),
            assignment: assignment.number(),
            write_paths: if own.read_only { Some(Vec::new()) } else { own.write_paths.clone() },
        }
    }
}

/// A write path as a plain path within the workspace.
fn inside(workspace: &Path, path: &Path) -> Result<PathBuf, DefineError> {
    let mut plain = PathBuf::new();
    let mut parts = path.strip_prefix(workspace).unwrap_or(path).components().peekable();
    while let Some(part) = parts.next() {
        match part {
            Component::CurDir => {}
            Component::Normal(name) if (name == "*" || name == "**") && parts.peek().is_none() => {}
            Component::Normal(name) if !name.to_string_lossy().contains('*') => plain.push(name),
            _ => return Err(DefineError::WritePathMalformed(path.to_owned())),
        }
    }
    Ok(if plain.as_os_str().is_empty() { PathBuf::from(".") } else { plain })
}

impl Settings {
    pub(super) fn model(
        &self,
        name: &str,
        needs_price: bool,
    ) -> Result<Arc<dyn Model>, Unavailable> {
        let model = self.models.get(name)?;
        if needs_price && !model.is_priced() {
            return Err(Unavailable::Unpriced(name.to_owned()));
        }
        Ok(model)
    }
}
