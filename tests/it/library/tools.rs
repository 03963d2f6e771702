//! Functions as tools.

use std::collections::BTreeSet;
use std::sync::Arc;

use homing::agent::{Tool, ToolCall, ToolError};
use homing::{Decision, Status};
use homing_testkit::{MockModel, Reply, json};
use serde::Serialize;
use tokio::sync::{Barrier, mpsc, oneshot};

use super::{Calls, answer, calling, open, refund_call, support};

#[tokio::test]
async fn a_function_runs_without_asking_and_the_model_sees_its_schema_and_nothing_else() {
    let mock = calling(refund_call());
    let homing = open(&mock, support(Calls::default().refund_tool())).await;
    assert_eq!(answer(&homing, "t").await, "paid 5 for A-17");

    let request = &mock.requests()[0];
    assert_eq!(request.tools, ["refund"]);
    assert!(request.system.starts_with("You help."));
    assert!(!request.system.contains("workspace"), "{}", request.system);
    let schema = json!({
        "type": "object",
        "properties": {
            "order": {"type": "string", "description": "Such as A-17"},
            "cents": {"type": "integer", "minimum": 0, "maximum": 255},
        },
        "required": ["order", "cents"],
    });
    assert_eq!(request.json()["tools"][0]["function"]["parameters"], schema);
    mock.assert_no_violations();
}

#[tokio::test]
async fn arguments_that_do_not_fit_go_back_to_the_model_before_anyone_is_asked() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Visit {
        /// Its schema says only that it is a string.
        host: std::net::Ipv4Addr,
        times: (u8, u8),
    }
    let mock = calling(
        Reply::call("visit", json!({"host": "10.0.0.1", "times": [1, -1]}))
            .and_call("visit", json!({"times": [1, 1]}))
            .and_call("visit", json!({"host": "nowhere", "times": [1, 1]})),
    );
    let visit =
        Tool::new("visit", "Visits.", |it: Visit, _| async move { Ok((it.host, it.times)) });
    answer(&open(&mock, support(visit.with_approval())).await, "t").await;

    let last = mock.requests().pop().unwrap();
    let results = last.results_of("visit");
    for (result, field) in results.iter().zip(["times", "host", "host"]) {
        assert!(result.contains("invalid arguments") && result.contains(field), "{result}");
    }
    assert_eq!(results.len(), 3);
}

#[tokio::test]
async fn a_number_that_comes_as_text_is_read_as_for_any_tool() {
    let mock = calling(Reply::call("refund", json!({"order": "7", "cents": "5"})));
    let homing = open(&mock, support(Calls::default().refund_tool())).await;
    assert_eq!(answer(&homing, "t").await, "paid 5 for 7");
}

#[tokio::test]
async fn values_errors_and_panics_all_reach_the_model() {
    #[derive(Serialize)]
    struct Order {
        status: &'static str,
        cents: u32,
    }
    async fn failing((): (), _: ToolCall) -> Result<u32, ToolError> {
        Ok("seven".parse()?)
    }
    async fn panicking((): (), _: ToolCall) -> Result<u32, ToolError> {
        panic!("the ledger is gone")
    }
    let order = |(), _| async { Ok(Order { status: "lost", cents: 5 }) };
    let long = |(), _| async { Ok(format!("first{}last", "é".repeat(5 << 20))) };
    let agent = support(Tool::new("order", "", order))
        .with_tool(Tool::new("failing", "", failing))
        .with_tool(Tool::new("panicking", "", panicking).read_only())
        .with_tool(Tool::new("long", "", long));
    let mock = MockModel::replying([
        Reply::call("order", "{}")
            .and_call("failing", "{}")
            .and_call("panicking", "{}")
            .and_call("long", "{}"),
        Reply::text("done"),
    ]);
    assert_eq!(answer(&open(&mock, agent).await, "t").await, "done");

    let last = mock.requests().pop().unwrap();
    assert_eq!(last.results_of("order"), [r#"{"status":"lost","cents":5}"#]);
    assert!(last.results_of("failing")[0].contains("invalid digit"));
    assert!(last.results_of("panicking")[0].contains("the ledger is gone"));
    let long = last.results_of("long")[0];
    assert!(long.starts_with("first") && long.ends_with("last") && long.len() < 257 << 10);
    mock.assert_no_violations();
}

#[tokio::test]
async fn a_call_that_needs_approval_runs_only_once_it_has_it() {
    let mock = calling(refund_call());
    let calls = Calls::default();
    let homing = open(&mock, support(calls.refund_tool().with_approval())).await;
    for (id, decision, says) in [
        ("denied", Decision::Deny("Too much.".into()), "Too much."),
        ("approved", Decision::Approve, "paid 5 for A-17"),
    ] {
        let session = homing.start(id, id).await.unwrap();
        assert_eq!(session.settled().await.unwrap(), None);
        let request = session.snapshot().await.unwrap().root().requests.remove(0);
        assert_eq!(request.tool, "refund");
        assert_eq!(request.arguments, json!({"order": "A-17", "cents": 5}));
        assert_eq!(calls.keys().len(), 0);

        session.decide(Some(request.id), decision).await.unwrap();
        assert!(answer(&homing, id).await.contains(says));
    }
    assert_eq!(calls.keys().len(), 1);
}

#[tokio::test]
async fn a_grant_can_restrict_a_function_and_cannot_lift_its_approval() {
    let mock = calling(refund_call());
    let calls = Calls::default();
    for (needs_approval, grant, pauses) in [
        (false, json!({"ask": ["refund"]}), true),
        (false, json!({"deny": ["ref*"]}), false),
        (true, json!({"allow": ["refund", "shell"]}), true),
    ] {
        let tool = calls.refund_tool();
        let tool = if needs_approval { tool.with_approval() } else { tool };
        let homing = open(&mock, support(tool)).await;
        let task = homing::Task::new("t").with_label("grant", grant.clone());
        let outcome = homing.start("t", task).await.unwrap().settled().await.unwrap();
        assert_eq!(outcome.is_none(), pauses, "{grant}");
    }
    assert_eq!(calls.keys().len(), 0);
}

#[tokio::test]
async fn keys_differ_between_calls_turns_and_trees_of_one_name_whatever_ids_the_model_uses() {
    let arguments = json!({"order": "A-17", "cents": 5});
    let mock = MockModel::start(move |request| match request.turn() {
        0 | 1 => Reply::text("")
            .and_call_with_id("one", "refund", &arguments)
            .and_call_with_id("two", "refund", &arguments),
        _ => Reply::text("done"),
    });
    let calls = Calls::default();
    for _ in 0..2 {
        answer(&open(&mock, support(calls.refund_tool())).await, "t").await;
    }
    let keys: BTreeSet<String> = calls.keys().into_iter().collect();
    assert_eq!(keys.len(), 8);
    let is_plain = |key: &String| key.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-');
    assert!(keys.iter().all(|key| key.len() <= 80 && is_plain(key)), "{keys:?}");
}

#[tokio::test]
async fn read_only_calls_overlap() {
    let both = Arc::new(Barrier::new(2));
    let meet = Tool::new("meet", "", move |(), _| {
        let both = both.clone();
        async move { Ok(both.wait().await.is_leader()) }
    });
    let mock = calling(Reply::call("meet", "{}").and_call("meet", "{}"));
    let said = answer(&open(&mock, support(meet.read_only())).await, "t").await;
    assert!(said.contains("true") && said.contains("false"), "{said}");
}

#[tokio::test]
async fn a_cancel_drops_the_function() {
    let (begun, mut beginnings) = mpsc::unbounded_channel();
    let hang = Tool::new("hang", "", move |(), _| {
        let (mut held, watcher) = oneshot::channel::<()>();
        begun.send(watcher).unwrap();
        async move {
            held.closed().await;
            Ok("the test let go")
        }
    });
    let mock = calling(Reply::call("hang", "{}"));
    let homing = open(&mock, support(hang)).await;
    let session = homing.start("t", "t").await.unwrap();
    let watcher = beginnings.recv().await.unwrap();

    session.cancel().await.unwrap();
    watcher.await.unwrap_err();
    assert_eq!(session.outcome().await.unwrap().status, Status::Cancelled);
}

#[cfg(feature = "postgres")]
#[test]
fn a_function_pins_its_tree_only_if_it_says_so() {
    let Some(cluster) = homing_testdb::Cluster::shared() else { return };
    let address = cluster.database();
    let mock = calling(refund_call());
    let tool = Calls::default().refund_tool();
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        for (id, tool, host) in
            [("free", tool.clone(), None), ("pinned", tool.pins_to_host(), Some("here"))]
        {
            let options = homing::PostgresOptions::default().host("here");
            let store = options.connect(&address).await.unwrap();
            let builder = homing::Homing::builder(super::runner(&mock, support(tool)));
            let homing = builder.open(store).await.unwrap();
            answer(&homing, id).await;
            let mut tree = homing.observer().snapshot(id).await.unwrap();
            assert_eq!(tree.host().await.unwrap().as_deref(), host);
            homing.shutdown().await;
        }
    });
}
