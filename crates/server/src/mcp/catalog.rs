//! The tools as a model reads of them. The schemas are plain, since clients differ in what they take.

use rmcp::model::{Tool, ToolAnnotations};
use serde_json::{Map, Value, json};

fn tool(name: &'static str, description: &'static str, required: &[&str], fields: Value) -> Tool {
    let schema = [
        ("type", json!("object")),
        ("properties", fields),
        ("required", json!(required)),
        ("additionalProperties", json!(false)),
    ];
    Tool::new(name, description, Map::from_iter(schema.map(|(key, value)| (key.to_owned(), value))))
}

fn field(kind: &str, description: &str) -> Value {
    json!({"type": kind, "description": description})
}

pub(super) fn tools() -> Vec<Tool> {
    let id = || field("string", "The run's id");
    let acts = [
        tool(
            "run_agent",
            "Start an agent on a task. It answers with the output if the run ends soon, and otherwise with the id of a run that goes on, even after you exit. The agent sees nothing of this conversation, so put all that it needs in the task.",
            &["task"],
            json!({
                "task": field("string", "What to do, and what to report"),
                "agent": field("string", "One from list_agents; the default is supervisor, which can start children of its own"),
                "id": field("string", "A name for the run, of a-z, 0-9, _ and -. The same id and task again give the same run"),
                "background": field("boolean", "Return at once; get the outcome later with collect or check_run"),
                "max_cost_usd": field("number", "Pause the run once it has spent this many dollars. Only the user can raise it later"),
                "max_tokens": field("integer", "Pause the run once it and its children have spent this many tokens, input included. Only the user can raise it later"),
                "timeout_seconds": field("integer", "End the run if it takes longer than this"),
            }),
        ),
        tool(
            "send_message",
            "Send a message to a run. A running agent reads it before its next step; a finished one starts again with its memory intact.",
            &["id", "text"],
            json!({
                "id": id(),
                "text": field("string", "The message"),
                "key": field("string", "Makes the call safe to repeat: a key is delivered once"),
            }),
        ),
        tool("cancel_run", "Stop a run and all its children.", &["id"], json!({"id": id()})),
    ];
    let reads = [
        tool(
            "check_run",
            "Get a run's status, and its output if it has ended.",
            &["id"],
            json!({
                "id": id(),
                "wait_seconds": field("number", "Wait up to this long for it to end; the server may answer sooner"),
                "offset": field("integer", "Where to read on in a long output: the last next_offset"),
                "assignment": field("integer", "Read the outcome of this earlier assignment instead"),
            }),
        ),
        tool(
            "collect",
            "Get the outcomes of this workspace's runs, oldest first, including those that earlier conversations started. Pass the cursor from the last call to get each outcome exactly once. It also counts the unfinished runs, and names those that need the user.",
            &[],
            json!({
                "cursor": field("string", "From the last call. Without it, start from the first outcome"),
                "since_hours": field("number", "With no cursor, skip outcomes older than this"),
            }),
        ),
        tool(
            "list_runs",
            "List this workspace's runs and their statuses, the most recently changed first.",
            &[],
            json!({"cursor": field("string", "The last page's next")}),
        ),
        tool("list_agents", "List the agents that run_agent can start.", &[], json!({})),
    ];
    let reads = reads.map(|tool| tool.annotate(ToolAnnotations::new().read_only(true)));
    acts.into_iter().chain(reads).collect()
}
