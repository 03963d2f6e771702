//! `homing wait --hook`, which wakes an editor for the jobs that it has started.

use serde_json::json;

use super::editor::Editor;
use crate::support::{Machine, USER_CONFIG, eventually};

const HOOK: [&str; 2] = ["wait", "--hook"];

#[test]
fn each_job_wakes_one_hook_once_even_if_it_ends_between_two() {
    let machine = Machine::new();
    let wait = "until test -e $0; do sleep 0.01; done";
    machine
        .write(USER_CONFIG, format!("[agents.slow]\ncommand = ['sh', '-c', '{wait}', '{{task}}']"));
    machine.homing(&HOOK).exits(0);
    let mut editor = Editor::open(&machine);
    for id in ["a", "b"] {
        editor
            .tool("run_agent", json!({"task": id, "id": id, "agent": "slow", "background": true}));
    }
    let first = machine.start(&HOOK);
    let marks = || machine.files("home/.local/state/homing").into_keys();
    let is_watched =
        || marks().any(|path| path.iter().any(|it| it == "watched") && path.ends_with("b"));
    eventually("both are watched", || is_watched().then_some(()));
    machine.write("work/a", "");
    first.wait().exits(2).says("`a` has ended as completed").omits("`b`");

    machine.write("work/b", "");
    machine.wait_until("b", "completed");
    machine.homing(&HOOK).exits(2).says("`b` has ended as completed").omits("`a`");
    machine.homing(&HOOK).exits(0);
}
