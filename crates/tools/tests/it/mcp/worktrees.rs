//! Calls from an agent in a worktree.

use homing_agent::tool::{Caller, Toolbox};
use serde_json::json;

use super::{SCRIPTED, SDK_SERVER, at_port, python, serve_http, world};
use crate::support::{World, alive, has, isolated, scope};

const DETAIL: &str = "mcp_outside_worktree";

#[tokio::test]
async fn a_worktree_has_a_stdio_server_of_its_own_which_stops_with_it() {
    let Some(python) = python() else { return };
    let world = world(json!({"s": {"command": python, "args": [SDK_SERVER]}}));
    world.commit();
    let owner = isolated("root.a");
    let child = world.open(owner.clone()).await;
    let below = Caller { worktree: owner.worktree.clone(), ..scope("root.a.b") };
    let grandchild = world.open(below.clone()).await;
    assert_eq!(grandchild.ok("mcp__s__note", json!({"text": "below"})).await, "noted");
    let pid = grandchild.ok("mcp__s__pid", json!({})).await;
    world.tools.close(&below).await;
    assert_eq!(child.ok("mcp__s__pid", json!({})).await, pid);

    let closed = world.tools.close(&owner).await;
    assert!(!alive(pid.parse().unwrap()));
    assert!(!world.path("notes").exists() && !closed.details.contains_key(DETAIL));
    let branch = closed.details["branch"].as_str().unwrap();
    assert_eq!(world.git(&format!("show {branch}:notes")), "below\n");

    let pid = world.open(isolated("root.c")).await.ok("mcp__s__pid", json!({})).await;
    world.tools.sweep(&owner.incarnation, false).await;
    assert!(!alive(pid.parse().unwrap()));
    world.assert_nothing_left();
}

#[tokio::test]
async fn an_http_server_is_a_warning_in_the_result_and_the_outcome_unless_it_only_reads() {
    let Some(python) = python() else { return };
    let host = World::new("");
    let (_server, port) = serve_http(&python, &host, 0, &[]).await;
    let world = world(json!({"s": at_port(port)}));
    world.commit();
    let reader = isolated("root.reader");
    assert!(!world.open(reader.clone()).await.ok("mcp__s__pid", json!({})).await.contains("MCP"));
    assert!(!world.tools.close(&reader).await.details.contains_key(DETAIL));

    let writer = isolated("root.writer");
    let result = world.open(writer.clone()).await.ok("mcp__s__note", json!({"text": "a"})).await;
    let warning = "the MCP server s is not confined to the worktree, as it is reached over HTTP";
    has(&result, warning);
    world.tools.shutdown().await;
    // Another process does the closing, and the server has left its config.
    has(&world.reopen("").close(&writer).await.details[DETAIL].to_string(), warning);
}

#[tokio::test]
async fn a_stdio_server_that_cannot_be_confined_is_a_warning() {
    let world = World::with("", |options| {
        let servers = json!({"mcpServers": {
            "untracked": {"command": "python3", "args": ["untracked.py"]},
            "absolute": {"command": "python3", "args": [SCRIPTED, options.workspace]},
        }});
        options.mcp = homing_tools::McpConfig::parse(servers.to_string()).unwrap();
    });
    world.write("tools.json", json!([{"name": "t"}]).to_string());
    world.commit();
    world.write("untracked.py", std::fs::read(SCRIPTED).unwrap());
    let child = world.open(isolated("root.a")).await;
    has(&child.ok("mcp__untracked__t", json!({})).await, "does not start in the worktree");
    has(&child.ok("mcp__absolute__t", json!({})).await, "has the main checkout's path");
    let closed = world.tools.close(&isolated("root.a")).await;
    assert_eq!(closed.details[DETAIL].as_array().unwrap().len(), 2);
    world.tools.shutdown().await;
}

#[tokio::test]
async fn a_copy_starts_only_for_a_call_and_never_from_a_script_that_was_changed() {
    let world = world(json!({"s": {"command": "sh", "args": ["server.sh"], "cwd": "bin"}}));
    let script = format!("touch started; exec python3 '{SCRIPTED}'");
    world.write("bin/server.sh", &script);
    world.write("bin/tools.json", json!([{"name": "t"}]).to_string());
    world.commit();

    let careful = world.open(isolated("root.careful")).await;
    world.tools.tools().await;
    careful.shell("test ! -e bin/started").await.unwrap();
    assert!(!careful.ok("mcp__s__t", json!({})).await.contains("not confined"));
    careful.shell("test -e bin/started && echo >> bin/server.sh").await.unwrap();
    assert!(!careful.ok("mcp__s__t", json!({})).await.contains("not confined"));

    let editor = world.open(isolated("root.editor")).await;
    editor.ok("read_file", json!({"path": "bin/server.sh"})).await;
    editor.write(1, "bin/server.sh", &script.replace("started", "changed")).await;
    let warning = "server.sh there differs from the main checkout's";
    has(&editor.ok("mcp__s__t", json!({})).await, warning);
    editor.shell("test ! -e bin/changed").await.unwrap();
    has(&world.tools.close(&isolated("root.editor")).await.details[DETAIL].to_string(), warning);
    world.tools.shutdown().await;
}
