//! The habits of real services, over chat completions.

/// A service for [`MockModel::playing`](crate::MockModel::playing).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    /// Streams `reasoning_content` even when it is empty, and wants it back in every reply.
    DeepSeek,
    /// Checks tool calls itself, has its own field for reasoning, and counts tokens in `x_groq`.
    Groq,
    /// Has its own words for an overflow.
    Kimi,
    /// Takes tools only over Responses, as with its current models.
    OpenAi,
    /// Signs reasoning in `reasoning_details`, wraps its providers' errors and takes cache marks.
    OpenRouter,
    /// Has its own words for an overflow.
    Qwen,
    /// Counts reasoning only in `total_tokens`.
    Xai,
    /// Has its own words for an overflow.
    Zai,
}

/// The default is a server with no habits.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Habits {
    pub(crate) reasoning: ReasoningStyle,
    pub(crate) overflow: Option<&'static str>,
    pub(crate) checks_calls: bool,
    pub(crate) counts_in_extension: bool,
    pub(crate) counts_reasoning_apart: bool,
    pub(crate) refuses_tools: bool,
    pub(crate) takes_cache_marks: bool,
    pub(crate) wraps_errors: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum ReasoningStyle {
    /// In `reasoning_content`, if there is any.
    #[default]
    Content,
    /// In `reasoning_content`, always.
    RequiredContent,
    /// In `reasoning`.
    Plain,
    /// In `reasoning`, and signed in `reasoning_details`.
    Details,
}

impl Service {
    /// For tests that run on each.
    pub const ALL: [Self; 8] = [
        Self::DeepSeek,
        Self::Groq,
        Self::Kimi,
        Self::OpenAi,
        Self::OpenRouter,
        Self::Qwen,
        Self::Xai,
        Self::Zai,
    ];

    pub(crate) fn habits(self) -> Habits {
        let none = Habits::default();
        match self {
            Self::DeepSeek => Habits { reasoning: ReasoningStyle::RequiredContent, ..none },
            Self::Groq => Habits {
                reasoning: ReasoningStyle::Plain,
                overflow: Some("Please reduce the length of the messages or completion."),
                checks_calls: true,
                counts_in_extension: true,
                ..none
            },
            Self::Kimi => {
                Habits { overflow: Some("Your request exceeded model token limit: 8192"), ..none }
            }
            Self::OpenAi => Habits { refuses_tools: true, ..none },
            Self::OpenRouter => Habits {
                reasoning: ReasoningStyle::Details,
                takes_cache_marks: true,
                wraps_errors: true,
                ..none
            },
            Self::Qwen => {
                Habits { overflow: Some("Range of input length should be [1, 8192]"), ..none }
            }
            Self::Xai => Habits { counts_reasoning_apart: true, ..none },
            Self::Zai => Habits { overflow: Some("Prompt exceeds max length"), ..none },
        }
    }
}
