//! The repository that a workspace is in, which bounds what its files can bring into a prompt.

use std::io;
use std::path::{Path, PathBuf};

use crate::permissions::ClosedFiles;

/// A workspace, and the folders above it that belong to the same project.
#[derive(Clone, Debug, Default)]
pub struct Repository {
    root: PathBuf,
    workspace: PathBuf,
    /// Homing's own folders, with links resolved.
    private: Vec<PathBuf>,
    closed: ClosedFiles,
}

impl Repository {
    /// The root is the nearest folder with a `.git`, or else the workspace. Nothing is ever read
    /// from the `private` folders.
    pub fn find(workspace: &Path, home: Option<&Path>, private: &[&Path]) -> Self {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let workspace = real(workspace);
        let home = home.map(real);
        // A home folder that is kept in git must not open its keys to every download below it.
        let holds_home = |folder: &Path| home.as_ref().is_some_and(|home| home.starts_with(folder));
        let mut folders = workspace.ancestors().take_while(|folder| !holds_home(folder));
        let root = folders.find(|folder| folder.join(".git").exists()).unwrap_or(&workspace);
        let root = root.to_owned();
        let mut private: Vec<PathBuf> = private.iter().map(|folder| real(folder)).collect();
        // A worktree in the state folder can itself be a workspace.
        private.retain(|folder| !workspace.starts_with(folder));
        Self { root, workspace, private, closed: ClosedFiles::default() }
    }

    /// Nothing is read from these files either.
    #[must_use]
    pub fn without(self, closed: ClosedFiles) -> Self {
        Self { closed, ..self }
    }

    /// The workspace, and then each folder above it up to the root.
    pub fn folders(&self) -> impl Iterator<Item = &Path> {
        self.workspace.ancestors().take_while(|folder| folder.starts_with(&self.root))
    }

    pub(super) fn workspace(&self) -> &Path {
        &self.workspace
    }

    /// Resolves a path whose text goes to a model, so that a stranger's link cannot send it a secret.
    pub(super) fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        let name = if self.root == self.workspace { "the workspace" } else { "the repository" };
        self.resolve_within(&self.root, name, path)
    }

    /// The same, within another folder, whose links must be resolved already.
    pub(super) fn resolve_within(
        &self,
        folder: &Path,
        folder_name: &str,
        path: &Path,
    ) -> io::Result<PathBuf> {
        let real = path.canonicalize()?;
        let Ok(within) = real.strip_prefix(folder) else {
            return Err(io::Error::other(format!("it leads outside {folder_name}")));
        };
        if within.iter().any(|part| part.eq_ignore_ascii_case(".git")) {
            return Err(io::Error::other("it leads into `.git`"));
        }
        if self.private.iter().any(|private| real.starts_with(private)) {
            return Err(io::Error::other("it leads into Homing's store"));
        }
        refuse_closed(&self.closed, path)?;
        Ok(real)
    }

    /// The way from the workspace to a file of the repository, such as `../AGENTS.md`.
    pub fn relative(&self, file: &Path) -> PathBuf {
        let mut up = PathBuf::new();
        for folder in self.folders() {
            if let Ok(down) = file.strip_prefix(folder) {
                return up.join(down);
            }
            up.push("..");
        }
        file.to_owned()
    }
}

pub(super) fn refuse_closed(closed: &ClosedFiles, file: &Path) -> io::Result<()> {
    if closed.contains(file) {
        return Err(io::Error::other("a permission rule closes it to reading"));
    }
    Ok(())
}
