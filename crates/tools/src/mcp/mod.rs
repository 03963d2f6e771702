//! The MCP client. Servers start when their tools are first listed, and serve every tree.

mod backlog;
mod call;
mod changed;
mod config;
mod connection;
mod error;
mod http;
mod listing;
mod result;
mod schema;
mod server;
mod worktree;

use std::collections::btree_map::{BTreeMap, Entry};
use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use homing_agent::tool::Tool;
use homing_agent::warn_once;

pub use self::config::McpConfig;
pub use self::error::McpError;
use self::server::Server;
use self::worktree::WorktreeServers;
use crate::Tools;
use crate::error::lock;

pub(crate) struct Servers {
    shared: Vec<Arc<Server>>,
    in_worktrees: WorktreeServers,
    /// The other names of every tool that was ever offered, by the name that it was offered under.
    other_names: Mutex<BTreeMap<String, Vec<String>>>,
}

/// What the servers offer together.
#[derive(Default)]
struct Offered {
    tools: BTreeMap<String, Tool>,
    left_out: Vec<String>,
}

impl Servers {
    pub(crate) fn new(config: &McpConfig) -> Self {
        let server = |(name, entry)| Arc::new(Server::shared(name, entry));
        Self {
            shared: config.entries().map(server).collect(),
            in_worktrees: WorktreeServers::default(),
            other_names: Mutex::default(),
        }
    }

    /// The tools as they are now, in the order of their names.
    pub(crate) async fn tools(&self, tools: &Tools) -> Vec<Tool> {
        let offered = self.offered(tools).await;
        for warning in offered.left_out {
            warn_once(&warning);
        }
        offered.tools.into_values().collect()
    }

    /// What rules may call a tool that `tools` has given, besides its name.
    pub(crate) fn other_names(&self, tool: &str) -> Vec<String> {
        lock(&self.other_names).get(tool).cloned().unwrap_or_default()
    }

    async fn offered(&self, tools: &Tools) -> Offered {
        let listings = join_all(self.shared.iter().map(|server| server.listing(tools))).await;
        let mut offered = Offered::default();
        for (server, listing) in self.shared.iter().zip(listings) {
            offered.left_out.extend_from_slice(&listing.left_out);
            for listed in &listing.tools {
                match offered.tools.entry(listed.tool.spec.name.clone()) {
                    Entry::Vacant(free) => {
                        if !listed.other_names.is_empty() {
                            lock(&self.other_names)
                                .insert(free.key().clone(), listed.other_names.clone());
                        }
                        free.insert(listed.tool.clone());
                    }
                    Entry::Occupied(taken) => offered.left_out.push(listing::left_out(
                        &server.name,
                        &listed.own_name,
                        format_args!("another tool is also named {}", taken.key()),
                    )),
                }
            }
        }
        offered
    }

    pub(crate) async fn shutdown(&self) {
        self.in_worktrees.stop(|_| true).await;
        join_all(self.shared.iter().map(|server| server.shutdown())).await;
    }
}

impl Tools {
    /// Starts every MCP server that is not running, and says which are unavailable and why.
    pub async fn check_mcp(&self) -> Vec<String> {
        let servers = &self.0.mcp.shared;
        let connected = join_all(servers.iter().map(|server| server.connect(self))).await;
        connected.into_iter().filter_map(Result::err).map(|error| error.to_string()).collect()
    }

    /// The MCP servers' tools, and a warning for each one that is left out.
    pub async fn mcp_tools(&self) -> (Vec<Tool>, Vec<String>) {
        let offered = self.0.mcp.offered(self).await;
        (offered.tools.into_values().collect(), offered.left_out)
    }

    /// Says which entries of `.mcp.json` cannot be read. It starts nothing.
    pub fn mcp_mistakes(&self) -> Vec<String> {
        self.0.mcp.shared.iter().filter_map(|server| server.mistake()).collect()
    }
}
