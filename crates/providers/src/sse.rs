//! Server-sent events, with a bound on their size. Holds no buffer between events.

use std::mem::take;

use homing_agent::text::decode_lossy;

use crate::fault::Fault;

/// Twice the largest reply, since the last event of a Responses stream repeats all of it, escaped.
const MAX_EVENT: usize = 16 << 20;

pub(crate) struct Event {
    pub(crate) data: String,
    pub(crate) is_error: bool,
}

#[derive(Default)]
pub(crate) struct Events {
    line: Vec<u8>,
    data: String,
    is_error: bool,
    after_return: bool,
}

impl Events {
    /// Consumes `input` up to the end of the next event, or all of it if none ends there.
    pub(crate) fn next(&mut self, input: &mut &[u8]) -> Result<Option<Event>, Fault> {
        while let Some(&first) = input.first() {
            if take(&mut self.after_return) && first == b'\n' {
                *input = &input[1..];
                continue;
            }
            let end = input.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
            let (text, rest) = input.split_at(end.unwrap_or(input.len()));
            if self.data.len() + self.line.len() + text.len() > MAX_EVENT {
                return Err(Fault::TooLarge("an event of more than 16 MiB"));
            }
            self.line.extend_from_slice(text);
            *input = rest.get(1..).unwrap_or_default();
            let Some(&ending) = rest.first() else { break };
            self.after_return = ending == b'\r';
            if !self.line.is_empty() {
                self.end_line();
            } else if let Some(event) = self.end_event() {
                return Ok(Some(event));
            }
        }
        Ok(None)
    }

    /// The event that the stream ended in, which may be cut short.
    pub(crate) fn finish(mut self) -> Option<Event> {
        self.end_line();
        self.end_event()
    }

    fn end_line(&mut self) {
        let line = take(&mut self.line);
        let line = decode_lossy(&line);
        if let Some(name) = line.strip_prefix("event:") {
            self.is_error = name.trim_ascii() == "error";
        } else if let Some(data) = line.strip_prefix("data:") {
            self.data.push_str(data);
            self.data.push('\n');
        } else if let Some(data) = line.strip_prefix("error:") {
            // Not in the standard, but older llama.cpp servers send it.
            self.data.push_str(data);
            self.is_error = true;
        }
    }

    fn end_event(&mut self) -> Option<Event> {
        let data = take(&mut self.data).trim_ascii().to_owned();
        let is_error = take(&mut self.is_error);
        (!data.is_empty()).then_some(Event { data, is_error })
    }
}
