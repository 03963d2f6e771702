//! Homing's session stores.
//!
//! A store keeps one journal per tree and the mail posted to it. It knows commits and locks, and
//! nothing of what the events mean.

mod bookmark;
mod disk;
mod error;
pub mod feed;
mod file;
mod format;
mod hints;
mod memory;
mod os;
#[cfg(feature = "postgres")]
mod postgres;
mod shared_list;
#[cfg(feature = "sim")]
pub mod sim;
mod store;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use bookmark::Bookmark;
pub use error::{StoreError, io_error, newer_error};
pub use file::{FileStore, upkeep};
pub use homing_domain::Position;
pub use memory::MemoryStore;
#[cfg(feature = "postgres")]
pub use postgres::{PostgresOptions, PostgresStore, postgres_identity};
pub use shared_list::SharedList;
pub use store::{
    Backend, Commit, Hint, Journal, Listed, Lost, Mail, Reader, Rest, SessionStore, Standing, Take,
    Watch,
};

type Result<T, E = StoreError> = std::result::Result<T, E>;

/// Locks despite poison: locks are also taken while unwinding, to give trees up.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
