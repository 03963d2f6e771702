//! The part of a terminal that is redrawn in place.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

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
    let mut footer = footer();
    let Some(footer) = footer.as_mut() else { return BOARDS.suspend(print) };
    emit(&footer.wipe());
    let result = print();
    emit(&footer.draw());
    result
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

/// An input line that holds the cursor, under some passing lines.
#[derive(Default)]
pub(crate) struct Footer {
    pub(crate) lines: Vec<String>,
    /// The line as it is shown, and the cursor's column.
    pub(crate) input: (String, usize),
    /// The widths of the lines that are on the screen above the cursor.
    drawn: Vec<usize>,
}

fn footer() -> MutexGuard<'static, Option<Footer>> {
    FOOTER.lock().unwrap_or_else(PoisonError::into_inner)
}

fn emit(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

impl Footer {
    /// Also has the terminal mark pasted text, so that its line ends send nothing.
    pub(crate) fn open() {
        *footer() = Some(Self::default());
        emit("\x1b[?2004h");
    }

    pub(crate) fn close() {
        if let Some(mut footer) = footer().take() {
            emit(&(footer.wipe() + "\x1b[?2004l"));
        }
    }

    /// Changes and redraws it, if it is open.
    pub(crate) fn change(change: impl FnOnce(&mut Self)) {
        if let Some(footer) = footer().as_mut() {
            change(footer);
            emit(&(footer.wipe() + &footer.draw()));
        }
    }

    fn wipe(&mut self) -> String {
        // A window that has been narrowed has wrapped them.
        let columns = size().1.max(1);
        match self.drawn.drain(..).map(|width| width.div_ceil(columns).max(1)).sum::<usize>() {
            0 => "\r\x1b[J".to_owned(),
            rows => format!("\r\x1b[{rows}A\x1b[J"),
        }
    }

    fn draw(&mut self) -> String {
        let (rows, columns) = size();
        let mut text = String::new();
        // What scrolls off the top could never be wiped.
        for line in &self.lines[self.lines.len().saturating_sub(rows.saturating_sub(2))..] {
            let line = console::truncate_str(line, columns.saturating_sub(1).max(1), "…");
            self.drawn.push(console::measure_text_width(&line));
            text += &format!("{line}\n");
        }
        format!("{text}{}\x1b[{}G", self.input.0, self.input.1 + 1)
    }
}
