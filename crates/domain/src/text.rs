//! References to stored text, which keep transcripts and outcomes out of memory.

use serde::{Deserialize, Serialize};

use crate::{Json, Position};

/// Shorter answers are stored as they are: a quote would save nothing.
const WORTH_QUOTING: usize = 64;

/// What a result holds in place of a text that is stored as the answer. Release 0.1 follows only
/// quotes from replies, so the text must be in the answer, and that release shows this in the result.
pub const ANSWER_STAND_IN: &str = "[stored as the answer]";

/// Where a text is in the journal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TextRef {
    /// The event that holds it.
    pub at: Position,
    /// Its length in bytes.
    pub len: u32,
    /// If the event is a reply, the bytes of its item that spell the text as a JSON string.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub span: Option<(u32, u32)>,
}

/// An answer as an event holds it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stored {
    /// The text itself.
    Text(String),
    /// A quote from the reply that already holds it.
    Quote(TextRef),
}

pub(crate) fn byte_len(text: &str) -> u32 {
    u32::try_from(text.len()).unwrap_or(u32::MAX)
}

impl TextRef {
    pub(crate) fn whole(at: Position, text: &str) -> Self {
        Self { at, len: byte_len(text), span: None }
    }
}

impl Stored {
    /// Quotes `text` from the reply at `at` if its item spells it, so that it is stored once.
    pub(crate) fn within(text: String, at: Position, item: &Json) -> Self {
        let span = || {
            let spelled = serde_json::to_string(&text).ok()?;
            let start = memchr::memmem::find(item.as_str().as_bytes(), spelled.as_bytes())?;
            Some((u32::try_from(start).ok()?, u32::try_from(start + spelled.len()).ok()?))
        };
        match (WORTH_QUOTING..item.as_str().len()).contains(&text.len()).then(span).flatten() {
            Some(span) => Self::Quote(TextRef { at, len: byte_len(&text), span: Some(span) }),
            None => Self::Text(text),
        }
    }

    pub(crate) fn reference(&self, at: Position) -> TextRef {
        match self {
            Self::Text(text) => TextRef::whole(at, text),
            Self::Quote(quote) => *quote,
        }
    }
}
