//! Anthropic Messages.

use std::collections::HashMap;

use homing_agent::model::{Block, Request, Stop};
use reqwest::header::{HeaderMap, HeaderValue};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::kind::Api;
use super::wire::{Decoder, Target, non_blank, refusal};
use crate::draft::{Draft, Tokens};
use crate::fault::Fault;
use crate::history::{Exchange, Part};
use crate::json::text;

/// The first Claude that takes an effort, with adaptive thinking.
const ADAPTIVE: (u8, u8) = (4, 6);
/// The first Claude that binds thinking to all that came before it. Compaction changes that, and
/// the request would be refused for good unless it asks for stale thinking to be dropped.
const BINDING: (u8, u8) = (5, 1);
const BINDING_BETA: &str = "thinking-binding-controls-2026-08-01";

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    stream: bool,
    max_tokens: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_config: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    system: Vec<Value>,
    messages: Vec<Turn>,
}

#[derive(Serialize)]
#[serde(tag = "role", content = "content", rename_all = "lowercase")]
enum Turn {
    User(Vec<Value>),
    Assistant(Vec<Box<RawValue>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "tool_use")]
struct ToolUse<'a> {
    id: &'a str,
    name: &'a str,
    input: &'a RawValue,
}

pub(super) fn add_headers(model: &str, headers: &mut HeaderMap) {
    headers.entry("anthropic-version").or_insert(HeaderValue::from_static("2023-06-01"));
    if claude_version(model) >= Some(BINDING) {
        // One list, since a gateway may pass on only one header of a name.
        let own = headers.get("anthropic-beta").and_then(|betas| betas.to_str().ok());
        let both = own.and_then(|own| HeaderValue::try_from(format!("{own},{BINDING_BETA}")).ok());
        headers.insert("anthropic-beta", both.unwrap_or(HeaderValue::from_static(BINDING_BETA)));
    }
}

pub(super) fn encode(
    target: &Target<'_>,
    request: &Request<'_>,
    history: &[Exchange<'_>],
) -> serde_json::Result<Vec<u8>> {
    let version = claude_version(target.model);
    let effort = request.effort.filter(|_| version.is_none_or(|version| version >= ADAPTIVE));
    let effort = effort.map(|effort| match effort {
        "none" | "minimal" => "low",
        "xhigh" if version == Some(ADAPTIVE) => "high",
        other => other,
    });
    let thinking = if version >= Some(BINDING) {
        let binding = json!({"prefix_mismatch_behavior": "drop_block"});
        Some(json!({"type": "adaptive", "block_binding": binding}))
    } else {
        effort.map(|_| json!({"type": "adaptive"}))
    };
    let tools = request.tools.iter().map(|tool| {
        json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters})
    });
    serde_json::to_vec(&Body {
        model: target.model,
        stream: true,
        max_tokens: max_tokens(target, version),
        thinking,
        output_config: effort.map(|effort| json!({"effort": effort})),
        tools: cached(tools.collect()),
        system: cached(non_blank(request.system).map(text_block).into_iter().collect()),
        messages: turns(history)?,
    })
}

/// The API requires a limit. The default is one that the model accepts and that leaves it room.
fn max_tokens(target: &Target<'_>, version: Option<(u8, u8)>) -> u64 {
    let usual = if version >= Some((4, 0)) { 32_000 } else { 8_192 };
    let room = target.settings.context_window.map_or(usual, |window| window.div_ceil(4));
    target.settings.max_output_tokens.unwrap_or(usual.min(room))
}

fn turns(history: &[Exchange<'_>]) -> serde_json::Result<Vec<Turn>> {
    let mut turns = Vec::new();
    for (index, exchange) in history.iter().enumerate() {
        if !exchange.reply.is_empty() {
            turns
                .push(Turn::Assistant(exchange.reply.iter().map(block).collect::<Result<_, _>>()?));
        }
        let results = exchange.results.iter().map(|answer| {
            json!({
                "type": "tool_result", "tool_use_id": answer.id,
                "content": answer.text, "is_error": answer.is_error,
            })
        });
        let blocks = results.chain(exchange.texts.iter().copied().map(text_block)).collect();
        // The last mark writes the cache. The one before reads what the last call wrote, which the
        // server would not find by itself behind a turn of more than twenty blocks.
        turns.push(Turn::User(if index + 2 >= history.len() { cached(blocks) } else { blocks }));
    }
    Ok(turns)
}

fn block(part: &Part<'_>) -> serde_json::Result<Box<RawValue>> {
    match part {
        Part::Text(text, _) => to_raw_value(&text_block(text)),
        Part::Call(call, _) => {
            to_raw_value(&ToolUse { id: &call.id, name: &call.name, input: &call.arguments })
        }
        Part::Opaque(raw) => Ok((*raw).to_owned()),
    }
}

fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

/// Marks the end of `blocks` for the cache. A request may have four marks.
fn cached(mut blocks: Vec<Value>) -> Vec<Value> {
    if let Some(last) = blocks.last_mut() {
        last["cache_control"] = json!({"type": "ephemeral"});
    }
    blocks
}

/// Reads `claude-opus-4-6`, `claude-3-5-haiku-20241022`, `vendor/claude-sonnet-4.5` and the like.
fn claude_version(model: &str) -> Option<(u8, u8)> {
    let (_, rest) = model.split_once("claude-")?;
    let mut numbers = rest.split(['-', '.', '@', ':']).map(|word| word.parse::<u8>().ok());
    let major = numbers.find_map(|number| number)?;
    Some((major, numbers.next().flatten().unwrap_or(0)))
}

#[derive(Default)]
pub(super) struct Reader {
    /// By the server's index: the block in the draft, and the block as the server built it.
    open: HashMap<Option<u64>, (usize, Value)>,
    /// Input tokens: uncached, read from the cache, and written to it.
    input: [u64; 3],
}

impl Decoder for Reader {
    fn count_tokens(&mut self, event: &Value, draft: &mut Draft<'_>) {
        match text(&event["type"]) {
            "message_start" => self.usage(&event["message"]["usage"], draft),
            "message_delta" | "error" => self.usage(&event["usage"], draft),
            _ => {}
        }
    }

    fn event(&mut self, event: &Value, _: &str, draft: &mut Draft<'_>) -> Result<(), Fault> {
        let key = event["index"].as_u64();
        match text(&event["type"]) {
            "content_block_start" => self.start(key, &event["content_block"], draft)?,
            "content_block_delta" => self.delta(key, &event["delta"], draft)?,
            "content_block_stop" => {
                if let Some((index, block)) = self.open.remove(&key) {
                    close(index, &block, draft);
                }
            }
            "message_delta" => {
                let delta = &event["delta"];
                draft.stop = Some(match text(&delta["stop_reason"]) {
                    "" => return Ok(()),
                    "max_tokens" => Stop::Length,
                    "model_context_window_exceeded" => return Err(Fault::WindowFull),
                    "refusal" => refusal(text(&delta["stop_details"]["explanation"])),
                    _ => Stop::End,
                });
            }
            "message_stop" => draft.is_closed = true,
            _ => {}
        }
        Ok(())
    }
}

impl Reader {
    fn start(
        &mut self,
        key: Option<u64>,
        block: &Value,
        draft: &mut Draft<'_>,
    ) -> Result<(), Fault> {
        let index = match text(&block["type"]) {
            "tool_use" => draft.push_call(text(&block["id"]), text(&block["name"]))?,
            // An opaque block takes this place once it is whole. Until then it is dropped as empty.
            _ => draft.push(Block::Text(String::new()))?,
        };
        if block["type"] == "text" {
            draft.append(index, text(&block["text"]))?;
            self.open.insert(key, (index, Value::Null));
        } else if block.is_object() {
            draft.tally(&block.to_string())?;
            self.open.insert(key, (index, block.clone()));
        }
        Ok(())
    }

    fn delta(
        &mut self,
        key: Option<u64>,
        delta: &Value,
        draft: &mut Draft<'_>,
    ) -> Result<(), Fault> {
        let (index, block) = self
            .open
            .get_mut(&key)
            .ok_or(Fault::Broken("sent part of a block that is not open"))?;
        let field = match text(&delta["type"]) {
            "text_delta" => return draft.append(*index, text(&delta["text"])),
            "input_json_delta" => return draft.append(*index, text(&delta["partial_json"])),
            "thinking_delta" => "thinking",
            "signature_delta" => "signature",
            _ => return Ok(()),
        };
        let more = draft.tally(text(&delta[field]))?;
        match &mut block[field] {
            Value::String(so_far) => so_far.push_str(more),
            other => *other = json!(more),
        }
        Ok(())
    }

    /// Counts are totals so far, and a later event may leave any of them out.
    fn usage(&mut self, usage: &Value, draft: &mut Draft<'_>) {
        let keys = ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
        for (count, key) in self.input.iter_mut().zip(keys) {
            *count = usage[key].as_u64().unwrap_or(*count);
        }
        let [_, cached, cache_written] = self.input;
        let input = self.input.into_iter().fold(0, u64::saturating_add);
        let output = usage["output_tokens"].as_u64().unwrap_or(draft.tokens.output);
        draft.tokens = Tokens { input, cached, cache_written, output };
    }
}

fn close(index: usize, block: &Value, draft: &mut Draft<'_>) {
    if let Some(call) = draft.call(index) {
        // Some gateways send the whole input at the start.
        let input = block["input"].as_object().filter(|input| !input.is_empty());
        if call.arguments.is_empty() && input.is_some() {
            call.arguments = block["input"].to_string();
        }
    } else if block["type"].is_string() {
        let api = Api::Anthropic.name().to_owned();
        draft.blocks[index] = Block::Opaque { api, data: block.to_string() };
    }
}
