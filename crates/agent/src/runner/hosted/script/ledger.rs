//! What a script has done and been sent: the fold of its history, which reads each entry once.

use std::collections::{BTreeSet, HashMap};

use homing_runtime::{EnvelopeKind, Status, Timestamp};

use super::note::{Approval, Key, Kind, Note, Operation, Place};
use crate::runner::item::{Item, Mail, Source};

#[derive(Default)]
pub(super) struct Ledger {
    /// How many entries it has read.
    read: usize,
    /// The latest assignment that was begun or retried. It is `None` for the first.
    assignment: Option<u32>,
    pub(super) task: Place,
    /// The note that says how the function ended, if it has.
    pub(super) ending: Option<Place>,
    pub(super) records: HashMap<Key, Record>,
    /// The children of all its tasks, by the names of their sessions.
    pub(super) children: HashMap<String, Child>,
    /// The messages, questions and timers' notes that the script has not been given.
    pub(super) unread: BTreeSet<Place>,
    /// The latest request or notice. After a failure, it is what started the session again.
    pub(super) latest_prompt: Option<Place>,
    /// The question that the parent's next message answers.
    pub(super) asking: Option<Key>,
    pub(super) requested: Vec<Approval>,
}

/// What is stored of one operation.
#[derive(Default)]
pub(super) struct Record {
    pub(super) input: String,
    pub(super) until: Option<Timestamp>,
    /// The entry that holds its result.
    pub(super) result: Option<Place>,
}

pub(super) struct Child {
    /// The name that the script gave it.
    pub(super) name: String,
    /// The assignment that has the script's latest word.
    awaited: u32,
    latest: Option<Ending>,
    pub(super) question: Option<Place>,
    /// Whether it had not completed when the script was retried.
    pub(super) needs_restart: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Ending {
    pub(super) place: Place,
    pub(super) has_completed: bool,
    assignment: u32,
}

impl Child {
    /// Its outcome, unless it is still working.
    pub(super) fn ending(&self) -> Option<Ending> {
        self.latest.filter(|ending| ending.assignment >= self.awaited)
    }
}

pub(super) fn note_at(history: &[Item], place: Place) -> Option<&Note> {
    if let Source::Script(note) = &history.get(place)?.source { Some(note) } else { None }
}

pub(super) fn mail_at(history: &[Item], place: Place) -> Option<&Mail> {
    if let Source::Mail(mail) = &history.get(place)?.source { Some(mail) } else { None }
}

impl Ledger {
    pub(super) fn assignment(&self) -> u32 {
        self.assignment.unwrap_or(1)
    }

    pub(super) fn result(&self, key: &Key) -> Option<Place> {
        self.records.get(key)?.result
    }

    /// The oldest unread message from the user or the parent.
    pub(super) fn unread_request(&self, history: &[Item]) -> Option<Place> {
        self.unread.iter().copied().find(|place| history[*place].request().is_some())
    }

    /// Reads the new entries, and says whether any of them may end a wait.
    pub(super) fn catch_up(&mut self, history: &[Item]) -> bool {
        let mut has_news = false;
        for (place, item) in history.iter().enumerate().skip(self.read) {
            match &item.source {
                Source::Mail(mail) => {
                    self.read_mail(place, mail);
                    has_news = true;
                }
                Source::Script(note) => {
                    self.read_note(place, note, history);
                    has_news |= matches!(
                        **note,
                        Note::Refused { .. } | Note::PutBack { .. } | Note::Decided { .. }
                    );
                }
                _ => {}
            }
        }
        self.read = history.len();
        has_news
    }

    fn read_mail(&mut self, place: Place, mail: &Mail) {
        let is_notice = mail.kind == EnvelopeKind::Notice;
        let is_from_parent = mail.kind == EnvelopeKind::Message && mail.is_request;
        if mail.is_request || is_notice {
            self.latest_prompt = Some(place);
        }
        // A notice says that no reply will come.
        if (is_from_parent || is_notice)
            && let Some(question) = self.asking.take()
        {
            return self.settle(question, place);
        }
        let sender = mail.from.as_deref().unwrap_or_default();
        match mail.kind {
            EnvelopeKind::Task => self.task = place,
            EnvelopeKind::User | EnvelopeKind::Message | EnvelopeKind::Timer => {
                self.unread.insert(place);
            }
            EnvelopeKind::Question => {
                if let Some(child) = self.close_question(sender) {
                    child.question = Some(place);
                    self.unread.insert(place);
                }
            }
            EnvelopeKind::Outcome => {
                if let Some(child) = self.close_question(sender) {
                    let has_completed = mail.status == Some(Status::Completed);
                    let assignment = mail.assignment.unwrap_or(1);
                    child.latest = Some(Ending { place, has_completed, assignment });
                }
            }
            _ => {}
        }
    }

    fn read_note(&mut self, place: Place, note: &Note, history: &[Item]) {
        match note {
            Note::Started { op } => self.record(op).result = None,
            Note::Timer { op, until } => self.record(op).until = Some(*until),
            Note::Returned { op, .. }
            | Note::Raised { op, .. }
            | Note::Cancelled { op, .. }
            | Note::TimerSet { op, .. }
            | Note::TimerCancelled { op, .. }
            | Note::Refused { op, .. }
            | Note::Waited { op, .. }
            | Note::Decided { op, .. } => self.record(op).result = Some(place),
            Note::Spawned { op, child, .. } => {
                self.record(op).result = Some(place);
                let name = op.key.name.clone();
                let new =
                    Child { name, awaited: 1, latest: None, question: None, needs_restart: false };
                self.children.insert(child.clone(), new);
            }
            Note::Restarted { child, assignment } => self.expect(child, *assignment),
            Note::Sent { op, child, assignment, .. } => {
                self.record(op).result = Some(place);
                if let Some((child, assignment)) = child.as_ref().zip(*assignment) {
                    self.close_question(child);
                    self.expect(child, assignment);
                }
            }
            Note::Received { op, mail } => {
                self.record(op).result = Some(place);
                self.mark_read(*mail);
            }
            Note::PutBack { op, mail } => {
                self.record(op).result = None;
                self.unread.insert(*mail);
            }
            Note::Asked { op, .. } => {
                self.record(op);
                if let Some(given_up) = self.asking.replace(op.key.clone()) {
                    self.settle(given_up, place);
                }
            }
            Note::Replied { child, question, .. } => {
                if self.children.get(child).is_some_and(|it| it.question == Some(*question)) {
                    self.close_question(child);
                }
            }
            Note::Requested { approvals } => self.requested.clone_from(approvals),
            Note::Began { assignment, task } => {
                self.begin(*assignment, Some(*task));
                self.task = *task;
                self.records.clear();
                self.unread.retain(|place| history[*place].request().is_some());
            }
            Note::Retried { assignment, mail } => {
                self.begin(*assignment, *mail);
                self.records.retain(|key, record| outlasts_retry(key, record, history));
                for child in self.children.values_mut() {
                    child.needs_restart = !child.ending().is_some_and(|it| it.has_completed);
                }
            }
            Note::Ended { .. } | Note::Rejected { .. } => self.ending = Some(place),
        }
    }

    fn record(&mut self, op: &Operation) -> &mut Record {
        let record = self.records.entry(op.key.clone()).or_default();
        record.input.clone_from(&op.input);
        record
    }

    fn settle(&mut self, key: Key, result: Place) {
        self.records.entry(key).or_default().result = Some(result);
    }

    fn begin(&mut self, assignment: u32, mail: Option<Place>) {
        self.assignment = Some(assignment);
        self.ending = None;
        self.asking = None;
        self.mark_read(mail);
    }

    fn mark_read(&mut self, mail: Option<Place>) {
        if let Some(mail) = mail {
            self.unread.remove(&mail);
        }
    }

    fn expect(&mut self, child: &str, assignment: u32) {
        if let Some(child) = self.children.get_mut(child) {
            child.awaited = assignment;
            child.needs_restart = false;
        }
    }

    /// Forgets the question of a child that no longer waits for its answer.
    fn close_question(&mut self, child: &str) -> Option<&mut Child> {
        let child = self.children.get_mut(child)?;
        if let Some(question) = child.question.take() {
            self.unread.remove(&question);
        }
        Some(child)
    }
}

/// A retry keeps what went well, and does the rest again.
fn outlasts_retry(key: &Key, record: &Record, history: &[Item]) -> bool {
    let Some(result) = record.result else { return key.kind == Kind::Sleep };
    let has_completed = |place: &Place| {
        mail_at(history, *place).is_some_and(|it| it.status == Some(Status::Completed))
    };
    match note_at(history, result) {
        Some(Note::Returned { .. } | Note::Spawned { .. } | Note::Sent { .. }) => true,
        Some(Note::Received { mail, .. }) => mail.is_some(),
        Some(Note::Decided { denied, .. }) => denied.is_none(),
        Some(Note::Waited { outcomes, .. }) => outcomes.iter().all(has_completed),
        Some(_) => false,
        None => history[result].request().is_some(),
    }
}
