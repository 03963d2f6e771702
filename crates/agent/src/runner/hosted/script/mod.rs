//! Scripts: plain code in a host, which resumes by name.
//!
//! A *pass* is one call of the script's function. Each thing that it does is stored as a note in
//! the session's history, and a later pass is given the stored results. A pass outlives its runs:
//! when the code can only wait, the run ends and frees its slot, and the coroutine stays in memory
//! for the next. So a script is replayed only after its process or its tree has gone.

mod batch;
mod children;
mod ledger;
mod note;
mod park;
mod pass;
mod protocol;
mod requests;
mod roster;
mod timers;
mod waiter;
mod waits;

use homing_runtime::{Action, RunError, ScriptAction, Step, Until};

use self::batch::Batch;
use self::ledger::{Ledger, note_at};
pub(in crate::runner) use self::note::Note;
pub(in crate::runner) use self::park::Parked;
use self::pass::{Pass, Stop};
use super::host::{Host, Target};
use crate::runner::Item;
use crate::runner::work::Work;

pub(super) async fn run(
    mut work: Work<'_>,
    host: &dyn Host,
    target: Target,
    parked: &Parked,
) -> Result<(), RunError> {
    let key = (target.session.clone(), target.incarnation.clone());
    let mut kept = parked.take(&key).await;
    let mut ledger = Ledger::default();
    let mut batch = Batch::default();
    loop {
        let mut pass = match kept.take() {
            Some(pass) => pass,
            None if find_task(&mut work, &mut ledger, &mut batch).await? => {
                Box::new(Pass::start(host.open(target.clone()), ledger, work.run.history()))
            }
            None => return Ok(()),
        };
        let ending = match pass.serve(&mut work).await? {
            Stop::Parked(hold) => {
                parked.keep(key, pass, hold);
                return Ok(());
            }
            Stop::Raised(raised) => {
                return pass.batch.commit(&mut work, |step| raised.record(step)).await;
            }
            Stop::Ended(ending) => ending,
        };
        Pass { ledger, batch, .. } = *pass;
        batch.note(ending.clone());
        if ledger.unread_request(work.run.history()).is_none() {
            return conclude(&mut work, &ledger, batch, &ending).await;
        }
    }
}

/// Says whether the function is to be called. If not, it has ended the run.
async fn find_task(
    work: &mut Work<'_>,
    ledger: &mut Ledger,
    batch: &mut Batch,
) -> Result<bool, RunError> {
    // With an open call, the function was waiting for approval, and nothing can be admitted yet.
    if work.run.has_mail() && work.run.open_calls().is_empty() {
        batch.admit_mail();
    }
    if batch.is_due() {
        batch.commit(work, |_| {}).await?;
    }
    let history = work.run.history();
    ledger.catch_up(history);
    let assignment = work.run.assignment().number();
    let note = match (ledger.ending, ledger.unread_request(history)) {
        (None, _) if ledger.assignment() == assignment => return Ok(true),
        (None, _) => after_failure(ledger, history, assignment),
        (Some(_), Some(task)) => Note::Began { assignment, task },
        (Some(place), None) => {
            let ending = note_at(history, place).cloned();
            let ending = ending.ok_or_else(|| RunError::fail("the script's ending is lost"))?;
            conclude(work, ledger, Batch::default(), &ending).await?;
            return Ok(false);
        }
    };
    batch.note(note);
    batch.commit(work, |_| {}).await?;
    ledger.catch_up(work.run.history());
    Ok(true)
}

/// A resume, or the same task again, is a retry. Any other message is a new task.
fn after_failure(ledger: &Ledger, history: &[Item], assignment: u32) -> Note {
    let mail = ledger.latest_prompt.filter(|place| ledger.unread.contains(place));
    match mail {
        Some(task) if history[task].request() != history[ledger.task].request() => {
            Note::Began { assignment, task }
        }
        mail => Note::Retried { assignment, mail },
    }
}

/// Ends the run of a script whose function has returned.
async fn conclude(
    work: &mut Work<'_>,
    ledger: &Ledger,
    mut batch: Batch,
    ending: &Note,
) -> Result<(), RunError> {
    let working = ledger.children.iter().filter(|(_, child)| child.ending().is_none());
    let mut children: Vec<String> = working.map(|(name, _)| name.clone()).collect();
    if !work.run.awaits_children() {
        children.clear();
    }
    // Nobody is left to answer these.
    for name in &children {
        if let Some(question) = ledger.children[name].question {
            let decline = ScriptAction::ReplyTo { child: name.clone(), text: None };
            let note = Note::Replied { child: name.clone(), question, text: None };
            batch.act(Action::Script(decline), note, None);
        }
    }
    let finish = |step: &mut Step<'_, Item>| {
        match ending {
            Note::Rejected { cause } => step.fail(cause, None),
            Note::Ended { output } if children.is_empty() => {
                step.act(Action::Script(ScriptAction::EndWait)).answer(output)
            }
            // An answer now would have to be given again after each outcome.
            _ => {
                let wait = ScriptAction::Park { children, until: Until::All, deadline: None };
                step.act(Action::Script(wait))
            }
        };
    };
    batch.commit(work, finish).await
}
