//! OpenAI chat completions, with what compatible servers add to it.

use serde_json::{Value, json};

use super::parts::{
    check_cache_key, halves, list, only, output_tokens, string, texts, unflagged_result,
};
use super::prompt::{Item, Prompt};
use crate::Violation;
use crate::reply::{End, Part, Reply};
use crate::service::{Habits, ReasoningStyle};
use crate::violation::ensure;

const FIELDS: &str = "model messages stream stream_options tools tool_choice parallel_tool_calls \
    max_tokens max_completion_tokens reasoning_effort prompt_cache_key temperature";

pub(super) fn parse(habits: Habits, body: &Value) -> Result<Prompt, Violation> {
    only(body, FIELDS)?;
    check_cache_key(body)?;
    ensure!(body["tools"] != json!([]), "tools must not be an empty list");
    ensure!(
        !habits.refuses_tools || body["tools"].is_null(),
        "Function tools are not supported for this model in /v1/chat/completions; use /v1/responses"
    );
    let parts = list(&body["messages"]).iter().flat_map(|message| list(&message["content"]));
    let marks = parts.filter(|part| !part["cache_control"].is_null()).count();
    let most = if habits.takes_cache_marks { 4 } else { 0 };
    ensure!(marks <= most, "at most {most} parts may have cache_control, found {marks}");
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
            "assistant" => prompt.items.push(assistant(habits, message)?),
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

fn assistant(habits: Habits, message: &Value) -> Result<Item, Violation> {
    let fields = match habits.reasoning {
        ReasoningStyle::Content | ReasoningStyle::RequiredContent => "reasoning_content reasoning",
        ReasoningStyle::Plain => "reasoning",
        ReasoningStyle::Details => "reasoning reasoning_details",
    };
    only(message, &format!("role content tool_calls {fields}"))?;
    ensure!(message["tool_calls"] != json!([]), "tool_calls must not be an empty list");
    let mut parts = returned_reasoning(habits.reasoning, message)?;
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

fn returned_reasoning(style: ReasoningStyle, message: &Value) -> Result<Vec<Part>, Violation> {
    let text = match style {
        ReasoningStyle::Content => string(message, "reasoning_content").unwrap_or_default(),
        ReasoningStyle::RequiredContent => string(message, "reasoning_content")?,
        ReasoningStyle::Plain => string(message, "reasoning").unwrap_or_default(),
        ReasoningStyle::Details => {
            let signed = |entry: &Value| {
                Ok(Part::Reasoning {
                    text: string(entry, "text")?,
                    signature: string(entry, "signature")?,
                })
            };
            return list(&message["reasoning_details"]).iter().map(signed).collect();
        }
    };
    if text.is_empty() {
        return Ok(Vec::new());
    }
    Ok(vec![Part::Reasoning { text, signature: String::new() }])
}

fn reasoning_deltas(style: ReasoningStyle, text: &str, signature: &str) -> Vec<Value> {
    let detail = |key: &str, text: &str| json!([{"type": "reasoning.text", "index": 0, key: text}]);
    let delta = |text: &str| match style {
        ReasoningStyle::Content | ReasoningStyle::RequiredContent => {
            json!({"reasoning_content": text})
        }
        ReasoningStyle::Plain => json!({"reasoning": text}),
        ReasoningStyle::Details => {
            json!({"reasoning": text, "reasoning_details": detail("text", text)})
        }
    };
    let mut deltas = halves(text).map(delta).to_vec();
    if style == ReasoningStyle::Details {
        deltas.push(json!({"reasoning_details": detail("signature", signature)}));
    }
    deltas
}

/// The error that takes the place of a reply which calls an unknown tool, or not in JSON.
pub(crate) fn reject_call(reply: &Reply, tools: &[String]) -> Option<Reply> {
    reply.parts.iter().find_map(|part| {
        let Part::Call { name, arguments, .. } = part else { return None };
        if tools.contains(name) && serde_json::from_str::<Value>(arguments).is_ok() {
            return None;
        }
        let error = json!({
            "message": "Tool call validation failed", "type": "invalid_request_error",
            "code": "tool_use_failed", "failed_generation": format!("{name} {arguments}"),
        });
        Some(Reply::events(format!("event: error\n{}", data(&json!({"error": error})))))
    })
}

/// A provider's error as a router passes it on.
pub(crate) fn wrap_error(status: u16, body: &Value) -> Value {
    let metadata = json!({"provider_name": "Mock", "raw": body.to_string()});
    json!({"error": {"code": status, "message": "Provider returned error", "metadata": metadata}})
}

pub(super) fn stream(habits: Habits, reply: &Reply) -> (String, String) {
    let mut deltas = vec![json!({"role": "assistant", "content": ""})];
    if habits.reasoning == ReasoningStyle::RequiredContent {
        deltas[0]["reasoning_content"] = json!("");
    }
    let mut calls = 0;
    for part in &reply.parts {
        match part {
            Part::Text(text) => deltas.extend(halves(text).map(|text| json!({"content": text}))),
            Part::Reasoning { text, signature } => {
                deltas.extend(reasoning_deltas(habits.reasoning, text, signature));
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
    let end = |reason| close(habits, reply, reason);
    let closing = match &reply.end {
        End::Done => end(if calls > 0 { "tool_calls" } else { "stop" }),
        End::Length => end("length"),
        End::WindowFull => end("model_context_window_exceeded"),
        End::Refusal(reason) => chunk(&json!({"refusal": reason}), None) + &end("stop"),
        End::Error(message) => {
            data(&json!({"error": {"message": message, "type": "server_error"}}))
        }
        End::Early | End::Dropped => String::new(),
    };
    (content, closing)
}

fn close(habits: Habits, reply: &Reply, reason: &str) -> String {
    let (input, output) = reply.usage.unwrap_or_default();
    let (read, written) = reply.cache;
    let mut completion = output;
    if habits.counts_reasoning_apart {
        // Whatever a script counts beyond the visible reply was reasoning.
        let mut visible = reply.parts.clone();
        visible.retain(|part| !matches!(part, Part::Reasoning { .. }));
        completion = output.min(output_tokens(&visible));
    }
    let usage = json!({
        "prompt_tokens": input,
        "completion_tokens": completion,
        "total_tokens": input + output,
        "prompt_tokens_details": {"cached_tokens": read, "cache_write_tokens": written},
    });
    let mut last = json!({"object": "chat.completion.chunk", "choices": []});
    if habits.counts_in_extension {
        last["x_groq"] = json!({"usage": usage});
    } else {
        last["usage"] = usage;
    }
    chunk(&json!({}), Some(reason)) + &data(&last) + "data: [DONE]\n\n"
}

fn chunk(delta: &Value, finish_reason: Option<&str>) -> String {
    let choice = json!({"index": 0, "delta": delta, "finish_reason": finish_reason});
    data(&json!({"object": "chat.completion.chunk", "choices": [choice], "usage": null}))
}

fn data(value: &Value) -> String {
    format!("data: {value}\n\n")
}
