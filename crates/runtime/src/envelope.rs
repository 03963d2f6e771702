//! An inbox item with its text, and the frame in which a model sees it.

mod samples;

use std::fmt::Write;

use homing_domain::{EnvelopeKind, Review, SessionId};
use serde::Serialize;

use crate::Outcome;

const NOT_RUN: &str = "This call was not run: the session was stopped first.";
const UNKNOWN: &str = "Outcome unknown: this call was started, but its result was lost when the run was interrupted. It may have taken effect in whole or in part. Check before you repeat it.";

/// One inbox item: a task, a message, a question, a child's outcome, a notice or a timer's note.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Envelope {
    /// Its number among the session's envelopes. The notice for a lost call has none.
    pub(crate) seq: Option<u64>,
    /// `task`, `user`, `message`, `question`, `outcome`, `notice` or `timer`.
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub(crate) kind: EnvelopeKind,
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub(crate) from: Option<SessionId>,
    /// An outcome's text is in `outcome`.
    #[serde(skip_serializing_if = "String::is_empty")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub(crate) text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) outcome: Option<Box<Outcome>>,
    /// The call whose result this notice stands in for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) call: Option<String>,
    #[serde(skip)]
    pub(crate) from_parent: bool,
    #[serde(skip)]
    pub(crate) max_outcome_bytes: usize,
}

impl Envelope {
    pub(crate) fn lost_call(call: String, started: bool) -> Self {
        Self {
            seq: None,
            kind: EnvelopeKind::Notice,
            from: None,
            text: if started { UNKNOWN } else { NOT_RUN }.to_owned(),
            outcome: None,
            call: Some(call),
            from_parent: false,
            max_outcome_bytes: 0,
        }
    }

    /// Its number among the session's envelopes. The notice for a lost call has none.
    pub fn seq(&self) -> Option<u64> {
        self.seq
    }

    /// What it carries.
    pub fn kind(&self) -> EnvelopeKind {
        self.kind
    }

    /// The session that sent it, if one did.
    pub fn sender(&self) -> Option<&SessionId> {
        self.from.as_ref()
    }

    /// Whether it is a message from the session's parent.
    pub fn is_from_parent(&self) -> bool {
        self.from_parent
    }

    /// Its whole text, with no frame. For an outcome, that is the child's output, or else why it has
    /// none.
    pub fn text(&self) -> &str {
        let cause =
            self.outcome().filter(|it| it.output.is_none()).and_then(|it| it.causes.first());
        cause.map_or(self.body(), |cause| &cause.message)
    }

    fn body(&self) -> &str {
        self.outcome.as_ref().and_then(|outcome| outcome.output.as_deref()).unwrap_or(&self.text)
    }

    /// The child's outcome, if that is what it carries.
    pub fn outcome(&self) -> Option<&Outcome> {
        self.outcome.as_deref()
    }

    /// The id of the tool call whose result this notice stands in for, if it does.
    ///
    /// A call that was started and then cut off is never run again, nor is one that was open when
    /// its session was stopped. Admit this as its result.
    pub fn call(&self) -> Option<&str> {
        self.call.as_deref()
    }

    /// The byte at which [`Envelope::framed`] cuts an outcome longer than `max_outcome_bytes`.
    pub fn cut_at(&self) -> Option<usize> {
        let (text, max) = (self.body(), self.max_outcome_bytes);
        (self.outcome.is_some() && text.len() > max).then(|| text.floor_char_boundary(max))
    }

    /// The text to show a model. A task or a user's message is as it was written. Anything else is
    /// in a frame that names its sender, which nothing inside it can close or imitate.
    pub fn framed(&self) -> String {
        let name = self.from.as_ref().map_or("", SessionId::name);
        let from = if self.from_parent { "parent" } else { name };
        match (self.kind, &self.outcome) {
            (_, Some(outcome)) => self.framed_outcome(outcome),
            (EnvelopeKind::Message, _) => {
                frame("message", &format!(" from=\"{from}\""), &self.text)
            }
            (EnvelopeKind::Question, _) => {
                frame("question", &format!(" from=\"{from}\""), &self.text)
            }
            (EnvelopeKind::Notice, _) => frame("notice", "", &self.text),
            (EnvelopeKind::Timer, _) => frame("timer", "", &self.text),
            _ => self.text.clone(),
        }
    }

    /// Defuses each `<` that a reader could take for the start of a frame marker.
    ///
    /// Frames do this to what they hold. Use it on other text of a child that a model will see.
    pub fn escape(text: &str) -> String {
        let mut parts = text.split('<');
        let mut escaped = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let word = part.trim_start_matches(|c: char| !c.is_alphanumeric());
            let is_marker = word.get(..6).is_some_and(|word| word.eq_ignore_ascii_case("homing"));
            escaped.push_str(if is_marker { "&lt;" } else { "<" });
            escaped.push_str(part);
        }
        escaped
    }

    fn framed_outcome(&self, outcome: &Outcome) -> String {
        let mut attributes =
            format!(" child=\"{}\" status=\"{}\"", outcome.session.name(), outcome.status);
        if let Some(review) = outcome.review {
            let word = if review == Review::Approved { "approved" } else { "unverified" };
            let _ = write!(attributes, " review=\"{word}\"");
        }
        let text = self.body();
        if let Some(cut) = self.cut_at() {
            let _ = write!(attributes, " shown_bytes=\"{cut}\" total_bytes=\"{}\"", text.len());
        }
        let shown = Some(&text[..self.cut_at().unwrap_or(text.len())]).filter(|t| !t.is_empty());
        let error = outcome.error().map(|error| format!("error: {error}"));
        let details = outcome.details.iter().map(|(name, value)| format!("{name}: {value}"));
        let lines: Vec<String> =
            error.into_iter().chain(details).chain(shown.map(str::to_owned)).collect();
        frame("outcome", &attributes, &lines.join("\n"))
    }
}

impl From<Envelope> for String {
    fn from(envelope: Envelope) -> Self {
        envelope.framed()
    }
}

fn frame(tag: &str, attributes: &str, body: &str) -> String {
    format!("<homing:{tag}{attributes}>\n{}\n</homing:{tag}>", Envelope::escape(body))
}
