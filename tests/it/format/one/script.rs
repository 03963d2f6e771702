//! How `tests/format-1` was written.

use std::fs;

use homing_testkit::{Api, MockModel, Reply, json};

use crate::format::{REPORT, at_root, writing};
use crate::support::Machine;

pub const FINISHED: &[&str] = &["run", "Do it all", "--id", "finished", "--allow", "write,shell"];
pub const EACH: &[&str] = &["each", "--verify", "true", "--repeatable", "--", "echo", "{}"];
pub const ITEMS: &str = "one\ntwo\n";

const PAUSED: &[&str] = &["run", "Take your time", "--id", "paused"];
const NOTES: &str = "tmp/homing-format-1";

const AGENTS: &str = r#"
[agents.reader]
description = "Reads"
prompt = "You only read."
model = "mock/small"
effort = "low"
tools = ["read_file", "grep"]
deny_tools = ["grep"]
read_only = true
max_turns = 9
report = true
inputs = ["no-such-folder/*"]

[agents.writer]
timeout = "1h"
write_paths = ["tmp/homing-format-1"]
guardian = true
max_reviews = 3

[agents.counter]
command = ["sh", "-c", "echo $VERB \"$1\"", "sh", "{task}"]
repeatable = true
env = { VERB = "counted" }
"#;

fn model() -> MockModel {
    let mut slow_turns = 0;
    MockModel::start(move |request| match (request.task.as_str(), request.turn()) {
        (task, _) if task.starts_with("Summarise") => Reply::text("the gist"),
        (task, _) if task.starts_with("Take your time") => {
            slow_turns += 1;
            match slow_turns {
                1 | 2 => Reply::text("word ".repeat(300)).and_call("list_agents", json!({})),
                3 => Reply::error(400, "prompt is too long"),
                4 => Reply::default(),
                _ => Reply::reasoning("It needs a shell.")
                    .and_call("shell", json!({"command": "true"})),
            }
        }
        ("Do it all", 0) => {
            let children = [("reader", "read"), ("writer", "write"), ("counter", "count")];
            let spawn = |reply: Reply, (agent, task)| {
                reply.and_call("spawn_agent", json!({"agent": agent, "name": agent, "task": task}))
            };
            children
                .into_iter()
                .fold(Reply::reasoning("Three parts."), spawn)
                .and_call("wait_agents", json!({}))
        }
        ("Do it all", _) => Reply::text("All is done."),
        ("read", _) => Reply::call("submit_report", REPORT),
        ("write", 0) => {
            Reply::call("write_file", json!({"path": format!("{NOTES}/notes"), "content": "new\n"}))
        }
        _ if request.offers("submit_report") => {
            Reply::call("submit_report", json!({"verdict": "approve", "findings": "Good."}))
        }
        _ => Reply::text("Noted."),
    })
}

#[test]
#[ignore = "writes the checked-in state"]
fn write_the_state() {
    let (mock, machine) = (model(), Machine::new());
    machine.use_model(&mock, Api::Chat, AGENTS);
    at_root(&machine, "", FINISHED).exits(0);
    fs::remove_dir_all(format!("/{NOTES}")).unwrap();
    at_root(&machine, "", PAUSED).exits(3);
    at_root(&machine, ITEMS, EACH).exits(0);
    at_root(&machine, "hello", &["chat"]).exits(0);
    at_root(&machine, "hello again", &["chat", "--new"]).exits(0);
    writing::save_state(1, &machine, &["approvals", "diff finished"]);
}

#[test]
#[cfg(feature = "postgres")]
#[ignore = "writes the checked-in database"]
fn write_the_database() {
    let url = homing_testdb::Cluster::shared().unwrap().database();
    let (mock, machine) = (model(), Machine::new());
    machine.use_model(&mock, Api::Chat, "");
    at_root(&machine, "", &[&["--store", &url], PAUSED].concat()).exits(3);
    writing::save_database(1, &url);
}
