//! `tests/format-1`: what the command stored in its first release, which every later one must show
//! whole and go on with. Its workspace is `/`, the one path that every machine has.

mod script;

use std::fs;
use std::path::{Path, PathBuf};

use homing_testkit::{Api, MockModel, Reply};
use serde_json::Value;

use crate::support::{Machine, Ran};

const STATE: &str = "home/.local/state/homing";

fn checked_in(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format-1").join(name)
}

fn copy(from: &Path, to: &Path) {
    if from.is_dir() {
        for name in fs::read_dir(from).unwrap().map(|entry| entry.unwrap().file_name()) {
            copy(&from.join(&name), &to.join(name));
        }
    } else {
        fs::create_dir_all(to.parent().unwrap()).unwrap();
        fs::copy(from, to).unwrap();
    }
}

#[track_caller]
fn at_root(machine: &Machine, stdin: &str, args: &[&str]) -> Ran {
    machine.homing_reading(stdin, &[&["-C", "/"], args].concat())
}

/// What a command prints with `--json`, a value for each line.
fn view(machine: &Machine, command: &str) -> Value {
    let args: Vec<&str> = command.split(' ').chain(["--json"]).collect();
    let stdout = at_root(machine, "", &args).exits(0).stdout;
    stdout.lines().map(|line| line.parse::<Value>().unwrap()).collect()
}

/// A machine with the stored state, and none of the agents that wrote it in its config.
fn upgraded(mock: &MockModel) -> Machine {
    let machine = Machine::new();
    machine.use_model(mock, Api::Chat, "");
    copy(&checked_in("state"), &machine.path(STATE));
    machine
}

fn going_on() -> MockModel {
    MockModel::start(|request| match request.offers("submit_report") {
        true => Reply::call("submit_report", script::REPORT),
        false => Reply::text(format!("heard {}", request.news())),
    })
}

/// A later release may add fields, and nothing else.
fn assert_within(old: &Value, new: &Value, place: &str) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            for (key, old) in old {
                let new = new.get(key).unwrap_or_else(|| panic!("{place}/{key} is gone"));
                assert_within(old, new, &format!("{place}/{key}"));
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                assert_within(old, new, &format!("{place}/{index}"));
            }
        }
        _ => assert_eq!(old, new, "{place}"),
    }
}

#[test]
fn every_session_event_and_edit_is_shown_as_it_was() {
    let machine = upgraded(&going_on());
    at_root(&machine, "", &["store", "verify"]).exits(0).says("Checked 5 trees");
    let views = fs::read_to_string(checked_in("views.jsonl")).unwrap();
    assert!(views.lines().count() > 20);
    for line in views.lines() {
        let (command, old): (String, Value) = serde_json::from_str(line).unwrap();
        assert_within(&old, &view(&machine, &command), &command);
    }
}

#[test]
fn a_paused_tree_goes_on_with_its_summary_reminder_and_reasoning() {
    let mock = going_on();
    let machine = upgraded(&mock);
    let deny = ["deny", "paused", "--reason", "not today", "--wait"];
    at_root(&machine, "", &deny).exits(0).says("heard").says("not today");
    let request = mock.requests().pop().unwrap();
    assert_eq!((request.heard("the gist"), request.heard("Your reply was empty")), (1, 1));
    assert_eq!(request.turns.last().unwrap().reasoning, ["It needs a shell."]);
}

#[test]
fn finished_sessions_take_follow_ups_as_the_agents_that_they_were() {
    let mock = going_on();
    let machine = upgraded(&mock);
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
    let machine = upgraded(&mock);
    at_root(&machine, "", script::FINISHED).exits(0).says("All is done.");
    at_root(&machine, script::ITEMS, script::EACH).exits(0).says("0 to do, 2 already done");
    assert!(mock.requests().is_empty());
    at_root(&machine, "and now?", &["chat"]).exits(0).says("heard and now?");
    assert_eq!(mock.requests()[0].user_texts, ["hello again", "and now?"]);
}

#[test]
#[cfg(feature = "postgres")]
fn a_database_verifies_and_its_tree_goes_on() {
    let Some(cluster) = homing_testdb::Cluster::shared() else { return };
    let (url, mock) = (cluster.database(), going_on());
    cluster.sql(&url, &fs::read_to_string(checked_in("postgres.sql")).unwrap());
    let machine = upgraded(&mock);
    let homing = |args: &[&str]| at_root(&machine, "", &[&["--store", &url], args].concat());
    homing(&["store", "verify"]).exits(0).says("Checked 1 tree");
    homing(&["deny", "paused", "--reason", "not today", "--wait"]).exits(0).says("not today");
    homing(&["run", "more"]).exits(0).says("heard more");
}
