//! The toolbox of agents that have only functions.

use std::sync::Arc;

use async_trait::async_trait;

use super::{
    CallResult, Caller, Closed, Finished, Folder, Invocation, Launch, Prepared, Programs, Tool,
    ToolError, Toolbox, Workbench,
};
use crate::access::Access;
use crate::permissions::{PathRules, Permission};

/// Has no tool, runs no program and keeps nothing.
#[derive(Clone, Copy, Debug)]
pub struct NoWorkspace;

fn refusal(what: &str) -> ToolError {
    ToolError::Model(format!("there is no workspace here, so there is no {what}"))
}

#[async_trait]
impl Toolbox for NoWorkspace {
    fn has_workspace(&self) -> bool {
        false
    }

    async fn tools(&self) -> Vec<Tool> {
        Vec::new()
    }

    fn access(&self, _: &str) -> Access {
        Access::Execute
    }

    fn needs_close(&self, _: &str) -> bool {
        false
    }

    async fn open(&self, caller: Caller) -> Result<Box<dyn Workbench>, ToolError> {
        match caller.worktree {
            Some(_) => Err(refusal("worktree; leave out `isolation`")),
            None => Ok(Box::new(Self)),
        }
    }

    async fn find_folder(&self, _: &Caller) -> Option<Arc<dyn Folder>> {
        None
    }

    async fn head(&self, _: &Caller) -> Result<Option<String>, ToolError> {
        Ok(None)
    }

    fn workspace_head(&self) -> Result<Option<String>, ToolError> {
        Ok(None)
    }

    async fn close(&self, _: &Caller) -> Closed {
        Closed::default()
    }

    async fn sweep(&self, _: &str, _: bool) {}

    async fn forget(&self, _: &str) {}
}

impl Folder for NoWorkspace {
    fn judge(&self, _: &str, _: &PathRules) -> Permission {
        Permission::Deny
    }
}

#[async_trait]
impl Workbench for NoWorkspace {
    fn folder(&self) -> &dyn Folder {
        self
    }

    async fn prepare(&self, invocation: Invocation<'_>) -> Result<Prepared<CallResult>, ToolError> {
        Err(refusal(&format!("tool {}", invocation.tool)))
    }
}

#[async_trait]
impl Programs for NoWorkspace {
    async fn prepare(&self, _: &Caller, _: Launch) -> Result<Prepared<Finished>, ToolError> {
        Err(refusal("way to run a program"))
    }
}
