use homing_testkit::{Gate, MockModel, Reply, json};
use serde_json::Value;

use super::Editor;
use crate::support::{Machine, eventually};

fn echo() -> MockModel {
    MockModel::start(|request| match request.news().as_str() {
        "hang" => Reply::silence(),
        "refuse" => Reply::error(400, "not like that"),
        "long" => Reply::text("é".repeat(20_000)),
        news => Reply::text(format!("heard {news}")),
    })
}

pub(super) fn held(gate: &Gate) -> MockModel {
    let gate = gate.clone();
    MockModel::start(move |request| Reply::text(format!("heard {}", request.news())).held(&gate))
}

#[test]
fn a_run_answers_inline_takes_a_follow_up_and_each_outcome_is_collected_once() {
    let mock = echo();
    let machine = Machine::with_model(&mock, "");
    let mut editor = Editor::open(&machine);
    assert_eq!(editor.tool("run_agent", json!({"task": "one", "id": "a"}))["output"], "heard one");
    let first = editor.tool("collect", json!({"since_hours": 1}));
    for _ in 0..2 {
        editor.tool("send_message", json!({"id": "a", "text": "two", "key": "k"}));
    }
    assert_eq!(
        editor.tool("check_run", json!({"id": "a", "wait_seconds": 45}))["output"],
        "heard two"
    );
    let second = editor.tool("collect", json!({"cursor": first["cursor"]}));
    for (page, assignment, output) in [(&first, 1, "heard one"), (&second, 2, "heard two")] {
        let outcome =
            json!({"id": "a", "assignment": assignment, "status": "completed", "output": output});
        assert_eq!(page["outcomes"], json!([outcome]));
    }
    assert_eq!(editor.tool("collect", json!({"cursor": second["cursor"]}))["outcomes"], json!([]));
    assert_eq!(
        editor.tool("check_run", json!({"id": "a", "assignment": 1}))["output"],
        "heard one"
    );
    let cursor = second["cursor"].as_str().unwrap();
    for slip in [&cursor[..cursor.len() - 7], &cursor.replacen('-', "-1", 1)] {
        assert_eq!(editor.call("collect", json!({"cursor": slip}))["isError"], true);
    }
    assert_eq!(editor.tool("list_runs", json!({}))["runs"][0]["task"], "one");
    assert!(editor.tool("list_agents", json!({})).to_string().contains("worker"));

    let start = editor.tool("run_agent", json!({"task": "long"}));
    let rest = editor.tool("check_run", json!({"id": start["id"], "offset": start["next_offset"]}));
    let whole = [&start, &rest].map(|page| page["output"].as_str().unwrap()).concat();
    assert_eq!((whole, &rest["next_offset"]), ("é".repeat(20_000), &Value::Null));
}

#[test]
fn a_run_pauses_at_its_limit_and_only_the_command_in_its_next_step_raises_that() {
    let mock = MockModel::start(|request| match request.turn() {
        0 => Reply::call("list_agents", json!({})),
        _ => Reply::text("done"),
    });
    let machine = Machine::with_model(&mock, "[limits]\nmax_tokens = 1000000");
    let mut editor = Editor::open(&machine);
    let run = |tokens: u64| json!({"task": "work", "id": "a", "max_tokens": tokens});
    let paused = editor.tool("run_agent", run(1));
    assert_eq!(paused["status"], "paused");
    assert_eq!(paused["limits"]["max_tokens"], 1);
    for (tokens, words) in [(1_000_001, "at most 1000000"), (500_000, "other limits")] {
        let refused = editor.call("run_agent", run(tokens));
        assert!(refused["isError"] == true && refused.to_string().contains(words), "{refused}");
    }

    let command = paused["next_step"].as_str().unwrap().split('`').nth(1).unwrap();
    let arguments: Vec<&str> = command.strip_prefix("homing ").unwrap().split(' ').collect();
    machine.homing(&arguments).exits(0);
    assert_eq!(editor.tool("check_run", json!({"id": "a", "wait_seconds": 45}))["output"], "done");
}

#[test]
fn the_tools_are_as_they_were() {
    let machine = Machine::new();
    let tools = Editor::open(&machine).ask("tools/list", json!({}))["result"]["tools"].take();
    crate::snapshot::assert_snapshot("mcp-tools.json", &format!("{tools:#}\n"));
}

#[test]
fn runs_share_one_set_of_slots_and_one_after_a_quiet_spell_is_run_too() {
    let gate = Gate::new();
    let mock = held(&gate);
    let machine = Machine::with_model(&mock, "[limits]\nmax_running = 1");
    let mut editor = Editor::open(&machine);
    editor.tool("run_agent", json!({"task": "a", "id": "a", "background": true}));
    mock.wait_for(|request| request.task == "a");
    editor.tool("run_agent", json!({"task": "b", "id": "b", "background": true}));
    let tree = || machine.homing(&["tree", "b", "--json"]).exits(0).json();
    let b = eventually("it is owned", || Some(tree()).filter(|b| b["owned"] == true));
    assert_eq!(b["sessions"][0]["status"], "queued");
    gate.open();
    machine.wait_until("b", "completed");
    for task in ["c", "d", "e", "f"] {
        assert_eq!(
            editor.tool("run_agent", json!({"task": task}))["output"],
            format!("heard {task}")
        );
    }
    assert_eq!(mock.requests().len(), 6);
}

#[test]
fn a_call_that_was_approved_meanwhile_is_not_cut_off_when_the_last_other_run_ends() {
    let gate = Gate::new();
    let held = gate.clone();
    let script = "echo >> begun; until [ -e go ]; do sleep 0.05; done; echo survived";
    let mock = MockModel::start(move |request| match (request.task.as_str(), request.turn()) {
        ("other", _) => Reply::text("done").held(&held),
        (_, 0) => Reply::call("shell", json!({"command": "true"})),
        (_, 1) => Reply::call("shell", json!({"command": script})),
        _ => Reply::text(request.news()),
    });
    let machine = Machine::with_model(&mock, "");
    let mut editor = Editor::open(&machine);
    editor.tool("run_agent", json!({"task": "other", "id": "other", "background": true}));
    editor.tool("run_agent", json!({"task": "asks", "id": "asks"}));
    // After its first call it has something open, so the shared process keeps the tree.
    machine.homing(&["approve", "asks", "1"]).exits(0);
    eventually("it asks again", || {
        editor.tool("check_run", json!({"id": "asks"}));
        (machine.session("asks")["requests"][0]["id"] == 2).then_some(())
    });
    machine.homing(&["approve", "asks", "2"]).exits(0);
    eventually("the call begins", || machine.path("work/begun").exists().then_some(()));
    gate.open();
    machine.wait_until("other", "completed");
    machine.write("work/go", "");
    let run = editor.tool("check_run", json!({"id": "asks", "wait_seconds": 45}));
    assert!(run["output"].as_str().unwrap().contains("survived"), "{run}");
}

#[test]
fn a_replaced_supervisor_takes_no_message_through_either_server() {
    let mock = echo();
    let machine = Machine::with_model(&mock, "");
    let first_line = |ran: crate::support::Ran| ran.stdout.lines().next().unwrap().parse::<Value>();
    let old = first_line(machine.homing(&["chat", "--json"])).unwrap()["session"].take();
    machine.homing(&["chat", "--new"]).exits(0);
    let refused = Editor::open(&machine).call("send_message", json!({"id": old, "text": "hi"}));
    assert!(
        refused["isError"] == true && refused.to_string().contains("was replaced"),
        "{refused}"
    );
    let path = format!("/v1/sessions/{}/send", old.as_str().unwrap());
    let (status, _) = super::Served::start(&machine).open("POST", &path, r#"{"text": "hi"}"#);
    assert_eq!(status, 409);
    assert!(mock.requests().is_empty());
}

#[test]
fn what_the_model_can_fix_is_a_tool_error_that_names_it() {
    let mock = echo();
    let machine = Machine::with_model(&mock, "");
    let mut editor = Editor::open(&machine);
    for (tool, arguments, named) in [
        ("run_agent", json!({}), "task"),
        ("run_agent", json!({"task": "a", "allow": "shell"}), "allow"),
        ("run_agent", json!({"task": "a", "agent": "wroker"}), "worker"),
        ("run_agent", json!({"task": "a", "id": "Not An Id"}), "a-z"),
        ("run_agent", json!({"task": "refuse", "id": "a"}), "not like that"),
        ("run_agent", json!({"task": "other", "id": "a"}), "another id"),
        ("run_agent", json!({"task": "a", "background": "true"}), "background"),
        ("check_run", json!({"id": "unused"}), "unused"),
        ("check_run", json!({"id": "a", "wait_seconds": -1}), "negative"),
        ("collect", json!({"cursor": "x"}), "cursor"),
        ("send_message", json!({"id": "a", "text": ""}), "empty"),
    ] {
        let result = editor.call(tool, arguments);
        assert!(
            result["isError"] == true && result["content"].to_string().contains(named),
            "{result}"
        );
    }
    assert_eq!(editor.ask("tools/call", json!({"name": "other"}))["error"]["code"], -32602);
}

#[test]
fn cancelling_the_call_or_the_run_stops_the_agent() {
    let mock = echo();
    let machine = Machine::with_model(&mock, "");
    let mut editor = Editor::open(&machine);
    editor.begin(
        "tools/call",
        json!({"name": "run_agent", "arguments": {"task": "hang", "id": "a"}}),
    );
    mock.wait_for(|request| request.task == "hang");
    let params = json!({"requestId": editor.requests});
    editor.write(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params}));
    machine.wait_until("a", "cancelled");
    editor.tool("run_agent", json!({"task": "hang", "id": "b", "background": true}));
    assert_eq!(editor.tool("cancel_run", json!({"id": "b"}))["status"], "cancelled");
}

#[test]
fn runs_outlive_an_editor_that_closes_or_is_killed_in_the_middle_of_a_call() {
    let gate = Gate::new();
    let mock = held(&gate);
    let machine = Machine::with_model(&mock, "");
    for id in ["closed", "killed"] {
        let mut editor = Editor::open(&machine);
        editor
            .begin("tools/call", json!({"name": "run_agent", "arguments": {"task": id, "id": id}}));
        mock.wait_for(|request| request.task == id);
        if id == "closed" {
            assert!(editor.server.wait().unwrap().success());
        }
    }
    gate.open();
    machine.wait_until("closed", "completed");
    machine.wait_until("killed", "completed");
    assert_eq!(mock.requests().len(), 2);
}

#[test]
fn a_job_whose_process_died_is_continued_by_the_next_editor() {
    let mock = echo();
    let machine = Machine::with_model(&mock, "");
    let served = super::Served::start(&machine);
    served.post("/v1/jobs", json!({"task": "hang", "id": "a", "background": true}));
    mock.wait_for(|request| request.task == "hang");
    served.process.kill();
    mock.rescript(|_| Reply::text("at last"));
    let _editor = Editor::open(&machine);
    machine.wait_until("a", "completed");
}

#[test]
fn the_question_of_a_lists_child_is_left_to_the_user_too() {
    let mock = MockModel::start(|request| match request.turn() {
        0 => Reply::call("ask_parent", json!({"question": "Tabs?"})),
        _ => Reply::text("done"),
    });
    let machine = Machine::with_model(&mock, "");
    machine.homing_reading("a", &["each", "--id", "job", "--task", "{}"]).exits(3);
    let mut editor = Editor::open(&machine);
    let paused = editor.tool("check_run", json!({"id": "job"}));

    let command = paused["next_step"].as_str().unwrap().split('`').nth(3).unwrap();
    assert_eq!(command, "homing answer job.a TEXT --detach");
    machine.homing(&command.split(' ').skip(1).collect::<Vec<_>>()).exits(0);
    machine.wait_until("job", "completed");
}

#[test]
fn an_approval_is_left_to_the_user_and_the_model_is_told_how() {
    let mock = MockModel::start(|_| Reply::call("shell", json!({"command": "true"})));
    let machine = Machine::with_model(&mock, "");
    let mut editor = Editor::open(&machine);
    let run = editor.tool("run_agent", json!({"task": "go", "id": "a"}));
    let page = editor.tool("collect", json!({}));
    let stuck = json!([{"id": "a", "next_step": run["next_step"]}]);
    assert_eq!((&page["unfinished"], &page["needs_user"]), (&json!(1), &stuck));
    assert_eq!(run["status"], "paused");
    assert!(run["next_step"].as_str().unwrap().contains("`homing approve a 1 --detach`"), "{run}");
}

#[test]
fn a_task_is_read_from_a_new_connection_and_keeps_its_result_after_a_follow_up() {
    let gate = Gate::new();
    let mock = held(&gate);
    let machine = Machine::with_model(&mock, "");
    let mut editor = Editor::open(&machine).with_tasks();
    let [task, other] =
        ["a", "b"].map(|id| editor.call("run_agent", json!({"task": id, "id": id})));
    assert_eq!((&task["resultType"], &task["status"]), (&json!("task"), &json!("working")));
    editor = Editor::open(&machine).with_tasks();
    editor.ask("tasks/cancel", json!({"taskId": other["taskId"]}));
    assert_eq!(editor.ended_task(&other["taskId"])["status"], "cancelled");
    gate.open();
    let ended = editor.ended_task(&task["taskId"]);
    assert_eq!(ended["result"]["structuredContent"]["output"], "heard a");
    editor.tool("send_message", json!({"id": "a", "text": "more"}));
    assert_eq!(editor.ended_task(&task["taskId"]), ended);
    assert_eq!(editor.ask("tasks/get", json!({"taskId": "a:1:x"}))["error"]["code"], -32602);
    machine.wait_until("a", "completed");
}
