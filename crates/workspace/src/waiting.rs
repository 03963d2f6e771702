//! Waiting for trees that other processes run. Nothing here runs or changes one.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use futures_util::future::select_all;
use homing_domain::sha256;
use homing_runtime::{ErrorKind, Observer, SessionId, Snapshot};

use crate::{Error, Location, Paths, Result};

/// The label of a tree that came in over HTTP or MCP.
const JOB_LABEL: &str = "job";

fn is_settled(tree: &Snapshot, session: &SessionId) -> Result<bool> {
    Ok(tree.session(session)?.status.is_finished() || tree.needs_person())
}

/// Returns once the session has ended, or its tree needs a person.
pub async fn until_settled(tree: &mut Snapshot, session: &SessionId) -> Result<()> {
    // Mail that no owner has read yet may be the very decision or message that the caller has sent.
    while !is_settled(tree, session)? || tree.has_mail().await? {
        next_change(tree).await?;
    }
    Ok(())
}

async fn next_change(tree: &mut Snapshot) -> Result<()> {
    tree.may_have_changed().await;
    match tree.refresh().await {
        // A store that is down is waited for.
        Err(error) if !error.is_retryable() => Err(error.into()),
        _ => Ok(()),
    }
}

impl Location {
    /// The workspace's unfinished trees. One that cannot be read is left out.
    pub async fn unfinished_trees(&self) -> Result<Vec<Snapshot>> {
        let workspace = Paths::find(&self.workspace)?.workspace;
        let observer = self.observer().await?;
        let mut trees = Vec::new();
        for root in observer.unfinished().await? {
            let tree = observer.snapshot(&root).await.ok();
            let is_ours = |tree: &Snapshot| tree.scope() == workspace.to_string_lossy();
            trees.extend(tree.filter(is_ours).filter(|tree| !tree.root().status.is_finished()));
        }
        Ok(trees)
    }

    /// Waits until a job has news for an editor, which is that it has ended or needs a person. Gives
    /// every such tree, or none at once if there is nothing to wait for.
    ///
    /// A job is watched from the first call that finds it unfinished, until a call has given its
    /// end. Each piece of news goes to one call, however many wait at once.
    pub async fn next_news(&self) -> Result<Vec<Snapshot>> {
        let paths = Paths::find(&self.workspace)?;
        let mut identity = self.store_address()?.to_os_string();
        identity.push(&paths.workspace);
        let folder = paths.state.join("watched").join(&sha256(identity.as_encoded_bytes())[..24]);
        let failed = |source| Error::Watch { folder: folder.clone(), source };
        let mut unfinished = self.unfinished_trees().await?;
        unfinished.retain(is_job);
        let marks = Mark::claim_all(&folder, &unfinished).map_err(failed)?;

        let observer = self.observer().await?;
        let mut watched = Vec::new();
        for mark in marks {
            watched.extend(mark.with_tree(&observer).await?);
        }
        while !watched.is_empty() && !watched.iter().any(|(mark, tree)| mark.has_news(tree)) {
            let changes = watched.iter_mut().map(|(_, tree)| Box::pin(tree.may_have_changed()));
            let (_, changed, others) = select_all(changes).await;
            drop(others);
            match watched[changed].1.refresh().await {
                Err(error) if !error.is_retryable() => watched.remove(changed).0.remove(),
                // Last, so that a busy tree does not keep the others from being looked at.
                _ => watched.rotate_left(changed + 1),
            }
        }
        let mut news = Vec::new();
        for (mark, tree) in watched {
            if mark.has_news(&tree) {
                mark.record(&tree).map_err(failed)?;
                news.push(tree);
            }
        }
        Ok(news)
    }
}

fn is_job(tree: &Snapshot) -> bool {
    let label =
        tree.assignment(tree.root().id).and_then(|it| it.label::<serde_json::Value>(JOB_LABEL));
    label.is_ok_and(|label| label.is_some())
}

/// A file, named after a root, that says that its tree is watched. Whoever has its lock watches.
struct Mark {
    path: PathBuf,
    file: File,
    /// The tree's cursor at the pause that was last given.
    told: String,
}

impl Mark {
    fn claim_all(folder: &Path, unfinished: &[Snapshot]) -> io::Result<Vec<Self>> {
        fs::create_dir_all(folder)?;
        for tree in unfinished {
            File::options().create(true).append(true).open(folder.join(tree.root().id.as_str()))?;
        }
        let mut marks = Vec::new();
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            let Ok(mut file) = File::options().read(true).write(true).open(&path) else { continue };
            // Its last holder may have removed it between the open and the lock.
            if file.try_lock().is_ok() && path.exists() {
                let mut told = String::new();
                file.read_to_string(&mut told)?;
                marks.push(Self { path, file, told });
            }
        }
        Ok(marks)
    }

    async fn with_tree(self, observer: &Observer) -> Result<Option<(Self, Snapshot)>> {
        let root = self.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        match observer.snapshot(root).await {
            Ok(tree) => Ok(Some((self, tree))),
            Err(error) if error.kind() == ErrorKind::Unavailable => Err(error.into()),
            Err(_) => {
                self.remove();
                Ok(None)
            }
        }
    }

    fn has_news(&self, tree: &Snapshot) -> bool {
        tree.root().status.is_finished() || (tree.needs_person() && tree.cursor() != self.told)
    }

    fn record(mut self, tree: &Snapshot) -> io::Result<()> {
        if tree.root().status.is_finished() {
            return fs::remove_file(self.path);
        }
        self.file.set_len(0)?;
        self.file.rewind()?;
        self.file.write_all(tree.cursor().as_bytes())
    }

    /// For a tree that is gone. If this fails, the next call tries again.
    fn remove(self) {
        let _ = fs::remove_file(self.path);
    }
}
