//! OpenAI Responses, with nothing stored on the server.

use serde_json::{Value, json};

use super::parts::{check_cache_key, event, halves, list, only, string, texts, unflagged_result};
use super::prompt::{Item, Prompt};
use crate::Violation;
use crate::reply::{End, Part, Reply};
use crate::violation::ensure;

const FIELDS: &str = "model input instructions stream store include tools tool_choice \
    parallel_tool_calls max_output_tokens reasoning prompt_cache_key temperature";

pub(super) fn parse(body: &Value) -> Result<Prompt, Violation> {
    only(body, FIELDS)?;
    check_cache_key(body)?;
    ensure!(body["store"] == false, "this server stores nothing, so store must be false");
    let mut prompt = Prompt { model: string(body, "model")?, ..Prompt::default() };
    prompt.system = string(body, "instructions").unwrap_or_default();
    prompt.effort = string(&body["reasoning"], "effort").ok();
    for tool in list(&body["tools"]) {
        ensure!(tool["type"] == "function", "a tool must have type function");
        ensure!(tool["parameters"]["type"] == "object", "parameters must be an object");
        // The real default rewrites the schema so that every optional argument is required.
        ensure!(tool["strict"].is_boolean(), "a tool must say whether it is strict");
        prompt.tools.push(string(tool, "name")?);
    }
    let input = list(&body["input"]);
    for (index, item) in input.iter().enumerate() {
        if item["type"] == "reasoning" {
            let next = input.get(index + 1).unwrap_or(&Value::Null);
            ensure!(
                next["id"].is_string(),
                "item {} of type reasoning was provided without its required following item",
                item["id"]
            );
        }
        read_item(item, &mut prompt.items)?;
    }
    Ok(prompt)
}

fn read_item(item: &Value, items: &mut Vec<Item>) -> Result<(), Violation> {
    let part = match (item["type"].as_str().unwrap_or("message"), item["role"].as_str()) {
        ("message", Some("user")) => {
            items.extend(texts(&item["content"], "input_text")?.into_iter().map(Item::User));
            return Ok(());
        }
        ("function_call_output", _) => {
            only(item, "type call_id output")?;
            items.push(unflagged_result(string(item, "call_id")?, string(item, "output")?));
            return Ok(());
        }
        ("message", Some("assistant")) => {
            only(item, "type role id status phase content")?;
            Part::Text(texts(&item["content"], "output_text")?.concat())
        }
        ("function_call", _) => {
            only(item, "type id status call_id name arguments")?;
            let (name, arguments) = (string(item, "name")?, string(item, "arguments")?);
            Part::Call { id: Some(string(item, "call_id")?), name, arguments }
        }
        ("reasoning", _) => {
            let signature = string(item, "encrypted_content")?;
            ensure!(item["id"] == format!("rs_{signature}"), "item {} not found", item["id"]);
            Part::Reasoning { text: string(&item["summary"][0], "text")?, signature }
        }
        (kind, role) => {
            return Err(Violation::Malformed(format!(
                "unexpected item of type {kind} and role {role:?}"
            )));
        }
    };
    match items.last_mut() {
        Some(Item::Assistant(parts)) => parts.push(part),
        _ => items.push(Item::Assistant(vec![part])),
    }
    Ok(())
}

pub(super) fn stream(reply: &Reply) -> (String, String) {
    let mut content = event(json!({"type": "response.created", "response": {"output": []}}));
    let mut output = Vec::new();
    let calls = reply.parts.iter().any(|part| matches!(part, Part::Call { .. }));
    for (index, part) in reply.parts.iter().enumerate() {
        let (added, deltas, done) = item(index, part, calls);
        let at = |kind: &str, key: &str, value: &Value| {
            event(json!({"type": kind, "output_index": index, "item_id": done["id"], key: value}))
        };
        content += &at("response.output_item.added", "item", &added);
        content.extend(deltas.iter().map(|(kind, text)| at(kind, "delta", &json!(text))));
        content += &at("response.output_item.done", "item", &done);
        output.push(done);
    }
    let ((input, generated), (read, written)) = (reply.usage.unwrap_or_default(), reply.cache);
    let details = json!({"cached_tokens": read, "cache_write_tokens": written});
    let usage = json!({
        "input_tokens": input,
        "input_tokens_details": details,
        "output_tokens": generated,
        "total_tokens": input.saturating_add(generated),
    });
    let id = format!("resp_{}", reply.serial);
    let close = |status: &str, key: &str, value: Value| {
        let response =
            json!({"id": id, "status": status, "output": output, "usage": usage, key: value});
        event(json!({"type": format!("response.{status}"), "response": response}))
    };
    let completed = close("completed", "error", Value::Null);
    let closing = match &reply.end {
        End::Done => completed,
        End::Length | End::WindowFull => {
            close("incomplete", "incomplete_details", json!({"reason": "max_output_tokens"}))
        }
        End::Refusal(reason) => refusal(output.len(), reason) + &completed,
        End::Error(text) => {
            close("failed", "error", json!({"code": "server_error", "message": text}))
        }
        End::Early | End::Dropped => String::new(),
    };
    (content, closing)
}

/// An item as it is announced, its deltas, and the finished item.
fn item(index: usize, part: &Part, calls: bool) -> (Value, Vec<(&'static str, &str)>, Value) {
    let (kind, text, field, empty, done) = match part {
        Part::Text(text) => {
            let done = json!({
                "type": "message", "id": format!("msg_{index}"), "role": "assistant",
                "status": "completed", "phase": if calls { "commentary" } else { "final_answer" },
                "content": [{"type": "output_text", "text": text, "annotations": []}],
            });
            ("response.output_text.delta", text, "content", json!([]), done)
        }
        Part::Reasoning { text, signature } => {
            let done = json!({
                "type": "reasoning", "id": format!("rs_{signature}"),
                "summary": [{"type": "summary_text", "text": text}], "encrypted_content": signature,
            });
            ("response.reasoning_summary_text.delta", text, "encrypted_content", json!("sig"), done)
        }
        Part::Call { id, name, arguments } => {
            let mut done = json!({
                "type": "function_call", "id": format!("fc_{index}"), "status": "completed",
                "call_id": id, "name": name, "arguments": arguments,
            });
            if let Some((namespace, name)) = name.split_once('.') {
                done["namespace"] = namespace.into();
                done["name"] = name.into();
            }
            ("response.function_call_arguments.delta", arguments, "arguments", json!(""), done)
        }
    };
    let mut added = done.clone();
    added[field] = empty;
    (added, halves(text).map(|text| (kind, text)).to_vec(), done)
}

fn refusal(index: usize, reason: &str) -> String {
    let item = |kind: &str, content: Value| {
        let item = json!({"type": "message", "role": "assistant", "content": content});
        event(json!({"type": kind, "output_index": index, "item": item}))
    };
    item("response.output_item.added", json!([]))
        + &event(json!({"type": "response.refusal.delta", "output_index": index, "delta": reason}))
        + &item("response.output_item.done", json!([{"type": "refusal", "refusal": reason}]))
}
