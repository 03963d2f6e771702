//! Homing's own use of git.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use homing_agent::tool::Caller;
use tokio::sync::MutexGuard;

use super::file_lock::FileLock;
use super::git_error::GitError;
use super::repository::Repository;
use crate::Tools;
use crate::error::{Context, Result, blocking};
use crate::files::PathError;
use crate::process::{Exit, Holder, Launch, Output};

const TIMEOUT: Duration = Duration::from_secs(30 * 60);
const MAX_OUTPUT: usize = 64 << 20;
/// Nothing may prompt, veto a commit or stay running, and every change must show.
const SETTINGS: [&str; 10] = [
    "core.ignoreStat=false",
    "core.quotePath=true",
    // All the branches of a reftable repository share one lock.
    "reftable.lockTimeout=10000",
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "commit.gpgSign=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "user.name=Homing",
    "user.email=homing@localhost",
];

pub(super) struct Git<'a> {
    pub(super) tools: &'a Tools,
    pub(super) incarnation: &'a str,
    holder: Holder,
    /// A checkout of the user's whose files git may change.
    pub(super) checkout: Option<PathBuf>,
}

pub(super) fn text(path: &Path) -> Result<&str> {
    path.to_str().ok_or_else(|| PathError::NotUtf8(path.to_owned()).into())
}

impl<'a> Git<'a> {
    pub(super) fn of(tools: &'a Tools, caller: &'a Caller) -> Self {
        Self { tools, incarnation: &caller.incarnation, holder: Holder::of(caller), checkout: None }
    }

    /// For a caller that need not own the tree, and so must not be swept with it.
    pub(super) fn outside(tools: &'a Tools, incarnation: &'a str) -> Self {
        Self { tools, incarnation, holder: Holder::unattached(), checkout: None }
    }

    /// Runs git in the workspace. An agent may have edited the repository's config, which can name
    /// programs, so it is sandboxed too.
    pub(super) async fn output(&self, arguments: &[&str]) -> Result<Output> {
        self.tools.check_workspace()?;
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
        writable.extend(self.checkout.clone());
        launch.sandbox = shared.sandbox.policy(shared.root.path(), writable);
        Ok(shared.processes.spawn(&launch)?.finish(&[], TIMEOUT, MAX_OUTPUT).await)
    }

    pub(super) async fn run(&self, arguments: &[&str]) -> Result<String> {
        match self.output(arguments).await? {
            output if output.success() => Ok(output.stdout),
            output => Err(GitError(output).into()),
        }
    }

    /// For a command that answers by exiting with 0 or 1. Gives its output if that is 0.
    pub(super) async fn ask(&self, arguments: &[&str]) -> Result<Option<String>> {
        let output = self.output(arguments).await?;
        match output.exit {
            Exit::Code(0) => Ok(Some(output.stdout.trim_end().to_owned())),
            Exit::Code(1) => Ok(None),
            _ => Err(GitError(output).into()),
        }
    }

    /// The patch between commits, with its paths as people write them.
    pub(super) async fn patch(&self, commits: &[&str]) -> Result<String> {
        self.run(&[&["-c", "core.quotePath=false", "diff-tree", "--patch", "-M"], commits].concat())
            .await
    }

    /// The commit that a name stands for, if any.
    pub(super) async fn commit(&self, name: &str) -> Result<Option<String>> {
        self.ask(&["rev-parse", "--quiet", "--verify", &format!("{name}^{{commit}}")]).await
    }

    /// Whether `commit` is there, and is `of` or comes before it.
    pub(super) async fn is_ancestor(&self, commit: &str, of: &str) -> Result<bool> {
        let ask = ["merge-base", "--is-ancestor", commit, of];
        Ok(self.commit(commit).await?.is_some() && self.ask(&ask).await?.is_some())
    }

    pub(super) async fn repository(&self) -> Result<&'a Repository> {
        let find = async || {
            let ask =
                ["rev-parse", "--git-common-dir", "--git-dir", "--show-cdup", "--show-prefix"];
            let found = self.run(&ask).await?;
            let mut lines = found.lines();
            let mut next_folder = || {
                let folder = self.tools.0.root.path().join(lines.next().unwrap_or_default());
                folder.canonicalize().cannot("open", &folder)
            };
            let common = next_folder()?;
            let own = next_folder()?;
            let top = next_folder()?;
            Ok(Repository { common, own, top, prefix: lines.next().unwrap_or_default().into() })
        };
        self.tools.0.git.repository.get_or_try_init(find).await
    }

    /// Guards the repository's list of worktrees, since git trips over an entry that is half written.
    pub(super) async fn lock_registry(&self) -> Result<(MutexGuard<'a, ()>, FileLock)> {
        let common = self.repository().await?.common.clone();
        let turn = self.tools.0.git.registry.lock().await;
        let lock =
            move || File::open(&common).and_then(FileLock::exclusive).cannot("lock", &common);
        Ok((turn, blocking(lock).await?))
    }

    pub(super) async fn head(&self) -> Result<Option<String>> {
        match self.tools.is_in_repository() {
            true => self.commit("HEAD").await,
            false => Ok(None),
        }
    }
}

/// Whether a folder, given by its full path, is in a git repository. It does not run git.
pub fn is_in_repository(folder: &Path) -> bool {
    folder.ancestors().any(|folder| folder.join(".git").exists())
}

impl Tools {
    pub(crate) fn is_in_repository(&self) -> bool {
        is_in_repository(self.0.root.path())
    }

    /// The workspace's latest commit, if it is in a repository that has one.
    pub async fn head(&self) -> Result<Option<String>> {
        Git::outside(self, "none").head().await
    }

    /// The same for a caller that cannot await. Its own runtime may have no other thread, so git is
    /// watched over by a new one.
    pub(crate) fn head_blocking(&self) -> Result<Option<String>> {
        let ask = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            runtime.cannot("start", "git")?.block_on(self.head())
        };
        thread::scope(|scope| {
            let thread = thread::Builder::new().spawn_scoped(scope, ask).cannot("start", "git")?;
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }
}
