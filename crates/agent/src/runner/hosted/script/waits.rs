//! The operations that wait: for children, mail, a reply, a person or a timer.

use std::collections::HashMap;
use std::time::Duration;

use homing_runtime::{Timestamp, Until};

use super::ledger::{Ending, mail_at, note_at};
use super::note::{Kind, Note, Operation, Place};
use super::pass::{Pass, now};
use super::protocol::{Answer, Params};
use super::requests::{Handled, digest};
use super::waiter::{Join, Waiter, Wants};
use crate::runner::Item;
use crate::runner::hosted::{Fault, ReplyTo};

/// A hundred years, in seconds.
const LONGEST_WAIT: f64 = 100.0 * 365.0 * 86_400.0;

impl Pass {
    pub(super) fn wait(&mut self, params: &Params, to: ReplyTo, history: &[Item]) -> Handled {
        // The script may keep its children in a set, whose order changes with a restart.
        let mut parts: Vec<&str> = params.children.iter().map(String::as_str).collect();
        parts.sort_unstable();
        parts.push(match params.until {
            Until::Any => "any",
            Until::FirstError => "first_error",
            _ => "all",
        });
        let op = self.claim(Kind::Wait, params, digest(&parts))?;
        let sessions = self.sessions(&params.children)?;
        let stored = self.ledger.result(&op.key).and_then(|place| note_at(history, place));
        if let Some(Note::Waited { outcomes, .. }) = stored {
            let sender = |place: &Place| Some((mail_at(history, *place)?.from.as_ref()?, *place));
            let places: HashMap<&String, Place> = outcomes.iter().filter_map(sender).collect();
            let outcomes = sessions.iter().map(|session| places.get(session).copied());
            return Ok(Some(Answer::Outcomes(outcomes.collect())));
        }
        let join = Join {
            names: params.children.clone(),
            sessions,
            until: params.until,
            has_handler: params.answers,
            question: None,
        };
        self.add_waiter(op, params, to, Wants::Children(join))
    }

    /// Takes the handler's answer to a question, and waits on.
    pub(super) fn answer(&mut self, params: Params, to: ReplyTo) {
        let Some(waiter) = self.waiters.get_mut(&params.id) else { return };
        waiter.reply_to = Some(to);
        self.has_news = true;
        let Wants::Children(join) = &mut waiter.wants else { return };
        if let Some((question, child)) = join.question.take()
            && self.is_open_question(&child, question)
        {
            let text = Some(params.text).filter(|text| !text.trim().is_empty());
            self.reply_to_child(child, question, text);
        }
    }

    pub(super) fn receive(&mut self, params: &Params, to: ReplyTo) -> Handled {
        let op = self.claim(Kind::Receive, params, String::new())?;
        self.replay_or_wait(op, params, to, Wants::Mail)
    }

    pub(super) fn ask(&mut self, params: &Params, to: ReplyTo) -> Handled {
        let op = self.claim(Kind::Ask, params, digest(&[&params.text]))?;
        self.replay_or_wait(op, params, to, Wants::Reply(params.text.clone()))
    }

    pub(super) fn approval(&mut self, params: &Params, to: ReplyTo) -> Handled {
        let mut sorted = params.details.clone();
        sorted.sort_all_objects();
        let op = self.claim(Kind::Approval, params, digest(&[&sorted.to_string()]))?;
        self.replay_or_wait(op, params, to, Wants::Decision(params.details.clone()))
    }

    pub(super) fn sleep(&mut self, params: &Params, to: ReplyTo) -> Handled {
        let op = self.claim(Kind::Sleep, params, String::new())?;
        self.add_waiter(op, params, to, Wants::Deadline)
    }

    /// Forgets an operation that the script has given up, and takes back mail that it never got.
    pub(super) fn abandon(&mut self, id: u64) {
        self.steps.remove(&id);
        if let Some((op, mail)) = self.received.remove(&id) {
            self.batch.note(Note::PutBack { op, mail });
        }
        if let Some(Waiter { wants: Wants::Children(join), .. }) = self.waiters.remove(&id)
            && let Some((question, child)) = join.question
            && self.is_open_question(&child, question)
        {
            self.ledger.unread.insert(question);
            self.has_news = true;
        }
    }

    pub(super) fn next_deadline(&self) -> Option<Timestamp> {
        let listening = self.waiters.values().filter(|waiter| waiter.reply_to.is_some());
        listening.filter_map(|waiter| waiter.deadline).min()
    }

    /// Answers the waiters that have what they wait for.
    pub(super) fn end_waits(&mut self, has_mail: bool) {
        let now = now();
        let is_due = self.next_deadline().is_some_and(|deadline| deadline <= now);
        if !std::mem::take(&mut self.has_news) && !is_due {
            return;
        }
        let mut waiters = std::mem::take(&mut self.waiters);
        let is_receiving = waiters.values().any(|waiter| matches!(waiter.wants, Wants::Mail));
        waiters.retain(|id, waiter| {
            let Some(to) = waiter.reply_to else { return true };
            // Mail in the inbox may be what it waits for, and may have come in time.
            let is_late = !has_mail && waiter.deadline.is_some_and(|deadline| deadline <= now);
            let answer = match &mut waiter.wants {
                Wants::Children(join) => {
                    if let Some(question) = self.next_question(join, is_receiving) {
                        waiter.reply_to = None;
                        self.answers.push((to, Answer::Mail(question)));
                        return true;
                    }
                    self.end_join(&waiter.op, join, is_late, waiter.deadline.is_some())
                }
                Wants::Mail => self.end_receive(*id, &waiter.op, is_late),
                Wants::Reply(_) | Wants::Decision(_) => self.replay(&waiter.op),
                Wants::Deadline => is_late.then_some(Answer::Done),
            };
            let Some(answer) = answer else { return true };
            self.answers.push((to, answer));
            false
        });
        self.waiters = waiters;
    }

    fn sessions(&mut self, names: &[String]) -> Result<Vec<String>, Fault> {
        // Each is looked up, so that one error reports all the refusals among them.
        let found: Vec<_> = names.iter().map(|name| self.children.session(name)).collect();
        found.into_iter().collect()
    }

    fn replay_or_wait(
        &mut self,
        op: Operation,
        params: &Params,
        to: ReplyTo,
        wants: Wants,
    ) -> Handled {
        match self.replay(&op) {
            Some(stored) => Ok(Some(stored)),
            None => self.add_waiter(op, params, to, wants),
        }
    }

    fn add_waiter(&mut self, op: Operation, params: &Params, to: ReplyTo, wants: Wants) -> Handled {
        let deadline = params.seconds.map(|seconds| self.deadline(&op, seconds));
        self.waiters.insert(params.id, Waiter { op, reply_to: Some(to), deadline, wants });
        self.has_news = true;
        Ok(None)
    }

    /// An operation keeps its first deadline through restarts.
    fn deadline(&mut self, op: &Operation, seconds: f64) -> Timestamp {
        if let Some(until) = self.ledger.records.get(&op.key).and_then(|record| record.until) {
            return until;
        }
        let until = now().after(Duration::from_secs_f64(seconds.clamp(0.0, LONGEST_WAIT)));
        self.batch.note(Note::Timer { op: op.clone(), until });
        until
    }

    fn is_open_question(&self, child: &str, question: Place) -> bool {
        self.ledger.children.get(child).is_some_and(|child| child.question == Some(question))
    }

    /// The next question for a wait's handler. With no handler and no `receive`, all are declined.
    fn next_question(&mut self, join: &mut Join, is_receiving: bool) -> Option<Place> {
        if self.ledger.unread.is_empty() || (is_receiving && !join.has_handler) {
            return None;
        }
        for child in &join.sessions {
            let asked = self.ledger.children.get(child).and_then(|child| child.question);
            let Some(question) = asked.filter(|it| self.ledger.unread.remove(it)) else { continue };
            if join.has_handler {
                join.question = Some((question, child.clone()));
                return Some(question);
            }
            self.reply_to_child(child.clone(), question, None);
        }
        None
    }

    fn end_join(
        &mut self,
        op: &Operation,
        join: &Join,
        is_late: bool,
        is_timed: bool,
    ) -> Option<Answer> {
        if let Err(fault) = self.sessions(&join.names) {
            return Some(Answer::Fault(fault));
        }
        let ending = |session: &String| self.children.ending(session, &self.ledger);
        let endings: Vec<Option<Ending>> = join.sessions.iter().map(ending).collect();
        let have_all_ended = endings.iter().all(Option::is_some);
        let is_enough = |ending: &Ending| match join.until {
            Until::Any => true,
            Until::FirstError => !ending.has_completed,
            _ => false,
        };
        if !(have_all_ended || is_late || endings.iter().flatten().any(is_enough)) {
            return None;
        }
        let places: Vec<Option<Place>> = endings.iter().map(|it| it.map(|it| it.place)).collect();
        let outcomes = places.iter().flatten().copied().collect();
        let note = Note::Waited { op: op.clone(), outcomes };
        if have_all_ended && !is_timed {
            self.batch.note_later(note);
        } else {
            self.batch.note(note);
        }
        Some(Answer::Outcomes(places))
    }

    fn end_receive(&mut self, id: u64, op: &Operation, is_late: bool) -> Option<Answer> {
        let mail = self.ledger.unread.pop_first();
        if mail.is_none() && !is_late {
            return None;
        }
        self.batch.note(Note::Received { op: op.clone(), mail });
        let Some(mail) = mail else { return Some(Answer::Done) };
        self.received.insert(id, (op.clone(), mail));
        Some(Answer::Mail(mail))
    }
}
