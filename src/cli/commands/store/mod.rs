//! `homing store`

mod gc;
mod repair;
mod verify;

use clap::{Args, Subcommand};
use homing_domain::TreeId;
use homing_workspace::printable;

use self::gc::Gc;
use self::repair::repair;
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

#[derive(Args)]
pub(super) struct Trees {
    /// The trees [default: all]
    #[arg(value_name = "TREE")]
    trees: Vec<TreeId>,
}

/// What a command has to say: lines for people, or else one JSON object at the end.
struct Summary {
    json: bool,
    failures: usize,
}

fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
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

impl Summary {
    fn say(&self, line: impl std::fmt::Display) -> Result<(), Failure> {
        if self.json { Ok(()) } else { print(printable(&line.to_string())) }
    }

    fn fail(&mut self, tree: &TreeId, why: &str) -> Result<(), Failure> {
        self.failures += 1;
        self.say(format_args!("{tree}: {why}"))
    }
}

impl Trees {
    async fn select(
        self,
        global: &Global,
        store: &homing_workspace::Store,
    ) -> Result<Vec<TreeId>, Failure> {
        let all = store.trees().await.explain(global)?;
        if let Some(tree) = self.trees.iter().find(|tree| !all.contains(tree)) {
            let list = global.command_line("ls");
            return Err(Failure::usage(format!("there is no tree `{tree}`; `{list}` lists them")));
        }
        Ok(if self.trees.is_empty() { all } else { self.trees })
    }
}
