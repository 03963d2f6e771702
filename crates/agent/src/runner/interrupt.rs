//! Cutting short a model call or a tool call that runs in this process.
//!
//! Nothing of it is stored. A message that goes with an interruption is delivered first, as any is.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use homing_runtime::SessionId;
use tokio::sync::watch;

use crate::tool::{Caller, ToolError};

/// What a model is told after [`Interruption::Stop`].
pub const STOPPED: &str = "The user stopped you. Do not go on with that unasked.";

/// What a session does once its call has been cut short.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interruption {
    /// It reads its mail, and goes on.
    ForMail,
    /// It ends its turn. Its children go on.
    Stop,
}

type Signal = watch::Sender<Option<Interruption>>;

/// The runs that can be interrupted, by their tree's incarnation and their session.
#[derive(Clone, Default)]
pub(super) struct Interrupts(Arc<Mutex<HashMap<(String, SessionId), Signal>>>);

impl Interrupts {
    pub(super) fn listen(&self, caller: &Caller) -> Listener {
        let key = (caller.incarnation.clone(), caller.session.clone());
        let signal = Signal::new(None);
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.insert(key.clone(), signal.clone());
        Listener { signal, entry: Some((self.clone(), key)) }
    }

    /// Says whether the session has a run that listens.
    pub(super) fn send(&self, incarnation: &str, session: &SessionId, how: Interruption) -> bool {
        let all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let signal = all.get(&(incarnation.to_owned(), session.clone()));
        signal.map(|signal| signal.send_replace(Some(how))).is_some()
    }
}

/// One run's end of it. The default is never interrupted.
#[derive(Default)]
pub(super) struct Listener {
    pub(super) signal: Signal,
    entry: Option<(Interrupts, (String, SessionId))>,
}

impl Listener {
    /// The work's result, unless it is interrupted. Work that has not begun by then never does.
    pub(super) async fn unless_interrupted<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut signal = self.signal.subscribe();
        tokio::select! {
            biased;
            _ = signal.wait_for(Option::is_some) => None,
            result = work => Some(result),
        }
    }

    pub(super) fn is_interrupted(&self) -> bool {
        self.signal.borrow().is_some()
    }
}

impl Drop for Listener {
    /// A session's next run starts only after this one has ended, so the entry is still its own.
    fn drop(&mut self) {
        if let Some((interrupts, key)) = &self.entry {
            interrupts.0.lock().unwrap_or_else(PoisonError::into_inner).remove(key);
        }
    }
}

/// The result of a call that was cut short.
pub(super) fn cut_short() -> ToolError {
    ToolError::Model("The user interrupted this call. It may have done part of its work.".into())
}

/// The result of a call that came after one.
pub(super) fn not_made() -> ToolError {
    ToolError::Model("The user interrupted you, so this call was not made.".into())
}
