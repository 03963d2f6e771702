use homing_testdb::{Cluster, PASSWORD};
use homing_testkit::{Gate, MockModel, Reply, json};
use rustix::process::Signal;

use super::{Fleet, is_alive, lasting_shell, shell_process, using};
use crate::run::delegating;
use crate::support::eventually;

#[test]
fn the_ordinary_commands_work_on_a_database() {
    let Some(cluster) = Cluster::shared() else { return };
    let mock = MockModel::start(|request| match (request.task.as_str(), request.turn()) {
        ("p", 0) => delegating(&["a", "b"]),
        ("p", _) => Reply::text(request.heard("<homing:outcome").to_string()),
        _ => Reply::text("done"),
    });
    let fleet = Fleet::new(cluster, &mock, "");
    let homing = |args: &[&str]| fleet.homing("", args).exits(0);
    assert_eq!(homing(&["run", "p", "--id", "p"]).stdout, "2\n");
    assert_eq!(homing(&["run", "p", "--id", "p"]).stdout, "2\n");
    assert_eq!(mock.requests().len(), 4);
    homing(&["send", "p.a", "more"]).says("No process owns");
    homing(&["ls"]).says("(no owner)");
    assert_eq!(homing(&["resume"]).stdout, "3\n");
    assert_eq!(fleet.tree("p")["sessions"].as_array().unwrap().len(), 3);
    assert_eq!(fleet.tree("p")["host"], json!(null));
    homing(&["show", "p.a"]).says("more");
    homing(&["inbox", "p"]).says("outcome: completed");
    assert_eq!(homing(&["events", "p"]).stdout.matches(" published ").count(), 5);

    homing(&["run", "later", "--id", "d", "--detach"]);
    fleet.wait_until("d", "completed");
}

#[test]
fn commands_reach_a_tree_that_another_process_runs() {
    let Some(cluster) = Cluster::shared() else { return };
    let mock = MockModel::replying([Reply::silence()]);
    let fleet = Fleet::new(cluster, &mock, "");
    let run = fleet.start("", &["run", "p", "--id", "p"]);
    mock.wait_for(|_| true);
    let follower = fleet.start("", &["events", "p", "--follow"]);
    fleet.homing("", &["send", "p", "hello"]).exits(0).says("envelope 2").omits("No process");
    fleet.homing("", &["cancel", "p"]).exits(0).says("p is cancelled");
    run.wait().exits(1).says("cancelled");
    follower.wait().exits(0).says("hello").says("published");
}

#[test]
fn the_password_shows_in_no_log_error_hint_or_child() {
    let Some(cluster) = Cluster::shared() else { return };
    let mock = using("shell", json!({"command": "env"}));
    let fleet = Fleet::new(cluster, &mock, "");
    let (machine, url) = (&fleet.machine, fleet.url.as_str());
    let env = [("HOMING_STORE", url), ("PGPASSWORD", PASSWORD), ("HOMING_LOG", "trace")];
    let homing = |args: &[&str]| machine.homing_with(&env, args).omits(PASSWORD);
    homing(&["run", "p", "--allow", "shell"]).exits(0).says("PATH=");
    homing(&["run", "p", "--allow", "shell", "--id", "d", "--detach"]).exits(0);
    fleet.wait_until("d", "completed");
    homing(&["show", "d"]).exits(0).says("PATH=");

    let flag = |url: &str, args: &[&str]| homing(&[&["--store", url], args].concat());
    flag(&format!("{url}?homing_lease=30s"), &["run", "p"]).exits(3).says("--store URL approve");
    flag(&format!("{url}none"), &["ls"]).exits(2).says("does not exist");
    flag(&url.replace("homing:", "nobody:"), &["ls"]).exits(2).says("authentication failed");
    flag(&format!("{url}?homing_lease=10"), &["ls"]).exits(2).says("homing_lease must be");
    flag(&url.replace("postgres:", "postgress:"), &["ls"]).exits(2).says("postgres:// URL");
}

#[test]
fn an_outage_stops_runs_and_processes_and_is_waited_out() {
    let Some(cluster) = Cluster::start() else { return };
    let back = Gate::new();
    let mock = MockModel::start({
        let back = back.clone();
        move |request| match (request.task.as_str(), request.turn()) {
            ("p", 0) => delegating(&["shell", "slow"]),
            ("shell", 0) => lasting_shell(),
            ("slow", _) => Reply::text("slow and sure").held(&back),
            _ => Reply::text(request.user_texts.join("+") + &request.news()),
        }
    });
    let fleet = Fleet::new(&cluster, &mock, "");
    let run = fleet.start("homing_lease=5s", &["run", "p", "--id", "p", "--allow", "shell"]);
    let shell = shell_process(&fleet.machine, 0);
    mock.wait_for(|request| request.task == "slow");
    let follower = fleet.start("", &["events", "p", "--follow"]);
    fleet.homing("", &["send", "p.slow", "acknowledged"]).exits(0);
    eventually("the follower reads", || follower.stdout().contains("acknowledged").then_some(()));

    cluster.stop();
    eventually("the shell has ended", || (!is_alive(&shell)).then_some(()));
    mock.wait_for_in_flight(0);
    fleet.homing("", &["send", "p", "refused"]).exits(1).says("cannot connect to postgres://");
    back.open();
    cluster.resume();

    run.wait().exits(0).says("slow and sure").says("unknown").omits(PASSWORD);
    assert_eq!(mock.requests_for("slow").last().unwrap().heard("acknowledged"), 1);
    assert_eq!(follower.wait().exits(0).stdout, fleet.homing("", &["events", "p"]).stdout);
}

#[test]
fn a_thawed_process_leaves_the_new_owners_processes_alone() {
    let Some(cluster) = Cluster::shared() else { return };
    let mock = MockModel::start(|request| match request.turn() {
        0 | 1 => lasting_shell(),
        _ => Reply::text(request.news()),
    });
    let fleet = Fleet::new(cluster, &mock, "");
    let first = fleet.start("homing_lease=5s", &["run", "p", "--id", "p", "--allow", "shell"]);
    let old = shell_process(&fleet.machine, 0);
    first.signal(Signal::STOP);
    let second = fleet.start("homing_lease=1m", &["resume", "p"]);
    let new = shell_process(&fleet.machine, 1);

    first.signal(Signal::CONT);
    eventually("it has given up", || first.stderr().contains("lease").then_some(()));
    // The old shell counts as alive until the thawed process has reaped it.
    eventually("the old shell is gone", || (!is_alive(&old)).then_some(()));
    assert!(is_alive(&new));
    fleet.machine.write("work/done", "");
    second.wait().exits(0).says("survived");
    first.wait().exits(0).says("survived");
}
