use homing_testdb::Cluster;
use homing_testkit::{Gate, MockModel, Reply, json};

use super::{Fleet, using};
use crate::support::eventually;

/// A lease that no test outlasts, so that a tree moves only if it is handed over.
const LONG: &str = "homing_lease=1h";

fn held_model(gate: &Gate) -> MockModel {
    let gate = gate.clone();
    MockModel::start(move |request| {
        Reply::text(format!("heard {}", request.heard("more"))).held(&gate)
    })
}

/// Two workers answer for one tree, and the first hands it over.
fn share_and_hand_over(fleet: &Fleet, mock: &MockModel, gate: &Gate, settings: &str) {
    let (first, second) = (fleet.serve(settings, &[]), fleet.serve(settings, &[]));
    first.submit("p");
    mock.wait_for_in_flight(1);
    let (_, stream) = second.open("GET", "/v1/sessions/p/stream", "");
    second.post("/v1/sessions/p/send", json!({"text": "more"}));
    assert_eq!(second.get("/v1/sessions/p/tree")["owned"], true);
    assert_eq!(second.get("/v1/jobs")["jobs"][0]["status"], "running");

    first.terminate();
    mock.wait_for_count(2, |_| true);
    gate.open();
    assert_eq!(second.output("p"), "heard 1");
    let stream = std::io::read_to_string(stream).unwrap();
    let streamed = stream.lines().filter_map(|line| line.strip_prefix("id: "));
    let events = second.get("/v1/sessions/p/events");
    assert!(
        streamed.eq(events["events"]
            .as_array()
            .unwrap()
            .iter()
            .map(|e| e["cursor"].as_str().unwrap()))
    );
    assert!(stream.contains("\"suspended\"") && !stream.contains("\"interrupted\""), "{stream}");
    assert!(stream.contains("event: end"), "{stream}");
}

#[test]
fn any_worker_answers_for_a_tree_and_sigterm_hands_it_over() {
    let Some(cluster) = Cluster::shared() else { return };
    let gate = Gate::new();
    let mock = held_model(&gate);
    share_and_hand_over(&Fleet::new(cluster, &mock, ""), &mock, &gate, LONG);
}

#[test]
fn workers_that_only_poll_do_the_same_behind_pgbouncer() {
    let Some(cluster) = Cluster::shared() else { return };
    let Some(pooler) = cluster.pgbouncer() else { return };
    let gate = Gate::new();
    let mock = held_model(&gate);
    let mut fleet = Fleet::new(cluster, &mock, "");
    fleet.url = cluster.through(&fleet.url, pooler.port);
    let settings = format!("{LONG}&homing_poll_only=true&homing_connections=2");
    share_and_hand_over(&fleet, &mock, &gate, &settings);
}

#[test]
fn a_full_worker_leaves_new_trees_to_another_and_still_sees_them_finish() {
    let Some(cluster) = Cluster::shared() else { return };
    for settings in [LONG.to_owned(), format!("{LONG}&homing_poll_only=true")] {
        let mock = MockModel::start(|request| match request.task.as_str() {
            "endless" => Reply::silence(),
            _ => Reply::text("done"),
        });
        let fleet = Fleet::new(cluster, &mock, "");
        let full = fleet.serve(&settings, &["--max-trees", "1"]);
        full.submit("endless");
        mock.wait_for_in_flight(1);
        full.submit("next");
        eventually("it is let go", || (fleet.count("id = 'next' AND due = 0") == 1).then_some(()));
        assert_eq!(mock.requests().len(), 1);
        let _other = fleet.serve(&settings, &[]);
        assert_eq!(full.output("next"), "done");
    }
}

#[test]
fn a_stream_outlasts_a_restart_of_the_database() {
    let Some(cluster) = Cluster::start() else { return };
    let gate = Gate::new();
    let mock = held_model(&gate);
    let fleet = Fleet::new(&cluster, &mock, "");
    let worker = fleet.serve(LONG, &[]);
    worker.submit("p");
    let (_, stream) = worker.open("GET", "/v1/sessions/p/stream", "");
    cluster.stop();
    gate.open();
    assert_eq!(worker.open("POST", "/v1/jobs", r#"{"task": "refused"}"#).0, 503);
    eventually("it has noticed", || worker.process.stderr().contains("come back").then_some(()));
    cluster.resume();
    let stream = std::io::read_to_string(stream).unwrap();
    assert!(stream.contains("published") && stream.contains("event: end"), "{stream}");
    worker.terminate();
}

#[test]
fn a_worker_does_not_keep_returning_to_trees_that_it_cannot_run() {
    let Some(cluster) = Cluster::shared() else { return };
    let mock = using("read_file", json!({"path": "a.txt"}));
    let fleet = Fleet::new(cluster, &mock, "");
    fleet.machine.write("other/a.txt", "");
    for (id, host, workspace) in [
        ("pinned", "there", "."),
        ("foreign", "here", "../other"),
        ("damaged", "here", "."),
        ("fine", "here", "."),
    ] {
        let settings = format!("homing_host={host}");
        fleet.homing(&settings, &["-C", workspace, "run", "p", "--id", id]).exits(0);
        fleet.homing(&settings, &["send", id, "more"]).exits(0);
    }
    fleet.sql("UPDATE homing_commits SET events = 'x' || events WHERE first > 0 AND tree = (SELECT key FROM homing_trees WHERE id = 'damaged')");
    let epochs = || fleet.sql("SELECT sum(epoch) FROM homing_trees WHERE id <> 'fine'");
    let before = epochs();

    let worker = fleet.serve("homing_host=here&homing_poll_only=true", &[]);
    let complaints = || worker.process.stderr().matches("is stopped").count();
    assert_eq!(worker.output("fine"), "more");
    eventually("it has met the damage", || (complaints() > 0).then_some(()));
    // Each of these takes the worker one more poll.
    for text in ["1", "2", "3"] {
        fleet.homing("homing_host=there", &["send", "fine", text]).exits(0);
        mock.wait_for(|request| request.new_texts == [text]);
    }
    assert_eq!(epochs(), before);
    assert!(
        complaints() <= 2,
        "once for its scan and once for its first poll: {}",
        worker.process.stderr()
    );
}

#[test]
fn a_finished_tree_whose_release_failed_is_released_and_not_run_again() {
    let Some(cluster) = Cluster::shared() else { return };
    let mock = MockModel::start(|_| Reply::text("done"));
    let fleet = Fleet::new(cluster, &mock, "");
    let worker = fleet.serve("", &[]);
    for (id, left) in [("abandoned", "due = 0"), ("expired", "owner = 1, expires = now()")] {
        worker.submit(id);
        assert_eq!(worker.output(id), "done");
        fleet.wait_until_all_released();
        let commits = fleet.sql("SELECT count(*) FROM homing_commits");

        fleet.sql(&format!("UPDATE homing_trees SET unfinished = true, {left} WHERE id = '{id}'"));
        fleet.wait_until_all_released();
        assert_eq!(fleet.sql("SELECT count(*) FROM homing_commits"), commits, "{id}");
    }
}
