use homing_testkit::{Gate, MockModel, Reply, json};
use rustix::process::Signal;
use serde_json::Value;

use super::Served;
use crate::support::{Machine, eventually};

#[test]
fn sigterm_drains_with_json_logs_and_the_next_server_finishes_the_job() {
    let mock = MockModel::start(|_| Reply::silence());
    let machine = Machine::with_model(&mock, "");
    let first = Served::start(&machine);
    let job = std::thread::scope(|scope| {
        let caller = scope.spawn(|| first.post("/v1/jobs", json!({"id": "a", "task": "count"})));
        mock.wait_for(|request| request.task == "count");
        first.process.signal(Signal::TERM);
        caller.join().unwrap()
    });
    assert_eq!(job["status"], "running");
    let ran = first.process.wait().exits(0).says("draining").omits(&first.token);
    assert!(ran.stderr.lines().all(|line| line.parse::<Value>().unwrap()["level"].is_string()));

    mock.rescript(|_| Reply::text("42"));
    let second = Served::start(&machine);
    assert_eq!(second.token, first.token);
    machine.wait_until("a", "completed");
    assert_eq!(second.get("/v1/jobs/a")["output"], "42");
}

#[test]
fn a_tree_that_a_killed_command_leaves_is_adopted() {
    let gate = Gate::new();
    let mock = MockModel::start({
        let gate = gate.clone();
        move |_| Reply::text("42").held(&gate)
    });
    let machine = Machine::with_model(&mock, "");
    let command = machine.start(&["run", "count", "--id", "a"]);
    mock.wait_for(|request| request.task == "count");
    let served = Served::start(&machine);
    assert_eq!(served.get("/v1/jobs/a")["status"], "running");
    command.kill();
    gate.open();
    machine.wait_until("a", "completed");
}

#[test]
fn a_job_has_the_servers_grant_and_no_more() {
    let mock = MockModel::start(|request| match request.turn() {
        0 => Reply::call("write_file", json!({"path": "a.txt", "content": "hi"})),
        _ => Reply::text("written"),
    });
    let machine = Machine::with_model(&mock, "");
    let served = Served::start(&machine);
    assert_eq!(served.open("POST", "/v1/jobs", r#"{"task": "write", "allow": ["write"]}"#).0, 400);
    let job = served.post("/v1/jobs", json!({"id": "a", "task": "write"}));
    assert_eq!(job["requests"][0]["tool"], "write_file");
    assert!(!machine.path("work/a.txt").exists());
    served.post("/v1/sessions/a/approve", json!({}));
    assert_eq!(served.finished("a")["output"], "written");
    assert!(machine.path("work/a.txt").exists());
}

#[test]
fn an_agents_shell_does_not_inherit_the_token() {
    let mock = MockModel::start(|request| match request.results_of("shell")[..] {
        [] => Reply::call("shell", json!({"command": "echo \"<$HOMING_TOKEN>\""})),
        [output, ..] => Reply::text(output),
    });
    let env = [("HOMING_TOKEN", "a-token-of-the-operator")];
    let machine = Machine::with_model(&mock, "");
    machine.homing_with(&env, &["run", "look", "--allow", "shell"]).exits(0).says("<>");
}

#[test]
fn a_server_that_cannot_start_safely_says_why() {
    let machine = Machine::new();
    machine.homing(&["serve", "--listen", "0.0.0.0:0"]).exits(2).says("HOMING_TOKEN");
    let weak = [("HOMING_TOKEN", "secret")];
    machine.homing_with(&weak, &["serve", "--listen", "127.0.0.1:0"]).exits(2).says("16");
    let first = Served::start(&machine);
    let taken = first.url.trim_start_matches("http://");
    machine.homing(&["serve", "--listen", taken]).exits(2).says("--listen");
    eventually("it warns", || first.process.stderr().contains("no default model").then_some(()));
}

#[test]
#[cfg(feature = "postgres")]
fn two_workers_on_postgresql_answer_for_each_others_jobs() {
    let Some(cluster) = homing_testdb::Cluster::shared() else { return };
    let gate = Gate::new();
    let mock = super::mcp::held(&gate);
    let (machine, store) = (Machine::with_model(&mock, ""), cluster.database());
    let [one, two] = [(); 2].map(|()| Served::with(&machine, &["--store", &store]));
    for id in ["a", "b"] {
        one.post("/v1/jobs", json!({"id": id, "task": id, "background": true}));
        mock.wait_for(|request| request.task == id);
    }
    assert_eq!(two.get("/v1/jobs/a")["status"], "running");
    two.post("/v1/sessions/b/cancel", json!({}));
    assert_eq!(two.finished("b")["status"], "cancelled");
    one.process.signal(Signal::TERM);
    one.process.wait().exits(0);
    gate.open();
    assert_eq!(two.finished("a")["output"], "heard a");
    assert_eq!(two.get("/v1/outcomes")["outcomes"].as_array().unwrap().len(), 2);
}
