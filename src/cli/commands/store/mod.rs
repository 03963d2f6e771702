//! `homing store`

mod gc;
mod repair;
mod summary;
mod trees;
mod verify;

use clap::Subcommand;

use self::gc::Gc;
use self::repair::repair;
use self::summary::Summary;
use self::trees::Trees;
use self::verify::verify;
use crate::cli::terminal::print;
use crate::cli::{Exit, Explain, Failure, Global};

#[derive(Subcommand)]
pub(super) enum Store {
    /// Check every checksum, event and promise, changing nothing
    Verify(Trees),
    /// Cut damaged journals back to their last good commit, keeping the originals
    Repair(Trees),
    /// Delete finished trees and set-aside files. Unfinished work is never touched
    Gc(Gc),
}

impl Store {
    pub(super) async fn run(self, global: &Global) -> Result<(), Failure> {
        let address = global.location().store_address().explain(global)?;
        let store = address.open_existing().await.explain(global)?;
        let mut summary = Summary { json: global.json, failures: 0 };
        let result = match self {
            Self::Verify(named) => verify(global, &store, named, &mut summary).await?,
            Self::Repair(named) => repair(global, &store, named, &mut summary).await?,
            Self::Gc(gc) => gc.run(global, &store, &mut summary).await?,
        };
        if global.json {
            print(result)?;
        }
        if summary.failures == 0 { Ok(()) } else { Err(Failure::silent(Exit::Failed)) }
    }
}
