//! A stored conversation in the shape that every API accepts.
//!
//! How a message is written never depends on later turns, so each request starts with the one
//! before it and the provider's cache keeps working. Missing or surplus results are not made up
//! for: that would hide a fault in the transcript.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use homing_agent::model::{Block, Message, ToolCall, ToolResult};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::api::Api;
use crate::json;

/// Stands for text where an API takes none that is blank.
const EMPTY: &str = "(empty)";

/// A reply, and all that the model was told after it. Only the first has no reply.
#[derive(Default)]
pub(crate) struct Exchange<'a> {
    pub(crate) reply: Vec<Part<'a>>,
    /// In the order of the calls.
    pub(crate) results: Vec<CallResult<'a>>,
    pub(crate) texts: Vec<&'a str>,
}

pub(crate) type Fields = Map<String, Value>;

pub(crate) enum Part<'a> {
    Text(&'a str, Fields),
    Call(Call, Fields),
    Opaque(&'a RawValue),
}

/// A call with a unique id, a valid name and an object for its arguments.
pub(crate) struct Call {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) arguments: Box<RawValue>,
}

pub(crate) struct CallResult<'a> {
    pub(crate) id: String,
    pub(crate) text: &'a str,
    pub(crate) is_error: bool,
    position: usize,
}

impl<'a> CallResult<'a> {
    /// The text for an API that has no error flag.
    pub(crate) fn labelled(&self) -> Cow<'a, str> {
        if self.is_error { format!("Error: {}", self.text).into() } else { self.text.into() }
    }
}

pub(crate) fn arrange<'a>(api: Api, messages: &[&'a Message]) -> Vec<Exchange<'a>> {
    let mut arranger = Arranger { api, ids: Ids::default(), open: HashMap::new() };
    let (mut all, mut current) = (Vec::new(), Exchange::default());
    for message in messages {
        match message {
            Message::User(text) => current.texts.push(or_empty(text)),
            Message::Result(result) => current.results.push(arranger.answer(result)),
            Message::Assistant(blocks) => {
                let next = Exchange { reply: arranger.reply(blocks), ..Exchange::default() };
                all.push(std::mem::replace(&mut current, next));
            }
        }
    }
    all.push(current);
    for exchange in &mut all {
        exchange.results.sort_by_key(|answer| answer.position);
        // A reply with nothing after it would be taken as the start of the next one, or refused.
        if exchange.results.is_empty() && exchange.texts.is_empty() {
            exchange.texts.push("Continue.");
        }
    }
    all
}

struct Arranger<'a> {
    api: Api,
    ids: Ids,
    /// The calls of the last reply: from the stored id to the position and the id that is sent.
    open: HashMap<&'a str, (usize, String)>,
}

impl<'a> Arranger<'a> {
    fn reply(&mut self, blocks: &'a [Block]) -> Vec<Part<'a>> {
        self.open.clear();
        let (mut parts, mut pending) = (Vec::new(), Fields::new());
        for block in blocks {
            let fields = std::mem::take(&mut pending);
            match block {
                Block::Text(text) if text.trim().is_empty() => {}
                Block::Text(text) => parts.push(Part::Text(text, fields)),
                Block::Call(call) => parts.push(Part::Call(self.call(call), fields)),
                Block::Opaque { api, data } if api == self.api.name() => {
                    parts.extend(serde_json::from_str(data).ok().map(Part::Opaque));
                }
                Block::Opaque { api, data } if *api == self.api.fields_tag() => {
                    pending = serde_json::from_str(data).unwrap_or_default();
                }
                Block::Opaque { .. } => {}
            }
        }
        // Reasoning that led to nothing, as when a reply was cut short, is refused.
        while parts.pop_if(|part| matches!(part, Part::Opaque(_))).is_some() {}
        if parts.is_empty() {
            parts.push(Part::Text(EMPTY, Fields::new()));
        }
        parts
    }

    fn call(&mut self, call: &'a ToolCall) -> Call {
        // Other servers want their own ids back, dots and colons included.
        let id = match self.api {
            Api::Anthropic => self.ids.claim(&identifier(&call.id)),
            _ => self.ids.claim(&call.id),
        };
        self.open.insert(&call.id, (self.open.len(), id.clone()));
        Call { id, name: identifier(&call.name), arguments: object(&call.arguments) }
    }

    fn answer(&self, result: &'a ToolResult) -> CallResult<'a> {
        let call = self.open.get(result.call.as_str()).cloned();
        let (position, id) = call.unwrap_or_else(|| (usize::MAX, result.call.clone()));
        CallResult { id, text: or_empty(&result.text), is_error: result.is_error, position }
    }
}

/// The call ids of a conversation. Local servers leave them out, or start again in each reply.
#[derive(Default)]
pub(crate) struct Ids(HashSet<String>);

impl Ids {
    pub(crate) fn used_in(messages: &[&Message]) -> Self {
        let blocks = messages.iter().flat_map(|message| match message {
            Message::Assistant(blocks) => blocks.as_slice(),
            _ => &[],
        });
        let ids = blocks.filter_map(|block| match block {
            Block::Call(call) => Some(call.id.clone()),
            _ => None,
        });
        Self(ids.collect())
    }

    /// `wanted` if it is free, and otherwise a new id.
    pub(crate) fn claim(&mut self, wanted: &str) -> String {
        let (mut id, mut number) = (wanted.to_owned(), self.0.len());
        while id.is_empty() || !self.0.insert(id.clone()) {
            // Nine letters and digits, which Mistral's templates insist on.
            id = format!("call{number:05}");
            number += 1;
        }
        id
    }
}

fn or_empty(text: &str) -> &str {
    if text.trim().is_empty() { EMPTY } else { text }
}

/// Makes `text` match `[A-Za-z0-9_-]{1,64}`.
fn identifier(text: &str) -> String {
    let valid = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    if text.is_empty() { "unnamed".to_owned() } else { text.chars().take(64).map(valid).collect() }
}

/// Servers parse past arguments, so one half-written call would spoil every later request.
fn object(arguments: &str) -> Box<RawValue> {
    let text = match json::parse(arguments) {
        Some((Value::Object(_), text)) => text.into_owned(),
        _ => "{}".to_owned(),
    };
    RawValue::from_string(text).unwrap_or_default()
}
