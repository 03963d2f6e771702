//! Our messages against the JSON Schema in the protocol's SDK.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::installed_json;

/// Holds each message against the protocol's own schema, and gives the names of their types.
pub fn validate(sent: &str) -> BTreeSet<&'static str> {
    let schema = installed_json("@agentclientprotocol/sdk/schema/v1/schema.json");
    let whole = jsonschema::validator_for(&schema).unwrap();
    let mut seen = BTreeSet::new();
    for line in sent.lines() {
        let message: Value = line.parse().unwrap();
        assert!(whole.is_valid(&message), "{line}");
        // The whole schema takes any parameters, as those of an extension.
        let name = match message["method"].as_str() {
            Some("initialize") => "InitializeRequest",
            Some("session/new") => "NewSessionRequest",
            Some("session/load") => "LoadSessionRequest",
            Some("session/set_mode") => "SetSessionModeRequest",
            Some("session/prompt") => "PromptRequest",
            Some("session/cancel") => "CancelNotification",
            Some(other) => panic!("{other} is not checked"),
            None if message["error"].is_object() => "Error",
            None => "RequestPermissionResponse",
        };
        let own = json!({"$defs": schema["$defs"], "$ref": format!("#/$defs/{name}")});
        let body = ["params", "result", "error"].iter().find_map(|key| message.get(key)).unwrap();
        jsonschema::validate(&own, body).unwrap_or_else(|error| panic!("{error}: {line}"));
        seen.insert(name);
    }
    seen
}
