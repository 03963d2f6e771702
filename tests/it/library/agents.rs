//! Several agents in one program.

use homing::agent::{Agent, Agents, Api, Provider, Tool};
use homing::{Homing, MemoryStore, Task};
use homing_testkit::{MockModel, Reply, json};

use super::{Calls, answer, calling, open, refund_call, support};

fn spawn(arguments: serde_json::Value) -> Reply {
    Reply::call("spawn_agent", arguments)
}

#[tokio::test]
async fn a_parent_starts_its_children_and_each_has_its_own_tools_model_and_keys() {
    let mock = MockModel::start(|request| match (request.task.as_str(), request.turn()) {
        ("t", 0) => spawn(json!({"agent": "support", "task": "one", "name": "one"}))
            .and_call("spawn_agent", json!({"agent": "support", "task": "two", "name": "two"}))
            .and_call("wait_agents", json!({})),
        ("t", _) => Reply::text(request.heard("paid 5").to_string()),
        (_, 0) => refund_call(),
        _ => Reply::text(request.news()),
    });
    let calls = Calls::default();
    let child = support(calls.refund_tool()).with_description("Refunds").with_model("mock/small");
    let homing = open(&mock, Agent::new("lead", "You lead.").with_child(child)).await;
    assert_eq!(answer(&homing, "t").await, "2");

    let lead = &mock.requests_for("t")[0];
    assert!(lead.offers("spawn_agent") && !lead.offers("refund"));
    assert!(lead.system.ends_with("you can start:\n- support: Refunds\n"), "{}", lead.system);
    assert!(!lead.body().contains("worktree") && !lead.body().contains("write_paths"));
    assert_eq!(lead.model, "test");
    let child = &mock.requests_for("one")[0];
    assert_eq!(child.tools, ["ask_parent", "refund"]);
    assert_eq!(child.model, "small");

    let mut callers: Vec<_> =
        calls.0.lock().unwrap().iter().map(|call| call.session().to_string()).collect();
    callers.sort();
    assert_eq!(callers, ["t.one", "t.two"]);
    assert_ne!(calls.keys()[0], calls.keys()[1]);
    mock.assert_no_violations();
}

#[tokio::test]
async fn a_parent_cannot_start_another_agent_or_choose_a_model() {
    let mock = calling(
        spawn(json!({"agent": "lead", "task": "x"}))
            .and_call("spawn_agent", json!({"task": "x"}))
            .and_call("spawn_agent", json!({"agent": "helper", "task": "x", "model": "mock/big"})),
    );
    let homing = open(&mock, Agent::new("lead", "").with_child(Agent::new("helper", ""))).await;
    answer(&homing, "t").await;

    let last = mock.requests().pop().unwrap();
    let results = last.results_of("spawn_agent");
    assert!(results[0].contains("limited to: helper"), "{results:?}");
    assert!(results[1].contains("no agent"), "{results:?}");
    assert!(results[2].contains("`model` cannot be set"), "{results:?}");
    assert_eq!(homing.observer().snapshot("t").await.unwrap().sessions().count(), 1);
}

#[tokio::test]
async fn a_read_only_child_lacks_the_functions_with_side_effects() {
    let mock = MockModel::start(|request| match (request.task.as_str(), request.turn()) {
        ("t", 0) => spawn(json!({"agent": "support", "task": "look", "read_only": true}))
            .and_call("wait_agents", json!({})),
        _ => Reply::text("done"),
    });
    // A function may have the name of a workspace's tool.
    let grep = Tool::new("grep", "", |(), _| async { Ok("nothing") }).read_only();
    let child = support(Calls::default().refund_tool()).with_tool(grep);
    answer(&open(&mock, Agent::new("lead", "").with_child(child)).await, "t").await;
    assert_eq!(mock.requests_for("look")[0].tools, ["ask_parent", "grep"]);
}

#[tokio::test]
async fn a_task_names_its_agent_and_a_report_has_its_type() {
    #[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
    struct Findings {
        risks: Vec<String>,
    }
    let mock = MockModel::replying([
        Reply::call("submit_report", json!({"risks": 3})),
        Reply::call("submit_report", json!({"risks": ["late"]})),
    ]);
    let agents = Agents::new("mock/test", Agent::new("support", ""))
        .with_agent(Agent::new("auditor", "You audit.").with_report::<Findings>())
        .with_provider(Provider::new("mock", mock.url()));
    let homing = Homing::builder(agents.build().unwrap()).open(MemoryStore::new()).await.unwrap();

    let unknown = homing.submit(Task::new("t").with_agent("worker")).await.unwrap_err();
    assert!(unknown.to_string().contains("auditor, support"), "{unknown}");

    let session = homing.submit(Task::new("t").with_agent("auditor")).await.unwrap();
    let output = session.outcome().await.unwrap().output.unwrap();
    let findings: Findings = serde_json::from_str(&output).unwrap();
    assert_eq!(findings, Findings { risks: vec!["late".to_owned()] });
}

#[tokio::test]
async fn an_agents_own_limits_end_it() {
    let mock = MockModel::start(|request| match request.task.as_str() {
        "turns" => refund_call(),
        _ => Reply::silence(),
    });
    let agent = support(Calls::default().refund_tool());
    for (id, agent, category) in [
        ("turns", agent.clone().with_max_turns(2), "max_turns"),
        ("time", agent.with_timeout(std::time::Duration::from_millis(50)), "timed_out"),
    ] {
        let session = open(&mock, agent).await.start(id, id).await.unwrap();
        assert_eq!(session.outcome().await.unwrap().causes[0].category, category);
    }
}

#[tokio::test]
async fn a_key_from_code_is_sent_in_each_api_and_never_shown() {
    const KEY: &str = "a-key-that-only-the-program-has";
    let leak = Tool::new("leak", "", |(), _| async { Ok(KEY) });
    for (api, spoken) in [
        (Api::OpenAiChat, homing_testkit::Api::Chat),
        (Api::OpenAiResponses, homing_testkit::Api::Responses),
        (Api::Anthropic, homing_testkit::Api::Anthropic),
    ] {
        let mock = calling(Reply::call("leak", "{}")).with_key(KEY);
        let open = async |key: &str| {
            let provider = Provider::new("mock", mock.url()).with_api(api).with_key(key);
            let agents = Agents::new("mock/test", support(leak.clone())).with_provider(provider);
            assert!(!format!("{agents:?}").contains(key));
            Homing::builder(agents.build().unwrap()).open(MemoryStore::new()).await.unwrap()
        };
        assert_eq!(answer(&open(KEY).await, "t").await, "[API key hidden]");
        assert_eq!(mock.requests()[0].api, spoken);
        mock.assert_no_violations();

        let session = open("a-key-that-has-been-revoked").await.start("t", "t").await.unwrap();
        assert_eq!(session.settled().await.unwrap(), None);
        let reason = session.snapshot().await.unwrap().root().reason.unwrap();
        assert!(reason.contains("`with_key`") && !reason.contains("been-revoked"), "{reason}");
    }
}
