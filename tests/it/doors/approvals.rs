//! Calls that need a person.

use homing_testkit::{MockModel, Reply, json};

use super::{Door, Site};

through_every_door!(
    a_call_runs_once_if_approved_and_never_if_denied,
    a_wider_grant_covers_waiting_and_later_calls,
);

through_the_library!(a_call_runs_once_if_approved_and_never_if_denied);

/// Has a child add the lines `one` and `two` to `log`, with a shell call each.
fn appender() -> MockModel {
    let append =
        |line: &str| Reply::call("shell", json!({"command": format!("echo {line} >> log")}));
    MockModel::start(move |request| match (request.task.as_str(), request.turn()) {
        ("t", 0) => Reply::call("spawn_agent", json!({"task": "append", "name": "kid"}))
            .and_call("wait_agents", json!({})),
        ("append", 0) => append("one"),
        ("append", 1) => append("two"),
        _ => Reply::text("done"),
    })
}

fn a_call_runs_once_if_approved_and_never_if_denied(door: Door) {
    let mock = appender();
    let mut site = Site::new(door, &mock, "");
    site.start("t", None);
    assert_eq!(site.settled("t"), "paused");
    assert_eq!(site.machine.text("work/log"), "");

    site.decide("approve", "t.kid", 1).unwrap();
    assert_eq!(site.settled("t"), "paused");
    // A repeat must not decide the call that waits now.
    site.decide("approve", "t.kid", 1).unwrap_err();

    site.decide("deny", "t.kid", 2).unwrap();
    assert_eq!(site.settled("t"), "completed");
    assert_eq!(site.machine.text("work/log"), "one\n");
}

fn a_wider_grant_covers_waiting_and_later_calls(door: Door) {
    let mock = appender();
    let mut site = Site::new(door, &mock, "");
    site.start("t", None);
    assert_eq!(site.settled("t"), "paused");

    site.homing(&["resume", "t", "--allow", "write"]).exits(3);
    assert_eq!(site.machine.text("work/log"), "");

    site.homing(&["resume", "t", "--allow", "shell", "--detach"]).exits(0);
    assert_eq!(site.settled("t"), "completed");
    assert_eq!(site.machine.text("work/log"), "one\ntwo\n");
}
