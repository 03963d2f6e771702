//! A tree that a later release has written to is not taken for a damaged one.

use std::fs;

use homing_testkit::{MockModel, Reply};

use crate::support::Machine;

/// Adds an intact commit in a format that no release has yet.
fn write_as_a_later_release(machine: &Machine, tree: &str) {
    let path = machine.path(&format!("store/trees/{tree}.jsonl"));
    let journal = fs::read_to_string(&path).unwrap();
    let number = journal.matches("{\"homing\":").count() + 1;
    let events = "{\"format\":999}\n";
    let head =
        format!(r#"{events}{{"homing":999,"commit":{number},"at":1,"bytes":{}"#, events.len());
    let crc = crc32fast::hash(head.as_bytes());
    fs::write(path, format!("{journal}{head},\"crc\":\"{crc:08x}\"}}\n")).unwrap();
}

#[test]
fn it_is_listed_as_such_and_holds_back_a_rewind_and_a_new_supervisor() {
    let mock = MockModel::replying([Reply::text("done")]);
    let machine = Machine::with_model(&mock, "");
    let homing = |args: &[&str]| machine.homing(&[&["--store", "../store"], args].concat());
    let opened = homing(&["chat", "--json"]).exits(0).json();
    let supervisor = opened["session"].as_str().unwrap();
    homing(&["send", supervisor, "This leaves it unfinished."]).exits(0);
    homing(&["run", "t", "--id", "p"]).exits(0);
    write_as_a_later_release(&machine, supervisor);

    homing(&["ls"]).exits(0).says("upgrade Homing").omits("damaged");
    let listed = homing(&["ls", "--json"]).exits(0).json();
    let row = listed["sessions"].as_array().unwrap().iter().find(|row| row["id"] == supervisor);
    assert_eq!(row.unwrap()["status"], "newer");
    homing(&["rewind", "p", "--to", "0"]).exits(1).says("upgrade Homing");
    homing(&["chat", "--new"]).exits(1).says("upgrade Homing");
}

#[cfg(feature = "server")]
#[test]
fn the_service_says_to_upgrade() {
    let mock = MockModel::replying([Reply::text("done")]);
    let machine = Machine::with_model(&mock, "");
    machine.homing(&["--store", "../store", "run", "t", "--id", "p"]).exits(0);
    write_as_a_later_release(&machine, "p");
    let served = crate::service::Served::with(&machine, &["--store", "../store"]);
    for (method, path, body) in [
        ("GET", "/v1/jobs/p", ""),
        ("GET", "/v1/sessions/p/tree", ""),
        ("POST", "/v1/sessions/p/send", r#"{"text": "more"}"#),
    ] {
        let (status, response) = served.open(method, path, body);
        let problem: serde_json::Value = serde_json::from_reader(response).unwrap();
        assert_eq!((status, problem["code"].as_str()), (500, Some("damaged")), "{problem}");
        let detail = problem["detail"].as_str().unwrap();
        assert!(
            detail.contains("format version 999") && detail.ends_with("upgrade Homing"),
            "{detail}"
        );
    }
}
