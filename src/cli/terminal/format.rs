//! Sessions, times and counts as people read them.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use console::{Style, measure_text_width};
use homing::{SessionId, SessionView, Status, Timestamp, Usage};
use homing_workspace::printable;

use super::screen;

pub(crate) fn now() -> Timestamp {
    SystemTime::now().into()
}

pub(crate) fn duration(time: Duration) -> String {
    match time.as_secs() {
        0..10 => format!("{:.1}s", time.as_secs_f64()),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds @ 3600..86_400 => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
        seconds => format!("{}d{:02}h", seconds / 86_400, seconds / 3600 % 24),
    }
}

/// Tokens, and the cost if it is known. Empty if nothing was spent.
pub(crate) fn usage(usage: Usage) -> String {
    let tokens = match usage.total_tokens() {
        0 => return String::new(),
        tokens @ 1..1000 => tokens.to_string(),
        tokens @ 1000..1_000_000 => format!("{:.1}k", tokens as f64 / 1e3),
        tokens => format!("{:.1}M", tokens as f64 / 1e6),
    };
    let cost = usage.cost_usd().map_or_else(String::new, |usd| format!(" ${usd:.2}"));
    format!("{tokens} tokens{cost}")
}

/// The start of a text, on one line that is safe to print.
pub(crate) fn one_line(text: &str, max_chars: usize) -> String {
    let mut words = text.split_whitespace().flat_map(|word| word.chars().chain([' ']));
    let line: String = words.by_ref().take(max_chars).collect();
    printable(line.trim_end()) + if words.any(|c| c != ' ') { "…" } else { "" }
}

/// A text of several lines that is safe to print.
pub(crate) fn block(text: &str) -> String {
    text.lines().map(printable).collect::<Vec<_>>().join("\n")
}

/// The lines that follow a heading. They are indented, so that none can pass for one.
pub(crate) fn indented(text: &str) -> String {
    block(text).lines().map(|line| format!("  {line}")).collect::<Vec<_>>().join("\n")
}

/// An item as a table or a line of progress has it.
pub(crate) fn item(text: &str) -> String {
    one_line(text, 60)
}

/// A unified diff that is safe to print, coloured for stderr or for stdout if that is a terminal.
pub(crate) fn patch(text: &str, for_stderr: bool) -> String {
    let line = |line: &str| {
        let style = match line.chars().next() {
            Some('+') => Style::new().green(),
            Some('-') => Style::new().red(),
            Some('@') => Style::new().cyan(),
            Some(' ') | None => Style::new(),
            Some(_) => Style::new().bold(),
        };
        (if for_stderr { style.for_stderr() } else { style }).apply_to(printable(line)).to_string()
    };
    text.lines().map(line).collect::<Vec<_>>().join("\n")
}

/// What these sessions have spent together.
pub(crate) fn total_usage(sessions: &[SessionView]) -> String {
    let mut total = Usage::default();
    for session in sessions {
        total += session.usage;
    }
    usage(total)
}

/// How long its assignment took, or has taken so far.
pub(crate) fn elapsed(session: &SessionView) -> String {
    let end = if session.status.is_finished() { session.changed } else { now() };
    duration(end.since(session.assigned))
}

/// Coloured for stderr or for stdout, if that is a terminal.
pub(crate) fn status(status: Status, for_stderr: bool) -> String {
    let style = match status {
        Status::Running | Status::Finalizing => Style::new().cyan(),
        Status::Completed => Style::new().green(),
        Status::Paused => Style::new().yellow().bold(),
        Status::Failed | Status::TimedOut => Style::new().red(),
        _ => Style::new().dim(),
    };
    (if for_stderr { style.for_stderr() } else { style }).apply_to(status).to_string()
}

/// Rows with their columns aligned. A column that is empty throughout takes no room.
pub(crate) fn table(rows: &[Vec<String>]) -> Vec<String> {
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let widest = |column| {
        rows.iter().filter_map(|row| row.get(column)).map(|c: &String| measure_text_width(c)).max()
    };
    let widths: Vec<usize> = (0..columns).map(|column| widest(column).unwrap_or(0)).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).filter(|(_, width)| **width > 0);
        let padded = cells.map(|(cell, width)| {
            format!("{cell}{}", " ".repeat(width + 2 - measure_text_width(cell)))
        });
        padded.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

/// The same under a header, which a column that is empty throughout does not get.
pub(crate) fn table_under(header: &[&str], mut rows: Vec<Vec<String>>) -> Vec<String> {
    let is_used = |column: usize| rows.iter().any(|row| !row[column].is_empty());
    let titles =
        header.iter().enumerate().map(|(column, title)| if is_used(column) { *title } else { "" });
    rows.insert(0, titles.map(String::from).collect());
    table(&rows)
}

/// Leaves out the middle, since siblings' names tend to differ at the end.
fn shortened(name: String, most: usize) -> String {
    let chars: Vec<char> = name.chars().collect();
    if chars.len() <= most {
        return name;
    }
    let start = &chars[..most / 2];
    let end = &chars[chars.len() - (most - 1) / 2..];
    start.iter().chain(&['…']).chain(end).collect()
}

/// Sessions, each before its children, drawn as a tree. `doing` is each one's current tool, or the
/// cause of its failure.
pub(crate) fn tree(
    sessions: &[SessionView],
    doing: &HashMap<SessionId, String>,
    for_stderr: bool,
) -> Vec<String> {
    let top = sessions.first().map_or(0, |session| session.id.depth());
    let last_children: HashMap<_, _> =
        sessions.iter().map(|session| (&session.parent, &session.id)).collect();
    // Lines that are redrawn are cut at the window's edge, and must still show state and time.
    let is_drawn = for_stderr && screen::is_live();
    let widest_name =
        if is_drawn { screen::size().1.saturating_sub(20).max(12) } else { usize::MAX };
    let is_told = |status: Status| {
        status == Status::Running
            || (status.is_finished() && status != Status::Completed && !for_stderr)
    };
    let mut rails: Vec<&str> = Vec::new();
    let row = |session: &SessionView| {
        let depth = session.id.depth() - top;
        let is_last = last_children[&session.parent] == &session.id;
        rails.truncate(depth.saturating_sub(1));
        let name = match depth {
            0 => session.id.to_string(),
            _ => format!(
                "{}{}{}",
                rails.concat(),
                if is_last { "└ " } else { "├ " },
                session.label.as_deref().map_or_else(|| session.id.name().to_owned(), item)
            ),
        };
        if depth > 0 {
            rails.push(if is_last { "  " } else { "│ " });
        }
        let doing = doing.get(&session.id).filter(|_| is_told(session.status));
        vec![
            shortened(name, widest_name),
            status(session.status, for_stderr),
            elapsed(session),
            usage(session.usage),
            one_line(doing.or(session.reason.as_ref()).map_or("", String::as_str), 300),
        ]
    };
    table(&sessions.iter().map(row).collect::<Vec<_>>())
}
