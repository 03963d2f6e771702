//! `homing each`, when nothing crashes.

use homing_testkit::{MockModel, Reply};
use serde_json::Value;

use super::{opening_with, write};
use crate::support::{Machine, Ran, eventually};

/// One field of every item of `--json`.
pub(super) fn column(ran: &Ran, field: &str) -> Vec<Value> {
    ran.json()["items"].as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

#[test]
fn a_list_as_people_make_it_gives_one_child_for_each_distinct_item() {
    let list =
        "\u{feff}a.rs\r\n\r\n  A.rs \r\na.rs\n日本語\nрусский\n\u{feff}parent\n-n\n...\na b\na-b";
    let items = ["a.rs", "A.rs", "日本語", "русский", "parent", "-n", "...", "a b", "a-b"];
    let ran = Machine::new().homing_reading(list, &["each", "--json", "--", "printf", "%s"]);
    let ran = ran.exits(0).says("Repeated lines: 1").says("[9/9] completed");
    assert_eq!(column(&ran, "item"), items);
    assert_eq!(column(&ran, "output"), items);
}

#[test]
fn bad_lists_and_children_that_cannot_start_are_refused_before_anything_is_stored() {
    let machine = Machine::new();
    let refused = |list: &[u8], args: &[&str], words: &str| {
        machine.homing_reading(list, &[&["each"], args].concat()).exits(2).says(words);
    };
    let echo = ["--", "echo"];
    refused(b"", &echo, "no items on stdin");
    refused(b"\xef\xbb\xbf \r\n\n", &echo, "no items on stdin");
    refused(b"a\n\xff\xfeb\0", &echo, "line 2 of the list is not UTF-8");
    refused(b"a\0b\0", &echo, "NUL");
    refused(&vec![b'x'; 70_000], &echo, "over 64 KiB");
    refused(&vec![b'\n'; 5 << 20], &echo, "over 4 MiB");
    refused(b"a", &[], "--task");
    refused(b"a", &["--task", " "], "--task is empty");
    refused(b"a", &["--task", "Do {}"], "ANTHROPIC_API_KEY");
    refused(b"a", &["--task", "Do {}", "--", "echo"], "cannot be used with");
    refused(b"a", &["--agent", "wroker"], "did you mean `worker`");
    refused(b"a", &["--worktree", "--", "echo"], "need a git repository");
    refused(b"a", &["--", "no-such-program"], "not on PATH");
    refused(b"a", &["--jobs", "0", "--", "echo"], "--jobs");
    refused(b"a", &["--id", "Not An Id", "--", "echo"], "Not An Id");
    assert_eq!(machine.homing(&["ls", "--json"]).json()["sessions"], serde_json::json!([]));
}

#[test]
fn an_item_is_never_read_as_shell_syntax() {
    let items = [
        "$(touch x)",
        "`touch x`",
        "a; touch x",
        "'; touch x; '",
        "\"; touch x; \"",
        "*  {} {task} \\",
    ];
    let script = r#"printf '%s|' {} "{}" '{}' "$(printf %s {})" "$HOMING_ITEM""#;
    let verify = r#"test {} = "{}" && test '{}' = "$(printf %s {})""#;
    for shell in
        [&["sh", "-c"][..], &["env", "/bin/bash", "-euco", "pipefail"], &["bash", "-c", "--"]]
    {
        let machine = Machine::new();
        let args = [&["each", "--json", "--verify", verify, "--"], shell, &[script]].concat();
        let ran = machine.homing_reading(items.join("\n"), &args).exits(0);
        assert_eq!(column(&ran, "output"), items.map(|item| format!("{item}|").repeat(5)));
        assert!(!machine.path("work/x").exists());
    }
}

#[test]
fn the_same_command_again_skips_what_succeeded_and_tries_the_rest() {
    let machine = Machine::new();
    let each = ["each", "--", "sh", "-c", "echo {} >> log; cat {}"];
    machine.write("work/a", "\nfirst\nsecond");
    let first = machine.homing_reading("a\nb\n", &each).exits(1).says("1 of 2 succeeded");
    let rows: Vec<Vec<&str>> =
        first.stdout.lines().map(|row| row.split_whitespace().collect()).collect();
    assert_eq!(rows[0], ["ITEM", "STATUS", "TIME", "RESULT"]);
    assert_eq!([rows[1][0], rows[1][1], rows[1][3]], ["a", "completed", "first"]);
    first.says("`sh` exited with code 1 cat: b: No such file").says("With no --id");

    machine.write("work/b", "");
    machine.homing_reading("b\na\n", &each).exits(0).says("1 to do, 1 already done");
    machine.homing_reading("a\nb\n", &each).exits(0).says("0 to do, 2 already done");
    let mut log: Vec<char> = machine.text("work/log").replace('\n', "").chars().collect();
    log.sort_unstable();
    assert_eq!(log, ['a', 'b', 'b']);
}

#[test]
fn an_id_takes_more_items_but_no_other_work_and_each_list_has_its_own_exit_code() {
    let machine = Machine::with_agents("[limits]\nmax_sessions = 2\nmax_turns = 1");
    let each = ["each", "--id", "job", "--json", "--", "test", "{}", "!=", "bad"];
    machine.homing_reading("1\n2\n3\nbad", &each).exits(1);
    let more = machine.homing_reading("3\n4\n5\n6", &each).exits(0);
    assert_eq!(column(&more, "skipped"), [true, false, false, false]);
    machine.homing_reading("1", &["each", "--id", "job", "--", "echo"]).exits(2).says("is in use");
}

#[test]
fn jobs_and_the_size_of_the_list_reach_the_background_owner() {
    let machine = Machine::with_agents("[limits]\nmax_sessions = 2");
    let alone = "mkdir busy && sleep 0.05 && rmdir busy";
    let each = ["each", "--id", "job", "--jobs", "1", "--detach", "--", "sh", "-c", alone];
    assert_eq!(machine.homing_reading("1\n2\n3\n4\n5", &each).exits(0).stdout, "job\n");
    machine.wait_until("job.5", "completed");
    machine.homing(&["resume", "job"]).exits(0).says("5 of 5 succeeded");
    eventually("the owner has left", || machine.processes().is_empty().then_some(()));
}

#[test]
fn a_failed_check_goes_back_to_the_child_a_bounded_number_of_times() {
    let mock = MockModel::start(|request| match (request.task.as_str(), request.turn()) {
        ("Make learns", 1) if request.heard("cat: learns") == 1 => write("learns", "made"),
        _ => Reply::text("Done."),
    });
    let machine = Machine::with_model(&mock, "");
    machine.commit();
    let each =
        "each|--task|Make {}|--verify|cat {}|--verify-retries|3|--worktree|--allow|write|--json";
    let ran = machine.homing_reading("learns\nnever", &each.split('|').collect::<Vec<_>>());
    let ran = ran.exits(1).says("the check failed");
    assert_eq!(column(&ran, "status"), ["completed", "failed"]);
    assert_eq!(mock.requests_for("Make never").len(), 4);
    let branch = column(&ran, "branch")[0].as_str().unwrap().to_owned();
    assert_eq!(machine.git(&["show", &format!("{branch}:learns")]), "made");
    mock.assert_no_violations();
}

#[test]
fn a_child_that_needs_approval_pauses_the_list_while_the_others_finish() {
    let mock = opening_with(|task| if task == "ask" { write("a", "a") } else { Reply::text("ok") });
    let machine = Machine::with_model(&mock, "");
    let each = ["each", "--id", "job", "--agent", "worker", "--json"];
    let paused = machine.homing_reading("ask\nfine", &each).exits(3).says("approve job.ask");
    assert_eq!(column(&paused, "status"), ["paused", "completed"]);
    machine.homing(&["approve", "job"]).exits(0);
    machine.homing_reading("ask\nfine", &each).exits(0);
    assert_eq!(machine.text("work/a"), "a");
}

#[test]
fn a_name_that_git_has_quoted_is_pointed_out_and_left_as_it_is() {
    let each = |items| Machine::new().homing_reading(items, &["each", "--", "printf", "%s", "{}"]);
    let quoted = r#""caf\303\251.js""#;
    each(quoted).exits(0).says("core.quotePath=off").says(quoted);
    each("\"café.js\"\ndir\\303").exits(0).omits("core.quotePath");
}
