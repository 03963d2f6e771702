//! A Rust program with `homing::agent`, as a door.

use std::path::Path;
use std::time::Duration;

use homing::agent::{Agent, Agents, Provider, Tool};
use homing::{Decision, Homing, MemoryStore, Session, Task, TreeLimits};
use homing_testkit::MockModel;
use tokio::runtime::Runtime;

use super::Cap;

/// It has no workspace, so it has functions in place of the tools that the scenarios call.
pub struct Library {
    homing: Homing,
    runtime: Runtime,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Shell {
    command: String,
}

fn limits(cap: Option<Cap>) -> TreeLimits {
    let limits = TreeLimits::new();
    match cap {
        None => limits,
        Some(Cap::Tokens(tokens)) => limits.with_max_tokens(tokens),
        Some(Cap::Dollars(dollars)) => limits.with_max_cost_usd(dollars),
        Some(Cap::Seconds(seconds)) => limits.with_timeout(Duration::from_secs(seconds)),
    }
}

impl Library {
    /// Its model has the price that the scenarios give one, and its `shell` runs in `folder`.
    pub fn new(mock: &MockModel, folder: &Path) -> Self {
        let folder = folder.to_owned();
        let shell = Tool::new("shell", "Runs a command.", move |shell: Shell, _| {
            let mut sh = std::process::Command::new("sh");
            sh.args(["-c", &shell.command]).current_dir(&folder);
            async move { Ok(tokio::task::spawn_blocking(move || sh.status()).await??.code()) }
        });
        let glob = Tool::new("glob", "Finds files.", |(), _| async { Ok("none") });
        let worker = Agent::new("worker", "").with_tool(shell.with_approval());
        let root = Agent::new("supervisor", "").with_tool(glob.read_only()).with_child(worker);
        let provider = Provider::new("mock", mock.url()).with_price(1000.0, 1000.0);
        let runner = Agents::new("mock/test", root).with_provider(provider).build().unwrap();
        let runtime = Runtime::new().unwrap();
        let homing = runtime.block_on(Homing::builder(runner).open(MemoryStore::new())).unwrap();
        Self { homing, runtime }
    }

    fn session(&self, id: &str) -> Session {
        self.homing.session(id).unwrap()
    }

    pub fn start(&self, id: &str, cap: Option<Cap>) {
        let task = Task::new(id).with_limits(limits(cap));
        self.runtime.block_on(self.homing.start(id, task)).unwrap();
    }

    pub fn resume(&self, id: &str, cap: Option<Cap>) {
        self.runtime.block_on(self.session(id).set_limits(limits(cap))).unwrap();
        self.runtime.block_on(self.session(id).resume()).unwrap();
    }

    pub fn retry(&self, id: &str) -> Result<(), String> {
        self.runtime.block_on(self.session(id).retry_failed()).map_err(|error| error.to_string())
    }

    pub fn decide(&self, verb: &str, id: &str, request: u64) -> Result<(), String> {
        let decision =
            if verb == "approve" { Decision::Approve } else { Decision::Deny(String::new()) };
        let decided = self.runtime.block_on(self.session(id).decide(Some(request), decision));
        decided.map_err(|error| error.to_string())
    }

    pub fn settled(&self, id: &str) -> String {
        match self.runtime.block_on(self.session(id).settled()).unwrap() {
            Some(outcome) => outcome.status.to_string(),
            None => "paused".to_owned(),
        }
    }
}
