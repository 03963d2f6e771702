//! A rewrite loses nothing that its agent did not see.

use homing_testkit::{MockModel, Reply, json};

use super::{echo, write};
use crate::support::Machine;

/// Reads the file `a`, and writes back what it was shown with one more line.
fn appending() -> MockModel {
    MockModel::start(|request| match request.turn() {
        0 => Reply::call("read_file", json!({"path": "a"})),
        1 => {
            let page = &request.calls().next().unwrap().result;
            write("a", &format!("{}more\n", page.strip_prefix("1\t").unwrap()))
        }
        _ => echo(request),
    })
}

#[test]
fn a_save_while_a_write_waits_for_approval_is_kept() {
    let mock = appending();
    let machine = Machine::with_model(&mock, "");
    machine.write("work/a", "plan\n");
    machine.homing(&["run", "go", "--id", "t"]).exits(3);
    machine.write("work/a", "my plan\n");
    machine.homing(&["approve", "t", "--wait"]).exits(0).says("Read it again");
    assert_eq!(machine.text("work/a"), "my plan\n");
}

#[test]
fn a_key_that_was_hidden_from_the_model_stays_in_its_file() {
    const KEY: &str = "sk-test-0123456789abcdefghij";
    let mock = appending().with_key(KEY);
    let machine = Machine::with_model(&mock, "");
    machine.write("work/a", format!("KEY={KEY}\n"));
    let run = ["run", "go", "--allow", "write"];
    let ran = machine.homing_with(&[(MockModel::KEY_VARIABLE, KEY)], &run);
    ran.exits(0).says("in place of an API key");
    assert_eq!(machine.text("work/a"), format!("KEY={KEY}\n"));
}
