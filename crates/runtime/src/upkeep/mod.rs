//! What `homing store` does. All of it is safe while other processes use the store.
//!
//! This is for Homing's own crates, and may change in any release.

mod expire;
mod verify;

pub use expire::{Expired, expire};
pub use homing_storage::upkeep::{Dropped, Leftover, LeftoverKind, Loss, leftovers, sweep, trees};
pub use verify::{Problem, Repair, Report, repair, verify, verify_events};
