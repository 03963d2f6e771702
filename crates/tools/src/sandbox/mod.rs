//! Decides what a sandboxed program may read and write.

#[cfg_attr(target_os = "linux", path = "landlock.rs")]
#[cfg_attr(not(target_os = "linux"), path = "none.rs")]
pub(crate) mod os;

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use crate::SandboxConfig;
use crate::files::resolve;

const DEVICES: [&str; 7] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts", "/dev/shm"];
/// Not all of cargo's home: its `bin` and `config.toml` run outside the sandbox.
const CARGO_FOLDERS: [&str; 2] = ["registry", "git"];
const CARGO_FILES: [&str; 3] = [".package-cache", ".package-cache-mutate", ".global-cache"];

/// The first version of Landlock is no use: it forbids every rename between folders.
const FIRST_USABLE_VERSION: u32 = 2;
const FIRST_VERSION_TO_STOP_TRUNCATION: u32 = 3;
const UNCONFINED: &str = "shell commands can read and write whatever you can, the store included";

/// What the sandbox cannot do on a kernel with this version of Landlock, where 0 is none.
pub fn landlock_warning(version: u32) -> Option<String> {
    match version {
        ..FIRST_USABLE_VERSION => Some(format!(
            "there is no sandbox here (it needs Linux 5.19 or later with Landlock): {UNCONFINED}"
        )),
        FIRST_USABLE_VERSION..FIRST_VERSION_TO_STOP_TRUNCATION => Some(
            "this kernel's sandbox does not stop truncation (that needs Linux 6.2 or later): shell commands can empty any file that you can write, the store included"
                .to_owned(),
        ),
        _ => None,
    }
}

/// Everything is readable but `private`, and nothing is writable but `writable`.
#[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only Linux has a sandbox"))]
pub(crate) struct Policy {
    writable: Vec<PathBuf>,
    /// Exceptions from `private`.
    readable: Vec<PathBuf>,
    private: Vec<PathBuf>,
}

pub(crate) struct Sandbox {
    enabled: bool,
    landlock_version: u32,
    private: Vec<PathBuf>,
    /// Writable for every agent.
    shared: Vec<PathBuf>,
    /// Caches that cannot be made from inside the sandbox, so they are made before it.
    cargo_home: Option<PathBuf>,
    caches: Vec<PathBuf>,
}

fn from_env(name: &str) -> Option<PathBuf> {
    env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute())
}

impl Sandbox {
    pub(crate) fn new(config: &SandboxConfig, workspace: &Path, private: Vec<PathBuf>) -> Self {
        let home = |path: &Path| env::home_dir().map(|home| home.join(path));
        let cache = |name, usual| from_env(name).or_else(|| home(Path::new(usual)));
        let mut shared = DEVICES.map(PathBuf::from).to_vec();
        shared.extend(config.writable.iter().filter_map(|path| match path.strip_prefix("~") {
            Ok(rest) => home(rest),
            Err(_) => Some(workspace.join(path)),
        }));
        let mut cargo_home = None;
        let mut caches = Vec::new();
        if config.caches {
            cargo_home = cache("CARGO_HOME", ".cargo");
            caches.extend(cache("npm_config_cache", ".npm"));
            caches.extend(cache("XDG_CACHE_HOME", ".cache"));
            caches.extend(from_env("CARGO_TARGET_DIR"));
            shared.extend(caches.iter().cloned());
            if let Some(cargo) = &cargo_home {
                shared.extend(CARGO_FOLDERS.iter().chain(&CARGO_FILES).map(|it| cargo.join(it)));
            }
        }
        // Links are followed once, now, and never inside the workspace, where agents make them.
        let real = |path: PathBuf| match path.strip_prefix(workspace) {
            Ok(rest) if !rest.starts_with("..") => Some(path),
            _ => resolve(workspace, &path).ok(),
        };
        let shared = shared.into_iter().filter_map(real).collect();
        Self {
            enabled: config.enabled,
            landlock_version: os::version(),
            private,
            shared,
            cargo_home,
            caches,
        }
    }

    pub(crate) fn is_on(&self) -> bool {
        self.enabled && self.landlock_version >= FIRST_USABLE_VERSION
    }

    /// The policy for a program that works in `folder`, if there is a sandbox.
    pub(crate) fn policy(&self, folder: &Path, mut writable: Vec<PathBuf>) -> Option<Policy> {
        if !self.is_on() {
            return None;
        }
        writable.extend(self.shared.iter().cloned());
        let hidden = self.private.iter().any(|private| folder.starts_with(private));
        let readable = if hidden { vec![folder.to_owned()] } else { Vec::new() };
        Some(Policy { writable, readable, private: self.private.clone() })
    }

    /// A failure only leaves that cache unwritable, which the program that wants it will say.
    pub(crate) fn make_caches(&self) {
        let cargo = self.cargo_home.iter().filter(|home| home.is_dir());
        let folders = cargo.clone().flat_map(|home| CARGO_FOLDERS.map(|name| home.join(name)));
        for folder in folders.chain(self.caches.iter().cloned()) {
            let _ = fs::create_dir(folder);
        }
        for file in cargo.flat_map(|home| CARGO_FILES[..2].iter().map(|name| home.join(name))) {
            let _ = File::create_new(file);
        }
    }

    pub(crate) fn warnings(&self, workspace: &Path) -> Vec<String> {
        if !self.enabled {
            return vec![format!("the sandbox is turned off: {UNCONFINED}")];
        }
        let of_kernel = landlock_warning(self.landlock_version);
        if !self.is_on() {
            return Vec::from_iter(of_kernel);
        }
        let exposed = |private: &PathBuf| {
            let mut writable = self.shared.iter().map(PathBuf::as_path).chain([workspace]);
            let folder = writable.find(|folder| private.starts_with(folder))?;
            Some(format!(
                "{} lies inside {}, where shell commands may write, so an agent could approve its own calls: keep Homing's store and state elsewhere",
                private.display(),
                folder.display(),
            ))
        };
        self.private.iter().filter_map(exposed).chain(of_kernel).collect()
    }
}
