//! Naming a workspace, its config and its store.

use std::path::{Path, PathBuf};

use homing_domain::SessionId;
use homing_runtime::{Observer, Snapshot};

use crate::{ConfigError, Error, Paths, Result, Setup, StoreAddress};

/// A workspace, its config and its store, as a caller names them. Only [`Location::setup`] and
/// [`Location::inspect`] read the config, so that a broken one hides no session.
///
/// It is not `Debug`, since the store's URL may hold a password.
#[derive(Clone)]
pub struct Location {
    /// The workspace's folder.
    pub workspace: PathBuf,
    /// A file to read, and trust, instead of the workspace's `homing.toml`.
    pub config: Option<PathBuf>,
    /// A folder or a `postgres://` URL. By default each workspace has its own store.
    pub store: Option<String>,
}

impl Location {
    /// The config, if all of it may take effect.
    pub fn setup(&self) -> Result<Setup, ConfigError> {
        Setup::load(&self.workspace, self.config.as_deref())
    }

    /// The config, trusted or not, for a caller that acts on none of it.
    pub fn inspect(&self) -> Result<Setup, ConfigError> {
        Setup::inspect(&self.workspace, self.config.as_deref())
    }

    /// Where the store is.
    pub fn store_address(&self) -> Result<StoreAddress> {
        match self.store.as_deref() {
            None | Some("") => {
                Ok(StoreAddress::Folder(Paths::find(&self.workspace)?.default_store()))
            }
            Some(named) => StoreAddress::parse(named),
        }
    }

    /// A folder above the workspace that has a default store, where this one would have its own.
    pub fn enclosing_workspace(&self) -> Option<PathBuf> {
        let workspace =
            Paths::find(&self.workspace).ok().filter(|_| self.store.is_none())?.workspace;
        let has_store =
            |folder: &&Path| Paths::find(folder).is_ok_and(|it| it.default_store().exists());
        workspace.ancestors().skip(1).find(has_store).map(Path::to_owned)
    }

    /// A way to read the store's trees. It creates no store.
    pub async fn observer(&self) -> Result<Observer> {
        Ok(self.store_address()?.open_existing().await?.observer())
    }

    /// Reads the tree that holds a session which the caller named.
    pub async fn read(&self, session: &str) -> Result<(Snapshot, SessionId)> {
        let tree = self.observer().await?.snapshot(session).await.map_err(Error::of_lookup)?;
        let id = tree.session(session)?.id;
        Ok((tree, id))
    }

    /// The folder in which to act on a session. In a shared store, it may not be this workspace.
    pub async fn workspace_of(&self, session: &str) -> Result<PathBuf> {
        let (tree, session) = self.read(session).await?;
        let workspace = PathBuf::from(tree.scope());
        if !workspace.is_absolute() || !workspace.is_dir() {
            return Err(Error::ForeignSession { session, scope: tree.scope().to_owned() });
        }
        Ok(workspace)
    }
}
