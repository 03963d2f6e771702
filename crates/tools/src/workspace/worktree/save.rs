//! Commits what a session left in its worktree, and finds whatever a commit cannot hold.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::ignored::{self, Leftovers};
use super::listing::{self, LIST_INDEX, STATUS, is_dirty};
use super::{SET_UP, WRITTEN, Worktree};
use crate::error::{Context, Result, blocking};
use crate::process::staged_name;
use crate::program::Place;
use crate::state;

/// Why a worktree stays: its branch does not hold all the work.
#[derive(Debug, thiserror::Error)]
pub(super) enum Kept {
    #[error("the agent left its branch")]
    LeftBranch,
    #[error("it has unresolved conflicts")]
    Conflicts,
    #[error("it has changes that could not be committed")]
    Uncommitted,
    #[error("it holds another repository")]
    OtherRepository,
    #[error("it has changes in the submodule {}, which its branch cannot hold", .0.display())]
    Submodule(PathBuf),
    #[error("the agent wrote files that git ignores: {}", ignored::names(.0))]
    Written(Vec<PathBuf>),
    #[error("all that it made is ignored by git, and too large to save: {}", ignored::names(.0))]
    TooLarge(Vec<PathBuf>),
}

/// What git does not commit, in a worktree and its submodules. Paths are relative to the worktree.
#[derive(Default)]
struct Survey {
    /// Files and folders that git ignores, or was told not to watch.
    ignored: Vec<PathBuf>,
    changed_submodule: Option<PathBuf>,
    /// Whether a folder of tracked files has become a repository, which git does not report.
    has_inner_repository: bool,
}

/// Notes that a file tool is about to write `path`, which is then no build product.
pub(crate) fn record_write(place: &Place, path: &Path) -> Result<()> {
    let list = place.top.with_extension(WRITTEN);
    let absolute = place.root.path().join(path);
    let path = absolute.strip_prefix(&place.top).unwrap_or(path);
    // One write, so that sessions do not interleave; the leading NUL ends a torn entry.
    let entry = [b"\0", path.as_os_str().as_bytes()].concat();
    let opened = File::options().append(true).create(true).open(&list);
    opened.and_then(|mut file| file.write_all(&entry)).state_cannot("write", &list)
}

impl Worktree<'_> {
    /// Commits what the agent left, and puts the ignored files that it made in `folder`. Gives the
    /// reason if removing the worktree would still lose something.
    pub(super) async fn save(&self, base: &str, folder: &Path) -> Result<Option<Kept>> {
        let mut status = self.run(&STATUS).await?;
        if !status.lines().any(|line| line.strip_prefix("# branch.head ") == Some(&self.branch)) {
            return Ok(Some(Kept::LeftBranch));
        }
        if status.lines().any(|line| line.starts_with("u ")) {
            return Ok(Some(Kept::Conflicts));
        }
        if is_dirty(&status) {
            self.commit_all().await?;
            status = self.run(&STATUS).await?;
        }
        let changes =
            self.run(&["diff-tree", "-r", "--ignore-submodules=none", base, "HEAD"]).await?;
        let has_new_link = changes.lines().any(|line| line.split(' ').nth(1) == Some("160000"));
        if has_new_link {
            return Ok(Some(Kept::OtherRepository));
        }
        let survey = self.survey(&status).await?;
        if survey.has_inner_repository {
            return Ok(Some(Kept::OtherRepository));
        }
        if let Some(path) = survey.changed_submodule {
            return Ok(Some(Kept::Submodule(path)));
        }
        if is_dirty(&status) {
            return Ok(Some(Kept::Uncommitted));
        }
        let top = self.path.clone();
        let folder = folder.to_owned();
        blocking(move || save_ignored(&top, &survey.ignored, !changes.is_empty(), &folder)).await
    }

    async fn commit_all(&self) -> Result<()> {
        // A power cut can lose the record by which a file tool's staged copy is swept.
        let staged_copies = format!(":(glob)**/{}", staged_name("*"));
        self.run(&["clean", "--quiet", "--force", "--", &staged_copies]).await?;
        let mut add = vec!["add", "--all"];
        // Only where it is needed, since git before 2.34 does not know the option.
        if self.admin.join("info/sparse-checkout").exists() {
            add.push("--sparse");
        }
        self.run(&add).await?;
        let staged = ["diff", "--cached", "--name-only", "--ignore-submodules=none"];
        if !self.run(&staged).await?.is_empty() {
            let message = format!("Save the work of {}", self.session);
            self.run(&["commit", "--quiet", "--allow-empty", "-m", &message]).await?;
        }
        Ok(())
    }

    /// Notes the ignored files that `worktree.setup` made, which it can make again.
    pub(super) async fn record_set_up(&self) -> Result<()> {
        let survey = self.survey(&self.run(&STATUS).await?).await?;
        let top = self.path.clone();
        blocking(move || {
            let lines = ignored::fingerprints(&top, &survey.ignored).state_cannot("list", &top)?;
            let record = top.with_extension(SET_UP);
            fs::write(&record, lines).state_cannot("write", &record)
        })
        .await
    }

    async fn survey(&self, status: &str) -> Result<Survey> {
        let mut survey =
            Survey { ignored: listing::ignored(status).collect(), ..Survey::default() };
        let mut pending = vec![PathBuf::new()];
        while let Some(parent) = pending.pop() {
            let index = self.run_in(&parent, &LIST_INDEX).await?;
            survey.has_inner_repository |= has_inner_repository(&self.path.join(&parent), &index);
            for entry in listing::tracked(&index) {
                if entry.is_watched && entry.submodule.is_none() {
                    continue;
                }
                let path = parent.join(&entry.path);
                let absolute = self.path.join(&path);
                // It is not checked out, or a link would lead the survey out of the worktree.
                if !absolute.canonicalize().is_ok_and(|real| real == absolute) {
                    continue;
                }
                let Some(commit) = entry.submodule else {
                    survey.ignored.push(path);
                    continue;
                };
                let has_changed = if absolute.join(".git").exists() {
                    let status = self.run_in(&path, &STATUS).await?;
                    survey.ignored.extend(listing::ignored(&status).map(|it| path.join(it)));
                    pending.push(path.clone());
                    is_dirty(&status) || self.has_own_commits(&path, commit).await?
                } else {
                    // Git does not look into the folder of a submodule that is not checked out.
                    !state::list(&absolute).state_cannot("list", &absolute)?.is_empty()
                };
                if has_changed {
                    survey.changed_submodule = Some(path);
                }
            }
        }
        Ok(survey)
    }

    /// Whether a submodule has a commit that it did not come with, on any branch or in its stash.
    async fn has_own_commits(&self, submodule: &Path, commit: &str) -> Result<bool> {
        let own = ["rev-list", "-1", "--all", "--not", "--remotes", "--tags", commit, "--"];
        Ok(!self.run_in(submodule, &own).await?.is_empty())
    }
}

fn has_inner_repository(top: &Path, index: &str) -> bool {
    let mut checked = HashSet::from([PathBuf::new()]);
    listing::tracked(index).any(|entry| {
        let folders = entry.path.ancestors().skip(1);
        let mut unchecked = folders.take_while(|folder| checked.insert(folder.to_path_buf()));
        unchecked.any(|folder| top.join(folder).join(".git").exists())
    })
}

fn save_ignored(
    top: &Path,
    ignored: &[PathBuf],
    has_commits: bool,
    folder: &Path,
) -> Result<Option<Kept>> {
    let written = written_among(top, ignored)?;
    if !written.is_empty() {
        return Ok(Some(Kept::Written(written)));
    }
    let record = top.with_extension(SET_UP);
    let set_up = state::optional(fs::read_to_string(&record)).state_cannot("read", &record)?;
    let leftovers =
        Leftovers::find(top, ignored, &set_up.unwrap_or_default()).state_cannot("list", top)?;
    if leftovers.has_repository {
        return Ok(Some(Kept::OtherRepository));
    }
    if !has_commits && !leftovers.too_large.is_empty() {
        return Ok(Some(Kept::TooLarge(leftovers.too_large)));
    }
    leftovers.save(top, folder).state_cannot("save ignored files in", folder)?;
    Ok(None)
}

/// The files at or under `ignored` that a file tool wrote, and that are still there.
fn written_among(top: &Path, ignored: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let list = top.with_extension(WRITTEN);
    let bytes = state::optional(fs::read(&list)).state_cannot("read", &list)?.unwrap_or_default();
    let written: BTreeSet<&Path> =
        bytes.split(|byte| *byte == 0).map(|it| Path::new(OsStr::from_bytes(it))).collect();
    let ignored: BTreeSet<&Path> = ignored.iter().map(PathBuf::as_path).collect();
    let is_left =
        |path: &&Path| path.ancestors().any(|it| ignored.contains(it)) && top.join(path).is_file();
    Ok(written.into_iter().filter(is_left).map(Path::to_owned).collect())
}
