//! How `tests/format-2` was written.

use std::fs;

use homing_testkit::{Api, MockModel, Reply, json};
use rustix::process::Signal;

use super::{EACH, ITEMS, install_coder, run_app};
use crate::format::{STATE, at_root, view, writing};
use crate::support::{Machine, eventually};

const LIMITED: &[&str] =
    &["run", "Spend", "--id", "limited", "--max-tokens", "1", "--allow", "shell(echo *)"];

/// The program is found through the home folder, so that no path of one machine is stored.
const AGENTS: &str = r#"
[agents.coder]
acp = ["sh", "-c", "exec sh $HOME/coder"]
"#;

fn model() -> MockModel {
    MockModel::start(|request| match (request.task.as_str(), request.turn()) {
        ("Spend", _) => Reply::call("list_agents", json!({})),
        ("Watch", 0) => Reply::call("shell", json!({"command": "echo built", "background": true}))
            .and_call("set_timer", json!({"seconds": 20, "note": "Look again."})),
        ("Watch", _) => Reply::text("Watching."),
        (task, _) if let Some(order) = task.strip_prefix("Pay ") => {
            Reply::call("pay", json!({"order": order}))
        }
        _ => Reply::text("Painting.").and_call("shell", json!({"command": "echo painted"})),
    })
}

#[test]
#[ignore = "writes the checked-in state"]
fn write_the_state() {
    let (mock, machine) = (model(), Machine::new());
    machine.use_model(&mock, Api::Chat, AGENTS);
    install_coder(&machine, &mock);
    at_root(&machine, "", LIMITED).exits(3);
    at_root(&machine, ITEMS, EACH).exits(0);
    at_root(&machine, "", &["redo", "list.one"]).exits(0);
    at_root(&machine, "", &["run", "Paint", "--agent", "coder", "--id", "coder"]).exits(3);
    run_app(&machine).unwrap().exits(3);

    let timed = machine.start(&["-C", "/", "run", "Watch", "--id", "timed", "--allow", "shell"]);
    mock.wait_for(|request| request.task == "Watch" && request.news().contains("built"));
    eventually("it waits for its timer", || {
        (view(&machine, "tree timed")[0]["sessions"][0]["status"] == "waiting").then_some(())
    });
    timed.signal(Signal::TERM);
    timed.wait();
    // Nothing was edited, and the records there name the store by its temporary path.
    fs::remove_dir_all(machine.path(STATE).join("trees")).unwrap();
    writing::save_state(2, &machine, &["approvals", "results list"]);
}

#[test]
#[cfg(feature = "postgres")]
#[ignore = "writes the checked-in database"]
fn write_the_database() {
    let url = homing_testdb::Cluster::shared().unwrap().database();
    let (mock, machine) = (model(), Machine::new());
    machine.use_model(&mock, Api::Chat, "");
    at_root(&machine, "", &[&["--store", &url], LIMITED].concat()).exits(3);
    writing::save_database(2, &url);
}
