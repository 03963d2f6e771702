use homing_testkit::{MockModel, Reply, json};

use crate::support::Machine;

#[test]
fn with_no_model_run_says_how_to_get_one_and_stores_nothing() {
    let machine = Machine::new();
    machine.homing(&["run", "audit"]).exits(2).says("ANTHROPIC_API_KEY");
    assert_eq!(machine.homing(&["ls", "--json"]).exits(0).json()["sessions"], json!([]));
}

#[test]
fn bad_tasks_ids_agents_and_models_are_refused_before_anything_starts() {
    let mock = MockModel::replying([Reply::text("done")]);
    let machine = Machine::with_model(&mock, "");
    machine.homing(&["run", " \n"]).exits(2).says("the task is empty");
    machine.homing(&["run", "-"]).exits(2).says("the task is empty");
    machine.homing_reading(b"caf\xe9", &["run", "-"]).exits(2).says("not UTF-8");
    machine.homing_reading(b"\xff\xfea", &["run", "-"]).exits(2).says("not UTF-16LE");
    machine.homing_reading("x".repeat((8 << 20) + 1), &["run", "-"]).exits(2).says("8 MiB");
    machine.homing(&["run", "t", "--id", "../up"]).exits(2).says("not a valid id");
    machine.homing(&["run", "t", "--agent", "wroker"]).exits(2).says("worker");
    machine.homing(&["run", "t", "--model", "nowhere/m"]).exits(2).says("nowhere");
    machine.homing(&["run", "t", "--allow", "shel"]).exits(2).says("`shell`");
    assert!(mock.requests().is_empty());

    machine.homing_reading("\u{feff}from stdin\r\n", &["run", "-", "--id", "p"]).exits(0);
    let utf16: Vec<u8> =
        "\u{feff}from stdin\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    machine.homing_reading(utf16, &["run", "-", "--id", "p"]).exits(0);
    machine.homing(&["run", "other work", "--id", "p"]).exits(2).says("different task");
    assert_eq!(mock.requests().iter().map(|r| r.task.as_str()).collect::<Vec<_>>(), ["from stdin"]);
}

#[test]
fn every_command_names_a_session_that_does_not_exist() {
    let mock = MockModel::replying([Reply::text("done")]);
    let machine = Machine::with_model(&mock, "");
    machine.homing(&["run", "p", "--id", "p"]).exits(0);
    for id in ["nope", "p.nope"] {
        for command in ["resume", "cancel", "tree", "show", "inbox", "events"] {
            machine
                .homing(&[command, id])
                .exits(2)
                .says(&format!("no session `{id}`"))
                .says("homing ls");
        }
        machine.homing(&["send", id, "hello"]).exits(2).says(&format!("no session `{id}`"));
    }
}

#[test]
fn a_store_that_cannot_be_written_gets_one_message() {
    let mock = MockModel::replying([Reply::text("done")]);
    let machine = Machine::with_model(&mock, "");
    machine.write("work/file", "");
    let ran = machine.homing(&["run", "t", "--store", "file/store"]).exits(2).says("file/store");
    assert_eq!(ran.stderr.lines().count(), 1, "{}", ran.stderr);
}

#[test]
fn a_models_mistakes_go_back_to_it_as_tool_errors() {
    let mock = MockModel::replying([
        Reply::call("spawn_agent", "{not json")
            .and_call("spawn_agent", "[]")
            .and_call("spawn_agent", json!({"tsak": "x"}))
            .and_call("spawn_agent", json!({"task": " "}))
            .and_call("spawn_agent", json!({"task": "x", "agent": "nobody"}))
            .and_call("spawn_agent", json!({"task": "x", "write_paths": ["../out"]}))
            .and_call("read_files", json!({}))
            .and_call("read_file", json!({"path": "../outside.txt"}))
            .and_call("wait_agents", json!({"children": ["ghost"]}))
            .and_call("wait_agents", json!({"timeout_seconds": -1}))
            .and_call("send_message", json!({"to": "parent", "text": "x"}))
            .and_call("cancel_agent", json!({"child": "ghost"}))
            .and_call("read_result", json!({"child": "ghost"})),
        Reply::text("sorry"),
    ]);
    let machine = Machine::with_model(&mock, "");
    machine.write("outside.txt", "private");
    assert_eq!(machine.homing(&["run", "p", "--id", "p"]).exits(0).stdout, "sorry\n");
    let causes = [
        "not valid JSON",
        "JSON object",
        "tsak",
        "empty",
        "nobody",
        "../out",
        "Did you mean read_file",
        "outside",
        "ghost",
        "timeout_seconds",
        "no parent",
        "ghost",
        "ghost",
    ];
    let request = mock.requests().pop().unwrap();
    assert_eq!(request.last_calls().len(), causes.len());
    for (call, cause) in request.last_calls().iter().zip(causes) {
        assert!(
            call.is_error && call.result.contains(cause),
            "{cause:?} is not in {:?}",
            call.result
        );
    }
    assert_eq!(
        machine.homing(&["tree", "p", "--json"]).json()["sessions"].as_array().unwrap().len(),
        1
    );
    mock.assert_no_violations();
}
