//! Schemas that a model API would refuse.

use homing_agent::tool::{ToolSpec, Toolbox};
use serde_json::{Map, Value, json};

use super::{SDK_SERVER, python, scripted, world};
use crate::support::{World, has};

async fn spec(world: &World, name: &str) -> ToolSpec {
    let mut specs = world.tools.tools().await.into_iter().map(|tool| tool.spec);
    specs.find(|spec| spec.name == format!("mcp__s__{name}")).unwrap()
}

/// How a tool with this schema is offered.
async fn adapt(world: &World, schema: Value) -> ToolSpec {
    world.write("tools.json", json!([{"name": "t", "inputSchema": schema}]).to_string());
    spec(world, "t").await
}

fn object(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

#[tokio::test]
async fn a_union_at_the_top_becomes_one_object_and_a_sentence() {
    let world = scripted(json!([]));
    let text = json!({"type": "string"});
    let branch = |kind: &str, key: &str| json!({"properties": {"kind": {"const": kind}, key: text}, "required": ["kind", key]});
    for union in ["anyOf", "oneOf"] {
        let branches = [branch("a", "id"), branch("b", "url"), json!({"type": "null"})];
        let tool = adapt(&world, json!({union: branches, "not": {"required": ["x"]}})).await;
        let kind = json!({"anyOf": [{"const": "a"}, {"const": "b"}]});
        let mut expected = object(json!({"kind": kind, "id": text, "url": text}));
        expected["required"] = json!(["kind"]);
        assert_eq!(tool.parameters, expected);
        assert_eq!(tool.description, "Give one of these sets of arguments: (id) or (url).");
    }
    let all = json!({"allOf": [{"$ref": "#/$defs/a"}, branch("a", "url")], "$defs": {"a": branch("a", "id")}});
    let mut expected = object(json!({"kind": {"const": "a"}, "id": text, "url": text}));
    expected["required"] = json!(["kind", "id", "url"]);
    assert_eq!(adapt(&world, all).await.parameters, expected);
    world.tools.shutdown().await;
}

#[tokio::test]
async fn older_drafts_and_common_slips_are_mended() {
    let world = scripted(json!([]));
    let text = json!({"type": "string"});
    let list = json!({"type": "array", "items": {}});
    let words = json!({"type": "object", "default": {"$ref": "data"}, "properties": {"$ref": text, "items": text}});
    for (declared, expected) in [
        (json!({"type": "array"}), list.clone()),
        (json!({"anyOf": [{"type": "array"}, text]}), json!({"anyOf": [list, text]})),
        (json!({"type": ["array", "null"]}), json!({"type": ["array", "null"], "items": {}})),
        (json!({"items": [text]}), json!({"type": "array", "prefixItems": [text], "items": {}})),
        (json!({"enum": ["a"], "description": null}), json!({"type": "string", "enum": ["a"]})),
        (json!({"type": "any", "required": false}), json!({})),
        (json!("string"), text.clone()),
        (json!({"properties": []}), object(json!({}))),
        (json!({"minimum": 0, "exclusiveMinimum": true}), json!({"exclusiveMinimum": 0})),
        (
            json!({"$ref": "#/definitions/text", "title": "T"}),
            json!({"type": "string", "title": "T"}),
        ),
        (json!({"$ref": "#/nowhere", "title": "T"}), json!({"title": "T"})),
        (json!({"$ref": "other.json"}), json!({})),
        (json!({"$ref": "#"}), json!({})),
        (words.clone(), words),
    ] {
        let schema = json!({
            "$schema": "http://json-schema.org/draft-04/schema#",
            "properties": {"x": declared},
            "definitions": {"text": text},
        });
        assert_eq!(adapt(&world, schema).await.parameters, object(json!({"x": expected})));
    }
    assert_eq!(adapt(&world, Value::Null).await.parameters, object(json!({})));
    let marked = object(json!({"x": {"required": true}}));
    assert_eq!(adapt(&world, marked).await.parameters["required"], json!(["x"]));
    world.tools.shutdown().await;
}

#[tokio::test]
async fn references_that_multiply_give_a_schema_of_bounded_size() {
    let world = scripted(json!([]));
    let level = |at: usize| {
        let next = json!({"$ref": format!("#/$defs/{}", at + 1)});
        (at.to_string(), object(json!({"a": next, "b": next, "c": next})))
    };
    let levels: Map<_, _> = (0..60).map(level).collect();
    let tool = adapt(&world, json!({"$ref": "#/$defs/0", "$defs": levels})).await;
    assert_eq!(tool.parameters["properties"]["a"]["properties"]["a"]["type"], "object");
    assert!(tool.parameters.to_string().len() < 200_000);
    world.tools.shutdown().await;
}

#[tokio::test]
async fn the_sdks_recursive_model_is_written_out_once() {
    let Some(python) = python() else { return };
    let world = world(json!({"s": {"command": python, "args": [SDK_SERVER]}}));
    let schema = spec(&world, "rename").await.parameters;
    let folder = &schema["properties"]["folder"]["properties"];
    assert_eq!(folder["name"]["type"], "string");
    assert_eq!(folder["folders"]["items"], json!({"type": "object"}));
    assert!(!schema.to_string().contains('$'), "{schema}");
    world.tools.shutdown().await;
}

#[tokio::test]
async fn an_argument_with_a_name_that_apis_refuse_is_renamed_and_named_back() {
    let world = scripted(json!([]));
    let schema = json!({"properties": {"$top": {"type": "integer"}}, "required": ["$top"]});
    let schema = adapt(&world, schema).await.parameters;
    let key = schema["required"][0].as_str().unwrap();
    assert!(key.starts_with("_top_"), "{key}");
    assert_eq!(schema["properties"], json!({key: {"type": "integer"}}));
    has(&world.agent().await.ok("mcp__s__t", json!({key: 3})).await, r#"{"$top": 3}"#);
    world.tools.shutdown().await;
}

#[tokio::test]
async fn a_tool_past_mending_is_left_out_and_the_others_stay() {
    let world = scripted(json!([
        {"name": "text", "inputSchema": {"type": "string"}},
        {"name": "odd", "inputSchema": object(json!({"n": {"minimum": "one"}}))},
        {"description": "nameless"},
        {"name": "good", "inputSchema": {"type": "object"}},
        {"name": "good"},
    ]));
    let tools = world.tools.tools().await;
    assert_eq!(tools.iter().filter(|tool| tool.spec.name.starts_with("mcp__")).count(), 1);
    let expected = [
        "\"text\" of the MCP server s is left out: its arguments are not an object",
        "not valid at /properties/n/minimum",
        "it has no name",
        "another tool is also named mcp__s__good",
    ];
    let (_, left_out) = world.tools.mcp_tools().await;
    assert_eq!(left_out.len(), expected.len());
    for (warning, expected) in left_out.iter().zip(expected) {
        has(warning, expected);
    }
    world.tools.shutdown().await;
}
