//! What gets in the way of a long run that nobody watches.

use std::fs;

use homing_testkit::{Gate, MockModel, Reply};

use super::{opening_with, shell, write};
use crate::support::{Machine, USER_CONFIG, eventually};

/// The folders of a repository's worktrees.
fn worktrees(machine: &Machine) -> Vec<String> {
    let list = machine.git(&["worktree", "list", "--porcelain"]);
    list.lines().filter_map(|line| line.strip_prefix("worktree ")).skip(1).map(Into::into).collect()
}

#[test]
fn a_rate_limit_is_reported_once_and_makes_no_worktree_for_the_items_that_only_wait() {
    let mock = MockModel::start(|_| Reply::rate_limited(600));
    let machine = Machine::with_model(&mock, "");
    machine.commit();
    let each = ["each", "--id", "job", "--jobs", "1", "--worktree", "--task", "Do {}"];
    let run = machine.start_reading("a\nb\nc\nd", &each);
    machine.wait_until("job.d", "waiting");
    eventually("it says why", || run.stderr().contains("rate limited").then_some(()));
    assert_eq!((worktrees(&machine).len(), mock.requests().len()), (1, 1));
    assert_eq!(run.kill().stderr.matches("waiting until").count(), 1);

    let resumed = machine.start(&["resume", "job"]);
    eventually("it says why again", || resumed.stderr().contains("rate limited").then_some(()));
}

#[test]
fn allowing_a_tool_later_approves_its_waiting_calls_and_no_others() {
    let mock =
        opening_with(|task| if task == "c" { shell("touch c") } else { write(task, "made") });
    let machine = Machine::with_model(&mock, "");
    let each = ["each", "--id", "job", "--agent", "worker"];
    machine.homing_reading("a\nb\nc", &each).exits(3).says("--allow TOOL");
    machine.homing(&["resume", "job", "--allow", "write"]).exits(3).says("approve job.c");
    assert_eq!([machine.text("work/a"), machine.text("work/b")], ["made"; 2]);
    assert!(!machine.path("work/c").exists());
    machine.homing(&["resume", "job", "--allow", "shell"]).exits(0);
    assert!(machine.path("work/c").exists());
}

#[test]
fn a_list_that_has_shrunk_since_a_crash_is_sent_to_the_unfinished_tree() {
    let machine = Machine::new();
    let script = "echo {} >> log; [ {} = a ] || until [ -e go ]; do sleep 0.05; done";
    let each = ["each", "--jobs", "1", "--repeatable", "--", "sh", "-c", script];
    let run = machine.start_reading("a\nb\nc", &each);
    machine.wait_for_lines("work/log", 2);
    let first = run.kill().stderr;
    let id = first.split_once(':').unwrap().0;
    machine.write("work/go", "");
    machine.homing_reading("b\nc", &each).exits(2).says(&format!("--id {id}"));
    machine.homing_reading("b\nc", &[&["each", "--id", id], &each[1..]].concat()).exits(0);
    assert_eq!(machine.text("work/log"), "a\nb\nb\nc\n");
}

#[test]
fn uncommitted_changes_get_one_warning_and_a_deleted_branch_is_a_fresh_start() {
    let machine = Machine::new();
    machine.commit();
    machine.write("work/draft", "");
    let each = ["each", "--json", "--worktree", "--", "sh", "-c", "echo x >> {}; cat {}; false"];
    let first = machine.homing_reading("a\nb", &each).exits(1).says("unless you delete that");
    assert_eq!(first.stderr.matches("uncommitted changes").count(), 1);
    let item = &first.json()["items"][0];
    assert_eq!(item["details"]["base"], machine.git(&["rev-parse", "HEAD"]).trim());
    machine.git(&["branch", "-D", item["branch"].as_str().unwrap()]);
    let again = machine.homing_reading("a\nb", &each).exits(1);
    assert_eq!(super::each::column(&again, "output"), ["x", "x\nx"]);
}

#[test]
fn an_agent_whose_worktree_was_removed_fails_rather_than_report_lost_edits() {
    let mock = opening_with(|_| write("a", "made").and_call("shell", r#"{"command": "true"}"#));
    let machine = Machine::with_model(&mock, "");
    machine.commit();
    let each = ["each", "--id", "job", "--worktree", "--agent", "worker", "--allow", "write"];
    machine.homing_reading("a", &each).exits(3);
    fs::remove_dir_all(&worktrees(&machine)[0]).unwrap();
    machine.homing(&["approve", "job", "--wait"]).exits(1).says("removed while in use");
    machine.homing_reading("a", &each).exits(0);
}

#[test]
fn a_worktree_removed_under_a_command_fails_it_and_a_kept_one_may_be_removed() {
    let machine = Machine::new();
    machine.commit();
    let lost = ["each", "--worktree", "--", "sh", "-c", "echo {} > made; rm -rf \"$PWD\""];
    machine.write(USER_CONFIG, "[sandbox]\nenabled = false");
    machine.homing_reading("a", &lost).exits(1).says("removed while in use");

    let script = "[ -e \"$0\" ] || { touch \"$0\"; git checkout -q --detach; false; }";
    let tried = machine.path("tried");
    let kept = ["each", "--worktree", "--", "sh", "-c", script, tried.to_str().unwrap()];
    machine.homing_reading("a", &kept).exits(1);
    machine.git(&["worktree", "remove", "--force", &worktrees(&machine)[0]]);
    machine.homing_reading("a", &kept).exits(0);
}

#[test]
fn a_grant_that_is_widened_during_a_model_call_covers_that_calls_tools() {
    let gate = Gate::new();
    let held = gate.clone();
    let mock = opening_with(move |_| write("a", "made").held(&held));
    let machine = Machine::with_model(&mock, "");
    let run = machine.start(&["run", "go", "--id", "t"]);
    mock.wait_for(|_| true);
    let resume = machine.start(&["resume", "t", "--allow", "write"]);
    let grants = || machine.homing(&["events", "t"]).stdout.matches("label_set").count();
    eventually("it is widened", || (grants() == 2).then_some(()));
    gate.open();
    run.wait().exits(0);
    resume.wait().exits(0);
    assert_eq!(machine.text("work/a"), "made");
}
