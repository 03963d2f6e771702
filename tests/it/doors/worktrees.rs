//! The commit that a child's worktree starts from.

use homing_testkit::{Gate, MockModel, Reply, json};
use rustix::process::Signal;

use super::{Door, Site};

through_every_door!(a_child_starts_from_what_was_committed_at_its_spawn, a_list_keeps_one_base,);

fn commit_version(site: &Site, version: &str) {
    site.machine.write("work/version", version).commit();
}

fn read_version() -> Reply {
    Reply::call("read_file", json!({"path": "version"}))
}

/// What the session with this task read in `version`.
fn version_seen(mock: &MockModel, task: &str) -> String {
    let request = mock.wait_for(|request| request.task == task && request.turn() == 1);
    request.results_of("read_file")[0].split_whitespace().last().unwrap().to_owned()
}

fn a_child_starts_from_what_was_committed_at_its_spawn(door: Door) {
    let (may_spawn_early, may_spawn_late) = (Gate::new(), Gate::new());
    let spawn =
        |task: &str| Reply::call("spawn_agent", json!({"task": task, "isolation": "worktree"}));
    let mock = MockModel::start({
        let (early, late) = (may_spawn_early.clone(), may_spawn_late.clone());
        move |request| match (request.task.as_str(), request.turn()) {
            ("t", 0) => spawn("early").held(&early),
            ("t", 1) => spawn("late").and_call("wait_agents", json!({})).held(&late),
            (_, 0) => read_version(),
            _ => Reply::text("done"),
        }
    });
    // With one slot, `early` makes its worktree only after the last commit.
    let mut site = Site::new(door, &mock, "[limits]\nmax_running = 1");
    commit_version(&site, "before-the-tree");
    site.start("t", None);

    mock.wait_for(|request| request.turn() == 0);
    commit_version(&site, "before-early");
    may_spawn_early.open();
    mock.wait_for(|request| request.turn() == 1);
    commit_version(&site, "before-late");
    may_spawn_late.open();

    assert_eq!(site.settled("t"), "completed");
    assert_eq!(version_seen(&mock, "early"), "before-early");
    assert_eq!(version_seen(&mock, "late"), "before-late");
}

fn a_list_keeps_one_base(door: Door) {
    let mock = MockModel::start(|_| Reply::silence());
    let mut site = Site::new(door, &mock, "");
    commit_version(&site, "first");
    let args = ["each", "--id", "list", "--jobs", "1", "--worktree", "--task", "{}"];
    let each = site.command("a\nb\n", &args);
    mock.wait_for(|_| true);
    each.signal(Signal::INT);
    each.wait().exits(130);

    commit_version(&site, "second");
    mock.rescript(|request| if request.turn() == 0 { read_version() } else { Reply::text("done") });
    site.take_over("list");
    assert_eq!(site.settled("list"), "completed");
    site.command("c\n", &args).wait().exits(0);

    for item in ["a", "b", "c"] {
        assert_eq!(version_seen(&mock, item), "first", "the item {item}");
    }
}
