//! The part of a terminal that is redrawn in place.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use crate::cli::os;

static BOARDS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

static FOOTER: Mutex<Option<Footer>> = Mutex::new(None);

/// Whether a [`Question`] is open, and whether a board has turned the terminal's echo off.
static ASKING: AtomicBool = AtomicBool::new(false);
static MUTED: AtomicBool = AtomicBool::new(false);

/// Runs something that prints, with the redrawn lines out of its way.
pub(crate) fn above<T>(print: impl FnOnce() -> T) -> T {
    if ASKING.load(Relaxed) {
        return print();
    }
    BOARDS.suspend(print)
}

/// Prints whole lines above the prompt, and says whether there is one.
pub(crate) fn above_prompt(text: impl FnOnce() -> String) -> bool {
    footer().as_mut().map(|footer| footer.print(&text())).is_some()
}

/// Whether stderr can be redrawn.
pub(crate) fn is_live() -> bool {
    !BOARDS.is_hidden()
}

/// The terminal's rows and columns.
pub(crate) fn size() -> (usize, usize) {
    let (rows, columns) = console::Term::stderr().size();
    (rows.into(), columns.into())
}

/// Lines at the bottom of the terminal. They are wiped when this is dropped.
pub(crate) struct Board(ProgressBar);

impl Board {
    pub(crate) fn new() -> Self {
        let style = ProgressStyle::with_template("{msg}")
            .unwrap_or_else(|_| ProgressStyle::default_spinner());
        Self(BOARDS.add(ProgressBar::no_length().with_style(style)))
    }

    pub(crate) fn show(&self, lines: &[String]) {
        if ASKING.load(Relaxed) {
            return;
        }
        // An echoed key would move the cursor, and leave lines behind at the next redraw.
        if !MUTED.load(Relaxed) {
            MUTED.store(os::set_echo(false), Relaxed);
        }
        let width = size().1.saturating_sub(1);
        let lines: Vec<_> =
            lines.iter().map(|line| console::truncate_str(line, width, "…")).collect();
        self.0.set_message(lines.join("\n"));
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        self.0.finish_and_clear();
        BOARDS.remove(&self.0);
        unmute();
    }
}

fn unmute() {
    if MUTED.swap(false, Relaxed) {
        os::set_echo(true);
    }
}

/// While this lives, no board is drawn over the question on the terminal.
pub(crate) struct Question(());

impl Question {
    /// `None` while another is open.
    pub(crate) fn open() -> Option<Self> {
        if ASKING.swap(true, Relaxed) {
            return None;
        }
        let _ = BOARDS.clear();
        unmute();
        Some(Self(()))
    }
}

impl Drop for Question {
    fn drop(&mut self) {
        ASKING.store(false, Relaxed);
    }
}

/// Some passing lines, above a prompt that a line editor draws.
pub(crate) struct Footer {
    lines: Vec<String>,
    /// The widths of the lines that are on the screen above the prompt.
    drawn: Vec<usize>,
    /// The editor takes one text at a time, and only between keys, so a thread hands them on.
    texts: Sender<String>,
    has_ended: Receiver<()>,
}

fn footer() -> MutexGuard<'static, Option<Footer>> {
    FOOTER.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Footer {
    /// `print` takes the prompt away, prints whole lines where it was, and draws it again.
    pub(crate) fn open(mut print: impl FnMut(String) + Send + 'static) {
        let (texts, queue) = mpsc::channel();
        let (end, has_ended) = mpsc::channel();
        std::thread::spawn(move || {
            queue.into_iter().for_each(&mut print);
            drop(end);
        });
        *footer() = Some(Self { lines: Vec::new(), drawn: Vec::new(), texts, has_ended });
    }

    /// Also ends the marking of pasted text, as the editor may still be waiting for a key.
    pub(crate) fn close() {
        let Some(mut footer) = footer().take() else { return };
        let wipe = footer.wipe();
        drop(footer.texts);
        // An editor that has just ended takes no more.
        let _ = footer.has_ended.recv_timeout(Duration::from_secs(1));
        let _ = write!(io::stderr(), "{wipe}\x1b[?2004l");
    }

    /// Replaces the passing lines, if there is a prompt.
    pub(crate) fn show(lines: Vec<String>) {
        if let Some(footer) = footer().as_mut().filter(|footer| footer.lines != lines) {
            footer.lines = lines;
            footer.print("");
        }
    }

    fn print(&mut self, text: &str) {
        let text = self.wipe() + text + &self.draw();
        let _ = self.texts.send(text);
    }

    fn wipe(&mut self) -> String {
        // A window that has been narrowed has wrapped them.
        let columns = size().1.max(1);
        match self.drawn.drain(..).map(|width| width.div_ceil(columns).max(1)).sum::<usize>() {
            0 => "\r\x1b[J".to_owned(),
            rows => format!("\r\x1b[{rows}A\x1b[J"),
        }
    }

    /// There is always a line, if only an empty one, since the editor ends every text with one.
    fn draw(&mut self) -> String {
        let (rows, columns) = size();
        let empty = [String::new()];
        // What scrolls off the top could never be wiped.
        let lines = &self.lines[self.lines.len().saturating_sub(rows.saturating_sub(2))..];
        let mut text = String::new();
        for line in if lines.is_empty() { &empty } else { lines } {
            let line = console::truncate_str(line, columns.saturating_sub(1).max(1), "…");
            self.drawn.push(console::measure_text_width(&line));
            text += &format!("{line}\n");
        }
        text
    }
}
