//! What can happen next.

use homing_domain::{
    EnvelopeKind, Key, Pause, Session, State as Doing, Timestamp, Until, Verdict, Wait,
};

use super::state::{Search, State};

const POLICIES: [Until; 3] = [Until::All, Until::Any, Until::FirstError];

/// One commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Move {
    Start(Key),
    /// A model call ends, and the run acts on it.
    Turn(Key, Act),
    /// The same, but the turn also makes a call, which keeps the run live. It may have started.
    SlowTurn(Key, Act, bool),
    /// That call gives its result.
    Result(Key),
    /// A run that is being stopped is gone.
    Stopped(Key),
    Cleaned(Key),
    CleanupFailed(Key),
    Timer(Timestamp),
    Resume(Key),
    Approve(Key),
    UserSends(Key),
    /// The code of a waiting script has more to do.
    Wake(Key),
    UserCancels(Key),
    Crash,
}

/// What an agent does with its turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Act {
    Spawn,
    /// Waits for one child, or else for all whose outcome is not admitted.
    Wait(Until, Option<Key>),
    Answer(Option<Verdict>),
    WaitBriefly,
    /// A script's wait, which ends with whatever wakes it.
    Park(Until),
    AwaitReply,
    /// A script replies to a child's question, or says that no reply will come.
    ReplyTo(Key, bool),
    Restart(Key),
    SetTimer,
    CancelTimer,
    Ask,
    Send(Key),
    Cancel(Key),
    Open,
    Request,
    Fail,
    Retry,
    Pause,
}

impl Move {
    /// Whether it is paid for from the scenario's upsets. The other moves are free.
    pub(super) fn is_upset(self) -> bool {
        match self {
            Self::Turn(_, act) => !matches!(act, Act::Spawn | Act::Wait(..) | Act::Answer(_)),
            Self::SlowTurn(..)
            | Self::CleanupFailed(_)
            | Self::UserSends(_)
            | Self::Wake(_)
            | Self::UserCancels(_)
            | Self::Crash => true,
            _ => false,
        }
    }
}

impl Search {
    pub(super) fn can_go_on(&self, state: &State) -> bool {
        let mut moves = Vec::new();
        self.offer(state, &mut moves);
        moves.iter().any(|offered| !offered.is_upset())
    }

    pub(super) fn offer(&self, state: &State, moves: &mut Vec<Move>) {
        let tree = &state.tree;
        let running = tree.sessions.iter().filter(|session| session.run().is_some()).count();
        // These come from the agenda, as they do in the runtime, so a duty that it drops shows.
        if running < self.scenario.slots {
            moves.extend(tree.agenda.queued().map(Move::Start));
        }
        moves.extend(tree.agenda.to_stop().map(Move::Stopped));
        moves.extend(
            tree.agenda.to_clean().flat_map(|k| [Move::Cleaned(k), Move::CleanupFailed(k)]),
        );
        moves.extend(tree.agenda.next_timer().map(|(at, _)| Move::Timer(at)));
        moves.extend((running > 0).then_some(Move::Crash));
        for session in &tree.sessions {
            let key = session.key;
            moves.extend([Move::UserSends(key), Move::UserCancels(key)]);
            match session.state {
                Doing::Paused(Pause::Requests) => moves.push(Move::Approve(key)),
                Doing::Paused(Pause::Trouble(_)) => moves.push(Move::Resume(key)),
                Doing::Running(_) if session.is_stopping() => {}
                Doing::Running(_) if !session.calls.is_empty() => moves.push(Move::Result(key)),
                Doing::Running(_) => self.offer_turns(session, moves),
                Doing::Idle if waits_as_script(session) => moves.push(Move::Wake(key)),
                _ => {}
            }
        }
        moves.retain(|offered| state.upsets > 0 || !offered.is_upset());
    }

    fn offer_turns(&self, session: &Session, moves: &mut Vec<Move>) {
        let key = session.key;
        let ordinary = self.ordinary_acts(session);
        for act in ordinary.iter().copied().chain(session.parent.map(|_| Act::Ask)) {
            moves.push(Move::Turn(key, act));
            moves.extend([true, false].map(|started| Move::SlowTurn(key, act, started)));
        }
        let others = [Act::WaitBriefly, Act::Open, Act::Request, Act::Fail, Act::Retry, Act::Pause];
        let timer = if session.timers.is_empty() { Act::SetTimer } else { Act::CancelTimer };
        let others = others.into_iter().chain([timer]);
        let sends = session.children.iter().copied().chain(session.parent).map(Act::Send);
        let cancels = session.live.iter().copied().map(Act::Cancel);
        let all = others.chain(sends).chain(cancels).chain(script_acts(session));
        moves.extend(all.map(|act| Move::Turn(key, act)));
    }

    fn ordinary_acts(&self, session: &Session) -> Vec<Act> {
        if session.agent.name == "guardian" {
            return [Some(Verdict::Approve), Some(Verdict::Reject), None].map(Act::Answer).into();
        }
        if session.children.is_empty() && !self.children_of(session).is_empty() {
            return vec![Act::Spawn];
        }
        // Waiting for what has already been read is an agent's own loop, which `max_turns` ends.
        let arrived = session.inbox.iter().filter(|p| p.envelope.kind == EnvelopeKind::Outcome);
        let mut unread = session.live.clone();
        unread.extend(arrived.filter_map(|pending| pending.envelope.from));
        let mut acts = vec![Act::Answer(None)];
        if unread.len() > 1 {
            acts.extend(POLICIES.map(|until| Act::Wait(until, None)));
        }
        // For one child, the policies are all the same.
        acts.extend(unread.into_iter().map(|child| Act::Wait(Until::All, Some(child))));
        acts
    }

    pub(super) fn children_of(&self, session: &Session) -> &'static [&'static str] {
        match session.id.name() {
            "root" => &["a", "b"],
            "a" if self.scenario.grandchild => &["g"],
            _ => &[],
        }
    }
}

/// What only a script does.
fn script_acts(session: &Session) -> Vec<Act> {
    let mut acts = Vec::from_iter(session.parent.map(|_| Act::AwaitReply));
    if !session.live.is_empty() {
        acts.extend(POLICIES.map(Act::Park));
    }
    for child in session.children.iter().copied() {
        acts.extend([Act::ReplyTo(child, true), Act::ReplyTo(child, false), Act::Restart(child)]);
    }
    acts
}

/// A script's only waits are a park and a question.
fn waits_as_script(session: &Session) -> bool {
    matches!(session.wait.as_deref(), Some(Wait::Reply | Wait::Children { once: true, .. }))
}
