//! Which tools an agent has.

use std::collections::{BTreeMap, BTreeSet};

use homing_runtime::RunError;
use serde_json::json;

use super::orchestration::{self, Handler};
use super::work::Work;
use super::{external, skills};
use crate::access::Access;
use crate::definitions::{Kind, MERGE_TOOL, SKILL_TOOL};
use crate::mcp_tools::{Excess, unmatched_rules};
use crate::permissions::{Permission, Permissions, ToolNames};
use crate::tool::ToolSpec;
use crate::warn_once;

/// Who answers a tool's calls.
#[derive(Clone, Copy)]
pub(super) enum Offer {
    Orchestration(Handler),
    Report,
    Skills,
    Function(Access),
    Toolbox(Access),
    External(Access),
}

/// An agent's tools.
#[derive(Default)]
pub(super) struct Offers {
    /// In a stable order.
    pub(super) specs: Vec<ToolSpec>,
    /// Each tool's place in `specs`, and who answers it.
    by_name: BTreeMap<String, (usize, Offer)>,
}

impl Offers {
    /// One that the grant denies is not shown at all.
    pub(super) async fn of(work: &Work<'_>, grant: &Permissions) -> Result<Self, RunError> {
        let agent = &work.spec.definition;
        let is_allowed = |own: &str, access| {
            let others = &work.settings.toolbox.other_names(own);
            agent.decide(grant, ToolNames { own, others }, access) != Permission::Deny
        };
        let is_root = work.run.session().depth() == 0;
        let mut offers = Self::default();
        if !work.spec.reviews {
            for tool in orchestration::TOOLS.iter() {
                let name = tool.spec.name.as_str();
                if is_allowed(name, Access::Read) && !(is_root && name == "ask_parent") {
                    let mut spec = tool.spec.clone();
                    if name == "spawn_agent" && !work.settings.toolbox.has_workspace() {
                        spawn_without_workspace(&mut spec);
                    }
                    offers.add(spec, Offer::Orchestration(tool.handle));
                }
            }
        }
        for function in work.functions()? {
            if agent.decide_function(grant, function) != Permission::Deny {
                offers.add(function.spec().clone(), Offer::Function(function.access()));
            }
        }
        let mut tools = Vec::new();
        if !agent.kind.has_own_tools() {
            tools = work.settings.toolbox.tools().await;
            for warning in unmatched_rules(grant, agent, &tools, &*work.settings.toolbox) {
                warn_once(&warning);
            }
        }
        for tool in tools {
            let name = &tool.spec.name;
            let is_of_use = name != MERGE_TOOL
                || tool.access != Access::Write
                || offers.get("spawn_agent").is_some();
            if is_of_use && is_allowed(name, tool.access) && !agent.tools.has_function(name) {
                offers.add(tool.spec, Offer::Toolbox(tool.access));
            }
        }
        if !work.spec.reviews {
            for tool in external::declared(work.run.assignment())? {
                let access = external::access(&tool);
                if agent.decide_external(grant, &tool.name, access) != Permission::Deny {
                    offers.add(external::spec(tool), Offer::External(access));
                }
            }
        }
        for tool in orchestration::TIMERS.iter().filter(|_| !work.spec.reviews) {
            if is_allowed(&tool.spec.name, Access::Read) {
                offers.add(tool.spec.clone(), Offer::Orchestration(tool.handle));
            }
        }
        let has_skills = work.settings.skills.offered().next().is_some();
        if has_skills && !agent.kind.has_own_tools() && is_allowed(SKILL_TOOL, Access::Read) {
            offers.add(skills::spec(), Offer::Skills);
        }
        if let Some(tool) = work.spec.report_tool() {
            offers.add(tool, Offer::Report);
        }
        if let Some(excess) = offers.excess(work) {
            warn_once(&excess.warning);
            offers.remove(&excess.tools);
        }
        Ok(offers)
    }

    /// A model that is not available has no limit here. That is met when it is called.
    fn excess(&self, work: &Work<'_>) -> Option<Excess> {
        let agent = &work.spec.definition;
        let model = agent.model.as_deref().filter(|_| agent.kind == Kind::Model)?;
        let limit = work.settings.models.get(model).ok()?.max_tools()?;
        let names: Vec<&str> = self.specs.iter().map(|spec| spec.name.as_str()).collect();
        Excess::of(&names, model, limit)
    }

    pub(super) fn remove(&mut self, names: &BTreeSet<String>) {
        let offers = std::mem::take(&mut self.by_name);
        for spec in std::mem::take(&mut self.specs) {
            if let Some((_, offer)) = offers.get(&spec.name).filter(|_| !names.contains(&spec.name))
            {
                self.add(spec, *offer);
            }
        }
    }

    /// Of two tools with one name, the first stays.
    fn add(&mut self, tool: ToolSpec, offer: Offer) {
        if !self.by_name.contains_key(&tool.name) {
            self.by_name.insert(tool.name.clone(), (self.specs.len(), offer));
            self.specs.push(tool);
        }
    }

    pub(super) fn get(&self, name: &str) -> Option<(&ToolSpec, Offer)> {
        self.by_name.get(name).map(|(at, offer)| (&self.specs[*at], *offer))
    }

    /// In alphabetical order.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.by_name.keys().map(String::as_str)
    }
}

/// With no workspace there are no paths or worktrees, no built-in agent to be the default, and the
/// program has chosen each agent's model.
fn spawn_without_workspace(spawn: &mut ToolSpec) {
    let schema = &mut spawn.parameters;
    if let Some(fields) = schema["properties"].as_object_mut() {
        for field in ["model", "write_paths", "isolation"] {
            fields.remove(field);
        }
    }
    schema["properties"]["task"]["description"] =
        json!("All that the child will know: the goal, the facts, what to report");
    schema["properties"]["agent"]["description"] = json!("One of the agents that you can start");
    schema["required"] = json!(["task", "agent"]);
}
