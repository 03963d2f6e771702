//! Coding agents that speak ACP: the test kit's scripted one, and in `real` the real ones.

mod approvals;
mod children;
mod crashes;
mod parents;
mod real;
mod setup;
mod trouble;

use homing_testkit::{AcpAgent, MockModel, Reply, Request, json};
use serde_json::Value;

use super::shell;
use crate::support::{Machine, eventually};

/// A task's words are in no system prompt, so that a script can count them.
const TASK: &str = "Paint the shed";
const RUN: [&str; 6] = ["run", TASK, "--agent", "coder", "--id", "t"];

/// How a prompt that continues a turn begins.
const CUT_OFF: &str = "Your last turn was cut off";

fn run_with<'a>(flags: &[&'a str]) -> Vec<&'a str> {
    [&RUN, flags].concat()
}

fn write(path: &str, content: &str) -> Reply {
    Reply::call("write", json!({"path": path, "content": content}))
}

fn spawn(agent: &str, name: &str) -> Reply {
    let task = format!("Be child {name}");
    Reply::call("spawn_agent", json!({"agent": agent, "name": name, "task": task}))
}

/// How many calls have run. One that a kill cut off has not.
fn calls_run(request: &Request) -> usize {
    request.calls().filter(|call| call.result != "aborted").count()
}

/// A model that makes each call until it has run, and then repeats its news. So it does at once
/// when it is refused.
fn making(calls: Vec<Reply>) -> MockModel {
    MockModel::start(move |request| {
        let is_refused = request.heard("denied") + request.heard("forbid") > 0;
        let next = calls.get(calls_run(request)).filter(|_| !is_refused);
        next.cloned().unwrap_or_else(|| Reply::text(format!("Heard: {}", request.news())))
    })
}

impl Machine {
    /// With the agent as `coder`, and no model of Homing's own. `more` continues the agent's table.
    fn with_coder(agent: AcpAgent, mock: &MockModel, more: &str) -> Self {
        // It shows beside a failure.
        println!("with {agent:?}");
        Self::with_agents(&format!("{}{more}", agent.config("coder", mock)))
    }

    /// How often the scripted agents have logged this line.
    fn logged(&self, line: &str) -> usize {
        self.text("home/.acp-agent/log").lines().filter(|it| *it == line).count()
    }

    fn count_processes(&self, words: &str) -> usize {
        self.processes().iter().filter(|it| it.replace('\0', " ").contains(words)).count()
    }

    #[track_caller]
    fn wait_for_processes(&self, words: &str, count: usize) {
        let what = format!("{count} processes are `{words}`");
        eventually(&what, || (self.count_processes(words) == count).then_some(()));
    }

    /// The one call that waits for approval.
    #[track_caller]
    fn waiting_call(&self) -> Value {
        let list = self.homing(&["approvals", "--json"]).exits(0).json();
        assert_eq!(list["approvals"].as_array().unwrap().len(), 1, "{list}");
        list["approvals"][0].clone()
    }
}
