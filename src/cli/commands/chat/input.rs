//! Where the user's lines come from: a prompt on a terminal, or else plain stdin.

use std::io::{self, BufRead, IsTerminal, Read};
use std::sync::Arc;
use std::time::Instant;

use homing_agent::text::decode;
use homing_domain::MAX_TEXT;
use tokio::sync::Notify;
use tokio::sync::mpsc::{self, Receiver, Sender};

use super::editor::Editor;
use crate::cli::Failure;
use crate::cli::os::RawKeys;
use crate::cli::terminal::screen::{self, Footer};

/// What the user has entered.
pub(super) struct Line {
    pub(super) text: String,
    /// When its first key was pressed, if it was typed at the prompt.
    pub(super) began: Option<Instant>,
}

/// A thread reads, since a read of stdin cannot be cancelled.
pub(super) struct Input {
    /// Each is a line, or why there will be no more.
    lines: Receiver<Result<Line, Failure>>,
    /// Is told of the Esc key.
    pub(super) escape: Arc<Notify>,
    /// The editor keeps the terminal raw only within a line, and not if the process is signalled.
    keys: Option<RawKeys>,
}

impl Input {
    /// `plain` rules out the prompt.
    pub(super) fn open(plain: bool) -> Self {
        let (sender, lines) = mpsc::channel(1);
        let escape = Arc::new(Notify::new());
        let has_terminal = !plain && io::stdin().is_terminal() && screen::is_live();
        let keys = has_terminal.then(RawKeys::new).and_then(Result::ok);
        let editor = keys.as_ref().and_then(|_| Editor::open(escape.clone()).ok());
        let keys = keys.filter(|_| editor.is_some());
        std::thread::spawn(move || match editor {
            Some(editor) => edit(editor, &sender),
            None => read(&sender),
        });
        Self { lines, escape, keys }
    }

    pub(super) fn has_prompt(&self) -> bool {
        self.keys.is_some()
    }

    /// `None` at the end. Cancel safe.
    pub(super) async fn next(&mut self) -> Option<Result<Line, Failure>> {
        self.lines.recv().await
    }
}

impl Drop for Input {
    fn drop(&mut self) {
        Footer::close();
    }
}

fn edit(mut editor: Editor, lines: &Sender<Result<Line, Failure>>) {
    loop {
        let (text, began) = editor.read().unwrap_or_else(|| ("/quit".to_owned(), Instant::now()));
        if text.trim().is_empty() {
            continue;
        }
        // A prompt that is waiting for a key would take it from the shell.
        let is_last = matches!(text.trim(), "/quit" | "/exit" | "/detach");
        if lines.blocking_send(Ok(Line { text, began: Some(began) })).is_err() || is_last {
            return;
        }
    }
}

fn read(lines: &Sender<Result<Line, Failure>>) {
    while let Some(line) = read_line().transpose() {
        let is_blank = line.as_ref().is_ok_and(String::is_empty);
        if !is_blank && lines.blocking_send(line.map(|text| Line { text, began: None })).is_err() {
            return;
        }
    }
}

/// `None` at the end.
fn read_line() -> Result<Option<String>, Failure> {
    let mut bytes = Vec::new();
    let read = io::stdin().lock().take(MAX_TEXT as u64 + 1).read_until(b'\n', &mut bytes);
    read.map_err(|error| Failure::usage(format!("cannot read stdin: {error}")))?;
    if bytes.is_empty() {
        return Ok(None);
    }
    if bytes.len() > MAX_TEXT {
        return Err(Failure::usage(format!(
            "a line is over the limit of {} MiB; put it in a file and name that",
            MAX_TEXT >> 20
        )));
    }
    let line = decode(&bytes)
        .map_err(|_| Failure::usage("a line is not UTF-8 text; convert the input first"))?;
    Ok(Some(line.trim_end().to_owned()))
}
