//! The flags of every command, and what they lead to.

use std::path::{Path, PathBuf};

use clap::Args;
use homing::{Observer, SessionId, Snapshot};
use homing_runtime::hints::shell_word;
use homing_workspace::{Location, Overrides, StoreAddress, Workspace, named_config};

use super::terminal::{logs, note};
use super::{Explain, Failure, os};

/// The flags of every command.
#[derive(Args, Clone)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Global {
    /// The workspace
    #[arg(short = 'C', global = true, value_name = "DIR", default_value = ".")]
    pub(crate) workspace: PathBuf,
    /// Read this file, and trust it, instead of the workspace's homing.toml
    #[arg(long, global = true, value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
    /// Where sessions are kept: a folder or a postgres:// URL [default: this workspace's, under the XDG state folder]
    #[arg(
        long,
        global = true,
        value_name = "PATH|URL",
        env = "HOMING_STORE",
        hide_env_values = true
    )]
    pub(crate) store: Option<String>,
    /// Print JSON
    #[arg(long, global = true)]
    pub(crate) json: bool,
}

impl Global {
    pub(crate) fn location(&self) -> Location {
        Location {
            workspace: self.workspace.clone(),
            config: self.config.clone(),
            store: self.store.clone(),
        }
    }

    /// Reads the config, and readies this process to run trees.
    pub(crate) fn load(&self, overrides: Overrides) -> Result<Workspace, Failure> {
        logs::init("warn", false);
        os::raise_open_file_limit();
        Workspace::load(&self.location(), overrides).explain(self)
    }

    /// Reads the store without the config, so that a broken one hides no session.
    pub(crate) async fn observer(&self) -> Result<Observer, Failure> {
        self.location().observer().await.explain(self)
    }

    /// The session that the user means by an id, an item or a prefix.
    pub(crate) async fn find(&self, name: &str) -> Result<SessionId, Failure> {
        Ok(self.read(name).await?.1)
    }

    /// Reads the tree that holds that session.
    pub(crate) async fn read(&self, name: &str) -> Result<(Snapshot, SessionId), Failure> {
        let (tree, id) = self.location().find(name).await.explain(self)?;
        if id.as_str() != name {
            note(format_args!("That is {id}."));
        }
        Ok((tree, id))
    }

    /// A tree's workspace, for a reader that can do without: it may be gone, or its config broken.
    pub(crate) fn workspace_of(&self, tree: &Snapshot) -> Option<Workspace> {
        let workspace = Some(PathBuf::from(tree.scope())).filter(|path| path.is_absolute())?;
        Global { workspace, ..self.clone() }.load(Overrides::default()).ok()
    }

    /// The flags for acting on a session: in a shared store, its tree may be another workspace's.
    pub(crate) async fn for_session(&self, session: &str) -> Result<Global, Failure> {
        let workspace = self.location().workspace_of(session).await.explain(self)?;
        Ok(Global { workspace, ..self.clone() })
    }

    /// The flags for advice on a tree, which may need the config that it was begun with.
    pub(crate) fn advising_on(&self, tree: &Snapshot) -> Global {
        Global { config: self.config.clone().or_else(|| named_config(tree)), ..self.clone() }
    }

    /// A command for the user to type, with the flags that led to this store.
    pub(crate) fn command_line(&self, command: &str) -> String {
        let mut line = "homing".to_owned();
        if !is_current_folder(&self.workspace) {
            line += &format!(" -C {}", shell_word(&self.workspace.to_string_lossy()));
        }
        if let Some(config) = &self.config {
            line += &format!(" --config {}", shell_word(&config.to_string_lossy()));
        }
        if let Some(store) = &self.store
            && std::env::var("HOMING_STORE").ok().as_ref() != Some(store)
        {
            line += &match StoreAddress::parse(store) {
                Ok(StoreAddress::Folder(_)) => format!(" --store {}", shell_word(store)),
                // A URL may hold a password.
                _ => " --store URL".to_owned(),
            };
        }
        format!("{line} {command}")
    }
}

fn is_current_folder(folder: &Path) -> bool {
    let here = std::env::current_dir().and_then(|here| here.canonicalize());
    folder.canonicalize().ok() == here.ok()
}
