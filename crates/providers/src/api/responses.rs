//! OpenAI Responses, with nothing stored on the server: reasoning travels encrypted.

use std::borrow::Cow;

use homing_agent::model::{Block, Request, Stop};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::kind::Api;
use super::wire::{Decoder, FILTERED, Target, list, non_blank, output_tokens, refusal};
use crate::complaint::Complaint;
use crate::draft::{Draft, Tokens};
use crate::fault::Fault;
use crate::history::{Exchange, Fields, Part};
use crate::json::{count, text};

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    stream: bool,
    store: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    include: Option<[&'a str; 1]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_output_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_cache_key: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    instructions: Option<&'a str>,
    input: Vec<Item<'a>>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Item<'a> {
    Built(Value),
    Kept(&'a RawValue),
}

pub(super) fn encode(
    target: &Target<'_>,
    request: &Request<'_>,
    history: &[Exchange<'_>],
) -> serde_json::Result<Vec<u8>> {
    // Left to its default, `strict` makes every optional argument required.
    let tools = request.tools.iter().map(|tool| {
        json!({
            "type": "function", "name": tool.name, "description": tool.description,
            "parameters": tool.parameters, "strict": false,
        })
    });
    // The models from before reasoning refuse both parameters.
    let reasons = !["gpt-3", "gpt-4"].iter().any(|old| target.model.starts_with(old));
    serde_json::to_vec(&Body {
        model: target.model,
        stream: true,
        store: false,
        include: reasons.then_some(["reasoning.encrypted_content"]),
        max_output_tokens: target.settings.max_output_tokens,
        reasoning: request.effort.filter(|_| reasons).map(|effort| json!({"effort": effort})),
        prompt_cache_key: target.cache_key(request.cache_key),
        tools: tools.collect(),
        instructions: non_blank(request.system),
        input: history.iter().flat_map(items).collect(),
    })
}

fn items<'a>(exchange: &'a Exchange<'a>) -> impl Iterator<Item = Item<'a>> {
    let reply = exchange.reply.iter().map(|part| match part {
        Part::Opaque(raw) => Item::Kept(raw),
        Part::Text(text, fields) => {
            let content = json!([{"type": "output_text", "text": text, "annotations": []}]);
            let mut item = json!({"type": "message", "role": "assistant", "content": content});
            if fields.contains_key("id") {
                item["status"] = json!("completed");
            }
            with(item, fields)
        }
        Part::Call(call, fields) => {
            let item = json!({
                "type": "function_call", "call_id": call.id,
                "name": call.name, "arguments": call.arguments.get(),
            });
            with(item, fields)
        }
    });
    let results = exchange.results.iter().map(|answer| {
        json!({"type": "function_call_output", "call_id": answer.id, "output": answer.labelled()})
    });
    let content: Vec<_> =
        exchange.texts.iter().map(|text| json!({"type": "input_text", "text": text})).collect();
    let user = (!content.is_empty())
        .then(|| json!({"type": "message", "role": "user", "content": content}));
    reply.chain(results.chain(user).map(Item::Built))
}

fn with(mut item: Value, fields: &Fields) -> Item<'static> {
    for (key, value) in fields {
        item[key] = value.clone();
    }
    Item::Built(item)
}

/// Takes each item whole from its `done` event, and deltas only to show text as it comes. So it
/// needs no `output_index`, which llama.cpp leaves out, and items may overlap.
#[derive(Default)]
pub(super) struct Reader {
    /// Text that has been shown and whose item is not done.
    unfinished_text: String,
    has_items: bool,
    has_reasoning: bool,
    refusal: Option<String>,
    output_limit: Option<u64>,
}

#[derive(Deserialize)]
struct Done<'a> {
    #[serde(borrow)]
    item: &'a RawValue,
}

impl Decoder for Reader {
    fn count_tokens(&mut self, event: &Value, draft: &mut Draft<'_>) {
        if let usage @ Value::Object(_) = &event["response"]["usage"] {
            let input = count(&usage["input_tokens"]);
            draft.tokens = Tokens {
                input,
                cached: count(&usage["input_tokens_details"]["cached_tokens"]),
                cache_written: count(&usage["input_tokens_details"]["cache_write_tokens"]),
                output: output_tokens(usage, input, "output_tokens"),
            };
        }
    }

    fn event(&mut self, event: &Value, raw: &str, draft: &mut Draft<'_>) -> Result<(), Fault> {
        match text(&event["type"]) {
            "response.output_text.delta" => {
                self.unfinished_text += draft.show(text(&event["delta"]))?;
            }
            "response.function_call_arguments.delta" | "response.reasoning_text.delta" => {
                draft.begin();
            }
            "response.output_item.done" => {
                let done: Done<'_> = serde_json::from_str(raw)
                    .map_err(|_| Fault::Broken("finished an item without sending it"))?;
                self.item(&event["item"], done.item.get(), draft)?;
            }
            kind @ ("response.completed" | "response.incomplete") => {
                self.end(&event["response"], kind == "response.incomplete", draft)?;
            }
            "response.failed" => {
                return Err(Complaint::from_json(None, &event["response"]).into());
            }
            _ => {}
        }
        Ok(())
    }
}

impl Reader {
    pub(super) fn new(target: &Target<'_>) -> Self {
        Self { output_limit: target.settings.max_output_tokens, ..Self::default() }
    }

    fn item(&mut self, item: &Value, raw: &str, draft: &mut Draft<'_>) -> Result<(), Fault> {
        self.has_items = true;
        // The server pairs reasoning with what follows it by id, and refuses either one alone.
        let keep: &[&str] = if self.has_reasoning { &["id", "phase"] } else { &["phase"] };
        match text(&item["type"]) {
            // With neither, it only refers to something that was not stored.
            "reasoning"
                if !text(&item["encrypted_content"]).is_empty()
                    || !list(&item["content"]).is_empty() =>
            {
                self.has_reasoning = true;
                draft.push_opaque(Api::Responses, raw)?;
            }
            "function_call" => {
                draft.push_fields(Api::Responses, item, keep)?;
                let index = draft.push_call(text(&item["call_id"]), text(&item["name"]))?;
                draft.append(index, text(&item["arguments"]))?;
            }
            "message" => {
                let parts = list(&item["content"]);
                if let Some(part) = parts.iter().find(|part| part["type"] == "refusal") {
                    self.refusal = Some(text(&part["refusal"]).to_owned());
                }
                let whole: String = parts.iter().map(|part| text(&part["text"])).collect();
                let shown = std::mem::take(&mut self.unfinished_text);
                draft.show(whole.get(shown.len()..).unwrap_or_default())?;
                let whole = if whole.is_empty() { shown } else { whole };
                if !whole.is_empty() {
                    draft.push_fields(Api::Responses, item, keep)?;
                    draft.push(Block::Text(whole))?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn end(&mut self, response: &Value, is_cut: bool, draft: &mut Draft<'_>) -> Result<(), Fault> {
        if !self.has_items {
            for item in list(&response["output"]) {
                self.item(item, &item.to_string(), draft)?;
            }
        }
        if !self.unfinished_text.is_empty() {
            draft.push(Block::Text(std::mem::take(&mut self.unfinished_text)))?;
        }
        draft.stop = Some(match &self.refusal {
            Some(reason) => refusal(reason),
            None if response["incomplete_details"]["reason"] == "content_filter" => {
                refusal(FILTERED)
            }
            None if is_cut || response["status"] == "incomplete" => Stop::Length,
            // llama.cpp calls a reply completed even when the limit cut it.
            None if self.output_limit == Some(draft.tokens.output) => Stop::Length,
            None => Stop::End,
        });
        draft.is_closed = true;
        Ok(())
    }
}
