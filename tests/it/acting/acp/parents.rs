//! An ACP agent that starts children.

use homing_testkit::{AcpAgent, Gate, MockModel, Reply, Request, json};

use super::{CUT_OFF, RUN, TASK, spawn};
use crate::support::Machine;

fn wait() -> Reply {
    Reply::call("wait_agents", json!({}))
}

/// With a `coder` of this kind, and a Codex as `helper`, which answers once the gate opens.
fn team(agent: AcpAgent, mock: &MockModel, gate: &Gate) -> (MockModel, Machine) {
    let gate = gate.clone();
    let helping = MockModel::start(move |request| {
        let name = if request.heard("child a") > 0 { "a" } else { "b" };
        Reply::text(format!("Word from {name}")).held(&gate)
    });
    let machine = Machine::with_coder(agent, mock, &AcpAgent::Codex.config("helper", &helping));
    (helping, machine)
}

fn tally(request: &Request) -> Reply {
    Reply::text(format!("a {} b {}", request.heard("Word from a"), request.heard("Word from b")))
}

fn sessions(machine: &Machine) -> usize {
    machine.homing(&["tree", "t", "--json"]).json()["sessions"].as_array().unwrap().len()
}

#[test]
fn it_waits_with_no_process_and_hears_each_outcome_once_through_a_kill() {
    for agent in AcpAgent::KNOWN {
        let mock = MockModel::start(|request| match request.turn() {
            0 => spawn("helper", "a"),
            1 => spawn("helper", "b"),
            2 => wait(),
            3 => Reply::text("Waiting."),
            _ => tally(request),
        });
        let gate = Gate::new();
        let (helping, machine) = team(agent, &mock, &gate);
        let owner = machine.start(&RUN);
        machine.wait_until("t", "waiting");
        helping.wait_for_in_flight(2);
        machine.wait_for_processes(&agent.command(&mock)[1..].join(" "), 0);
        owner.kill();
        gate.open();
        assert_eq!(machine.homing(&RUN).exits(0).stdout, "a 1 b 1\n");
        assert_eq!((mock.requests().len(), sessions(&machine)), (5, 3));
        machine.assert_no_process();
    }
}

#[test]
fn a_spawn_that_is_repeated_after_a_kill_starts_one_child() {
    let unnamed = Reply::call("spawn_agent", json!({"agent": "helper", "task": "Be child a"}));
    let mock = MockModel::start(move |request| match (request.turn(), request.heard(CUT_OFF)) {
        (0, _) | (1, 1) => unnamed.clone(),
        (1, _) => Reply::silence(),
        (2, _) => wait(),
        _ => tally(request),
    });
    let gate = Gate::new();
    let (_helping, machine) = team(AcpAgent::Opencode, &mock, &gate);
    let owner = machine.start(&RUN);
    mock.wait_for(|request| request.turn() == 1);
    owner.kill();
    gate.open();
    assert_eq!(machine.homing(&RUN).exits(0).stdout, "a 1 b 0\n");
    assert_eq!(sessions(&machine), 2);
    assert!(mock.requests().pop().unwrap().results_of("spawn_agent")[1].contains("not made again"));
}

#[test]
fn one_that_polls_instead_of_ending_its_turn_is_cancelled() {
    let mock = MockModel::start(|request| match request.turn() {
        0 => spawn("helper", "a"),
        _ if request.heard("Word from a") == 0 => wait(),
        _ => tally(request),
    });
    let gate = Gate::new();
    let (_helping, machine) = team(AcpAgent::Claude, &mock, &gate);
    let owner = machine.start(&RUN);
    machine.wait_until("t", "waiting");
    gate.open();
    assert_eq!(owner.wait().exits(0).stdout, "a 1 b 0\n");
    assert_eq!(machine.logged("cancel"), 1);
}

#[test]
fn an_answer_before_its_children_are_home_is_held() {
    let mock = MockModel::start(|request| match request.turn() {
        0 => spawn("helper", "a"),
        _ => tally(request),
    });
    let gate = Gate::new();
    let (_helping, machine) = team(AcpAgent::Claude, &mock, &gate);
    let owner = machine.start(&RUN);
    machine.wait_until("t", "waiting");
    gate.open();
    assert_eq!(owner.wait().exits(0).stdout, "a 1 b 0\n");
}

#[test]
fn one_process_is_enough_for_a_parent_and_a_child_that_asks_it_something() {
    let mock = MockModel::start(|request| match (request.heard(TASK), request.turn()) {
        (1, 0) => spawn("coder", "a").and_call("wait_agents", json!({})),
        (1, 2) => Reply::call("send_message", json!({"to": "a", "text": "Use teal"}))
            .and_call("wait_agents", json!({})),
        (0, 0) => Reply::call("ask_parent", json!({"question": "Which colour?"})),
        _ => Reply::text(request.news()),
    });
    let machine = Machine::with_coder(AcpAgent::Claude, &mock, "[acp]\nmax_running = 1");
    let answer = machine.homing(&RUN).exits(0).stdout;
    assert!(answer.contains("Use teal"), "{answer}");
    assert_eq!(mock.most_in_flight(), 1);
}

#[test]
fn its_tools_neither_approve_nor_reach_another_tree() {
    let mock = MockModel::start(|request| match (request.heard(TASK), request.turn()) {
        (0, _) => super::shell("touch made"),
        (_, 0) => Reply::call("approve", json!({"session": "other"}))
            .and_call("send_message", json!({"to": "other", "text": "Hello"}))
            .and_call("cancel_agent", json!({"child": "other"})),
        _ => Reply::text(request.news()),
    });
    let machine = Machine::with_coder(AcpAgent::Claude, &mock, "");
    machine.homing(&["run", "Other work", "--agent", "coder", "--id", "other"]).exits(3);
    let answer = machine.homing(&RUN).exits(0).stdout;
    assert!(answer.contains("no tool named \"approve\""), "{answer}");
    assert_eq!(answer.matches("no child").count(), 2, "{answer}");
    assert_eq!(machine.waiting_call()["session"], "other");
    assert_eq!(machine.inbox("other").len(), 1);
}
