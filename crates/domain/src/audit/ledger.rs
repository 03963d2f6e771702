//! The audit's view of one session.

use std::collections::{BTreeMap, BTreeSet};

use super::Promise::{ExactlyOnce, Honest, NeverAsleep, NothingLeft, OneRun};
use super::mail::{Awaited, Mail};
use super::promise::Kept;
use crate::{Content, Event, Key, RunEnd, Status};

const NOT_OPEN: &str = "a call is started or answered that is not open";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Idle,
    /// Its run was cut short, so that another may continue it without any mail.
    Cut,
    Reserved,
    Running,
    /// A timer or a person will continue it.
    Held,
    Cleaning,
    Ended(Status),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Ledger {
    pub(super) parent: Option<Key>,
    pub(super) mail: Mail,
    /// The children that have not ended, and those of them that are not being stopped.
    pub(super) live: BTreeSet<Key>,
    pub(super) unstopped: BTreeSet<Key>,
    pub(super) stopping: bool,
    external: bool,
    phase: Phase,
    published: u32,
    runs: u32,
    /// Whether the latest run is closed.
    closed: bool,
    /// Whether the latest run ended in a wait that its timer or its code may end with no mail.
    parked: bool,
    /// The guardian whose verdict is awaited.
    guardian: Option<Key>,
    /// Each open call, and whether it has started.
    calls: BTreeMap<String, bool>,
    /// The open calls that were claimed.
    claimed: BTreeSet<String>,
    /// The names of its pending timers.
    timers: BTreeSet<String>,
    /// Whether it has opened something and not begun to clean up.
    holding: bool,
}

impl Ledger {
    pub(super) fn new(parent: Option<Key>, external: bool) -> Self {
        Self { parent, external, ..Self::default() }
    }

    pub(super) fn ended(&self) -> Option<Status> {
        if let Phase::Ended(status) = self.phase { Some(status) } else { None }
    }

    fn run(&self) -> Option<u32> {
        (self.phase == Phase::Running).then_some(self.runs)
    }

    fn is_idle(&self) -> bool {
        matches!(self.phase, Phase::Idle | Phase::Cut)
    }

    pub(super) fn takes_children(&self) -> bool {
        !self.stopping && !matches!(self.phase, Phase::Cleaning | Phase::Ended(_))
    }

    pub(super) fn take_start_back(&mut self, call: &str) {
        if let Some(started) = self.calls.get_mut(call) {
            *started = false;
        }
    }

    /// Whether something besides another session will move it on.
    pub(super) fn is_moving(&self) -> bool {
        if !self.is_idle() {
            return self.ended().is_none();
        }
        let is_timed = self.mail.wait.as_ref().is_some_and(|wait| wait.timed);
        self.external || self.parked || is_timed || !self.timers.is_empty()
    }

    /// What must hold at the end of every commit.
    pub(super) fn at_rest(&self) -> Kept {
        if self.ended().is_some() {
            return ExactlyOnce.needs(self.mail.is_empty(), "mail is left with a finished session");
        }
        if self.stopping {
            NothingLeft.needs(self.unstopped.is_empty(), "a cancel misses a descendant")?;
            let stuck = self.is_idle() && self.live.is_empty();
            return NothingLeft.needs(!stuck, "a stopped session never ends");
        }
        let wait = self.mail.wait.as_ref();
        NeverAsleep.needs(wait.is_none_or(|wait| !wait.met), "a wait is met and not released")?;
        if self.is_idle() && !self.external {
            NeverAsleep
                .needs(self.mail.waking == 0, "an idle session has mail and no successor")?;
            let expects = wait.is_some() || !self.live.is_empty() || !self.timers.is_empty();
            NeverAsleep.needs(expects, "a session neither ends nor waits for anything")?;
        }
        Ok(())
    }

    pub(super) fn event(&mut self, event: &Event) -> Kept {
        let reopens = matches!(event, Event::Assigned { .. });
        let fits = self.ended().is_some() == reopens;
        ExactlyOnce.needs(fits, "an assignment goes on after its outcome, or overlaps another")?;
        self.check_has_run(event)?;
        self.follow_runs(event)?;
        self.follow_calls(event)?;
        self.follow_timers(event)?;
        self.follow_ending(event)
    }

    fn check_has_run(&self, event: &Event) -> Kept {
        match event {
            Event::Replied { .. }
            | Event::Appended { .. }
            | Event::Compacted { .. }
            | Event::CallStarted { .. }
            | Event::Requested { .. }
            | Event::WaitArmed { .. }
            | Event::Asked { .. }
            | Event::TimerSet { .. }
            | Event::TimerCancelled { .. }
            | Event::Closed { .. }
            | Event::Opened { .. } => {
                OneRun.needs(self.run().is_some(), "a session acts with no live run")?;
                NothingLeft.needs(!self.stopping, "a session acts after it was stopped")
            }
            Event::Reserved { .. } | Event::RunStarted { .. } => {
                NothingLeft.needs(!self.stopping, "a session is woken after it was stopped")
            }
            _ => Ok(()),
        }
    }

    fn follow_runs(&mut self, event: &Event) -> Kept {
        match *event {
            Event::Reserved { .. } => {
                let free = matches!(self.phase, Phase::Idle | Phase::Cut | Phase::Held);
                OneRun.needs(free, "a run is reserved beside another, or beside a cleanup")?;
                let owed = self.phase != Phase::Idle || self.parked || self.mail.waking > 0;
                NeverAsleep.needs(owed, "a successor is reserved with no mail to wake it")?;
                self.phase = Phase::Reserved;
            }
            Event::RunStarted { run, closed, .. } => {
                let next = self.phase == Phase::Reserved && run == self.runs + 1;
                OneRun.needs(next, "a run starts that was not reserved")?;
                let started = self.calls.values().any(|started| *started);
                Honest.needs(!started, "a run is handed a call that an earlier run started")?;
                self.phase = Phase::Running;
                self.runs = run;
                self.parked = false;
                self.closed = closed || self.mail.wait.is_some() || self.guardian.is_some();
            }
            Event::RunEnded { run, end, .. } => {
                OneRun.needs(self.run() == Some(run), "a run ends that is not live")?;
                let cut = matches!(end, RunEnd::Interrupted | RunEnd::Suspended);
                self.phase = if cut { Phase::Cut } else { Phase::Idle };
            }
            Event::Slept { .. } | Event::Paused { .. } => {
                OneRun.needs(self.run().is_none(), "a session is put to rest with a live run")?;
                self.phase = Phase::Held;
            }
            Event::Closed { .. } => self.closed = true,
            Event::WaitArmed { once, .. } => {
                self.closed = true;
                self.parked = once;
            }
            Event::Asked { .. } => {
                self.closed = true;
                self.mail.wait_for(Awaited::default());
            }
            Event::ReviewAsked { guardian, .. } => {
                self.closed = true;
                self.guardian = Some(guardian);
            }
            Event::WaitReleased { .. } => self.mail.stop_waiting(),
            _ => {}
        }
        Ok(())
    }

    fn follow_calls(&mut self, event: &Event) -> Kept {
        match event {
            Event::Replied { calls, .. } => {
                Honest
                    .needs(self.calls.is_empty(), "a turn begins before a call has its result")?;
                self.calls = calls.iter().map(|call| (call.clone(), false)).collect();
                self.claimed.clear();
            }
            Event::Claimed { call, .. } => {
                Honest.needs(self.calls.contains_key(call), NOT_OPEN)?;
                Honest.needs(self.claimed.insert(call.clone()), "a call is claimed twice")?;
            }
            Event::CallStarted { call, .. } => {
                *self.calls.get_mut(call).ok_or((Honest, NOT_OPEN))? = true;
            }
            Event::Returned { call, .. } => {
                self.calls.remove(call).ok_or((Honest, NOT_OPEN))?;
            }
            Event::CallLost { call, started, .. } => {
                let had_started = self.calls.remove(call).ok_or((Honest, NOT_OPEN))?;
                Honest.needs(had_started == *started, "a lost call is misreported")?;
            }
            Event::Admitted { seqs, .. } => {
                Honest.needs(self.calls.is_empty(), "mail is admitted before a call's result")?;
                let run = self.run();
                let read = run.is_some() || self.stopping || self.external;
                NeverAsleep.needs(read, "mail is admitted that no run will read")?;
                seqs.iter().try_for_each(|seq| self.mail.admit(*seq, run))?;
            }
            _ => {}
        }
        Ok(())
    }

    fn follow_timers(&mut self, event: &Event) -> Kept {
        match event {
            Event::TimerSet { name, .. } => {
                ExactlyOnce.needs(self.timers.insert(name.clone()), "a timer replaces another")
            }
            Event::TimerCancelled { name, .. }
            | Event::Delivered { content: Content::Timer { name, .. }, .. } => {
                ExactlyOnce.needs(self.timers.remove(name), "a timer ends twice, or was never set")
            }
            Event::Stopping { .. } => {
                self.timers.clear();
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn follow_ending(&mut self, event: &Event) -> Kept {
        match *event {
            Event::Assigned { .. } => self.phase = Phase::Idle,
            Event::Opened { .. } => self.holding = true,
            Event::Stopping { .. } => {
                self.stopping = true;
                if matches!(self.phase, Phase::Reserved | Phase::Held) {
                    self.phase = Phase::Idle;
                }
            }
            Event::Cleaning { .. } => {
                self.check_quiet()?;
                self.phase = Phase::Cleaning;
                self.holding = false;
            }
            Event::Published { assignment, status, .. } => {
                self.published += 1;
                ExactlyOnce.needs(assignment == self.published, "an outcome is misnumbered")?;
                self.check_quiet()?;
                NothingLeft.needs(!self.holding, "an outcome is published before cleanup")?;
                let truthful = (status == Status::Completed) != self.stopping;
                NothingLeft.needs(truthful, "an outcome's status is not what happened")?;
                Honest.needs(self.calls.is_empty(), "a session ends with a call unanswered")?;
                self.phase = Phase::Ended(status);
                self.stopping = false;
                self.guardian = None;
                self.mail.stop_waiting();
            }
            _ => {}
        }
        Ok(())
    }

    fn check_quiet(&self) -> Kept {
        NothingLeft.needs(self.run().is_none(), "a session ends while its run is live")?;
        ExactlyOnce.needs(self.timers.is_empty(), "a session ends with a timer pending")?;
        NothingLeft.needs(self.live.is_empty(), "a session ends before a child")
    }

    pub(super) fn delivered(
        &mut self,
        seq: u64,
        outcome: Option<(Key, Status)>,
        fence: Option<u32>,
    ) -> Kept {
        if let Some((child, _)) = outcome {
            let due = self.run().filter(|_| self.closed);
            ExactlyOnce.needs(fence == due, "an outcome's fence is not that of the closed run")?;
            self.guardian.take_if(|guardian| *guardian == child);
        }
        self.mail.deliver(seq, outcome, fence)
    }
}
