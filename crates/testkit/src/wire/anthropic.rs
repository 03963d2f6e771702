//! Anthropic Messages.

use axum::http::HeaderMap;
use serde_json::{Value, json};

use super::parts::{event, halves, header, list, only, string, texts};
use super::prompt::{Item, Prompt};
use crate::Violation;
use crate::reply::{End, Part, Reply};
use crate::rules::is_name;
use crate::violation::ensure;

const FIELDS: &str =
    "model messages stream system tools tool_choice max_tokens thinking output_config temperature";

pub(super) fn parse(headers: &HeaderMap, body: &Value) -> Result<Prompt, Violation> {
    only(body, FIELDS)?;
    ensure!(header(headers, "anthropic-version") == "2023-06-01", "anthropic-version is required");
    ensure!(body["max_tokens"].as_u64().is_some_and(|n| n > 0), "max_tokens is required");
    check_cache_marks(body)?;
    let mut prompt = Prompt { model: string(body, "model")?, ..Prompt::default() };
    read_thinking(headers, body, &mut prompt)?;
    if !body["system"].is_null() {
        prompt.system = filled(texts(&body["system"], "text")?.concat())?;
    }
    for tool in list(&body["tools"]) {
        ensure!(tool["input_schema"]["type"] == "object", "input_schema must be an object");
        prompt.tools.push(string(tool, "name")?);
    }
    for message in list(&body["messages"]) {
        let plain = message["content"].as_str().map(|text| json!([{"type": "text", "text": text}]));
        let blocks = list(plain.as_ref().unwrap_or(&message["content"]));
        ensure!(!blocks.is_empty(), "all messages must have non-empty content");
        match string(message, "role")?.as_str() {
            "user" => prompt.items.extend(blocks.iter().map(user).collect::<Result<Vec<_>, _>>()?),
            "assistant" => {
                let parts = blocks.iter().map(assistant).collect::<Result<Vec<_>, _>>()?;
                let dangling = matches!(parts.last(), Some(Part::Reasoning { .. }));
                ensure!(!dangling, "the final block of an assistant message cannot be thinking");
                prompt.items.push(Item::Assistant(parts));
            }
            role => return Err(Violation::Malformed(format!("unexpected role {role}"))),
        }
    }
    let ends = [prompt.items.first(), prompt.items.last()];
    let assistant_at_an_end = ends.iter().any(|item| matches!(item, Some(Item::Assistant(_))));
    ensure!(!assistant_at_an_end, "the conversation must start and end with a user message");
    Ok(prompt)
}

fn read_thinking(headers: &HeaderMap, body: &Value, prompt: &mut Prompt) -> Result<(), Violation> {
    prompt.effort = string(&body["output_config"], "effort").ok();
    let effort = prompt.effort.as_deref().unwrap_or("high");
    ensure!(["low", "medium", "high", "xhigh", "max"].contains(&effort), "bad effort {effort}");
    let binding = &body["thinking"]["block_binding"];
    let beta = header(headers, "anthropic-beta").contains("thinking-binding-controls-2026-08-01");
    ensure!(binding.is_null() || beta, "block_binding needs its anthropic-beta header");
    // As the real service does from Claude 5.1 on.
    prompt.binds_reasoning = prompt.model.starts_with("claude-")
        && prompt.model.contains("-5-")
        && binding["prefix_mismatch_behavior"] != "drop_block";
    Ok(())
}

fn check_cache_marks(body: &Value) -> Result<(), Violation> {
    let content = list(&body["messages"]).iter().flat_map(|message| list(&message["content"]));
    let blocks = list(&body["tools"]).iter().chain(list(&body["system"])).chain(content);
    let marks = blocks.filter(|block| !block["cache_control"].is_null()).count();
    ensure!(marks <= 4, "at most 4 blocks may have cache_control, found {marks}");
    Ok(())
}

fn user(block: &Value) -> Result<Item, Violation> {
    match string(block, "type")?.as_str() {
        "text" => Ok(Item::User(filled(string(block, "text")?)?)),
        "tool_result" => {
            let content = block.get("content").map(|content| texts(content, "text"));
            let text = content.transpose()?.unwrap_or_default().concat();
            let is_error = block["is_error"] == true;
            ensure!(!(is_error && text.is_empty()), "content cannot be empty if is_error is true");
            Ok(Item::Result { id: string(block, "tool_use_id")?, text, is_error })
        }
        kind => Err(Violation::Malformed(format!("a user message cannot hold a {kind} block"))),
    }
}

fn assistant(block: &Value) -> Result<Part, Violation> {
    match string(block, "type")?.as_str() {
        "text" => Ok(Part::Text(filled(string(block, "text")?)?)),
        "thinking" => {
            only(block, "type thinking signature")?;
            let signature = filled(string(block, "signature")?)?;
            Ok(Part::Reasoning { text: string(block, "thinking")?, signature })
        }
        "tool_use" => {
            let id = string(block, "id")?;
            ensure!(is_name(&id), "tool_use id {id:?} does not match its pattern");
            let (name, arguments) = (string(block, "name")?, block["input"].to_string());
            Ok(Part::Call { id: Some(id), name, arguments })
        }
        kind => {
            Err(Violation::Malformed(format!("an assistant message cannot hold a {kind} block")))
        }
    }
}

fn filled(text: String) -> Result<String, Violation> {
    ensure!(!text.trim().is_empty(), "text content blocks must contain non-whitespace text");
    Ok(text)
}

pub(super) fn stream(reply: &Reply) -> (String, String) {
    let ((input, output), (read, written)) = (reply.usage.unwrap_or_default(), reply.cache);
    let usage = json!({
        "input_tokens": input.saturating_sub(read + written),
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": written,
        "output_tokens": 1,
    });
    let message = json!({
        "id": format!("msg_{}", reply.serial),
        "type": "message",
        "role": "assistant",
        "model": "mock",
        "content": [],
        "usage": usage,
    });
    let mut content = event(json!({"type": "message_start", "message": message}));
    content += &event(json!({"type": "ping"}));
    content.extend(reply.parts.iter().enumerate().map(|(index, part)| block(index, part)));
    let close = |delta: Value| {
        let usage = json!({"input_tokens": null, "output_tokens": output});
        event(json!({"type": "message_delta", "delta": delta, "usage": usage}))
            + &event(json!({"type": "message_stop"}))
    };
    let calls = reply.parts.iter().any(|part| matches!(part, Part::Call { .. }));
    let closing = match &reply.end {
        End::Done => close(json!({"stop_reason": if calls { "tool_use" } else { "end_turn" }})),
        End::Length => close(json!({"stop_reason": "max_tokens"})),
        End::WindowFull => close(json!({"stop_reason": "model_context_window_exceeded"})),
        End::Refusal(reason) => {
            let details = json!({"type": "refusal", "explanation": reason});
            close(json!({"stop_reason": "refusal", "stop_details": details}))
        }
        End::Error(message) => event(error(500, message)),
        End::Early | End::Dropped => String::new(),
    };
    (content, closing)
}

fn block(index: usize, part: &Part) -> String {
    let deltas = |kind: &str, key: &str, text: &str| {
        halves(text).map(|text| json!({"type": kind, key: text})).to_vec()
    };
    let (start, deltas) = match part {
        Part::Text(text) => {
            (json!({"type": "text", "text": ""}), deltas("text_delta", "text", text))
        }
        Part::Reasoning { text, signature } => {
            let mut deltas = deltas("thinking_delta", "thinking", text);
            deltas.push(json!({"type": "signature_delta", "signature": signature}));
            (json!({"type": "thinking", "thinking": "", "signature": ""}), deltas)
        }
        Part::Call { id, name, arguments } => (
            json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
            deltas("input_json_delta", "partial_json", arguments),
        ),
    };
    let mut out =
        event(json!({"type": "content_block_start", "index": index, "content_block": start}));
    for delta in deltas {
        out += &event(json!({"type": "content_block_delta", "index": index, "delta": delta}));
    }
    out + &event(json!({"type": "content_block_stop", "index": index}))
}

pub(super) fn error(status: u16, message: &str) -> Value {
    let kind = match status {
        401 => "authentication_error",
        402 => "billing_error",
        403 => "permission_error",
        404 => "not_found_error",
        413 => "request_too_large",
        429 => "rate_limit_error",
        529 => "overloaded_error",
        500.. => "api_error",
        _ => "invalid_request_error",
    };
    json!({"type": "error", "error": {"type": kind, "message": message}})
}
