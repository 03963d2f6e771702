//! Jobs that another process runs, so that they outlive this one.

use std::collections::HashMap;
use std::io;
use std::sync::Mutex;
use std::time::Duration;

use homing_domain::{Position, SessionId};
use tokio::time::Instant;

use crate::{Error, ErrorKind, Result, Snapshot};

/// How long a new process is given to take a tree, before another is started for it.
pub(super) const STARTUP: Duration = Duration::from_secs(10);

type Start = dyn Fn(&Snapshot) -> io::Result<()> + Send + Sync;

pub(super) struct Elsewhere {
    start: Box<Start>,
    /// The trees that a process was just started for, with how far each had got.
    starting: Mutex<HashMap<SessionId, (Position, Instant)>>,
}

impl Elsewhere {
    pub(super) fn new(start: Box<Start>) -> Self {
        Self { start, starting: Mutex::default() }
    }

    /// Starts a process for the tree, unless one is on its way.
    pub(super) fn start(&self, snapshot: &Snapshot) -> Result<()> {
        let root = snapshot.tree.id.root();
        let position = snapshot.tree.position;
        let mut starting = crate::lock(&self.starting);
        starting.retain(|_, (_, at)| at.elapsed() < STARTUP);
        if starting.get(&root).is_none_or(|(known, _)| *known != position) {
            (self.start)(snapshot)
                .map_err(|error| Error::new(ErrorKind::Unavailable, error.to_string()))?;
            starting.insert(root, (position, Instant::now()));
        }
        Ok(())
    }
}
