//! The conversation's loop: show what is new, keep the tree running, and take the next line.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::time::{Duration, Instant};

use console::{measure_text_width, style};
use futures_util::FutureExt;
use futures_util::future::{Fuse, FusedFuture};
use homing::{
    Activity, ProgressFeed, RequestKind, Session, SessionId, SessionView, Snapshot, Status,
};
use homing_agent::Interruption;
use homing_runtime::HigherCap;
use homing_workspace::{Runtime, subtree};
use serde_json::json;

use super::input::{Input, Line};
use super::record::{Record, aside};
use crate::cli::advice::resume_command;
use crate::cli::foreground::Foreground;
use crate::cli::terminal::screen::{self, Footer};
use crate::cli::terminal::{ask, format, live, note, print};
use crate::cli::{Exit, Failure, Global};

/// The least time between two looks at a busy tree.
const FRAME: Duration = Duration::from_millis(25);

/// How the user left the tree.
pub(super) enum Left {
    Idle,
    Working,
    Detached(SessionId),
}

pub(super) struct Talk<'a> {
    pub(super) global: &'a Global,
    pub(super) runtime: &'a Runtime,
    pub(super) session: Session,
    pub(super) tree: Snapshot,
    /// The session and its descendants.
    pub(super) sessions: Vec<SessionView>,
    /// The pauses that hold and have been shown.
    pauses: BTreeSet<String>,
    /// When each call that waits was shown, by its number.
    pub(super) shown: BTreeMap<u64, Instant>,
    record: Record,
    pub(super) input: Input,
    progress: ProgressFeed,
    /// The reply that is streaming. It is only ever shown among the passing lines.
    draft: String,
    /// What each session's run is doing.
    pub(super) doing: HashMap<SessionId, String>,
}

impl<'a> Talk<'a> {
    pub(super) async fn open(
        global: &'a Global,
        foreground: &'a Foreground,
        session: Session,
    ) -> Result<Self, Failure> {
        let tree = session.snapshot().await?;
        let id = session.id();
        let progress = foreground.progress();
        let input = Input::open(global.json);
        if global.json {
            print(json!({"session": id, "incarnation": tree.incarnation()}))?;
        } else {
            aside(&format!("Talking to {id}. /help lists the commands."));
        }
        let record =
            Record::open(global, &foreground.runtime, &tree, id, input.has_prompt()).await?;
        let sessions = subtree(&tree, id);
        Ok(Self {
            global,
            runtime: &foreground.runtime,
            session,
            tree,
            sessions,
            pauses: BTreeSet::new(),
            record,
            input,
            progress,
            draft: String::new(),
            doing: HashMap::new(),
            shown: BTreeMap::new(),
        })
    }

    pub(super) async fn run(mut self) -> Result<Left, Failure> {
        let root = self.runtime.homing().session(self.session.id().root())?;
        // Waiting for the outcome is what runs the tree here, or takes it over when its owner goes.
        let mut running = Box::pin(Fuse::terminated());
        let mut line: Option<Line> = None;
        let mut at_end = false;
        let start = self.tree.cursor();
        let escape = self.input.escape.clone();
        let mut escaped = Box::pin(escape.notified());
        loop {
            self.look().await?;
            if running.is_terminated() && !self.is_finished() {
                running.set(root.outcome().fuse());
            }
            if let Some(line) = line.take_if(|line| self.is_ready_for(&line.text)) {
                match self.enter(&line).await {
                    Ok(Some(left)) => return Ok(left),
                    Err(failure) if !self.input.has_prompt() => return Err(failure),
                    Err(failure) => failure.show(),
                    Ok(None) => {}
                }
                // An Esc that stopped a command is not for the reply.
                if line.text.starts_with('/') {
                    escaped.set(escape.notified());
                }
                continue;
            }
            if at_end && self.is_settled() {
                return self.end(&start);
            }
            let change = async {
                tokio::time::sleep(FRAME).await;
                self.tree.may_have_changed().await;
            };
            tokio::select! {
                ended = &mut running, if !running.is_terminated() => drop(ended?),
                next = self.input.next(), if line.is_none() && !at_end => {
                    line = next.transpose()?;
                    at_end = line.is_none();
                }
                () = &mut escaped => {
                    escaped.set(escape.notified());
                    self.stop_reply();
                }
                () = change => {}
            }
        }
    }

    fn stop_reply(&self) {
        let is_stopped = self.runtime.interrupt(&self.tree, self.session.id(), Interruption::Stop);
        if !is_stopped && self.status() == Status::Running {
            aside("It cannot be stopped from here. /cancel ends it, with its children.");
        }
    }

    pub(super) fn is_finished(&self) -> bool {
        self.tree.root().status.is_finished()
    }

    fn is_settled(&self) -> bool {
        self.is_finished() || self.tree.needs_person()
    }

    fn status(&self) -> Status {
        self.sessions.first().map_or(Status::Queued, |own| own.status)
    }

    /// A script cannot watch for its turn, so each of its lines waits for the reply to the last.
    fn is_ready_for(&self, line: &str) -> bool {
        if self.input.has_prompt() {
            return true;
        }
        if ["/approve", "/always", "/deny"].iter().any(|command| line.starts_with(command)) {
            return self.approvals().next().is_some() || self.is_settled();
        }
        !matches!(self.status(), Status::Queued | Status::Running | Status::Finalizing)
    }

    pub(super) fn approvals(&self) -> impl Iterator<Item = u64> {
        let requests = self.sessions.iter().flat_map(|session| &session.requests);
        requests.filter(|request| request.kind == RequestKind::Approval).map(|request| request.id)
    }

    /// How piped input ends: as `homing run` does.
    fn end(&self, start: &str) -> Result<Left, Failure> {
        match self.status() {
            _ if !self.is_finished() => Err(Failure::silent(Exit::Paused)),
            Status::Completed => Ok(Left::Idle),
            // That failure was an earlier chat's.
            _ if self.tree.cursor() == start => Ok(Left::Idle),
            _ => Err(Failure::silent(Exit::Failed)),
        }
    }

    async fn look(&mut self) -> Result<(), Failure> {
        match self.tree.refresh().await {
            Ok(true) => self.sessions = subtree(&self.tree, self.session.id()),
            Err(error) if !error.is_retryable() => return Err(error.into()),
            _ => {}
        }
        let replies = self.record.catch_up().await?;
        // A reply streams before it is stored, so by now the draft of any stored one is whole.
        let began = self.take_progress();
        let is_stored = |reply: &String| self.draft.trim_end().ends_with(reply.as_str());
        if replies.iter().any(is_stored) || (self.status() != Status::Running && !began) {
            self.draft.clear();
        }
        self.announce_calls().await;
        self.announce_pauses();
        Footer::show(self.passing_lines());
        Ok(())
    }

    /// Says whether a model call has begun.
    fn take_progress(&mut self) -> bool {
        let mut began = false;
        while let Some(Some(report)) =
            tokio::task::coop::unconstrained(self.progress.next()).now_or_never()
        {
            let is_own = report.session == *self.session.id();
            let doing = match report.activity {
                Activity::Text(text) => {
                    self.draft += if is_own { &text } else { "" };
                    continue;
                }
                Activity::Tool(tool) => tool,
                _ => {
                    began |= is_own;
                    "thinking".to_owned()
                }
            };
            if is_own {
                self.draft.clear();
            }
            self.doing.insert(report.session, doing);
        }
        began
    }

    async fn announce_calls(&mut self) {
        let has_calls = self.sessions.iter().any(|session| !session.requests.is_empty());
        let calls =
            if has_calls { ask::for_person(&self.tree, self.session.id()) } else { Vec::new() };
        let mut shown = BTreeMap::new();
        for call in calls.iter().filter(|call| call.request.kind == RequestKind::Approval) {
            let id = call.request.id;
            if !self.shown.contains_key(&id) {
                note(ask::describe(Some(self.runtime.workspace()), &self.tree, call, true).await);
                let prompt = match self.input.has_prompt() && calls.len() == 1 {
                    true => ask::prompt_for(call),
                    false => format!("Answer with /approve {id}, or /deny {id} [REASON]."),
                };
                note(style(prompt).for_stderr().yellow());
            }
            shown.insert(id, self.shown.get(&id).copied().unwrap_or_else(Instant::now));
        }
        self.shown = shown;
    }

    fn announce_pauses(&mut self) {
        let mut pauses = BTreeSet::new();
        let mut next_step = None;
        for session in self.sessions.iter().filter(|session| session.status == Status::Paused) {
            // Sessions that pause for one cause share one message.
            if let Some(reason) = session.reason.as_ref().filter(|_| session.requests.is_empty()) {
                let next_step = next_step.get_or_insert_with(|| self.step_after_pause());
                pauses.insert(format!("Paused: {}\n{next_step}", format::one_line(reason, 1000)));
            }
        }
        for text in pauses.difference(&self.pauses) {
            note(style(text).for_stderr().yellow());
        }
        self.pauses = pauses;
    }

    fn step_after_pause(&self) -> String {
        let Some(cap) = HigherCap::for_tree(&self.tree) else {
            return "/resume tries again. After a change to a key or the config, /quit and return."
                .to_owned();
        };
        let timeout = cap.timeout_warning();
        let resume = resume_command(self.global, &self.tree, &self.tree.root().id);
        format!("To spend more, run `{resume}`, in another terminal or after /quit.{timeout}")
    }

    /// The end of the draft, and a line on the state of the tree.
    fn passing_lines(&self) -> Vec<String> {
        if !self.input.has_prompt() || self.is_finished() {
            return Vec::new();
        }
        let (rows, columns) = screen::size();
        let mut lines = last_rows(&self.draft, rows.saturating_sub(3), columns.saturating_sub(1));
        let reason = self.sessions.first().and_then(|own| own.reason.as_deref());
        let own = match self.status() {
            Status::Running if let Some(doing) = self.doing.get(self.session.id()) => doing.clone(),
            status => format!("{status} {}", reason.unwrap_or_default()),
        };
        let mut parts = vec![format::one_line(&own, 60)];
        parts.extend(self.approvals().next().map(|id| format!("/approve or /deny {id}")));
        parts.extend(live::totals(&self.tree, self.sessions.get(1..).unwrap_or_default()));
        lines.push(style(format!("[{}]", parts.join(" · "))).for_stderr().cyan().to_string());
        lines
    }
}

/// The last rows of a text, wrapped as a terminal would.
fn last_rows(text: &str, rows: usize, columns: usize) -> Vec<String> {
    let end = &text[text.floor_char_boundary(text.len().saturating_sub(rows * columns * 4))..];
    let mut wrapped = VecDeque::new();
    for line in format::block(end).replace('\t', "    ").lines() {
        let mut row = String::new();
        let mut used = 0;
        for character in line.chars() {
            let width = measure_text_width(character.encode_utf8(&mut [0; 4]));
            if used + width > columns {
                wrapped.push_back(std::mem::take(&mut row));
                used = 0;
            }
            row.push(character);
            used += width;
        }
        wrapped.push_back(row);
    }
    wrapped.split_off(wrapped.len().saturating_sub(rows)).into()
}
