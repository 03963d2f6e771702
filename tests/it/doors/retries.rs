//! Giving failed sessions another try.

use homing_testkit::{MockModel, Reply, json};

use super::{Door, Site};

through_every_door!(a_retry_happens_or_is_refused_with_the_reason);
through_the_library!(a_retry_happens_or_is_refused_with_the_reason);

fn a_retry_happens_or_is_refused_with_the_reason(door: Door) {
    let mock = MockModel::start(|request| match (request.task.as_str(), request.turn()) {
        ("t", 0) => Reply::call("spawn_agent", json!({"task": "work", "name": "kid"}))
            .and_call("wait_agents", json!({})),
        _ => Reply::error(400, "not today"),
    });
    let mut site = Site::new(door, &mock, "");
    site.start("t", None);
    assert_eq!(site.settled("t"), "failed");
    mock.rescript(|_| Reply::text("done"));

    let refusal = site.retry("t.kid").unwrap_err();
    assert!(refusal.contains("`t`") && refusal.contains("failed"), "{refusal}");
    assert_eq!(mock.requests_for("work").len(), 1);

    site.retry("t").unwrap();
    assert_eq!(site.settled("t"), "completed");
    assert_eq!(mock.requests_for("work").len(), 2);
}
