//! How far the list has come: a bar on a terminal, and elsewhere a line as each item ends.

use std::collections::HashSet;
use std::time::Duration;

use homing::{Session, SessionId, SessionView, Status};
use homing_workspace::{Item, Runtime};
use tokio::time::{Instant, sleep};

use crate::cli::terminal::ask::Prompter;
use crate::cli::terminal::live::Waits;
use crate::cli::terminal::screen::{self, Board};
use crate::cli::terminal::{format, note};

const FRAME: Duration = Duration::from_millis(100);
const BAR: usize = 24;
const ROWS: usize = 8;

/// Waits until the tree has ended or needs a person.
pub(crate) async fn follow(
    runtime: &Runtime,
    root: &Session,
    items: &[Item],
    skipped: &HashSet<SessionId>,
) -> homing::Result<()> {
    let mut tree = root.snapshot().await?;
    let board = Board::new();
    let began = Instant::now();
    let mut settled = Box::pin(root.settled());
    let mut prompter = Prompter::after_input();
    let mut result: Option<homing::Result<bool>> = None;
    let mut ended = skipped.clone();
    let mut waits = Waits::default();
    // An item that is to be tried again still has its old outcome until the root has seen to it.
    let mut is_current = false;
    loop {
        let drawing = Instant::now();
        // Trouble with the store is the waiter's to report or to outlast.
        let _ = tree.refresh().await;
        let children = items.iter().filter_map(|item| Some((item, item.child(&tree)?)));
        let children: Vec<(&Item, SessionView)> = children.collect();
        is_current |= result.is_some() || children.iter().any(|(_, it)| !it.status.is_finished());
        for (item, child) in children.iter().filter(|(_, it)| is_current && it.status.is_finished())
        {
            if ended.insert(child.id.clone())
                && (!screen::is_live() || child.status != Status::Completed)
            {
                let status = format::status(child.status, true);
                note(format_args!(
                    "[{}/{}] {status}: {}",
                    ended.len(),
                    items.len(),
                    format::item(&item.text)
                ));
            }
        }
        if !screen::is_live() {
            waits.note(children.iter().map(|(_, child)| child));
        }
        let is_asking = prompter.step(runtime, &tree, root.id()).await;
        match result.take() {
            // It needed a person, who is at the terminal or has just answered.
            Some(Ok(false)) if is_asking || !tree.needs_person() => {
                sleep(FRAME).await;
                settled = Box::pin(root.settled());
            }
            Some(result) => return result.map(drop),
            None => {}
        }
        let headline = headline(ended.len(), skipped.len(), items.len(), began.elapsed());
        board.show(&[headline].into_iter().chain(busy(&children)).collect::<Vec<_>>());
        tokio::select! {
            outcome = &mut settled => result = Some(outcome.map(|it| it.is_some())),
            // A very long list is drawn less often, so that drawing never slows the work.
            () = sleep(FRAME.max(drawing.elapsed() * 10)) => {}
        }
    }
}

fn headline(ended: usize, skipped: usize, total: usize, elapsed: Duration) -> String {
    let full = BAR * ended / total.max(1);
    let bar = "█".repeat(full) + &"░".repeat(BAR - full);
    let each = elapsed.checked_div((ended - skipped) as u32);
    let left = each.map(|each| format::duration(each * (total - ended) as u32));
    let left = left.map_or_else(String::new, |left| format!(", about {left} left"));
    format!("{bar} {ended}/{total}  {}{left}", format::duration(elapsed))
}

/// The items in hand, with those that need a person first.
fn busy(children: &[(&Item, SessionView)]) -> Vec<String> {
    let is_busy = |status: Status| !status.is_finished() && status != Status::Queued;
    let mut busy: Vec<_> = children.iter().filter(|(_, child)| is_busy(child.status)).collect();
    busy.sort_by_key(|(_, child)| child.status != Status::Paused);
    let row = |(item, child): &&(&Item, SessionView)| {
        let reason = format::one_line(child.reason.as_deref().unwrap_or_default(), 100);
        vec![format!("  {}", format::item(&item.text)), format::status(child.status, true), reason]
    };
    let rows = ROWS.min(screen::size().0.saturating_sub(3));
    format::table(&busy.iter().take(rows).map(row).collect::<Vec<_>>())
}
