//! What the background commands have printed so far.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use homing_agent::tool::Caller;
use homing_domain::SessionId;

use crate::error::lock;
use crate::process::Capture;
use crate::text::MAX_RESULT;

type LiveOutput = Weak<Mutex<Capture>>;

/// What each background command has printed, by its tree's incarnation and its session.
#[derive(Default)]
pub(crate) struct LiveOutputs(Mutex<HashMap<(String, SessionId), LiveOutput>>);

impl LiveOutputs {
    /// It can be read for as long as the result is kept.
    pub(crate) fn add(&self, caller: &Caller) -> Arc<Mutex<Capture>> {
        let output = Arc::new(Mutex::new(Capture::new(MAX_RESULT)));
        let mut all = lock(&self.0);
        all.retain(|_, output| output.strong_count() > 0);
        all.insert((caller.incarnation.clone(), caller.session.clone()), Arc::downgrade(&output));
        output
    }

    pub(crate) fn read(&self, incarnation: &str, session: &SessionId) -> Option<String> {
        let output = lock(&self.0).get(&(incarnation.to_owned(), session.clone()))?.upgrade()?;
        Some(lock(&output).text())
    }
}
