//! What a pass knows of its script's children.

use std::collections::{BTreeMap, HashMap, HashSet};

use homing_domain::slug;

use super::ledger::{Ending, Ledger, note_at};
use super::note::{Key, Kind, Note};
use crate::runner::Item;
use crate::runner::hosted::Fault;

/// The children that one pass has spawned.
#[derive(Default)]
pub(super) struct Children {
    /// The name of each one's session, by the script's name for it.
    pub(super) sessions: HashMap<String, Result<String, Fault>>,
    /// The sessions that an action of the batch gives work, with the script's names for them.
    pub(super) unsettled: HashMap<String, String>,
    /// A spawn has no reply, so its refusal is told to whatever uses the child.
    unreported: BTreeMap<String, String>,
    /// The names of the sessions that this pass has tried to make.
    tried: HashSet<String>,
}

impl Children {
    /// The name of a child's session.
    pub(super) fn session(&mut self, name: &str) -> Result<String, Fault> {
        self.unreported.remove(name);
        self.sessions.get(name).cloned().unwrap_or_else(|| {
            let message = format!("the script has not spawned `{name}` yet; spawn it first");
            Err(Fault::new("not_found", message))
        })
    }

    /// The outcome of a child's session, unless it is working or is about to be.
    pub(super) fn ending(&self, session: &str, ledger: &Ledger) -> Option<Ending> {
        ledger.children.get(session)?.ending().filter(|_| !self.unsettled.contains_key(session))
    }

    pub(super) fn any_unsettled(&self) -> bool {
        !self.unsettled.is_empty()
    }

    /// Finds out what came of the spawns that were just committed.
    pub(super) fn settle(&mut self, ledger: &Ledger, history: &[Item]) {
        for name in std::mem::take(&mut self.unsettled).into_values() {
            let result = ledger.result(&Key::named(Kind::Spawn, name.clone()));
            if let Some(Note::Refused { kind, message, .. }) =
                result.and_then(|place| note_at(history, place))
            {
                self.refuse(name, Fault::new(kind, message));
            }
        }
    }

    /// Why a child that the script never looked at again was not started.
    pub(super) fn unreported_refusal(&self) -> Option<String> {
        self.unreported.values().next().cloned()
    }

    pub(super) fn refuse(&mut self, name: String, fault: Fault) {
        let message = format!("the child `{name}` was not spawned: {}", fault.message);
        self.unreported.insert(name.clone(), message.clone());
        self.sessions.insert(name, Err(Fault { message, ..fault }));
    }

    /// Different names can have one slug, and a later task may use a name again.
    pub(super) fn free_name(&mut self, name: &str, ledger: &Ledger) -> String {
        let stem = slug(name.trim());
        let mut free = stem.clone();
        let mut number = ledger.children.len() + self.unsettled.len();
        while free == "parent" || ledger.children.contains_key(&free) || self.tried.contains(&free)
        {
            number += 1;
            free = slug(&format!("{stem}-{number}"));
        }
        self.tried.insert(free.clone());
        free
    }
}
