//! Spawning, messaging and cancelling a script's children.

use homing_domain::slug;
use homing_runtime::{Action, ScriptAction, Task};

use super::ledger::note_at;
use super::note::{Kind, Note, Place, shown};
use super::pass::Pass;
use super::protocol::{Answer, Params};
use super::requests::{Handled, digest};
use crate::runner::hosted::Fault;
use crate::runner::work::Work;

impl Pass {
    pub(super) fn spawn(&mut self, params: Params, work: &Work<'_>) {
        let name = params.name.clone().unwrap_or_default();
        match self.find_or_spawn(params, work) {
            Ok(session) => drop(self.children.sessions.insert(name, Ok(session))),
            Err(fault) => self.children.refuse(name, fault),
        }
    }

    fn find_or_spawn(&mut self, params: Params, work: &Work<'_>) -> Result<String, Fault> {
        let op = self.claim(Kind::Spawn, &params, digest(&[&params.agent, &params.text]))?;
        let Params { agent, text, .. } = params;
        let name = op.key.name.clone();
        let stored = self.ledger.result(&op.key).and_then(|it| note_at(work.run.history(), it));
        let (child, action, note) = match stored {
            Some(Note::Refused { kind, message, .. }) => return Err(Fault::new(kind, message)),
            Some(Note::Spawned { child, .. }) => {
                if !self.ledger.children.get(child).is_some_and(|it| it.needs_restart) {
                    return Ok(child.clone());
                }
                let restart = ScriptAction::Restart { child: child.clone(), task: text };
                let note = Note::Restarted { child: child.clone(), assignment: 0 };
                (child.clone(), Action::Script(restart), note)
            }
            _ => {
                let child = self.children.free_name(&name, &self.ledger);
                // The name as it was given is kept as the session's label.
                let label = if slug(name.trim()) == child { &name } else { &child };
                let task = Task::new(text).with_agent(&agent).with_name(label);
                let note = Note::Spawned { op: op.clone(), agent, child: child.clone() };
                (child, Action::Spawn(work.under_tree_cap(task)), note)
            }
        };
        self.batch.act(action, note, Some(op));
        self.children.unsettled.insert(child.clone(), name);
        Ok(child)
    }

    pub(super) fn send(&mut self, params: Params) -> Handled {
        let child = params.child.as_ref().map(|name| self.children.session(name)).transpose()?;
        let to = child.as_deref().unwrap_or("parent");
        let op = self.claim(Kind::Send, &params, digest(&[to, &params.text]))?;
        let answer = Answer::Stored(op.key.clone());
        if self.ledger.result(&op.key).is_some() {
            return Ok(Some(answer));
        }
        let text = params.text;
        let note = Note::Sent {
            op: op.clone(),
            child: child.clone(),
            assignment: None,
            text: shown(&text),
        };
        let action = match child.zip(params.child) {
            Some((child, name)) => {
                self.children.unsettled.insert(child.clone(), name);
                Action::Script(ScriptAction::Instruct { child, text })
            }
            None => Action::Send { to: "parent".to_owned(), text },
        };
        self.batch.act(action, note, Some(op));
        Ok(Some(answer))
    }

    pub(super) fn cancel(&mut self, params: &Params) -> Handled {
        let child = self.children.session(params.child.as_deref().unwrap_or_default())?;
        let op = self.claim(Kind::Cancel, params, digest(&[&child]))?;
        let answer = Answer::Stored(op.key.clone());
        if self.ledger.result(&op.key).is_none() {
            let note = Note::Cancelled { op: op.clone(), child: child.clone() };
            self.batch.act(Action::Cancel(child), note, Some(op));
        }
        Ok(Some(answer))
    }

    /// Replies to a child's question, or tells it that no reply will come.
    pub(super) fn reply_to_child(&mut self, child: String, question: Place, text: Option<String>) {
        let note =
            Note::Replied { child: child.clone(), question, text: text.as_deref().map(shown) };
        self.batch.act(Action::Script(ScriptAction::ReplyTo { child, text }), note, None);
    }
}
