use std::process::Command;

use homing_testkit::{MockModel, Reply};

use super::shell;
use crate::support::Machine;

#[test]
fn gc_in_a_copy_of_the_store_leaves_the_originals_processes_alone() {
    let mock = MockModel::start(|request| match request.turn() {
        1 => shell("echo >> begun; until [ -e go ]; do sleep 0.05; done; echo survived"),
        _ => Reply::text(request.news()),
    });
    let machine = Machine::with_model(&mock, "");
    machine
        .homing(&["--store", "../store", "run", "one", "--id", "p", "--allow", "shell"])
        .exits(0);
    let mut copy = Command::new("cp");
    assert!(
        copy.args(["-r", "store", "copy"])
            .current_dir(machine.path(""))
            .status()
            .unwrap()
            .success()
    );
    let original = machine.start(&["--store", "../store", "send", "p", "two", "--wait"]);
    machine.wait_for_lines("work/begun", 1);

    let gc = machine.homing(&["--store", "../copy", "store", "gc", "--older-than", "0s"]);
    gc.exits(0).says("Deleted 1 tree").says("running a copy");
    machine.write("work/go", "");
    assert_eq!(original.wait().exits(0).stdout.trim(), "survived");
}
