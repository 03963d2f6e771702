//! Finding an earlier tree that did the same work on the same files.
//!
//! The index is a cache. It only points at trees, and the store has the last word on each.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self};
use std::path::PathBuf;

use homing_agent::definitions::{Definition, SKILL_TOOL};
use homing_agent::permissions::ClosedFiles;
use homing_agent::tool::Access;
use homing_domain::sha256;
use homing_runtime::{ErrorKind, Outcome, Review, Session, Snapshot, Status, Task};
use serde_json::json;

use crate::reuse_index::{REUSE_FOLDER, write_index};
use crate::{Error, Result, Runtime, Workspace};

/// Trees remembered for one piece of work, so that a failure does not hide an earlier success.
const KEPT: usize = 8;

/// A task, with all that its outcome is declared to depend on.
#[derive(Debug)]
pub struct Work {
    /// Its file in the index: a line with the id and incarnation of each tree, the latest first.
    index_file: PathBuf,
    files: BTreeMap<String, String>,
}

/// An earlier tree that did the same work.
#[derive(Debug)]
pub struct Reusable {
    /// The tree.
    pub tree: Snapshot,
    /// Its root's outcome, whose detail `reused` says where it is from.
    pub outcome: Outcome,
}

impl Workspace {
    /// Reads all that a task's outcome is declared to depend on. Call it before the task starts.
    pub async fn work(&self, task: &Task) -> Result<Work> {
        let setup = &self.setup;
        let root = self.define_root(task)?;
        let mut agents: Vec<&Definition> = vec![&root];
        // Any agent may have had a hand in the outcome of one that can start children.
        if root.offers("spawn_agent", Access::Read) || root.guardian.is_some() {
            agents.extend(setup.agents.iter().map(|agent| &agent.definition));
        }
        let mut used = setup.tools.tools.iter().collect::<Vec<_>>();
        used.retain(|(name, _)| agents.iter().any(|agent| agent.offers(name, Access::Read)));

        let globs = agents.iter().flat_map(|agent| agent.inputs.clone()).collect();
        let argvs = agents.iter().filter_map(|agent| agent.kind.argv());
        let argvs = argvs.chain(used.iter().map(|(_, tool)| tool.command.get_ref().as_slice()));
        let hashes = self.tools.input_hashes(globs, argvs.flatten().cloned().collect()).await;
        let mut files = hashes.map_err(Error::ToolSetup)?;
        let scripts = self.tools.script_hashes(used.iter().map(|(name, _)| name.as_str()));
        files.extend(scripts.map_err(Error::ToolSetup)?);

        let used = used.iter().map(|(name, tool)| {
            json!([name, tool.description, tool.command, tool.parameters, tool.stdin, tool.env])
        });
        let told = self.guidance.instructions.text(&ClosedFiles::default());
        let used: Vec<_> = used.collect();
        let mut all = json!([self.scope(), task.text(), agents, told, used, files]);
        let reads_skills = |agent: &&Definition| {
            !agent.skills.is_empty() || agent.offers(SKILL_TOOL, Access::Read)
        };
        // Without skills the key stays as it was, so that earlier outcomes are still found.
        if agents.iter().any(reads_skills)
            && let Some(skills) = self.guidance.skills.fingerprint()
        {
            all = json!([all, skills]);
        }
        let index_file = setup.paths.state.join(REUSE_FOLDER).join(sha256(all.to_string()));
        Ok(Work { index_file, files })
    }

    /// The latest tree that succeeded at this work.
    pub async fn find_reusable(&self, work: &Work) -> Result<Option<Reusable>> {
        let observer = self.observer().await?;
        let index = fs::read_to_string(&work.index_file).unwrap_or_default();
        for (id, incarnation) in index.lines().filter_map(|line| line.split_once(' ')) {
            let mut tree = match observer.snapshot(id).await {
                Ok(tree) if tree.incarnation() == incarnation => tree,
                Err(error) if error.kind() == ErrorKind::Unavailable => return Err(error.into()),
                _ => continue,
            };
            let Some(mut outcome) = tree.outcome(id).await?.filter(is_reusable) else { continue };
            let source =
                json!({"session": id, "finished": tree.root().changed, "files": work.files});
            outcome.details.insert(Reusable::DETAIL.to_owned(), source);
            return Ok(Some(Reusable { tree, outcome }));
        }
        Ok(None)
    }
}

fn is_reusable(outcome: &Outcome) -> bool {
    // A later assignment answers a follow-up, and not the task.
    outcome.status == Status::Completed
        && outcome.assignment == 1
        && outcome.review != Some(Review::Unverified)
}

impl Reusable {
    /// The name of the detail that says where the outcome is from.
    pub const DETAIL: &str = "reused";
}

impl Work {
    /// How many files it depends on.
    pub fn file_count(&self) -> usize {
        self.files.len()
    }
}

impl Runtime {
    /// Notes a new tree at its start, so that it is found whichever process finishes it.
    pub fn remember(&self, work: &Work, root: &Session) -> io::Result<()> {
        let incarnation = root.incarnation().unwrap_or_default();
        self.notes.record_indexed(&incarnation, &work.index_file)?;
        let own = format!("{} {incarnation}", root.id());
        let earlier = fs::read_to_string(&work.index_file).unwrap_or_default();
        write_index(&work.index_file, [own.as_str()].into_iter().chain(earlier.lines()).take(KEPT))
    }
}
