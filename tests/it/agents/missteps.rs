//! Calls that are printed and not made, calls that fail for ever, and answers that come too early.

use homing_testkit::{Api, Gate, MockModel, Reply, json};

use super::{RUN, hiring};
use crate::support::Machine;

const NOT_RUN: &str = "tool call written as text";
const REPEATED: &str = "The same call of";
const HELD: &str = "That answer was held back";

const CALL: &str = r#"{"name": "read_file", "arguments": {"path": "a"}}"#;

/// Runs one child for each text, which is all that its model ever says. Gives each one's status and
/// how often the model was called.
fn saying(texts: &[String]) -> Vec<(String, usize)> {
    let replies = texts.to_vec();
    let mock = MockModel::start(move |it| Reply::text(&replies[it.task.parse::<usize>().unwrap()]));
    let list: String = (0..texts.len()).map(|at| format!("{at}\n")).collect();
    let each = ["each", "--task", "{}", "--json"];
    let table = Machine::with_model(&mock, "").homing_reading(list, &each).json();
    let ending = |(at, text): (usize, &String)| {
        let row = &table["items"][at];
        assert_eq!(row["output"], **text);
        (row["status"].as_str().unwrap().to_owned(), mock.requests_for(&at.to_string()).len())
    };
    texts.iter().enumerate().map(ending).collect()
}

#[test]
fn a_call_that_stays_printed_is_handed_back_twice_and_then_fails_the_child() {
    let texts = [
        format!("<tool_call>\n{CALL}\n</tool_call>"),
        format!("I'll look. <tool_call>{CALL}</tool_call>"),
        format!("<tool_call>\n{CALL}\n</tool_call>\nThe file says hello."),
        format!("[TOOL_CALLS] [{CALL}]"),
        format!("<|python_tag|>{CALL}"),
        format!("```json\n{CALL}\n```"),
        format!("```xml\n<tool_call>{CALL}</tool_call>\n```"),
        format!("{CALL}\n{CALL}"),
        format!(r#"{{"tool_calls": [{{"type": "function", "function": {CALL}}}]}}"#),
        r#"[TOOL_CALLS]read_file[ARGS]{"path": "a"}"#.into(),
        r#"{"type": "function", "name": "glob", "parameters": {"pattern": "*"}}"#.into(),
        "Checking.\n\n<function=Bash>\n<parameter=command>\nls\n</parameter>\n</function>".into(),
        "<tool_call>read_file\n<arg_key>path</arg_key>\n<arg_value>a</arg_value>".into(),
        "call\n<invoke name=\"Read\">\n<parameter name=\"path\">a</parameter>\n</invoke>".into(),
        "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>glob<｜tool▁sep｜>{}<｜tool▁call▁end｜>".into(),
        "<|tool_calls_section_begin|><|tool_call_begin|>functions.glob:0".into(),
        r#"<|channel|>commentary to=functions.glob <|message|>{"pattern": "*"}"#.into(),
        "```tool_code\nprint(default_api.read_file(path=\"a\"))\n```".into(),
        "[read_file(path=\"a\"), glob(pattern=\"*\")]".into(),
    ];
    for (ending, text) in saying(&texts).into_iter().zip(&texts) {
        assert_eq!(ending, ("failed".to_owned(), 3), "{text}");
    }
}

#[test]
fn an_answer_that_is_json_or_shows_a_call_is_published() {
    let texts = [
        r#"{"name": "Ada", "arguments": ["for", "against"]}"#.into(),
        r#"{"name": "grep", "lines": 120}"#.into(),
        r#"{"name": "grep", "description": "Searches", "parameters": {}}"#.into(),
        "[1, 2, 3]".into(),
        "grep(1)".into(),
        "<tool_call> is the tag that Qwen uses (see its template)".into(),
        "Wrap it as `<tool_call>{…}</tool_call>` (one for each call)".into(),
        "The parser misses <function=read_file> at the start of a line.".into(),
        format!("It sends:\n```\n<tool_call>\n{CALL}\n</tool_call>\n```\nThat is the bug."),
        format!("{CALL}\nThat is how a call looks."),
    ];
    for (ending, text) in saying(&texts).into_iter().zip(&texts) {
        assert_eq!(ending, ("completed".to_owned(), 1), "{text}");
    }
    // These could be either, so the model is asked once.
    let texts = [format!("Like this:\n```json\n{CALL}\n```"), format!("Like this:\n{CALL}")];
    assert_eq!(saying(&texts), vec![("completed".to_owned(), 2); 2]);
}

#[test]
fn a_model_that_recovers_from_each_printed_call_is_never_stopped() {
    for api in Api::ALL {
        let mock = MockModel::start(|request| match request.turn() {
            8 => Reply::text("done"),
            _ if request.news().contains(NOT_RUN) => Reply::call("list_agents", json!({})),
            _ => Reply::text(format!("<tool_call>{CALL}</tool_call>")),
        });
        assert_eq!(Machine::with_api(&mock, api, "").homing(RUN).exits(0).json()["output"], "done");
        assert_eq!(mock.requests().pop().unwrap().heard(NOT_RUN), 4);
        mock.assert_no_violations();
    }
}

fn shell(command: &str) -> Reply {
    Reply::call("shell", json!({"command": command}))
}

const RUN_SHELL: &[&str] = &["run", "p", "--id", "p", "--json", "--allow", "shell"];

#[test]
fn the_same_failing_call_is_pointed_out_and_then_stopped() {
    let mock = MockModel::start(|_| Reply::text("Again.").and_call("read_file", r#"{"path":"a"}"#));
    let machine = Machine::with_model(&mock, "");
    let ran = machine.homing(RUN).exits(1).says("the same failing call 20 times").says("read_file");
    assert_eq!(ran.json()["output"], "Again.");
    let told: Vec<usize> = mock.requests().iter().map(|it| it.heard(REPEATED)).collect();
    assert_eq!((told.len(), told[2], told[3], told[19]), (20, 0, 1, 3));
    mock.assert_no_violations();

    // A retry starts the count afresh.
    machine.homing(&["resume", "p", "--retry-failed"]).exits(1);
    assert_eq!(mock.requests().len(), 40);
}

#[test]
fn looking_around_or_failing_otherwise_between_the_tries_does_not_hide_them() {
    let mock = MockModel::start(|request| match request.turn() % 3 {
        0 => shell("cat missing"),
        1 => Reply::call("glob", json!({"pattern": "*"})),
        _ => Reply::call("no_such_tool", json!({"turn": request.turn()})),
    });
    Machine::with_model(&mock, "").homing(RUN_SHELL).exits(1).says("cat missing");
    assert_eq!(mock.requests().len(), 58);
}

#[test]
fn polling_and_cycles_of_test_and_fix_are_left_alone() {
    let habits: [fn(usize) -> Reply; 4] = [
        |_| shell("sleep 0; test -e ready"),
        |turn| shell(if turn % 2 == 0 { "test -e passes" } else { "echo fix >> code" }),
        |_| shell("echo try >> log; wc -l log; false"),
        |_| Reply::call("list_agents", json!({})),
    ];
    for habit in habits {
        let mock = MockModel::start(move |request| match request.turn() {
            22 => Reply::text("done"),
            turn => habit(turn),
        });
        Machine::with_model(&mock, "").homing(RUN_SHELL).exits(0);
        assert_eq!(mock.requests().pop().unwrap().heard(REPEATED), 0);
    }
}

#[test]
fn a_child_that_answers_before_its_own_children_is_told_once_that_it_was_held() {
    for agent in ["worker", "reporter"] {
        let answer = move |text: &str| match agent {
            "worker" => Reply::text(text),
            _ => Reply::call("submit_report", json!({"outcome": "done", "summary": text})),
        };
        let first = Gate::new();
        let second = Gate::new();
        let gates = [first.clone(), second.clone()];
        let mock = MockModel::start(move |request| match (request.task.as_str(), request.turn()) {
            ("p", 0) => hiring(agent),
            ("p", _) => Reply::text(request.news()),
            ("c", 0) => Reply::call("spawn_agent", json!({"task": "one"}))
                .and_call("spawn_agent", json!({"task": "two"})),
            ("c", 1 | 2) => answer("early"),
            ("c", _) => answer("whole"),
            ("one", _) => Reply::text("1").held(&gates[0]),
            _ => Reply::text("2").held(&gates[1]),
        });
        let machine = Machine::with_model(&mock, "[agents.reporter]\nreport = true");
        let run = machine.start(RUN);
        mock.wait_for(|request| request.task == "c" && request.turn() == 1);
        first.open();
        let woken = mock.wait_for(|request| request.task == "c" && request.turn() == 2);
        assert!(woken.news().contains(HELD), "{woken:?}");
        second.open();
        run.wait().exits(0).says("whole").omits(HELD);
        assert_eq!(mock.requests_for("c")[3].body().matches(HELD).count(), 1);
        assert!(!mock.requests_for("p")[1].body().contains(HELD));
        mock.assert_no_violations();
    }
}
