//! Editing one line with the usual keys. It does no I/O but to read them.

use std::collections::VecDeque;
use std::io::{self, BufRead};

use console::measure_text_width;
use homing_domain::MAX_TEXT;
use homing_workspace::printable;

const PROMPT: &str = "> ";
const HISTORY: usize = 500;
const PASTE_END: &[u8] = b"\x1b[201~";

pub(super) enum Key {
    Text(String),
    /// Ctrl with this letter. Other keys are named by the letter that does the same.
    Control(u8),
    Delete,
    WordLeft,
    WordRight,
    Other,
}

fn byte(keys: &mut impl BufRead) -> io::Result<u8> {
    let mut byte = [0];
    keys.read_exact(&mut byte).map(|()| byte[0])
}

impl Key {
    pub(super) fn read(keys: &mut impl BufRead) -> io::Result<Self> {
        Ok(match byte(keys)? {
            0x1b => Self::escaped(keys)?,
            0x7f => Self::Control(b'h'),
            b'\t' => Self::Text("\t".to_owned()),
            control @ 0..0x20 => Self::Control(control + 0x60),
            first => {
                let mut bytes = vec![first];
                for _ in 1..first.leading_ones().min(4) {
                    bytes.push(byte(keys)?);
                }
                Self::Text(String::from_utf8_lossy(&bytes).into_owned())
            }
        })
    }

    fn escaped(keys: &mut impl BufRead) -> io::Result<Self> {
        match byte(keys)? {
            b'[' | b'O' => {}
            b'b' => return Ok(Self::WordLeft),
            b'f' => return Ok(Self::WordRight),
            b'\r' => return Ok(Self::Text("\n".to_owned())),
            0x7f => return Ok(Self::Control(b'w')),
            _ => return Ok(Self::Other),
        }
        let mut code = vec![byte(keys)?];
        while code.len() < 16 && code.last().is_some_and(|last| *last < b'@') {
            code.push(byte(keys)?);
        }
        Ok(match &code[..] {
            b"A" => Self::Control(b'p'),
            b"B" => Self::Control(b'n'),
            b"C" => Self::Control(b'f'),
            b"D" => Self::Control(b'b'),
            b"H" | b"1~" | b"7~" => Self::Control(b'a'),
            b"F" | b"4~" | b"8~" => Self::Control(b'e'),
            b"3~" => Self::Delete,
            b"1;5D" | b"1;3D" => Self::WordLeft,
            b"1;5C" | b"1;3C" => Self::WordRight,
            b"200~" => Self::pasted(keys)?,
            _ => Self::Other,
        })
    }

    fn pasted(keys: &mut impl BufRead) -> io::Result<Self> {
        let mut bytes = Vec::new();
        while !bytes.ends_with(PASTE_END) {
            // Enough is kept for the message to be refused as too long, with the end in sight.
            if bytes.len() > 2 * MAX_TEXT + 2 * PASTE_END.len() {
                bytes.remove(bytes.len() - PASTE_END.len());
            }
            bytes.push(byte(keys)?);
        }
        let text = String::from_utf8_lossy(&bytes[..bytes.len() - PASTE_END.len()]);
        Ok(Self::Text(text.replace("\r\n", "\n").replace('\r', "\n")))
    }
}

/// What a key asks for, beyond a change to the line.
pub(super) enum Entered {
    Line(String),
    Quit,
}

#[derive(Default)]
pub(super) struct Editor {
    line: String,
    cursor: usize,
    /// The latest first.
    history: VecDeque<String>,
    /// How far back in the history the line is from, and what was being written before that.
    recalled: (usize, String),
}

impl Editor {
    pub(super) fn press(&mut self, key: Key) -> Option<Entered> {
        let (before, after) = self.line.split_at(self.cursor);
        let (here, end) = (self.cursor, self.line.len());
        let left = here - before.chars().next_back().map_or(0, char::len_utf8);
        let right = here + after.chars().next().map_or(0, char::len_utf8);
        let in_word = |c: char| !c.is_whitespace();
        let word_left = before.trim_end().trim_end_matches(in_word).len();
        let word_right = end - after.trim_start().trim_start_matches(in_word).len();
        match key {
            Key::Text(text) => self.replace(here, here, &text),
            Key::Control(b'm' | b'j') => return self.enter(),
            Key::Control(b'c' | b'd') if self.line.is_empty() => return Some(Entered::Quit),
            Key::Control(b'c') => self.replace(0, end, ""),
            Key::Control(b'd') | Key::Delete => self.replace(here, right, ""),
            Key::Control(b'h') => self.replace(left, here, ""),
            Key::Control(b'w') => self.replace(word_left, here, ""),
            Key::Control(b'u') => self.replace(0, here, ""),
            Key::Control(b'k') => self.replace(here, end, ""),
            Key::Control(b'a') => self.cursor = 0,
            Key::Control(b'e') => self.cursor = end,
            Key::Control(b'b') => self.cursor = left,
            Key::Control(b'f') => self.cursor = right,
            Key::WordLeft => self.cursor = word_left,
            Key::WordRight => self.cursor = word_right,
            Key::Control(b'p') => self.recall(self.history.len().min(self.recalled.0 + 1)),
            Key::Control(b'n') => self.recall(self.recalled.0.saturating_sub(1)),
            Key::Control(_) | Key::Other => {}
        }
        None
    }

    fn replace(&mut self, from: usize, to: usize, text: &str) {
        self.line.replace_range(from..to, text);
        self.cursor = from + text.len();
    }

    fn enter(&mut self) -> Option<Entered> {
        let line = std::mem::take(&mut self.line);
        (self.cursor, self.recalled.0) = (0, 0);
        if line.trim().is_empty() {
            return None;
        }
        self.history.truncate(HISTORY - 1);
        self.history.push_front(line.clone());
        Some(Entered::Line(line))
    }

    fn recall(&mut self, back: usize) {
        if self.recalled.0 == 0 {
            self.recalled.1.clone_from(&self.line);
        }
        let line = back.checked_sub(1).map_or(&self.recalled.1, |at| &self.history[at]).clone();
        self.recalled.0 = back;
        self.replace(0, self.line.len(), &line);
    }

    /// The part of the line around the cursor that fits one row, and the cursor's column.
    pub(super) fn view(&self, columns: usize) -> (String, usize) {
        let room = columns.saturating_sub(PROMPT.len() + 1);
        let (before, after) = self.line.split_at(self.cursor);
        let (mut left, used) = fitting(before.chars().rev(), room);
        left.reverse();
        let (right, _) = fitting(after.chars(), room - used);
        (format!("{PROMPT}{}{}", left.concat(), right.concat()), PROMPT.len() + used)
    }
}

/// As many of the characters as fit, as they are shown, and their width.
fn fitting(characters: impl Iterator<Item = char>, room: usize) -> (Vec<String>, usize) {
    let (mut shown, mut used) = (Vec::new(), 0);
    for character in characters.take(room * 4) {
        let text = match character {
            '\n' => "↵".to_owned(),
            '\t' => " ".to_owned(),
            other => printable(&other.to_string()),
        };
        let width = measure_text_width(&text);
        if used + width > room {
            break;
        }
        used += width;
        shown.push(text);
    }
    (shown, used)
}
