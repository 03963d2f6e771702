//! Showing a workspace's text on a terminal.

/// Escapes whatever could move a terminal's cursor or reorder its text.
pub fn printable(text: &str) -> String {
    let hides = |c: char| {
        (c.is_control() && c != '\t')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.chars().map(|c| if hides(c) { c.escape_debug().to_string() } else { c.into() }).collect()
}
