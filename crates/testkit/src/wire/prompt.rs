//! The three APIs, and a request in the form that they share.

use crate::reply::Part;

/// A model API. One server speaks all three, each at its usual path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    /// OpenAI chat completions.
    Chat,
    /// Anthropic Messages.
    Anthropic,
    /// OpenAI Responses.
    Responses,
}

/// A request without its API's wrapping.
#[derive(Default)]
pub(crate) struct Prompt {
    pub(crate) model: String,
    pub(crate) system: String,
    pub(crate) tools: Vec<String>,
    pub(crate) effort: Option<String>,
    pub(crate) items: Vec<Item>,
    /// Whether signed reasoning is valid only after the prefix that it was made with.
    pub(crate) binds_reasoning: bool,
}

#[derive(Hash)]
pub(crate) enum Item {
    User(String),
    Assistant(Vec<Part>),
    Result { id: String, text: String, is_error: bool },
}
