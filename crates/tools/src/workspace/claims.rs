//! A file that a live run has edited is that run's alone.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use homing_agent::tool::Caller;
use homing_domain::SessionId;

use crate::error::lock;

/// Its claims end when it is dropped.
pub(crate) struct Claimant {
    session: SessionId,
    incarnation: String,
    claims: Arc<Claims>,
}

#[derive(Default)]
pub(crate) struct Claims(Mutex<HashMap<PathBuf, Claim>>);

struct Claim {
    session: SessionId,
    incarnation: String,
    by: Weak<Claimant>,
}

impl Claimant {
    pub(crate) fn new(claims: Arc<Claims>, caller: &Caller) -> Arc<Self> {
        let session = caller.session.clone();
        let incarnation = caller.incarnation.clone();
        Arc::new(Self { session, incarnation, claims })
    }

    /// Claims a file, and says whether the claim is new; or names the session that holds it.
    pub(crate) fn claim(self: &Arc<Self>, file: &Path) -> Result<bool, SessionId> {
        let mut claims = lock(&self.claims.0);
        // A session's last run may still be on its way out.
        if let Some(held) = claims.get(file)
            && (&held.session, &held.incarnation) != (&self.session, &self.incarnation)
        {
            return Err(held.session.clone());
        }
        let session = self.session.clone();
        let incarnation = self.incarnation.clone();
        let claim = Claim { session, incarnation, by: Arc::downgrade(self) };
        Ok(claims.insert(file.to_owned(), claim).is_none())
    }

    pub(crate) fn release(&self, file: &Path) {
        lock(&self.claims.0).remove(file);
    }
}

impl Drop for Claimant {
    fn drop(&mut self) {
        lock(&self.claims.0).retain(|_, claim| claim.by.strong_count() > 0);
    }
}
