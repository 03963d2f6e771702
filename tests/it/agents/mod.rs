//! Agents at work through the real binary: roles, context, providers, budgets and the terminal.

mod arguments;
mod budgets;
mod chat;
mod checks;
mod context;
#[cfg(feature = "server")]
mod external;
mod last_word;
mod missteps;
mod orchestration;
mod providers;
mod rate;
mod real_model;
mod roles;
mod services;
mod terminal;

use homing_testkit::{Reply, json};

/// Starts the child `c` as this agent, with the task `c`, and waits for it.
fn hiring(agent: &str) -> Reply {
    Reply::call("spawn_agent", json!({"task": "c", "name": "c", "agent": agent}))
        .and_call("wait_agents", json!({}))
}

const RUN: &[&str] = &["run", "p", "--id", "p", "--json"];
const RESUME: &[&str] = &["resume", "p", "--json"];
