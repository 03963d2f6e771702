//! The check of an agent's work, and answers that are handed back.

use homing_testkit::{MockModel, Reply};
use rustix::process::Signal;

use crate::support::{Machine, eventually};

/// Runs until there is a file named `go`.
const SLOW_CHECK: &str = "touch began; until test -e go; do sleep 0.05; done";

#[test]
fn a_reply_and_its_cost_outlive_a_stop_during_the_check() {
    // The reply may be the last that the session is allowed.
    for (signal, max_turns) in [(Signal::INT, 9), (Signal::KILL, 9), (Signal::KILL, 1)] {
        let mock = MockModel::replying([Reply::text("paid for").usage(900, 100)]);
        let config =
            format!("price = {{ input = 100, output = 100 }}\n[limits]\nmax_turns = {max_turns}");
        let machine = Machine::with_model(&mock, &config);
        let each = ["each", "--id", "job", "--task", "Do {}", "--verify", SLOW_CHECK];
        let run = machine.start_reading("a", &each);
        eventually("the check has begun", || machine.path("work/began").exists().then_some(()));
        run.signal(signal);
        run.wait();
        assert_eq!(machine.session("job.a")["usage"]["cost_usd"], 0.1);
        machine.homing(&["show", "job.a"]).exits(0).says("paid for");

        std::fs::remove_file(machine.path("work/began")).unwrap();
        let resumed = machine.start(&["resume", "job"]);
        eventually("it is checked again", || machine.path("work/began").exists().then_some(()));
        machine.write("work/go", "");
        resumed.wait().exits(0).says("1 of 1 succeeded");
        assert_eq!(mock.requests().len(), 1);
        assert_eq!(machine.session("job.a")["turns"], 1);
    }
}

#[test]
fn a_check_that_takes_too_long_has_failed() {
    let mock = MockModel::replying([Reply::text("done")]);
    let machine = Machine::with_model(&mock, "");
    let check = ["--verify", SLOW_CHECK, "--verify-timeout", "100ms", "--verify-retries", "1"];
    let each = [&["each", "--task", "Do {}", "--json"], &check[..]].concat();
    machine.homing_reading("a", &each).exits(1).says("the check failed").says("100ms");
    assert_eq!(mock.requests().len(), 2);
    assert_eq!(mock.requests()[1].heard("100ms"), 1);
}
