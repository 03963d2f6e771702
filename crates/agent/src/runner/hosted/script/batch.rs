//! What a script's run has decided and not yet stored. It all goes into one commit.

use homing_runtime::{Action, Effect, RunError, Step};

use super::note::{Note, Operation};
use crate::runner::Item;
use crate::runner::hosted::Fault;
use crate::runner::work::Work;

#[derive(Default)]
pub(super) struct Batch {
    changes: Vec<Change>,
    is_due: bool,
    admits: bool,
}

enum Change {
    Note(Note),
    /// The note is stored if the action is done. Otherwise the operation's refusal is.
    Act(Box<Action>, Note, Option<Operation>),
}

impl Batch {
    /// Whether it must be committed before the script is told anything.
    pub(super) fn is_due(&self) -> bool {
        self.is_due
    }

    pub(super) fn note(&mut self, note: Note) {
        self.note_later(note);
        self.is_due = true;
    }

    /// Adds a note that may wait for the next commit, since a restart would come to the same.
    pub(super) fn note_later(&mut self, note: Note) {
        self.changes.push(Change::Note(note));
    }

    pub(super) fn act(&mut self, action: Action, note: Note, op: Option<Operation>) {
        self.changes.push(Change::Act(Box::new(action), note, op));
        self.is_due = true;
    }

    pub(super) fn admit_mail(&mut self) {
        self.admits = true;
        self.is_due = true;
    }

    /// Commits it, with whatever `finish` adds.
    pub(super) async fn commit(
        &mut self,
        work: &mut Work<'_>,
        finish: impl FnOnce(&mut Step<'_, Item>),
    ) -> Result<(), RunError> {
        let Self { mut changes, admits, .. } = std::mem::take(self);
        let spawns = changes.iter_mut().filter_map(|change| match change {
            Change::Act(action, ..) => match action.as_mut() {
                Action::Spawn(task) => Some(task),
                _ => None,
            },
            Change::Note(_) => None,
        });
        work.add_bases_to(spawns.collect()).await?;
        let mut step = work.run.record();
        // First, so that a message which came before a question is not taken for its reply.
        if admits {
            step.admit_all();
        }
        for change in changes {
            match change {
                // A step that brings the process down must not count as progress.
                Change::Note(note @ Note::Started { .. }) => step.append(Item::script(note)),
                Change::Note(note) => step.append_result(Item::script(note)),
                Change::Act(action, note, op) => step
                    .act_and_append(*action, move |effect| Item::script(noted(note, op, effect))),
            };
        }
        finish(&mut step);
        step.commit().await?;
        Ok(())
    }
}

/// The note for what came of an action.
fn noted(mut note: Note, op: Option<Operation>, effect: &homing_runtime::Result<Effect>) -> Note {
    if let Some((op, error)) = op.zip(effect.as_ref().err()) {
        let Fault { kind, message } = error.into();
        return Note::Refused { op, kind, message };
    }
    match (&mut note, effect) {
        (Note::Sent { assignment, .. }, Ok(Effect::Assigned(number))) => {
            *assignment = Some(*number);
        }
        (Note::Restarted { assignment, .. }, Ok(Effect::Assigned(number))) => *assignment = *number,
        _ => {}
    }
    note
}
