//! What a Rust program gets beyond the inbox: Homing's own agent, the server, and envelopes for tests.

mod agents;
mod envelopes;
#[cfg(feature = "server")]
mod http;
mod restarts;
mod setup;
mod tools;

use std::sync::{Arc, Mutex};

use homing::agent::{Agent, Agents, Provider, Tool, ToolCall};
use homing::{Homing, MemoryStore, Runner};
use homing_testkit::{MockModel, Reply, json};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
struct Refund {
    /// Such as A-17
    order: String,
    cents: u8,
}

/// The calls that a tool has had.
#[derive(Clone, Default)]
struct Calls(Arc<Mutex<Vec<ToolCall>>>);

impl Calls {
    fn note(&self, call: ToolCall) {
        self.0.lock().unwrap().push(call);
    }

    fn keys(&self) -> Vec<String> {
        self.0.lock().unwrap().iter().map(|call| call.key().to_owned()).collect()
    }

    fn refund_tool(&self) -> Tool {
        let calls = self.clone();
        Tool::new("refund", "Pays money back.", move |refund: Refund, call| {
            calls.note(call);
            async move { Ok(format!("paid {} for {}", refund.cents, refund.order)) }
        })
    }
}

fn refund_call() -> Reply {
    Reply::call("refund", json!({"order": "A-17", "cents": 5}))
}

/// Gives this reply, and then answers with the results of its calls.
fn calling(reply: Reply) -> MockModel {
    MockModel::start(move |request| match request.turn() {
        0 => reply.clone(),
        _ => Reply::text(request.news()),
    })
}

fn support(tool: Tool) -> Agent {
    Agent::new("support", "You help.").with_tool(tool)
}

fn runner(mock: &MockModel, agent: Agent) -> impl Runner + use<> {
    let provider = Provider::new("mock", mock.url());
    Agents::new("mock/test", agent).with_provider(provider).build().unwrap()
}

async fn open(mock: &MockModel, agent: Agent) -> Homing {
    Homing::builder(runner(mock, agent)).open(MemoryStore::new()).await.unwrap()
}

/// The output of a tree whose id is its task.
async fn answer(homing: &Homing, id: &str) -> String {
    let session = homing.start(id, id).await.unwrap();
    let Some(outcome) = session.settled().await.unwrap() else {
        panic!("it paused: {:?}", session.snapshot().await.unwrap().root());
    };
    assert_eq!(outcome.error(), None);
    outcome.output.unwrap()
}
