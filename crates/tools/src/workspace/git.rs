//! Homing's own use of git.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use homing_agent::tool::Caller;
use tokio::sync::{Mutex, MutexGuard, OnceCell};

use super::lock::FileLock;
use crate::error::{Context, blocking};
use crate::process::{Exit, Holder, Launch, Output};
use crate::{Error, Tools, state};

const TIMEOUT: Duration = Duration::from_secs(30 * 60);
const MAX_OUTPUT: usize = 64 << 20;
/// Nothing may prompt, veto a commit or stay running.
const SETTINGS: [&str; 7] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "commit.gpgSign=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "user.name=Homing",
    "user.email=homing@localhost",
];

/// The repository that holds the workspace.
pub(super) struct Repository {
    /// The `.git` folder that all its worktrees share.
    pub(super) common: PathBuf,
    /// Where in a worktree the workspace is.
    pub(super) prefix: PathBuf,
}

#[derive(Default)]
pub(crate) struct GitState {
    repository: OnceCell<Repository>,
    registry: Mutex<()>,
    recording: Mutex<()>,
}

pub(super) struct Git<'a> {
    pub(super) tools: &'a Tools,
    pub(super) incarnation: &'a str,
    holder: Holder,
}

pub(super) fn text(path: &Path) -> Result<&str, String> {
    path.to_str().ok_or_else(|| format!("{} is not valid UTF-8: rename it", path.display()))
}

impl<'a> Git<'a> {
    pub(super) fn of(tools: &'a Tools, caller: &'a Caller) -> Self {
        Self { tools, incarnation: &caller.incarnation, holder: Holder::of(caller) }
    }

    /// For a caller that need not own the tree, and so must not be swept with it.
    pub(super) fn outside(tools: &'a Tools, incarnation: &'a str) -> Self {
        Self { tools, incarnation, holder: Holder::unattached() }
    }

    /// Runs git in the workspace. An agent may have edited the repository's config, which can name
    /// programs, so it is sandboxed too.
    pub(super) async fn output(&self, arguments: &[&str]) -> Result<Output, String> {
        let shared = &self.tools.0;
        let settings = SETTINGS.iter().flat_map(|setting| ["-c", setting]);
        let argv = ["git"].into_iter().chain(settings).chain(arguments.iter().copied());
        let argv = argv.map(str::to_owned).collect();
        let mut launch = Launch::new(self.holder.clone(), argv, shared.root.path());
        launch.env.push(("LC_ALL".to_owned(), "C".to_owned()));
        let mut writable = vec![shared.state.worktrees(self.incarnation)];
        if let Some(Repository { common, .. }) = shared.git.repository.get() {
            writable.push(common.clone());
        }
        launch.sandbox = shared.sandbox.policy(shared.root.path(), writable);
        Ok(shared.processes.spawn(&launch)?.finish(&[], TIMEOUT, MAX_OUTPUT).await)
    }

    pub(super) async fn run(&self, arguments: &[&str]) -> Result<String, String> {
        match self.output(arguments).await? {
            output if output.success() => Ok(output.stdout),
            output => Err(crate::text::clip(&output.describe("git"), 4096)),
        }
    }

    /// The commit that a name stands for, if any.
    pub(super) async fn commit(&self, name: &str) -> Result<Option<String>, String> {
        let name = format!("{name}^{{commit}}");
        let output = self.output(&["rev-parse", "--quiet", "--verify", &name]).await?;
        match output.exit {
            Exit::Code(0) => Ok(Some(output.stdout.trim().to_owned())),
            Exit::Code(1) => Ok(None),
            _ => Err(output.describe("git")),
        }
    }

    pub(super) async fn repository(&self) -> Result<&'a Repository, String> {
        let find = async || {
            let found = self.run(&["rev-parse", "--git-common-dir", "--show-prefix"]).await?;
            let mut lines = found.lines();
            let common = self.tools.0.root.path().join(lines.next().unwrap_or_default());
            let common = common.canonicalize().cannot("open", &common)?;
            Ok(Repository { common, prefix: lines.next().unwrap_or_default().into() })
        };
        self.tools.0.git.repository.get_or_try_init(find).await
    }

    /// Guards the repository's list of worktrees, since git trips over an entry that is half written.
    pub(super) async fn lock_registry(&self) -> Result<(MutexGuard<'a, ()>, FileLock), String> {
        let common = self.repository().await?.common.clone();
        let turn = self.tools.0.git.registry.lock().await;
        let lock =
            move || File::open(&common).and_then(FileLock::exclusive).cannot("lock", &common);
        Ok((turn, blocking(lock).await?))
    }

    pub(super) fn recorded_base(&self) -> Result<Option<String>, String> {
        let path = self.base_path();
        state::optional(fs::read_to_string(&path)).cannot("read", &path)
    }

    fn base_path(&self) -> PathBuf {
        self.tools.0.state.tree(self.incarnation).join("base")
    }

    pub(super) async fn head(&self) -> Result<Option<String>, String> {
        match self.tools.0.root.path().ancestors().any(|folder| folder.join(".git").exists()) {
            true => self.commit("HEAD").await,
            false => Ok(None),
        }
    }

    /// The tree's base commit, which is `HEAD` when first asked for.
    pub(super) async fn base(&self) -> Result<Option<String>, String> {
        let _alone = self.tools.0.git.recording.lock().await;
        if let Some(base) = self.recorded_base()? {
            return Ok(Some(base));
        }
        let Some(base) = self.head().await? else { return Ok(None) };
        let path = self.base_path();
        blocking(move || {
            state::write(&path, base.as_bytes()).cannot("write", &path).map(|()| Some(base))
        })
        .await
    }
}

impl Tools {
    /// The workspace's latest commit, for a caller that cannot await.
    pub(crate) fn head_blocking(&self) -> Result<Option<String>, String> {
        let mut git = std::process::Command::new("git");
        git.args(["rev-parse", "--quiet", "--verify", "HEAD^{commit}"]);
        let output = git.current_dir(self.0.root.path()).output().cannot("start", "git")?;
        Ok(output.status.success().then(|| crate::text::lossy(&output.stdout).trim().to_owned()))
    }

    /// The commit that a tree started now would branch from, as [`Tools::record_base`] gives it.
    pub async fn head(&self) -> Result<Option<String>, Error> {
        Ok(Git::outside(self, "none").head().await?)
    }

    /// Fixes the commit that the tree's worktrees branch from, unless that is done, and gives it.
    /// `None` means that the workspace is in no repository, or in one without commits. If this is
    /// never called, the first worktree does it.
    pub async fn record_base(&self, incarnation: &str) -> Result<Option<String>, Error> {
        Ok(Git::outside(self, incarnation).base().await?)
    }
}
