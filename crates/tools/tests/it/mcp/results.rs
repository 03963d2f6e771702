//! What a model is shown of a result.

use serde_json::{Value, json};

use super::{SDK_SERVER, python, scripted, world};
use crate::support::has;

#[tokio::test]
async fn structured_content_that_the_sdk_repeats_as_text_is_shown_once() {
    let Some(python) = python() else { return };
    let world = world(json!({"s": {"command": python, "args": [SDK_SERVER]}}));
    let agent = world.agent().await;
    assert_eq!(agent.ok("mcp__s__note", json!({"text": "a"})).await, "noted");
    assert_eq!(agent.ok("mcp__s__words", json!({})).await, "one\ntwo");
    let renamed = agent.ok("mcp__s__rename", json!({"folder": {"name": "a"}, "name": "b"})).await;
    let renamed: Value = serde_json::from_str(&renamed).unwrap();
    assert_eq!(renamed, json!({"name": "b", "folders": []}));
    assert_eq!(agent.ok("mcp__s__beep", json!({})).await, "[audio (audio/wav), not shown]");
    world.tools.shutdown().await;
}

#[tokio::test]
async fn structured_content_follows_a_summary_and_what_is_dropped_is_named() {
    let world = scripted(json!([{"name": "give"}]));
    let agent = world.agent().await;
    let give = async |result: Value| agent.call(1, "mcp__s__give", json!({"result": result})).await;
    let text = |text: &str| json!([{"type": "text", "text": text}]);
    let rows = json!({"rows": ["a", "b"]});

    let summary = give(json!({"content": text("2 rows"), "structuredContent": rows})).await;
    assert_eq!(summary.unwrap(), format!("2 rows\n{rows}"));
    let bare = give(json!({"content": [], "structuredContent": rows})).await;
    assert_eq!(bare.unwrap(), rows.to_string());
    let failed = json!({"content": text("no"), "structuredContent": rows, "isError": true});
    assert_eq!(give(failed).await.unwrap_err(), format!("no\n{rows}"));

    let long = text(&"x".repeat(100_000));
    let cut = give(json!({"content": long, "structuredContent": rows})).await.unwrap();
    assert!(cut.len() < 50_000 && cut.contains("[cut]\n{\"rows\""));

    let file = json!({"uri": "file:///a.pdf", "mimeType": "application/pdf", "blob": "AA=="});
    let named = give(json!({"content": [{"type": "resource", "resource": file}]})).await;
    has(&named.unwrap(), "[resource file:///a.pdf (application/pdf), not shown]");
    world.tools.shutdown().await;
}
