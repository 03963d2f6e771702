//! OpenAI chat completions, and the many servers that come close to it.

use std::borrow::Cow;
use std::collections::HashMap;

use homing_agent::model::{Block, Request, Stop};
use serde::Serialize;
use serde_json::{Value, json};

use super::kind::Api;
use super::reasoning::{self, Reasoning};
use super::wire::{Decoder, FILTERED, Target, list, non_blank, output_tokens, refusal};
use crate::draft::{Draft, Tokens};
use crate::fault::Fault;
use crate::history::{Exchange, Fields, Part};
use crate::json::{count, text};
use crate::services::{self, Dialect, Finish};

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    stream: bool,
    stream_options: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_completion_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_effort: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_cache_key: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Value>,
    // llama.cpp makes one call a turn unless asked.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    parallel_tool_calls: bool,
    messages: Vec<Value>,
}

pub(super) fn encode(
    target: &Target<'_>,
    request: &Request<'_>,
    history: &[Exchange<'_>],
) -> serde_json::Result<Vec<u8>> {
    let tools = request.tools.iter().map(|tool| {
        let function =
            json!({"name": tool.name, "description": tool.description, "parameters": tool.parameters});
        json!({"type": "function", "function": function})
    });
    let limit = target.settings.max_output_tokens;
    let is_openai = target.dialect == Dialect::OpenAi;
    serde_json::to_vec(&Body {
        model: target.model,
        stream: true,
        stream_options: json!({"include_usage": true}),
        // OpenAI's reasoning models refuse the old name, and Ollama ignores the new one.
        max_tokens: limit.filter(|_| !is_openai),
        max_completion_tokens: limit.filter(|_| is_openai),
        reasoning_effort: request.effort,
        prompt_cache_key: target.cache_key(request.cache_key),
        tools: tools.collect(),
        parallel_tool_calls: !request.tools.is_empty() && !is_openai,
        messages: conversation(request.system, history, target.dialect == Dialect::CacheMarks),
    })
}

fn conversation(system: &str, history: &[Exchange<'_>], marks_cache: bool) -> Vec<Value> {
    let mut all = Vec::new();
    if let Some(text) = non_blank(system) {
        all.push(json!({"role": "system", "content": text}));
        if marks_cache {
            mark_for_cache(&mut all);
        }
    }
    for (index, exchange) in history.iter().enumerate() {
        all.extend(messages(exchange));
        // As in Messages: the last mark writes the cache, and the one before reads it.
        if marks_cache && index + 2 >= history.len() {
            mark_for_cache(&mut all);
        }
    }
    // A server that has once sent this field refuses a reply without it, such as one that was empty.
    let replies = all.iter_mut().filter(|message| message["role"] == "assistant");
    for reply in replies.skip_while(|reply| reply[reasoning::CONTENT].is_null()) {
        if reply[reasoning::CONTENT].is_null() {
            reply[reasoning::CONTENT] = json!("");
        }
    }
    all
}

/// Marks the end of the last message. Only a part can carry a mark, so a string becomes one.
fn mark_for_cache(messages: &mut [Value]) {
    let Some(content) = messages.last_mut().map(|last| &mut last["content"]) else { return };
    if content.is_string() {
        *content = json!([{"type": "text", "text": content.take()}]);
    }
    if let Some(part) = content.as_array_mut().and_then(|parts| parts.last_mut()) {
        part["cache_control"] = json!({"type": "ephemeral"});
    }
}

fn messages(exchange: &Exchange<'_>) -> impl Iterator<Item = Value> {
    let reply = (!exchange.reply.is_empty()).then(|| assistant(&exchange.reply));
    let results = exchange.results.iter().map(
        |answer| json!({"role": "tool", "tool_call_id": answer.id, "content": answer.labelled()}),
    );
    // One message, since many chat templates insist that roles alternate.
    let content = match exchange.texts.as_slice() {
        [] => None,
        [text] => Some(json!(text)),
        texts => Some(texts.iter().map(|text| json!({"type": "text", "text": text})).collect()),
    };
    let user = content.map(|content| json!({"role": "user", "content": content}));
    reply.into_iter().chain(results).chain(user)
}

fn assistant(parts: &[Part<'_>]) -> Value {
    let mut message = Fields::new();
    let mut content = String::new();
    let mut calls = Vec::new();
    for part in parts {
        match part {
            Part::Text(text, _) => content += text,
            Part::Opaque(raw) => message = serde_json::from_str(raw.get()).unwrap_or_default(),
            Part::Call(call, fields) => {
                let mut entry = Value::Object(fields.clone());
                entry["id"] = json!(call.id);
                entry["type"] = json!("function");
                entry["function"] = json!({"name": call.name, "arguments": call.arguments.get()});
                calls.push(entry);
            }
        }
    }
    let mut message = Value::Object(message);
    message["role"] = json!("assistant");
    message["content"] = json!(non_blank(&content));
    if !calls.is_empty() {
        message["tool_calls"] = Value::Array(calls);
    }
    message
}

#[derive(Default)]
pub(super) struct Reader {
    text: Option<usize>,
    reasoning: Reasoning,
    refusal: String,
    filled_window: bool,
    /// From the server's index for a call to its block.
    calls: HashMap<Option<u64>, usize>,
}

impl Decoder for Reader {
    fn count_tokens(&mut self, event: &Value, draft: &mut Draft<'_>) {
        let mut places = services::USAGE.iter().filter_map(|place| event.pointer(place));
        if let Some(usage) = places.find(|usage| usage.is_object()) {
            let input = count(&usage["prompt_tokens"]);
            let details = &usage["prompt_tokens_details"];
            draft.tokens = Tokens {
                input,
                cached: count(&details["cached_tokens"])
                    .max(count(&usage["prompt_cache_hit_tokens"])),
                cache_written: count(&details["cache_write_tokens"]),
                output: output_tokens(usage, input, "completion_tokens"),
            };
        }
    }

    fn event(&mut self, event: &Value, _: &str, draft: &mut Draft<'_>) -> Result<(), Fault> {
        let choice = &event["choices"][0];
        self.delta(&choice["delta"], draft)?;
        let Some(reason) = non_blank(text(&choice["finish_reason"])) else { return Ok(()) };
        draft.stop = Some(match services::finish(reason) {
            _ if !self.refusal.is_empty() => refusal(&self.refusal),
            Finish::Done => Stop::End,
            Finish::OutputLimit => Stop::Length,
            Finish::WindowFull => {
                // The counts come after this event, and the call has to be paid for.
                self.filled_window = true;
                Stop::Length
            }
            Finish::Filtered => refusal(FILTERED),
            Finish::RejectedCall => return Err(Fault::RejectedCall),
            Finish::GaveUp => return Err(Fault::Broken("gave up in the middle of its reply")),
        });
        Ok(())
    }

    fn done(&mut self, draft: &mut Draft<'_>) {
        // A few servers never give a finish_reason.
        if !draft.blocks.is_empty() {
            draft.stop.get_or_insert(Stop::End);
        }
    }

    fn finish(&mut self, draft: &mut Draft<'_>) -> Result<(), Fault> {
        if self.filled_window {
            return Err(Fault::WindowFull);
        }
        let fields = std::mem::take(&mut self.reasoning).into_fields();
        if !fields.is_empty() {
            let data = Value::Object(fields).to_string();
            draft.blocks.insert(0, Block::Opaque { api: Api::Chat.name().to_owned(), data });
        }
        Ok(())
    }
}

impl Reader {
    fn delta(&mut self, delta: &Value, draft: &mut Draft<'_>) -> Result<(), Fault> {
        self.reasoning.read(delta, draft)?;
        self.refusal += draft.tally(text(&delta["refusal"]))?;
        let parts = list(&delta["content"]).iter().map(|part| text(&part["text"]));
        for content in parts.chain([text(&delta["content"])]).filter(|text| !text.is_empty()) {
            let index = self.text.map_or_else(|| draft.push(Block::Text(String::new())), Ok)?;
            self.text = Some(index);
            draft.append(index, content)?;
        }
        list(&delta["tool_calls"]).iter().try_for_each(|call| self.call(call, draft))
    }

    fn call(&mut self, delta: &Value, draft: &mut Draft<'_>) -> Result<(), Fault> {
        let key = delta["index"].as_u64();
        let id = text(&delta["id"]);
        let name = text(&delta["function"]["name"]);
        let arguments: Cow<'_, str> = match &delta["function"]["arguments"] {
            object @ Value::Object(_) => object.to_string().into(),
            other => text(other).into(),
        };
        // Some servers give every call the same index, or none; others repeat the name in each delta.
        let current = self.calls.get(&key).copied().filter(|index| {
            draft.call(*index).is_some_and(|call| {
                let other_id = !id.is_empty() && !call.id.is_empty() && id != call.id;
                let starts_again = arguments.starts_with('{')
                    && call.arguments.ends_with('}')
                    && serde_json::from_str::<Value>(&call.arguments).is_ok();
                name.is_empty() || call.name.is_empty() || !(other_id || starts_again)
            })
        });
        let index = match current {
            Some(index) => index,
            None => {
                // Gemini signs its reasoning here.
                draft.push_fields(Api::Chat, delta, &["extra_content"])?;
                draft.push_call(id, name)?
            }
        };
        self.calls.insert(key, index);
        if let Some(call) = draft.call(index).filter(|call| call.name.is_empty()) {
            call.name = name.to_owned();
            draft.tally(name)?;
        }
        draft.append(index, &arguments)
    }
}
