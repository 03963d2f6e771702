//! Where things are kept. Finding that out reads no config.

use std::env;
use std::path::{Path, PathBuf};

use homing_domain::sha256;

use super::ConfigError;

/// The folders of one workspace. The XDG ones are used on macOS too.
#[derive(Clone, Debug)]
pub struct Paths {
    /// Absolute, with links resolved.
    pub workspace: PathBuf,
    /// Homing's folder in the XDG state folder, shared by all workspaces. It may not exist yet.
    pub state: PathBuf,
    pub(super) home: Option<PathBuf>,
    pub(super) config_home: Option<PathBuf>,
}

impl Paths {
    /// Fails if the workspace is no folder that can be read.
    pub fn find(workspace: &Path) -> Result<Self, ConfigError> {
        let workspace = (workspace.read_dir().and_then(|_| workspace.canonicalize()))
            .map_err(ConfigError::io("open the workspace", workspace))?;
        let home = env::home_dir().filter(|home| home.is_absolute());
        // A relative path would lie in the workspace, and the XDG rules say to ignore it.
        let xdg = |variable, default| {
            let set = env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
            set.or_else(|| Some(home.as_ref()?.join(default)))
        };
        let state = xdg("XDG_STATE_HOME", ".local/state").ok_or_else(|| {
            ConfigError::Other("there is no home folder; set HOME or XDG_STATE_HOME".to_owned())
        })?;
        let config_home = xdg("XDG_CONFIG_HOME", ".config");
        Ok(Self { workspace, state: state.join("homing"), home, config_home })
    }

    /// Each workspace has its own, so that an id or a `resume` never reaches another's trees.
    pub fn default_store(&self) -> PathBuf {
        self.state.join("stores").join(self.workspace_key())
    }

    /// Holds the server's token, if that is generated.
    pub fn token_file(&self) -> PathBuf {
        self.state.join("tokens").join(self.workspace_key())
    }

    pub(crate) fn home(&self) -> Option<&Path> {
        self.home.as_deref()
    }

    pub(super) fn user_config(&self) -> Option<PathBuf> {
        Some(self.config_home.as_ref()?.join("homing/config.toml"))
    }

    pub(super) fn trust_record(&self) -> PathBuf {
        self.state.join("trust").join(self.workspace_key())
    }

    /// Stored data is found by this name, so it must never change.
    fn workspace_key(&self) -> String {
        let folder = self.workspace.file_name().unwrap_or_default().to_string_lossy();
        let name: String = folder.chars().filter(char::is_ascii_alphanumeric).take(32).collect();
        let hash = sha256(self.workspace.as_os_str().as_encoded_bytes());
        format!("{name}-{}", &hash[..24])
    }
}
