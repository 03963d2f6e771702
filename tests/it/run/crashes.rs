use std::collections::BTreeMap;
use std::time::Duration;

use homing_testkit::{Gate, MockModel, Reply, Request, json};
use rustix::process::Signal;

use super::delegating;
use crate::support::{Machine, eventually};

const FAN: usize = 3;

/// `t` has three children, each of which has three. Every session also reads a file.
fn three_levels(request: &Request) -> Reply {
    let task = &request.task;
    let names: Vec<String> = (0..FAN).map(|n| format!("{task}{n}")).collect();
    match (task.len(), request.turn()) {
        (_, 0) => Reply::call("read_file", json!({"path": "a.txt"})),
        (1 | 2, 1) => delegating(&names),
        _ => Reply::text(format!("[{task}]")),
    }
}

/// Checks that the finished tree has each child once, each outcome once and each result once.
fn check(machine: &Machine, root: &str) {
    let tree = machine.homing(&["tree", root, "--json"]).exits(0).json();
    let sessions = tree["sessions"].as_array().unwrap();
    assert_eq!(sessions.len(), 1 + FAN + FAN * FAN);
    assert!(sessions.iter().all(|s| s["status"] == "completed" && s["pending"] == 0), "{tree}");
    for parent in
        sessions.iter().filter(|session| session["id"].as_str().unwrap().matches('.').count() < 2)
    {
        let shown =
            machine.homing(&["show", parent["id"].as_str().unwrap(), "--json"]).exits(0).json();
        let mut heard = BTreeMap::new();
        for outcome in shown["transcript"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|e| e["envelope"].get("outcome"))
        {
            *heard.entry(outcome["session"].as_str().unwrap()).or_insert(0) += 1;
        }
        let children = sessions.iter().filter(|session| session["parent"] == parent["id"]);
        assert_eq!(heard, children.map(|child| (child["id"].as_str().unwrap(), 1)).collect());
    }
}

#[test]
fn trees_killed_at_a_hundred_random_moments_finish_with_each_outcome_once() {
    let mut delays = fastrand::Rng::with_seed(1);
    let mock = MockModel::start(move |request| {
        three_levels(request).after(Duration::from_millis(delays.u64(0..4)))
    });
    let machine = Machine::with_model(&mock, "[limits]\nmax_recoveries = 1000");
    machine.write("work/a.txt", "a");
    let (mut random, mut kills, mut trees) = (fastrand::Rng::with_seed(2), 0, 0);
    while kills < 100 {
        let id = format!("tree-{trees}");
        loop {
            // Counting from the model's next call spreads the kills over the work on any machine.
            let (mut run, calls) =
                (machine.start(&["run", "t", "--id", &id]), mock.requests().len());
            if random.u8(0..4) > 0 {
                eventually("it calls the model", || {
                    (mock.requests().len() > calls || !run.is_running()).then_some(())
                });
            }
            std::thread::sleep(Duration::from_micros(random.u64(0..20_000)));
            let ran = run.kill();
            if ran.code != 137 {
                assert_eq!(ran.exits(0).stdout, "[t]\n");
                break;
            }
            kills += 1;
        }
        check(&machine, &id);
        trees += 1;
    }
    mock.assert_no_violations();
    for last in
        mock.requests().iter().filter(|request| request.task.len() < 3 && request.turn() == 2)
    {
        assert!((0..FAN).all(|n| last.heard(&format!("[{}{n}]", last.task)) == 1));
    }
}

#[test]
fn a_session_that_is_running_at_every_crash_fails_and_the_others_finish() {
    let calm = Gate::new();
    let gate = calm.clone();
    let mock = MockModel::start(move |request| match (request.task.as_str(), request.turn()) {
        ("p", 0) => delegating(&["poison", "innocent"]),
        ("p", _) => Reply::text(request.news()),
        ("poison", _) => Reply::silence(),
        _ => Reply::text("fine").held(&gate),
    });
    let machine = Machine::with_model(&mock, "[limits]\nmax_recoveries = 3");
    for crash in 1..=4 {
        let run = machine.start(&["run", "p", "--id", "p"]);
        mock.wait_for_count(crash, |request| request.task == "poison");
        run.kill();
        if crash == 2 {
            calm.open();
        }
    }
    let answer = machine.homing(&["resume", "p"]).exits(0).stdout;
    assert!(
        answer.contains("child=\"poison\" status=\"failed\"") && answer.contains("max_recoveries"),
        "{answer}"
    );
    assert!(answer.contains("child=\"innocent\" status=\"completed\""), "{answer}");
}

#[test]
fn ctrl_c_stops_cleanly_says_how_to_resume_and_counts_as_no_crash() {
    let mock = MockModel::replying([Reply::silence()]);
    let machine = Machine::with_model(&mock, "[limits]\nmax_recoveries = 0");
    for (calls, signal) in [(1, Signal::INT), (2, Signal::TERM)] {
        let run = machine.start(&["--store", "my store", "run", "p", "--id", "p"]);
        mock.wait_for_count(calls, |_| true);
        run.signal(signal);
        run.wait().exits(130).says("`homing --store 'my store' resume p`");
    }
    machine
        .homing(&["--store", "my store", "tree", "p"])
        .exits(0)
        .says("queued")
        .says("No process owns");
    mock.rescript(|_| Reply::text("done"));
    assert_eq!(machine.homing(&["--store", "my store", "resume", "p"]).exits(0).stdout, "done\n");
}

#[test]
fn a_damaged_tree_is_reported_and_stops_no_other() {
    let mock = MockModel::replying([Reply::silence()]);
    let machine = Machine::with_model(&mock, "");
    let homing = |args: &[&str]| machine.start(&[&["--store", "../store"], args].concat());
    for (calls, id) in [(1, "bad"), (2, "good")] {
        let run = homing(&["run", id, "--id", id]);
        mock.wait_for_count(calls, |_| true);
        run.signal(Signal::INT);
        run.wait().exits(130);
    }
    let mut journal = std::fs::read(machine.path("store/trees/bad.jsonl")).unwrap();
    journal[40..60].fill(0);
    machine.write("store/trees/bad.jsonl", journal);

    mock.rescript(|_| Reply::text("done"));
    homing(&["ls"]).wait().exits(0).says("damaged").says("good");
    assert_eq!(homing(&["resume"]).wait().exits(1).says("bad.jsonl").stdout, "done\n");
}
