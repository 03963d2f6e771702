//! OpenAI chat completions, and the many servers that come close to it.

use std::borrow::Cow;
use std::collections::HashMap;

use homing_agent::model::{Block, Request, Stop};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Api, Decoder, FILTERED, Target, list, non_blank, refusal};
use crate::draft::{Draft, Tokens};
use crate::fault::Fault;
use crate::history::{Exchange, Fields, Part};
use crate::json::{count, text};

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
    let system = non_blank(request.system).map(|text| json!({"role": "system", "content": text}));
    let tools = request.tools.iter().map(|tool| {
        let function =
            json!({"name": tool.name, "description": tool.description, "parameters": tool.parameters});
        json!({"type": "function", "function": function})
    });
    let limit = target.settings.max_output_tokens;
    let is_openai = target.is_openai();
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
        messages: system.into_iter().chain(history.iter().flat_map(messages)).collect(),
    })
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
    /// The field that reasoning came in, which is the one that it goes back in.
    reasoning: Option<(&'static str, String)>,
    refusal: String,
    /// From the server's index for a call to its block.
    calls: HashMap<Option<u64>, usize>,
}

impl Decoder for Reader {
    fn count_tokens(&mut self, event: &Value, draft: &mut Draft<'_>) {
        if let usage @ Value::Object(_) = &event["usage"] {
            let details = &usage["prompt_tokens_details"];
            draft.tokens = Tokens {
                input: count(&usage["prompt_tokens"]),
                cached: count(&details["cached_tokens"])
                    .max(count(&usage["prompt_cache_hit_tokens"])),
                cache_written: count(&details["cache_write_tokens"]),
                output: count(&usage["completion_tokens"]),
            };
        }
    }

    fn event(&mut self, event: &Value, _: &str, draft: &mut Draft<'_>) -> Result<(), Fault> {
        let choice = &event["choices"][0];
        self.delta(&choice["delta"], draft)?;
        draft.stop = Some(match text(&choice["finish_reason"]) {
            "" => return Ok(()),
            _ if !self.refusal.is_empty() => refusal(&self.refusal),
            "length" | "model_length" => Stop::Length,
            "content_filter" => refusal(FILTERED),
            "error" | "abort" | "insufficient_system_resource" => {
                return Err(Fault::Broken("gave up in the middle of its reply"));
            }
            _ => Stop::End,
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
        if let Some((field, reasoning)) = self.reasoning.take() {
            let data = json!({field: reasoning}).to_string();
            draft.blocks.insert(0, Block::Opaque { api: Api::Chat.name().to_owned(), data });
        }
        Ok(())
    }
}

impl Reader {
    fn delta(&mut self, delta: &Value, draft: &mut Draft<'_>) -> Result<(), Fault> {
        let mut fields = ["reasoning_content", "reasoning"].into_iter();
        if let Some(field) = fields.find(|field| !text(&delta[field]).is_empty()) {
            let (_, reasoning) = self.reasoning.get_or_insert((field, String::new()));
            *reasoning += draft.tally(text(&delta[field]))?;
        }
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
