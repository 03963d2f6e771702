//! `homing wait`, and what a stored result says of itself.

use super::{opening_with, shell};
use crate::support::{Machine, eventually};

const AGENTS: &str =
    "[agents.slow]\ncommand = ['sh', '-c', 'until test -e go; do sleep 0.01; done; cat']";

#[test]
fn it_runs_nothing_and_ends_as_run_does() {
    let mock = opening_with(|_| shell("echo built"));
    let machine = Machine::with_model(&mock, "");
    machine.homing(&["wait"]).exits(0).says("nothing to wait for");
    machine.homing(&["run", "Build", "--id", "t"]).exits(3);
    machine.homing(&["wait", "t"]).exits(3).says("homing approve t 1");

    machine.homing(&["approve", "t"]).exits(0);
    let mut waiter = machine.start(&["wait", "t"]);
    eventually("it has looked", || waiter.stderr().contains("No process owns").then_some(()));
    assert!(waiter.is_running());
    assert_eq!(mock.requests().len(), 1);
    machine.homing(&["resume", "t"]).exits(0);
    assert_eq!(waiter.wait().exits(0).stdout.trim(), "built");
    machine.homing(&["wait", "nothing"]).exits(2);
}

#[test]
fn a_stored_result_says_that_nothing_was_run() {
    let machine = Machine::with_agents(AGENTS);
    machine.write("work/go", "");
    let run = ["run", "nightly", "--agent", "slow", "--id", "t"];
    machine.homing(&run).exits(0).omits("stored result");
    assert_eq!(machine.homing(&run).exits(0).says("the stored result of t").stdout, "nightly\n");
}

/// The command that was cut off fails as soon as its tree is taken up.
#[test]
fn a_tree_that_ends_as_it_is_continued_is_no_stored_result_and_tells_all_its_news() {
    let agents = "[agents.cut]\ncommand = ['sh', '-c', 'echo >> log; exec sleep 600']";
    let machine = Machine::with_agents(agents);
    let run = ["run", "nightly", "--agent", "cut", "--id", "t"];
    let first = machine.start(&run);
    machine.wait_for_lines("work/log", 1);
    first.kill();
    let second = machine.homing(&run).exits(1).omits("stored result");
    second.says("t: recovering from a crash").says("t: failed");
}
