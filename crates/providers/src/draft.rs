//! A reply while it streams in.

use homing_agent::model::{Block, Message, Stop, ToolCall};
use serde_json::{Map, Value};

use crate::api::Api;
use crate::fault::Fault;
use crate::history::Ids;

const MAX_BYTES: usize = 8 << 20;
const MAX_BLOCKS: usize = 10_000;

type OnText<'a> = &'a (dyn for<'t> Fn(&'t str) + Send + Sync);

/// What a server counted. `input` includes the other two input counts.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tokens {
    pub(crate) input: u64,
    pub(crate) cached: u64,
    pub(crate) cache_written: u64,
    pub(crate) output: u64,
}

pub(crate) struct Draft<'a> {
    pub(crate) blocks: Vec<Block>,
    pub(crate) tokens: Tokens,
    /// Set once the server has said why the reply ended.
    pub(crate) stop: Option<Stop>,
    /// Set by the stream's last event.
    pub(crate) is_closed: bool,
    bytes: usize,
    on_text: OnText<'a>,
}

impl<'a> Draft<'a> {
    pub(crate) fn new(on_text: OnText<'a>) -> Self {
        Self {
            blocks: Vec::new(),
            tokens: Tokens::default(),
            stop: None,
            is_closed: false,
            bytes: 0,
            on_text,
        }
    }

    pub(crate) fn has_begun(&self) -> bool {
        self.bytes > 0
    }

    /// Notes output that the decoder does not keep, after which silence is a stall.
    pub(crate) fn begin(&mut self) {
        self.bytes = self.bytes.max(1);
    }

    /// Passes text to the reader.
    pub(crate) fn show<'t>(&mut self, text: &'t str) -> Result<&'t str, Fault> {
        if !self.tally(text)?.is_empty() {
            (self.on_text)(text);
        }
        Ok(text)
    }

    /// Counts text towards the bound on a reply. All that a decoder keeps passes through here.
    pub(crate) fn tally<'t>(&mut self, text: &'t str) -> Result<&'t str, Fault> {
        self.bytes += text.len();
        if self.bytes > MAX_BYTES {
            return Err(Fault::TooLarge("a reply of more than 8 MiB"));
        }
        Ok(text)
    }

    /// Adds a block and gives its index.
    pub(crate) fn push(&mut self, block: Block) -> Result<usize, Fault> {
        if self.blocks.len() == MAX_BLOCKS {
            return Err(Fault::TooLarge("a reply of more than 10,000 parts"));
        }
        self.blocks.push(block);
        Ok(self.blocks.len() - 1)
    }

    pub(crate) fn push_call(&mut self, id: &str, name: &str) -> Result<usize, Fault> {
        let id = self.tally(id)?.to_owned();
        let name = self.tally(name)?.to_owned();
        self.push(Block::Call(ToolCall { id, name, arguments: String::new() }))
    }

    pub(crate) fn push_opaque(&mut self, api: Api, data: &str) -> Result<usize, Fault> {
        let data = self.tally(data)?.to_owned();
        self.push(Block::Opaque { api: api.name().to_owned(), data })
    }

    /// Keeps fields that must go back with the next block, for which a [`Block`] has no place.
    pub(crate) fn push_fields(
        &mut self,
        api: Api,
        from: &Value,
        keys: &[&str],
    ) -> Result<(), Fault> {
        let present = keys.iter().filter(|key| !from[**key].is_null());
        let fields: Map<_, _> = present.map(|key| (key.to_string(), from[*key].clone())).collect();
        if !fields.is_empty() {
            let data = self.tally(&Value::Object(fields).to_string())?.to_owned();
            self.push(Block::Opaque { api: api.fields_tag(), data })?;
        }
        Ok(())
    }

    /// Extends a block's text or arguments.
    pub(crate) fn append(&mut self, index: usize, delta: &str) -> Result<(), Fault> {
        self.tally(delta)?;
        match self.blocks.get_mut(index) {
            Some(Block::Text(text)) if !delta.is_empty() => {
                text.push_str(delta);
                (self.on_text)(delta);
            }
            Some(Block::Call(call)) => call.arguments.push_str(delta),
            _ => {}
        }
        Ok(())
    }

    pub(crate) fn call(&mut self, index: usize) -> Option<&mut ToolCall> {
        match self.blocks.get_mut(index)? {
            Block::Call(call) => Some(call),
            _ => None,
        }
    }

    pub(crate) fn has_counts(&self) -> bool {
        self.tokens.input > 0 || self.tokens.output > 0
    }

    /// The server's counts or, so that budgets hold where it gave none, a token for four bytes.
    pub(crate) fn tokens_or_estimate(&self, prompt_bytes: usize) -> Tokens {
        if self.has_counts() {
            return self.tokens;
        }
        let [input, output] = [prompt_bytes, self.bytes].map(|bytes| bytes.div_ceil(4) as u64);
        Tokens { input, output, ..Tokens::default() }
    }

    /// The finished blocks, with ids that no other call in the conversation has.
    pub(crate) fn into_blocks(mut self, stop: &Stop, history: &[&Message]) -> Vec<Block> {
        self.blocks.retain(|block| match block {
            Block::Text(text) => !text.is_empty(),
            // What a model began before it refused must not run.
            Block::Call(_) | Block::Opaque { .. } => !matches!(stop, Stop::Refusal(_)),
        });
        let mut ids = None;
        let last = self.blocks.len().saturating_sub(1);
        for (index, block) in self.blocks.iter_mut().enumerate() {
            let Block::Call(call) = block else { continue };
            call.id = ids.get_or_insert_with(|| Ids::used_in(history)).claim(&call.id);
            let was_cut = *stop == Stop::Length && index == last;
            if call.arguments.trim().is_empty() && !was_cut {
                call.arguments = "{}".to_owned();
            }
        }
        self.blocks
    }
}
