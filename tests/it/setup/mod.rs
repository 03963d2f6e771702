//! Config, agents and trust, through the real binary.

mod agents;
mod check;
mod config;
mod instructions;
mod layout;
mod skills;
mod trust;

use crate::support::{Machine, USER_CONFIG};
