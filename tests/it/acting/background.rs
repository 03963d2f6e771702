//! Background commands, and the timer tools.

use homing_testkit::{Gate, MockModel, Reply, json};

use super::{echo, opening_with, shell};
use crate::support::{Machine, eventually};

const RUN: [&str; 6] = ["run", "Build", "--id", "t", "--allow", "shell"];

fn in_background(command: &str) -> Reply {
    Reply::call("shell", json!({"command": command, "background": true}))
}

#[test]
fn it_returns_at_once_shows_its_output_so_far_and_comes_home() {
    let printed = Gate::new();
    let read = Reply::call("read_result", json!({"child": "shell-1"})).held(&printed);
    let mock = MockModel::start(move |request| match request.news() {
        _ if request.turn() == 0 => {
            in_background("echo half | tee log; until test -e go; do sleep 0.01; done; echo whole")
        }
        news if news.contains("homing:outcome") => Reply::text(news),
        news if news.contains("so far]\nhalf") => shell("touch go"),
        _ if request.results_of("shell").len() == 2 => Reply::text("Waiting."),
        _ => read.clone(),
    });
    let machine = Machine::with_model(&mock, "");
    let run = machine.start(&RUN);
    // Until the command runs, each read fails, and enough failures in a row would end the parent.
    machine.wait_for_lines("work/log", 1);
    printed.open();
    run.wait().exits(0).says("status=\"completed\"").says("half\nwhole");
    machine.assert_no_process();
}

#[test]
fn it_needs_the_shells_permission_and_keeps_to_the_sandbox_of_its_caller() {
    let mock = opening_with(|task| match task {
        "Build" => Reply::call("spawn_agent", json!({"task": "child", "write_paths": ["out"]})),
        _ => in_background("touch out/in outside"),
    });
    let machine = Machine::with_model(&mock, "");
    machine.write("work/out/keep", "");
    machine.homing(&RUN[..4]).exits(3).says("touch out/in");
    assert!(!machine.path("work/out/in").exists());
    machine.homing(&["approve", "t", "--wait"]).exits(0).says("exited with code 1");
    assert!(machine.path("work/out/in").exists() && !machine.path("work/outside").exists());
}

#[test]
fn a_message_makes_it_run_nothing() {
    let mock = MockModel::start(|request| match request.turn() {
        0 => in_background("echo ran >> log").and_call("wait_agents", json!({})),
        1 => Reply::call("send_message", json!({"to": "shell-1", "text": "echo again >> log"})),
        _ => echo(request),
    });
    let machine = Machine::with_model(&mock, "");
    machine.homing(&RUN).exits(0).says("runs once");
    assert_eq!(machine.text("work/log"), "ran\n");
}

#[test]
fn after_a_kill_it_is_swept_and_not_run_again_and_a_cancel_ends_it() {
    let mock = opening_with(|_| in_background("echo ran >> log; sleep 600"));
    let machine = Machine::with_model(&mock, "");
    let owner = machine.start(&RUN);
    machine.wait_for_lines("work/log", 1);
    owner.kill();
    machine.homing(&RUN).exits(0).says("outcome is unknown");
    machine.assert_no_process();

    let owner = machine.start(&["run", "Build", "--id", "u", "--allow", "shell"]);
    machine.wait_for_lines("work/log", 2);
    machine.homing(&["cancel", "u"]).exits(0);
    owner.wait().exits(1);
    machine.assert_no_process();
    assert_eq!(machine.text("work/log"), "ran\nran\n");
}

#[test]
fn a_foreground_call_that_leaves_a_process_is_told_of_the_option() {
    let mock = opening_with(|task| shell(if task == "Build" { "sleep 600 &" } else { "true" }));
    let machine = Machine::with_model(&mock, "");
    machine.homing(&RUN).exits(0).says("were stopped").says("background: true");
    machine.homing(&["run", "Other", "--allow", "shell"]).exits(0).omits("were stopped");
}

#[test]
fn a_model_sets_timers_cancels_one_and_is_woken_by_the_other_after_a_kill() {
    let mock = MockModel::start(|request| match request.turn() {
        0 => Reply::call("set_timer", json!({"seconds": 86_400, "note": "tomorrow"}))
            .and_call("set_timer", json!({"at": "next week", "note": "vague"})),
        1 => Reply::text("Asleep."),
        2 => Reply::call("set_timer", json!({"at": "2001-01-01T09:00:00+01:00", "note": "past"}))
            .and_call("cancel_timer", json!({"timer": "timer-1"})),
        _ => echo(request),
    });
    let machine = Machine::with_model(&mock, "");
    let owner = machine.start(&RUN);
    machine.wait_until("t", "waiting");
    owner.kill();
    machine.homing(&["tree", "t"]).says("for a timer at").says("tomorrow");
    let ran = machine.homing(&["send", "t", "Sooner", "--wait"]).exits(0);
    ran.says("`at` needs a date").says("2001-01-01T08:00:00").says("<homing:timer>\npast");
    eventually("it has no timer", || machine.session("t")["timers"].is_null().then_some(()));
}

#[test]
fn a_users_own_tool_keeps_the_name_set_timer() {
    let mock = opening_with(|_| Reply::call("set_timer", json!({})));
    let tool = "[tools.set_timer]\ndescription = 'Ours'\ncommand = ['echo', 'kitchen']";
    let machine = Machine::with_model(&mock, tool);
    machine.homing(&["run", "Cook", "--allow", "set_timer"]).exits(0).says("kitchen");
}
