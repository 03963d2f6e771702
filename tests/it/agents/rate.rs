//! A wide fan-out against a provider that takes only a few calls at once.

use std::time::Duration;

use homing_testkit::{MockModel, Reply};

use crate::support::Machine;

const CHILDREN: usize = 200;

fn run_list(machine: &Machine) {
    let items: String = (0..CHILDREN).map(|n| format!("{n}\n")).collect();
    machine.homing_reading(items, &["each", "--jobs", "200", "--task", "item {}"]).exits(0);
}

#[test]
fn the_providers_limit_is_found_with_one_refusal_for_each_child_at_most() {
    let reply = Reply::text("ok").after(Duration::from_millis(100));
    let mock = MockModel::replying([reply]).taking_at_once(10);
    run_list(&Machine::with_model(&mock, ""));
    let requests = mock.requests().len();
    assert!((CHILDREN..=450).contains(&requests), "{requests} requests");
}

#[test]
fn with_max_concurrent_nothing_is_refused_and_no_retry_is_used() {
    let reply = Reply::text("ok").after(Duration::from_millis(10));
    let mock = MockModel::replying([reply]).taking_at_once(10);
    run_list(&Machine::with_model(&mock, "max_concurrent = 10\n[limits]\nmax_retries = 0"));
    assert_eq!(mock.requests().len(), CHILDREN);
}
