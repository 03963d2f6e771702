//! The commit that a worktree starts from.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use homing_testkit::{Gate, MockModel, Reply, json};
use serde_json::Value;

use super::{echo, shell};
use crate::run::delegating;
use crate::support::Machine;

fn isolate(name: &str) -> Value {
    json!({"task": name, "name": name, "isolation": "worktree"})
}

/// Arguments for the shell, which commits a new file.
fn commit(file: &str) -> Value {
    let git = "git -c user.name=A -c user.email=a@localhost";
    json!({"command": format!("touch {file} && git add . && {git} commit -qm {file}")})
}

fn list_and_add() -> Reply {
    shell("echo saw $(ls).; echo work > own")
}

#[test]
fn each_child_starts_from_what_its_parent_had_committed_at_its_spawn() {
    let mock = MockModel::start(|request| match (request.task.as_str(), request.turn()) {
        ("top", 0) => Reply::call("shell", commit("one"))
            .and_call("spawn_agent", isolate("a"))
            .and_call("shell", commit("two"))
            .and_call("spawn_agent", isolate("b"))
            .and_call("shell", commit("three"))
            .and_call("wait_agents", "{}"),
        (_, 0) => list_and_add(),
        _ => echo(request),
    });
    // With one slot, no child runs before the last commit.
    let machine = Machine::with_model(&mock, "[limits]\nmax_running = 1");
    machine.commit();
    let ran = machine.homing(&["run", "top", "--id", "t", "--allow", "shell"]).exits(0);
    let ran = ran.says("saw one.").says("saw one two.");
    assert_eq!(ran.stdout.matches("1 file changed, 1 insertion(+)").count(), 2, "{}", ran.stdout);
    for child in ["t.a", "t.b"] {
        let patch = machine.homing(&["diff", child]).exits(0).says("+work").stdout;
        assert_eq!(patch.matches("diff --git").count(), 1, "{patch}");
    }
}

#[test]
fn a_parent_in_a_worktree_hands_on_its_own_commits() {
    let mock = MockModel::start(|request| match (request.task.as_str(), request.turn()) {
        ("top", 0) => Reply::call("spawn_agent", isolate("a")).and_call("wait_agents", "{}"),
        ("a", 0) => Reply::call("shell", commit("one"))
            .and_call("spawn_agent", isolate("b"))
            .and_call("wait_agents", "{}"),
        ("b", 0) => list_and_add(),
        _ => echo(request),
    });
    let machine = Machine::with_model(
        &mock,
        "[agents.worker]\nprompt = 'Work.'\ntools = ['shell', 'spawn_agent', 'wait_agents']",
    );
    machine.commit();
    machine.homing(&["run", "top", "--id", "t", "--allow", "shell"]).exits(0).says("saw one.");
    machine.homing(&["diff", "t.a.b"]).exits(0).says("+work").omits("b/one");
}

#[test]
fn a_crash_between_the_spawn_and_the_first_run_keeps_the_base() {
    let gate = Gate::new();
    let held = gate.clone();
    let mock = MockModel::start(move |request| match (request.task.as_str(), request.turn()) {
        ("top", 0) => Reply::call("spawn_agent", isolate("a")),
        ("top", 1) => Reply::call("wait_agents", "{}").held(&held),
        (_, 0) => list_and_add(),
        _ => echo(request),
    });
    let machine = Machine::with_model(&mock, "[limits]\nmax_running = 1");
    machine.write("work/before", "").commit();
    let run = machine.start(&["run", "top", "--id", "t", "--allow", "shell"]);
    mock.wait_for(|request| request.turn() == 1);
    run.kill();
    assert_eq!(machine.session("t.a")["status"], "queued");
    machine.write("work/after", "").commit();
    gate.open();
    machine.homing(&["resume", "t"]).exits(0).says("saw before.");
}

#[test]
fn a_list_keeps_its_base_for_retries_and_for_items_that_come_later() {
    let machine = Machine::new();
    machine.write("work/before", "").commit();
    let base = machine.git(&["rev-parse", "HEAD"]);
    let script = format!("test -e {} && ls", machine.path("mended").display());
    let each = ["each", "--worktree", "--id", "t", "--json", "--", "sh", "-c", &script];
    machine.homing_reading("a", &each).exits(1);
    machine.write("mended", "").write("work/after", "").commit();
    let report = machine.homing_reading("a\nb", &each).exits(0).json();
    for item in [&report["items"][0], &report["items"][1]] {
        assert_eq!(item["output"], "before");
        assert_eq!(item["details"]["base"], base.trim());
    }
}

#[test]
fn a_tree_with_no_worktree_never_runs_git() {
    let mock = MockModel::start(|request| match (request.task.as_str(), request.turn()) {
        ("top", 0) => delegating(&["a"]),
        _ => Reply::text("Done."),
    });
    let machine = Machine::with_model(&mock, "[sandbox]\nenabled = false");
    machine.commit();
    machine.write("bin/git", format!("#!/bin/sh\necho >> {}\n", machine.path("ran").display()));
    fs::set_permissions(machine.path("bin/git"), fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:/usr/bin:/bin", machine.path("bin").display());
    machine.homing_with(&[("PATH", &path)], &["run", "top"]).exits(0);
    assert!(!machine.path("ran").exists());
}
