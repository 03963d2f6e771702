//! The real binary on PostgreSQL: its commands, and several workers as one service.

mod commands;
mod faults;
mod fleet;
mod formats;
mod pins;
mod service;
mod worker;

use homing_testkit::{MockModel, Reply, json};

use self::fleet::Fleet;
use crate::support::{Machine, eventually};

/// Calls `tool`, and answers with its result.
fn using(tool: &'static str, arguments: serde_json::Value) -> MockModel {
    MockModel::start(move |request| match request.turn() {
        0 => Reply::call(tool, &arguments),
        _ => Reply::text(request.news()),
    })
}

/// A call that adds its process's id to `pids` in the workspace, and runs until `done` is there.
fn lasting_shell() -> Reply {
    let command = "echo $$ >> pids; until [ -e done ]; do sleep 0.1; done; echo survived";
    Reply::call("shell", json!({"command": command}))
}

/// The process of the `nth` [`lasting_shell`], once it has begun.
fn shell_process(machine: &Machine, nth: usize) -> String {
    eventually("the shell has begun", || {
        machine.text("work/pids").lines().nth(nth).map(str::to_owned)
    })
}

fn is_alive(pid: &str) -> bool {
    let pid = rustix::process::Pid::from_raw(pid.parse().unwrap()).unwrap();
    rustix::process::test_kill_process(pid).is_ok()
}
