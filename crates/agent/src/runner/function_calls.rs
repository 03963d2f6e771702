//! Calling a user's own functions.

use homing_runtime::RunError;
use serde_json::Value;

use super::clip::clip;
use super::item::{Item, calls_of};
use super::loop_state::Loop;
use super::settings::Settings;
use super::work::Work;
use crate::definitions::Definition;
use crate::functions::{Function, FunctionCall};
use crate::model::ToolCall;
use crate::tool::{CallResult, Prepared, ToolError};

/// More than this would fill most models' context, and far more could not be stored.
const MAX_RESULT: usize = 256 << 10;

impl Settings {
    /// The function that `agent` has under this name, if it has one and this process does too.
    pub(super) fn function(&self, agent: &Definition, name: &str) -> Option<&Function> {
        self.functions.get(name).filter(|_| agent.tools.has_function(name))
    }
}

impl<'a> Work<'a> {
    /// The agent's functions. It must not go on without one, since its work may depend on it.
    pub(super) fn functions(&self) -> Result<Vec<&'a Function>, RunError> {
        let settings = self.settings;
        let agent = &self.spec.definition;
        let find = |name: &String| {
            settings.functions.get(name).ok_or_else(|| {
                RunError::pause(format_args!(
                    "the agent `{}` has the tool `{name}`, which this program lacks; resume the \
                     session in a program that has it, or cancel it",
                    agent.name
                ))
            })
        };
        agent.tools.functions.iter().map(find).collect()
    }
}

impl<'a> Loop<'a> {
    /// The function that answers calls of this tool, if one does.
    pub(super) fn function(&self, tool: &str) -> Option<&'a Function> {
        self.work.settings.function(&self.work.spec.definition, tool)
    }

    /// Gets one of the last turn's calls ready. The function is not called until that is started.
    pub(super) fn prepare_function(
        &self,
        function: &Function,
        call: &ToolCall,
        arguments: Value,
    ) -> Prepared<CallResult> {
        let function = function.clone();
        let models = self.work.settings.models.clone();
        let call = FunctionCall {
            tool: call.name.clone(),
            key: self.idempotency_key(call),
            session: self.work.run.session().clone(),
            arguments,
        };
        Prepared::new(async move {
            let mut result = function.call(call).await;
            if let Ok(text) | Err(ToolError::Model(text)) = &mut result
                && text.len() > MAX_RESULT
            {
                // First, because a key that is cut in two would not be found.
                models.hide_keys(text);
                *text = clip(text, MAX_RESULT);
            }
            result
        })
    }

    /// A model's own ids repeat in other sessions, and after a compaction. A turn's number does not.
    fn idempotency_key(&self, call: &ToolCall) -> String {
        let run = &*self.work.run;
        let blocks = run.history().iter().rev().find_map(Item::blocks).unwrap_or_default();
        let place = calls_of(blocks).take_while(|earlier| earlier.id != call.id).count();
        format!("{}-{}-{place}", self.work.caller.incarnation, run.tree_turn())
    }
}
