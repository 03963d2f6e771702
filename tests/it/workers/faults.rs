//! Three workers run many trees while one is killed, one is frozen and the database is restarted.
//!
//! `HOMING_TREES=1000` gives the full form, which has default settings and prints what it measured.

use std::io::Write;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use homing_testdb::Cluster;
use homing_testkit::{Api, Gate, MockModel, Reply, Request, json};
use rustix::process::Signal;

use super::Fleet;
use crate::service::Served;
use crate::support::eventually;

const CHILDREN: [&str; 3] = ["a", "b", "c"];
/// What a model says to a worker that is about to lose its trees.
const STALE: &str = "a stale reply";

/// A root answers with how often it heard each child's result.
fn script(request: &Request) -> Reply {
    let task = &request.task;
    let spawn = |reply: Reply, name: &&str| {
        reply.and_call("spawn_agent", json!({"task": format!("{task}.{name}"), "name": name}))
    };
    let heard = |name| request.heard(&format!("result of {task}.{name}")).to_string();
    match request.turn() {
        _ if task.contains('.') => Reply::text(format!("result of {task}")),
        0 => {
            CHILDREN.iter().fold(Reply::text("Starting."), spawn).and_call("wait_agents", json!({}))
        }
        _ => Reply::text(CHILDREN.map(heard).join(" ")),
    }
}

/// A worker with a model of its own, so that its calls can be told from the others'.
struct Member {
    worker: Served,
    mock: MockModel,
    stall: Arc<Mutex<Option<Stall>>>,
    gate: Gate,
}

/// After some more calls, the model answers with [`STALE`], and only once the gate opens.
struct Stall {
    calls_left: usize,
    /// The trees of those calls.
    held: Vec<String>,
}

impl Member {
    fn start(fleet: &Fleet, settings: &str) -> Self {
        let (stall, gate) = (Arc::new(Mutex::new(None)), Gate::new());
        let mock = MockModel::start({
            let (stall, gate) = (stall.clone(), gate.clone());
            move |request| {
                match &mut *stall.lock().unwrap() {
                    Some(Stall { calls_left: 0, held }) => {
                        held.extend(request.task.split('.').next().map(String::from));
                        return Reply::text(STALE).held(&gate);
                    }
                    Some(Stall { calls_left, .. }) => *calls_left -= 1,
                    None => {}
                }
                script(request).after(Duration::from_millis(100))
            }
        });
        let config = format!("{}.toml", mock.address().port());
        fleet.machine.write(&config, mock.config(Api::Chat));
        let config = fleet.machine.path(&config);
        let worker = fleet.serve(settings, &["--config", config.to_str().unwrap()]);
        Self { worker, mock, stall, gate }
    }

    fn stall_after(&self, calls_left: usize) {
        *self.stall.lock().unwrap() = Some(Stall { calls_left, held: Vec::new() });
    }

    /// Sends the signal while the worker has calls in flight, and lets their stale replies go.
    /// Returns how many trees it had, and how long it took until others had taken them all.
    fn stop(&self, fleet: &Fleet, signal: Signal) -> (usize, Duration) {
        let is_stalled =
            || self.stall.lock().unwrap().as_ref().is_some_and(|it| !it.held.is_empty());
        eventually("its calls are held", || is_stalled().then_some(()));
        let began = Instant::now();
        self.worker.process.signal(signal);
        let held = self.stall.lock().unwrap().take().unwrap().held;
        let leases = fleet.sql(&format!(
            "SELECT string_agg((key, epoch)::text, ',') FROM homing_trees WHERE owner IN
                (SELECT owner FROM homing_trees WHERE id = ANY ('{{{}}}'))",
            held.join(",")
        ));
        let still_held = format!(
            "owner IS NOT NULL AND (key, epoch) IN ((0, 0){}{leases})",
            if leases.is_empty() { "" } else { "," }
        );
        eventually("others have its trees", || {
            std::thread::sleep(Duration::from_millis(100));
            (fleet.count(&still_held) == 0).then_some(())
        });
        self.gate.open();
        (leases.matches('(').count(), began.elapsed())
    }
}

fn submit(members: &[Member], trees: &[String]) {
    std::thread::scope(|scope| {
        for (first, member) in members.iter().enumerate() {
            let (worker, share) = (&member.worker, trees.iter().skip(first).step_by(members.len()));
            scope.spawn(move || share.for_each(|tree| worker.submit(tree)));
        }
    });
}

#[test]
fn every_outcome_arrives_once_through_a_kill_a_freeze_and_a_restart() {
    let Some(cluster) = Cluster::start() else { return };
    let full = std::env::var("HOMING_TREES").ok().map(|count| count.parse().unwrap());
    let (count, settings) = full.map_or((36, "homing_lease=5s"), |count| (count, ""));
    let trees: Vec<_> = (0..count).map(|n| format!("t{n}")).collect();
    let waves: Vec<_> = trees.chunks(usize::div_ceil(count, 3)).collect();
    let fleet = Fleet::new(&cluster, &MockModel::replying([]), "");
    let mut members = [(); 3].map(|()| Member::start(&fleet, settings));
    let (began, log_start) = (Instant::now(), fleet.sql("SELECT pg_current_wal_lsn()"));
    // Two of the five calls of each tree in a worker's share.
    let part_way = waves[0].len() / 3 * 2;

    members[0].stall_after(part_way);
    submit(&members, waves[0]);
    let killed = members[0].stop(&fleet, Signal::KILL);
    members[0] = Member::start(&fleet, settings);

    members[1].stall_after(part_way);
    submit(&members, waves[1]);
    let frozen = members[1].stop(&fleet, Signal::STOP);
    members[1].mock.wait_for_in_flight(0);
    members[1].worker.process.signal(Signal::CONT);

    let (before, after) = waves[2].split_at(waves[2].len() / 2);
    submit(&members, before);
    cluster.restart();
    submit(&members, after);

    for (tree, member) in trees.iter().zip(members.iter().cycle()) {
        assert_eq!(member.worker.output(tree), "1 1 1", "{tree}");
    }
    let elapsed = began.elapsed();
    let commits_with = |text| {
        fleet.sql(&format!(
            "SELECT count(*) FROM homing_commits WHERE position('{text}' IN events) > 0"
        ))
    };
    assert_eq!(commits_with(STALE), "0");
    assert_ne!(commits_with("\"interrupted\""), "0");
    // The restart can fall between a tree's last commit and its release, which is then made up for.
    fleet.wait_until_all_released();
    for member in members {
        member.mock.assert_no_violations();
        member.worker.terminate();
    }
    assert_eq!(fleet.count("unfinished"), 0);
    let verdict = fleet.homing("", &["store", "verify"]).exits(0);
    verdict.says(&format!("Checked {count} trees")).says("0 problems");
    if full.is_some() {
        let (costs, mut out) =
            (costs(&fleet, count * CHILDREN.len(), &log_start), std::io::stderr());
        writeln!(out, "{count} trees in {elapsed:.1?}\n{costs}").unwrap();
        for (fault, (trees, time)) in [("SIGKILL", killed), ("SIGSTOP", frozen)] {
            writeln!(out, "takeover of {trees} trees after {fault}: {time:.1?}").unwrap();
        }
    }
}

/// What the database holds and has logged for each child, with its share of its root.
fn costs(fleet: &Fleet, children: usize, log_start: &str) -> String {
    let size = "pg_total_relation_size('homing_commits') + pg_total_relation_size('homing_trees')";
    let log = format!("pg_current_wal_lsn() - '{log_start}'");
    let figures = [
        ("commits", "count(*)"),
        ("transactions that held them", "count(DISTINCT xmin::text)"),
        ("bytes of events", "sum(length(events))"),
        ("bytes of tables and indexes", size),
        ("bytes of write-ahead log", log.as_str()),
    ];
    let line = |(name, total): (&str, &str)| {
        let sql = format!("SELECT round(({total}) / {children}.0, 2) FROM homing_commits LIMIT 1");
        format!("{name} per child: {}", fleet.sql(&sql))
    };
    figures.map(line).join("\n")
}
