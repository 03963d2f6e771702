//! Config, agents and trust, through the real binary.

mod agents;
mod check;
mod config;
mod layout;
mod trust;

use crate::support::{Machine, USER_CONFIG};
