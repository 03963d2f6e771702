//! What every built-in tool declares.

use homing_agent::tool::{Access, CallResult, Prepared, Tool, ToolError, ToolSpec};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::error::Result;

/// The arguments of a built-in tool. A model sees the doc comments of their fields.
pub(crate) trait BuiltIn: DeserializeOwned + JsonSchema + Send + Sync + 'static {
    const NAME: &str;
    const ACCESS: Access;
    const DESCRIPTION: &str;

    fn tool() -> Tool {
        Tool { spec: ToolSpec::of::<Self>(Self::NAME, Self::DESCRIPTION), access: Self::ACCESS }
    }
}

pub(crate) type PreparedCall = Result<Prepared<CallResult>, ToolError>;
