//! Putting a move to the real decider.

use std::time::Duration;

use homing_domain::{
    Agent, Audit, Command, Decider, Decision, Event, Exit, Json, Key, NewSession, Op, Origin,
    Recipient, Refusal, RequestKind, RunId, Timestamp, Tree, Until,
};

use super::moves::{Act, Move};
use super::shape;
use super::state::{Search, State};

const CALL: &str = "call";
const DELAY: Duration = Duration::from_secs(1);

fn new_session(name: Option<&str>, agent: &str) -> NewSession {
    let agent = Agent { name: agent.to_owned(), ..Agent::default() };
    NewSession { name: name.map(str::to_owned), title: None, agent, task: "work".to_owned() }
}

fn latest_run(decider: &Decider<'_>, session: Key) -> RunId {
    RunId { session, number: decider.tree()[session].runs }
}

/// Sends a command twice under one id, as a caller does that missed the first reply.
fn command(decider: &mut Decider<'_>, key: Key, op: Op) -> Result<(), Refusal> {
    let (id, session) = (decider.tree().position.to_string(), decider.tree()[key].id.clone());
    let command = Command { id: Some(id), incarnation: None, session, op, by: None };
    decider.command(command.clone())?;
    decider.command(command).map(drop)
}

impl Search {
    pub(super) fn begin(&self) -> State {
        #[expect(clippy::expect_used, reason = "the name is a constant")]
        let tree = Tree::new("root".parse().expect("a valid name"));
        let (audit, upsets) = (Audit::default(), self.scenario.upsets);
        let mut state = State { tree, audit, upsets, fault: None, shape: 0 };
        let root = new_session(None, "worker");
        self.commit(&mut state, Timestamp::default(), |d| {
            d.create(Origin::default(), root).map(drop)
        });
        state
    }

    /// The state after the move, and its events. `None` for an upset that changes nothing.
    pub(super) fn play(&self, state: &State, chosen: Move) -> Option<(State, Vec<Event>)> {
        let mut next = state.clone();
        next.upsets -= u8::from(chosen.is_upset());
        // The clock stands still but for the commit that fires a timer, which keeps it out of the state.
        let now = if let Move::Timer(at) = chosen { at } else { Timestamp::default() };
        let (events, refusal) = self.commit(&mut next, now, |d| self.decide(d, chosen));
        if let Some(refusal) = refusal.filter(|_| next.fault.is_none()) {
            if chosen.is_upset() {
                return None;
            }
            next.fault = Some(format!("an ordinary move was refused: {refusal}"));
            next.shape = shape::of(&next);
        }
        Some((next, events))
    }

    fn commit(
        &self,
        state: &mut State,
        now: Timestamp,
        decide: impl FnOnce(&mut Decider<'_>) -> Result<(), Refusal>,
    ) -> (Vec<Event>, Option<Refusal>) {
        let mut decider = Decider::new(&mut state.tree, &self.limits, now);
        let refusal = decide(&mut decider).err();
        let decided = decider.finish().map_err(|broken| broken.to_string());
        let audited = decided.and_then(|events| match state.audit.commit(&events) {
            Ok(()) => Ok(events),
            Err(violation) => Err(violation.to_string()),
        });
        state.fault = audited.as_ref().err().cloned();
        state.shape = shape::of(state);
        (audited.unwrap_or_default(), refusal)
    }

    fn decide(&self, d: &mut Decider<'_>, chosen: Move) -> Result<(), Refusal> {
        match chosen {
            Move::Start(key) => drop(d.start_run(key)),
            Move::Turn(key, act) => self.turn(d, key, act, None)?,
            Move::SlowTurn(key, act, started) => self.turn(d, key, act, Some(started))?,
            Move::Result(key) => {
                d.finish_call(latest_run(d, key), CALL.to_owned(), Json::default())?;
                go_on(d, key)?;
            }
            Move::Stopped(key) => d.run_exited(latest_run(d, key), Exit::Suspended),
            Move::Cleaned(key) => d.cleaned(key, Default::default(), false),
            Move::CleanupFailed(key) => d.cleaned(key, Default::default(), true),
            Move::Timer(_) => d.tick(),
            Move::Resume(key) => command(d, key, Op::Resume { retry_failed: false })?,
            Move::Approve(key) => {
                let request = d.tree()[key].requests().next().map(|request| request.number);
                command(d, key, Op::Decide { request, decision: Decision::Approve })?;
            }
            Move::UserSends(key) => command(d, key, Op::Send("more".to_owned()))?,
            Move::UserCancels(key) => command(d, key, Op::Cancel("enough".to_owned()))?,
            Move::Wake(key) => d.wake(key),
            Move::Crash => d.recover(true),
        }
        Ok(())
    }

    fn turn(
        &self,
        d: &mut Decider<'_>,
        key: Key,
        act: Act,
        call: Option<bool>,
    ) -> Result<(), Refusal> {
        let run = latest_run(d, key);
        let calls = (call.is_some() || act == Act::Request).then(|| CALL.to_owned());
        d.reply(run, Json::default(), calls.into_iter().collect())?;
        if call == Some(true) {
            d.start_call(run, CALL.to_owned())?;
        }
        self.act(d, run, act)?;
        go_on(d, key)
    }

    fn act(&self, d: &mut Decider<'_>, run: RunId, act: Act) -> Result<(), Refusal> {
        let session = &d.tree()[run.session];
        let name = |key: Key| d.tree()[key].id.name().to_owned();
        let text = || "text".to_owned();
        match act {
            Act::Spawn => {
                for child in self.children_of(session) {
                    d.spawn(run, new_session(Some(child), "worker"))?;
                }
            }
            Act::Wait(until, child) => {
                let names = child.map(|child| vec![name(child)]);
                d.wait(run, names.as_deref(), until, None)?;
            }
            Act::WaitBriefly => drop(d.wait(run, None, Until::All, Some(DELAY))?),
            Act::Park(until) => {
                let names: Vec<String> = session.children.iter().copied().map(name).collect();
                d.park(run, &names, until, None)?;
            }
            Act::AwaitReply => d.await_reply(run)?,
            Act::ReplyTo(child, replies) => {
                let name = name(child);
                d.reply_to(run, &name, replies.then(text))?;
            }
            Act::Restart(child) => {
                let name = name(child);
                d.restart(run, &name, text())?;
            }
            Act::Answer(_) if run.session == Key::ROOT => {
                d.answer_for_review(
                    run,
                    text(),
                    new_session(None, "guardian"),
                    self.scenario.reviews,
                )?;
            }
            Act::Answer(verdict) => d.answer(run, text(), verdict)?,
            Act::SetTimer => drop(d.set_timer(run, Some(text()), d.now().after(DELAY), text())?),
            Act::CancelTimer => drop(d.cancel_timer(run, text())?),
            Act::Ask => d.ask(run, text())?,
            Act::Send(to) if session.parent == Some(to) => {
                d.send(run, Recipient::Parent, text())?;
            }
            Act::Send(child) => {
                let name = name(child);
                d.send(run, Recipient::Child(&name), text())?;
            }
            Act::Cancel(child) => {
                let name = name(child);
                d.cancel_child(run, &name)?;
            }
            Act::Open => d.open(run, text())?,
            Act::Request => {
                d.request(run, CALL.to_owned(), RequestKind::Approval, text(), Json::default())?;
            }
            Act::Fail => d.run_exited(run, Exit::Failed(text())),
            Act::Retry => d.run_exited(run, Exit::Retry(DELAY, text())),
            Act::Pause => d.run_exited(run, Exit::Pause(text())),
        }
        Ok(())
    }
}

/// Takes a run that is not over to its next safe point, and so into its next model call.
fn go_on(decider: &mut Decider<'_>, key: Key) -> Result<(), Refusal> {
    decider.settle();
    let run = latest_run(decider, key);
    if decider.tree().is_current(run) && decider.tree()[key].calls.is_empty() {
        decider.safe_point(run)?;
    }
    Ok(())
}
