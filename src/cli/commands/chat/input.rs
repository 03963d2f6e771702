//! Where the user's lines come from: a prompt on a terminal, or else plain stdin.

use std::io::{self, BufRead, BufReader, IsTerminal, Read};

use homing_domain::MAX_TEXT;
use tokio::sync::mpsc::{self, Receiver, Sender};

use super::editor::{Editor, Entered, Key};
use crate::cli::os::RawKeys;
use crate::cli::screen::{self, Footer};

/// A line, or why there will be no more.
type Line = Result<String, String>;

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
    let (mut editor, mut keys) = (Editor::default(), BufReader::new(io::stdin()));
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
    loop {
        let mut bytes = Vec::new();
        let line = match io::stdin().lock().take(MAX_TEXT as u64 + 1).read_until(b'\n', &mut bytes)
        {
            Ok(0) => return,
            Ok(size) if size > MAX_TEXT => Err(format!(
                "a line is over the limit of {} MiB; put it in a file and name that",
                MAX_TEXT >> 20
            )),
            Ok(_) => String::from_utf8(bytes)
                .map(|line| line.trim_start_matches('\u{feff}').trim_end().to_owned())
                .map_err(|_| "a line is not UTF-8 text; convert the input first".to_owned()),
            Err(error) => Err(format!("cannot read stdin: {error}")),
        };
        if line.as_deref() != Ok("") && lines.blocking_send(line).is_err() {
            return;
        }
    }
}
