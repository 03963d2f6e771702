//! `tests/format-2`, from release 0.2.

mod script;

use homing_testkit::{AcpAgent, MockModel, Reply, json};

use super::{assert_shown_as_it_was, at_root, going_on, upgraded, view};
use crate::support::{Machine, Ran, Started};

const EACH: &[&str] = &["each", "--id", "list", "--", "echo", "{}"];
const ITEMS: &str = "one\ntwo\n";

fn install_coder(machine: &Machine, mock: &MockModel) {
    machine.write("home/coder", format!("exec {}", AcpAgent::Claude.command(mock).join(" ")));
}

/// `None` where there is no Python with the frameworks.
fn run_app(machine: &Machine) -> Option<Ran> {
    let mut python = machine.python()?;
    python.args(["-B", "-c", include_str!("app.py")]);
    python.env("PYTHONPATH", concat!(env!("CARGO_MANIFEST_DIR"), "/python"));
    python.env("HOMING_ENGINE", env!("CARGO_BIN_EXE_homing"));
    Some(Started::new(&mut python).wait())
}

#[test]
fn every_session_and_event_is_shown_as_it_was() {
    assert_shown_as_it_was(2, 5);
}

#[test]
fn a_tree_keeps_its_cap_and_its_narrow_grant() {
    let mock = MockModel::replying([
        Reply::call("shell", json!({"command": "echo allowed"})),
        Reply::call("shell", json!({"command": "true"})),
    ]);
    let machine = upgraded(2, &mock);
    at_root(&machine, "", &["resume", "limited"]).exits(3).says("--max-tokens");
    assert!(mock.requests().is_empty());
    at_root(&machine, "", &["resume", "limited", "--max-tokens", "1000000"]).exits(3);
    let waiting = view(&machine, "approvals limited");
    assert_eq!(waiting[0]["approvals"][0]["arguments"], json!({"command": "true"}));
}

#[test]
fn a_pending_timer_arrives_after_the_outcome_of_a_background_command() {
    let mock = going_on();
    let machine = upgraded(2, &mock);
    at_root(&machine, "", &["resume", "timed"]).exits(0).says("Look again.");
    let [request] = &mock.requests()[..] else { panic!("one turn was expected") };
    assert_eq!(request.heard("built"), 1);
    assert_eq!(request.news().matches("Look again.").count(), 1);
}

#[test]
fn a_list_with_an_item_that_was_done_again_is_found_finished() {
    let machine = upgraded(2, &going_on());
    at_root(&machine, ITEMS, EACH).exits(0).says("0 to do, 2 already done");
}

/// The agent's own record of the session is not in the store, so it takes a retry to go on.
#[test]
fn a_coding_agent_is_asked_for_its_session_and_then_starts_afresh() {
    let mock = going_on();
    let machine = upgraded(2, &mock);
    install_coder(&machine, &mock);
    let deny = ["deny", "coder", "--reason", "not today", "--wait"];
    at_root(&machine, "", &deny).exits(1).says("cannot load its session");
    at_root(&machine, "", &["resume", "coder", "--retry-failed"]).exits(0).says("Paint");
}

#[test]
fn a_script_and_the_agents_of_each_framework_go_on() {
    let mock = going_on();
    let machine = upgraded(2, &mock);
    for call in view(&machine, "approvals desk")[0]["approvals"].as_array().unwrap() {
        at_root(&machine, "", &["approve", "desk", &call["id"].to_string()]).exits(0);
    }
    let Some(ran) = run_app(&machine) else { return };
    let ran = ran.exits(0).omits("paying A").says("paid A, told B, ring");
    for clerk in ["own", "pydantic", "openai"] {
        assert_eq!(ran.stdout.matches(&format!("paying {clerk}")).count(), 1);
        assert!(ran.stdout.contains(&format!("heard paid {clerk}")), "{}", ran.stdout);
    }
}

#[test]
#[cfg(feature = "postgres")]
fn a_database_verifies_and_its_tree_keeps_its_cap() {
    let Some(url) = super::restored_database(2) else { return };
    let mock = going_on();
    let machine = upgraded(2, &mock);
    let homing = |args: &[&str]| at_root(&machine, "", &[&["--store", &url], args].concat());
    homing(&["store", "verify"]).exits(0).says("Checked 1 tree");
    homing(&["resume", "limited"]).exits(3).says("--max-tokens");
    homing(&["resume", "limited", "--max-tokens", "1000000"]).exits(0).says("heard");
}
