//! What becomes of an ACP agent's requests for permission.

use homing_testkit::{AcpAgent, Gate, MockModel, Reply, json};

use super::{RUN, TASK, making, run_with, shell, spawn, write};
use crate::support::{Machine, Started};

#[test]
fn an_approval_outlives_the_process_that_asked_and_covers_one_call() {
    for agent in AcpAgent::KNOWN {
        let mock = making(vec![shell("echo ran >> log"); 2]);
        let machine = Machine::with_coder(agent, &mock, "");
        machine.homing(&RUN).exits(3).says("homing approve t");
        machine.assert_no_process();
        let call = machine.waiting_call();
        assert_eq!(call["tool"], "shell");
        assert_eq!(call["arguments"], json!({"command": "echo ran >> log"}));

        // The second call asks only if the mode was set again after the load.
        machine.homing(&["approve", "t", "--wait"]).exits(3);
        assert_eq!(machine.text("work/log"), "ran\n");
        machine.homing(&["approve", "t", "--wait"]).exits(0);
        assert_eq!(machine.text("work/log"), "ran\nran\n");
        assert_eq!(machine.logged("answered id-allow_once"), 2);
        assert_eq!(mock.requests().pop().unwrap().heard(TASK), 1);
    }
}

#[test]
fn an_edit_is_shown_with_its_diff_and_a_denial_with_its_reason() {
    for agent in AcpAgent::KNOWN {
        let mock = making(vec![write("shed.txt", "red\n")]);
        let machine = Machine::with_coder(agent, &mock, "");
        machine.write("work/shed.txt", "grey\n").homing(&RUN).exits(3);
        let call = machine.waiting_call();
        assert_eq!(call["tool"], "edit_file");
        assert_eq!(call["arguments"]["path"], "shed.txt");
        machine.homing(&["approvals"]).says("shed.txt is changed:").says("-grey").says("+red");
        let denied = machine.homing(&["deny", "t", "--reason", "Use blue", "--wait"]).exits(0);
        assert!(denied.stdout.contains("Use blue"), "{}", denied.stdout);
        assert_eq!(machine.text("work/shed.txt"), "grey\n");
    }
}

#[test]
fn a_stored_approval_does_not_cover_another_call() {
    let mock = MockModel::replying([write("shed.txt", "red"), write("shed.txt", "green")]);
    let machine = Machine::with_coder(AcpAgent::Codex, &mock, "");
    machine.homing(&RUN).exits(3);
    machine.homing(&["approve", "t", "--wait"]).exits(3);
    machine
        .homing(&["approvals"])
        .says("shed.txt is created, or replaced whole:\n@@ ")
        .says("\n+green\n");
    assert!(!machine.path("work/shed.txt").exists());
}

#[test]
fn a_stored_denial_answers_the_same_call_once() {
    let mock = MockModel::replying([shell("touch made")]);
    let machine = Machine::with_coder(AcpAgent::Opencode, &mock, "");
    machine.homing(&RUN).exits(3);
    machine.homing(&["deny", "t", "--reason", "Not now", "--wait"]).exits(3);
    assert_eq!(machine.logged("answered id-reject_once"), 1);
    assert!(!machine.path("work/made").exists());
}

/// A tree whose child `t.c` waits for an approval, while its root keeps the process alive.
fn with_live_owner(coder: &str, gate: &Gate) -> (MockModel, Machine, Started) {
    let mock = MockModel::replying([
        spawn("coder", "c"),
        Reply::call("wait_agents", json!({})).held(gate),
        Reply::text("Done."),
    ]);
    let machine = Machine::with_model(&mock, coder);
    let run = machine.start(&["run", "go", "--id", "t"]);
    machine.wait_until("t.c", "paused");
    (mock, machine, run)
}

#[test]
fn a_prompt_decision_reaches_the_process_that_asked() {
    for agent in AcpAgent::KNOWN {
        let coding = making(vec![shell("touch yes"), shell("touch no")]);
        let gate = Gate::new();
        let (_mock, machine, run) = with_live_owner(&agent.config("coder", &coding), &gate);
        machine.homing(&["approve", "t.c"]).exits(0);
        coding.wait_for(|request| request.turn() == 1);
        machine.wait_until("t.c", "paused");
        machine.homing(&["deny", "t.c", "--reason", "One will do"]).exits(0);
        gate.open();
        run.wait().exits(0);
        assert_eq!(coding.requests().pop().unwrap().heard("One will do"), 1);
        assert!(machine.path("work/yes").exists() && !machine.path("work/no").exists());
        assert_eq!(machine.logged("start"), 1);
    }
}

#[test]
fn no_process_is_kept_through_a_long_pause() {
    let coding = making(vec![shell("touch made")]);
    let coder = AcpAgent::Claude.config("coder", &coding) + "[acp]\nstall_timeout = '3s'";
    let gate = Gate::new();
    let (_mock, machine, run) = with_live_owner(&coder, &gate);
    machine.wait_for_processes("acp_agent.py", 0);
    machine.homing(&["approve", "t.c"]).exits(0);
    gate.open();
    run.wait().exits(0);
    assert!(machine.path("work/made").exists());
}

#[test]
fn a_process_that_only_waits_for_approval_makes_room_for_one_with_work() {
    let mock = making(vec![shell("true")]);
    let machine = Machine::with_coder(AcpAgent::Claude, &mock, "[acp]\nmax_running = 1");
    machine.homing_reading("a\nb\nc\n", &["each", "--agent", "coder", "--id", "t"]).exits(3);
    machine.homing(&["resume", "t", "--allow", "shell"]).exits(0);
    assert_eq!(machine.logged("answered id-allow_once"), 3);
}

#[test]
fn the_rules_judge_its_commands_and_paths() {
    let rules =
        "[permissions]\nallow = ['shell(touch *)', 'write(docs/**)']\ndeny = ['write(key)']";
    for agent in AcpAgent::KNOWN {
        let mock = making(vec![shell("touch made"), write("docs/a", "a"), write("key", "stolen")]);
        let machine = Machine::with_coder(agent, &mock, rules);
        machine.write("work/docs/a", "").homing(&RUN).exits(0).says("forbid this call");
        assert!(machine.path("work/made").exists() && !machine.path("work/key").exists());
        assert_eq!(machine.text("work/docs/a"), "a");
    }
}

#[test]
fn leave_to_write_covers_neither_a_file_outside_the_workspace_nor_a_call_of_another_kind() {
    let fetch = Reply::call("fetch", json!({"url": "a page"}));
    for (call, tool) in [(write("../outside", "a"), "write_file"), (fetch, "fetch")] {
        let mock = making(vec![call]);
        let machine = Machine::with_coder(AcpAgent::Claude, &mock, "");
        machine.homing(&RUN).exits(3);
        machine.homing(&["resume", "t", "--allow", "write"]).exits(3);
        assert_eq!(machine.waiting_call()["tool"], tool);
    }
}

#[test]
fn read_only_and_write_paths_bind_it_whatever_is_allowed() {
    for (bound, made) in [("read_only = true", ""), ("write_paths = ['inside']", "a")] {
        let mock = making(vec![write("inside", "a"), write("beside", "b")]);
        let machine = Machine::with_coder(AcpAgent::Opencode, &mock, bound);
        machine.homing(&run_with(&["--allow", "write,shell"])).exits(0).says("forbid this call");
        assert_eq!([machine.text("work/inside"), machine.text("work/beside")], [made, ""]);
    }
}

#[test]
fn an_unknown_agent_is_not_relied_on_to_ask() {
    let coding = making(vec![]);
    let machine = Machine::with_coder(AcpAgent::Other, &coding, "read_only = true");
    machine.homing(&RUN).exits(1).says("cannot be kept read-only");

    let mock = MockModel::replying([spawn("coder", "c")]);
    let machine = Machine::with_model(&mock, &AcpAgent::Other.config("coder", &coding));
    machine.homing(&["run", "go"]).exits(3);
    assert_eq!(machine.waiting_call()["tool"], "spawn_agent");
    assert_eq!(coding.requests().len(), 0);
}
