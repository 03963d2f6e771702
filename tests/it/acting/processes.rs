//! What becomes of the programs that agents start.

use std::path::PathBuf;

use homing_testkit::{Gate, MockModel, Reply, json};

use super::{echo, opening_with, shell};
use crate::run::delegating;
use crate::support::{Machine, eventually};

const STUBBORN: &str = "(trap '' TERM; echo started >> log; while :; do sleep 1; done) & wait";

#[test]
fn a_call_cut_off_by_a_kill_is_not_run_again_and_the_agent_is_told() {
    let mock = opening_with(|_| shell("echo started >> log; sleep 600"));
    let machine = Machine::with_model(&mock, "");
    let first = machine.start(&["run", "go", "--id", "t", "--allow", "shell"]);
    machine.wait_for_lines("work/log", 1);
    drop(first);
    machine.homing(&["resume"]).exits(0).says("unknown");
    assert_eq!(machine.text("work/log"), "started\n");
    machine.assert_no_process();
    mock.assert_no_violations();
}

#[test]
fn five_kills_leave_no_shell_or_mcp_server() {
    let mock = MockModel::start(|request| match request.turn() {
        0..5 => shell("echo started >> log; sleep 600"),
        _ => Reply::text("Done."),
    });
    let machine = Machine::with_model(&mock, "");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/acting/server.py");
    let servers = json!({"mcpServers": {"idle": {"command": "python3", "args": [script]}}});
    machine.write("work/.mcp.json", servers.to_string()).homing(&["trust"]).exits(0);
    let run = ["run", "go", "--id", "t", "--allow", "shell"];
    for kills in 1..=5 {
        let owner = machine.start(&run);
        machine.wait_for_lines("work/log", kills);
        drop(owner);
        let servers = machine.processes().iter().filter(|it| it.contains("server.py")).count();
        assert_eq!(servers, usize::from(cfg!(target_os = "linux")));
    }
    machine.homing(&run).exits(0).omits("warning");
    assert_eq!(machine.text("work/servers").lines().count(), 6);
    machine.assert_no_process();
}

#[test]
fn when_a_cancel_returns_a_grandchild_that_ignores_sigterm_is_dead() {
    let mock =
        opening_with(|task| if task == "top" { delegating(&["c"]) } else { shell(STUBBORN) });
    for owner_lives in [true, false] {
        let machine = Machine::with_model(&mock, "");
        let owner = machine.start(&["run", "top", "--id", "t", "--allow", "shell"]);
        machine.wait_for_lines("work/log", 1);
        let owner = owner_lives.then_some(owner);
        machine.homing(&["cancel", "t"]).exits(0);
        assert!(!machine.processes().iter().any(|process| process.contains("trap")));
        owner.into_iter().for_each(|owner| drop(owner.wait().exits(1)));
        machine.assert_no_process();
    }
}

#[test]
fn a_tool_session_opens_once_and_is_stopped_before_the_outcome_shows() {
    let config = r#"
        [tool_sessions.helper]
        start = { command = ["sh", "-c", "echo start >> log; echo ready; sleep 600"] }
        stop = { command = ["sh", "-c", "echo stop >> log; until test -e go; do sleep 0.02; done; exit 1"] }

        [tools.poke]
        description = "Pokes the helper"
        command = ["sh", "poke.sh"]
        scripts = ["poke.sh"]
        session = "helper"
    "#;
    let mock = opening_with(|_| Reply::call("poke", "{}").and_call("poke", "{}"));
    let machine = Machine::with_model(&mock, config);
    machine.write("work/poke.sh", "echo call >> log; echo poked");
    let run = machine.start(&["run", "go", "--id", "t", "--allow", "poke", "--json"]);
    machine.wait_for_lines("work/log", 4);
    assert_eq!(machine.session("t")["status"], "finalizing");
    assert!(machine.homing(&["show", "t", "--json"]).json()["outcome"].is_null());
    machine.write("work/go", "");
    let outcome = run.wait().exits(0).json();
    assert_eq!(outcome["details"]["scripts"]["poke.sh"].as_str().unwrap().len(), 64);
    assert_eq!(machine.text("work/log"), "start\ncall\ncall\nstop\n");
    machine.assert_no_process();
}

/// A helper that runs `start`, and logs each step with its folder.
fn helper(start: &str) -> String {
    let logged = |step| format!("echo {step} $HOMING_TOOL_SESSION_DIR >> log");
    let [begin, call, stop] = ["start", "call", "stop"].map(logged);
    format!(
        "[tool_sessions.helper]
        start.command = ['sh', '-c', '{begin}; {start}']
        stop.command = ['sh', '-c', '{stop}']
        [tools.poke]
        description = 'Pokes the helper'
        command = ['sh', '-c', '{call}']
        session = 'helper'"
    )
}

/// The steps and the folders that [`helper`] has logged.
fn helper_log(machine: &Machine) -> (Vec<String>, Vec<PathBuf>) {
    let log = machine.text("work/log");
    let lines = log.lines().map(|line| line.split_once(' ').unwrap());
    lines.map(|(step, folder)| (step.to_owned(), folder.into())).unzip()
}

#[test]
fn an_agent_goes_on_when_its_tool_session_does_not_start() {
    let mock = MockModel::start(|request| match request.turn() {
        0 | 1 => Reply::call("poke", "{}"),
        _ => Reply::text("Done without it."),
    });
    let machine = Machine::with_model(&mock, &helper("echo no display >&2; exit 4"));
    let ran = machine.homing(&["run", "go", "--allow", "poke"]).exits(0);
    assert_eq!(ran.stdout, "Done without it.\n");
    let last = mock.requests().pop().unwrap();
    let told = last.calls().filter(|call| call.is_error && call.result.contains("no display"));
    assert_eq!(told.count(), 2);
    assert_eq!(helper_log(&machine).0, ["start", "stop"]);
}

#[test]
fn a_tool_session_is_gone_before_a_failure_comes_home_and_a_follow_up_gets_a_new_one() {
    let looked = Gate::new();
    let gate = looked.clone();
    let mock = MockModel::start(move |request| match (request.task.as_str(), request.turn()) {
        ("top", 0) => delegating(&["c"]),
        ("top", _) => Reply::text("Done.").held(&gate),
        (_, 0) => Reply::call("poke", "{}"),
        _ if request.heard("again") == 0 => Reply::error(400, "odd"),
        (_, 1) => Reply::call("poke", "{}"),
        _ => Reply::text("Mended."),
    });
    let machine = Machine::with_model(&mock, &helper("echo ready; exec sleep 600"));
    let run = machine.start(&["run", "top", "--id", "t", "--allow", "poke"]);
    mock.wait_for(|request| request.heard("status=\"failed\"") == 1);
    let (steps, folders) = helper_log(&machine);
    assert_eq!(steps, ["start", "call", "stop"]);
    assert!(folders[0].is_absolute() && !folders[0].exists());
    assert!(!machine.processes().iter().any(|process| process.starts_with("sleep")));

    // The same process runs the follow-up, so only the assignment tells the two apart.
    machine.homing(&["send", "t.c", "again"]).exits(0);
    looked.open();
    run.wait().exits(0);
    let (steps, mut folders) = helper_log(&machine);
    folders.dedup();
    assert_eq!(steps, ["start", "call", "stop"].repeat(2));
    assert_eq!(folders.len(), 2);
    machine.assert_no_process();
}

#[test]
fn any_bytes_from_a_tool_survive_the_journal_and_the_next_request() {
    let mock = MockModel::start(|request| match request.turn() {
        0 => shell(r#"printf 'a\0b\377c\342\200\250d\355\240\200e\\ud800'"#),
        1 => Reply::call("write_file", json!({"path": "a", "content": "pause here"})),
        _ => echo(request),
    });
    let machine = Machine::with_model(&mock, "");
    machine.homing(&["run", "go", "--id", "t", "--allow", "shell"]).exits(3);
    let ran = machine.homing(&["deny", "t", "--wait"]).exits(0);
    ran.says("a\u{fffd}b\u{fffd}c\u{2028}d\u{fffd}\u{fffd}\u{fffd}e\\ud800");
    mock.assert_no_violations();
}

#[test]
fn awkward_escapes_in_a_tools_json_survive_the_journal_and_the_next_request() {
    let tool =
        "[tools.emit]\ndescription = 'Prints'\ncommand = ['cat', '{file}']\nprotocol = 'json'";
    let emit = |reply: Reply, file: &&str| reply.and_call("emit", json!({"file": file}));
    let mock = MockModel::start(move |request| match request.turn() {
        0 => ["valid", "lone"].iter().fold(Reply::default(), emit),
        _ => Reply::text("Done."),
    });
    let machine = Machine::with_model(&mock, tool);
    machine.write("work/valid", r#"{"output": "a\u0000b\u2028c"}"#);
    machine.write("work/lone", r#"{"output": "before \ud800 after"}"#);
    machine.homing(&["run", "go", "--id", "t", "--allow", "emit"]).exits(0);
    machine.homing(&["send", "t", "again", "--wait"]).exits(0);

    let requests = mock.requests();
    let [live, replayed] = [1, 2].map(|n| requests[n].results_of("emit"));
    assert_eq!(live[0], "a\u{fffd}b\u{2028}c");
    assert!(live[1].contains("before") && live[1].contains("after"), "{live:?}");
    assert_eq!(live, replayed);
    machine.homing(&["store", "verify"]).exits(0).says("0 problems");
    mock.assert_no_violations();
}

#[test]
fn a_detached_tree_runs_its_shell_and_its_owner_leaves() {
    let mock = opening_with(|_| shell("until test -e go; do sleep 0.02; done; echo made > a"));
    let machine = Machine::with_model(&mock, "");
    machine.homing(&["run", "go", "--id", "t", "--allow", "shell", "--detach"]).exits(0);
    machine.write("work/go", "").wait_until("t", "completed");
    assert_eq!(machine.text("work/a"), "made\n");
    eventually("the owner has left", || machine.processes().is_empty().then_some(()));
}
