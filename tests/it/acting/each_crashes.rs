//! `homing each`, killed.

use std::collections::HashMap;
use std::process::Command;

use homing_agent::Recipe;
use homing_workspace::{List, ListRequest, Location, Overrides, Role, Workspace};
use rustix::process::Signal;

use super::each::column;
use crate::support::{Machine, Started};

#[test]
fn carrying_on_never_reruns_a_command_that_was_cut_off_unless_it_is_repeatable() {
    let script = "echo {} >> log; test -e go || sleep 600";
    for (flags, signal) in
        [(&[][..], Signal::KILL), (&[], Signal::INT), (&["--repeatable"], Signal::KILL)]
    {
        let machine = Machine::new();
        let each =
            [&["each", "--json", "--jobs", "1"], flags, &["--", "sh", "-c", script]].concat();
        let first = machine.start_reading("a\nb", &each);
        machine.wait_for_lines("work/log", 1);
        first.signal(signal);
        first.wait();
        machine.write("work/go", "");
        let second = machine.homing_reading("a\nb", &each);
        machine.assert_no_process();
        if flags.is_empty() {
            assert_eq!(column(&second, "status"), ["failed", "completed"]);
            second.exits(1).says("its outcome is unknown");
            assert_eq!(machine.text("work/log"), "a\nb\n");
        }
        machine.homing_reading("a\nb", &each).exits(0);
        assert_eq!(machine.text("work/log").matches('a').count(), 2);
        assert_eq!(machine.text("work/log").matches('b').count(), 1);
    }
}

/// The command leaves no room to bring this order about, so a copy of the test takes its steps. It
/// is a copy because a workspace finds its state through the environment.
#[tokio::test]
async fn carrying_on_reruns_and_skips_nothing_if_the_tree_ends_before_the_items_are_handed_in() {
    const IS_COPY: &str = "HOMING_TEST_IS_COPY";
    let command = ["sh", "-c", "echo {} >> log; test -e go || sleep 600"];
    if std::env::var_os(IS_COPY).is_some() {
        let location = Location { workspace: ".".into(), config: None, store: None };
        let mut workspace = Workspace::load(&location, Overrides::default()).unwrap();
        let recipe = Recipe { command: command.map(String::from).into(), ..Recipe::default() };
        let list = List::new(["a", "b"].into_iter()).unwrap();
        let request = ListRequest { recipe, list, id: Some("job".to_owned()), jobs: None };
        let plan = workspace.plan_list(request).await.unwrap();
        let runtime = workspace.open(Role::OwnTrees).await.unwrap();
        runtime.homing().session("job").unwrap().outcome().await.unwrap();
        let started = runtime.start_list(plan).await.unwrap();
        started.root.session.outcome().await.unwrap();
        assert!(started.skipped.is_empty(), "{:?}", started.skipped);
        return;
    }
    let machine = Machine::new();
    let first = machine.start_reading(
        "a\nb",
        &[&["each", "--id", "job", "--jobs", "1", "--"], &command[..]].concat(),
    );
    machine.wait_for_lines("work/log", 1);
    first.kill();
    machine.write("work/go", "");
    let mut copy = Command::new(std::env::current_exe().unwrap());
    copy.args(["--exact", std::thread::current().name().unwrap()]);
    copy.current_dir(machine.path("work")).env_clear().env(IS_COPY, "1");
    copy.env("PATH", "/usr/bin:/bin").env("HOME", machine.path("home"));
    Started::new(&mut copy).wait().exits(0).says("1 passed");
    assert_eq!(machine.text("work/log"), "a\nb\n");
}

/// `HOMING_TEST_EACH_ITEMS=200` gives the full form.
#[test]
fn a_list_in_worktrees_that_is_killed_three_times_ends_with_every_outcome_and_nothing_left() {
    let count = std::env::var("HOMING_TEST_EACH_ITEMS").map_or(16, |count| count.parse().unwrap());
    let machine = Machine::new();
    machine.write("work/README", "base").commit();
    let list: String = (0..count).map(|item| format!("{item}\n")).collect();
    // No item from `limit` on can end, so each kill finds the list unfinished.
    let script = format!(
        "cd {top}; echo {{}} >> log; sleep 600 & until test {{}} -lt $(cat limit); do sleep 0.05; done; cd -; echo {{}} > made",
        top = machine.0.path().display()
    );
    let jobs = (count / 12).max(3).to_string();
    let each = ["each", "--id", "job", "--worktree", "--repeatable", "--json", "--jobs", &jobs];
    let each = [&each[..], &["--", "sh", "-c", &script]].concat();
    let runs = |item: &str| machine.text("log").lines().filter(|line| *line == item).count();

    let mut finished = HashMap::new();
    for quarter in 1..=3 {
        machine.write("limit", (count * quarter / 4).to_string());
        let owner = machine.start_reading(&list, &each);
        let last = (count * quarter / 4 - 1).to_string();
        crate::support::eventually("the quarter is under way", || (runs(&last) > 0).then_some(()));
        drop(owner);
        let tree = machine.homing(&["tree", "job", "--json"]).json();
        let sessions = tree["sessions"].as_array().unwrap();
        assert_ne!(sessions[0]["status"], "completed");
        for session in sessions.iter().filter(|session| session["status"] == "completed") {
            let item = session["id"].as_str().unwrap().strip_prefix("job.").unwrap();
            finished.entry(item.to_owned()).or_insert_with(|| runs(item));
        }
    }
    machine.write("limit", count.to_string());
    let ran = machine.homing_reading(&list, &each).exits(0);

    machine.assert_no_process();
    assert!(finished.len() >= count / 4, "{finished:?}");
    for (item, before) in &finished {
        assert_eq!(runs(item), *before, "{item} ran again after it had finished");
    }
    let outcomes = machine.inbox("job").into_iter().filter(|mail| mail["kind"] == "outcome");
    assert_eq!(outcomes.count(), count);
    for (item, branch) in column(&ran, "branch").iter().enumerate() {
        let made = machine.git(&["show", &format!("{}:made", branch.as_str().unwrap())]);
        assert_eq!(made, format!("{item}\n"));
    }
    assert_eq!(machine.git(&["worktree", "list"]).lines().count(), 1);
    assert_eq!(machine.git(&["status", "--porcelain"]), "");
}
