//! What a model is shown of the orchestration tools, whose schemas are derived.

use homing_testkit::{MockModel, Reply, json};

use super::{RUN, hiring};
use crate::support::Machine;

#[test]
fn the_schemas_stay_plain_enough_for_every_provider() {
    let mock = MockModel::start(|request| match (request.task.as_str(), request.turn()) {
        ("p", 0) => hiring("worker"),
        _ => Reply::text("done"),
    });
    Machine::with_model(&mock, "").homing(RUN).exits(0);
    let text = |about: &str| json!({"type": "string", "description": about});
    let texts =
        |about: &str| json!({"type": "array", "items": {"type": "string"}, "description": about});
    let string = json!({"type": "string"});
    let spawn = json!({
        "task": text("All that the child will know: the goal, the files, what to report"),
        "name": text("A short name for it"),
        "agent": text("Which agent; the default is worker"),
        "model": text("provider/model; the default is your own"),
        "read_only": {"type": "boolean"},
        "write_paths": texts("The only files and folders that it may change"),
        "isolation": {"type": "string", "enum": ["default", "worktree"], "description": "worktree gives it a git branch of its own"},
    });
    let wait = json!({
        "children": texts("Their names; the default is all that you have not heard from"),
        "until": {"type": "string", "enum": ["all", "any", "first_error"]},
        "timeout_seconds": {"type": "number"},
    });
    let send = json!({"to": text("A child's name, or parent"), "text": string});
    let list = json!({"query": text("Words to search the agents that you can start, instead")});
    let read = json!({"child": string, "offset": {"type": "integer", "description": "In bytes"}});
    let expected = [
        ("spawn_agent", spawn, json!(["task"])),
        ("wait_agents", wait, json!([])),
        ("send_message", send, json!(["to", "text"])),
        ("ask_parent", json!({"question": string}), json!(["question"])),
        ("cancel_agent", json!({"child": string}), json!(["child"])),
        ("list_agents", list, json!([])),
        ("read_result", read, json!(["child"])),
    ];
    let request = mock.requests_for("c")[0].json();
    for (at, (name, properties, required)) in expected.into_iter().enumerate() {
        let tool = &request["tools"][at]["function"];
        assert_eq!(tool["name"], name);
        let schema = json!({"type": "object", "properties": properties, "required": required});
        assert_eq!(tool["parameters"], schema);
    }
}
