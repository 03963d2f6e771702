use homing_testkit::{Gate, MockModel, Reply, json};
use serde_json::Value;

use crate::run::{delegating, staying_open};
use crate::support::{Machine, eventually};

/// The default supervisor's id and incarnation.
pub fn supervisor(machine: &Machine, flags: &[&str]) -> (String, String) {
    let ran = machine.homing(&[&["chat", "--json"], flags].concat()).exits(0);
    let line: Value = serde_json::from_str(ran.stdout.lines().next().unwrap()).unwrap();
    let field = |name: &str| line[name].as_str().unwrap().to_owned();
    (field("session"), field("incarnation"))
}

fn echoing() -> MockModel {
    MockModel::start(|request| Reply::text(format!("heard {}", request.user_texts.join("+"))))
}

/// The supervisor leaves a child at work until the gate opens.
fn with_slow_child(gate: &Gate) -> MockModel {
    let gate = gate.clone();
    MockModel::start(move |request| match (request.task.as_str(), request.turn()) {
        ("c", _) => Reply::text("from c").held(&gate),
        (_, 0) => delegating(&["c"]),
        _ if request.heard("from c") > 0 => Reply::text("c is back"),
        _ => Reply::text("still waiting"),
    })
}

#[test]
fn the_default_supervisor_stays_the_same_until_it_is_replaced() {
    let mock = echoing();
    let machine = Machine::with_model(&mock, "");
    let (old, incarnation) = supervisor(&machine, &[]);
    assert!(mock.requests().is_empty(), "getting it calls no model");
    let ran = machine.homing_reading("\u{feff}one\r\n\n//two\n", &["chat"]).exits(0);
    assert_eq!(ran.stdout, "heard one\nheard one+/two\n");
    assert_eq!(
        supervisor(&machine, &["--incarnation", &incarnation]),
        (old.clone(), incarnation.clone())
    );

    for flag in [&["--model", "mock/other"][..], &["--agent", "worker"], &["--orchestration-only"]]
    {
        machine.homing(&[&["chat"], flag].concat()).exits(2).says("chat --new");
    }
    machine.homing(&["chat", "--new", "--agent", "nobody"]).exits(2);
    assert_eq!(supervisor(&machine, &["--model", "mock/test"]).0, old);

    let new = supervisor(&machine, &["--new"]);
    assert_ne!(new.1, incarnation);
    assert_eq!(supervisor(&machine, &[]), new);
    machine.homing(&["chat", "--incarnation", &incarnation]).exits(2).says("not current");
    machine.homing(&["chat", &old]).exits(2).says("was replaced");
    machine.homing(&["send", &old, "hello"]).exits(2).says("was replaced");
    machine.homing(&["show", &old]).exits(0).says("heard one");
    assert_eq!(machine.homing_reading("three", &["chat"]).stdout, "heard three\n");
}

#[test]
fn workspaces_that_share_a_store_have_a_supervisor_each() {
    let mock = echoing();
    let machine = Machine::with_model(&mock, "");
    machine.write("other/file", "");
    let here = supervisor(&machine, &["--store", "../store"]);
    assert_ne!(supervisor(&machine, &["--store", "../store", "-C", "../other"]).0, here.0);
}

#[test]
fn quitting_keeps_unfinished_work_and_returning_shows_what_happened_meanwhile() {
    let gate = Gate::new();
    let mock = with_slow_child(&gate);
    let machine = Machine::with_model(&mock, "");
    let (id, _) = supervisor(&machine, &[]);
    let ran = machine.homing_reading("go\nand?\n/tree\n/quit\n", &["chat"]).exits(0);
    assert_eq!(ran.says("└ c").says("is stored").stdout, "Starting.\nstill waiting\n");
    machine.homing(&["chat", "--new"]).exits(2).says("unfinished work");
    gate.open();
    machine.homing(&["resume"]).exits(0);
    let ran = machine.homing(&["chat"]).exits(0).says("Since you left").says("c: completed");
    assert_eq!(ran.stdout, "c is back\n");
    assert_eq!(machine.homing(&["chat", &id]).exits(0).stdout, "");
}

#[test]
fn a_chat_follows_another_owner_and_takes_over_when_it_goes() {
    let gate = Gate::new();
    let mock = with_slow_child(&gate);
    let machine = Machine::with_model(&mock, "");
    let owner = machine.start(&["run", "p", "--id", "p"]);
    mock.wait_for(|request| request.task == "c");
    let chat = machine.start_reading("and?\n/help\n", &["chat", "p"]);
    eventually("it has its reply", || chat.stderr().contains("/detach").then_some(()));
    owner.kill();
    gate.open();
    assert_eq!(chat.wait().exits(0).stdout, "Starting.\nstill waiting\nc is back\n");
}

#[test]
fn the_default_supervisor_admits_an_outcome_in_its_open_run_and_stays_what_it_was() {
    for flags in [&[][..], &["--orchestration-only"]] {
        let (child, parent) = (Gate::new(), Gate::new());
        let mock = staying_open(&child, &parent);
        let machine = Machine::with_model(&mock, "");
        let made = supervisor(&machine, flags);
        let runs = || machine.session(&made.0)["runs"].as_u64().unwrap();
        let (before, chat) = (runs(), machine.start_reading("p", &["chat"]));
        mock.wait_for(|request| request.turn() == 1);
        child.open();
        machine.wait_until(&format!("{}.c", made.0), "completed");
        parent.open();
        assert_eq!(chat.wait().exits(0).stdout, "Starting.\nheard 1\n");
        assert_eq!((runs(), supervisor(&machine, &[])), (before + 1, made.clone()));
        assert!(mock.requests_for("p").iter().all(|r| r.offers("shell") == flags.is_empty()));
    }
}

#[test]
fn piped_input_answers_approvals_at_any_depth_and_ends_as_a_run_does() {
    let mock = MockModel::start(|request| match (request.task.as_str(), request.turn()) {
        ("go", 0) => delegating(&["c"]),
        ("c", 0) => delegating(&["g"]),
        ("g", turn @ 0..2) => {
            Reply::call("write_file", json!({"path": turn.to_string(), "content": ""}))
        }
        _ if request.news() == "fail" => Reply::error(400, "odd"),
        _ => Reply::text(request.news()),
    });
    let machine = Machine::with_model(&mock, "");
    machine.homing_reading("go", &["chat"]).exits(3).says(".c.g wants to use write_file");
    machine.homing_reading("/approve 9", &["chat"]).exits(2).says("waits: 1");
    machine.homing_reading("/approve\n/deny not that\n", &["chat"]).exits(0).says("call. not that");
    assert!(machine.path("work/0").exists() && !machine.path("work/1").exists());
    machine.homing_reading("fail", &["chat"]).exits(1).says("odd");
    machine.homing(&["chat"]).exits(0);
    machine.homing_reading("/trees", &["chat"]).exits(2).says("/help");
    machine.homing_reading(b"\xff\n", &["chat"]).exits(2).says("UTF-8");
}
