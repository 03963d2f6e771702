//! Arming and releasing waits.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::{Content, Decider, EnvelopeKind, Event, Key, Refusal, RunId, Session, Until};

pub(super) const NO_REPLY: &str =
    "Your parent did not reply to your question and will not. Go on with your best judgement.";

/// What came of asking to wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waited {
    /// The wait is armed, with this many children still working. The run ends.
    Armed(usize),
    /// It already holds, so nothing is armed.
    Holds,
}

/// The children whose outcome is in the inbox, each with its fence.
fn arrived(session: &Session) -> impl Iterator<Item = (Key, Option<u32>)> {
    let outcomes = session.inbox.iter().filter(|p| p.envelope.kind == EnvelopeKind::Outcome);
    outcomes.filter_map(|pending| Some((pending.envelope.from?, pending.fence)))
}

impl Decider<'_> {
    /// Waits for the named children, or for all whose outcome is not yet admitted.
    pub fn wait(
        &mut self,
        run: RunId,
        names: Option<&[String]>,
        until: Until,
        timeout: Option<Duration>,
    ) -> Result<Waited, Refusal> {
        let key = self.current(run)?;
        let session = &self.tree[key];
        let named: BTreeSet<Key> = match names {
            Some(names) => {
                names.iter().map(|n| Ok(self.tree.child(key, n)?.key)).collect::<Result<_, _>>()?
            }
            None => arrived(session).map(|(child, _)| child).chain(session.live.clone()).collect(),
        };
        let working = named.intersection(&session.live).count();
        let mut endings = named.iter().filter_map(|child| self.tree[*child].ending());
        if working > 0 && !endings.any(|ending| until.is_met_by(ending.status)) {
            let deadline = timeout.map(|timeout| self.now.after(timeout));
            let children = named.into_iter().collect();
            self.emit(Event::WaitArmed { session: key, children, until, deadline, once: false });
            self.close(key);
            return Ok(Waited::Armed(working));
        }
        // This run can never see such an outcome, and an older wait could hold it back for good.
        if arrived(session).any(|(c, fence)| fence == Some(run.number) && named.contains(&c)) {
            if session.wait.is_some() {
                self.emit(Event::WaitReleased { session: key });
            }
            self.close(key);
        }
        Ok(Waited::Holds)
    }

    pub(super) fn release_with_notice(&mut self, session: Key, notice: String) {
        self.emit(Event::WaitReleased { session });
        self.deliver(session, Content::Notice(notice));
    }

    /// Breaks the deadlock of a question that nobody is left to answer, and says if it found one.
    ///
    /// The shallowest askers go first, since they may then answer their own children.
    pub(super) fn release_unanswerable(&mut self) -> bool {
        let depth = |key: &Key| self.tree[*key].id.depth();
        let mut askers: Vec<Key> = self.tree.agenda.unanswerable().collect();
        let Some(shallowest) = askers.iter().map(depth).min() else { return false };
        askers.retain(|key| depth(key) == shallowest);
        for key in askers {
            self.release_with_notice(key, NO_REPLY.to_owned());
        }
        true
    }
}
