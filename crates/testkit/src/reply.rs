//! What a script answers.

use std::time::Duration;

use serde_json::json;

use crate::Gate;

/// A model's reply, or its failure to give one. The default is an empty reply.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Reply {
    pub(crate) kind: Kind,
    /// Its number among the mock's replies, from which it gets its id.
    pub(crate) serial: u64,
    pub(crate) parts: Vec<Part>,
    pub(crate) end: End,
    pub(crate) usage: Option<(u64, u64)>,
    pub(crate) cache: (u64, u64),
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) delay: Duration,
    pub(crate) held: Option<Gate>,
    pub(crate) paused: Option<Gate>,
    pub(crate) piece: Option<usize>,
}

#[derive(Clone, Debug, Default)]
pub(crate) enum Kind {
    #[default]
    Stream,
    Error {
        status: u16,
        code: Option<String>,
        message: String,
    },
    Raw {
        status: u16,
        body: Vec<u8>,
    },
}

/// A part of an assistant turn, on its way out or back.
#[derive(Clone, Debug, PartialEq, Hash)]
pub(crate) enum Part {
    Text(String),
    Reasoning { text: String, signature: String },
    Call { id: Option<String>, name: String, arguments: String },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum End {
    #[default]
    Done,
    Length,
    WindowFull,
    Refusal(String),
    Error(String),
    Early,
    Dropped,
}

impl Reply {
    /// Says `text`.
    pub fn text(text: impl Into<String>) -> Self {
        Self::default().and_text(text)
    }

    /// Calls a tool. The arguments are a `json!` value, or a string that is sent as it is.
    pub fn call(tool: &str, arguments: impl ToString) -> Self {
        Self::default().and_call(tool, arguments)
    }

    /// Starts with reasoning, which later requests must return unchanged.
    pub fn reasoning(text: impl Into<String>) -> Self {
        Self::default().and_reasoning(text)
    }

    /// The model declines, in a successful response.
    pub fn refusal(reason: impl Into<String>) -> Self {
        Self { end: End::Refusal(reason.into()), ..Self::default() }
    }

    /// An HTTP error, in the API's own format.
    pub fn error(status: u16, message: impl Into<String>) -> Self {
        let kind = Kind::Error { status, code: None, message: message.into() };
        Self { kind, ..Self::default() }
    }

    /// A 429 with `Retry-After`.
    pub fn rate_limited(seconds: u64) -> Self {
        Self::error(429, "Rate limit reached").retry_after(seconds)
    }

    /// The error for an account with no credit left.
    pub fn out_of_credit() -> Self {
        let code = Some("insufficient_quota".to_owned());
        let message = "Your credit balance is too low".to_owned();
        Self { kind: Kind::Error { status: 429, code, message }, ..Self::default() }
    }

    /// A 429 for an allowance that is used up, which says in its body when that resets.
    pub fn usage_limit(resets_in_seconds: u64) -> Self {
        let error = json!({
            "type": "usage_limit_reached", "message": "The usage limit has been reached",
            "resets_in_seconds": resets_in_seconds,
        });
        Self::raw(429, "application/json", json!({"error": error}).to_string())
    }

    /// Never answers.
    pub fn silence() -> Self {
        Self::default().held(&Gate::new())
    }

    /// Exactly these bytes as an event stream.
    pub fn events(body: impl Into<Vec<u8>>) -> Self {
        Self::raw(200, "text/event-stream", body)
    }

    /// Exactly this response.
    pub fn raw(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self { kind: Kind::Raw { status, body: body.into() }, ..Self::default() }
            .header("content-type", content_type)
    }

    /// Adds text.
    pub fn and_text(self, text: impl Into<String>) -> Self {
        self.and(Part::Text(text.into()))
    }

    /// Adds a call with a fresh id.
    pub fn and_call(self, tool: &str, arguments: impl ToString) -> Self {
        self.and(Part::Call { id: None, name: tool.into(), arguments: arguments.to_string() })
    }

    /// Adds a call with this id, which may be empty or used before.
    pub fn and_call_with_id(self, id: &str, tool: &str, arguments: impl ToString) -> Self {
        let id = Some(id.into());
        self.and(Part::Call { id, name: tool.into(), arguments: arguments.to_string() })
    }

    /// Adds reasoning.
    pub fn and_reasoning(self, text: impl Into<String>) -> Self {
        self.and(Part::Reasoning { text: text.into(), signature: String::new() })
    }

    fn and(mut self, part: Part) -> Self {
        self.parts.push(part);
        self
    }

    /// Reports these counts. Otherwise four bytes count as a token.
    pub fn usage(self, input: u64, output: u64) -> Self {
        Self { usage: Some((input, output)), ..self }
    }

    /// Reports how much of the input was read from the cache, and how much was written to it.
    pub fn cache(self, read: u64, written: u64) -> Self {
        Self { cache: (read, written), ..self }
    }

    /// Ends at the output limit.
    pub fn cut_by_length(self) -> Self {
        Self { end: End::Length, ..self }
    }

    /// Ends at the edge of the context window. Responses cannot tell that from the output limit.
    pub fn cut_by_window(self) -> Self {
        Self { end: End::WindowFull, ..self }
    }

    /// Sends a server error in the stream, after the content.
    pub fn then_error(self, message: impl Into<String>) -> Self {
        Self { end: End::Error(message.into()), ..self }
    }

    /// Ends the response in good order, but without the closing events.
    pub fn then_end_early(self) -> Self {
        Self { end: End::Early, ..self }
    }

    /// Drops the connection after the content.
    pub fn then_drop(self) -> Self {
        Self { end: End::Dropped, ..self }
    }

    /// Goes silent for good after the content.
    pub fn then_stall(self) -> Self {
        self.paused(&Gate::new())
    }

    /// Sends nothing until the gate opens.
    pub fn held(self, gate: &Gate) -> Self {
        Self { held: Some(gate.clone()), ..self }
    }

    /// Sends the content at once, and the closing events when the gate opens.
    pub fn paused(self, gate: &Gate) -> Self {
        Self { paused: Some(gate.clone()), ..self }
    }

    /// Takes this long to start. To order events, use a [`Gate`].
    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Sends the body in chunks of this many bytes.
    pub fn in_pieces(self, bytes: usize) -> Self {
        Self { piece: Some(bytes), ..self }
    }

    /// Sets `Retry-After`, to seconds or a date.
    pub fn retry_after(self, value: impl ToString) -> Self {
        self.header("retry-after", value)
    }

    /// Sets a response header.
    pub fn header(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.into(), value.to_string()));
        self
    }
}
