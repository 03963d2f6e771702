//! Agents that change files and run programs, through the real binary.

mod acp;
mod approvals;
mod background;
mod bases;
mod census;
mod copies;
mod each;
mod each_crashes;
mod each_sizes;
mod mcp;
mod merging;
mod merging_meanwhile;
mod overnight;
mod overwrites;
mod processes;
mod programs;
mod results;
mod retention;
mod reuse;
mod rules;
mod scripts;
mod trouble;
mod waiting;
mod workspace;

use std::fs;
use std::process::Command;

use homing_testkit::{MockModel, Reply, Request, json};

use crate::support::{Machine, USER_CONFIG, eventually};

fn shell(command: &str) -> Reply {
    Reply::call("shell", json!({"command": command}))
}

fn write(path: &str, content: &str) -> Reply {
    Reply::call("write_file", json!({"path": path, "content": content}))
}

/// A model that gives each task its `opening`, and answers every later turn with all that it has
/// been told since: results first, then messages.
fn opening_with(opening: impl Fn(&str) -> Reply + Send + 'static) -> MockModel {
    MockModel::start(move |request| match request.turn() {
        0 => opening(&request.task),
        _ => echo(request),
    })
}

fn echo(request: &Request) -> Reply {
    let results = request.calls().map(|call| call.result.as_str());
    let all = results.chain(request.user_texts[1..].iter().map(String::as_str));
    Reply::text(all.collect::<Vec<_>>().join("\n"))
}

impl Machine {
    /// With no model, and this as the user's own config.
    fn with_agents(config: &str) -> Self {
        let machine = Self::new();
        machine.write(USER_CONFIG, config);
        machine
    }

    #[track_caller]
    fn wait_for_lines(&self, path: &str, count: usize) {
        let what = format!("{path} has {count} lines");
        eventually(&what, || (self.text(path).lines().count() >= count).then_some(()));
    }

    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        let mut git = Command::new("git");
        git.current_dir(self.path("work")).env_clear().env("PATH", "/usr/bin:/bin");
        let ran = git.args(["-c", "user.name=A", "-c", "user.email=a@localhost"]).args(args);
        let ran = ran.output().unwrap();
        assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
        String::from_utf8(ran.stdout).unwrap()
    }

    /// Makes the workspace a repository, if it is none, and commits all that it holds.
    pub fn commit(&self) {
        self.git(&["init", "--quiet"]);
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "-m", "Commit"]);
    }

    /// The command lines of the live processes that work in this machine's folders.
    fn processes(&self) -> Vec<String> {
        let top = self.0.path().canonicalize().unwrap();
        let all = fs::read_dir("/proc").into_iter().flatten().flatten().map(|entry| entry.path());
        let own =
            all.filter(|it| fs::read_link(it.join("cwd")).is_ok_and(|cwd| cwd.starts_with(&top)));
        own.filter_map(|it| fs::read_to_string(it.join("cmdline")).ok()).collect()
    }

    #[track_caller]
    fn assert_no_process(&self) {
        assert_eq!(self.processes(), [""; 0]);
    }
}
