//! The supervisor of a list. It takes no turns, so no list is too long for `max_turns`.

use std::collections::{BTreeMap, BTreeSet};

use homing_runtime::{Action, Agent, EnvelopeKind, Run, RunError, Status, Step, Until};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::size::Sizes;
use super::{AGENT, Again, Items, Recipe};
use crate::model::Block;
use crate::runner::Verify;
use crate::runner::item::{Item, Source, text_of};
use crate::runner::spec::Spec;
use crate::runner::template::{ScriptTemplate, Unfillable};

/// About how many bytes of tasks and checks one commit holds, which bounds the memory for a list.
const COMMIT_BYTES: usize = 2 << 20;
/// What a child adds to a commit besides those.
const CHILD_BYTES: usize = 1 << 10;

/// Each child's status, by its name.
type States = BTreeMap<String, Status>;

/// How far the new lists have been seen to, noted by each of their commits but the last. Without
/// it, an item that failed again before a crash would get one more try after it.
#[derive(Default, Serialize, Deserialize)]
struct Progress {
    items_seen: usize,
}

/// An item that is new, or is to be tried again.
struct Due<'a> {
    item: &'a str,
    /// How many items of the new lists come before it.
    index: usize,
    /// Its child, or the one that it is about to get.
    name: String,
    has_child: bool,
    again: Option<&'a Again>,
}

/// Whether this is the supervisor of a list, which goes by its children's statuses alone.
pub(in crate::runner) fn is_supervisor(agent: &Agent) -> bool {
    agent.name() == AGENT && agent.definition::<Spec>().is_ok_and(|spec| spec.each.is_some())
}

pub(in crate::runner) async fn supervise(
    run: &mut Run<Item>,
    recipe: &Recipe,
) -> Result<(), RunError> {
    let mut known = 0;
    while run.safe_point().await? {
        let news = &run.history()[known..];
        known = run.history().len();
        // Large outcomes are admitted a few at a time, and a look at every child after each few
        // would be quadratic.
        if !news.is_empty() && news.iter().all(is_outcome) && run.awaits_children() {
            continue;
        }
        see_to_lists(run, recipe).await?;
        known = run.history().len();
    }
    Ok(())
}

fn is_outcome(item: &Item) -> bool {
    matches!(&item.source, Source::Mail(mail) if mail.kind == EnvelopeKind::Outcome)
}

/// Starts what is due, and then waits or ends.
async fn see_to_lists(run: &mut Run<Item>, recipe: &Recipe) -> Result<(), RunError> {
    let children = run.children().await?.into_iter();
    let states: States = children.map(|c| (c.id.name().to_owned(), c.status)).collect();
    // A reminder marks the lists before it as seen to.
    let history = run.history();
    let mark = history.iter().rposition(|item| matches!(item.source, Source::Reminder(_)));
    let unmarked = &history[mark.unwrap_or(0)..];
    let mut new: Vec<Items> = lists(unmarked).collect();
    let refusals = refuse_too_large(recipe, &mut new);
    let due = due_items(&new, progress(unmarked), &states);
    let is_over = due.is_empty() && states.values().all(|status| status.is_finished());
    let summary = is_over.then(|| summary(history, &states));

    let check = recipe.check_template();
    let mut batches = batches(recipe, &due);
    let last = batches.pop().unwrap_or_default();
    for batch in batches {
        let items_seen = batch.last().map_or(0, |due| due.index + 1);
        let mut step = run.record();
        step.append(Item::assistant(vec![Block::Text(json!(Progress { items_seen }).to_string())]));
        start(&mut step, recipe, check.as_ref(), batch)?;
        commit(step).await?;
    }
    let mut step = run.record();
    if !new.is_empty() {
        step.append(Item::reminder(&format!("Items to start: {}.{refusals}", due.len())));
    }
    start(&mut step, recipe, check.as_ref(), last)?;
    match summary {
        None => step.wait(Until::All),
        Some(Summary { succeeded, total }) if succeeded == total => {
            step.answer(format!("{total} of {total} succeeded"))
        }
        Some(Summary { succeeded, total }) => {
            step.fail(format!("{} of {total} did not succeed{refusals}", total - succeeded), None)
        }
    };
    commit(step).await
}

async fn commit(mut step: Step<'_, Item>) -> Result<(), RunError> {
    if let Some(Err(refusal)) = step.commit().await?.into_iter().find(Result::is_err) {
        tracing::warn!("an item was not started: {refusal}");
    }
    Ok(())
}

fn lists(history: &[Item]) -> impl Iterator<Item = Items> {
    history.iter().filter_map(|item| match &item.source {
        Source::Mail(mail) if mail.kind == EnvelopeKind::User => {
            serde_json::from_str(&mail.text).ok()
        }
        _ => None,
    })
}

fn progress(unmarked: &[Item]) -> Progress {
    let noted = unmarked.iter().rev().find_map(Item::blocks);
    noted.and_then(|blocks| serde_json::from_str(&text_of(blocks)).ok()).unwrap_or_default()
}

/// Empties each list that is too large, and says why. A list is checked before it is handed in,
/// but anyone can send the root one as a message.
fn refuse_too_large(recipe: &Recipe, lists: &mut [Items]) -> String {
    let mut refusals = String::new();
    for list in lists {
        if let Err(error) = recipe.check_size(list.items.iter().map(String::as_str)) {
            tracing::warn!("a list was refused: {error}");
            refusals += &format!(" (a list was refused: {error})");
            list.items.clear();
        }
    }
    refusals
}

/// Each item that is new or is to be tried again, once.
fn due_items<'a>(lists: &'a [Items], progress: Progress, states: &States) -> Vec<Due<'a>> {
    let mut seen = BTreeSet::new();
    let mut due = Vec::new();
    let items = lists.iter().flat_map(|list| list.items.iter().map(move |item| (item, list)));
    for (index, (item, list)) in items.enumerate().skip(progress.items_seen) {
        let (latest, next) = children_of(item, states);
        let again = list.again.as_ref();
        let (name, has_child) = match (latest, again) {
            (None, _) => (next, false),
            (Some((_, status)), _) if !status.is_finished() => continue,
            (Some(_), Some(Again::Afresh { .. })) => (next, false),
            (Some((name, _)), Some(Again::FollowUp(_))) => (name, true),
            (Some((name, status)), None) if list.retry && status != Status::Completed => {
                (name, true)
            }
            (Some(_), None) => continue,
        };
        if seen.insert(item) {
            due.push(Due { item, index, name, has_child, again });
        }
    }
    due
}

/// The name and status of the item's latest child, if it has one, and the name for its next.
fn children_of(item: &str, states: &States) -> (Option<(String, Status)>, String) {
    let mut latest = None;
    for name in Recipe::child_names(item) {
        match states.get(&name) {
            Some(status) => latest = Some((name, *status)),
            None => return (latest, name),
        }
    }
    unreachable!("the names have no end")
}

/// Divides the items among commits.
fn batches<'d, 'a>(recipe: &Recipe, due: &'d [Due<'a>]) -> Vec<&'d [Due<'a>]> {
    let sizes = Sizes::of(recipe);
    let mut bytes = 0;
    let fills_a_commit = |due: &Due<'_>| {
        bytes += CHILD_BYTES + sizes.of_child(due.item);
        let is_full = bytes >= COMMIT_BYTES;
        if is_full {
            bytes = 0;
        }
        is_full
    };
    due.split_inclusive(fills_a_commit).collect()
}

/// Items are checked before they are handed in, but release 0.1 did not do that, so this can fail.
fn start(
    step: &mut Step<'_, Item>,
    recipe: &Recipe,
    check: Option<&ScriptTemplate>,
    batch: &[Due<'_>],
) -> Result<(), Unfillable> {
    for due in batch {
        let mut task = recipe.child(due.item).with_name(&due.name);
        if due.has_child {
            let text = match due.again {
                Some(Again::FollowUp(text)) => text,
                _ => task.text(),
            };
            step.act(Action::Send { to: due.name.clone(), text: text.to_owned() });
            continue;
        }
        if let Some(Again::Afresh { base: Some(base) }) = due.again {
            task = task.with_option("base", base.as_str());
        }
        if let Some((verify, check)) = recipe.verify.as_ref().zip(check) {
            let command = check.fill(due.item)?;
            task = task.with_option("verify", json!(Verify { command, ..*verify }));
        }
        step.act(Action::Spawn(task));
    }
    Ok(())
}

/// How a list has ended.
#[derive(Clone, Copy)]
struct Summary {
    succeeded: usize,
    total: usize,
}

/// The outcome, once no child is live. An item that could not be started has not succeeded.
fn summary(history: &[Item], states: &States) -> Summary {
    let items: BTreeSet<String> = lists(history).flat_map(|list| list.items).collect();
    let has_succeeded =
        |item: &&String| matches!(children_of(item, states).0, Some((_, Status::Completed)));
    Summary { succeeded: items.iter().filter(has_succeeded).count(), total: items.len() }
}
