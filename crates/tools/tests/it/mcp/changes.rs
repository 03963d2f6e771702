//! Servers that restart, change their tools or speak only the newest protocol.

use homing_agent::tool::Toolbox;
use homing_testdb::free_port;
use serde_json::json;

use super::{SDK_SERVER, at_port, offers, python, scripted, serve_http, world};
use crate::support::{World, has};

/// With a handshake and a session, and with neither.
const ERAS: [&str; 2] = ["legacy", "modern"];

#[tokio::test]
async fn a_stdio_server_may_change_its_tools_or_die_and_no_call_is_sent_twice() {
    let Some(python) = python() else { return };
    for era in ERAS {
        let world = world(json!({"s": {"command": python, "args": [SDK_SERVER, era]}}));
        assert_eq!(world.tools.check_mcp().await, [""; 0]);
        let agent = world.agent().await;
        agent.ok("mcp__s__unlock", json!({})).await;
        assert!(offers(&world, "mcp__s__unlocked").await);
        assert!(!offers(&world, "mcp__s__unlock").await);
        assert_eq!(agent.ok("mcp__s__unlocked", json!({})).await, "found");

        agent.fails("mcp__s__note_and_exit", json!({"text": "once"}), "may or may not").await;
        agent.ok("mcp__s__note", json!({"text": "back"})).await;
        assert_eq!(world.read("notes"), "once\nback\n");
        assert!(!offers(&world, "mcp__s__unlocked").await);
        world.tools.shutdown().await;
    }
}

#[tokio::test]
async fn an_http_server_may_restart_with_other_tools_and_no_call_is_sent_twice() {
    let Some(python) = python() else { return };
    for era in ERAS {
        let host = World::new("");
        let (mut server, port) = serve_http(&python, &host, free_port().into(), &[era]).await;
        let world = world(json!({"s": at_port(port)}));
        let agent = world.agent().await;
        agent.ok("mcp__s__note", json!({"text": "first"})).await;

        server.kill().await.unwrap();
        let (mut server, _) = serve_http(&python, &host, port, &[era, "extra"]).await;
        agent.ok("mcp__s__note", json!({"text": "second"})).await;
        assert!(offers(&world, "mcp__s__extra").await);

        agent.fails("mcp__s__note_and_exit", json!({"text": "once"}), "may or may not").await;
        server.wait().await.unwrap();
        agent.fails("mcp__s__note", json!({"text": "while it is down"}), "refused").await;
        assert!(offers(&world, "mcp__s__note").await);
        let _server = serve_http(&python, &host, port, &[era]).await;
        agent.ok("mcp__s__note", json!({"text": "back"})).await;
        assert!(!offers(&world, "mcp__s__extra").await);
        assert_eq!(host.read("notes"), "first\nsecond\nonce\nback\n");
        world.tools.shutdown().await;
    }
}

#[tokio::test]
async fn tools_that_change_with_no_call_and_no_notice_are_seen() {
    let world = scripted(json!([{"name": "old"}]));
    assert!(offers(&world, "mcp__s__old").await);
    world.write("tools.json", json!([{"name": "new"}]).to_string());
    assert!(offers(&world, "mcp__s__new").await);
    world.agent().await.fails("mcp__s__old", json!({}), "no tool named").await;
    world.tools.shutdown().await;
}

#[tokio::test]
async fn a_renamed_tool_also_has_the_common_name_and_its_own() {
    let long = "x".repeat(70);
    let world = scripted(json!([{"name": "files.delete"}, {"name": "plain"}, {"name": long}]));
    let tools = world.tools.tools().await;
    let names = tools.iter().map(|tool| &tool.spec.name).filter(|name| name.starts_with("mcp__"));
    let names: Vec<&String> = names.collect();
    let others: Vec<Vec<String>> = names.iter().map(|name| world.tools.other_names(name)).collect();
    assert_eq!(others[0], ["mcp__s__files_delete", "mcp__s__files.delete"]);
    assert_eq!(others[1], [""; 0]);
    assert_eq!(others[2], [format!("mcp__s__{long}")]);
    has(&world.agent().await.ok(names[0], json!({})).await, "ran files.delete");
    world.tools.shutdown().await;
}
