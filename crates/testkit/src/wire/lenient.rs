//! A request of any of the three APIs, read with no check. Other vendors' agents send much that our
//! own clients must not.

use serde_json::Value;

use super::parts::list;
use super::prompt::{Item, Prompt};
use crate::reply::Part;

pub(crate) fn parse(body: &[u8]) -> Prompt {
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    let mut prompt = Prompt { model: text(&body["model"]), ..Prompt::default() };
    for tool in list(&body["tools"]) {
        let name = text(tool["function"].get("name").unwrap_or(&tool["name"]));
        let inner = list(&tool["tools"]).iter().map(|it| format!("{name}.{}", text(&it["name"])));
        prompt.tools.extend(inner);
        prompt.tools.push(name);
    }
    for message in list(body.get("messages").unwrap_or(&body["input"])) {
        read(message, "", &mut prompt.items);
    }
    prompt
}

/// Reads a message, or a block of one that has this role.
fn read(entry: &Value, role: &str, items: &mut Vec<Item>) {
    let role = entry["role"].as_str().unwrap_or(role);
    let result = |id: &str, content: &str| Item::Result {
        id: text(&entry[id]),
        text: text(&entry[content]),
        is_error: entry["is_error"] == true,
    };
    match (entry["type"].as_str().unwrap_or_default(), role) {
        ("tool_result", _) => items.push(result("tool_use_id", "content")),
        ("function_call_output", _) => items.push(result("call_id", "output")),
        (_, "tool") => items.push(result("tool_call_id", "content")),
        ("tool_use", _) => call(&entry["id"], &entry["name"], entry["input"].to_string(), items),
        ("function_call", _) => {
            call(&entry["call_id"], &entry["name"], text(&entry["arguments"]), items);
        }
        ("function", _) => {
            let function = &entry["function"];
            call(&entry["id"], &function["name"], text(&function["arguments"]), items);
        }
        _ => {
            match (entry["content"].as_str().or(entry["text"].as_str()), role) {
                (Some(text), "user") => items.push(Item::User(text.to_owned())),
                (Some(text), "assistant") => say(Part::Text(text.to_owned()), items),
                _ => {}
            }
            for block in list(&entry["content"]).iter().chain(list(&entry["tool_calls"])) {
                read(block, role, items);
            }
        }
    }
}

fn call(id: &Value, name: &Value, arguments: String, items: &mut Vec<Item>) {
    say(Part::Call { id: Some(text(id)), name: text(name), arguments }, items);
}

fn say(part: Part, items: &mut Vec<Item>) {
    match items.last_mut() {
        Some(Item::Assistant(parts)) => parts.push(part),
        _ => items.push(Item::Assistant(vec![part])),
    }
}

/// A string, or the texts of a list of blocks.
fn text(value: &Value) -> String {
    match value.as_str() {
        Some(text) => text.to_owned(),
        None => list(value).iter().filter_map(|block| block["text"].as_str()).collect(),
    }
}
