//! What tells one state from another.
//!
//! A tree holds journal positions, counters and transcripts, which differ along every path and
//! decide nothing in these scenarios. A shape is all the rest, so paths that lead to the same future
//! meet, and a loop comes back to where it began.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem::discriminant;

use homing_domain::{Content, Event, Review, RunEnd, Session, State as Doing, Status};

use super::state::State;

pub(super) fn of(state: &State) -> u64 {
    let mut hasher = DefaultHasher::new();
    (state.upsets, &state.fault).hash(&mut hasher);
    state.tree.sessions.iter().for_each(|session| add(session, &mut hasher));
    hasher.finish()
}

fn add(session: &Session, hasher: &mut DefaultHasher) {
    (&session.id, discriminant(&session.state)).hash(hasher);
    match &session.state {
        Doing::Running(run) => (run.closed, run.left_behind).hash(hasher),
        Doing::Finished(ending) => return ending.status.hash(hasher),
        Doing::Queued(_) => {}
        other => other.hash(hasher),
    }
    let live = session.run().map(|run| run.number);
    session.inbox.len().hash(hasher);
    for pending in session.inbox.iter() {
        let fenced = pending.fence.is_some() && pending.fence == live;
        (pending.envelope.kind, pending.envelope.from, fenced).hash(hasher);
    }
    let call = session.calls.first().map(|call| (call.started, session.requests().count()));
    let review = session.review.as_ref().map(|r| (r.guardian, r.ended, r.verdict, r.disturbed));
    let answer = session.answer.map(|answer| (answer.verdict, answer.review));
    let cause = session.causes.first().map(|cause| &cause.category);
    (call, review, answer, cause, &session.wait, &session.timers, session.last_turn).hash(hasher);
    (&session.resources, session.reviews, session.interruptions, session.crashes_in_calls)
        .hash(hasher);
}

/// Names an event that shows the search to have reached a corner of the rules.
pub(super) fn sight(event: &Event) -> Option<&'static str> {
    Some(match event {
        Event::Delivered { fence: Some(_), .. } => "fenced outcome",
        Event::Delivered { content: Content::Notice(text), .. } if text.contains("timed out") => {
            "wait timed out"
        }
        Event::Delivered { content: Content::Notice(_), .. } => "no reply",
        Event::Delivered { content: Content::Timer { .. }, .. } => "timer",
        Event::TimerCancelled { .. } => "timer cancelled",
        Event::WaitArmed { once: true, .. } => "parked",
        Event::Admitted { more: true, .. } => "left behind",
        Event::Assigned { .. } => "follow-up",
        Event::RunEnded { end: RunEnd::Interrupted, .. } => "interrupted",
        Event::CallLost { started: true, .. } => "outcome unknown",
        Event::Reviewed { review: Review::Approved, .. } => "approved",
        Event::Resolved { .. } => "request decided",
        Event::Cleaning { .. } => "cleanup",
        Event::Published { status: Status::Cancelled, .. } => "cancelled",
        Event::Published { status: Status::Failed, .. } => "failed",
        _ => return None,
    })
}
