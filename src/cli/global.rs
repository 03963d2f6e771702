//! The flags of every command, and what they lead to.

use std::path::PathBuf;

use clap::Args;
use homing::{Observer, SessionId, Snapshot};

use super::Failure;
use super::place::Place;
use homing_workspace::{ConfigError, Setup};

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
    /// The config, if all of it may take effect.
    pub(crate) fn setup(&self) -> Result<Setup, ConfigError> {
        Setup::load(&self.workspace, self.config.as_deref())
    }

    /// The config, trusted or not, for a command that acts on none of it.
    pub(crate) fn inspect(&self) -> Result<Setup, ConfigError> {
        Setup::inspect(&self.workspace, self.config.as_deref())
    }

    /// Reads the store without the config, so that a broken one hides no session.
    pub(crate) async fn observer(&self) -> Result<Observer, Failure> {
        Ok(Observer::new(&self.place()?.open_to_read().await?))
    }

    /// Reads the tree that holds a session which the user named.
    pub(crate) async fn read(&self, session: &str) -> Result<(Snapshot, SessionId), Failure> {
        let tree = self.observer().await?.snapshot(session).await.map_err(|e| self.explain(e))?;
        let id = tree.session(session)?.id;
        Ok((tree, id))
    }

    /// The flags for acting on a session: in a shared store, its tree may be another workspace's.
    pub(crate) async fn for_session(&self, session: &str) -> Result<Global, Failure> {
        let workspace = PathBuf::from(self.read(session).await?.0.scope());
        if !workspace.is_absolute() || !workspace.is_dir() {
            let message = format!(
                "`{session}` belongs to {workspace:?}, which is no workspace on this machine"
            );
            return Err(Failure::usage(message));
        }
        Ok(Global { workspace, ..self.clone() })
    }

    /// Adds the next step to an error about a session that is not there.
    pub(crate) fn explain(&self, error: homing::Error) -> Failure {
        match error.kind() {
            homing::ErrorKind::NotFound => {
                Failure::usage(format!("{error}; `{}` lists the sessions", self.command_line("ls")))
            }
            _ => error.into(),
        }
    }

    /// A command for the user to type, with the flags that led to this store.
    pub(crate) fn command_line(&self, command: &str) -> String {
        let mut line = "homing".to_owned();
        let workspace = Some(&self.workspace).filter(|workspace| {
            workspace.canonicalize().ok()
                != std::env::current_dir().and_then(|here| here.canonicalize()).ok()
        });
        let flags = [("-C", workspace), ("--config", self.config.as_ref())];
        for (flag, path) in flags.into_iter().filter_map(|(flag, path)| Some((flag, path?))) {
            line += &format!(" {flag} {}", quote(&path.to_string_lossy()));
        }
        let from_flag =
            |store: &&String| std::env::var("HOMING_STORE").ok().as_ref() != Some(*store);
        if let Some(store) = self.store.as_ref().filter(from_flag) {
            // A URL may hold a password.
            line += &format!(
                " --store {}",
                if Place::is_url(store) { "URL".to_owned() } else { quote(store) }
            );
        }
        format!("{line} {command}")
    }
}

fn quote(word: &str) -> String {
    let is_plain = word.chars().all(|c| c.is_alphanumeric() || "/._-+:,@".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
