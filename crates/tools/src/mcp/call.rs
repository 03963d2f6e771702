//! Finding the server for a call, and making it.

use std::sync::Arc;

use homing_agent::tool::{CallResult, ToolError};
use serde_json::Value;

use super::connection::Connection;
use super::error::CallError;
use super::listing::{Listed, may_belong_to};
use super::schema::OwnKeys;
use super::server::Server;
use super::{Servers, result};
use crate::Tools;
use crate::error::{Result, for_model};
use crate::program::Place;

/// A tool that was found, and not yet called.
pub(crate) struct Call {
    connection: Arc<Connection>,
    own_name: String,
    own_keys: OwnKeys,
    pub(super) claims_to_only_read: bool,
    /// What the model is told along with the result.
    pub(super) warning: Option<String>,
}

impl Call {
    /// The call of this tool, if the server has it.
    pub(super) async fn on(server: &Server, tools: &Tools, name: &str) -> Result<Option<Self>> {
        let (connection, listing) = server.connect_for_call(tools).await?;
        let call = |listed: &Listed| Self {
            connection,
            own_name: listed.own_name.clone(),
            own_keys: listed.own_keys.clone(),
            claims_to_only_read: listed.claims_to_only_read,
            warning: None,
        };
        Ok(listing.get(name).map(call))
    }

    pub(crate) async fn run(self, arguments: Value) -> CallResult {
        let result = self.send(arguments).await;
        let Some(warning) = &self.warning else { return result.map_err(for_model) };
        match result {
            Ok(text) => Ok(format!("{text}\n[{warning}]")),
            Err(error) => Err(ToolError::Model(format!("{error}\n[{warning}]"))),
        }
    }

    async fn send(&self, arguments: Value) -> Result<String, CallError> {
        let Value::Object(arguments) = arguments else { return Err(CallError::NotAnObject) };
        let arguments = self.own_keys.restore(arguments);
        result::render(&self.connection.call(&self.own_name, arguments).await?)
    }
}

impl Servers {
    /// Gets a call from this place ready, if a server has the tool.
    pub(crate) async fn find(
        &self,
        tools: &Tools,
        place: &Place,
        name: &str,
    ) -> Result<Option<Call>> {
        let mut fault = None;
        for server in self.shared.iter().filter(|server| may_belong_to(&server.name, name)) {
            let found = match &place.caller.worktree {
                Some(owner) => self.find_for_worktree(tools, place, owner, server, name).await,
                None => Call::on(server, tools, name).await,
            };
            match found {
                Ok(Some(call)) => return Ok(Some(call)),
                Ok(None) => {}
                Err(unavailable) => fault = Some(unavailable),
            }
        }
        fault.map_or(Ok(None), Err)
    }
}
