//! What one run of a framework's agent holds. Its methods are in the files beside this one.

use homing_runtime::Step;

use super::waiters::Calls;
use super::wire;
use crate::model::Message;
use crate::runner::hosted::Link;
use crate::runner::item::Item;
use crate::runner::loop_state::Loop;

/// One run, as it answers its host.
pub(super) struct Driver<'a> {
    pub(super) turns: Loop<'a>,
    pub(super) link: Link,
    pub(super) calls: Calls,
}

/// Results and spending that the host has told of, and that are not stored yet.
#[derive(Default)]
pub(super) struct Unstored {
    pub(super) results: Vec<(String, Item)>,
    pub(super) usage: Vec<wire::Usage>,
}

impl Unstored {
    pub(super) fn is_empty(&self) -> bool {
        self.results.is_empty() && self.usage.is_empty()
    }

    pub(super) fn record(self, step: &mut Step<'_, Item>) {
        for usage in self.usage {
            step.spend(usage.counted());
        }
        for (call, item) in self.results {
            step.result(call, item);
        }
    }
}

pub(super) fn is_result(item: &Item) -> bool {
    matches!(item.message, Message::Result(_))
}
