//! Showing a tree while it runs: redrawn on a terminal, and as plain lines elsewhere.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::pin::pin;
use std::time::Duration;

use homing::{
    Activity, EventView, Homing, Outcome, Session, SessionId, SessionView, SleepView, Snapshot,
    Status,
};
use homing_workspace::subtree;
use tokio::time::{Instant, sleep_until};

use super::ask::Prompter;
use super::screen::{self, Board};
use super::{format, note};
use crate::cli::foreground::Foreground;

const FRAME: Duration = Duration::from_millis(100);

/// A wait that is not worth a line of its own.
const BRIEF: Duration = Duration::from_secs(10);

/// Says why sessions sleep, where no tree is drawn: once for a reason, until they have all woken.
#[derive(Default)]
pub(crate) struct Waits(HashSet<String>);

impl Waits {
    pub(crate) fn note<'a>(&mut self, sessions: impl Iterator<Item = &'a SessionView>) {
        let mut reasons = HashSet::new();
        for SleepView { until, reason, .. } in sessions.filter_map(|it| it.sleep.as_ref()) {
            if reasons.insert(reason.clone()) && !self.0.contains(reason) {
                note(format_args!("waiting until {until}: {}", format::one_line(reason, 300)));
            }
        }
        self.0 = reasons;
    }
}

/// Waits until the session has an outcome or the tree needs a person, showing what happens.
/// Plain lines begin after the cursor `from`.
pub(crate) async fn follow(
    foreground: &Foreground,
    session: &Session,
    from: Option<&str>,
    rows: usize,
) -> homing::Result<Option<Outcome>> {
    if screen::is_live() {
        draw(foreground, session, rows).await
    } else {
        narrate(foreground.homing(), session, from).await
    }
}

async fn narrate(
    homing: &Homing,
    session: &Session,
    from: Option<&str>,
) -> homing::Result<Option<Outcome>> {
    let mut events = homing.observer().events(session.id(), from).await?;
    if from.is_some() {
        Waits::default().note(subtree(&session.snapshot().await?, session.id()).iter());
    }
    let mut settled = pin!(session.settled());
    let mut result = None;
    let mut causes = HashSet::new();
    loop {
        // Trouble with the store is the waiter's to report or to outlast.
        while let Ok(Some(event)) = events.next().await {
            if pause_cause(&event).is_some_and(|cause| !causes.insert(cause)) {
                note(format_args!("{}: paused", event.session));
            } else if let Some(line) = describe(&event) {
                note(format_args!("{}: {line}", event.session));
            }
        }
        if let Some(result) = result {
            return result;
        }
        tokio::select! {
            ended = &mut settled => result = Some(ended),
            () = events.may_have_more() => {}
        }
    }
}

/// What pauses with the same cause have in common. Those for a budget may quote different amounts.
fn pause_cause(event: &EventView) -> Option<String> {
    if event.kind != "paused" {
        return None;
    }
    let cause = event.data.get("budget").or_else(|| event.data.get("pause")?.get("trouble"));
    Some(cause?.as_str()?.to_owned())
}

/// The events that are worth a line.
pub(crate) fn describe(event: &EventView) -> Option<String> {
    let field = |name: &str| event.data.get(name).unwrap_or_default();
    let text =
        |value: &serde_json::Value| format::one_line(value.as_str().unwrap_or_default(), 300);
    Some(match event.kind.as_str() {
        "spawned" => format!("started ({})", text(field("agent"))),
        "assigned" => "continued".to_owned(),
        "requested" => format!("paused for the {} of {}", text(field("kind")), text(field("tool"))),
        "paused" => {
            format!("paused: {}", format::one_line(field("pause")["trouble"].as_str()?, 300))
        }
        "slept" => {
            let delay = homing::Timestamp::from_millis(field("until").as_u64()?).since(event.at);
            // One rate limit has every other session wait out the same cooldown.
            if field("retry") == false && delay < BRIEF {
                return None;
            }
            format!("waiting {}: {}", format::duration(delay), text(field("reason")))
        }
        "run_ended" if field("end") == "interrupted" => "recovering from a crash".to_owned(),
        "published" if field("causes").is_null() => text(field("status")),
        "published" => {
            format!("{}: {}", text(field("status")), text(&field("causes")[0]["message"]))
        }
        _ => return None,
    })
}

async fn draw(
    foreground: &Foreground,
    session: &Session,
    rows: usize,
) -> homing::Result<Option<Outcome>> {
    let mut snapshot = session.snapshot().await?;
    let mut progress = foreground.progress();
    let board = Board::new();
    let mut prompter = Prompter::new();
    let mut doing = HashMap::new();
    let mut settled = Box::pin(session.settled());
    let mut next_frame = Instant::now();
    let mut waiting = true;
    let result = loop {
        tokio::select! {
            ended = &mut settled, if waiting => match ended {
                Ok(None) => {
                    waiting = false;
                    next_frame = Instant::now();
                }
                ended => break ended,
            },
            Some(report) = progress.next() => match report.activity {
                Activity::Tool(tool) => drop(doing.insert(report.session, tool)),
                Activity::Thinking => drop(doing.insert(report.session, "thinking".to_owned())),
                _ => {}
            },
            () = sleep_until(next_frame) => {
                let began = Instant::now();
                let _ = snapshot.refresh().await;
                let sessions = subtree(&snapshot, session.id());
                let is_asking = prompter.step(&foreground.runtime, &snapshot, session.id()).await;
                if !is_asking {
                    // The window may have shrunk since the start.
                    let rows = rows.min(screen::size().0.saturating_sub(2));
                    board.show(&lines(&snapshot, sessions, &doing, rows));
                }
                match (waiting, snapshot.needs_person()) {
                    (false, true) if !is_asking => break Ok(None),
                    (false, false) => {
                        settled = Box::pin(session.settled());
                        waiting = true;
                    }
                    _ => {}
                }
                // A very wide tree is drawn less often, so that drawing never slows the work.
                next_frame = Instant::now() + FRAME.max(began.elapsed() * 10);
            }
        }
    };
    drop(board);
    let _ = snapshot.refresh().await;
    lines(&snapshot, subtree(&snapshot, session.id()), &doing, rows).iter().for_each(note);
    result
}

/// The tree in at most `rows` lines, and a line of totals.
fn lines(
    snapshot: &Snapshot,
    mut sessions: Vec<SessionView>,
    doing: &HashMap<SessionId, String>,
    rows: usize,
) -> Vec<String> {
    let mut totals = totals(snapshot, &sessions);
    let shown = most_telling(&sessions, rows.saturating_sub(1).max(2));
    let hidden = sessions.len() - shown.len();
    sessions.retain(|session| shown.contains(&session.id));
    totals.extend((hidden > 0).then(|| format!("{hidden} not shown")));
    let mut lines = format::tree(&sessions, doing, true);
    lines.push(console::style(totals.join(" · ")).for_stderr().dim().to_string());
    lines
}

/// How many sessions have each status, and what the tree has spent.
pub(crate) fn totals(snapshot: &Snapshot, sessions: &[SessionView]) -> Vec<String> {
    let mut counts: BTreeMap<Status, usize> = BTreeMap::new();
    for session in sessions {
        *counts.entry(session.status).or_default() += 1;
    }
    let counts = counts.iter().map(|(status, count)| format!("{count} {status}"));
    counts.chain(Some(format::usage(snapshot.usage())).filter(|usage| !usage.is_empty())).collect()
}

/// The sessions that most need to be seen, each with its ancestors.
fn most_telling(sessions: &[SessionView], room: usize) -> HashSet<SessionId> {
    let rank = |session: &&SessionView| match session.status {
        Status::Paused => 0,
        Status::Running | Status::Finalizing => 1,
        Status::Failed | Status::TimedOut => 2,
        Status::Waiting => 3,
        Status::Queued => 4,
        _ => 5,
    };
    let mut ranked: Vec<&SessionView> = sessions.iter().collect();
    ranked.sort_by_key(rank);
    let top = sessions.first().map_or(0, |top| top.id.depth());
    let mut shown = HashSet::new();
    for session in ranked {
        let lineage = std::iter::successors(Some(session.id.clone()), SessionId::parent);
        let new: Vec<_> =
            lineage.take_while(|id| id.depth() >= top && !shown.contains(id)).collect();
        if shown.len() + new.len() > room && !shown.is_empty() {
            break;
        }
        shown.extend(new);
    }
    shown
}
