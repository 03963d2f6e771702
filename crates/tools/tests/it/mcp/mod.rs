//! The MCP client, against servers made with the official SDKs and one that follows a script.

mod changes;
mod config;
mod floods;
mod reference;
mod results;
mod schemas;
mod worktrees;

use std::process::Stdio;

use homing_agent::tool::Toolbox;
use homing_tools::McpConfig;
use serde_json::{Value, json};
use tokio::process::{Child, Command};

use crate::support::{World, skip};

const SDK_SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/mcp/sdk_server.py");
const SCRIPTED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/mcp/scripted_server.py");

fn world(servers: Value) -> World {
    let text = format!("\u{feff}{}", json!({"mcpServers": servers}));
    World::with("", |options| {
        options.mcp = McpConfig::parse(&text).unwrap();
        options.secrets.push("CARGO_PKG_NAME".to_owned());
    })
}

/// A world whose server `s` lists these tools.
fn scripted(tools: Value) -> World {
    let world = world(json!({"s": {"command": "python3", "args": [SCRIPTED]}}));
    world.write("tools.json", tools.to_string());
    world
}

/// A Python that has the official SDK.
fn python() -> Option<String> {
    let python = std::env::var("HOMING_TEST_PYTHON").ok();
    if python.is_none() {
        skip("HOMING_TEST_PYTHON does not name a Python with the `mcp` package");
    }
    python
}

/// Starts the SDK's server over HTTP in the workspace of `host`, and gives its port.
async fn serve_http(python: &str, host: &World, port: u32, options: &[&str]) -> (Child, u32) {
    host.write("port", "");
    let mut command = Command::new(python);
    command.arg(SDK_SERVER).arg(format!("port={port}")).args(options).current_dir(host.path(""));
    command.stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true);
    (command.spawn().unwrap(), host.pid("port").await)
}

fn at_port(port: u32) -> Value {
    json!({"url": format!("http://127.0.0.1:{port}/mcp")})
}

async fn offers(world: &World, name: &str) -> bool {
    world.tools.tools().await.iter().any(|tool| tool.spec.name == name)
}
