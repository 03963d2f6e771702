use std::time::{Duration, Instant};

use homing_testkit::{Api, Gate, MockModel, Reply, json};

use super::{RESUME, RUN};
use crate::run::delegating;
use crate::support::{Machine, eventually};

const KEY: &str = "sk-test-0123456789abcdefghij";

pub(super) fn assert_nowhere(text: &str, machine: &Machine) {
    for (path, bytes) in machine.files("home") {
        assert!(!String::from_utf8_lossy(&bytes).contains(text), "in {path:?}");
    }
}

#[test]
fn a_rate_limit_is_waited_out_for_as_long_as_it_says_also_across_a_kill() {
    let mut limited: Option<Instant> = None;
    // On a slow machine the first process may retry too, so every call counts from the first.
    let mock = MockModel::start(move |_| match limited {
        None => {
            limited = Some(Instant::now());
            Reply::rate_limited(2)
        }
        Some(at) => Reply::text(format!("waited {}", at.elapsed() >= Duration::from_millis(1990))),
    });
    let machine = Machine::with_model(&mock, "");
    let run = machine.start(RUN);
    eventually("it waits", || run.stderr().contains("p: waiting").then_some(()));
    run.kill();
    machine.homing(RESUME).exits(0).says("waited true");
}

#[test]
fn one_rate_limit_holds_back_every_session_of_that_provider() {
    for api in Api::ALL {
        let mock = MockModel::replying([delegating(&["a", "b", "c"]), Reply::rate_limited(600)]);
        let machine = Machine::with_api(&mock, api, "[limits]\nmax_running = 1");
        let _run = machine.start(RUN);
        ["p.a", "p.b", "p.c"].iter().for_each(|id| machine.wait_until(id, "waiting"));
        assert_eq!(mock.requests().len(), 2);
    }
}

#[test]
fn a_rejected_key_pauses_until_it_is_mended_and_no_key_is_stored_or_logged() {
    const WRONG: &str = "sk-wrong-zyxwvutsrqponmlkjihg";
    for api in Api::ALL {
        let mock = MockModel::start(|request| match request.turn() {
            0 => Reply::call("read_file", json!({"path": "settings"})),
            _ => Reply::text(format!("you sent {KEY}")),
        });
        let mock = mock.with_key(KEY);
        let machine = Machine::with_api(&mock, api, "");
        machine.write("work/settings", format!("KEY={KEY}\n"));
        let env = |key| [(MockModel::KEY_VARIABLE, key), ("HOMING_LOG", "trace")];
        let ran = machine.homing_with(&env(WRONG), RUN).exits(3);
        ran.says(MockModel::KEY_VARIABLE).says("homing resume p").omits(WRONG);
        machine
            .homing_with(&env(KEY), RESUME)
            .exits(0)
            .says("you sent [API key hidden]")
            .omits(KEY);
        assert!(mock.requests()[1].news().contains("KEY=[API key hidden]"));
        [KEY, WRONG].iter().for_each(|key| assert_nowhere(key, &machine));
    }
}

#[test]
fn a_refusal_fails_with_its_cause_and_can_be_tried_again() {
    for api in Api::ALL {
        for (refusal, cause) in
            [(Reply::refusal("no"), "declined"), (Reply::error(400, "odd"), "odd")]
        {
            let mock = MockModel::replying([refusal, Reply::text("done")]);
            let machine = Machine::with_api(&mock, api, "");
            machine.homing(RUN).exits(1).says(cause).says("--retry-failed");
            machine.homing(RESUME).exits(1);
            machine.homing(&["resume", "p", "--retry-failed"]).exits(0).says("done");
            mock.assert_no_violations();
        }
    }
}

#[test]
fn a_cut_reply_is_never_the_answer_and_a_cut_call_never_runs() {
    for api in Api::ALL {
        let mock = MockModel::replying([
            Reply::call("write_file", r#"{"path": "a", "content": "ha"#).cut_by_length(),
            Reply::text("half an ans").cut_by_length(),
            Reply::text("whole"),
            Reply::text("endless").cut_by_length(),
        ]);
        let machine = Machine::with_api(&mock, api, "");
        assert_eq!(machine.homing(&["run", "p", "--allow", "write"]).exits(0).stdout, "whole\n");
        assert!(!machine.path("work/a").exists());
        machine.homing(&["run", "q"]).exits(1).says("output limit");
        mock.assert_no_violations();
    }
}

#[test]
fn a_stream_that_breaks_or_stalls_is_retried_and_leaves_nothing_behind() {
    for api in Api::ALL {
        let mut tried = std::collections::HashSet::new();
        let mock = MockModel::start(move |request| {
            let partial = Reply::text("partial");
            match (request.task.as_str(), tried.insert(request.task.clone())) {
                ("p", _) if request.turn() == 0 => delegating(&["error", "drop", "early", "stall"]),
                ("p", _) => Reply::text(format!("heard {}", request.heard("whole"))),
                ("error", true) => partial.then_error("overloaded"),
                ("drop", true) => partial.then_drop(),
                ("early", true) => partial.then_end_early(),
                ("stall", true) => partial.then_stall(),
                _ => Reply::text("whole"),
            }
        });
        let machine = Machine::with_api(&mock, api, "timeouts = { stall = '300ms' }");
        machine.homing(RUN).exits(0).says("heard 4");
        assert_nowhere("partial", &machine);
    }
}

#[test]
fn a_child_that_is_paused_on_its_own_provider_holds_up_no_sibling() {
    let mended = Gate::new();
    let switch = mended.clone();
    let other = MockModel::start(move |_| match switch.is_open() {
        true => Reply::text("from other"),
        false => Reply::out_of_credit(),
    });
    let mock = MockModel::start(|request| match (request.task.as_str(), request.turn()) {
        ("p", 0) => {
            Reply::call("spawn_agent", json!({"task": "a", "name": "a", "model": "other/m"}))
                .and_call("spawn_agent", json!({"task": "b", "name": "b"}))
                .and_call("wait_agents", json!({}))
        }
        _ => Reply::text(request.news()),
    });
    let machine = Machine::with_model(&mock, &other.provider("other", Api::Responses));
    machine.homing(RUN).exits(3).says("p.a is paused").says("p.b: completed");
    mended.open();
    machine.homing(RESUME).exits(0).says("from other");
    assert_eq!(other.requests()[1].model, "m");
}
