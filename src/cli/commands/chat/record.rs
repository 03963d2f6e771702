//! The conversation as the store has it. Nothing else is ever printed as a reply.

use std::collections::VecDeque;
use std::io::{self, IsTerminal};

use console::style;
use homing::{EventView, Events, SessionId, Snapshot};
use homing_agent::model::{Block, Message};
use homing_agent::{Item, OPENING, STOPPED};
use homing_workspace::{Bookmark, Runtime};
use serde_json::json;

use crate::cli::terminal::{format, live, note, print};
use crate::cli::{Failure, Global};

/// Lines from before the user left that are shown again, and the most from since.
const CONTEXT: usize = 6;
const MISSED: usize = 500;

enum Line {
    User(String),
    Reply(String),
    Aside(String),
}

pub(super) struct Record {
    id: SessionId,
    events: Events,
    json: bool,
    bookmark: Bookmark,
}

pub(super) fn aside(text: &str) {
    note(style(text).for_stderr().dim());
}

impl Record {
    /// Shows what has happened since the user left, after a little `context` if that is wanted.
    pub(super) async fn open(
        global: &Global,
        runtime: &Runtime,
        tree: &Snapshot,
        id: &SessionId,
        context: bool,
    ) -> Result<Self, Failure> {
        let events = runtime.homing().observer().events(id, None).await?;
        let bookmark = runtime.bookmark(tree, id);
        let seen = bookmark.cursor();
        let mut record = Self { id: id.clone(), events, json: global.json, bookmark };
        let mut old = VecDeque::new();
        let mut new = VecDeque::new();
        let mut left_out = false;
        let mut last = None;
        while let Some(event) = record.events.next().await? {
            new.extend(record.lines(&event));
            while new.len() > MISSED {
                left_out = new.pop_front().is_some();
            }
            if seen.as_ref() == Some(&event.cursor) {
                old = new.split_off(new.len().saturating_sub(if context { CONTEXT } else { 0 }));
                new.clear();
                left_out = false;
            }
            last = Some(event.cursor);
        }
        old.iter().try_for_each(|line| record.show(line))?;
        if seen.is_some() && !new.is_empty() {
            aside("Since you left:");
        }
        if left_out {
            aside(&format!("(`{}` has the rest)", global.command_line(&format!("show {id}"))));
        }
        new.iter().try_for_each(|line| record.show(line))?;
        record.mark(last);
        Ok(record)
    }

    /// Shows what is new, and gives the replies among it.
    pub(super) async fn catch_up(&mut self) -> Result<Vec<String>, Failure> {
        let mut replies = Vec::new();
        let mut last = None;
        loop {
            let event = match self.events.next().await {
                Ok(Some(event)) => event,
                Err(error) if !error.is_retryable() => return Err(error.into()),
                _ => break,
            };
            for line in self.lines(&event) {
                self.show(&line)?;
                if let Line::Reply(text) = line {
                    replies.push(text);
                }
            }
            last = Some(event.cursor);
        }
        self.mark(last);
        Ok(replies)
    }

    fn mark(&self, cursor: Option<String>) {
        if let Some(cursor) = cursor {
            self.bookmark.set(&cursor);
        }
    }

    fn show(&self, line: &Line) -> Result<(), Failure> {
        match line {
            Line::Reply(text) if self.json => print(json!({"reply": text}))?,
            Line::Reply(text) if io::stdout().is_terminal() => print(format::block(text))?,
            Line::Reply(text) => print(text)?,
            Line::User(text) => {
                let text = format::block(text).replace('\n', "\n> ");
                note(style(format!("\n> {text}")).for_stderr().bold());
            }
            Line::Aside(text) => aside(&format!("· {text}")),
        }
        Ok(())
    }

    fn lines(&self, event: &EventView) -> Vec<Line> {
        let text = |name: &str| event.data.get(name).and_then(|v| v.as_str()).unwrap_or_default();
        let aside = |text: &str| vec![Line::Aside(text.to_owned())];
        let is_own = event.session == self.id;
        match event.kind.as_str() {
            // These are shown for as long as they hold, from the tree's state.
            "requested" | "paused" => Vec::new(),
            _ if !is_own => {
                let name = &event.session.as_str()[self.id.as_str().len() + 1..];
                let line = live::describe(event).map(|line| format!("{name}: {line}"));
                line.into_iter().map(Line::Aside).collect()
            }
            "delivered" if matches!(text("kind"), "user" | "task") && text("text") != OPENING => {
                vec![Line::User(text("text").to_owned())]
            }
            "replied" => reply(event),
            "appended" if event.data["item"]["reminder"] == STOPPED => aside("stopped"),
            "appended" => aside("that reply was handed back for another try"),
            "compacted" => aside("the history was summarised to fit the model"),
            "reviewed" => aside(&format!("the answer is {}", text("review"))),
            "spawned" | "assigned" => Vec::new(),
            "published" if text("status") == "completed" => Vec::new(),
            "published" => {
                let what = live::describe(event).unwrap_or_default();
                aside(&format!("{what}. Another message continues it."))
            }
            _ => live::describe(event).into_iter().map(Line::Aside).collect(),
        }
    }
}

fn reply(event: &EventView) -> Vec<Line> {
    let item = event.data.get("item").cloned().unwrap_or_default();
    let item = serde_json::from_value::<Item>(item);
    let Ok(Message::Assistant(blocks)) = item.as_ref().map(Item::message) else {
        return Vec::new();
    };
    let line = |block: &Block| match block {
        Block::Text(text) if !text.trim().is_empty() => Some(Line::Reply(text.trim_end().into())),
        Block::Call(call) => match call.name.as_str() {
            "submit_report" => Some(Line::Reply(call.arguments.clone())),
            "wait_agents" => None,
            name => Some(Line::Aside(format::one_line(&format!("{name} {}", call.arguments), 100))),
        },
        _ => None,
    };
    blocks.iter().filter_map(line).collect()
}
