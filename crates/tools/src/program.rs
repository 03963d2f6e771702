//! Runs one program for an assignment.

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use homing_agent::tool::{Caller, Prepared};

use crate::error::Result;
use crate::files::Root;
use crate::process::{Capture, Holder, Launch, Output};
use crate::workspace::worktree::WorktreeError;
use crate::{Error, Tools};

/// A program to run with [`Tools::run`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Program {
    /// The program and its arguments. No shell reads them.
    pub argv: Vec<String>,
    /// Its standard input. By default it has none.
    pub stdin: Option<Vec<u8>>,
    /// Extra environment variables, taken literally. They may bring back a secret.
    pub env: Vec<(String, String)>,
    /// When to stop it. By default, never.
    pub timeout: Option<Duration>,
    /// Whether it runs in the shell's sandbox, where there is one. By default it does.
    pub sandboxed: bool,
    /// Whether standard error goes to standard output, in order. By default it does not.
    pub merge_output: bool,
    /// How many bytes of each stream to keep: 1 MiB by default.
    pub max_output: usize,
    /// Where its standard output is kept, if others are to read that while it runs.
    pub(crate) live_output: Option<Arc<Mutex<Capture>>>,
}

impl Program {
    /// A program with the defaults.
    pub fn new(argv: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            argv: argv.into_iter().map(Into::into).collect(),
            stdin: None,
            env: Vec::new(),
            timeout: None,
            sandboxed: true,
            merge_output: false,
            max_output: 1 << 20,
            live_output: None,
        }
    }
}

/// A caller with its folder: the workspace, or a worktree.
#[derive(Clone)]
pub(crate) struct Place {
    pub(crate) caller: Caller,
    pub(crate) root: Arc<Root>,
    /// `root`, or the top of the worktree that holds it.
    pub(crate) top: PathBuf,
    /// For a worktree, what lies outside `root` and must be written to commit.
    pub(crate) git_paths: Vec<PathBuf>,
    /// The folder of Homing's branches, if `git_paths` does not cover it.
    pub(crate) branch_folder: Option<PathBuf>,
}

impl Place {
    pub(crate) fn holder(&self) -> Holder {
        Holder::of(&self.caller)
    }

    /// What the caller's programs may write in `root`.
    fn write_paths(&self) -> Vec<PathBuf> {
        let root = &self.root;
        let Some(paths) = &self.caller.write_paths else { return vec![root.path().to_owned()] };
        paths.iter().flat_map(|it| root.locate(it)).map(|it| root.path().join(it)).collect()
    }

    /// What they must also write, to commit.
    fn paths_for_commits(&self) -> impl Iterator<Item = PathBuf> {
        // `git pack-refs` removes this folder, and the program could not make it again.
        if let Some(folder) = &self.branch_folder {
            let _ = fs::create_dir(folder);
        }
        self.git_paths.iter().chain(&self.branch_folder).cloned()
    }
}

impl Tools {
    /// Runs a program in the caller's workspace or worktree, which is made if it is missing, and
    /// ends whatever it leaves running. An error means that the program never ran.
    ///
    /// Dropping the future begins to stop it. Afterwards the caller needs `close`, which waits for
    /// that and removes the temporary folder.
    pub async fn run(&self, caller: &Caller, program: Program) -> Result<Output> {
        Ok(self.prepare_program(caller, program).await?.start().await)
    }

    /// Runs a program of the user's own that belongs to no tree, in the workspace and unsandboxed.
    pub async fn run_unattached(&self, argv: Vec<String>, input: &[u8]) -> Result<Output> {
        let mut launch = Launch::new(Holder::unattached(), argv, self.0.root.path());
        launch.has_input = true;
        Ok(self.0.processes.spawn(&launch)?.finish(input, Duration::MAX, 1 << 10).await)
    }

    pub(crate) async fn prepare_program(
        &self,
        caller: &Caller,
        program: Program,
    ) -> Result<Prepared<Output>> {
        let place = self.place(caller.clone()).await?;
        let reads_only = caller.write_paths.as_ref().is_some_and(Vec::is_empty);
        let writer = match caller.worktree.is_some() || reads_only {
            true => None,
            false => Some(self.register_writer().await?),
        };
        let program = self.prepare_in(&place, program, None).await?;
        Ok(Prepared::new(async move {
            let _writer = writer;
            program.start().await
        }))
    }

    /// Refuses to go on in a workspace that is no longer the folder whose config was trusted.
    pub(crate) fn check_workspace(&self) -> Result<()> {
        match self.0.root.was_replaced()? {
            true => Err(Error::WorkspaceReplaced(self.0.root.path().to_owned())),
            false => Ok(()),
        }
    }

    /// Refuses a place where file tools and programs would work in two different folders.
    pub(crate) fn check_place(&self, place: &Place) -> Result<()> {
        self.check_workspace()?;
        if place.caller.worktree.is_some() && place.root.was_replaced()? {
            return Err(WorktreeError::Replaced.into());
        }
        Ok(())
    }

    /// `shared` is one more folder that the program may write.
    pub(crate) async fn prepare_in(
        &self,
        place: &Place,
        program: Program,
        shared: Option<PathBuf>,
    ) -> Result<Prepared<Output>> {
        let room = self.0.processes.wait_for_room().await;
        self.check_place(place)?;
        let mut launch = Launch::new(place.holder(), program.argv, place.root.path());
        let mut placeholders = None;
        let temp = self.0.processes.folder(&launch.holder, "")?;
        launch.env.push(("TMPDIR".to_owned(), temp.to_string_lossy().into_owned()));
        launch.env.extend(program.env);
        launch.has_input = program.stdin.is_some();
        launch.merge_output = program.merge_output;
        if program.sandboxed && self.0.sandbox.is_on() {
            self.0.sandbox.make_caches();
            let mut paths = place.write_paths();
            placeholders = Some(self.0.placeholders.make(&paths));
            if !paths.is_empty() {
                paths.extend(place.paths_for_commits());
            }
            paths.extend(shared.into_iter().chain([temp]));
            launch.sandbox = self.0.sandbox.policy(&place.top, paths);
        }
        let process = self.0.processes.prepare(&launch)?;
        let input = program.stdin.unwrap_or_default();
        let timeout = program.timeout.unwrap_or(Duration::MAX);
        Ok(Prepared::new(async move {
            let _held = (room, placeholders);
            let process = process.open_gate();
            match program.live_output {
                Some(output) => process.finish_into(&input, timeout, &output).await,
                None => process.finish(&input, timeout, program.max_output).await,
            }
        }))
    }
}
