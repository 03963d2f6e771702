//! How services differ within one API, as data. The clients know no service by name.

use crate::api::Api;
use crate::config::BaseUrl;

/// What a request may hold beyond what every server of its API takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    Plain,
    /// `max_completion_tokens` and `prompt_cache_key`, and parallel calls without being asked.
    OpenAi,
    /// Anthropic's cache marks in chat completions, which a router passes on to Claude.
    CacheMarks,
}

/// A service that is known by its address.
struct Service {
    /// Its host is one of these, or below one.
    domains: &'static [&'static str],
    /// Its best API, and how a `base_url` must end for that to be served there.
    api: (Api, &'static str),
    /// The vendor whose key it takes.
    vendor: Option<&'static str>,
    /// The dialect of the models whose names hold this text.
    dialect: (&'static str, Dialect),
}

const SERVICES: &[Service] = &[
    Service {
        domains: &["api.anthropic.com"],
        api: (Api::Anthropic, ""),
        vendor: Some("anthropic"),
        dialect: ("", Dialect::Plain),
    },
    // With its regions, such as eu.api.openai.com.
    Service {
        domains: &["api.openai.com"],
        api: (Api::Responses, ""),
        vendor: Some("openai"),
        dialect: ("", Dialect::OpenAi),
    },
    // The older address of one deployment has only chat completions.
    Service {
        domains: &["openai.azure.com", "cognitiveservices.azure.com"],
        api: (Api::Responses, "/openai/v1"),
        vendor: None,
        dialect: ("", Dialect::OpenAi),
    },
    Service {
        domains: &["openrouter.ai"],
        api: (Api::Chat, ""),
        vendor: None,
        dialect: ("claude", Dialect::CacheMarks),
    },
];

/// Behind a gateway, the start of a model's name is all there is to go by. `#` is any digit.
const MODELS: &[(&str, Dialect)] = &[
    ("gpt-#", Dialect::OpenAi),
    ("o#", Dialect::OpenAi),
    ("anthropic/claude", Dialect::CacheMarks),
];

fn service(url: &BaseUrl) -> Option<&'static Service> {
    let is_in = |domain: &&str| {
        url.host().strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    };
    SERVICES.iter().find(|service| service.domains.iter().any(is_in))
}

/// The API to speak where the config names none.
pub(crate) fn api(base: &BaseUrl) -> Api {
    let path = base.0.path().trim_end_matches('/');
    if let Some(api) = Api::ALL.into_iter().find(|api| path.ends_with(api.path_end())) {
        return api;
    }
    match service(base).map(|service| service.api) {
        Some((api, end)) if path.ends_with(end) => api,
        // What nearly every other server speaks.
        _ => Api::Chat,
    }
}

/// The vendor whose own address this is.
pub(crate) fn vendor(base: &BaseUrl) -> Option<&'static str> {
    let is_usual = base.0.scheme() == "https" && base.0.port().is_none();
    service(base)?.vendor.filter(|_| is_usual)
}

pub(crate) fn dialect(url: &BaseUrl, model: &str) -> Dialect {
    if let Some((text, dialect)) = service(url).map(|service| service.dialect)
        && model.contains(text)
    {
        return dialect;
    }
    let starts_with = |start: &str| match start.strip_suffix('#') {
        Some(start) => model
            .strip_prefix(start)
            .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit())),
        None => model.starts_with(start),
    };
    MODELS.iter().find(|(start, _)| starts_with(start)).map_or(Dialect::Plain, |row| row.1)
}

/// What a `finish_reason` of chat completions says.
#[derive(Clone, Copy)]
pub(crate) enum Finish {
    Done,
    OutputLimit,
    WindowFull,
    Filtered,
    RejectedCall,
    GaveUp,
}

const FINISH_REASONS: &[(&str, Finish)] = &[
    ("length", Finish::OutputLimit),
    ("max_tokens", Finish::OutputLimit),
    ("model_length", Finish::WindowFull), // Mistral
    ("model_context_window_exceeded", Finish::WindowFull), // Z.ai
    ("content_filter", Finish::Filtered),
    ("sensitive", Finish::Filtered),                   // Z.ai
    ("malformed_function_call", Finish::RejectedCall), // Gemini
    ("error", Finish::GaveUp),
    ("abort", Finish::GaveUp),                        // vLLM
    ("insufficient_system_resource", Finish::GaveUp), // DeepSeek
    ("network_error", Finish::GaveUp),                // Z.ai
];

pub(crate) fn finish(reason: &str) -> Finish {
    // Gemini gives a kind and a detail, as in "content_filter: RECITATION".
    let reason = reason.to_lowercase();
    let row = |word: &str| FINISH_REASONS.iter().find(|(known, _)| *known == word.trim());
    reason.split(':').find_map(row).map_or(Finish::Done, |row| row.1)
}

/// Where a chat event may hold the token counts.
pub(crate) const USAGE: &[&str] = &["/usage", "/x_groq/usage"];

/// Where an event may hold an error, apart from its top.
pub(crate) const INNER_ERRORS: &[&str] = &["/choices/0", "/x_groq"];

/// Where an error may hold a code.
pub(crate) const CODES: &[&str] =
    &["/code", "/type", "/details/error_code", "/metadata/error_type", "/metadata/provider_code"];

// Services agree on no codes, so an error's codes and message are searched for these, in lower case.

pub(crate) const OVERFLOW: &[&str] = &[
    "`inputs` tokens + `max_new_tokens`", // Text Generation Inference
    "context_length_exceeded",
    "context_window_exceeded",
    "context length",
    "context limit",
    "context size",
    "context window",
    "exceed_context_size",
    "exceeded model token limit", // Kimi
    "input is too long",
    "input token count",
    "input tokens exceed",
    "input too long",
    "maximum allowed input length",
    "maximum input length",
    "maximum model length",
    "maximum prompt length",
    "more than max tokens allowed", // Z.ai
    "prompt exceeds max length",    // Z.ai
    "prompt is too long",
    "prompt token count",
    "prompt too long",
    "range of input length", // Qwen
    "reduce the length of the messages",
    "request_too_large",
];

/// Not "quota" or "billing" alone, which also occur in limits that pass within a minute.
pub(crate) const NO_CREDIT: &[&str] = &[
    "billing_error",
    "billing_hard_limit",
    "billing_not_active",
    "credit balance",
    "insufficient balance",
    "insufficient credits",
    "insufficient_quota",
    "spend limit",
    "spend_limit",
    "usage limits",
];

pub(crate) const BAD_KEY: &[&str] =
    &["api key not valid", "authentication_error", "invalid_api_key"];

pub(crate) const UNKNOWN_MODEL: &[&str] = &[
    "deploymentnotfound",
    "invalid model",
    "model not found",
    "model_not_found",
    "not a valid model",
];

/// The service parsed the model's tool call, and found it wrong.
pub(crate) const REJECTED_CALL: &[&str] = &[
    "error parsing tool call", // Ollama
    "output_parse_failed",     // Groq
    "tool_use_failed",         // Groq
];

/// The model is served, or takes tools, only over Responses.
pub(crate) const NEEDS_RESPONSES: &[&str] = &["responses api", "v1/responses"];

/// The key belongs to several workspaces, and this header has to choose one.
pub(crate) const WORKSPACE_HEADER: &str = "anthropic-workspace-id";

pub(crate) const NO_TOOLS: &[&str] = &[
    "--enable-auto-tool-choice",       // vLLM
    "--jinja",                         // llama.cpp
    "`tool calling` is not supported", // Groq
    "does not support function calling",
    "does not support tools", // Ollama
    "support tool use",       // OpenRouter
];
