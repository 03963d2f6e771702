//! OpenAI chat completions, with the `reasoning_content` that compatible servers add.

use serde_json::{Value, json};

use super::{
    Item, Prompt, check_cache_key, ensure, halves, list, only, string, texts, unflagged_result,
};
use crate::Violation;
use crate::reply::{End, Part, Reply};

const FIELDS: &str = "model messages stream stream_options tools tool_choice parallel_tool_calls \
    max_tokens max_completion_tokens reasoning_effort prompt_cache_key temperature";

pub(super) fn parse(body: &Value) -> Result<Prompt, Violation> {
    only(body, FIELDS)?;
    check_cache_key(body)?;
    ensure!(body["tools"] != json!([]), "tools must not be an empty list");
    let mut prompt = Prompt { model: string(body, "model")?, ..Prompt::default() };
    prompt.effort = string(body, "reasoning_effort").ok();
    for tool in list(&body["tools"]) {
        ensure!(tool["type"] == "function", "a tool must have type function");
        ensure!(tool["function"]["parameters"]["type"] == "object", "parameters must be an object");
        prompt.tools.push(string(&tool["function"], "name")?);
    }
    for (index, message) in list(&body["messages"]).iter().enumerate() {
        let content = || texts(&message["content"], "text");
        match string(message, "role")?.as_str() {
            "system" | "developer" if index == 0 => prompt.system = content()?.concat(),
            "user" => prompt.items.extend(content()?.into_iter().map(Item::User)),
            "assistant" => prompt.items.push(assistant(message)?),
            "tool" => {
                let id = string(message, "tool_call_id")?;
                prompt.items.push(unflagged_result(id, content()?.concat()));
            }
            role => {
                return Err(Violation::Malformed(format!(
                    "message {index} cannot have the role {role}"
                )));
            }
        }
    }
    Ok(prompt)
}

fn assistant(message: &Value) -> Result<Item, Violation> {
    only(message, "role content tool_calls reasoning_content reasoning")?;
    ensure!(message["tool_calls"] != json!([]), "tool_calls must not be an empty list");
    let mut parts = Vec::new();
    if let Ok(text) = string(message, "reasoning_content") {
        parts.push(Part::Reasoning { text, signature: String::new() });
    }
    if !message["content"].is_null() || message["tool_calls"].is_null() {
        parts.push(Part::Text(texts(&message["content"], "text")?.concat()));
    }
    for call in list(&message["tool_calls"]) {
        ensure!(call["type"] == "function", "a tool call must have type function");
        parts.push(Part::Call {
            id: Some(string(call, "id")?),
            name: string(&call["function"], "name")?,
            arguments: string(&call["function"], "arguments")?,
        });
    }
    Ok(Item::Assistant(parts))
}

pub(super) fn stream(reply: &Reply) -> (String, String) {
    let mut deltas = vec![json!({"role": "assistant", "content": ""})];
    let mut calls = 0;
    for part in &reply.parts {
        match part {
            Part::Text(text) => deltas.extend(halves(text).map(|text| json!({"content": text}))),
            Part::Reasoning { text, .. } => {
                deltas.extend(halves(text).map(|text| json!({"reasoning_content": text})));
            }
            Part::Call { id, name, arguments } => {
                let function = json!({"name": name, "arguments": ""});
                let first =
                    json!({"index": calls, "id": id, "type": "function", "function": function});
                let rest = halves(arguments)
                    .map(|text| json!({"index": calls, "function": {"arguments": text}}));
                deltas
                    .extend([first].iter().chain(&rest).map(|call| json!({"tool_calls": [call]})));
                calls += 1;
            }
        }
    }
    let content = deltas.iter().map(|delta| chunk(delta, None)).collect();
    let closing = match &reply.end {
        End::Done => close(reply, if calls > 0 { "tool_calls" } else { "stop" }),
        End::Length => close(reply, "length"),
        End::Refusal(reason) => chunk(&json!({"refusal": reason}), None) + &close(reply, "stop"),
        End::Error(message) => {
            data(&json!({"error": {"message": message, "type": "server_error"}}))
        }
        End::Early | End::Dropped => String::new(),
    };
    (content, closing)
}

fn close(reply: &Reply, reason: &str) -> String {
    let ((input, output), (read, written)) = (reply.usage.unwrap_or_default(), reply.cache);
    let usage = json!({
        "prompt_tokens": input,
        "completion_tokens": output,
        "total_tokens": input + output,
        "prompt_tokens_details": {"cached_tokens": read, "cache_write_tokens": written},
    });
    let last = json!({"object": "chat.completion.chunk", "choices": [], "usage": usage});
    chunk(&json!({}), Some(reason)) + &data(&last) + "data: [DONE]\n\n"
}

fn chunk(delta: &Value, finish_reason: Option<&str>) -> String {
    let choice = json!({"index": 0, "delta": delta, "finish_reason": finish_reason});
    data(&json!({"object": "chat.completion.chunk", "choices": [choice], "usage": null}))
}

fn data(value: &Value) -> String {
    format!("data: {value}\n\n")
}
