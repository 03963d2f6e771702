//! Where the user's lines come from: a prompt on a terminal, or else plain stdin.

use std::io::{self, BufRead, BufReader, IsTerminal, Read};

use homing_agent::text::decode;
use homing_domain::MAX_TEXT;
use tokio::sync::mpsc::{self, Receiver, Sender};

use super::editor::{Editor, Entered, Key};
use crate::cli::Failure;
use crate::cli::os::RawKeys;
use crate::cli::terminal::screen::{self, Footer};

/// A line, or why there will be no more.
type Line = Result<String, Failure>;

/// A thread reads, since a read of stdin cannot be cancelled.
pub(super) struct Input {
    lines: Receiver<Line>,
    keys: Option<RawKeys>,
}

impl Input {
    /// `plain` rules out the prompt.
    pub(super) fn open(plain: bool) -> Self {
        let (sender, lines) = mpsc::channel(1);
        let has_terminal = !plain && io::stdin().is_terminal() && screen::is_live();
        let keys = has_terminal.then(RawKeys::new).and_then(Result::ok);
        if keys.is_some() {
            Footer::open();
            std::thread::spawn(move || edit(&sender));
        } else {
            std::thread::spawn(move || read(&sender));
        }
        Self { lines, keys }
    }

    pub(super) fn has_prompt(&self) -> bool {
        self.keys.is_some()
    }

    /// `None` at the end. Cancel safe.
    pub(super) async fn next(&mut self) -> Option<Line> {
        self.lines.recv().await
    }
}

impl Drop for Input {
    fn drop(&mut self) {
        Footer::close();
    }
}

fn edit(lines: &Sender<Line>) {
    let mut editor = Editor::default();
    let mut keys = BufReader::new(io::stdin());
    loop {
        if keys.buffer().is_empty() {
            Footer::change(|footer| footer.input = editor.view(screen::size().1));
        }
        let line = match Key::read(&mut keys).map(|key| editor.press(key)) {
            Ok(None) => continue,
            Ok(Some(Entered::Line(line))) => line,
            Ok(Some(Entered::Quit)) | Err(_) => "/quit".to_owned(),
        };
        if lines.blocking_send(Ok(line)).is_err() {
            return;
        }
    }
}

fn read(lines: &Sender<Line>) {
    while let Some(line) = read_line().transpose() {
        let is_blank = line.as_ref().is_ok_and(String::is_empty);
        if !is_blank && lines.blocking_send(line).is_err() {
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
