//! Against the reference server, `@modelcontextprotocol/server-everything`.

use std::process::Stdio;

use homing_agent::tool::{Invocation, Toolbox};
use homing_testdb::free_port;
use homing_tools::McpConfig;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use super::{at_port, world};
use crate::support::{alive, has, skip, until};

const VARIABLE: &str = "HOMING_TEST_MCP_SERVER";

fn reference() -> Option<String> {
    let script = std::env::var(VARIABLE).ok();
    if script.is_none() {
        skip(&format!("{VARIABLE} does not name the reference server's dist/index.js"));
    }
    script
}

fn stdio() -> Value {
    let script = format!("${{{VARIABLE}}}");
    json!({
        "command": "sh",
        "args": ["-c", "echo $$ > pid; exec node \"$0\"", script],
        "env": {"GIVEN": "${HOMING_UNSET:-fallback}"},
    })
}

/// Starts the server over HTTP, and gives its port.
async fn serve_http(script: &str, port: u32) -> (Child, u32) {
    // On its own the server listens on every interface, at a fixed port.
    let loopback = "data:text/javascript,import net from 'node:net';\
        const listen = net.Server.prototype.listen;\
        net.Server.prototype.listen = function () {\
            return listen.call(this, PORT, '127.0.0.1', () => console.log('port', this.address().port)) }";
    let loopback = loopback.replace("PORT", &port.to_string());
    let mut node = Command::new("node");
    node.args(["--import", &loopback, script, "streamableHttp"]).kill_on_drop(true);
    let mut server = node.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut lines = BufReader::new(server.stdout.as_mut().unwrap()).lines();
    loop {
        if let Some(port) = lines.next_line().await.unwrap().unwrap().strip_prefix("port ") {
            let port = port.parse().unwrap();
            return (server, port);
        }
    }
}

#[tokio::test]
async fn a_stdio_server_starts_late_serves_calls_and_stops_at_shutdown() {
    let Some(_) = reference() else { return };
    let world = world(json!({"ref.1": stdio(), "broken": {"command": "false"}}));
    let agent = world.agent().await;
    assert!(world.records().is_empty());
    assert!(world.tools.tools().await.iter().any(|tool| tool.spec.name == "mcp__ref_1__get-sum"));
    has(&agent.ok("mcp__ref_1__get-sum", json!({"a": 2, "b": 3})).await, "5");
    has(&agent.ok("mcp__ref_1__get-tiny-image", json!({})).await, "[an image (image/png)");
    agent.fails("mcp__ref_1__get-sum", json!({"a": "x"}), "nvalid").await;
    agent.fails("mcp__ref_1__nonesuch", json!({}), "no tool named").await;
    let env: Value =
        serde_json::from_str(&agent.ok("mcp__ref_1__get-env", json!({})).await).unwrap();
    assert_eq!((&env["GIVEN"], &env["CARGO_PKG_NAME"]), (&json!("fallback"), &Value::Null));
    world.tools.shutdown().await;
    assert!(!alive(world.pid("pid").await));
    world.assert_nothing_left();
}

#[tokio::test]
async fn a_server_that_died_is_started_again() {
    let Some(_) = reference() else { return };
    let name = "a-server-whose-name-leaves-no-room-for-the-names-of-its-tools";
    let world = world(json!({name: stdio()}));
    let tools = world.tools.tools().await;
    assert!(tools.iter().all(|tool| tool.spec.name.len() <= 64));
    let echo = tools.iter().find(|tool| tool.spec.description.starts_with("Echo")).unwrap();
    let pid = rustix::process::Pid::from_raw(world.pid("pid").await.cast_signed()).unwrap();
    rustix::process::kill_process(pid, rustix::process::Signal::KILL).unwrap();
    until(|| world.records().is_empty()).await;
    has(&world.agent().await.ok(&echo.spec.name, json!({"message": "back"})).await, "back");
    world.tools.shutdown().await;
}

#[tokio::test]
async fn an_http_server_serves_calls_within_their_timeout() {
    let Some(script) = reference() else { return };
    let (_server, port) = serve_http(&script, 0).await;
    let url = format!("http://127.0.0.1:{port}/mcp");
    let world = world(json!({
        "web": {"type": "http", "url": url, "headers": {"X-Key": "${HOMING_UNSET:-none}"}},
        "hasty": {"url": url, "timeout": 50},
    }));
    let agent = world.agent().await;
    has(&agent.ok("mcp__web__echo", json!({"message": "over http"})).await, "over http");
    let slow = json!({"duration": 600, "steps": 1});
    agent.fails("mcp__hasty__trigger-long-running-operation", slow, "no answer within 50ms").await;
    world.tools.shutdown().await;
}

/// This server refuses a session that it does not know with status 400 and an error with no id.
#[tokio::test]
async fn an_http_server_that_restarts_holds_up_no_call() {
    let Some(script) = reference() else { return };
    let (mut server, port) = serve_http(&script, free_port().into()).await;
    let world = world(json!({"web": at_port(port)}));
    let agent = world.agent().await;
    has(&agent.ok("mcp__web__echo", json!({"message": "before"})).await, "before");
    server.kill().await.unwrap();
    let (mut server, _) = serve_http(&script, port).await;
    has(&agent.ok("mcp__web__echo", json!({"message": "after"})).await, "after");

    // The restart comes when the session has been checked and the call is not yet sent.
    let arguments = json!({"message": "between"});
    let call = Invocation { tool: "mcp__web__echo", arguments, turn: 1, paths: Default::default() };
    let prepared = agent.0.prepare(call).await.unwrap();
    server.kill().await.unwrap();
    let (mut server, _) = serve_http(&script, port).await;
    has(&prepared.start().await.unwrap_err().to_string(), "No valid session");

    // The server dies once a call's stream has begun, which a client would resume.
    let arguments = json!({"duration": 600, "steps": 1});
    let call = Invocation {
        tool: "mcp__web__trigger-long-running-operation",
        arguments,
        turn: 1,
        paths: Default::default(),
    };
    let long = tokio::spawn(agent.0.prepare(call).await.unwrap().start());
    agent.ok("mcp__web__echo", json!({"message": "meanwhile"})).await;
    server.kill().await.unwrap();
    has(&long.await.unwrap().unwrap_err().to_string(), "the server was lost");
    world.tools.shutdown().await;
}

#[tokio::test]
async fn each_broken_server_says_why() {
    let world = world(json!({
        "a": {"command": "no-such-program"},
        "b": {"command": "sh", "args": ["-c", "echo no licence >&2"]},
        "c": {"command": "${HOMING_UNSET}"},
        "d": {"args": 1},
        "e": {},
        "off": {"command": "false", "disabled": true},
    }));
    let faults = world.tools.check_mcp().await;
    let causes = ["not on PATH", "no licence", "HOMING_UNSET is not set", "invalid", "give it a"];
    assert_eq!(faults.len(), causes.len());
    faults.iter().zip(causes).for_each(|(fault, cause)| has(fault, cause));
    world.agent().await.fails("mcp__b__any", json!({}), "no licence").await;
    has(&McpConfig::parse("{\n,").unwrap_err().to_string(), "line 2");
    world.assert_nothing_left();
}

#[tokio::test]
async fn an_http_failure_does_not_show_a_key_in_the_address() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp?key=hush", listener.local_addr().unwrap());
    tokio::spawn(async move { while listener.accept().await.is_ok() {} });
    let faults = world(json!({"web": {"url": url}})).tools.check_mcp().await;
    has(&faults[0], "the MCP server web is unavailable");
    assert!(!faults[0].contains("hush") && faults[0].contains("onnection"), "{faults:?}");
}
