//! `homing merge`, and the tool that does the same.

use homing_testkit::{MockModel, Reply, Request, json};

use super::write;
use crate::support::{Machine, Ran, eventually};

impl Machine {
    /// A repository with these files, each of which holds `old`.
    pub(super) fn with_files(self, names: &[&str]) -> Self {
        for name in names {
            self.write(&format!("work/{name}"), "old\n");
        }
        self.commit();
        self
    }

    /// Runs a shell command for each item, in the list `job`.
    pub(super) fn each_in_worktree(&self, items: &str, script: &str) -> Ran {
        self.homing_reading(items, &["each", "--id", "job", "--worktree", "--", "sh", "-c", script])
    }

    fn subjects(&self) -> Vec<String> {
        self.git(&["log", "--reverse", "--format=%s"]).lines().skip(1).map(Into::into).collect()
    }

    fn branches(&self) -> usize {
        self.git(&["branch", "--list", "homing/*"]).lines().count()
    }

    #[track_caller]
    fn assert_tidy(&self) {
        assert_eq!(self.git(&["status", "--porcelain"]), "");
        assert_eq!(self.git(&["worktree", "list"]).lines().count(), 1);
    }
}

fn results(merge: &Ran) -> Vec<String> {
    let items = merge.json()["items"].as_array().unwrap().clone();
    items.iter().map(|item| item["result"].as_str().unwrap().to_owned()).collect()
}

/// Of every twenty files, one is also added to a shared index, and one is ported wrongly.
fn porter(request: &Request) -> Reply {
    let file = request.task.split(' ').nth(1).unwrap();
    let number: usize = file.trim_start_matches("src/").trim_end_matches(".js").parse().unwrap();
    let news = request.new_texts.concat();
    let read_index = || Reply::call("read_file", json!({"path": "index"}));
    let last = request.last_calls().last();
    match request.turn() {
        0 => {
            let text = if number % 20 == 7 { "broken\n" } else { "new\n" };
            let port = Reply::call("read_file", json!({"path": file}))
                .and_call("edit_file", json!({"path": file, "old": "old\n", "new": text}));
            let entry = json!({"path": "index", "old": "old\n", "new": format!("{file}\n")});
            // The first of these lands, and each of the others conflicts.
            if number % 20 == 3 || number == 0 { port.and_call("edit_file", entry) } else { port }
        }
        _ if news.contains("These conflict") => read_index(),
        _ if news.contains("Make this check pass") && news.contains(&format!("{file}:broken")) => {
            Reply::call("edit_file", json!({"path": file, "old": "broken", "new": "new"}))
        }
        _ if last.is_some_and(|call| call.name == "read_file") => {
            let words = last.unwrap().result.split_whitespace();
            let files: Vec<_> = words.filter(|word| word.starts_with("src/")).collect();
            write("index", &(files.join("\n") + "\n"))
        }
        _ => Reply::text("Ported."),
    }
}

/// `HOMING_TEST_FILES` sets its size.
#[test]
fn a_migration_lands_in_three_commands_though_the_merge_is_killed_twice() {
    let count: usize = std::env::var("HOMING_TEST_FILES").map_or(40, |it| it.parse().unwrap());
    let files: Vec<String> = (0..count).map(|number| format!("src/{number}.js")).collect();
    let names: Vec<&str> = files.iter().map(String::as_str).chain(["index"]).collect();
    let mock = MockModel::start(porter);
    let machine = Machine::with_model(&mock, "").with_files(&names);
    machine.git(&["config", "user.name", "The User"]);
    let task = "Port {} to the new API. Keep its behaviour.";
    let each =
        ["each", "--id", "port", "--worktree", "--allow", "write", "--detach", "--task", task];
    machine.homing_reading(files.join("\n"), &each).exits(0);
    machine.homing(&["wait", "port"]).exits(0);

    let merge = ["--json", "merge", "port", "--verify", "! grep -r broken src", "--resolve"];
    for words in ["goes back to its child".to_owned(), format!("[{}/", count / 2)] {
        let merging = machine.start(&merge);
        eventually(&words, || merging.stderr().contains(&words).then_some(()));
        merging.kill();
    }
    let last = machine.homing(&merge).exits(0);

    assert!(results(&last).iter().all(|result| result.starts_with("merged")));
    let wanted: Vec<_> = files.iter().map(|file| format!("Port {file} to the new API")).collect();
    assert_eq!(machine.subjects(), wanted);
    assert!(files.iter().all(|file| machine.text(&format!("work/{file}")) == "new\n"));
    assert_eq!(machine.text("work/index").lines().count(), 1 + count / 20);
    assert_eq!(machine.git(&["log", "-Gbroken|<<<<<<<", "--oneline"]), "");
    assert_eq!(machine.git(&["log", "-1", "--format=%an"]), "The User\n");
    assert_eq!(machine.branches(), 0);
    machine.assert_tidy();
    machine.assert_no_process();
    machine.homing(&["results", "port"]).exits(0).omits("Land the work");
    assert!(machine.homing(&["diff", "src/1.js"]).exits(0).stdout.contains("-old\n+new"));
    mock.assert_no_violations();
}

#[test]
fn what_does_not_fit_is_left_out_and_a_dry_run_says_so_first() {
    let machine = Machine::new().with_files(&["shared"]);
    let script =
        "case {} in a|b) echo {} > shared;; bad|c) echo > {};; fails) echo > f; false;; esac";
    machine.each_in_worktree("a\nb\nbad\nsame\nfails\nc", script).exits(1).says("merge job");
    let merge = ["--json", "merge", "job", "--verify", "echo no; test ! -e bad"];
    let wanted = ["merged", "conflict", "failed_check", "no_changes", "left_out", "merged"];

    let dry_run = machine.homing(&[&merge[..], &["--dry-run"]].concat()).exits(1);
    assert_eq!(results(&dry_run), wanted);
    assert_eq!(dry_run.json()["dry_run"], true);
    assert_eq!((machine.subjects().len(), machine.branches()), (0, 6));
    assert_eq!(results(&machine.homing(&merge).exits(1).says("--resolve")), wanted);
    assert_eq!((machine.subjects().len(), machine.branches()), (2, 3));
    machine.assert_tidy();

    let again =
        machine.homing(&merge[1..]).exits(1).says("2 had landed before, 1 had nothing to add");
    for cause in
        ["it conflicts in shared", "the check exited with code 1: no", "it ended as failed"]
    {
        assert!(again.stdout.contains(cause), "{}", again.stdout);
    }
    assert_eq!(machine.subjects().len(), 2);
}

#[test]
#[cfg(feature = "postgres")]
fn a_list_in_a_database_is_redone_and_merged() {
    let Some(cluster) = homing_testdb::Cluster::shared() else { return };
    let url = cluster.database();
    let machine = Machine::new().with_files(&["log"]);
    let homing =
        |args: &[&str]| machine.homing_reading("a\nb", &[&["--store", &url], args].concat());
    homing(&["each", "--id", "job", "--worktree", "--", "sh", "-c", "echo {} >> log"]).exits(0);
    homing(&["redo", "a"]).exits(0);
    homing(&["results", "job"]).exits(0).says("2 of 2 succeeded");
    homing(&["merge", "job", "--resolve"]).exits(0).says("2 landed");
    assert_eq!(machine.text("work/log"), "old\na\nb\n");
    machine.assert_tidy();
}

#[test]
fn a_command_that_conflicts_is_run_again_on_the_new_base() {
    let machine = Machine::new().with_files(&["log"]);
    machine.each_in_worktree("a\nb\nc", "echo {} >> log").exits(0);
    machine.homing(&["merge", "job", "--resolve"]).exits(0).says("3 landed");
    assert_eq!(machine.text("work/log"), "old\na\nb\nc\n");
    assert_eq!(machine.branches(), 0);
}

#[test]
fn markers_that_a_child_leaves_never_land_and_it_is_asked_a_bounded_number_of_times() {
    let mock = MockModel::start(|request| match request.last_calls() {
        [] if request.turn() == 0 => {
            Reply::call("edit_file", json!({"path": "é", "old": "old", "new": request.task}))
        }
        [] => write(&format!("other-{}", request.turn()), "x"),
        _ => Reply::text("done"),
    });
    let machine = Machine::with_model(&mock, "").with_files(&["é"]);
    let each = ["each", "--id", "job", "--worktree", "--allow", "write", "--task", "{}"];
    machine.homing_reading("a\nb", &each).exits(0);
    let merge = machine.homing(&["--json", "merge", "job", "--resolve"]).exits(1).json();
    assert_eq!(merge["items"][1]["result"], "conflict");
    assert_eq!(merge["items"][1]["handed_back"], 2);
    assert_eq!(machine.text("work/é"), "a\n");
}

#[test]
fn a_check_that_fails_without_the_branch_too_hands_nothing_back() {
    let machine = Machine::new().with_files(&[]);
    machine.each_in_worktree("a", "echo > {}").exits(0);
    let merge = machine.homing(&["merge", "job", "--verify", "false", "--resolve"]).exits(1);
    assert!(merge.omits("goes back").stdout.contains("with or without it"));
}

#[test]
fn local_changes_in_the_way_refuse_it_and_others_are_kept() {
    let machine = Machine::new().with_files(&["a", "b", "mine"]);
    machine.each_in_worktree("a\nb\né c", "echo new > {}").exits(0);
    machine.write("work/mine", "draft").write("work/b", "draft").write("work/é c", "untracked");
    machine.homing(&["merge", "job"]).exits(2).says("local changes to b, é c are in the way");
    assert_eq!(machine.subjects().len(), 0);

    machine.git(&["checkout", "b"]);
    machine.git(&["clean", "--force"]);
    machine.git(&["checkout", "--detach"]);
    machine.homing(&["merge", "job"]).exits(2).says("on no branch");
    machine.git(&["checkout", "-"]);
    machine.homing(&["merge", "job"]).exits(0);
    assert_eq!(machine.git(&["status", "--porcelain"]), " M mine\n");
}

#[test]
fn a_commit_of_the_users_during_a_check_is_kept_and_a_second_merge_is_refused() {
    let machine = Machine::new().with_files(&[]);
    machine.write(crate::support::USER_CONFIG, "[sandbox]\nenabled = false");
    machine.each_in_worktree("a", "echo > {}").exits(0);
    let home = machine.path("home");
    let check =
        format!("ls >> {0}/seen; until test -e {0}/go; do sleep 0.02; done", home.display());
    let merging = machine.start(&["merge", "job", "--verify", &check]);
    machine.wait_for_lines("home/seen", 1);
    machine.homing(&["merge", "job"]).exits(2).says("another merge");
    machine.write("work/theirs", "").commit();
    machine.write("home/go", "");
    merging.wait().exits(0);
    assert_eq!(machine.text("home/seen"), "a\na\ntheirs\n");
    machine.assert_tidy();
}

#[test]
fn a_checkout_that_git_was_killed_in_the_middle_of_moving_is_completed() {
    let machine = Machine::new().with_files(&["one", "two"]);
    machine.each_in_worktree("a", "echo new | tee one two three # {}").exits(0);
    // This git writes two of the three files and then, as in a power cut, takes Homing with it.
    let git = "#!/bin/sh\ncase \"$*\" in *--ff-only*) echo new | tee one three; exec sleep 600;; esac\nexec /usr/bin/git \"$@\"";
    machine.write("bin/git", git);
    std::fs::set_permissions(
        machine.path("bin/git"),
        std::os::unix::fs::PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    let path = format!("{}:/usr/bin:/bin", machine.path("bin").display());
    let merging =
        crate::support::Started::new(machine.command(&["merge", "job"]).env("PATH", path));
    machine.wait_for_lines("work/three", 1);
    merging.kill();

    machine.homing(&["merge", "job"]).exits(0).says("1 had landed before");
    assert_eq!((machine.text("work/two"), machine.subjects().len()), ("new\n".to_owned(), 1));
    machine.assert_tidy();
    machine.assert_no_process();
}

#[test]
fn a_tree_with_no_worktrees_has_nothing_to_merge() {
    let machine = Machine::new().with_files(&[]);
    machine.homing_reading("a", &["each", "--id", "job", "--", "true"]).exits(0);
    machine.homing(&["merge", "job"]).exits(2).says("nothing to merge");
}

fn supervisor(verify: &'static str) -> MockModel {
    MockModel::start(move |request| match (request.task.as_str(), request.turn()) {
        ("p", 0) => {
            let child = json!({"task": "c", "name": "c", "isolation": "worktree"});
            Reply::call("spawn_agent", child).and_call("wait_agents", json!({}))
        }
        ("p", 1) => {
            Reply::call("merge_child", json!({"child": "c", "message": "Add c", "verify": verify}))
        }
        ("c", 0) => write("c", "made"),
        _ => super::echo(request),
    })
}

#[test]
fn a_supervisor_lands_its_childs_branch_with_write_permission() {
    let mock = supervisor("");
    let machine = Machine::with_model(&mock, "").with_files(&[]);
    machine
        .homing(&["run", "p", "--id", "p", "--allow", "write_file"])
        .exits(3)
        .says("merge_child");
    assert!(machine.subjects().is_empty());
    let resumed = machine.homing(&["resume", "p", "--allow", "write"]).exits(0);
    assert!(resumed.stdout.contains("It landed as"));
    assert_eq!((machine.subjects(), machine.branches()), (vec!["Add c".to_owned()], 0));
    machine.assert_tidy();
}

#[test]
fn the_tool_is_listed_for_the_agents_that_are_offered_it() {
    let lists_it = |machine: &Machine, agent: &str| {
        machine.agent(agent)["tools"].as_array().unwrap().contains(&json!("merge_child"))
    };
    let machine = Machine::new();
    machine.write("work/.homing/agents/alone.md", "---\ndisallowedTools: spawn_agent\n---\nWork.");
    assert!(!lists_it(&machine, "worker"));
    machine.commit();
    assert!(lists_it(&machine, "worker"));
    assert!(!lists_it(&machine, "alone"));
}

#[test]
fn its_check_needs_the_shells_permission_too() {
    let mock = supervisor("test -e c");
    let machine = Machine::with_model(&mock, "").with_files(&[]);
    machine.homing(&["run", "p", "--id", "p", "--allow", "write"]).exits(3).says("test -e c");
    machine.homing(&["resume", "p", "--allow", "shell(test *)"]).exits(0);
    assert_eq!(machine.text("work/c"), "made");
}

#[test]
fn only_the_childs_own_change_lands_on_a_branch_that_lacks_its_base() {
    let machine = Machine::new().with_files(&["log"]);
    machine.git(&["branch", "release"]);
    machine.write("work/unreleased", "").commit();
    machine.each_in_worktree("日本", "echo new > {}").exits(0);
    machine.git(&["checkout", "release"]);
    machine.homing(&["merge", "job"]).exits(0);
    assert_eq!(machine.git(&["ls-files"]).lines().count(), 2);
    machine.homing(&["diff", "job"]).says("(日本)\ndiff --git a/日本 b/日本").omits("unreleased");
    machine.assert_tidy();
}

#[test]
fn work_that_was_reset_away_lands_again_and_work_that_was_rebased_does_not() {
    let machine = Machine::new().with_files(&[]);
    machine.each_in_worktree("a\nb", "echo new > {}").exits(0);
    machine.homing(&["merge", "job"]).exits(0);
    machine.git(&["reset", "--hard", "HEAD~1"]);
    machine.homing(&["results", "job"]).says("Land the work");
    machine.homing(&["merge", "job"]).exits(0).says("1 landed").says("1 had landed before");
    machine.write("work/b", "changed since");
    machine.git(&["commit", "--all", "--amend", "--no-edit"]);
    machine.homing(&["merge", "job"]).exits(0).says("2 had landed before");
    machine.homing(&["results", "job"]).omits("Land the work");
    assert_eq!(machine.branches(), 0);
}

#[test]
fn a_check_that_names_no_command_stops_the_merge_at_once() {
    let machine = Machine::new().with_files(&[]);
    machine.each_in_worktree("a\nb", "echo new > {}").exits(0);
    machine.homing(&["merge", "job", "--verify", "npn test"]).exits(2).says("npn").omits("[1/2]");
    machine.assert_tidy();
}
