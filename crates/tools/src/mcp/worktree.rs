//! Servers for the agents in a worktree: a copy that runs there or, failing that, a warning.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use homing_agent::tool::{Caller, Closed};
use homing_agent::warn_once;
use homing_domain::SessionId;
use serde_json::json;

use super::Servers;
use super::call::Call;
use super::changed::changed_file;
use super::server::Server;
use crate::error::{Context, Error, Result, blocking, lock};
use crate::fixed_by::FixedBy;
use crate::process::Holder;
use crate::program::Place;
use crate::{Tools, state};

/// The detail of an outcome that names the servers that may have written elsewhere.
const DETAIL: &str = "mcp_outside_worktree";

/// A warning for each such server, by its name.
type Unconfined = BTreeMap<String, String>;

/// The copies that run in each worktree, by name.
#[derive(Default)]
pub(super) struct WorktreeServers(Mutex<HashMap<Holder, BTreeMap<String, Arc<Server>>>>);

impl WorktreeServers {
    fn copy(&self, server: &Server, place: &Place, holder: Holder) -> Arc<Server> {
        let mut all = lock(&self.0);
        let copies = all.entry(holder.clone()).or_default();
        let new = || Arc::new(server.copy_in(place.root.path().to_owned(), holder));
        copies.entry(server.name.clone()).or_insert_with(new).clone()
    }

    pub(super) async fn stop(&self, select: impl Fn(&Holder) -> bool) {
        let mut chosen = Vec::new();
        for (_, copies) in lock(&self.0).extract_if(|holder, _| select(holder)) {
            chosen.extend(copies.into_values());
        }
        join_all(chosen.iter().map(|server| server.shutdown())).await;
    }
}

/// A worktree's servers are shared by all who work in it, so they belong to no one assignment.
fn holder(incarnation: &str, owner: &SessionId) -> Holder {
    Holder { incarnation: incarnation.to_owned(), key: state::key(&[owner.as_str(), "mcp"]) }
}

impl Servers {
    pub(super) async fn find_for_worktree(
        &self,
        tools: &Tools,
        place: &Place,
        owner: &SessionId,
        server: &Server,
        name: &str,
    ) -> Result<Option<Call>> {
        let (call, reason) = match server.entry().filter(|entry| entry.is_stdio()) {
            None => (Call::on(server, tools, name).await?, "it is reached over HTTP".to_owned()),
            Some(entry) => {
                let holder = holder(&place.caller.incarnation, owner);
                let copy = self.in_worktrees.copy(server, place, holder);
                match Call::on(&copy, tools, name).await {
                    Ok(call) if !entry.mentions(tools.0.root.path()) => return Ok(call),
                    Ok(call) => (call, "its entry has the main checkout's path".to_owned()),
                    Err(error) if error.fixed_by() != FixedBy::Model => return Err(error),
                    Err(error) => {
                        tracing::info!("in the worktree of {owner}, {error}");
                        let reason = match changed_file(&error) {
                            Some(file) => format!("{file} there differs from the main checkout's"),
                            None => "it does not start in the worktree".to_owned(),
                        };
                        (Call::on(server, tools, name).await?, reason)
                    }
                }
            }
        };
        let Some(mut call) = call else { return Ok(None) };
        if !call.claims_to_only_read {
            let warning = format!(
                "the MCP server {} is not confined to the worktree, as {reason}: \
                 what it changed may be missing from the branch",
                server.name
            );
            record(tools, &place.caller, owner, &server.name, &warning).await?;
            warn_once(&warning);
            call.warning = Some(warning);
        }
        Ok(Some(call))
    }

    /// Stops the servers in the caller's own worktree, which must come before it is saved, and puts
    /// any warnings in the outcome. Gives the faults.
    pub(crate) async fn close_worktree(
        &self,
        tools: &Tools,
        caller: &Caller,
        closed: &mut Closed,
    ) -> Vec<Error> {
        if caller.worktree.as_ref() != Some(&caller.session) {
            return Vec::new();
        }
        let holder = holder(&caller.incarnation, &caller.session);
        self.in_worktrees.stop(|it| *it == holder).await;
        let mut faults = tools.0.processes.release(&holder).await;
        match recorded(tools, &holder) {
            Ok(unconfined) if unconfined.is_empty() => {}
            Ok(unconfined) => {
                let warnings: Vec<String> = unconfined.into_values().collect();
                closed.details.insert(DETAIL.to_owned(), json!(warnings));
            }
            Err(fault) => faults.push(fault),
        }
        faults
    }

    /// Stops the servers in all of a tree's worktrees.
    pub(crate) async fn sweep(&self, incarnation: &str) {
        self.in_worktrees.stop(|holder| holder.incarnation == incarnation).await;
    }
}

fn path(tools: &Tools, holder: &Holder) -> PathBuf {
    tools.0.state.tree(&holder.incarnation).join("mcp").join(&holder.key)
}

fn recorded(tools: &Tools, holder: &Holder) -> Result<Unconfined> {
    let path = path(tools, holder);
    let Some(bytes) = state::optional(fs::read(&path)).state_cannot("read", &path)? else {
        return Ok(Unconfined::new());
    };
    serde_json::from_slice(&bytes).map_err(Into::into).state_cannot("read", &path)
}

/// Notes the warning before the call, on disk, since another process may do the closing.
async fn record(
    tools: &Tools,
    caller: &Caller,
    owner: &SessionId,
    server: &str,
    warning: &str,
) -> Result<()> {
    tools.record_store(caller).await?;
    let tools = tools.clone();
    let holder = holder(&caller.incarnation, owner);
    let server = server.to_owned();
    let warning = warning.to_owned();
    blocking(move || {
        let _alone = lock(&tools.0.recording);
        let mut unconfined = recorded(&tools, &holder)?;
        if unconfined.insert(server, warning).is_some() {
            return Ok(());
        }
        let path = path(&tools, &holder);
        state::write(&path, json!(unconfined).to_string().as_bytes()).state_cannot("write", &path)
    })
    .await
}
