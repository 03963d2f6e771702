//! Which tools an agent has.

use std::collections::BTreeMap;

use homing_runtime::RunError;
use serde::Deserialize;
use serde_json::{Value, json};

use super::orchestration;
use super::{EXTERNAL_TOOLS, Work};
use crate::definitions::{Permission, Permissions};
use crate::tool::{Access, ToolSpec};

/// Who answers a tool's calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Offer {
    Orchestration,
    Report,
    Toolbox(Access),
    External,
}

#[derive(Deserialize)]
struct External {
    name: String,
    #[serde(default)]
    description: String,
    parameters: Option<Value>,
}

/// The agent's tools, in a stable order. One that the grant denies is not shown at all.
pub(super) async fn offer(
    work: &Work<'_>,
    grant: &Permissions,
) -> Result<(Vec<ToolSpec>, BTreeMap<String, Offer>), RunError> {
    let (spec, is_root) = (&work.spec, work.run.session().depth() == 0);
    let orchestration = orchestration::specs().into_iter();
    let orchestration =
        orchestration.filter(|tool| !(spec.reviews || (is_root && tool.name == "ask_parent")));
    let toolbox = work.settings.toolbox.tools().await.into_iter();
    let external: Vec<External> = work.run.assignment().label(EXTERNAL_TOOLS)?.unwrap_or_default();
    let external = external.into_iter().filter(|_| !spec.reviews).map(
        |External { name, description, parameters }| ToolSpec {
            name,
            description,
            parameters: parameters.unwrap_or_else(|| json!({"type": "object"})),
        },
    );
    let allowed = |(tool, offer): &(ToolSpec, Offer)| {
        let access = if let Offer::Toolbox(access) = offer { *access } else { Access::Read };
        spec.definition.decide(grant, &tool.name, access) != Permission::Deny
    };
    let all = (orchestration.map(|tool| (tool, Offer::Orchestration)))
        .chain(toolbox.map(|tool| (tool.spec, Offer::Toolbox(tool.access))))
        .chain(external.map(|tool| (tool, Offer::External)))
        .filter(allowed)
        .chain(spec.report_tool().map(|tool| (tool, Offer::Report)));
    let (mut specs, mut offers) = (Vec::new(), BTreeMap::new());
    for (tool, offer) in all {
        if !offers.contains_key(&tool.name) {
            offers.insert(tool.name.clone(), offer);
            specs.push(tool);
        }
    }
    Ok((specs, offers))
}
