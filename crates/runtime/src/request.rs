//! What the rest of the process asks of a tree's keeper.

use homing_domain::{Command, NewSession, Origin, Receipt, SessionId, Timestamp, Tree};
use tokio::sync::{OwnedSemaphorePermit, oneshot};
use uuid::Uuid;

use crate::session::Report;
use crate::{Error, Result};

/// Where an answer goes. `Ok(None)` says that this process does not own the tree.
pub(crate) type Reply<T> = oneshot::Sender<Result<Option<T>>>;

pub(crate) enum Request {
    /// Creates the tree, or finds it made for the same work. Gives its incarnation, and whether it
    /// is new.
    Create(Box<(Origin, NewSession)>, Reply<(Uuid, bool)>),
    Command(Command, Reply<Receipt>),
    /// Answers when the goal is reached, with where the session stands then.
    Await(Goal, Reply<Report>),
    /// Deletes the tree if it finished no later than this, and says whether it did.
    Delete(Timestamp, Reply<bool>),
    /// Takes the tree and looks at its mail and its agenda.
    Wake(Option<Capacity>),
    /// Passes on a hint or an alarm. It never takes the tree: giving that up again would be the
    /// next hint, for ever.
    Look,
}

/// What a queued tree is given at its turn.
pub(crate) struct Capacity {
    pub(crate) permit: OwnedSemaphorePermit,
    /// Whether to ask the store first if another worker has finished the tree.
    pub(crate) check_first: bool,
}

/// What a caller waits for.
#[derive(Clone, Debug)]
pub(crate) struct Goal {
    pub(crate) session: SessionId,
    pub(crate) incarnation: Option<Uuid>,
    pub(crate) until: Reach,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    /// The session has an outcome.
    Finished,
    /// It has an outcome, or nothing in the tree can go on without a person.
    Settled,
    /// It is not stopping, so a recorded cancel has been carried out.
    Stopped,
    /// It exists.
    Now,
}

impl Reach {
    /// Whether the caller depends on the tree being run, so that this process should stay for it.
    pub(crate) fn needs_runs(self) -> bool {
        matches!(self, Self::Finished | Self::Settled)
    }
}

impl Goal {
    /// The session, if the goal is reached.
    pub(crate) fn reached<'t>(&self, tree: &'t Tree) -> Result<Option<&'t homing_domain::Session>> {
        if self.incarnation.is_some_and(|known| known != tree.incarnation) {
            return Err(Error::replaced(&tree.id));
        }
        let session = tree.find(&self.session)?;
        let reached = match self.until {
            Reach::Finished => session.ending().is_some(),
            Reach::Settled => session.ending().is_some() || tree.agenda.needs_person(),
            Reach::Stopped => !session.is_stopping(),
            Reach::Now => true,
        };
        Ok(reached.then_some(session))
    }
}

impl Request {
    /// Whether it is a reason to take the tree.
    pub(crate) fn needs_owner(&self) -> bool {
        !matches!(self, Self::Look | Self::Await(..))
    }

    pub(crate) fn decline_all(requests: Vec<Self>, error: Option<&Error>) {
        for request in requests {
            request.decline(error);
        }
    }

    /// Answers with `error`, or else that the tree is not owned here.
    pub(crate) fn decline(self, error: Option<&Error>) {
        fn send<T>(reply: Reply<T>, error: Option<&Error>) {
            let _ = reply.send(error.cloned().map_or(Ok(None), Err));
        }
        match self {
            Self::Create(_, reply) => send(reply, error),
            Self::Command(_, reply) => send(reply, error),
            // A waiter outlasts trouble that passes, and reads the rest for itself.
            Self::Await(_, reply) => send(reply, None),
            Self::Delete(_, reply) => send(reply, error),
            Self::Wake(_) | Self::Look => {}
        }
    }
}
