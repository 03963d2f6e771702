//! The fold from events to state. It checks that an event fits, and decides nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::agenda::Duties;
use crate::{
    Answer, Content, Decided, Ending, EnvelopeKind, EnvelopeRef, Event, FIRST_FORMAT, Json, Key,
    OpenCall, Pending, Position, Request, Run, RunEnd, Session, State, Status, TextRef, Timer,
    Timestamp, TranscriptEntry, Tree, UnderReview, Usage, Wait,
};

/// An event that does not fit the state before it. The tree must not be used further.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("event {position} does not fit: {problem}")]
pub struct Broken {
    /// The event.
    pub position: Position,
    /// What is wrong.
    pub problem: &'static str,
}

type Fit<T = ()> = Result<T, &'static str>;

fn require(condition: bool, problem: &'static str) -> Fit {
    if condition { Ok(()) } else { Err(problem) }
}

fn set(map: &mut BTreeMap<String, Json>, name: &str, value: &Json) {
    if value.is_null() {
        map.remove(name);
    } else {
        map.insert(name.to_owned(), value.clone());
    }
}

impl Tree {
    /// Folds in the next event, which was committed at `now`.
    pub fn apply(&mut self, now: Timestamp, event: &Event) -> Result<(), Broken> {
        let key = event.session();
        let duties = |tree: &Tree| key.and_then(|key| tree.get(key).ok()).map(Duties::of);
        let before = duties(self);
        self.fit(now, event).map_err(|problem| Broken { position: self.position, problem })?;
        if let (Some(key), Some(after)) = (key, duties(self)) {
            self.agenda.update(key, before.unwrap_or_default(), after);
        }
        self.position += 1;
        Ok(())
    }

    fn get(&self, key: Key) -> Fit<&Session> {
        self.sessions.get(key.0 as usize).ok_or("it names an unknown session")
    }

    fn get_mut(&mut self, key: Key) -> Fit<&mut Session> {
        self.sessions.get_mut(key.0 as usize).ok_or("it names an unknown session")
    }

    /// The part of an event that reaches beyond one session.
    fn fit(&mut self, now: Timestamp, event: &Event) -> Fit {
        let at = self.position;
        require(matches!(event, Event::Created { .. }) == (at == 0), "a tree is created first")?;
        let declared = matches!(event, Event::Format(_)) || event.format() <= self.format;
        require(declared, "it needs a later format than the tree has declared")?;
        match event {
            Event::Format(version) => {
                require(*version > self.format, "a tree's format only rises")?;
                self.format = *version;
            }
            Event::LimitsSet(limits) => self.limits = limits.or(self.limits),
            Event::Created { incarnation, scope, digest } => {
                self.incarnation = *incarnation;
                self.created = now;
                self.scope = scope.clone();
                self.digest = digest.clone();
            }
            Event::LabelSet { name, value } => set(Arc::make_mut(&mut self.labels), name, value),
            Event::Defined(agent) => self.agents.push(Arc::new(agent.clone())),
            Event::CountsRestarted => (self.spent, self.counted) = (Usage::default(), 1),
            Event::Acknowledged { delivered } => self.delivered = Some(*delivered),
            Event::CommandDone { id, digest, result } => {
                let decided = Decided { at, digest: digest.clone(), result: result.clone() };
                let earlier = self.decided.insert(id.clone(), decided);
                require(!earlier.is_some_and(|e| e.is_final()), "a command is decided twice")?;
            }
            Event::Spawned { session, parent, name, label, agent } => {
                self.spawned(now, *session, *parent, name, *agent)?;
                self.get_mut(*session)?.label = label.as_deref().map(Box::from);
            }
            Event::Assigned { session } => self.set_live(*session, true)?,
            Event::Published { session, .. } => self.set_live(*session, false)?,
            Event::Delivered { session, seq, content, fence } => {
                self.delivered(*session, *seq, content, *fence)?;
            }
            Event::WaitArmed { session, children, until, deadline, once } => {
                let (named, remaining) = self.waited(*session, children)?;
                let until = *until;
                let deadline = *deadline;
                self.get_mut(*session)?.arm(Wait::Children {
                    named,
                    remaining,
                    until,
                    deadline,
                    once: *once,
                    held: 0,
                });
            }
            Event::Requested { session, call, kind, tool, arguments } => {
                self.requests += 1;
                let number = self.requests;
                let tool = tool.clone();
                let arguments = arguments.clone();
                let request =
                    Request { number, kind: *kind, tool, arguments, claimed: None, decision: None };
                let takes_start_back = self.format > FIRST_FORMAT;
                let call = self.get_mut(*session)?.call_mut(call)?;
                call.request = Some(Box::new(request));
                // A tool that stopped short to ask has had no effect yet, and is not to be lost.
                if takes_start_back {
                    call.started = false;
                }
            }
            Event::Replied { session, .. } => {
                self.turns += 1;
                self.get_mut(*session)?.tree_turn = self.turns;
            }
            Event::Spent { usage, .. } => {
                self.spent += *usage;
                self.usage += *usage;
            }
            _ => {}
        }
        event.session().map_or(Ok(()), |key| self.get_mut(key)?.fit(now, at, event))
    }

    fn spawned(
        &mut self,
        now: Timestamp,
        key: Key,
        parent: Option<Key>,
        name: &str,
        agent: u32,
    ) -> Fit {
        require(key.0 as usize == self.sessions.len(), "sessions are not numbered in order")?;
        require(parent.is_none() == (key == Key::ROOT), "only the root has no parent")?;
        let agent = self.agents.get(agent as usize).ok_or("it names an unknown agent")?.clone();
        let id = match parent {
            Some(parent) => self.get(parent)?.id.child(name).map_err(|_| "the name is invalid")?,
            None => self.id.root(),
        };
        require(self.keys.insert(id.clone(), key).is_none(), "a child's name is reused")?;
        self.sessions.push(Session { parent, ..Session::new(key, id, agent, now) });
        self.counted += 1;
        if let Some(parent) = parent {
            self.get_mut(parent)?.children.push(key);
        }
        self.set_live(key, true)
    }

    fn set_live(&mut self, key: Key, live: bool) -> Fit {
        let Some(parent) = self.get(key)?.parent else {
            self.delivered = None;
            return Ok(());
        };
        let parent = self.get_mut(parent)?;
        require(parent.ending().is_none(), "a child outlives its parent")?;
        if live {
            parent.live.insert(key);
        } else {
            parent.live.remove(&key);
        }
        Ok(())
    }

    fn delivered(&mut self, to: Key, seq: u64, content: &Content, fence: Option<u32>) -> Fit {
        let at = self.position;
        let text = content.text().map(|text| TextRef::whole(at, text));
        let kind = content.kind();
        let from = content.sender();
        let mut envelope = EnvelopeRef { seq, kind, from, at, text };
        let mut verdict = None;
        if let Some(sender) = from.map(|from| self.get(from)).transpose()?
            && kind == EnvelopeKind::Outcome
        {
            let ending = sender.ending().ok_or("an outcome is delivered before it is published")?;
            envelope.at = ending.at;
            envelope.text = ending.output;
            verdict = sender.answer.and_then(|answer| answer.verdict);
        }
        let session = self.get_mut(to)?;
        require(seq == session.inbox.next_seq(), "envelopes are not numbered in order")?;
        if let Some(wait) = &mut session.wait {
            wait.on_delivered(&envelope);
        }
        if let Some(review) = &mut session.review {
            if kind == EnvelopeKind::Outcome && from == Some(review.guardian) && !review.ended {
                review.ended = true;
                review.verdict = verdict;
            } else {
                review.disturbed = true;
            }
        }
        session.inbox.push(Pending { envelope, fence });
        Ok(())
    }

    fn waited(&self, parent: Key, children: &[Key]) -> Fit<(BTreeSet<Key>, BTreeSet<Key>)> {
        let live = &self.get(parent)?.live;
        for child in children {
            require(self.get(*child)?.parent == Some(parent), "a wait names a stranger")?;
        }
        let named = children.iter().copied();
        Ok((named.clone().collect(), named.filter(|child| live.contains(child)).collect()))
    }
}

impl Session {
    /// The part of an event that stays within its session.
    fn fit(&mut self, now: Timestamp, at: Position, event: &Event) -> Fit {
        let reopens = matches!(event, Event::Assigned { .. });
        require(self.ending().is_some() == reopens, "only a new assignment follows an outcome")?;
        if let Some(state) = self.next_state(at, event)? {
            self.state = state;
            self.changed = now;
        }
        self.fit_transcript(at, event)?;
        match event {
            Event::Assigned { .. } => {
                self.assignment += 1;
                self.assigned = now;
                self.turns = 0;
                self.reviews = 0;
                self.retries = 0;
                self.clear_crashes();
                self.answer = None;
            }
            Event::Paused { budget, also, .. } => {
                self.budget = *budget;
                self.also_spent = *also;
            }
            Event::DeadlineSet { at, .. } => self.deadline = Some(*at),
            Event::Closed { .. } => {
                self.run_mut()?.closed = true;
                self.last_turn = true;
            }
            Event::Appended { progress: true, .. } => self.clear_crashes(),
            Event::Spent { usage, .. } => self.usage += *usage,
            Event::CallStarted { call, .. } => self.call_mut(call)?.started = true,
            Event::Claimed { call, .. } => self.request_mut(call)?.claimed = Some(now),
            Event::Resolved { call, decision, .. } => {
                self.request_mut(call)?.decision = Some(decision.clone());
            }
            Event::TimerSet { name, at, note, .. } => {
                self.add_timer(Timer { name: name.clone(), at: *at, note: note.clone() })?;
            }
            Event::TimerCancelled { name, .. }
            | Event::Delivered { content: Content::Timer { name, .. }, .. } => {
                self.remove_timer(name)?;
            }
            Event::Asked { .. } => self.arm(Wait::Reply),
            Event::WaitReleased { .. } => self.wait = None,
            Event::Answered { text, verdict, .. } => {
                let text = text.reference(at);
                self.answer = Some(Answer { text, verdict: *verdict, review: None });
            }
            Event::ReviewAsked { guardian, .. } => {
                let text = self.answer.take().ok_or("there is no answer to review")?.text;
                let guardian = *guardian;
                let verdict = None;
                let review =
                    UnderReview { guardian, text, ended: false, verdict, disturbed: false };
                self.review = Some(Box::new(review));
                self.reviews += 1;
            }
            Event::Reviewed { text, review, .. } => {
                self.answer = Some(Answer { text: *text, verdict: None, review: Some(*review) });
            }
            Event::Opened { resource, .. } => drop(self.resources.insert(resource.clone())),
            Event::DetailSet { name, value, .. } => set(&mut self.details, name, value),
            Event::Stopping { cause, .. } => {
                self.causes.push(cause.clone());
                self.answer = None;
                self.clear_wakeups();
            }
            Event::Cleaning { .. } => self.clear_wakeups(),
            Event::Published { .. } => {
                self.clear_wakeups();
                (self.causes, self.resources, self.details) = Default::default();
                self.latest = self.ending();
                if self.assignment == 1 {
                    self.transcript.shrink_to_fit();
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn next_state(&mut self, at: Position, event: &Event) -> Fit<Option<State>> {
        use State::{Cleaning, Finished, Idle, Paused, Queued, Running, Sleeping};
        Ok(Some(match (event, &self.state) {
            (Event::Assigned { .. }, _) => Idle,
            (Event::Reserved { .. }, Idle | Sleeping { .. }) => Queued(at),
            (Event::Reserved { .. }, Paused(_)) => {
                self.retries = 0;
                Queued(at)
            }
            (&Event::RunStarted { run, closed, .. }, Queued(_)) if run == self.runs + 1 => {
                self.runs = run;
                Running(Run { number: run, closed, left_behind: false, lost_call: false })
            }
            (Event::RunEnded { run, end, .. }, Running(live)) if *run == live.number => {
                match end {
                    RunEnd::Interrupted => {
                        self.interruptions += 1;
                        self.crashes_in_calls += u32::from(live.lost_call);
                    }
                    RunEnd::Done => self.clear_crashes(),
                    RunEnd::Stopped | RunEnd::Suspended => {}
                }
                self.last_turn &= !self.calls.is_empty();
                Idle
            }
            (Event::Slept { until, reason, retry, .. }, Idle) => {
                self.retries += u32::from(*retry);
                Sleeping { until: *until, reason: reason.clone() }
            }
            (Event::Paused { pause, .. }, Idle | Queued(_)) => Paused(pause.clone()),
            (Event::Stopping { .. }, Queued(_) | Sleeping { .. } | Paused(_)) => Idle,
            (Event::Cleaning { .. }, Idle) => Cleaning,
            (&Event::Published { status, output, .. }, Idle | Cleaning) => {
                require(status.is_finished() && self.live.is_empty(), "it is not over")?;
                if status != Status::Completed {
                    self.answer = None;
                }
                Finished(Ending { at, status, output })
            }
            (
                Event::Reserved { .. }
                | Event::RunStarted { .. }
                | Event::RunEnded { .. }
                | Event::Slept { .. }
                | Event::Paused { .. }
                | Event::Cleaning { .. }
                | Event::Published { .. },
                _,
            ) => return Err("the session is in the wrong state for it"),
            _ => return Ok(None),
        }))
    }

    fn fit_transcript(&mut self, at: Position, event: &Event) -> Fit {
        let entry = match event {
            Event::Admitted { seqs, more, .. } => return self.admitted(seqs, *more),
            Event::Replied { calls, .. } => {
                require(self.calls.is_empty(), "a turn begins with calls open")?;
                let open = |id: &String| OpenCall { id: id.clone(), started: false, request: None };
                self.calls = calls.iter().map(open).collect();
                self.turns += 1;
                self.retries = 0;
                self.interruptions = 0;
                TranscriptEntry::Event(at)
            }
            Event::Returned { call, .. } => {
                if self.close_call(call)?.started {
                    self.crashes_in_calls = 0;
                }
                self.interruptions = 0;
                TranscriptEntry::Event(at)
            }
            Event::CallLost { call, .. } => {
                let started = self.close_call(call)?.started;
                if let State::Running(run) = &mut self.state {
                    run.lost_call |= started;
                }
                TranscriptEntry::Event(at)
            }
            Event::Appended { .. } => TranscriptEntry::Event(at),
            Event::Compacted { keep, .. } => {
                self.summary = Some(self.transcript.len());
                TranscriptEntry::Summary { at, keep: *keep }
            }
            _ => return Ok(()),
        };
        self.transcript.push(entry);
        Ok(())
    }

    fn admitted(&mut self, seqs: &[u64], more: bool) -> Fit {
        for seq in seqs {
            let envelope = self.inbox.take(*seq).ok_or("the envelope is not pending")?;
            if let Some(wait) = &mut self.wait {
                wait.on_admitted(&envelope);
            }
            self.transcript.push(TranscriptEntry::Envelope(envelope));
        }
        self.review.take_if(|review| review.ended);
        if let State::Running(run) = &mut self.state {
            run.left_behind = more;
            self.answer = None;
        }
        Ok(())
    }

    fn arm(&mut self, mut wait: Wait) {
        let count = self.inbox.iter().filter(|pending| wait.holds_back(&pending.envelope)).count();
        if let Wait::Children { held, .. } = &mut wait {
            *held = count;
        }
        self.wait = Some(Box::new(wait));
    }

    fn add_timer(&mut self, timer: Timer) -> Fit {
        require(self.timers.iter().all(|it| it.name != timer.name), "a timer's name is in use")?;
        let place = self.timers.partition_point(|it| it.at <= timer.at);
        self.timers.insert(place, timer);
        self.timers_set += 1;
        Ok(())
    }

    fn remove_timer(&mut self, name: &str) -> Fit {
        let place = self.timers.iter().position(|timer| timer.name == name);
        self.timers.remove(place.ok_or("the timer is not pending")?);
        Ok(())
    }

    /// Drops whatever could wake or time out a session that is ending.
    fn clear_wakeups(&mut self) {
        self.wait = None;
        self.timers.clear();
        self.review = None;
        self.deadline = None;
        self.last_turn = false;
    }

    fn clear_crashes(&mut self) {
        self.interruptions = 0;
        self.crashes_in_calls = 0;
    }

    fn run_mut(&mut self) -> Fit<&mut Run> {
        match &mut self.state {
            State::Running(run) => Ok(run),
            _ => Err("no run is live"),
        }
    }

    fn call_mut(&mut self, id: &str) -> Fit<&mut OpenCall> {
        self.calls.iter_mut().find(|call| call.id == id).ok_or("the call is not open")
    }

    fn request_mut(&mut self, call: &str) -> Fit<&mut Request> {
        self.call_mut(call)?.request.as_deref_mut().ok_or("nothing was requested")
    }

    fn close_call(&mut self, id: &str) -> Fit<OpenCall> {
        let index = self.calls.iter().position(|call| call.id == id);
        Ok(self.calls.remove(index.ok_or("the call is not open")?))
    }
}
