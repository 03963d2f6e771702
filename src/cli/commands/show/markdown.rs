//! A whole tree as Markdown, for a ticket. What agents wrote is in code blocks, so it stays text.

use homing::{SessionId, SessionView, Snapshot};
use homing_workspace::{subtree, task_in_words};

use crate::cli::Failure;
use crate::cli::terminal::{format, print, print_while_read};

pub(super) async fn write(tree: &mut Snapshot, top: &SessionId) -> Result<(), Failure> {
    let sessions = subtree(tree, top);
    print(format_args!(
        "# {}\n\n| Session | Status | Time | Usage |\n|---|---|---|---|",
        code(top.as_str())
    ))?;
    for session in &sessions {
        let name = code(&name(session)).replace('|', "\\|");
        let usage = format::usage(session.usage);
        print(format_args!(
            "| {name} | {} | {} | {usage} |",
            session.status,
            format::elapsed(session)
        ))?;
    }
    let total = format::total_usage(&sessions);
    if !total.is_empty() {
        print(format_args!("\nIn all: {total}."))?;
    }
    for session in &sessions {
        if !print_while_read(section(tree, session).await?)? {
            break;
        }
    }
    Ok(())
}

async fn section(tree: &mut Snapshot, session: &SessionView) -> Result<String, Failure> {
    let id = &session.id;
    let task = if id.depth() == 0 { task_in_words(tree).await? } else { tree.task(id).await? };
    let outcome = tree.outcome(id).await?;
    let mut text = format!("\n## {}: {}\n\n", code(&name(session)), session.status);
    text += &format!("- Session: {}\n- Agent: {}", code(id.as_str()), code(&session.agent));
    for (title, key) in [("Branch", "branch"), ("Changes", "diffstat")] {
        if let Some(value) = outcome.as_ref().and_then(|it| it.details.get(key)?.as_str()) {
            text += &format!("\n- {title}: {}", code(value));
        }
    }
    let cause = outcome.as_ref().and_then(|it| it.error()).or_else(|| session.reason.clone());
    let answer = outcome.and_then(|outcome| outcome.output);
    for (title, part) in [("Task", Some(task)), ("Cause", cause), ("Answer", answer)] {
        if let Some(part) = part.filter(|part| !part.trim().is_empty()) {
            let fence = fence(&part, 3);
            text += &format!("\n\n{title}:\n\n{fence}text\n{}\n{fence}", format::block(&part));
        }
    }
    Ok(text)
}

fn name(session: &SessionView) -> String {
    session.label.clone().unwrap_or_else(|| session.id.to_string())
}

fn code(text: &str) -> String {
    let text = format::one_line(text, 300);
    let fence = fence(&text, 1);
    let space = if fence.len() > 1 { " " } else { "" };
    format!("{fence}{space}{text}{space}{fence}")
}

/// More backticks than the text has in a row.
fn fence(text: &str, least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}
