//! The counters and log lines for what this process commits.

use std::sync::atomic::AtomicU64;

use homing_domain::{Decision, Event, Key, Session, Tree, Usage};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;
use serde::Deserialize;

pub(crate) type Labels = Vec<(&'static str, String)>;

#[derive(Clone, Default)]
pub(crate) struct Activity {
    tokens: Family<Labels, Counter>,
    cost: Family<Labels, Counter<f64, AtomicU64>>,
    outcomes: Family<Labels, Counter>,
}

/// The part of an agent's definition that names its model, where it has one.
#[derive(Deserialize)]
struct Named {
    model: String,
}

impl Activity {
    pub(crate) fn register(registry: &mut Registry) -> Self {
        let activity = Self::default();
        registry.register("tokens", "Tokens spent", activity.tokens.clone());
        registry.register("cost_usd", "Dollars spent, at known prices", activity.cost.clone());
        registry.register("outcomes", "Outcomes of roots and children", activity.outcomes.clone());
        activity
    }

    /// `tree` is the state after these events.
    pub(crate) fn note(&self, tree: &Tree, events: &[Event]) {
        for event in events {
            match event {
                Event::Spent { session, usage } => self.count_usage(&tree[*session], *usage),
                Event::Published { session, status, .. } => {
                    let kind = if *session == Key::ROOT { "root" } else { "child" };
                    let labels = vec![label("session", kind), label("status", status)];
                    self.outcomes.get_or_create(&labels).inc();
                }
                _ => {}
            }
            log(tree, event);
        }
    }

    fn count_usage(&self, session: &Session, usage: Usage) {
        let named = session.agent.definition.parse::<Named>();
        let model = label("model", named.map_or_else(|_| "unknown".to_owned(), |it| it.model));
        let counts = [
            ("input", usage.input_tokens),
            ("cached", usage.cached_tokens),
            ("output", usage.output_tokens),
        ];
        for (kind, count) in counts {
            self.tokens.get_or_create(&vec![model.clone(), label("type", kind)]).inc_by(count);
        }
        if let Some(usd) = usage.cost_usd() {
            self.cost.get_or_create(&vec![model]).inc_by(usd);
        }
    }
}

/// A caller can name a model, and the encoder escapes nothing.
pub(crate) fn label(name: &'static str, value: impl ToString) -> (&'static str, String) {
    let plain = |c: char| if c.is_control() || c == '"' || c == '\\' { '_' } else { c };
    (name, value.to_string().chars().take(200).map(plain).collect())
}

/// No line holds a task, an output or a call's arguments.
fn log(tree: &Tree, event: &Event) {
    let job = tree.id.as_str();
    match event {
        Event::Spawned { session: Key::ROOT, .. } | Event::Assigned { session: Key::ROOT } => {
            let root = &tree[Key::ROOT];
            tracing::info!(
                job,
                agent = root.agent.name,
                assignment = root.assignment,
                "job started"
            );
        }
        Event::Published { session: Key::ROOT, assignment, status, .. } => {
            let tokens = tree.usage.total_tokens();
            let cost_usd = tree.usage.cost_usd();
            tracing::info!(job, assignment, %status, tokens, cost_usd, "job ended");
        }
        Event::Resolved { session, call, decision, by } => {
            let decision = match decision {
                Decision::Approve => "approve",
                Decision::Result(_) => "result",
                _ => "deny",
            };
            tracing::info!(session = %tree[*session].id, call, decision, by, "decided");
        }
        Event::Stopping { session, by: Some(by), .. } => {
            tracing::info!(session = %tree[*session].id, by, "cancelled");
        }
        _ => {}
    }
}
