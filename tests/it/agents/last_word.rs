//! Children that run out of turns.

use homing_testkit::{Api, Gate, MockModel, Reply, json};

use super::{RESUME, RUN, hiring};
use crate::support::Machine;

const LAST_TURN: &str = "This is your last turn";
const OUT_OF_TURNS: &str = "status=\"failed\">\nerror: it used its 4 turns (max_turns)";
const AGENT: &str = "[agents.brief]\nmax_turns = 4";

fn looking() -> Reply {
    Reply::call("glob", json!({"pattern": "*"}))
}

/// A child that works until it is told to stop, and then gives `last`. Its parent repeats what it hears.
fn ending_with(last: Reply) -> MockModel {
    MockModel::start(move |request| match (request.task.as_str(), request.turn()) {
        ("p", 0) => hiring("brief"),
        ("p", _) => Reply::text(request.new_texts.concat()),
        ("c", _) if request.heard(LAST_TURN) == 1 => last.clone(),
        ("c", 1) => looking().and_text("So far, one bug."),
        ("c", _) => looking(),
        _ => Reply::text("from below"),
    })
}

fn heard_by_parent(mock: &MockModel, api: Api) -> String {
    let ran = Machine::with_api(mock, api, AGENT).homing(&["run", "p"]).exits(0);
    assert_eq!(mock.requests_for("c").len(), 4);
    mock.assert_no_violations();
    ran.stdout
}

#[test]
fn the_last_turn_is_a_last_word_in_an_outcome_that_is_still_failed() {
    for api in Api::ALL {
        let heard = heard_by_parent(&ending_with(Reply::text("Two bugs; b.rs is unread.")), api);
        assert!(heard.contains(OUT_OF_TURNS) && heard.contains("\nTwo bugs; b.rs"), "{heard}");
    }
}

#[test]
fn a_child_that_has_finished_by_its_last_turn_completes() {
    let heard = heard_by_parent(&ending_with(Reply::text("**FINISHED**\n\nAll read.")), Api::Chat);
    assert!(heard.contains("status=\"completed\">\nAll read.\n"), "{heard}");
}

#[test]
fn a_child_that_ignores_the_notice_still_passes_on_what_it_last_said() {
    let sleeping =
        Reply::call("spawn_agent", json!({"task": "below"})).and_call("wait_agents", json!({}));
    for last in [looking(), Reply::text(" "), sleeping] {
        let heard = heard_by_parent(&ending_with(last), Api::Chat);
        assert!(heard.contains(OUT_OF_TURNS) && heard.contains("So far, one bug."), "{heard}");
    }
}

#[test]
fn a_kill_during_the_last_turn_neither_repeats_the_notice_nor_forgets_it() {
    let gate = Gate::new();
    let mock = ending_with(Reply::text("Half done.").held(&gate));
    let machine = Machine::with_model(&mock, AGENT);
    let run = machine.start(RUN);
    mock.wait_for(|request| request.heard(LAST_TURN) == 1);
    run.kill();
    gate.open();
    machine.homing(RESUME).exits(0).says("Half done.");
    assert_eq!(machine.session("p.c")["status"], "failed");
}

#[test]
fn an_agent_of_very_few_turns_answers_in_its_last_as_usual() {
    let mock = MockModel::replying([looking(), Reply::text("found")]);
    let machine = Machine::with_model(&mock, "[limits]\nmax_turns = 2");
    machine.homing_reading("a", &["each", "--task", "Find {}"]).exits(0).says("found");
    assert_eq!(mock.requests()[1].heard(LAST_TURN), 0);
}
