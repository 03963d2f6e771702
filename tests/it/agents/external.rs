//! Tools that a job declares, under the rules of every other tool.

use std::net::TcpListener;

use homing_testkit::{MockModel, Reply, json};
use serde_json::Value;

use crate::service::Served;
use crate::support::Machine;

fn refund() -> Value {
    let parameters = json!({"type": "object", "properties": {"cents": {"type": "integer"}}});
    json!({"name": "refund", "description": "Refunds", "parameters": parameters})
}

/// Calls `refund` with its task as the arguments, and answers with the result.
fn refunding() -> MockModel {
    MockModel::start(|request| match request.results_of("refund").first() {
        Some(result) => Reply::text(*result),
        None => Reply::call("refund", &request.task),
    })
}

/// Runs a job until it ends or waits for somebody.
fn submit(served: &Served, id: &str, agent: &str, arguments: Value, tool: Value) -> Value {
    let task = arguments.to_string();
    served
        .post("/v1/jobs", json!({"id": id, "agent": agent, "task": task, "external_tools": [tool]}))
}

fn decide(served: &Served, id: &str, verb: &str, body: Value) -> Value {
    served.post(&format!("/v1/sessions/{id}/{verb}"), body);
    served.get(&format!("/v1/jobs/{id}?wait_seconds=30"))
}

#[track_caller]
fn assert_ends_with(served: &Served, mock: &MockModel, id: &str, result: &str) {
    served.finished(id);
    let last = mock.requests().pop().unwrap();
    assert!(last.results_of("refund")[0].starts_with(result), "{last:?}");
}

#[test]
fn a_call_under_an_ask_rule_waits_for_approval_and_then_for_its_result() {
    let mock = refunding();
    let config = "[permissions]\nask = ['refund*']\n[agents.support]\ntools = ['refund']";
    let machine = Machine::with_model(&mock, config);
    let served = Served::with(&machine, &[]);
    let endings = [
        ("paid", "result", json!({"result": "sent"}), "sent"),
        ("broke", "deny", json!({"reason": "no funds"}), "no funds"),
    ];
    for (id, verb, body, result) in endings {
        let job = submit(&served, id, "support", json!({"cents": 5}), refund());
        assert_eq!(job["requests"][0]["kind"], "approval");
        let job = decide(&served, id, "approve", json!({"request": 1}));
        assert_eq!(job["requests"][0]["kind"], "result");
        assert_eq!(job["requests"][0]["arguments"], json!({"cents": 5}));
        decide(&served, id, verb, body);
        assert_ends_with(&served, &mock, id, result);
    }
    submit(&served, "denied", "support", json!({"cents": 5}), refund());
    decide(&served, "denied", "deny", json!({"reason": "too much"}));
    assert_ends_with(&served, &mock, "denied", "The user denied this call. too much");
    assert!(mock.requests().iter().all(|request| request.tools == ["refund"]));
    mock.assert_no_violations();
}

#[test]
fn arguments_that_break_the_schema_go_back_to_the_model() {
    let mock = refunding();
    let machine = Machine::with_model(&mock, "");
    let served = Served::with(&machine, &[]);
    submit(&served, "bad", "supervisor", json!({"cents": "lots"}), refund());
    assert_ends_with(&served, &mock, "bad", "invalid arguments: at /cents: ");
    // A schema that refers to itself without end is still checked in good time.
    let mut endless = refund();
    endless["parameters"]["allOf"] = json!([{"$ref": "#"}]);
    let job = submit(&served, "good", "supervisor", json!({"cents": 5}), endless);
    assert_eq!(job["requests"][0]["kind"], "result");
}

#[test]
fn a_bad_schema_is_refused_at_submission_and_nothing_is_fetched() {
    let mock = refunding();
    let machine = Machine::with_model(&mock, "");
    let served = Served::with(&machine, &[]);
    let elsewhere = TcpListener::bind("127.0.0.1:0").unwrap();
    elsewhere.set_nonblocking(true).unwrap();
    machine.write("work/cents.json", r#"{"type": "integer"}"#);
    for cents in [
        json!({"type": "whole number"}),
        json!({"$ref": format!("http://{}/cents.json", elsewhere.local_addr().unwrap())}),
        json!({"$ref": format!("file://{}", machine.path("work/cents.json").display())}),
    ] {
        let mut tool = refund();
        tool["parameters"]["properties"]["cents"] = cents;
        let job = json!({"task": "{}", "external_tools": [tool]});
        let (status, body) = served.open("POST", "/v1/jobs", &job.to_string());
        let body = std::io::read_to_string(body).unwrap();
        assert!(status == 400 && body.contains("valid JSON Schema"), "{status} {body}");
    }
    assert!(elsewhere.accept().is_err() && mock.requests().is_empty());
}

#[test]
fn a_tool_with_side_effects_needs_approval_and_a_read_only_agent_lacks_it() {
    let mock = refunding();
    let config = "[agents.support]\ntools = ['refund']\n[agents.reader]\nread_only = true";
    let machine = Machine::with_model(&mock, config);
    let served = Served::with(&machine, &[]);
    let job = submit(&served, "undeclared", "reader", json!({}), refund());
    assert_eq!(job["requests"][0]["kind"], "result");

    let mut tool = refund();
    tool["side_effects"] = json!(true);
    submit(&served, "lacking", "reader", json!({}), tool.clone());
    assert_ends_with(&served, &mock, "lacking", "You have no tool named \"refund\"");
    let job = submit(&served, "asking", "support", json!({}), tool);
    assert_eq!(job["requests"][0]["kind"], "approval");

    // A wider grant answers the approval, and never the request for the result.
    machine.homing(&["resume", "asking", "--allow", "shell"]).exits(3);
    let job = served.get("/v1/jobs/asking?wait_seconds=30");
    assert_eq!(job["requests"][0]["kind"], "result");
}

#[test]
fn the_caller_gets_arguments_of_the_types_that_it_declared() {
    let mock = refunding();
    let machine = Machine::with_model(&mock, "");
    let served = Served::with(&machine, &[]);
    let job = submit(&served, "text", "supervisor", json!({"cents": "5"}), refund());
    assert_eq!(job["requests"][0]["arguments"], json!({"cents": 5}));
}
