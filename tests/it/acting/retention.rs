//! What is kept for a tree outside the store goes with the tree, and only with it.

use std::fs;
use std::process::Command;

use homing_testkit::MockModel;

use super::{opening_with, write};
use crate::support::{Machine, Ran};

const CONTENT: &str = "private words";

fn writing() -> MockModel {
    opening_with(|_| write("a", CONTENT))
}

impl Machine {
    /// Runs the tree `t`, which leaves a checkpoint.
    fn edit_in(&self, store: &str) {
        self.homing(&["--store", store, "run", "go", "--id", "t", "--allow", "write"]).exits(0);
        assert!(self.keeps_content());
    }

    fn keeps_content(&self) -> bool {
        self.files("home").values().any(|bytes| bytes == CONTENT.as_bytes())
    }

    fn gc(&self, store: &str, age: &str) -> Ran {
        self.homing(&["--store", store, "store", "gc", "--older-than", age]).exits(0)
    }

    fn copy_store(&self) {
        let mut copy = Command::new("cp");
        copy.args(["-r", "store", "copy"]).current_dir(self.path(""));
        assert!(copy.status().unwrap().success());
    }
}

#[cfg(feature = "server")]
#[test]
fn a_job_that_retention_deletes_takes_its_checkpoints_along() {
    let mock = writing();
    let machine = Machine::with_model(&mock, "[server]\nretain_completed = '1s'");
    let served = crate::service::Served::with(&machine, &["--allow", "write"]);
    served.post("/v1/jobs", serde_json::json!({"task": "go"}));
    mock.wait_for(|request| request.turn() == 1);
    assert_eq!(machine.text("work/a"), CONTENT);
    let trees = machine.path("home/.local/state/homing/trees");
    crate::support::eventually("nothing is kept", || {
        fs::read_dir(&trees).unwrap().next().is_none().then_some(())
    });
}

#[test]
fn deleting_a_tree_in_a_copy_leaves_the_originals_checkpoints() {
    let mock = writing();
    let machine = Machine::with_model(&mock, "");
    machine.edit_in("../store");
    machine.copy_store();
    machine.gc("../copy", "0s").says("Deleted 1 tree").says("belong to the store");
    machine.gc("../copy", "0s");
    machine.homing(&["--store", "../store", "diff", "t"]).exits(0).says(CONTENT);
    machine.gc("../store", "0s");
    assert!(!machine.keeps_content());
}

#[test]
fn where_a_copy_has_edited_too_the_last_deletion_removes_the_checkpoints() {
    let mock = writing();
    let machine = Machine::with_model(&mock, "");
    machine.edit_in("../store");
    machine.copy_store();
    mock.rescript(|request| match request.turn() {
        2 => write("b", "more"),
        _ => super::echo(request),
    });
    machine.homing(&["--store", "../copy", "send", "t", "again", "--wait"]).exits(0);
    machine.gc("../store", "0s");
    machine.homing(&["--store", "../copy", "diff", "t"]).exits(0).says(CONTENT).says("+more");
    machine.gc("../copy", "0s");
    assert!(!machine.keeps_content());
}

#[test]
fn a_moved_store_keeps_its_checkpoints_from_a_new_one_in_its_place() {
    for is_renamed in [true, false] {
        let mock = writing();
        let machine = Machine::with_model(&mock, "");
        machine.edit_in("../store");
        if is_renamed {
            fs::rename(machine.path("store"), machine.path("copy")).unwrap();
        } else {
            machine.copy_store();
            // Kept aside, since not every file system tells apart two folders that had one inode.
            fs::rename(machine.path("store"), machine.path("discarded")).unwrap();
        }
        machine.homing_reading("x", &["--store", "../store", "each", "--", "true"]).exits(0);
        machine.gc("../store", "0s");
        assert!(machine.keeps_content());
        machine.gc("../copy", "0s");
        assert!(!machine.keeps_content());
    }
}

#[test]
fn gc_removes_what_a_crash_left_of_a_deleted_tree() {
    let mock = writing();
    let machine = Machine::with_model(&mock, "");
    let unclaimed = "home/.local/state/homing/trees/unclaimed/contents/a";
    machine.write(unclaimed, "whose store is unknown").edit_in("../store");
    machine.gc("../store", "1h");
    assert!(machine.keeps_content());

    fs::remove_file(machine.path("store/trees/t.jsonl")).unwrap();
    // The id is in use again, by a tree that keeps nothing.
    machine
        .homing_reading("x", &["--store", "../store", "each", "--id", "t", "--", "true"])
        .exits(0);
    let dry_run = ["--store", "../store", "store", "gc", "--older-than", "1h", "--dry-run"];
    machine.homing(&dry_run).exits(0).says("checkpoints of t,");
    assert!(machine.keeps_content());
    machine.gc("../store", "1h").says("checkpoints of t,");
    assert!(!machine.keeps_content());
    assert!(machine.path(unclaimed).exists());
}
