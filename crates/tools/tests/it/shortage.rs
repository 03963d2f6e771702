use std::fs::File;

use homing_agent::tool::{Closed, Invocation, Programs, ToolError, Toolbox};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;

use crate::support::{World, is_alone, isolated, scope, shell_launch};

const CONFIG: &str = "
[tool_sessions.helper]
start.command = ['sh', '-c', 'echo ready; exec sleep 600']
[tools.helped]
description = 'Needs the helper'
command = ['echo', 'helped']
session = 'helper'
";

/// The same as `is_alone`, and that process then has few descriptors.
fn is_alone_and_limited(test: &str) -> bool {
    if !is_alone(test) {
        return false;
    }
    let limit = Rlimit { current: Some(128), ..getrlimit(Resource::Nofile) };
    setrlimit(Resource::Nofile, limit).unwrap();
    true
}

fn take_all_descriptors() -> Vec<File> {
    std::iter::from_fn(|| File::open("/dev/null").ok()).collect()
}

/// Frees one descriptor after another, so that each step of `attempt` is in turn the one to fail.
async fn with_fewest_descriptors<T>(attempt: impl AsyncFn() -> Result<T, ToolError>) -> T {
    let mut taken = take_all_descriptors();
    let all = taken.len();
    loop {
        match attempt().await {
            Ok(done) => {
                assert!(taken.len() < all, "it needed no descriptor");
                return done;
            }
            Err(ToolError::Transient(_)) => drop(taken.pop().unwrap()),
            Err(error) => panic!("{error:?}"),
        }
    }
}

#[tokio::test]
async fn whichever_step_lacks_a_descriptor_the_trouble_is_transient_and_nothing_has_run() {
    if !is_alone_and_limited(
        "shortage::whichever_step_lacks_a_descriptor_the_trouble_is_transient_and_nothing_has_run",
    ) {
        return;
    }
    let world = World::new(CONFIG);
    world.write("deep/er/a", "needle\n");
    world.commit();
    let bench = world.agent().await.0;
    for (tool, arguments, expected) in [
        ("shell", json!({"command": "echo >> ran; cat deep/er/a"}), "needle\n"),
        ("helped", json!({}), "helped\n"),
        ("write_file", json!({"path": "b", "content": "x"}), "Created b (1 bytes)."),
    ] {
        let invocation = Invocation { tool, arguments, turn: 1, paths: Default::default() };
        let prepared =
            with_fewest_descriptors(async || bench.prepare(invocation.clone()).await).await;
        assert_eq!(prepared.start().await.unwrap(), expected);
    }
    let grep = Invocation {
        tool: "grep",
        arguments: json!({"pattern": "needle"}),
        turn: 1,
        paths: Default::default(),
    };
    let found = with_fewest_descriptors(async || bench.call(grep.clone()).await).await;
    assert_eq!(found, "deep/er/a:1:needle\n");

    let root = scope("root");
    for sandboxed in [false, true] {
        let prepare =
            async || world.tools.prepare(&root, shell_launch("echo >> ran", sandboxed)).await;
        assert_eq!(with_fewest_descriptors(prepare).await.start().await.failure, None);
    }
    assert_eq!(world.read("ran"), "\n\n\n");
    with_fewest_descriptors(async || world.tools.open(isolated("root.a")).await).await;
    assert_eq!(world.tools.close(&isolated("root.a")).await.failure, None);

    let taken = take_all_descriptors();
    let (closed, ()) = tokio::join!(world.tools.close(&root), async {
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        drop(taken);
    });
    assert_eq!(closed, Closed::default());
    world.assert_nothing_left();
}

#[tokio::test]
async fn a_call_that_is_prepared_and_dropped_has_no_effect() {
    let world = World::new("");
    let bench = world.agent().await.0;
    for (tool, arguments) in [
        ("shell", json!({"command": "touch a"})),
        ("write_file", json!({"path": "a", "content": ""})),
    ] {
        drop(
            bench
                .prepare(Invocation { tool, arguments, turn: 1, paths: Default::default() })
                .await
                .unwrap(),
        );
    }
    assert_eq!(world.tools.close(&scope("root")).await, Closed::default());
    assert!(!world.path("a").exists());
    assert_eq!(world.tools.diff("one", &scope("root").session).await.unwrap().edits, []);
    world.assert_nothing_left();
}
