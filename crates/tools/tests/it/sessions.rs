use std::fs;
use std::path::Path;

use homing_agent::tool::{Caller, Closed, Toolbox};
use serde_json::json;

use crate::support::{World, alive, has, scope, stubborn, until};

pub const CONFIG: &str = r#"
[tool_sessions.helper]
start = { command = ["sh", "start.sh"], timeout = "100s" }
stop = { command = ["sh", "stop.sh"] }

[tools.plain]
description = ""
command = ["sh", "call.sh"]
session = "helper"

[tools.json]
description = ""
command = ["sh", "-c", 'echo "{\"output\": \"$HOMING_TOOL_SESSION_DIR\"}"']
protocol = "json"
session = "helper"
"#;

const STAY: &str = "echo port 1; exec sleep 600";

/// Each script notes in `log` that it ran, with its folder and home.
fn world(config: &str, start: &str, call: &str, stop: &str) -> World {
    let world = World::new(config);
    for (name, rest) in [("start", start), ("call", call), ("stop", stop)] {
        let note = format!(
            "test -d $HOMING_TOOL_SESSION_DIR && echo {name} $HOMING_TOOL_SESSION_DIR $HOME >> log"
        );
        world.write(&format!("{name}.sh"), format!("{note}\n{rest}"));
    }
    world
}

fn steps(world: &World) -> Vec<String> {
    world.read("log").lines().map(|line| line.split(' ').next().unwrap().to_owned()).collect()
}

async fn close(world: &World) {
    assert_eq!(world.tools.close(&scope("root")).await, Closed::default());
    world.assert_nothing_left();
}

#[tokio::test]
async fn an_unused_tool_session_neither_starts_nor_makes_a_folder() {
    let world = world(CONFIG, STAY, "", "");
    world.agent().await.ok("glob", json!({"pattern": "*"})).await;
    close(&world).await;
    assert!(!world.path("log").exists() && !world.top.join("state").exists());
}

#[tokio::test]
async fn calls_share_one_start_a_folder_and_the_home() {
    let start = format!("echo $$ > pid; {STAY}");
    let world = world(CONFIG, &start, "echo $HOMING_TOOL_SESSION_READY", "exit 1");
    let agent = world.agent().await;
    let (ready, folder) = tokio::join!(agent.ok("plain", json!({})), agent.ok("json", json!({})));
    assert_eq!(ready, "port 1\n");
    world.agent().await.ok("plain", json!({})).await;
    close(&world).await;
    close(&world).await;
    let home = std::env::var("HOME").unwrap();
    let expected =
        ["start", "call", "call", "stop"].map(|step| format!("{step} {folder} {home}\n"));
    assert_eq!(world.read("log"), expected.concat());
    assert!(!Path::new(&folder).exists() && !alive(world.pid("pid").await));
}

#[tokio::test]
async fn other_agents_and_follow_ups_get_their_own() {
    let world = world(CONFIG, STAY, "", "");
    let mut folders = std::collections::HashSet::new();
    for scope in [scope("root"), scope("root.a"), Caller { assignment: 2, ..scope("root") }] {
        assert!(folders.insert(world.open(scope).await.ok("json", json!({})).await));
    }
    world.tools.sweep("one", false).await;
    assert_eq!(steps(&world), ["start", "start", "start", "stop", "stop", "stop"]);
    world.assert_nothing_left();
}

#[tokio::test]
async fn an_exit_before_ready_is_one_cached_error_and_stop_still_runs() {
    let world = world(CONFIG, "echo no display >&2; exit 4", "", "");
    let agent = world.agent().await;
    for _ in 0..2 {
        agent
            .fails("plain", json!({}), "exited with code 4 before printing a line\nno display")
            .await;
    }
    close(&world).await;
    assert_eq!(steps(&world), ["start", "stop"]);
}

#[tokio::test]
async fn a_start_that_is_never_ready_is_stopped() {
    let world = world(CONFIG, "echo $$ > pid; exec sleep 600", "", "");
    let agent = world.agent().await;
    let ((), pid) = tokio::join!(agent.fails("plain", json!({}), "no line within 1m 40s"), async {
        let pid = world.pid("pid").await;
        // The task that sets the timer may not have run yet.
        tokio::task::yield_now().await;
        tokio::time::pause();
        tokio::time::advance(std::time::Duration::from_secs(101)).await;
        tokio::time::resume();
        pid
    });
    assert!(!alive(pid));
    agent.fails("plain", json!({}), "no line within").await;
    close(&world).await;
    assert_eq!(steps(&world), ["start", "stop"]);
}

#[tokio::test]
async fn a_helper_that_exits_takes_its_descendants_and_is_not_restarted() {
    let start = format!("{} & echo ready; until [ -e go ]; do sleep 0.01; done", stubborn("pid"));
    let world = world(CONFIG, &start, "", "");
    let agent = world.agent().await;
    agent.ok("plain", json!({})).await;
    let pid = world.pid("pid").await;
    world.write("go", "");
    until(|| !alive(pid)).await;
    let error = loop {
        if let Err(error) = agent.call(1, "json", json!({})).await {
            break error;
        }
    };
    has(&error, "has ended");
    assert!(world.records().iter().all(|it| fs::read_to_string(it).unwrap().contains("folder")));
    close(&world).await;
    assert_eq!(steps(&world), ["start", "call", "stop"]);
}

#[tokio::test]
async fn a_record_that_cannot_be_deleted_is_reported_and_stops_no_cleanup() {
    let world = world(CONFIG, STAY, &stubborn("pid"), "");
    let agent = world.agent().await;
    let (_, (pid, closed)) = tokio::join!(agent.call(1, "plain", json!({})), async {
        let pid = world.pid("pid").await;
        for record in
            world.records().iter().filter(|it| fs::read_to_string(it).unwrap().contains("leader"))
        {
            fs::remove_file(record).unwrap();
            fs::create_dir(record).unwrap();
        }
        (pid, world.tools.close(&scope("root")).await)
    });
    has(&closed.failure.unwrap(), "cannot delete the record");
    assert!(!alive(pid));
    assert_eq!(steps(&world), ["start", "call", "stop"]);
}

#[tokio::test]
async fn a_call_dropped_while_the_helper_starts_does_not_start_it_twice() {
    let world = world(CONFIG, &format!("until [ -e go ]; do sleep 0.01; done; {STAY}"), "", "");
    let agent = world.agent().await;
    tokio::select! {
        result = agent.call(1, "plain", json!({})) => panic!("{result:?}"),
        () = until(|| world.path("log").exists()) => world.write("go", ""),
    }
    agent.ok("plain", json!({})).await;
    close(&world).await;
    assert_eq!(steps(&world), ["start", "call", "stop"]);
}

#[tokio::test]
async fn one_tool_can_be_executed_with_no_model() {
    let world = world(CONFIG, STAY, "echo works", "");
    assert_eq!(world.tools.execute("plain", json!({})).await.unwrap(), "works\n");
    assert_eq!(steps(&world), ["start", "call", "stop"]);
    world.assert_nothing_left();
}
