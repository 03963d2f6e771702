//! The host's first call, which declares its code and opens the runtime.

use std::sync::Arc;

use homing_agent::definitions::AppAgent;
use homing_agent::functions::{Function, FunctionCall, Functions, Traits};
use homing_agent::hosted::{Fault, Message};
use homing_agent::tool::{CallResult, ToolError, ToolSpec};
use homing_workspace::{App, Overrides, Role, Runtime, Workspace};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::connection::{Call, Connection, fault_of};
use super::serving::{self, Address, Serving};
use super::wire::Code;
use crate::cli::terminal::logs;
use crate::cli::{Global, os};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// As many as `homing serve` runs at once by default.
const MAX_TREES: u32 = 256;

/// The one field that every release's first call has.
#[derive(Deserialize)]
struct Version {
    version: String,
}

#[derive(Deserialize)]
struct Hello {
    /// What people know the program by.
    name: String,
    /// Whether to run every unfinished tree, and not only those that the host waits for.
    adopt: bool,
    allow: Vec<String>,
    agents: Vec<AppAgent>,
    tools: Vec<Tool>,
    serve: Option<serving::Options>,
}

#[derive(Deserialize)]
struct Tool {
    name: String,
    description: String,
    parameters: Value,
    read_only: bool,
    approval: bool,
    pins_to_host: bool,
}

/// The answer to the first call.
#[derive(Serialize)]
pub(super) struct Greeting {
    warnings: Vec<String>,
    /// The command, with the flags that lead to this workspace and store.
    command: String,
    server: Option<Address>,
}

pub(super) struct Opened {
    pub(super) runtime: Runtime,
    pub(super) greeting: Greeting,
    pub(super) server: Option<Serving>,
}

pub(super) async fn open(
    global: &Global,
    connection: &Connection,
    call: &Call,
) -> Result<Opened, Fault> {
    let Version { version } = call.parse()?;
    if version != VERSION {
        let message = format!(
            "the package is version {version} and its engine is {VERSION}; install Homing again"
        );
        return Err(Fault::new("invalid", message));
    }
    let hello: Hello = call.parse()?;
    logs::init("warn", false);
    os::raise_open_file_limit();

    let app = App {
        name: hello.name,
        agents: hello.agents,
        functions: functions(connection, hello.tools)?,
        host: Arc::new(connection.clone()),
    };
    let overrides = Overrides::allowing(hello.allow);
    let workspace = Workspace::load_app(&global.location(), overrides, app).map_err(fault_of)?;
    // First, so that a server which cannot start takes no tree.
    let bound = hello.serve.map(|options| serving::bind(options, &workspace)).transpose()?;
    let max_trees = workspace.setup().server.max_concurrent_jobs.get().max(MAX_TREES);
    let role = if hello.adopt { Role::Worker { max_trees } } else { Role::OwnTrees };
    let runtime = workspace.open(role).await.map_err(fault_of)?;

    let (server, address) = bound.map(|bound| bound.serve(&runtime)).unzip();
    let command = global.command_line("").trim_end().to_owned();
    let greeting = Greeting { warnings: runtime.workspace().warnings(), command, server: address };
    Ok(Opened { runtime, greeting, server })
}

fn functions(connection: &Connection, tools: Vec<Tool>) -> Result<Functions, Fault> {
    let mut functions = Functions::default();
    for Tool { name, description, parameters, read_only, approval, pins_to_host } in tools {
        let spec = ToolSpec { name, description, parameters };
        let traits = Traits { read_only, approval, pins_to_host };
        let connection = connection.clone();
        Function::new(spec, traits, move |call| call_tool(connection.clone(), call))
            .and_then(|function| functions.add(function))
            .map_err(|error| Fault::new("invalid", error))?;
    }
    Ok(functions)
}

/// A call is a task in the host that asks for nothing, and ends with the text for the model.
async fn call_tool(connection: Connection, call: FunctionCall) -> CallResult {
    let FunctionCall { tool, key, session, arguments } = call;
    let mut link = connection.link(Code::Tool { tool, session: session.to_string() });
    link.start(&json!({"key": key, "arguments": arguments}));
    match link.next().await {
        Message::Returned(text) => serde_json::from_str(text.get())
            .map_err(|error| ToolError::Model(format!("the tool's result is not text: {error}"))),
        Message::Raised(raised) => Err(ToolError::Model(raised.message)),
        Message::Request(request) => Err(ToolError::Model(request.unknown().to_string())),
    }
}
