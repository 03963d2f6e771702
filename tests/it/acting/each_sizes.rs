//! `homing each` with large outputs and large tasks.

use std::fs::File;
use std::process::Command;

use homing_testkit::{MockModel, Reply, json};
use serde_json::Value;

use super::each::column;
use crate::support::{Machine, Started};

/// Runs its arguments with no output, and prints their peak memory in MiB and their exit code.
const MEASURE: &str = "
import resource, subprocess, sys
code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print([peak >> (20 if sys.platform == 'darwin' else 10), code])";

fn numbers(count: usize) -> String {
    (0..count).map(|item| format!("{item}\n")).collect()
}

impl Machine {
    /// The peak memory of the command on a list of so many items, in MiB.
    #[track_caller]
    fn peak_of(&self, items: usize, args: &[&str], code: i32) -> u64 {
        self.write("list", numbers(items));
        let homing = self.command(args);
        let mut python = Command::new("python3");
        python.args(["-c", MEASURE]).arg(homing.get_program()).args(args).env_clear();
        python.envs(homing.get_envs().filter_map(|(name, value)| Some((name, value?))));
        python.current_dir(self.path("work")).stdin(File::open(self.path("list")).unwrap());
        let ran = Started::new(&mut python).wait();
        assert_eq!(ran.json()[1], code, "{}", ran.stderr);
        ran.json()[0].as_u64().unwrap()
    }

    fn journal_of(&self, tree: &str) -> String {
        self.text(&format!("store/trees/{tree}.jsonl"))
    }
}

#[test]
fn memory_does_not_grow_with_the_outputs_of_a_run_a_table_or_a_retry() {
    let peaks = |items| {
        let machine = Machine::new();
        machine.write("work/output", "x".repeat(500_000));
        // The first item always fails, so each later run has the root load its history.
        let command = ["--jobs", "2", "--", "sh", "-c", "cat output; test {} != 0"];
        [&["each"][..], &["each"], &["each", "--json"]]
            .map(|each| machine.peak_of(items, &[each, &command].concat(), 1))
    };
    let few = peaks(8);
    let many = peaks(48);
    // One copy of the other 40 outputs is 19 MiB.
    assert!(few.iter().zip(many).all(|(few, many)| many < few + 15), "{few:?} and {many:?}");
}

#[test]
fn an_output_is_stored_once_and_every_reader_sees_it_whole() {
    let machine = Machine::new();
    let output = format!("needle \"[stored as the answer]\" é\n{}.", "line\n".repeat(100));
    machine.write("work/output", &output);
    let homing = |args: &[&str]| {
        machine.homing_reading("output", &[&["--store", "../store", "--json"], args].concat())
    };
    let ran = homing(&["each", "--id", "list", "--", "cat"]).exits(0);
    assert_eq!(column(&ran, "output"), [output.as_str()]);
    let journal = machine.journal_of("list");
    assert_eq!(journal.matches("needle").count(), 1);
    assert!(!journal.contains(r#"{"format":"#), "release 0.1 must still read it");

    let events = homing(&["events", "list.output"]).exits(0).stdout;
    let mut events = events.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let returned = events.find(|event| event["type"] == "returned").unwrap();
    assert_eq!(returned["data"]["item"]["result"]["text"], output);
    assert_eq!(returned["data"].get("answer"), None);
    let shown = homing(&["show", "list.output"]).exits(0).json();
    let result = json!({"item": returned["data"]["item"]});
    assert_eq!(shown["transcript"].as_array().unwrap().last(), Some(&result));
    homing(&["store", "verify"]).exits(0);
}

#[test]
fn a_task_that_is_too_large_for_its_items_is_refused_before_anything_is_stored() {
    let mock = MockModel::start(|_| Reply::text("done"));
    let machine = Machine::with_model(&mock, "");
    let long = "x".repeat(120_000);
    let refused = |list: &str, args: &[&str], words: &str| {
        machine.homing_reading(list, &[&["each"], args].concat()).exits(2).says(words);
    };
    let list = numbers(20_000);
    refused(&list, &["--task", &long], "times its 20000 items is over 256 MiB");
    refused(&list, &["--", "echo", &long], "times its 20000 items is over 256 MiB");
    refused(&list, &["--verify", &long[..1000], "--", "echo"], "check times its 20000 items");
    refused(&long[..60_000], &["--task", &"{}".repeat(50_000)], "the task is over 8 MiB");
    assert_eq!(machine.homing(&["ls", "--json"]).json()["sessions"], json!([]));
}

#[test]
fn a_list_that_is_sent_to_the_root_as_a_message_meets_the_same_limit() {
    let machine = Machine::new();
    let long = "x".repeat(120_000);
    machine.homing_reading("a", &["each", "--id", "list", "--", "true", &long]).exits(0);
    let items: Vec<String> = (0..3000).map(|item| item.to_string()).collect();
    machine.homing(&["send", "list", &json!({"items": items, "retry": false}).to_string()]);
    machine.homing(&["resume", "list"]).exits(1).says("times its 3000 items is over 256 MiB");
    let tree = machine.homing(&["tree", "list", "--json"]).json();
    assert_eq!(tree["sessions"].as_array().unwrap().len(), 2);
}

/// `HOMING_TEST_EACH_ITEMS=2236` gives a list that is just below the limit.
#[test]
fn memory_does_not_grow_with_the_tasks_of_a_list() {
    let items = std::env::var("HOMING_TEST_EACH_ITEMS").map_or(260, |count| count.parse().unwrap());
    let peak = |items| {
        let machine = Machine::with_agents("[agents.quiet]\ncommand = ['true']");
        let task = "x".repeat(120_000);
        machine.peak_of(items, &["each", "--agent", "quiet", "--task", &task], 0)
    };
    let few = peak(60);
    let many = peak(items);
    // One copy of another 200 tasks is 23 MiB.
    assert!(many < few + 18, "{few} and {many}");
}

#[test]
fn a_crash_among_the_commits_of_a_retry_gives_no_item_a_second_try() {
    let machine = Machine::with_agents("[agents.failing]\ncommand = ['false']");
    let task = "x".repeat(120_000);
    let store = ["--store", "../store"];
    let each = [&store[..], &["each", "--id", "list", "--agent", "failing", "--task", &task]];
    for _ in 0..2 {
        machine.homing_reading(numbers(40), &each.concat()).exits(1).says("0 of 40 succeeded");
    }
    // The journal is cut after the retry's first commit, and a cancel ends one of that commit's
    // items before the root goes on.
    let journal = machine.journal_of("list");
    let retry = journal.find(r#"\"retry\":true"#).unwrap();
    let noted = retry + journal[retry..].find("items_seen").unwrap();
    let closing = noted + journal[noted..].find("\n{\"homing\":").unwrap() + 1;
    let end = closing + journal[closing..].find('\n').unwrap() + 1;
    machine.write("store/trees/list.jsonl", &journal[..end]);
    machine.homing(&[&store[..], &["cancel", "list.0"]].concat()).exits(0);
    machine.homing(&[&store[..], &["resume", "list"]].concat()).exits(1);

    let tree = machine.homing(&[&store[..], &["tree", "list", "--json"]].concat()).json();
    let children = &tree["sessions"].as_array().unwrap()[1..];
    let assignments: Vec<&Value> = children.iter().map(|child| &child["assignment"]).collect();
    assert_eq!(assignments, [&json!(2); 40]);
}
