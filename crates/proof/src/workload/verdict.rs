//! Holding a finished store against the witness's facts.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use homing_domain::TreeId;
use homing_runtime::{Entry, EnvelopeKind, Observer, SessionId, Snapshot, upkeep};
use homing_storage::{FileStore, SessionStore};

use super::{Fact, claim};
use crate::Failure;

type Judged<T = ()> = Result<T, Failure>;

/// Judges a file store, down to its checksums and marks.
pub(crate) async fn judge_files(store: &FileStore, facts: &[Fact]) -> Judged {
    let mut reports = Vec::new();
    for tree in upkeep::trees(store).await? {
        if let Some(report) = upkeep::verify(store, &tree).await? {
            reports.push((tree, report));
        }
    }
    judge(store, reports, facts).await
}

/// Judges a store by its events alone.
pub(crate) async fn judge_database(store: &impl SessionStore, facts: &[Fact]) -> Judged {
    let mut reports = Vec::new();
    for listed in store.backend().list(None, usize::MAX).await? {
        if let Some(report) = upkeep::verify_events(store, &listed.tree).await? {
            reports.push((listed.tree, report));
        }
    }
    judge(store, reports, facts).await
}

/// Checks that the journals keep the promises, that all that was told is still so, that no side
/// effect was repeated, and that whatever was opened was closed.
async fn judge(
    store: &impl SessionStore,
    reports: Vec<(TreeId, upkeep::Report)>,
    facts: &[Fact],
) -> Judged {
    let mut truths = BTreeMap::new();
    for (tree, report) in reports {
        if let Some(problem) = report.problems.into_iter().next() {
            return Err(Failure::Audit(tree, Box::new(problem)));
        }
        if report.events > 0 {
            let (incarnation, claims) = read(&Observer::new(store), &tree.root()).await?;
            truths.insert(incarnation, claims);
        }
    }
    let mut effects = HashSet::new();
    let mut open = BTreeSet::new();
    let mut closed = BTreeSet::new();
    for fact in facts {
        match fact {
            Fact::Told { tree, incarnation, claim } => {
                let deleted = tree == "scratch";
                if !truths.get(incarnation).map_or(deleted, |claims| claims.contains(claim)) {
                    return Err(Failure::Lost { tree: tree.clone(), claim: claim.clone() });
                }
            }
            Fact::Effect(call) if !effects.insert(call) => {
                return Err(Failure::RepeatedEffect(call.clone()));
            }
            Fact::Effect(_) => {}
            Fact::Opened(resource) => drop(open.insert(resource)),
            Fact::Closed(resource) => drop(closed.insert(resource)),
            Fact::Damaged(message) => return Err(Failure::Damaged(message.clone())),
        }
    }
    match open.difference(&closed).next() {
        Some(resource) => Err(Failure::NeverClosed(resource.to_string())),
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
            "limits_set" => event.data.get("max_tokens").and_then(|it| it.as_u64()).map(claim::cap),
            "claimed" => Some(claim::claimed(&event.session)),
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
        return Err(Failure::Unlisted(root.clone()));
    }
    read_transcripts(&mut snapshot, &mut claims).await?;
    Ok((snapshot.incarnation(), claims))
}

/// Also checks, as a user would and without the audit, that nothing is in a transcript twice.
async fn read_transcripts(snapshot: &mut Snapshot, claims: &mut HashSet<String>) -> Judged {
    let views: Vec<_> = snapshot.sessions().collect();
    let mut messages = HashSet::new();
    let mut heard = BTreeMap::<_, Vec<u32>>::new();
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
                    let is_unique =
                        matches!(envelope.kind(), EnvelopeKind::User | EnvelopeKind::Timer);
                    if is_unique && !messages.insert(text.to_owned()) {
                        return Err(Failure::RepeatedMessage(view.id.clone(), text.to_owned()));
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
            let child = view.id.clone();
            return Err(Failure::WrongOutcomes { child, count: view.assignment, heard });
        }
    }
    Ok(())
}
