//! Edits, rewinds, claims and worktrees.

use homing_testkit::{Gate, MockModel, Reply, json};

use super::{echo, opening_with, shell, write};
use crate::run::{delegating, spawning};
use crate::support::Machine;

fn editing() -> MockModel {
    MockModel::start(|request| match request.turn() {
        0 => write("old", "one\n"),
        1 => write("old", "two\n").and_call("write_file", json!({"path": "new/é", "content": "x"})),
        2 => shell("touch unseen"),
        _ => Reply::text("Done."),
    })
}

#[test]
fn diff_gives_a_patch_and_the_turns_and_rewind_goes_back_to_one() {
    let mock = editing();
    let machine = Machine::with_model(&mock, "");
    machine.write("work/old", "zero\n").commit();
    machine.homing(&["run", "go", "--id", "t", "--allow", "write,shell"]).exits(0);
    let diff =
        machine.homing(&["diff", "t"]).exits(0).says("2     t        new/é").says("t used shell");
    machine.write("patch", &diff.stdout).git(&["apply", "--reverse", "--check", "../patch"]);
    assert_eq!(machine.homing(&["diff", "t", "--json"]).json()["edits"][0]["turn"], 1);
    machine.homing(&["rewind", "t"]).exits(2).says("TURN").says("from 0 (undo all) to 4");
    machine.homing(&["rewind", "t", "--to", "5"]).exits(2);

    machine.write("work/old", "mine\n").homing(&["rewind", "t", "--to", "1"]).exits(1).says("old");
    assert_eq!(machine.text("work/new/é"), "x");
    machine.write("work/old", "two\n");
    let rewound = machine.homing(&["rewind", "t", "--to", "1"]).exits(0).says("t used shell");
    assert_eq!(rewound.stdout, "restored old\nremoved new/é\n");
    assert_eq!(machine.text("work/old"), "one\n");
    machine.homing(&["rewind", "t", "--to", "0"]).exits(0);
    assert_eq!(machine.git(&["status", "--porcelain"]), "?? unseen\n");
}

#[test]
fn rewind_is_refused_while_a_writer_of_any_tree_is_queued_with_no_owner() {
    let mock = editing();
    let agents =
        "[agents]\nreader = { command = ['true'], read_only = true }\nwriter.command = ['true']";
    let machine = Machine::with_model(&mock, agents);
    machine.homing(&["run", "go", "--id", "t", "--allow", "write,shell"]).exits(0);
    for agent in ["reader", "writer"] {
        machine.homing(&["run", "go", "--id", agent, "--agent", agent]).exits(0);
        machine.homing(&["send", agent, "more"]).exits(0);
        assert_eq!(machine.session(agent)["status"], "queued");
    }
    machine.homing(&["rewind", "t", "--to", "0"]).exits(1).says("homing cancel writer");
    assert_eq!(machine.text("work/old"), "two\n");
    machine.homing(&["cancel", "writer"]).exits(0);
    machine.homing(&["rewind", "t", "--to", "0"]).exits(0);
    assert!(!machine.path("work/old").exists());
    machine.homing(&["rewind", "writer", "--to", "0"]).exits(0).says("writer is a program");
}

#[test]
fn a_child_that_may_write_holds_off_a_rewind_from_when_it_is_queued_until_it_ends() {
    let mock = editing();
    let machine = Machine::with_model(&mock, "[limits]\nmax_running = 1");
    machine.homing(&["run", "go", "--id", "t", "--allow", "write,shell"]).exits(0);
    let [parent, child] = [(); 2].map(|()| Gate::new());
    let gates = (parent.clone(), child.clone());
    mock.rescript(move |request| match (request.task.as_str(), request.turn()) {
        ("top", 0) => spawning(&["c"]),
        ("top", 1) => Reply::call("wait_agents", "{}").held(&gates.0),
        ("top", _) => Reply::silence(),
        _ => Reply::text("Done.").held(&gates.1),
    });
    // This root cannot write, so only its child stands in the way.
    let _run = machine.start(&["run", "top", "--id", "p", "--orchestration-only"]);
    let rewind = || machine.homing(&["rewind", "t", "--to", "0"]);
    for (status, gate) in [("queued", parent), ("running", child)] {
        machine.wait_until("p.c", status);
        rewind().exits(1).says("p.c may still write");
        assert_eq!(machine.text("work/old"), "two\n");
        gate.open();
    }
    machine.wait_until("p.c", "completed");
    rewind().exits(0);
    assert!(!machine.path("work/old").exists());
}

#[test]
fn a_file_that_one_child_is_editing_is_refused_to_another() {
    let (claimed, tried) = (Gate::new(), Gate::new());
    let mock = MockModel::start(move |request| match (request.task.as_str(), request.turn()) {
        ("top", 0) => spawning(&["first", "second"]).and_call("wait_agents", "{}"),
        ("first", 0) => write("a", "first"),
        ("second", 0) => write("a", "second").held(&claimed),
        ("first", _) => {
            claimed.open();
            Reply::text("Done.").held(&tried)
        }
        _ => {
            tried.open();
            echo(request)
        }
    });
    let machine = Machine::with_model(&mock, "");
    let ran = machine.homing(&["run", "top", "--id", "t", "--allow", "write"]).exits(0);
    ran.says("a is being edited by t.first");
    assert_eq!(machine.text("work/a"), "first");
}

#[test]
fn a_parent_that_waits_gives_up_the_file_that_it_edited_to_its_child() {
    let mock = MockModel::start(|request| match (request.task.as_str(), request.turn()) {
        (name, 0) => write("a", name),
        ("top", 1) => delegating(&["c"]),
        _ => Reply::text("Done."),
    });
    // With one slot, the child starts only once its parent waits.
    let machine = Machine::with_model(&mock, "[limits]\nmax_running = 1");
    machine.homing(&["run", "top", "--allow", "write"]).exits(0);
    assert!(!mock.requests_for("top")[1].last_calls()[0].is_error);
    assert_eq!(machine.text("work/a"), "c");
}

#[test]
fn children_with_overlapping_write_paths_take_turns_and_write_only_there() {
    let mock = opening_with(|task| match task {
        "top" => Reply::call("spawn_agent", json!({"task": "a", "write_paths": ["src"]}))
            .and_call("spawn_agent", json!({"task": "b", "write_paths": ["src/b"]}))
            .and_call("wait_agents", "{}"),
        name => shell("mkdir -p src/b; echo in >> src/b/log; sleep 0.1; echo out >> src/b/log")
            .and_call("write_file", json!({"path": name, "content": "stray"})),
    });
    let machine = Machine::with_model(&mock, "");
    machine.homing(&["run", "top", "--allow", "write,shell"]).exits(0);
    assert_eq!(machine.text("work/src/b/log"), "in\nout\nin\nout\n");
    assert!(!machine.path("work/a").exists() && !machine.path("work/b").exists());
}

#[test]
fn work_that_is_not_on_a_childs_branch_is_warned_of() {
    for (work, warning) in [
        (shell("echo work > a.log"), "t.c made only files that git ignores, which are saved in"),
        (write("a.log", "work"), "the worktree of t.c was kept at"),
    ] {
        let spawn = json!({"task": "fix", "name": "c", "isolation": "worktree"});
        let mock = opening_with(move |task| match task {
            "top" => Reply::call("spawn_agent", spawn.clone()).and_call("wait_agents", "{}"),
            _ => work.clone(),
        });
        let machine = Machine::with_model(&mock, "");
        machine.write("work/.gitignore", "*.log\n").commit();
        let ran = machine.homing(&["run", "top", "--id", "t", "--allow", "write,shell"]);
        ran.exits(0).says(warning).says("nothing committed");
    }
}

#[test]
fn a_worktree_child_branches_from_the_commit_at_its_spawn_and_a_follow_up_goes_on_there() {
    let gate = Gate::new();
    let spawn = json!({"task": "fix", "name": "c", "isolation": "worktree"});
    let spawn = Reply::call("spawn_agent", spawn).and_call("wait_agents", "{}").held(&gate);
    let mock = MockModel::start(move |request| match (request.task.as_str(), request.turn()) {
        ("top", 0) => spawn.clone(),
        ("fix", 0 | 2) => shell("echo more >> a"),
        _ => echo(request),
    });
    let machine = Machine::with_model(&mock, "");
    machine.write("work/a", "base\n").commit();
    let run = machine.start(&["run", "top", "--id", "t", "--allow", "shell"]);
    mock.wait_for(|request| request.task == "top");
    machine.write("work/a", "later\n").commit();
    gate.open();
    run.wait().exits(0).says("homing/t.c-").says("1 file changed, 1 insertion(+)");
    machine.write("work/a", "latest\n").commit();
    machine.homing(&["send", "t.c", "again", "--wait"]).exits(0).says("2 insertions(+)");

    machine.homing(&["diff", "t.c"]).exits(0).says(" later\n+more\n+more\n");
    machine.homing(&["diff", "t"]).exits(0).says("# t.c\ndiff --git a/a b/a");
    assert_eq!(machine.text("work/a"), "latest\n");
    assert_eq!(machine.git(&["worktree", "list"]).lines().count(), 1);
}

#[test]
fn a_worktree_that_git_cannot_save_is_kept_and_fails_its_child() {
    let machine = Machine::new();
    machine.commit();
    let script = "echo work > a; echo damaged > $(git rev-parse --git-dir)/index";
    let each = ["each", "--worktree", "--json", "--", "sh", "-c", script];
    let item = machine.homing_reading("c", &each).exits(1).json()["items"][0].clone();
    assert_eq!(item["status"], "failed");
    assert!(item["error"].as_str().unwrap().contains("clean"), "{item}");
    assert_eq!(
        machine.text(&format!("{}/a", item["details"]["worktree"].as_str().unwrap())),
        "work\n"
    );
}
