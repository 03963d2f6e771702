//! The prompt. Rustyline edits the line, and prints for others while it does.

use std::io::{self, Write};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use console::measure_text_width;
use rustyline::error::ReadlineError;
use rustyline::{
    Behavior, Cmd, ConditionalEventHandler, Config, DefaultEditor, Event, EventContext,
    EventHandler, ExternalPrinter, KeyCode, KeyEvent, Modifiers, Movement, RepeatCount,
};
use tokio::sync::Notify;

use crate::cli::terminal::screen::{self, Footer};

const PROMPT: &str = "> ";
const HISTORY: usize = 500;
/// An Esc that no key follows within this many milliseconds is the Esc key itself.
const ESCAPE_MS: u16 = 50;

pub(super) struct Editor {
    lines: DefaultEditor,
    keys: Arc<Keys>,
}

struct Keys {
    escape: Arc<Notify>,
    /// When the first key of the line was pressed.
    began: Mutex<Instant>,
}

struct Handler(Arc<Keys>);

impl ConditionalEventHandler for Handler {
    fn handle(
        &self,
        event: &Event,
        _: RepeatCount,
        _: bool,
        line: &EventContext<'_>,
    ) -> Option<Cmd> {
        let is_empty = line.line().is_empty();
        if is_empty {
            *self.0.began.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now();
        }
        match *event.get(0)? {
            KeyEvent(KeyCode::Esc, _) => {
                self.0.escape.notify_waiters();
                Some(Cmd::Noop)
            }
            KeyEvent(KeyCode::Enter, Modifiers::ALT) => Some(Cmd::Newline),
            KeyEvent(KeyCode::Tab, Modifiers::NONE) => Some(Cmd::Insert(1, "\t".to_owned())),
            key if key == KeyEvent::ctrl('C') && !is_empty => {
                Some(Cmd::Kill(Movement::WholeBuffer))
            }
            _ => None,
        }
    }
}

impl Editor {
    /// From here on, everything is printed above the prompt. `escape` is told of the Esc key.
    pub(super) fn open(escape: Arc<Notify>) -> rustyline::Result<Self> {
        // With the terminal itself, stdout may be a pipe that gets the replies alone.
        let config = Config::builder().behavior(Behavior::PreferTerm).auto_add_history(true);
        let config = config.keyseq_timeout(Some(ESCAPE_MS)).max_history_size(HISTORY)?;
        let mut lines = DefaultEditor::with_config(config.build())?;
        let keys = Arc::new(Keys { escape, began: Mutex::new(Instant::now()) });
        lines.bind_sequence(Event::Any, EventHandler::Conditional(Box::new(Handler(keys.clone()))));
        let mut printer = lines.create_external_printer()?;
        Footer::open(move |text| drop(printer.print(text)));
        Ok(Self { lines, keys })
    }

    /// The next line and when it was begun, or `None` if the user is leaving.
    pub(super) fn read(&mut self) -> Option<(String, Instant)> {
        let line = loop {
            match self.lines.readline(PROMPT) {
                Err(ReadlineError::Io(error)) if error.kind() == io::ErrorKind::InvalidData => {
                    wipe("");
                }
                line => break line.ok(),
            }
        };
        wipe(line.as_deref().unwrap_or_default());
        Some((line?, *self.keys.began.lock().unwrap_or_else(PoisonError::into_inner)))
    }
}

/// Takes an entered line off the screen. A message is shown from the store, once it is there.
fn wipe(line: &str) {
    let columns = screen::size().1.max(1);
    let shown = format!("{PROMPT}{line}").replace('\t', "        ");
    let rows: usize = shown.split('\n').map(|row| measure_text_width(row) / columns + 1).sum();
    let _ = write!(io::stderr(), "\r\x1b[{rows}A\x1b[J");
}
