//! A server that sends more requests than it reads answers.

use serde_json::json;

use super::scripted;

#[tokio::test]
async fn few_answers_are_kept_for_a_server_that_reads_none_and_its_call_still_ends() {
    let world = scripted(json!([{"name": "t"}]));
    let agent = world.agent().await;
    let flood = json!({"pings": 20_000, "result": {"content": [{"type": "text", "text": "fine"}]}});
    assert_eq!(agent.ok("mcp__s__t", flood).await, "fine");
    // This request is written after every answer that was kept.
    let answered: usize = agent.ok("mcp__s__t", json!({"count": true})).await.parse().unwrap();
    assert!((1..10_000).contains(&answered), "{answered}");
    world.tools.shutdown().await;
}

#[tokio::test]
async fn a_server_that_reads_gets_an_answer_to_every_request() {
    let world = scripted(json!([{"name": "t"}]));
    let answered = world.agent().await.ok("mcp__s__t", json!({"pings": 5000, "wait": true})).await;
    assert_eq!(answered, "5000");
    world.tools.shutdown().await;
}
