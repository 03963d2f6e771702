//! The checks behind Homing's promises. `docs/internals/reliability.md` says what each shows, and how to run it.

mod failure;
pub mod kills;
pub mod leased;
pub mod model;
pub mod sim;
mod workload;

pub use failure::Failure;
