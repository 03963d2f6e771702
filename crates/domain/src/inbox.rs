//! Envelopes that have been delivered and not yet admitted.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::{Key, Limits, Position, TextRef};

/// What a frame adds to an envelope, so that many tiny envelopes also fill a safe point.
const FRAME_BYTES: u64 = 128;

/// What an envelope carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EnvelopeKind {
    /// The session's first message.
    Task,
    /// A message from outside the tree.
    User,
    /// A message from the parent or a child.
    Message,
    /// A question from a child, which waits for a message in reply.
    Question,
    /// The end of a child's assignment.
    Outcome,
    /// A word from the runtime, such as a wait timing out.
    Notice,
    /// The note of a timer that the session set.
    Timer,
}

/// An envelope, with its text left in the journal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct EnvelopeRef {
    /// Its number among the session's envelopes, counted from 1.
    pub seq: u64,
    /// What it carries.
    pub kind: EnvelopeKind,
    /// The session that sent it.
    pub from: Option<Key>,
    /// The event that describes it: its delivery or, for an outcome, its publishing.
    pub at: Position,
    /// Its text.
    pub text: Option<TextRef>,
}

impl EnvelopeRef {
    fn is_message(&self) -> bool {
        matches!(self.kind, EnvelopeKind::User | EnvelopeKind::Message)
    }

    fn weight(&self, limits: &Limits) -> u64 {
        let len = self.text.map_or(0, |text| text.len);
        let shown = match self.kind {
            EnvelopeKind::Outcome => len.min(limits.max_outcome_bytes),
            _ => len,
        };
        u64::from(shown) + FRAME_BYTES
    }
}

/// An envelope in an inbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pending {
    /// The envelope.
    pub envelope: EnvelopeRef,
    /// The one run that may not admit it.
    pub fence: Option<u32>,
}

/// A session's pending envelopes, in order of delivery.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Inbox {
    pending: VecDeque<Pending>,
    delivered: u64,
    messages: u32,
}

impl Inbox {
    /// The pending envelopes, oldest first.
    pub fn iter(&self) -> impl Iterator<Item = &Pending> {
        self.pending.iter()
    }

    /// The latest of them.
    pub fn last(&self) -> Option<&Pending> {
        self.pending.back()
    }

    /// How many are pending.
    pub fn len(&self) -> usize {
        self.pending.len()
    }

    /// Whether none is pending.
    pub fn is_empty(&self) -> bool {
        self.pending.is_empty()
    }

    /// How many have been delivered in all, admitted or not.
    pub fn delivered(&self) -> u64 {
        self.delivered
    }

    pub(crate) fn next_seq(&self) -> u64 {
        self.delivered + 1
    }

    pub(crate) fn is_full(&self, limits: &Limits) -> bool {
        self.messages >= limits.max_pending
    }

    /// The numbers of the envelopes that are not fenced to this run.
    pub fn open_to(&self, run: u32) -> impl Iterator<Item = u64> {
        self.unfenced(run).map(|pending| pending.envelope.seq)
    }

    fn unfenced(&self, run: u32) -> impl Iterator<Item = &Pending> {
        self.iter().filter(move |pending| pending.fence != Some(run))
    }

    /// What a safe point of `run` admits, and whether it leaves anything behind for size.
    pub(crate) fn select(&self, run: u32, limits: &Limits) -> (Vec<u64>, bool) {
        let mut seqs = Vec::new();
        let mut bytes = 0;
        for pending in self.unfenced(run) {
            bytes += pending.envelope.weight(limits);
            if bytes > u64::from(limits.max_admit_bytes) && !seqs.is_empty() {
                return (seqs, true);
            }
            seqs.push(pending.envelope.seq);
        }
        (seqs, false)
    }

    pub(crate) fn push(&mut self, pending: Pending) {
        self.delivered += 1;
        self.messages += u32::from(pending.envelope.is_message());
        self.pending.push_back(pending);
    }

    pub(crate) fn take(&mut self, seq: u64) -> Option<EnvelopeRef> {
        let index = self.pending.binary_search_by_key(&seq, |p| p.envelope.seq).ok()?;
        let envelope = self.pending.remove(index)?.envelope;
        self.messages -= u32::from(envelope.is_message());
        if self.pending.is_empty() {
            self.pending = VecDeque::new();
        }
        Some(envelope)
    }
}
