//! What the state folder notes about a tree goes with it.

use std::process::Command;

use homing_testkit::{MockModel, Reply};

use crate::support::Machine;

const GC: &[&str] = &["store", "gc", "--older-than", "0s"];

/// How many files the index of reuse and the chat bookmarks have.
fn notes(machine: &Machine) -> [usize; 2] {
    ["reuse", "chats"].map(|name| machine.files(&format!("home/.local/state/homing/{name}")).len())
}

#[test]
fn deleting_a_tree_removes_its_notes_and_deleting_its_copy_does_not() {
    let mock = MockModel::replying([Reply::text("done")]);
    let machine = Machine::with_model(&mock, "");
    let in_store =
        |store, args: &[&str]| machine.homing(&[&["--store", store], args].concat()).exits(0);
    in_store("../original", &["run", "t"]);
    in_store("../original", &["chat"]);
    let before = notes(&machine);
    assert!(!before.contains(&0));

    let mut copy = Command::new("cp");
    assert!(
        copy.arg("-R")
            .arg(machine.path("original"))
            .arg(machine.path("copy"))
            .status()
            .unwrap()
            .success()
    );
    in_store("../copy", GC).says("Deleted 2 trees");
    in_store("../original", &[GC, &["--dry-run"]].concat());
    assert_eq!(notes(&machine), before);
    in_store("../original", &["run", "t", "--reuse"]).says("Reusing");

    in_store("../original", GC).says("Deleted 2 trees");
    assert_eq!(notes(&machine), [0, 0]);
}
