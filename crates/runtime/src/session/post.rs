//! Commands to a tree that another process owns.

use std::time::Duration;

use homing_domain::{Command, Receipt, TreeId};
use tokio::time::Instant;
use uuid::Uuid;

use super::Session;
use crate::clock::Backoff;
use crate::request::Request;
use crate::{Error, ErrorKind, Result};

/// How long to wait for another process to decide posted mail.
const MAIL_PATIENCE: Duration = Duration::from_secs(30);

/// How often, at least, to look for its result.
const RESULT_POLL: Duration = Duration::from_millis(100);

impl Session {
    /// Leaves a command for the process that owns the tree, and reads its result in the journal.
    pub(super) async fn post(&self, mut command: Command) -> Result<Receipt> {
        let shared = self.homing.shared();
        let tree = TreeId::of(&self.id);
        let mut snapshot = self.snapshot().await?;
        command.incarnation = Some(snapshot.tree.incarnation);
        let id = command.id.get_or_insert_with(|| Uuid::new_v4().to_string()).clone();
        let digest = command.digest();
        let posted_at = snapshot.tree.position;
        if let Some(result) = snapshot.tree.repeated(&id, &digest) {
            return Ok(result?);
        }
        let body = command.to_mail().map_err(|error| Error::json("the command", error))?;
        if !shared.store.post(&tree, body.into()).await? {
            return Err(Error::replaced(tree));
        }
        let deadline = Instant::now() + MAIL_PATIENCE;
        let mut backoff = Backoff::new();
        while Instant::now() < deadline {
            // The owner may have left before the mail arrived.
            shared.send(&tree, Request::Wake(None));
            tokio::time::sleep(backoff.next(RESULT_POLL)).await;
            snapshot.refresh().await?;
            let fresh =
                snapshot.tree.decided.get(&id).filter(|d| d.at >= posted_at && d.digest == digest);
            if let Some(result) =
                snapshot.tree.repeated(&id, &digest).or(fresh.map(|d| d.result.clone()))
            {
                return Ok(result?);
            }
        }
        let message = format!(
            "the command is stored, but the process that owns `{tree}` has not answered; it takes effect when that process, or the next, reads it"
        );
        Err(Error::new(ErrorKind::Unavailable, message))
    }
}
