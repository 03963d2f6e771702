//! Text as people save and type it.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use crate::text::decode;

/// Reads a file of at most `max_bytes` as [`decode`] does, with every line ended by `\n`.
pub fn read_text(path: &Path, max_bytes: usize) -> io::Result<String> {
    let bytes = read_start(path, max_bytes + 1)?;
    if bytes.len() > max_bytes {
        return Err(io::Error::other(format!("it is larger than {} KiB", max_bytes / 1024)));
    }
    let text = decode(&bytes).map_err(io::Error::other)?;
    Ok(with_plain_line_ends(&text))
}

pub(super) fn read_start(path: &Path, max_bytes: usize) -> io::Result<Vec<u8>> {
    // Opening a named pipe would wait for ever.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(max_bytes as u64).read_to_end(&mut bytes)?;
    // Such a file is often valid UTF-8, and would be read as nonsense.
    if let [0, 1..=0xff, ..] | [1..=0xff, 0, ..] = bytes[..] {
        return Err(io::Error::other(
            "it has NUL bytes, as UTF-16 with no byte order mark does; save the file as UTF-8",
        ));
    }
    Ok(bytes)
}

pub(super) fn with_plain_line_ends(text: &str) -> String {
    // Converting a file twice leaves two carriage returns, and DOS editors end it with Ctrl-Z.
    let text = text.trim_end_matches('\u{1a}');
    text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n")
}

/// Says why `text` is not TOML, with the cause where that is hard to see.
pub fn toml_syntax(text: &str, error: &toml::de::Error) -> String {
    let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
    let line = text.lines().nth(before.matches('\n').count()).unwrap_or_default();
    let hint = if line.contains(['“', '”', '‘', '’', '„']) {
        "; replace the curly quotes with straight ones"
    } else if line.contains(['\u{a0}', '\u{202f}', '\u{200b}', '\u{3000}', '\u{feff}']) {
        "; the line has a non-breaking or invisible space, so retype it"
    } else if line.trim_start().starts_with("```") {
        "; remove the Markdown fence"
    } else {
        ""
    };
    format!("not valid TOML: {}{hint}", error.message())
}

/// The candidate that `word` is most likely a misspelling of.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = shorten(word, 100).to_lowercase();
    let near = |name: &'a str| {
        let distance = strsim::osa_distance(&word, &name.to_lowercase());
        (distance <= name.len().max(3) / 3).then_some((distance, name))
    };
    candidates.into_iter().filter_map(near).min().map(|(_, name)| name)
}

/// Letters and digits alone, in lower case, so that `maxTurns`, `max_turns` and `Max-Turns` agree.
pub(crate) fn fold(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// One line of at most `max_bytes`, without control characters.
pub(crate) fn shorten(text: &str, max_bytes: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|w| !w.is_empty());
    let mut line = String::new();
    for word in words {
        if !line.is_empty() {
            line.push(' ');
        }
        line.push_str(word);
        if line.len() > max_bytes {
            line.truncate(line.floor_char_boundary(max_bytes.saturating_sub('…'.len_utf8())));
            line.push('…');
            break;
        }
    }
    line
}
