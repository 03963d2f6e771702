//! Replies that print a tool call as text, as happens when a server fails to parse its model's format.
//!
//! Such a call is never run. Its text could be a quotation from a file.

use serde_json::Value;

use super::conclude::Conclusion;
use super::item::{RetryReason, calls_of};
use super::loop_state::Loop;
use super::retries::{self, MAX_RETRIES};
use crate::definitions::Kind;

/// Markup that a tool's name follows at once.
const BEFORE_NAME: [&str; 7] = [
    "<function=",     // Qwen3-Coder, Llama 3.1
    "<invoke name=",  // Claude, MiniMax
    "invoke name=\"", // The same behind a prefix, as with DeepSeek V3.2
    "to=functions.",  // gpt-oss
    "default_api.",   // Gemini
    "default_api:",
    "[Tool Use: ", // Proxies that flatten a history into text
];

/// Markup that opens a call, or a list of calls.
const OPENINGS: [&str; 13] = [
    "<tool_call>", // Hermes, Qwen, GLM
    "<tool_calls>",
    "<seed:tool_call>",
    "<minimax:tool_call>",
    "<function_call>",
    "<function_calls>",
    "[TOOL_CALLS]",                 // Mistral
    "<|python_tag|>",               // Llama
    "<|tool_call|>",                // Granite, Phi
    "<|tool_calls_section_begin|>", // Kimi
    "<|tool_call_start|>",
    "<｜tool▁calls▁begin｜>", // DeepSeek
    "<｜DSML｜function_calls>",
];

const NAME_KEYS: [&str; 4] = ["name", "tool", "tool_name", "function"];
const ARGUMENT_KEYS: [&str; 5] = ["arguments", "parameters", "args", "input", "tool_input"];

const FENCE: &str = "```";

const NOT_RUN: &str = "Your reply has a tool call written as text, so nothing was run. Make the \
    call through the tool interface. If you meant only to show it, answer again with it in a code \
    block, and say after the block what it is.";

/// How sure it is that a reply meant to call a tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Printed {
    /// It has a model's markup outside any code, or it is nothing but a call.
    Surely,
    /// It is prose that ends in a call, as an answer that gives an example may be.
    Perhaps,
}

impl Loop<'_> {
    /// What a reply comes to if it prints a call, and `None` if it is to be judged as an answer.
    pub(super) fn judge_printed_call(&self, text: &str) -> Option<Conclusion> {
        if self.work.spec.definition.kind != Kind::Model || self.offers.specs.is_empty() {
            return None;
        }
        let printed = find(text, &self.offers.names().collect::<Vec<_>>())?;
        // Only since the last real call: a long task may slip many times, and recover from each.
        let history = self.work.run.history();
        let last_call = history
            .iter()
            .rposition(|item| calls_of(item.blocks().unwrap_or_default()).next().is_some());
        let tries = retries::count(&history[last_call.unwrap_or(0)..], RetryReason::PrintedCall);
        match printed {
            Printed::Perhaps if tries > 0 || self.work.run.turns_left() <= 1 => None,
            Printed::Surely if tries >= MAX_RETRIES => {
                let cause = "the model kept writing its tool calls as text, so they were not run; \
                    check that its server parses this model's tool calls, or use another model";
                Some(Conclusion::Fail(cause.to_owned(), Some(text.to_owned())))
            }
            _ => Some(Conclusion::Again(RetryReason::PrintedCall, NOT_RUN.to_owned())),
        }
    }
}

fn find(text: &str, tools: &[&str]) -> Option<Printed> {
    let text = text.trim();
    if has_markup(&without_code(text), tools) {
        return Some(Printed::Surely);
    }
    let (before, ending) = split_ending(text);
    if !is_call(ending, tools) && !has_markup(&without_code(ending), tools) {
        return None;
    }
    Some(if before.trim().is_empty() { Printed::Surely } else { Printed::Perhaps })
}

/// The text without its Markdown code blocks and spans.
fn without_code(text: &str) -> String {
    let mut prose = String::new();
    let mut is_fenced = false;
    for line in text.lines() {
        if line.trim_start().starts_with(FENCE) {
            is_fenced = !is_fenced;
        } else if !is_fenced {
            prose.extend(line.split('`').step_by(2));
            prose.push('\n');
        }
    }
    prose
}

/// Parts a text before its closing code block, or else before the last line that could open a call.
fn split_ending(text: &str) -> (&str, &str) {
    if let Some((before, block)) = text.strip_suffix(FENCE).and_then(|it| it.rsplit_once(FENCE)) {
        // The rest of the fence's line names a language.
        return (before, block.split_once('\n').map_or(block, |(_, code)| code).trim());
    }
    let opening = text.rfind("\n{").max(text.rfind("\n["));
    match opening {
        Some(at) if !text.starts_with(['{', '[']) => (&text[..at], &text[at + 1..]),
        _ => ("", text),
    }
}

/// A sentence may mention markup. A call has it at the start of a line, or ends the reply.
fn has_markup(prose: &str, tools: &[&str]) -> bool {
    let ends_as_call = prose.trim_end().ends_with(['>', '}', ']', ')']);
    let rests = |markup: &'static str| {
        prose.match_indices(markup).filter_map(move |(at, _)| {
            let before = prose[..at].trim_end_matches([' ', '\t']);
            let starts_line = before.is_empty() || before.ends_with('\n');
            let rest = prose[at + markup.len()..].trim_start();
            (starts_line || ends_as_call).then_some((starts_line, rest))
        })
    };
    let names_tool = |rest: &str| tools.contains(&leading_name(rest.trim_start_matches('"')));
    let is_named = |(starts_line, rest): (bool, &str)| {
        // A model may also call a tool that it does not have.
        names_tool(rest) || starts_line && prose.contains("<parameter")
    };
    let is_opened = |(starts_line, rest): (bool, &str)| {
        rest.starts_with(['{', '[', '<']) || names_tool(rest) || starts_line && rest.is_empty()
    };
    BEFORE_NAME.into_iter().flat_map(rests).any(is_named)
        || OPENINGS.into_iter().flat_map(rests).any(is_opened)
}

fn leading_name(text: &str) -> &str {
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-');
    &text[..end.unwrap_or(text.len())]
}

/// Whether the text is a call of one of `tools`, in JSON or in Python.
fn is_call(text: &str, tools: &[&str]) -> bool {
    // Calls may follow one another with no list around them.
    let first = serde_json::Deserializer::from_str(text).into_iter::<Value>().next();
    if let Some(Ok(value)) = first {
        return text.ends_with(['}', ']']) && is_json_call(&value, tools);
    }
    let call = text.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(text);
    let name = leading_name(call);
    let Some(arguments) = call[name.len()..].strip_prefix('(').and_then(|it| it.strip_suffix(')'))
    else {
        return false;
    };
    let after_keyword = &arguments[leading_name(arguments).len()..];
    tools.contains(&name) && (arguments.is_empty() || after_keyword.starts_with(['=', '{']))
}

fn is_json_call(value: &Value, tools: &[&str]) -> bool {
    let inner = value.get(0).or(value.get("tool_calls")).or(value.get("function"));
    if let Some(inner) = inner.filter(|inner| !inner.is_string()) {
        return is_json_call(inner, tools);
    }
    let name = NAME_KEYS.into_iter().find_map(|key| value[key].as_str());
    name.is_some_and(|name| tools.contains(&name))
        && ARGUMENT_KEYS.into_iter().any(|key| value.get(key).is_some())
        // That would be a tool's definition.
        && value.get("description").is_none()
}
