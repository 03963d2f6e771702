//! `tests/format-1`, from release 0.1.

mod script;

use super::{assert_shown_as_it_was, at_root, going_on, upgraded};

#[test]
fn every_session_event_and_edit_is_shown_as_it_was() {
    assert_shown_as_it_was(1, 5);
}

#[test]
fn a_paused_tree_goes_on_with_its_summary_reminder_and_reasoning() {
    let mock = going_on();
    let machine = upgraded(1, &mock);
    let deny = ["deny", "paused", "--reason", "not today", "--wait"];
    at_root(&machine, "", &deny).exits(0).says("heard").says("not today");
    let request = mock.requests().pop().unwrap();
    assert_eq!((request.heard("the gist"), request.heard("Your reply was empty")), (1, 1));
    assert_eq!(request.turns.last().unwrap().reasoning, ["It needs a shell."]);
}

#[test]
fn finished_sessions_take_follow_ups_as_the_agents_that_they_were() {
    let mock = going_on();
    let machine = upgraded(1, &mock);
    at_root(&machine, "", &["send", "finished.counter", "again", "--wait"])
        .exits(0)
        .says("counted again");
    at_root(&machine, "", &["send", "finished.reader", "again", "--wait"]).exits(0);
    let request = mock.wait_for(|request| request.task == "read");
    assert!(request.system.contains("You only read."));
    assert_eq!((request.model.as_str(), request.effort.as_deref()), ("small", Some("low")));
    assert_eq!(request.tools, ["read_file", "submit_report"]);
}

#[test]
fn the_same_commands_find_their_trees() {
    let mock = going_on();
    let machine = upgraded(1, &mock);
    at_root(&machine, "", script::FINISHED).exits(0).says("All is done.");
    at_root(&machine, script::ITEMS, script::EACH).exits(0).says("0 to do, 2 already done");
    assert!(mock.requests().is_empty());
    at_root(&machine, "and now?", &["chat"]).exits(0).says("heard and now?");
    assert_eq!(mock.requests()[0].user_texts, ["hello again", "and now?"]);
}

#[test]
#[cfg(feature = "postgres")]
fn a_database_verifies_and_its_tree_goes_on() {
    let Some(url) = super::restored_database(1) else { return };
    let mock = going_on();
    let machine = upgraded(1, &mock);
    let homing = |args: &[&str]| at_root(&machine, "", &[&["--store", &url], args].concat());
    homing(&["store", "verify"]).exits(0).says("Checked 1 tree");
    homing(&["deny", "paused", "--reason", "not today", "--wait"]).exits(0).says("not today");
    homing(&["run", "more"]).exits(0).says("heard more");
}
