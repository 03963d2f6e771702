//! Warnings that every run would repeat.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

/// Logs a warning, unless this process already has.
pub fn warn_once(warning: &str) {
    static LOGGED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if LOGGED.lock().unwrap_or_else(PoisonError::into_inner).insert(warning.to_owned()) {
        tracing::warn!("{warning}");
    }
}
