//! Seeing what happened, and deciding: results, names, redo, questions and approvals.

use homing_testkit::{MockModel, Reply, json};

use super::each::column;
use super::{opening_with, shell, write};
use crate::support::Machine;

#[test]
fn the_table_of_a_list_runs_nothing_and_is_the_json_that_each_gave() {
    let machine = Machine::new().with_files(&[]);
    let script = "case {} in 日*) echo x > f;; b/*) echo no >&2; false;; esac";
    let each = ["--json", "each", "--id", "job", "--worktree", "--", "sh", "-c", script];
    let first = machine.homing_reading("日本 語\nb/c.js\nsame", &each).exits(1);
    let stored = machine.homing(&["--json", "events", "job"]).stdout;

    assert_eq!(machine.homing(&["--json", "results", "job"]).exits(0).json(), first.json());
    let table = machine.homing(&["results", "job"]).exits(0).says("2 of 3 succeeded").stdout;
    let lines: Vec<&str> = table.lines().collect();
    assert!(lines[1].starts_with("日本 語") && lines[1].contains("1 file +1  "), "{table}");
    assert!(lines[2].starts_with("b/c.js") && lines[2].contains("exited with code 1"), "{table}");
    assert!(lines[3].contains("no changes"), "{table}");
    assert_eq!(machine.homing(&["--json", "events", "job"]).stdout, stored);

    let tree = machine.homing(&["tree", "job"]).stdout;
    assert!(
        tree.lines().any(|it| it.contains("b/c.js") && it.contains("exited with code 1")),
        "{tree}"
    );
    assert!(machine.homing(&["ls"]).stdout.contains("For each item: sh -c case {}"));
    machine.write("patch", machine.homing(&["diff", "job"]).exits(0).stdout);
    machine.git(&["apply", "../patch"]);
    assert_eq!(machine.text("work/f"), "x\n");
}

#[test]
fn a_running_tree_has_a_table_too_with_what_each_child_has_cost() {
    let mock = MockModel::start(|request| match request.task.as_str() {
        "p" => crate::run::delegating(&["quick", "slow"]).usage(1000, 0),
        "quick" => Reply::text("```\nfenced\n``` | <b>").usage(2000, 0),
        _ => Reply::silence(),
    });
    let machine = Machine::with_model(&mock, "");
    let _run = machine.start(&["run", "p", "--id", "p"]);
    machine.wait_until("p.quick", "completed");
    machine.wait_until("p.slow", "running");
    let results = machine.homing(&["--json", "results", "p"]).exits(0);
    assert_eq!(column(&results, "status"), ["completed", "running"]);
    assert_eq!(results.json()["items"][0]["usage"]["input_tokens"], 2000);
    assert_eq!(results.json()["status"], "running");
    assert!(machine.homing(&["tree", "p"]).stdout.contains("In all: 3.0k tokens"));

    let markdown = machine.homing(&["show", "p", "--markdown"]).exits(0).stdout;
    assert!(markdown.contains("| `p.slow` | running |"), "{markdown}");
    assert!(markdown.contains("Answer:\n\n````text\n```\nfenced\n``` | <b>\n````"), "{markdown}");
}

#[test]
fn a_session_is_named_by_its_item_or_a_prefix_that_fits_no_other() {
    let machine = Machine::new();
    for (id, items) in [("port-one", "src/a.js\nsrc/b.js"), ("port-two", "src/b.js")] {
        machine.homing_reading(items, &["each", "--id", id, "--", "echo"]).exits(0);
    }
    let output =
        |name| machine.homing(&["--json", "show", name]).exits(0).json()["outcome"].clone();
    for name in ["src/a.js", "port-one.src/a.js", "port-o.src-a"] {
        assert_eq!(output(name)["output"], "src/a.js");
    }
    assert_eq!(output("port-t")["session"], "port-two");
    for name in ["port", "src/b.js", "port-one.src"] {
        machine.homing(&["cancel", name]).exits(2).says("could be");
    }
    for name in ["nothing", "src/c.js", "Src/C.js", "port-one.src/c.js"] {
        machine
            .homing(&["show", name])
            .exits(2)
            .says("there is no session")
            .says("lists the sessions");
    }
}

#[test]
fn an_item_is_redone_by_a_child_that_knows_nothing_from_the_latest_commit() {
    let mock = opening_with(|_| shell("ls > made"));
    let machine = Machine::with_model(&mock, "").with_files(&["first"]);
    let each = ["each", "--id", "job", "--worktree", "--allow", "shell", "--task", "Do {}"];
    machine.homing_reading("a\nb", &each).exits(0);
    machine.write("work/second", "").commit();
    machine.homing(&["redo", "a"]).exits(0).says("takes the place of job.a");
    let turns: Vec<_> = mock.requests_for("Do a").iter().map(|request| request.turn()).collect();
    assert_eq!(turns, [0, 1, 0, 1]);
    machine.homing_reading("a\nb", &each).exits(0).says("0 to do");
    assert_eq!(machine.homing(&["wait", "job"]).exits(0).stdout, "2 of 2 succeeded\n");
    machine.homing(&["merge", "a"]).exits(0);
    assert_eq!(machine.text("work/made"), "first\nmade\nsecond\n");
    assert_eq!(machine.git(&["branch", "--list", "homing/job.a*"]), "");
    machine.homing(&["redo", "job"]).exits(2).says("not an item");
}

#[test]
fn a_redo_that_is_refused_grants_nothing() {
    let mock = opening_with(|_| shell("touch ran"));
    let machine = Machine::with_model(&mock, "");
    machine.homing_reading("a", &["each", "--id", "job", "--task", "Do {}"]).exits(3);
    let events = || machine.homing(&["--json", "events", "job"]).stdout;
    let before = events();
    machine.homing(&["redo", "a", "--allow", "shell"]).exits(2).says("job.a");
    assert_eq!(events(), before);
}

#[test]
fn a_branch_that_was_deleted_unmerged_is_no_success_and_one_merged_by_hand_is() {
    let machine = Machine::new().with_files(&[]);
    let items = "lost\nmerged\nsquashed";
    machine.each_in_worktree(items, "echo {} > {}").exits(0);
    let branches = column(&machine.homing(&["--json", "results", "job"]), "branch");
    let branch = |place: usize| branches[place].as_str().unwrap();
    machine.git(&["merge", branch(1)]);
    machine.git(&["merge", "--squash", branch(2)]);
    machine.commit();
    machine.git(&["branch", "-D", branch(0), branch(1), branch(2)]);

    let results = machine.homing(&["--json", "results", "job"]);
    assert_eq!(column(&results, "status"), ["failed", "completed", "completed"]);
    assert_eq!(column(&results, "branch_state"), ["lost", "merged", "merged"]);
    machine.each_in_worktree(items, "echo {} > {}").exits(0).says("1 to do, 2 already done");
    machine.homing(&["merge", "job"]).exits(0).says("1 landed");
    assert_eq!(machine.text("work/lost"), "lost\n");
}

#[test]
fn a_question_under_each_waits_for_the_person() {
    let mock = opening_with(|_| Reply::call("ask_parent", json!({"question": "Tabs or spaces?"})));
    let machine = Machine::with_model(&mock, "");
    let each = ["each", "--id", "job", "--task", "Format {}"];
    machine.homing_reading("a", &each).exits(3).says("Tabs or spaces?").says("answer job.a TEXT");
    assert!(machine.homing(&["approvals"]).stdout.contains("  Tabs or spaces?"));
    let waiting = machine.homing(&["approvals", "--json"]).json();
    assert_eq!(waiting["approvals"], json!([]));
    assert_eq!(waiting["questions"][0]["arguments"]["question"], "Tabs or spaces?");
    machine.homing(&["answer", "a", "Spaces", "--wait"]).exits(0);
    assert_eq!(mock.requests()[1].results_of("ask_parent"), ["Spaces"]);
    machine.homing(&["answer", "a", "Tabs"]).exits(2).says("0 questions");
}

#[test]
fn an_edit_is_shown_as_a_diff_and_a_replaced_file_says_so() {
    let mock = opening_with(|task| match task {
        "edit" => Reply::call("edit_file", json!({"path": "f", "old": "two", "new": "2\u{1b}[2J"})),
        "replace" => write("f", "one\n"),
        _ => write("g", "fresh\n"),
    });
    let machine = Machine::with_model(&mock, "");
    machine.write("work/f", "one\ntwo\nthree\n");
    machine.homing_reading("edit\nreplace\ncreate", &["each", "--task", "{}"]).exits(3);
    let shown = machine.homing(&["approvals"]).exits(0).stdout;
    for part in [
        "f is edited:\n@@ -1,3 +1,3 @@\n one\n-two\n+2\\u{1b}[2J\n three\n",
        "f is replaced whole:\n@@ -1,3 +1 @@\n one\n-two\n-three\n",
        "g is created:\n@@ -0,0 +1 @@\n+fresh\n",
    ] {
        assert!(shown.contains(part), "{shown}");
    }
}

#[test]
fn always_allows_that_folder_or_that_very_command_and_nothing_else() {
    let mock = opening_with(|task| match task.strip_prefix('$') {
        Some(command) => shell(command.split('#').next().unwrap()),
        None => write(task, "made"),
    });
    let machine = Machine::with_model(&mock, "");
    let items =
        "[x]/a\n[x]/deep/b\nx/c\ntop\ntop2\n$echo 1),shell(*\n$touch t#1\n$touch t#2\n$touch u";
    machine.homing_reading(items, &["each", "--id", "job", "--task", "{}"]).exits(3);
    for item in ["[x]/a", "top", "$touch t#1"] {
        machine.homing(&["approve", item, "--always", "--wait"]).exits(3);
    }
    machine
        .homing(&["approve", "$echo 1),shell(*", "--always"])
        .exits(2)
        .says("only be approved once");
    let results = machine.homing(&["--json", "results", "job"]);
    let done = column(&results, "status").into_iter().map(|status| status == "completed");
    assert_eq!(done.collect::<Vec<_>>(), [true, true, false, true, true, false, true, true, false]);
}

#[test]
fn a_user_in_a_subfolder_is_told_where_their_sessions_are() {
    let machine = Machine::new();
    machine
        .write("work/src/a", "")
        .homing_reading("a", &["each", "--id", "job", "--", "true"])
        .exits(0);
    machine
        .homing(&["-C", "src", "results", "job"])
        .exits(2)
        .says("`homing ls` lists those of one above");
    machine.homing(&["-C", "src", "ls"]).exits(0).says("`homing ls` lists those of one above");
}

#[test]
fn a_tree_that_waits_for_a_timer_is_not_called_abandoned() {
    let mock = opening_with(|_| Reply::call("set_timer", json!({"seconds": 600, "note": "Later"})));
    let machine = Machine::with_model(&mock, "");
    let run = machine.start(&["run", "p", "--id", "p"]);
    machine.wait_until("p", "waiting");
    run.kill();
    machine.homing(&["tree", "p"]).says("It waits for a timer").omits("No process owns");
    machine.homing(&["ls"]).says("(for a timer)");
}
