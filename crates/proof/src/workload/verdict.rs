//! Holding a finished store against the witness's facts.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::error::Error;

use homing_runtime::{Entry, EnvelopeKind, Observer, SessionId, Snapshot, upkeep};
use homing_storage::FileStore;

use super::{Fact, claim};

type Judged<T = ()> = Result<T, Box<dyn Error>>;

/// Checks that the journals keep the promises, that all that was told is still so, that no side
/// effect was repeated, and that whatever was opened was closed.
pub(crate) async fn judge(store: &FileStore, facts: &[Fact]) -> Judged {
    let mut truths = BTreeMap::new();
    for tree in upkeep::trees(store).await? {
        let Some(report) = upkeep::verify(store, &tree).await? else { continue };
        if let Some(problem) = report.problems.first() {
            return Err(format!("`{tree}`: {problem}").into());
        }
        if report.events > 0 {
            let (incarnation, claims) = read(&Observer::new(store), &tree.root()).await?;
            truths.insert(incarnation, claims);
        }
    }
    let (mut effects, mut open, mut closed) = (HashSet::new(), BTreeSet::new(), BTreeSet::new());
    for fact in facts {
        match fact {
            Fact::Told { tree, incarnation, claim } => {
                let deleted = tree == "scratch";
                if !truths.get(incarnation).map_or(deleted, |claims| claims.contains(claim)) {
                    return Err(format!("lost from `{tree}`: {claim}").into());
                }
            }
            Fact::Effect(call) if !effects.insert(call) => {
                return Err(format!("the side effect of call {call} was repeated").into());
            }
            Fact::Effect(_) => {}
            Fact::Opened(resource) => drop(open.insert(resource)),
            Fact::Closed(resource) => drop(closed.insert(resource)),
            Fact::Fault(fault) => return Err(fault.as_str().into()),
        }
    }
    match open.difference(&closed).next() {
        Some(resource) => Err(format!("{resource} was never closed").into()),
        None => Ok(()),
    }
}

/// A tree's incarnation, and every claim that it bears out.
async fn read(observer: &Observer, root: &SessionId) -> Judged<(String, HashSet<String>)> {
    let mut claims = HashSet::from([claim::EXISTS.to_owned()]);
    let mut events = observer.events(root, None).await?;
    while let Some(event) = events.next().await? {
        claims.insert(claim::event(&event));
        let text = |name: &str| event.data.get(name).and_then(|v| v.as_str()).unwrap_or_default();
        claims.extend(match event.kind.as_str() {
            "call_started" => Some(claim::started(text("call"))),
            "label_set" => Some(claim::label(text("name"))),
            "published" => {
                let assignment = serde_json::from_value(event.data["assignment"].clone())?;
                let status = serde_json::from_value(event.data["status"].clone())?;
                Some(claim::ended(&event.session, assignment, status))
            }
            _ => None,
        });
    }
    let mut snapshot = observer.snapshot(root).await?;
    if !snapshot.root().status.is_finished() {
        return Err(format!("`{root}` is unfinished, and the store does not list it so").into());
    }
    read_transcripts(&mut snapshot, &mut claims).await?;
    Ok((snapshot.incarnation(), claims))
}

/// Also checks, as a user would and without the audit, that nothing is in a transcript twice.
async fn read_transcripts(snapshot: &mut Snapshot, claims: &mut HashSet<String>) -> Judged {
    let views: Vec<_> = snapshot.sessions().collect();
    let (mut messages, mut heard) = (HashSet::new(), BTreeMap::<_, Vec<u32>>::new());
    for view in &views {
        for entry in snapshot.transcript(&view.id, 0..view.entries).await? {
            match entry {
                Entry::Item(item) => {
                    claims.extend(item["Own"][0].as_str().map(|id| claim::item(&view.id, id)));
                }
                Entry::Envelope(envelope) => {
                    claims.extend(claim::envelope(&view.id, &envelope));
                    if let Some(outcome) = envelope.outcome() {
                        heard.entry(outcome.session.clone()).or_default().push(outcome.assignment);
                    }
                    let text = envelope.text();
                    if envelope.kind() == EnvelopeKind::User && !messages.insert(text.to_owned()) {
                        return Err(format!("`{}` got the message {text} twice", view.id).into());
                    }
                }
                _ => {}
            }
        }
    }
    for view in views.iter().filter(|view| view.parent.is_some()) {
        let mut heard = heard.remove(&view.id).unwrap_or_default();
        heard.sort_unstable();
        if !heard.iter().copied().eq(1..=view.assignment) {
            let (id, count) = (&view.id, view.assignment);
            return Err(format!("`{id}` had {count} outcomes, and its parent got {heard:?}").into());
        }
    }
    Ok(())
}
