//! A server's tools, under names and schemas that model APIs accept.

use std::fmt::Display;

use homing_agent::tool::{Access, Tool};
use serde_json::Value;

use super::schema::{self, OwnKeys, Unusable};
use crate::{state, text};

const MAX_NAME: usize = 64;
/// What is kept of a name that gets a hash.
const STEM: usize = 55;
const HASH: usize = 8;
const MAX_DESCRIPTION: usize = 4096;

#[derive(Default)]
pub(super) struct Listing {
    declared: Vec<Value>,
    pub(super) tools: Vec<Listed>,
    /// A warning for each tool that cannot be offered.
    pub(super) left_out: Vec<String>,
}

pub(super) struct Listed {
    pub(super) tool: Tool,
    /// What rules may call it besides: as other programs do, and as its server spells it.
    pub(super) other_names: Vec<String>,
    pub(super) own_name: String,
    pub(super) own_keys: OwnKeys,
    /// The server's word, which is good enough to spare a warning but never an approval.
    pub(super) claims_to_only_read: bool,
}

impl Listing {
    pub(super) fn new(server: &str, declared: Vec<Value>) -> Self {
        let mut listing = Self::default();
        for tool in &declared {
            let Some(name) = tool["name"].as_str() else {
                listing.left_out.push(left_out(server, "", "it has no name"));
                continue;
            };
            match Listed::new(server, name, tool) {
                Ok(listed) => listing.tools.push(listed),
                Err(why) => listing.left_out.push(left_out(server, name, why)),
            }
        }
        Self { declared, ..listing }
    }

    pub(super) fn is_made_from(&self, declared: &[Value]) -> bool {
        self.declared == declared
    }

    pub(super) fn get(&self, name: &str) -> Option<&Listed> {
        self.tools.iter().find(|listed| listed.tool.spec.name == name)
    }
}

impl Listed {
    fn new(server: &str, own_name: &str, declared: &Value) -> Result<Self, Unusable> {
        let adapted = schema::adapt(&declared["inputSchema"])?;
        let own_description = declared["description"].as_str().unwrap_or_default();
        let mut description = text::clip(own_description, MAX_DESCRIPTION);
        if let Some(choice) = &adapted.choice {
            description = format!("{description}\n\n{choice}").trim_start().to_owned();
        }
        let name = offered_name(server, own_name);
        let mut other_names =
            vec![common_name(server, own_name), format!("mcp__{server}__{own_name}")];
        other_names.dedup();
        other_names.retain(|other| *other != name);
        Ok(Self {
            tool: text::tool(&name, Access::Execute, &description, adapted.schema),
            other_names,
            own_name: own_name.to_owned(),
            own_keys: adapted.own_keys,
            claims_to_only_read: declared["annotations"]["readOnlyHint"] == true,
        })
    }
}

pub(super) fn left_out(server: &str, tool: &str, why: impl Display) -> String {
    format!("the tool {:?} of the MCP server {server} is left out: {why}", text::clip(tool, 200))
}

fn safe(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

/// The name that other programs give the tool.
fn common_name(server: &str, tool: &str) -> String {
    safe(&format!("mcp__{server}__{tool}"))
}

/// A name that model APIs accept. One that had to change gets a hash, so that it stays distinct.
fn offered_name(server: &str, tool: &str) -> String {
    let name = common_name(server, tool);
    if name.len() <= MAX_NAME && safe(tool) == tool {
        return name;
    }
    format!("{name:.STEM$}_{}", &state::key(&[server, tool])[..HASH])
}

/// Whether the tool that is offered under this name could be the server's.
pub(super) fn may_belong_to(server: &str, name: &str) -> bool {
    name.starts_with(&format!("{:.STEM$}", common_name(server, "")))
}
