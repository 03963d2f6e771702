//! Arguments that come as strings, or with every optional field filled in.

use homing_testkit::{Api, MockModel, Reply, json};
use serde_json::Value;

use super::RUN;
use crate::support::Machine;

/// A tool that gives back its arguments, with the forms of schema that generators write.
const MIRROR: &str = r##"
[tools.mirror]
description = "Mirrors"
command = ["cat"]
stdin = "{all}"
read_only = true
[tools.mirror.parameters]
properties.all."$ref" = "#/$defs/all"
[tools.mirror.parameters."$defs".all]
type = "object"
[tools.mirror.parameters."$defs".all.properties]
count = { type = "integer", minimum = 1 }
ratio = { type = "number" }
flag = { anyOf = [{ type = "boolean" }, { type = "null" }] }
level = { enum = [1, 2] }
text = { type = "string" }
day = { type = "string", format = "date" }
either = { type = ["integer", "string"] }
free = {}
ids = { type = "array", items = { type = "integer" } }
some = { type = "array", minItems = 1 }
inner = { allOf = [{ "$ref" = "#/$defs/all" }] }
"##;

/// Makes the calls, and then answers.
fn calling(calls: Reply) -> MockModel {
    MockModel::start(move |request| match (request.task.as_str(), request.turn()) {
        ("p", 0) => calls.clone(),
        _ => Reply::text("done"),
    })
}

/// The results of the root's first turn.
fn results(mock: &MockModel) -> Vec<String> {
    mock.requests_for("p")[1].calls().map(|call| call.result.clone()).collect()
}

#[test]
fn strings_are_read_as_the_types_that_built_in_tools_take() {
    for api in Api::ALL {
        let twice = json!(json!({"path": "lines", "limit": 1.0}).to_string());
        let mock = calling(
            Reply::call("read_file", json!({"path": "lines", "offset": "2"}))
                .and_call("read_file", twice)
                .and_call("read_file", json!({"path": "lines", "offset": "second"}))
                .and_call("spawn_agent", json!({"task": "c", "name": "c", "read_only": "True"}))
                .and_call("wait_agents", json!({"children": "[\"c\"]", "timeout_seconds": "600"})),
        );
        let machine = Machine::with_api(&mock, api, "");
        machine.write("work/lines", "one\ntwo\n");
        machine.homing(&["run", "p", "--allow", "write"]).exits(0);
        let results = results(&mock);
        assert!(results[0].contains("two") && !results[0].contains("one"), "{results:?}");
        assert!(results[1].contains("one") && !results[1].contains("two"), "{results:?}");
        assert!(results[2].contains("invalid arguments: `offset`"), "{results:?}");
        assert!(results[4].contains("waiting_for"), "{results:?}");
        assert!(!mock.requests_for("c")[0].offers("write_file"));
        mock.assert_well_formed();
    }
}

#[test]
fn a_value_changes_only_where_its_schema_refuses_it_and_it_has_one_reading() {
    let same = |value: Value| (value.clone(), value);
    let cases = [
        (
            json!({"count": " 3", "ratio": "0.5", "flag": "false", "level": "2"}),
            json!({"count": 3, "ratio": 0.5, "flag": false, "level": 2}),
        ),
        (
            json!({"ids": "[1, \"2\"]", "inner": "{\"inner\": {\"count\": \"4\"}}"}),
            json!({"ids": [1, 2], "inner": {"inner": {"count": 4}}}),
        ),
        (
            json!({"count": 0, "ratio": "", "level": "None", "text": null, "day": "", "some": []}),
            json!({}),
        ),
        same(json!({"text": "12", "either": "007", "free": "true"})),
        same(json!({"text": "null", "either": "5", "free": null})),
        same(json!({"text": "", "ratio": 0, "flag": null, "ids": [], "inner": {}})),
    ];
    let mut calls = Reply::call("mirror", json!({"all": {"count": "99999999999999999999"}}));
    for (sent, _) in &cases {
        calls = calls.and_call("mirror", json!({"all": sent}));
    }
    let mock = calling(calls);
    Machine::with_model(&mock, MIRROR).homing(RUN).exits(0);
    let results = results(&mock);
    assert!(results[0].contains("invalid arguments: /all/count"), "{results:?}");
    for (result, (sent, read)) in results[1..].iter().zip(cases) {
        assert_eq!(serde_json::from_str::<Value>(result).ok(), Some(read), "{sent}: {result}");
    }
}

#[test]
fn the_rules_and_the_approver_see_the_arguments_as_they_will_run() {
    let spawn = json!({"task": "x", "agent": "runs", "read_only": "false", "name": null});
    let mock = calling(Reply::call("spawn_agent", json!(spawn.to_string())));
    let machine = Machine::with_model(&mock, "[agents.runs]\ncommand = ['touch', 'ran']");
    machine.homing(RUN).exits(3);
    let expected = json!({"task": "x", "agent": "runs", "read_only": false});
    assert_eq!(machine.session("p")["requests"][0]["arguments"], expected);
    assert!(!machine.path("work/ran").exists());
}

#[test]
fn a_report_is_read_by_its_schema_whether_it_is_a_call_or_text() {
    let sent =
        json!({"outcome": "done", "summary": "5", "evidence": "[\"a:1\"]", "blockers": null});
    for reply in [Reply::call("submit_report", &sent), Reply::text(sent.to_string())] {
        let mock = MockModel::replying([reply]);
        let machine = Machine::with_model(&mock, "[agents.audit]\nreport = true");
        let ran = machine.homing(&["run", "p", "--agent", "audit"]).exits(0);
        assert_eq!(ran.json(), json!({"outcome": "done", "summary": "5", "evidence": ["a:1"]}));
        assert_eq!(mock.requests().len(), 1);
    }
}

/// A call with every field of the tool's schema: as `given`, or else blank, or an enum's first.
fn filled(request: &homing_testkit::Request, tool: &str, given: Value) -> Value {
    let body = request.json();
    let tools = body["tools"].as_array().unwrap();
    let spec = tools.iter().find(|it| it["function"]["name"] == tool).unwrap();
    let mut arguments = given;
    for (name, field) in spec["function"]["parameters"]["properties"].as_object().unwrap() {
        let blank = match field["type"].as_str().unwrap() {
            _ if field["enum"].is_array() => field["enum"][0].clone(),
            "string" => json!(""),
            "boolean" => json!(false),
            "array" => json!([]),
            _ => json!(0),
        };
        arguments.as_object_mut().unwrap().entry(name).or_insert(blank);
    }
    arguments
}

#[test]
fn a_model_that_fills_in_every_field_gets_the_defaults() {
    let mock = MockModel::start(|request| {
        let calls = match (request.task.as_str(), request.turn()) {
            ("p", 0) => vec![("spawn_agent", json!({"task": "c"})), ("wait_agents", json!({}))],
            ("c", 0) => vec![
                ("shell", json!({"command": "echo made > file"})),
                ("write_file", json!({"path": "empty"})),
                ("edit_file", json!({"path": "file", "old": "ma"})),
                ("read_file", json!({"path": "file"})),
                ("grep", json!({"pattern": "de"})),
                ("glob", json!({"pattern": "*"})),
                ("list_agents", json!({})),
            ],
            _ => return Reply::text("done"),
        };
        let mut reply = Reply::default();
        for (tool, given) in calls {
            reply = reply.and_call(tool, filled(request, tool, given));
        }
        reply
    });
    let machine = Machine::with_model(&mock, "");
    machine.homing(&["run", "p", "--allow", "shell", "--allow", "write"]).exits(0);
    for request in mock.requests() {
        assert!(request.calls().all(|call| !call.is_error), "{request:?}");
    }
    assert_eq!([machine.text("work/file"), machine.text("work/empty")], ["de\n", ""]);
    // The wait lasted until the child had ended.
    assert_eq!(mock.requests_for("p")[1].heard("status=\"completed\""), 1);
}

#[test]
fn an_empty_list_of_write_paths_alone_still_forbids_writing() {
    let mock = MockModel::start(|request| match (request.task.as_str(), request.turn()) {
        ("p", 0) => Reply::call("spawn_agent", json!({"task": "c", "write_paths": []}))
            .and_call("wait_agents", json!({})),
        ("c", 0) => Reply::call("write_file", json!({"path": "file", "content": "x"})),
        _ => Reply::text("done"),
    });
    let machine = Machine::with_model(&mock, "");
    machine.homing(&["run", "p", "--allow", "write"]).exits(0);
    assert!(mock.requests_for("c")[1].last_calls()[0].is_error);
    assert!(!machine.path("work/file").exists());
}
