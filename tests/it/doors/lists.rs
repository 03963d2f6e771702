//! The limits of `homing each`, in a process that was not started for the list.

use std::time::Duration;

use homing_testkit::{MockModel, Reply, json};
use rustix::process::Signal;

use super::{Door, Site};
use crate::support::eventually;

through_every_door!(a_list_keeps_its_jobs, a_list_keeps_its_room_for_sessions);

/// Begins the list `list`, and interrupts it during its first model call.
fn begin_list(site: &Site, mock: &MockModel, jobs: &str) {
    let args = ["each", "--id", "list", "--jobs", jobs, "--task", "{}"];
    let each = site.command("a\nb\nc\nd\ne\nf\n", &args);
    mock.wait_for(|_| true);
    each.signal(Signal::INT);
    each.wait().exits(130);
    eventually("the mock has seen its callers go", || (mock.in_flight() == 0).then_some(()));
}

fn a_list_keeps_its_jobs(door: Door) {
    let mock = MockModel::start(|_| Reply::silence());
    let mut site = Site::new(door, &mock, "");
    begin_list(&site, &mock, "2");
    // The delay only gives runs that should not overlap the time to do so.
    mock.rescript(|_| Reply::text("done").after(Duration::from_millis(100)));

    site.take_over("list");
    assert_eq!(site.settled("list"), "completed");
    assert!(mock.most_in_flight() <= 2, "{} ran at once", mock.most_in_flight());
}

fn a_list_keeps_its_room_for_sessions(door: Door) {
    let mock = MockModel::start(|_| Reply::silence());
    let mut site = Site::new(door, &mock, "[limits]\nmax_sessions = 2");
    begin_list(&site, &mock, "1");
    mock.rescript(|request| match (request.task.as_str(), request.turn()) {
        ("f", 0) => Reply::call("spawn_agent", json!({"task": "first"}))
            .and_call("spawn_agent", json!({"task": "second"}))
            .and_call("wait_agents", json!({})),
        _ => Reply::text("done"),
    });

    site.take_over("list");
    assert_eq!(site.settled("list"), "completed");
    // The items come on top of the two sessions, of which the root is one.
    assert_eq!(mock.requests_for("first").len(), 1);
    assert_eq!(mock.requests_for("second").len(), 0);
}
