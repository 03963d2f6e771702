//! A run's start, its safe points and its end.

use std::time::Duration;

use crate::refusal::refuse;
use crate::{
    Budget, Cause, Decider, EnvelopeKind, Event, Key, Limits, Pause, Refusal, RunEnd, RunId,
    Session, State,
};

/// How a run's task ended, when the rules had not already ended the run.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Exit {
    /// The runner returned, or was stopped.
    Returned,
    /// The runner gave up for good.
    Failed(String),
    /// The runner panicked.
    Panicked(String),
    /// Trouble that should pass. It counts toward `max_retries`.
    Retry(Duration, String),
    /// The runner wants to go on later. It counts toward nothing.
    Sleep(Duration, String),
    /// A person must put something right.
    Pause(String),
    /// The process is shutting down.
    Suspended,
}

impl Session {
    /// Its bound on turns, if it has reached it.
    pub fn turns_used_up(&self, limits: &Limits) -> Option<u32> {
        let most = self.max_turns(limits);
        (self.turns >= most).then_some(most)
    }

    /// The turns that it may still take in this assignment.
    pub fn turns_left(&self, limits: &Limits) -> u32 {
        self.max_turns(limits).saturating_sub(self.turns)
    }

    fn max_turns(&self, limits: &Limits) -> u32 {
        self.agent.max_turns.map_or(limits.max_turns, |own| own.min(limits.max_turns))
    }

    /// Whether it has a child whose outcome it has not read, so that no answer can be final.
    pub fn awaits_children(&self) -> bool {
        !self.live.is_empty()
            || self.inbox.iter().any(|pending| pending.envelope.kind == EnvelopeKind::Outcome)
    }

    /// Whether it has a timer whose note it has not read, so that no answer can be final.
    pub fn awaits_timers(&self) -> bool {
        // Most sessions never set one, and their inboxes may be long.
        let is_unread = || self.inbox.iter().any(|it| it.envelope.kind == EnvelopeKind::Timer);
        self.timers_set > 0 && (!self.timers.is_empty() || is_unread())
    }

    /// Whether it must be the process's only run, so that if it is what brings the process down it
    /// spends nobody else's tries.
    pub fn must_run_alone(&self, limits: &Limits) -> bool {
        self.crashes_in_a_row() >= limits.max_recoveries.clamp(1, 2)
    }
}

impl Decider<'_> {
    /// Starts the session's reserved run, at a safe point unless it has a turn to finish.
    ///
    /// `None` if there is nothing to launch, because a limit paused or failed the session instead.
    pub fn start_run(&mut self, session: Key) -> Option<RunId> {
        let State::Queued(_) = self.tree[session].state else { return None };
        let queued = &self.tree[session];
        // With no mail, it continues a run that was cut off. That run's last reply may still lack its
        // answer, and a safe point would fail the session before the runner could give it.
        let may_finish_last_turn =
            queued.inbox.is_empty() && queued.turns_used_up(&self.limits).is_some();
        let at_safe_point = queued.calls.is_empty() && !may_finish_last_turn;
        if at_safe_point && !self.within_limits(session) {
            return None;
        }
        let run = self.begin_run(session);
        self.set_deadline(session);
        if at_safe_point {
            self.admit(run);
        }
        Some(run)
    }

    pub(super) fn begin_run(&mut self, key: Key) -> RunId {
        let session = &self.tree[key];
        let reviewing = session.review.as_ref().is_some_and(|review| !review.ended);
        let closed = session.wait.is_some() || reviewing || session.last_turn;
        let run = session.runs + 1;
        self.emit(Event::RunStarted { session: key, run, closed });
        RunId { session: key, number: run }
    }

    /// The gap before a model call: admits what is pending, or ends the run at a limit.
    pub fn safe_point(&mut self, run: RunId) -> Result<(), Refusal> {
        let session = self.current(run)?;
        if let Some(call) = self.tree[session].calls.first() {
            refuse!(Invalid, "the call `{}` needs its result before the next safe point", call.id);
        }
        if self.within_limits(session) {
            self.admit(run);
        }
        Ok(())
    }

    pub(super) fn admit(&mut self, run: RunId) {
        let (seqs, more) = self.tree[run.session].inbox.select(run.number, &self.limits);
        if !seqs.is_empty() {
            self.emit(Event::Admitted { session: run.session, seqs, more });
        }
    }

    /// Limits are applied at safe points. This fails a session whose runner leaves those out.
    pub fn check_turns(&mut self, run: RunId) -> Result<(), Refusal> {
        let key = self.current(run)?;
        let Some(most) = self.tree[key].turns_used_up(&self.limits) else { return Ok(()) };
        let message = format!(
            "it went past its {most} turns (max_turns); call `safe_point` before every turn"
        );
        self.fail(key, Cause::new("max_turns", message.clone()));
        refuse!(Limit, "{message}")
    }

    /// Says whether the session may take another turn, and fails or pauses it if not.
    fn within_limits(&mut self, key: Key) -> bool {
        if let Some(turns) = self.tree[key].turns_used_up(&self.limits) {
            self.fail(key, Cause::out_of_turns(turns));
            return false;
        }
        !self.pause_if_spent(key)
    }

    /// Records that a run's task is gone. For a run that already ended, it changes nothing.
    pub fn run_exited(&mut self, run: RunId, exit: Exit) {
        if !self.tree.is_live(run) {
            return;
        }
        let key = run.session;
        match exit {
            _ if self.tree[key].is_stopping() => self.end_run(key, RunEnd::Stopped),
            Exit::Returned => {
                let message = "the runner returned without an answer or a wait";
                self.fail(key, Cause::new("error", message));
            }
            Exit::Failed(message) => self.fail(key, Cause::new("error", message)),
            Exit::Panicked(message) => {
                let message = format!("the run panicked and did not finish: {message}");
                self.fail(key, Cause::new("panic", message));
            }
            Exit::Retry(_, reason) if self.tree[key].retries >= self.limits.max_retries => {
                let tries = self.tree[key].retries + 1;
                let reason =
                    format!("it gave up after {tries} tries; resume to try again: {reason}");
                self.pause(key, Pause::Trouble(Cause::bounded(reason)));
            }
            Exit::Retry(delay, reason) => self.sleep(key, delay, reason, true),
            Exit::Sleep(delay, reason) => self.sleep(key, delay, reason, false),
            Exit::Pause(reason) => self.pause(key, Pause::Trouble(Cause::bounded(reason))),
            Exit::Suspended => self.interrupt(key, RunEnd::Suspended),
        }
    }

    /// Ends the runs that an earlier owner left, and reserves the runs that continue them.
    ///
    /// `crashed` is false if that owner is known to have lost its store rather than its life.
    pub fn recover(&mut self, crashed: bool) {
        let end = if crashed { RunEnd::Interrupted } else { RunEnd::Suspended };
        let running = self.tree.sessions.iter().filter(|session| session.run().is_some());
        for key in running.map(|session| session.key).collect::<Vec<_>>() {
            self.interrupt(key, end);
        }
    }

    fn interrupt(&mut self, key: Key, end: RunEnd) {
        if !self.leave_run(key, end) || self.tree[key].is_stopping() {
            return;
        }
        let times = self.tree[key].crashes_in_a_row();
        if times > self.limits.max_recoveries {
            let message =
                format!("the process died {times} times in a row while it ran (max_recoveries)");
            self.fail(key, Cause::new("max_recoveries", message));
        } else {
            self.reserve(key);
        }
    }

    fn sleep(&mut self, session: Key, delay: Duration, reason: String, retry: bool) {
        if self.leave_run(session, RunEnd::Done) {
            let (until, reason) = (self.now.after(delay), Cause::bounded(reason));
            self.emit(Event::Slept { session, until, reason, retry });
        }
    }

    pub(super) fn pause(&mut self, session: Key, pause: Pause) {
        self.pause_for(session, pause, &[]);
    }

    pub(super) fn pause_for(&mut self, session: Key, pause: Pause, spent: &[Budget]) {
        if self.leave_run(session, RunEnd::Done) {
            let budget = spent.first().copied();
            let also = spent.get(1).copied();
            self.emit(Event::Paused { session, pause, budget, also });
        }
    }

    /// Ends the run early, and says whether that leaves a later run anything to continue.
    fn leave_run(&mut self, key: Key, end: RunEnd) -> bool {
        // A call with side effects is never repeated, so nothing can still bring its result.
        self.lose_calls(key, |started| started);
        let over = self.tree[key].last_turn && self.tree[key].calls.is_empty();
        self.end_run(key, end);
        !over
    }

    /// Makes the current turn the run's last, and fences later outcomes to the run.
    pub(super) fn close(&mut self, session: Key) {
        if !self.tree[session].last_turn {
            self.emit(Event::Closed { session });
        }
    }

    pub(super) fn end_run(&mut self, session: Key, end: RunEnd) {
        if let Some(run) = self.tree[session].run() {
            self.emit(Event::RunEnded { session, run: run.number, end });
        }
    }

    /// Writes off the open calls that `which` picks by whether they had started.
    pub(super) fn lose_calls(&mut self, session: Key, which: impl Fn(bool) -> bool) {
        let lost = self.tree[session].calls.iter().filter(|call| which(call.started));
        for (call, started) in lost.map(|c| (c.id.clone(), c.started)).collect::<Vec<_>>() {
            self.emit(Event::CallLost { session, call, started });
        }
    }
}
