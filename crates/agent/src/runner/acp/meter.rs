//! What a turn has used, and how much of that the tree has counted.

use homing_acp::{Habits, Tokens};
use homing_runtime::Usage;

use super::note;
use crate::runner::item::Item;

/// An agent gives its tokens only when a turn ends, and never for one that is killed. Until then,
/// each new size of its context is counted as the prompt of one model call.
#[derive(Default)]
pub(super) struct Meter {
    context: u64,
    counted_context: u64,
    counted_tokens: u64,
    /// The session's running total, if it has been given since the last count.
    cost_usd: Option<f64>,
    has_given_cost: bool,
    at_end: Tokens,
}

impl Meter {
    pub(super) fn observe(&mut self, context: u64, cost_usd: Option<f64>) {
        self.context = context;
        self.cost_usd = cost_usd.or(self.cost_usd);
        self.has_given_cost |= cost_usd.is_some();
    }

    pub(super) fn finish(&mut self, tokens: Tokens) {
        self.at_end = tokens;
    }

    /// What is not counted yet, and the running total to store with it.
    pub(super) fn take(
        &mut self,
        habits: &Habits,
        history: &[Item],
    ) -> (Option<Usage>, Option<f64>) {
        let Tokens { total, cached, output } = std::mem::take(&mut self.at_end);
        let input = match total {
            0 if self.context == self.counted_context => 0,
            0 => self.context,
            _ => total.saturating_sub(output).saturating_sub(self.counted_tokens),
        };
        self.counted_context = self.context;
        self.counted_tokens = self.counted_tokens.saturating_add(input);
        let running_total = self.cost_usd.take();
        let cost = running_total.map_or(0.0, |total| total - note::counted_cost(history, total));
        let mut usage = Usage::new(input, output).with_cached(cached.min(input));
        if self.has_given_cost || habits.reports_cost == Some(true) {
            usage = usage.with_cost_usd(cost);
        }
        ((usage.total_tokens() > 0 || cost > 0.0).then_some(usage), running_total)
    }
}
