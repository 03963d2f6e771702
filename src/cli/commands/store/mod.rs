//! `homing store`

mod gc;
mod repair;
mod verify;

use clap::{Args, Subcommand};
use homing::{FileStore, Observer, SessionStore};
use homing_domain::TreeId;
use homing_runtime::upkeep::{self, Report};

use self::gc::Gc;
use self::repair::repair;
use self::verify::verify;
use crate::cli::place::Place;
use crate::cli::{Exit, Failure, Global, print};
use homing_workspace::printable;

#[derive(Subcommand)]
pub(crate) enum Store {
    /// Check every checksum, event and promise, changing nothing
    Verify(Trees),
    /// Cut damaged journals back to their last good commit, keeping the originals
    Repair(Trees),
    /// Delete finished trees and set-aside files. Unfinished work is never touched
    Gc(Gc),
}

#[derive(Args)]
pub(crate) struct Trees {
    /// The trees [default: all]
    #[arg(value_name = "TREE")]
    trees: Vec<TreeId>,
}

/// A store, and its files if it has any.
struct Opened {
    store: std::sync::Arc<dyn SessionStore>,
    files: Option<FileStore>,
    place: Place,
}

/// What a command has to say: lines for people, or else one JSON object at the end.
struct Account {
    json: bool,
    failures: usize,
}

fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

impl Store {
    pub(crate) async fn run(self, global: &Global) -> Result<(), Failure> {
        let opened = Opened::at(global.place()?).await?;
        let mut account = Account { json: global.json, failures: 0 };
        let result = match self {
            Self::Verify(named) => verify(&opened, named, &mut account).await?,
            Self::Repair(named) => repair(&opened, named, &mut account).await?,
            Self::Gc(gc) => gc.run(&opened, global, &mut account).await?,
        };
        if global.json {
            print(result)?;
        }
        if account.failures == 0 { Ok(()) } else { Err(Failure::silent(Exit::Failed)) }
    }
}

impl Account {
    fn say(&self, line: impl std::fmt::Display) -> Result<(), Failure> {
        if self.json { Ok(()) } else { print(printable(&line.to_string())) }
    }

    fn fail(&mut self, tree: &TreeId, why: &str) -> Result<(), Failure> {
        self.failures += 1;
        self.say(format_args!("{tree}: {why}"))
    }
}

impl Opened {
    async fn at(place: Place) -> Result<Self, Failure> {
        let store = place.open_to_read().await?;
        let files = match place.folder() {
            Some(folder) => Some(FileStore::open_existing(folder).await.map_err(Failure::failed)?),
            None => None,
        };
        Ok(Self { store, files, place })
    }

    async fn all(&self) -> Result<Vec<TreeId>, Failure> {
        if let Some(files) = &self.files {
            return upkeep::trees(files).await.map_err(Failure::failed);
        }
        let (observer, mut trees, mut cursor) = (Observer::new(&self.store), Vec::new(), None);
        loop {
            let page = observer.list(cursor.as_deref(), 1000).await?;
            trees.extend(page.trees.iter().map(|tree| TreeId::of(&tree.root)));
            let Some(next) = page.next else { return Ok(trees) };
            cursor = Some(next);
        }
    }

    async fn select(&self, Trees { trees }: Trees) -> Result<Vec<TreeId>, Failure> {
        let all = self.all().await?;
        match trees.iter().find(|tree| !all.contains(tree)) {
            Some(tree) => Err(Failure::usage(format_args!(
                "there is no tree `{tree}`; `homing ls` lists them"
            ))),
            None => Ok(if trees.is_empty() { all } else { trees }),
        }
    }

    async fn verify(&self, tree: &TreeId) -> homing::Result<Option<Report>> {
        match &self.files {
            Some(files) => upkeep::verify(files, tree).await,
            None => upkeep::verify_events(&self.store, tree).await,
        }
    }
}
