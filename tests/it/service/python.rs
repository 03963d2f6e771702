//! Other people's clients against the real binary. `.ci/run` installs them.

use std::path::Path;
use std::process::Command;

use homing_testkit::{Gate, MockModel, Reply, json};
use serde_json::Value;

use super::Served;
use super::mcp::held;
use crate::support::{Machine, Started, eventually};

fn script(path: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn mcp_client(machine: &Machine, mode: &str, calls: Value) -> Option<Command> {
    let mut command = machine.python()?;
    command.arg(script("tests/python/mcp_client.py")).args([mode, &calls.to_string()]);
    Some(command)
}

#[test]
fn the_official_mcp_client_starts_a_child_exits_and_collects_it_from_a_new_connection() {
    let gate = Gate::new();
    let mock = held(&gate);
    let machine = Machine::with_model(&mock, "");
    let over_stdio = |mode, calls| {
        let mut client = mcp_client(&machine, mode, calls)?;
        Some(
            Started::new(client.args([env!("CARGO_BIN_EXE_homing"), "mcp"])).wait().exits(0).json(),
        )
    };
    let start = json!([["run_agent", {"task": "count", "background": true}]]);
    let Some(first) = over_stdio("legacy", start) else { return };
    assert_eq!(first["tools"].as_array().unwrap().len(), 7);
    let id = first["results"][0]["structuredContent"]["id"].as_str().unwrap();
    gate.open();
    machine.wait_until(id, "completed");
    let second = over_stdio("auto", json!([["collect", {}]])).unwrap();
    let outcome =
        json!({"id": id, "assignment": 1, "status": "completed", "output": "heard count"});
    assert_eq!(second["results"][0]["structuredContent"]["outcomes"], json!([outcome]));
}

#[test]
fn the_official_mcp_client_sees_progress_and_the_answer_over_http() {
    for mode in ["legacy", "auto"] {
        let gate = Gate::new();
        let mock = held(&gate);
        let machine = Machine::with_model(&mock, "");
        let calls = json!([["run_agent", {"task": "count"}]]);
        let Some(mut client) = mcp_client(&machine, mode, calls) else { return };
        let served = Served::start(&machine);
        client.arg(format!("{}/mcp", served.url)).env("HOMING_TOKEN", &served.token);
        let mut client = Started::new(&mut client);
        eventually("progress shows", || {
            assert!(client.is_running());
            client.stderr().contains("progress: running").then_some(())
        });
        gate.open();
        let answer = client.wait().exits(0).json();
        assert_eq!(answer["results"][0]["structuredContent"]["output"], "heard count");
        let bare = super::client().post(format!("{}/mcp", served.url));
        assert_eq!(super::runtime().block_on(async { bare.send().await }).unwrap().status(), 401);
    }
}

#[test]
fn the_python_example_answers_an_external_tool_and_an_approval() {
    let mock =
        MockModel::start(|request| match (request.turn(), request.results_of("order_status")) {
            (0, _) => Reply::call("order_status", json!({"order": "A-17"})),
            (1, status) => {
                Reply::call("write_file", json!({"path": "order.txt", "content": status[0]}))
            }
            _ => Reply::text("written"),
        });
    let machine = Machine::with_model(&mock, "");
    let Some(mut example) = machine.python() else { return };
    let served = Served::start(&machine);
    let typed = std::fs::File::open(machine.write("typed", "y\n").path("typed")).unwrap();
    example.arg(script("examples/external_tool.py")).stdin(typed);
    example.env("HOMING_URL", &served.url).env("HOMING_TOKEN", &served.token);
    Started::new(&mut example).wait().exits(0).says("Allow write_file").says("completed: written");
    assert_eq!(machine.text("work/order.txt"), "shipped on Monday");
    mock.assert_no_violations();
}

/// `HOMING_TEST_EXAMPLES` sets how many cases each route gets.
#[test]
fn schemathesis_finds_no_server_error_and_no_answer_outside_the_document() {
    let mock = MockModel::start(|_| Reply::text("done"));
    let machine = Machine::with_model(&mock, "");
    let Some(mut schemathesis) = machine.python() else { return };
    let served = Served::start(&machine);
    // Random ids would only ever reach the 404s. Answers that wait or never end are left out.
    served.post("/v1/jobs", json!({"id": "known", "task": "hello"}));
    let config = "[dictionaries.ids]\nvalues = [\"known\"]\n\
        [parameters]\n\"path.id\" = { dictionary = \"ids\", probability = 0.8 }\n\
        [[operations]]\ninclude-operation-id = \"stream_events\"\nparameters = { stay = false }\n\
        [[operations]]\ninclude-operation-id = \"stream_feed\"\nenabled = false\n\
        [[operations]]\ninclude-operation-id = [\"collect_outcomes\", \"list_approvals\"]\n\
        parameters = { wait_seconds = 0 }\n";
    machine.write("work/schemathesis.toml", config);
    let checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance,ignored_auth";
    let examples = std::env::var("HOMING_TEST_EXAMPLES").unwrap_or_else(|_| "10".to_owned());
    schemathesis.args([
        "-m",
        "schemathesis.cli",
        "run",
        &format!("{}/v1/openapi.json", served.url),
    ]);
    schemathesis.args(["--header", &format!("Authorization: Bearer {}", served.token)]);
    schemathesis.args(["--checks", checks, "--max-examples", &examples, "--seed", "1"]);
    schemathesis.args(["--phases", "examples,coverage,fuzzing", "--suppress-health-check", "all"]);
    let output = schemathesis.args(["--request-timeout", "120"]).output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{report}{}", String::from_utf8_lossy(&output.stderr));
    println!("{report}");
    assert!(!served.process.stderr().contains("panicked"));
}
