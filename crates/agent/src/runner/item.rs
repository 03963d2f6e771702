//! The built-in loop's transcript entries.

use homing_domain::Json;
use homing_runtime::{Envelope, EnvelopeKind, Status};
use serde::{Deserialize, Serialize};

use super::acp::Note as AcpNote;
use super::hosted::Note;
use crate::model::{Block, Message, ToolCall, ToolResult};
use crate::tool::{CallResult, ToolError};

/// The task of a root that is to wait for its user's first message. No model is shown it.
pub const OPENING: &str = "<homing:opening/>";

/// One entry of a built-in agent's history.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "Record", into = "Record")]
pub struct Item {
    /// What a model is shown.
    pub(super) message: Message,
    pub(super) source: Source,
    /// For an agent that speaks ACP, what a later run needs to know of its session.
    pub(super) acp: Option<Box<AcpNote>>,
    /// For a reply, the provider's count of the prompt that led to it.
    pub(super) prompt_tokens: Option<u64>,
    /// For a reply, whether it was stored ahead of the check of its work.
    pub(super) before_check: bool,
    /// For a reminder or a result, why it hands an answer back.
    pub(super) retry_reason: Option<RetryReason>,
    /// For a framework's agent, the same in the framework's own form, which only its host reads.
    pub(super) native: Option<Json>,
}

/// Where an entry came from.
#[derive(Clone, Debug)]
pub(super) enum Source {
    /// A reply, or a result.
    Turn,
    /// The runtime's stand-in for the result of a call that was cut off.
    Lost,
    /// The task that opens a conversation.
    Opening,
    /// An envelope.
    Mail(Mail),
    /// Something that a script did.
    Script(Box<Note>),
    /// The loop itself, asking for another try.
    Reminder(String),
    /// A compaction, which keeps the requests word for word. `kept` entries from before it follow it.
    Summary { requests: String, text: String, kept: usize },
}

/// Why an answer was handed back. This is a stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum RetryReason {
    CutOff,
    Empty,
    MalformedReport,
    FailedCheck,
    RejectedCall,
    PrintedCall,
    /// Children were still working, so it will be asked for again.
    Held,
    /// It is asked for now, since no other turn is left.
    LastTurn,
    /// One that a later release added.
    #[serde(other)]
    Other,
}

#[derive(Clone, Debug)]
pub(super) struct Mail {
    pub(super) kind: EnvelopeKind,
    pub(super) from: Option<String>,
    pub(super) status: Option<Status>,
    /// Which of the sender's assignments an outcome is of.
    pub(super) assignment: Option<u32>,
    pub(super) error: Option<String>,
    /// With no frame. An outcome's is cut as the framed one is.
    pub(super) text: String,
    /// Whether it says what the session is to do: its task, or a word from its user or parent.
    pub(super) is_request: bool,
}

/// The stored format. Envelopes are stored by the runtime, and never come here.
#[derive(Serialize, Deserialize)]
struct Record {
    #[serde(flatten)]
    stored: Stored,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    acp: Option<Box<AcpNote>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    prompt_tokens: Option<u64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    before_check: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    retry_reason: Option<RetryReason>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    native: Option<Json>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stored {
    Assistant(Vec<Block>),
    Result(ToolResult),
    Reminder(String),
    Script(Box<Note>),
    Summary {
        requests: String,
        text: String,
        #[serde(default)]
        kept: usize,
    },
}

impl From<Record> for Item {
    fn from(
        Record { stored, acp, prompt_tokens, before_check, retry_reason, native }: Record,
    ) -> Self {
        Self { acp, prompt_tokens, before_check, retry_reason, native, ..stored.into() }
    }
}

impl From<Stored> for Item {
    fn from(stored: Stored) -> Self {
        let (message, source) = match stored {
            Stored::Assistant(blocks) => (Message::Assistant(blocks), Source::Turn),
            Stored::Result(result) => (Message::Result(result), Source::Turn),
            Stored::Script(note) => (note.message(), Source::Script(note)),
            Stored::Reminder(text) => (
                Message::User(format!("<homing:notice>\n{text}\n</homing:notice>")),
                Source::Reminder(text),
            ),
            Stored::Summary { requests, text, kept } => {
                let note = "The conversation so far was too long to keep. This is its summary.";
                let shown =
                    format!("{requests}\n\n<homing:notice>\n{note}\n\n{text}\n</homing:notice>");
                (Message::User(shown), Source::Summary { requests, text, kept })
            }
        };
        Self::new(message, source)
    }
}

impl From<Item> for Record {
    fn from(item: Item) -> Self {
        let stored = match (item.source, item.message) {
            (Source::Summary { requests, text, kept }, _) => {
                Stored::Summary { requests, text, kept }
            }
            (Source::Script(note), _) => Stored::Script(note),
            (Source::Reminder(text), _) | (_, Message::User(text)) => Stored::Reminder(text),
            (_, Message::Assistant(blocks)) => Stored::Assistant(blocks),
            (_, Message::Result(result)) => Stored::Result(result),
        };
        Self {
            stored,
            acp: item.acp,
            prompt_tokens: item.prompt_tokens,
            before_check: item.before_check,
            retry_reason: item.retry_reason,
            native: item.native,
        }
    }
}

impl Item {
    fn new(message: Message, source: Source) -> Self {
        Self {
            message,
            source,
            acp: None,
            prompt_tokens: None,
            before_check: false,
            retry_reason: None,
            native: None,
        }
    }

    pub(super) fn admit(envelope: &Envelope) -> Self {
        if let Some(call) = envelope.call() {
            return Self {
                source: Source::Lost,
                ..Self::result(call, Err(ToolError::Model(envelope.text().to_owned())))
            };
        }
        if envelope.kind() == EnvelopeKind::Task && envelope.text() == OPENING {
            return Self { source: Source::Opening, ..Self::reminder("A conversation begins.") };
        }
        let from = envelope.sender().map(|id| id.name().to_owned());
        let mut shown = envelope.framed();
        if let (Some(child), Some(cut)) = (&from, envelope.cut_at()) {
            shown += &format!(
                "\nThe rest is available from read_result with child \"{child}\" and offset {cut}."
            );
        }
        let text = envelope
            .outcome()
            .map_or(envelope.text(), |it| it.output.as_deref().unwrap_or_default());
        let mail = Mail {
            kind: envelope.kind(),
            from: if envelope.is_from_parent() { Some("parent".to_owned()) } else { from },
            status: envelope.outcome().map(|outcome| outcome.status),
            assignment: envelope.outcome().map(|outcome| outcome.assignment),
            error: envelope.outcome().and_then(|outcome| outcome.error()),
            text: text[..envelope.cut_at().unwrap_or(text.len())].to_owned(),
            is_request: matches!(envelope.kind(), EnvelopeKind::Task | EnvelopeKind::User)
                || envelope.is_from_parent(),
        };
        Self::new(Message::User(shown), Source::Mail(mail))
    }

    pub(super) fn script(note: Note) -> Self {
        Stored::Script(Box::new(note)).into()
    }

    pub(super) fn assistant(blocks: Vec<Block>) -> Self {
        Stored::Assistant(blocks).into()
    }

    pub(super) fn result(call: &str, result: CallResult) -> Self {
        let is_error = result.is_err();
        let text = result.unwrap_or_else(|error| error.to_string());
        Stored::Result(ToolResult { call: call.to_owned(), text, is_error }).into()
    }

    /// The text may quote a program's output, so frame markers in it are escaped.
    pub(super) fn reminder(text: &str) -> Self {
        Stored::Reminder(Envelope::escape(text)).into()
    }

    pub(super) fn summary(requests: String, text: &str, kept: usize) -> Self {
        Stored::Summary { requests, text: Envelope::escape(text), kept }.into()
    }

    /// What a model is shown.
    pub fn message(&self) -> &Message {
        &self.message
    }

    pub(super) fn request(&self) -> Option<&str> {
        match &self.source {
            Source::Mail(mail) if mail.is_request => Some(&mail.text),
            Source::Summary { requests, .. } => Some(requests),
            _ => None,
        }
    }

    pub(super) fn blocks(&self) -> Option<&[Block]> {
        if let Message::Assistant(blocks) = &self.message { Some(blocks) } else { None }
    }
}

/// The part of a history that a model is shown.
pub(super) fn shown(history: &[Item]) -> &[Item] {
    match history {
        [Item { source: Source::Opening, .. }, rest @ ..] => rest,
        all => all,
    }
}

pub(super) fn text_of(blocks: &[Block]) -> String {
    let texts = blocks
        .iter()
        .filter_map(|b| if let Block::Text(text) = b { Some(text.as_str()) } else { None });
    texts.collect::<Vec<_>>().join("\n")
}

pub(super) fn calls_of(blocks: &[Block]) -> impl Iterator<Item = &ToolCall> {
    blocks.iter().filter_map(|block| if let Block::Call(call) = block { Some(call) } else { None })
}

/// Everything that the session has been asked to do, oldest first.
pub(super) fn requests(history: &[Item]) -> String {
    history.iter().filter_map(Item::request).collect::<Vec<_>>().join("\n\n")
}
